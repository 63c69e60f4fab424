# Ridge fits of so many coefficients that their curvature would cost more than all the gradients.
#
# The steps are those of limited-memory BFGS. Its own guess of what is left to gain may be far too
# small, but the penalty alone curves the objective enough to give a bound, and that ends a fit.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memmove

from numeric.products cimport PAD, dot, padded


@cython.final
cdef class RidgeSource(Source):
    """Adds the penalty, alpha * sum(ridge b^2), to the deviance, and never finds a curvature."""

    cdef RowSource rows
    cdef double alpha
    cdef double* ridge
    cdef Py_ssize_t n_passes
    cdef Arena arena

    def __cinit__(self, RowSource rows):
        self.rows, self.size, self.n_rows, self.arena = rows, rows.size, rows.n_rows, Arena()
        self.canonical, self.reported = True, EXPECTED
        self.ridge = self.arena.doubles(self.size)

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        cdef Py_ssize_t m
        self.rows.evaluate(beta, NO_CURVATURE, sums)
        self.n_passes += 1
        for m in range(self.size):
            sums.totals.penalty += self.alpha * self.ridge[m] * beta[m] * beta[m]
            sums.gradient[m] -= self.alpha * self.ridge[m] * beta[m]
        return 0


@cython.final
cdef class SecantStep(Step):
    """Secants correct a curvature that would be diagonal if the columns were centred."""

    cdef RidgeSource source
    cdef Parameters parameters
    cdef Secants secants
    cdef Py_ssize_t size, length
    cdef double* centres  # of the columns as the solver sees them
    cdef double* curvatures  # of the deviance, roughly
    cdef double* inverse
    cdef double* before  # the last point, with its gradient
    cdef double* before_gradient
    cdef double* scratch
    cdef double factor_on_inverse
    cdef bint has_before
    cdef Arena arena

    def __cinit__(self, RidgeSource source):
        cdef Py_ssize_t n = padded(source.size, PAD)
        self.source, self.parameters = source, source.rows.parameters
        self.size, self.length, self.secants = source.size, n, Secants(source.size)
        self.owns_penalty, self.arena = True, Arena()
        self.centres = self.arena.doubles(6 * n)
        self.curvatures, self.inverse = self.centres + n, self.centres + 2 * n
        self.before, self.before_gradient = self.centres + 3 * n, self.centres + 4 * n
        self.scratch = self.centres + 5 * n

    cdef void restart(self) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.size):
            self.inverse[m] = 1 / (self.curvatures[m] + self.source.alpha * self.source.ridge[m])
        # However the columns are correlated, this first step is not too long.
        self.factor_on_inverse, self.has_before, self.secants.count = 1.0 / self.size, False, 0

    cdef int factor(self, Sums sums) except -1 nogil:
        return 0

    cdef void solve(self, double* vector) noexcept nogil:
        """Each predictor's parameters lie together, and any intercept is the first of them."""
        cdef Py_ssize_t _predictor, m, first = 0, n = self.parameters.design.n_columns
        cdef double pull, moved
        for _predictor in range(self.parameters.n_predictors):
            pull, moved = vector[first], 0
            for m in range(first, first + n):
                vector[m] = (vector[m] - self.centres[m] * pull) * (
                    self.factor_on_inverse * self.inverse[m])
                moved += self.centres[m] * vector[m]
            vector[first] -= moved
            first += n

    cdef double descend(self, const double* beta, Sums sums, double* direction) except? -1 nogil:
        if self.has_before:
            self.learn(beta, sums.gradient)
        memcpy(self.before, beta, self.length * sizeof(double))
        memcpy(self.before_gradient, sums.gradient, self.length * sizeof(double))
        self.has_before = True
        self.secants.solve(self, sums.gradient, direction)
        return dot(direction, sums.gradient, self.length)

    cdef int learn(self, const double* beta, const double* gradient) except -1 nogil:
        cdef int count = self.secants.count, dropped = MEMORY // 3
        cdef Py_ssize_t n = self.length
        if count == MEMORY:  # left to itself, it would forget them all
            count = self.secants.count = MEMORY - dropped
            memmove(self.secants.moves, self.secants.moves + dropped * n,
                    count * n * sizeof(double))
            memmove(self.secants.changes, self.secants.changes + dropped * n,
                    count * n * sizeof(double))
            memmove(self.secants.curvatures, self.secants.curvatures + dropped,
                    count * sizeof(double))
        self.secants.remember(self.before, beta, self.before_gradient, gradient)
        if self.secants.count > count:
            memcpy(self.scratch, self.secants.changes + count * n, n * sizeof(double))
            self.solve(self.scratch)
            self.factor_on_inverse *= (self.secants.curvatures[count]
                                       / dot(self.scratch, self.secants.changes + count * n, n))
        return 0

    cdef double bound(self, const double* gradient) noexcept nogil:
        """What a Newton step could gain if only the penalty curved the coefficients that it has."""
        cdef Py_ssize_t m, n = self.parameters.design.n_columns
        cdef double pull, strength, result = 0
        for m in range(self.size):
            pull = gradient[m] - self.centres[m] * gradient[m - m % n]
            strength = self.source.alpha * self.source.ridge[m]
            result += pull * pull / (strength if strength else 1e-3 * self.curvatures[m])
        return result


@cython.final
cdef class RidgeFit:
    """Every predictor has all the columns, and only an intercept has no penalty.

    `ridge`, `means` and `curvatures` have an entry for each column. The deviance must be convex.
    """

    cdef Parameters parameters
    cdef RidgeSource source
    cdef SecantStep step
    cdef Newton newton

    def __cinit__(self, Parameters parameters not None, Response response not None,
                  const double[:] ridge, const double[:] means, const double[:] curvatures, start):
        cdef Py_ssize_t m, k, n = parameters.design.n_columns
        if not (ridge.shape[0] == means.shape[0] == curvatures.shape[0] == n
                and parameters.size == n * parameters.n_predictors):
            raise ValueError(f"expected {n} columns in every predictor")
        self.parameters, self.source = parameters, RidgeSource(RowSource(parameters, response))
        self.step = SecantStep(self.source)
        for m in range(parameters.size):
            k = parameters.position[m]
            self.source.ridge[k], self.step.curvatures[k] = ridge[m % n], curvatures[m % n]
            if parameters.design.intercept and m % n:
                self.step.centres[k] = means[m % n] - parameters.shift[k]
        self.newton = Newton(self.source, self.step)
        self.newton.patient = True
        parameters.read(start, self.newton.beta)

    def run(self, double alpha, double share, int most_steps):
        """Go on from the last fit until less than a share of the objective is left to gain.

        Returns whether that converged.
        """
        cdef double bound = INFINITY, allowed = 0
        self.source.alpha, self.source.n_passes = alpha, 0
        self.newton.close_enough, self.newton.n_iterations = INFINITY, 0
        self.newton.max_iterations = most_steps
        with nogil:
            self.step.restart()
            while self.newton.n_iterations < most_steps and self.newton.run(False) == CONVERGED:
                self.newton.n_iterations += 1
                bound = self.step.bound(self.newton.sums.gradient)
                allowed = share * self.newton.objective()
                if not bound > allowed:
                    break
                self.newton.close_enough = self.newton.decrement * max(allowed / bound, 1e-3)
        memcpy(self.newton.beta, self.step.before, self.step.length * sizeof(double))
        return bound <= allowed

    @property
    def coefficients(self):
        return self.parameters.written(self.newton.beta)

    @property
    def deviance(self):
        return self.newton.sums.totals.deviance

    @property
    def n_steps(self):
        return self.source.n_passes

    @property
    def curvature_cost(self):
        """Of a pass that finds the curvature, over one that does not."""
        return self.source.rows.row_cost(True) / self.source.rows.row_cost(False)

    @property
    def pass_cost(self):
        """In processor cycles, roughly."""
        return self.source.rows.row_cost(False) * self.source.n_rows + 40 * self.source.size
