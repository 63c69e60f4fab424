# A whole fit of data in memory: a start, the driver, and the covariance.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, isnan
from libc.string cimport memmove, memset

from numeric.products cimport add_scaled, dot

cdef enum:
    SAMPLE_ROWS = 8192  # a rough fit needs this many rows, and ROWS_PER_PARAMETER for each
    ROWS_PER_PARAMETER = 24
    THINNEST = 16  # one row in 16 leaves Newton's method two steps from the end

# Under the first share of its own curvature a pivot has lost too many digits for standard errors,
# and under the second it is rounding noise.
cdef double WEAK_PIVOT = 1e-9
cdef double NOISE_PIVOT = 1e-13


@cython.final
cdef class Fit:
    """Results are in the caller's order of parameters, for the columns without their shift."""

    cdef RowSource source
    cdef Parameters parameters
    cdef Response response
    cdef Cholesky step
    cdef Newton newton
    cdef int outcome

    def __cinit__(self, Parameters parameters, Response response, double tolerance,
                  int max_iterations, bint patient, RowSource source=None):
        self.parameters, self.response = parameters, response
        self.source = RowSource(parameters, response) if source is None else source
        self.step = Cholesky(parameters.size, parameters.n_coupled,
                             NOISE_PIVOT if patient else WEAK_PIVOT, patient, response.pool)
        self.newton = Newton(self.source, self.step)
        self.newton.tolerance, self.newton.max_iterations = tolerance, max_iterations
        self.newton.patient = patient

    def run(self, start=None, double null_deviance=INFINITY):
        """Fit, and return the status. The deviance of the constant start saves a pass."""
        cdef bint has_factor = False, guess = start is None
        if not guess:
            self.parameters.read(start, self.newton.beta)
        with nogil:
            if guess:
                has_factor = self.find_start(null_deviance)
            self.newton.n_iterations = 0
            self.outcome = self.newton.run(has_factor)
            if self.outcome != CONVERGED and has_factor:  # the sample may have misled us
                if self.outcome == INFEASIBLE or self.newton.objective() > null_deviance:
                    self.guess(null_deviance)
                    self.outcome = self.newton.run(False)
        return STATUSES[self.outcome]

    cdef void set_constant(self) noexcept nogil:
        cdef Py_ssize_t a, intercept
        self.newton.has_begun = False
        memset(self.newton.beta, 0, self.parameters.size * sizeof(double))
        for a in range(self.parameters.n_predictors):
            intercept = self.parameters.maps[a].intercept
            if intercept >= 0:
                self.newton.beta[intercept] = self.response.constant_start(a)

    cdef bint constant_is_maximum(self) noexcept nogil:
        return (self.parameters.size == 1 and self.parameters.maps[0].constant
                and self.response.has_known_constant())

    cdef int guess(self, double null_deviance, bint keeps_factor=False) except -1 nogil:
        """The better of a constant and of least squares on the transformed response.

        With `keeps_factor`, the curvature of those least squares may serve for the first steps.
        """
        cdef double* beta = self.newton.beta
        self.set_constant()
        if self.source.quadratic or self.constant_is_maximum():
            return 0
        if null_deviance == INFINITY and self.newton.evaluate(NO_CURVATURE):
            null_deviance = self.newton.objective()
        self.newton.evaluate(WORKING)
        self.step.factor(self.newton.sums)
        self.step.solve(self.newton.sums.gradient)
        add_scaled(beta, 1, self.newton.sums.gradient, self.parameters.size)
        if not (self.newton.begin(keeps_factor and self.step.n_weak == 0)
                and self.newton.objective() < null_deviance):
            self.set_constant()
        return 0

    cdef bint sample_pays(self) noexcept nogil:
        if self.source.fixed_information and self.source.curvature_cost > 6:
            return False  # the first guess forms the final curvature
        if self.source.factor_cost > 0.3 * self.source.row_cost(True) * self.source.n_rows:
            return False  # each of the sample's steps costs nearly as much as a full one
        return not (self.source.quadratic or self.constant_is_maximum()
                    or self.parameters.maps[0].intercept < 0 and self.source.scale == NULL)

    cdef int find_start(self, double null_deviance) except -1 nogil:
        """Returns whether it comes from a sample, whose curvature the step then holds."""
        cdef Py_ssize_t size = self.parameters.size, n_rows = self.response.n_rows
        cdef Py_ssize_t every = min(THINNEST, n_rows // max(SAMPLE_ROWS, ROWS_PER_PARAMETER * size))
        cdef int max_iterations = self.newton.max_iterations
        if every < 3 or not self.sample_pays():
            # With other links the observed curvature can be far from that of the guess.
            self.guess(null_deviance, self.source.canonical or self.source.fixed_information)
            return False
        self.newton.max_iterations = 20
        cdef bint found = self.fit_sample(every) == CONVERGED
        self.source.every, self.source.ridge = 1, 0
        self.newton.good_enough, self.newton.max_iterations = 0, max_iterations
        if not found and not isnan(self.newton.objective()):  # NaN: X has gaps
            self.guess(null_deviance)
        return found

    cdef int fit_sample(self, Py_ssize_t every) except -1 nogil:
        """A rough fit of one block in `every`. Returns its status."""
        cdef const Layout* layout = self.source.rows.layout
        cdef Py_ssize_t size = self.parameters.size, intercept = self.parameters.maps[0].intercept
        cdef bint has_levels = layout.n_stored > layout.dense_width
        cdef double shrinkage
        self.source.every = every
        self.set_constant()
        if not self.newton.evaluate(NO_CURVATURE if self.response.likelihood.unit_free
                                    else EXPECTED):
            return INFEASIBLE
        # Shrinkage tames what the sample hardly has: a prior spread in eta of about a third, or of
        # 1 for a few dense columns. Where eta has a unit, it is one row's worth.
        if not self.response.likelihood.unit_free:
            shrinkage = self.newton.sums.diagonal[intercept] / layout.n_rows
        elif has_levels or layout.n_rows < 100 * size * every:
            shrinkage = 10 * self.newton.mean_deviance()
        else:
            shrinkage = self.newton.mean_deviance()
        self.source.ridge = every * shrinkage
        self.newton.good_enough = size * every  # about the decrement of the sample's own error
        self.guess(self.newton.objective())
        self.newton.n_iterations = 0
        cdef int outcome = self.newton.run(False)
        if outcome == CONVERGED and has_levels and every >= 12:
            # Rare levels are still far off. A step on a quarter of the rows, which needs less
            # shrinkage, saves one on them all.
            self.source.every, self.source.ridge = 4, 0.4 * shrinkage
            self.newton.good_enough = 4 * size * every
            outcome = self.newton.run(False)
        return outcome

    def approach(self, start, double decrement):
        """Like `run`, but stop once the Newton decrement is under the given one."""
        self.newton.close_enough = decrement
        return self.run(start)

    def evaluate(self, beta):
        """Stand at `beta` without fitting. Returns whether it has a covariance."""
        cdef bint usable
        self.parameters.read(beta, self.newton.beta)
        with nogil:
            usable = (self.newton.evaluate(self.source.reported)
                      and not self.step.factor(self.newton.sums))
        return usable

    def take_checksum(self):
        """Of X and the offsets, by a pass if none has been made."""
        if not self.source.has_checksum:
            self.source.needs_checksum = True
            with nogil:
                self.newton.evaluate(NO_CURVATURE)
        return self.source.checksum

    @property
    def coefficients(self):
        return self.parameters.written(self.newton.beta)

    @property
    def curvatures(self):
        """The diagonal of the curvature that was last factored."""
        return self.parameters.reordered(self.step.curvature)

    @property
    def totals(self):
        return self.newton.sums.totals

    @property
    def is_near_bound(self):
        return self.newton.sums.totals.n_near_bound > 0

    @property
    def n_iterations(self):
        return self.newton.n_iterations

    def covariance(self):
        """(root, own, inflation): the inverse curvature is root root' + diag(own).

        `inflation` is the most by which other columns raise a variance: the factor by which
        rounding errors in the curvature have grown.
        """
        cdef Py_ssize_t m, size = self.step.size, q = self.step.q, stride = self.step.stride
        cdef cnp.npy_intp length = self.step.root_size() + size + stride
        cdef cnp.ndarray memory = cnp.PyArray_ZEROS(1, &length, cnp.NPY_DOUBLE, 0)
        cdef double* root = doubles_of(memory)
        cdef double* own = root + self.step.root_size()
        cdef double variance, inflation = 1
        with nogil:
            self.step.invert(root, own)
            for m in range(size):
                variance = dot(root + m * stride, root + m * stride, stride) + own[m]
                inflation = max(inflation, variance * self.step.curvature[m])
            self.parameters.move_intercepts(root, stride, stride, -1)
            for m in range(size):
                memmove(root + m * q, root + m * stride, q * sizeof(double))
            self.parameters.reorder_rows(root, q, own + size)
        return memory[:size * q].reshape(size, q), self.parameters.reordered(own), inflation
