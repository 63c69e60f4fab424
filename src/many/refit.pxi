# One set of the solver's objects, pointed at one small problem after another without the GIL.

cimport cython
from libc.math cimport INFINITY, NAN, isfinite
from libc.string cimport memcpy, memset

from numeric.products cimport dot

cdef struct Sample:  # one fit's rows: where they lie in the design, and their vectors
    Py_ssize_t fit
    Py_ssize_t first
    Py_ssize_t n
    Column y
    Column weights
    Column trials
    Column offset


@cython.final
cdef class SkipEmpty(Step):
    """A column of zeros, such as a level that a group lacks, gets no step and is no trouble."""

    cdef Cholesky inner
    cdef int n_empty

    cdef int factor(self, Sums sums) except -1 nogil:
        return self.inner.factor(sums) != self.n_empty

    cdef void solve(self, double* vector) noexcept nogil:
        self.inner.solve(vector)


cdef inline void advance(Column* column, Py_ssize_t n_rows) noexcept nogil:
    column.data += n_rows * column.stride


cdef void move_design(Layout* layout, Py_ssize_t n_rows) noexcept nogil:
    """Begin `n_rows` further down. The shifts stay those of all rows."""
    cdef Py_ssize_t g, k
    for k in range(1, layout.n_dense):
        advance(&layout.dense[k], n_rows)
    for k in range(layout.n_pieces):
        layout.pieces[k].data += n_rows * layout.pieces[k].stride
    for g in range(layout.n_groups):
        advance(&layout.groups[g].values, n_rows)
        for k in range(layout.groups[g].n_factors):
            advance(&layout.groups[g].codes[k], n_rows)


@cython.final
cdef class Refit:
    """It takes over `parameters` and their design. `beta` and `variances` are the caller's."""

    cdef Fit fit
    cdef SkipEmpty step
    cdef Layout* layout
    cdef Py_ssize_t first, n_all_rows, size
    cdef double most_inflation
    cdef double* beta
    cdef double* variances  # NaN for a column of zeros
    cdef double* root
    cdef Arena arena

    def __cinit__(self, Parameters parameters not None, Likelihood likelihood not None,
                  Py_ssize_t n_rows, double tolerance, int max_iterations, double most_inflation):
        cdef Design design = parameters.design
        self.layout, self.n_all_rows, self.size = &design.layout, design.n_rows, parameters.size
        design.n_rows = design.layout.n_rows = n_rows = min(n_rows, design.n_rows)
        placeholder = new_vector(n_rows)
        placeholder.fill(1)
        response = Response(likelihood, placeholder, None, None,
                            (None,) * likelihood.n_predictors, Pool(1))
        self.fit = Fit(parameters, response, tolerance, max_iterations, False)
        self.fit.source.has_checksum = True
        self.step = SkipEmpty()
        self.step.inner, self.fit.newton.step = self.fit.step, self.step
        self.most_inflation, self.arena = most_inflation, Arena()
        self.beta = self.arena.doubles(self.size)
        self.variances = self.arena.doubles(self.size)
        self.root = self.arena.doubles(self.fit.step.root_size() + self.size)

    cdef int point_at(self, const Sample* sample) except -1 nogil:
        """Returns whether the response is in the family's range."""
        if sample.first != self.first or sample.n != self.layout.n_rows:
            move_design(self.layout, sample.first - self.first)
            self.first, self.layout.n_rows = sample.first, sample.n
            self.fit.source.rows.workspaces[0].block.first = -1
        self.fit.source.holds_information = NULL
        self.fit.source.n_rows = self.fit.response.n_rows = sample.n
        self.fit.response.y, self.fit.response.weights = sample.y, sample.weights
        self.fit.response.trials, self.fit.response.offsets[0] = sample.trials, sample.offset
        self.fit.response.n_chunks = 1
        memset(self.fit.response.chunk_surveys, 0, sizeof(Survey))
        self.fit.response.run_chunk(0, 0)
        self.fit.response.survey = self.fit.response.chunk_surveys[0]
        self.fit.response.likelihood.learn(&self.fit.response.survey)
        return self.fit.response.survey.n_outside == 0

    cdef void clear(self) noexcept nogil:
        """A fit that failed may have left NaN in the padding of the solver's vectors."""
        memset(self.fit.newton.beta, 0, 4 * self.fit.newton.length * sizeof(double))
        self.fit.step.clear()

    cdef int solve(self) except -1 nogil:
        """Returns whether it reached an interior maximum with accurate variances."""
        cdef Py_ssize_t m
        cdef double constant_objective = INFINITY
        self.clear()
        self.fit.set_constant()
        self.step.n_empty = 0
        if self.fit.newton.evaluate(EXPECTED):
            constant_objective = self.fit.newton.objective()
            for m in range(self.size):
                self.step.n_empty += self.fit.newton.sums.diagonal[m] == 0
        self.fit.guess(constant_objective)
        return self.descend()

    cdef int solve_from(self, const double* beta, int n_empty) except -1 nogil:
        self.clear()
        self.stand_at(beta)
        self.step.n_empty = n_empty
        return self.descend()

    cdef int resume(self, const double* own_beta) except -1 nogil:
        """From where another Refit of the same design stood."""
        self.clear()
        memcpy(self.fit.newton.beta, own_beta, self.size * sizeof(double))
        self.step.n_empty = 0
        return self.descend()

    cdef void stand_at(self, const double* beta) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.size):
            self.fit.newton.beta[self.fit.parameters.position[m]] = beta[m]
        self.fit.parameters.move_intercepts(self.fit.newton.beta, 1, 1, 1)

    cdef int descend(self) except -1 nogil:
        self.fit.newton.n_iterations = 0
        return (self.fit.newton.run(False) == CONVERGED
                and self.fit.newton.sums.totals.n_near_bound == 0 and self.write_estimate())

    cdef int write_estimate(self) except -1 nogil:
        cdef Py_ssize_t m, k, stride = self.fit.step.stride
        cdef double* root = self.root
        cdef double* own = root + self.fit.step.root_size()
        memset(root, 0, self.fit.step.root_size() * sizeof(double))
        self.fit.step.invert(root, own)
        for m in range(self.size):
            if not ((dot(root + m * stride, root + m * stride, stride) + own[m])
                    * self.fit.step.curvature[m] < self.most_inflation):
                return False
        self.fit.parameters.move_intercepts(root, stride, stride, -1)
        self.fit.parameters.move_intercepts(self.fit.newton.beta, 1, 1, -1)
        for m in range(self.size):
            k = self.fit.parameters.position[m]
            self.beta[m] = self.fit.newton.beta[k]
            self.variances[m] = (dot(root + k * stride, root + k * stride, stride) + own[k]
                                 if self.fit.step.curvature[k] else NAN)
        return isfinite(self.loglik())

    cdef inline double loglik(self) noexcept nogil:
        """Of a family without a dispersion."""
        return self.fit.response.survey.constant - self.fit.newton.objective() / 2
