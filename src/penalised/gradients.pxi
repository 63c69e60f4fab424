# Penalised fits of so many coefficients that their curvature would cost more than all the passes.
#
# The steps are those of limited-memory BFGS, kept within an orthant so that the lasso's penalty is
# linear along them. Its own guess of what is left to gain may be far too small, so a fit ends on
# what a Newton step would gain at the least curvature that is plausible.

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memcpy, memmove

from numeric.products cimport PAD, dot, padded

# Of a column's own curvature. A ridge penalty alone gives a true bound, and needs no such guess.
cdef double LEAST_CURVATURE = 1e-5


@cython.final
cdef class GradientSource(Source):
    """The penalty is that of `ElasticNet`. The gradient has its ridge part but not its lasso."""

    cdef RowSource rows
    cdef double alpha
    cdef double* lasso
    cdef double* ridge
    cdef Py_ssize_t n_passes
    cdef Arena arena

    def __cinit__(self, RowSource rows):
        self.rows, self.size, self.n_rows, self.arena = rows, rows.size, rows.n_rows, Arena()
        self.canonical, self.reported = True, EXPECTED
        self.lasso, self.ridge = self.arena.doubles(self.size), self.arena.doubles(self.size)

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        cdef Py_ssize_t m
        cdef double penalty = 0
        self.rows.evaluate(beta, NO_CURVATURE, sums)
        self.n_passes += 1
        for m in range(self.size):
            penalty += 2 * self.lasso[m] * fabs(beta[m]) + self.ridge[m] * beta[m] * beta[m]
            sums.gradient[m] -= self.alpha * self.ridge[m] * beta[m]
        sums.totals.penalty += self.alpha * penalty
        return 0


@cython.final
cdef class SecantStep(Step):
    """Secants correct a diagonal curvature. Its own vectors are those of centred columns."""

    cdef GradientSource source
    cdef Parameters parameters
    cdef Secants secants
    cdef Py_ssize_t size, length
    cdef double* centres  # of the columns as the solver sees them
    cdef double* curvatures  # of the deviance, roughly
    cdef double* inverse
    cdef double* point
    cdef double* gradient
    cdef double* before  # the last point, with its gradient
    cdef double* before_gradient
    cdef double* pulls  # the gradient with the lasso's part, and 0 where that holds a zero
    cdef double stretch  # of the inverse
    cdef bint has_before
    cdef Arena arena

    def __cinit__(self, GradientSource source):
        cdef Py_ssize_t n = padded(source.size, PAD)
        self.source, self.parameters = source, source.rows.parameters
        self.size, self.length, self.secants = source.size, n, Secants(source.size)
        self.owns_penalty, self.arena = True, Arena()
        self.centres = self.arena.doubles(8 * n)
        self.curvatures, self.inverse = self.centres + n, self.centres + 2 * n
        self.point, self.gradient = self.centres + 3 * n, self.centres + 4 * n
        self.before, self.before_gradient = self.centres + 5 * n, self.centres + 6 * n
        self.pulls = self.centres + 7 * n

    cdef void restart(self) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.size):
            self.inverse[m] = 1 / (self.curvatures[m] + self.source.alpha * self.source.ridge[m])
        # However the columns are correlated, this first step is not too long.
        self.stretch, self.has_before, self.secants.count = 1.0 / self.size, False, 0

    cdef int factor(self, Sums sums) except -1 nogil:
        return 0

    cdef void solve(self, double* vector) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.size):
            vector[m] *= self.stretch * self.inverse[m]

    cdef double descend(self, const double* beta, Sums sums, double* direction) except? -1 nogil:
        cdef Py_ssize_t m
        cdef double limit, decrement
        self.before, self.point = self.point, self.before
        self.before_gradient, self.gradient = self.gradient, self.before_gradient
        memcpy(self.point, beta, self.length * sizeof(double))
        self.move_intercepts(self.point, 1)
        for m in range(self.size):
            self.gradient[m] = sums.gradient[m] - self.centres[m] * sums.gradient[self.intercept(m)]
            limit = self.source.alpha * self.source.lasso[m]
            if beta[m] != 0:
                self.pulls[m] = self.gradient[m] - copysign(limit, beta[m])
            else:
                self.pulls[m] = copysign(max(fabs(self.gradient[m]) - limit, 0), self.gradient[m])
        if self.has_before:
            self.learn()
        self.has_before = True
        decrement = self.propose(direction)
        if decrement <= 0:  # the orthant's walls have turned the step uphill
            self.secants.count = 0
            decrement = self.propose(direction)
        self.move_intercepts(direction, -1)
        return decrement

    cdef double propose(self, double* direction) noexcept nogil:
        cdef Py_ssize_t m
        cdef double side
        self.secants.solve(self, self.pulls, direction)
        for m in range(self.size):
            side = self.point[m] if self.point[m] != 0 else self.pulls[m]
            if self.source.lasso[m] > 0 and side * (self.point[m] + direction[m]) <= 0:
                direction[m] = -self.point[m]
        return dot(direction, self.pulls, self.length)

    cdef int learn(self) except -1 nogil:
        cdef int count = self.secants.count, dropped = MEMORY // 3
        cdef Py_ssize_t m, n = self.length
        cdef const double* change
        cdef double square = 0
        if count == MEMORY:  # left to itself, it would forget them all
            count = self.secants.count = MEMORY - dropped
            memmove(self.secants.moves, self.secants.moves + dropped * n,
                    count * n * sizeof(double))
            memmove(self.secants.changes, self.secants.changes + dropped * n,
                    count * n * sizeof(double))
            memmove(self.secants.curvatures, self.secants.curvatures + dropped,
                    count * sizeof(double))
        for m in range(self.size):  # only the curvature among those that move counts
            if self.point[m] == self.before[m]:
                self.before_gradient[m] = self.gradient[m]
        self.secants.remember(self.before, self.point, self.before_gradient, self.gradient)
        if self.secants.count > count:
            change = self.secants.changes + count * n
            for m in range(self.size):
                square += change[m] * change[m] * self.inverse[m]
            self.stretch = self.secants.curvatures[count] / square
        return 0

    cdef inline Py_ssize_t intercept(self, Py_ssize_t m) noexcept nogil:
        """Without an intercept every centre is zero, and then any parameter will do."""
        return max(self.parameters.maps[self.parameters.predictor[m]].intercept, 0)

    cdef void move_intercepts(self, double* values, double sign) noexcept nogil:
        """To centred columns with sign 1, and back with sign -1."""
        cdef Py_ssize_t m
        cdef double moved = 0
        for m in range(self.size):
            moved += self.centres[m] * values[m]
            if (m + 1 == self.size
                    or self.parameters.predictor[m + 1] != self.parameters.predictor[m]):
                values[self.intercept(m)] += sign * moved
                moved = 0

    cdef double most_to_gain(self) noexcept nogil:
        cdef Py_ssize_t m
        cdef double least, result = 0
        for m in range(self.size):
            least = self.source.alpha * self.source.ridge[m]
            if least == 0 or self.source.lasso[m] > 0:
                least += LEAST_CURVATURE * self.curvatures[m]
            result += self.pulls[m] * self.pulls[m] / least
        return result


@cython.final
cdef class GradientFit:
    """Only an intercept may lack a penalty, and the deviance must be convex.

    Vectors are in the caller's order of parameters; `means` are those of their columns.
    """

    cdef Parameters parameters
    cdef GradientSource source
    cdef SecantStep step
    cdef Newton newton

    def __cinit__(self, Parameters parameters not None, Response response not None,
                  const double[:] lasso, const double[:] ridge, const double[:] means,
                  const double[:] curvatures, start):
        cdef Py_ssize_t m, k, n = parameters.size
        if not lasso.shape[0] == ridge.shape[0] == means.shape[0] == curvatures.shape[0] == n:
            raise ValueError(f"expected {n} values in each vector")
        self.parameters, self.source = parameters, GradientSource(RowSource(parameters, response))
        self.step = SecantStep(self.source)
        for m in range(n):
            k = parameters.position[m]
            self.source.lasso[k], self.source.ridge[k] = lasso[m], ridge[m]
            self.step.curvatures[k] = curvatures[m]
            if 0 <= parameters.maps[parameters.predictor[k]].intercept != k:
                self.step.centres[k] = means[m] - parameters.shift[k]
        self.newton = Newton(self.source, self.step)
        self.newton.patient = True
        parameters.read(start, self.newton.beta)

    def run(self, double alpha, double share, int most_steps):
        """Go on from the last fit until less than a share of the objective is left to gain.

        Returns whether that converged.
        """
        cdef double left = INFINITY, allowed = 0
        self.source.alpha, self.source.n_passes = alpha, 0
        self.newton.close_enough, self.newton.n_iterations = INFINITY, 0
        self.newton.max_iterations = most_steps
        with nogil:
            self.step.restart()
            while self.newton.n_iterations < most_steps and self.newton.run(False) == CONVERGED:
                self.newton.n_iterations += 1
                left, allowed = self.step.most_to_gain(), share * self.newton.objective()
                if not left > allowed:
                    break
                self.newton.close_enough = self.newton.decrement * max(allowed / left, 1e-3)
            # The driver's last step is unchecked, so stay where the sums were found.
            memcpy(self.newton.beta, self.step.point, self.step.length * sizeof(double))
            self.step.move_intercepts(self.newton.beta, -1)
        return left <= allowed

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
        """In processor cycles, roughly, with the step that follows."""
        return self.source.rows.row_cost(False) * self.source.n_rows + 60 * self.source.size
