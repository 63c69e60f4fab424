# Cox and Reid's adjusted profile likelihood of a negative binomial's theta, on a grid:
# the log-likelihood at the best coefficients, less half the log-determinant of their curvature.

cimport cython
from libc.math cimport INFINITY, NAN, isfinite
from libc.string cimport memcpy

from numeric.elementary cimport expm1, log
from numeric.products cimport PAD, add_scaled, dot, padded
from numeric.stirling cimport stirling_error

cdef double NEGLIGIBLE = 12  # this far below its peak, a curve goes on as a straight line


@cython.final
cdef class Profiler(Worker):
    """Fills in `curves[k, j]` for j < `n_knots[k]`, at log(1 + `scales[k]` / theta) = j `gap`.

    A row of weight w is the mean of w counts, so that w y has the shape w theta. `beta` gets the
    solver's own coefficients at the best knot, for `Refit.resume`.
    """

    cdef double gap
    cdef const double[::1] scales
    cdef const Py_ssize_t[::1] n_knots
    cdef double[:, ::1] curves
    cdef double* counts
    cdef double* precisions
    cdef double* repeats
    cdef double* terms

    def prepare(self, double gap, scales, n_knots, curves):
        cdef Py_ssize_t length = padded(self.most_rows, PAD)
        if not (len(scales) == len(n_knots) == len(curves) and n_knots.max() <= curves.shape[1]):
            raise ValueError("the knots do not match the curves")
        self.gap, self.scales, self.n_knots, self.curves = gap, scales, n_knots, curves
        self.counts = self.arena.doubles(4 * length)
        self.precisions, self.repeats = self.counts + length, self.counts + 2 * length
        self.terms = self.counts + 3 * length
        self.plain.fit.step.threshold = 1e-12  # a level without counts has a small pivot
        return self

    cdef int run(self, const Sample* sample, double* beta, double* variances,
                 double* figures) except -1 nogil:
        cdef double* curve = &self.curves[sample.fit, 0]
        cdef double best = -INFINITY, scale = self.scales[sample.fit]
        cdef Py_ssize_t j
        cdef int n_weak = 0
        self.read(sample)
        self.at_theta.shape = 1e9 * scale
        self.plain.point_at(sample)
        self.plain.clear()
        self.plain.fit.guess(INFINITY)
        for j in range(self.n_knots[sample.fit]):
            if j >= 6 and curve[j - 1] < best - NEGLIGIBLE and curve[j - 1] < curve[j - 2] < best:
                curve[j] = 2 * curve[j - 1] - curve[j - 2]
                continue
            if j:
                self.at_theta.shape = scale / expm1(j * self.gap)
            curve[j] = self.climb(self.plain.fit.newton, self.plain.fit.step)
            curve[j] += self.saturated(sample)
            if not isfinite(curve[j]) or j and self.plain.fit.step.n_weak != n_weak:
                return False
            n_weak = self.plain.fit.step.n_weak
            if curve[j] > best:
                best = curve[j]
                memcpy(beta, self.plain.fit.newton.beta, self.plain.size * sizeof(double))
        return True

    cdef void read(self, const Sample* sample) noexcept nogil:
        """Zeros are fitted as trifles, which keeps the coefficients finite under separation."""
        cdef double* y = <double*>sample.y.data  # the worker's own copy
        cdef const double* weights = <const double*>sample.weights.data
        cdef const double* trials = <const double*>sample.trials.data
        cdef double weight, whole = 0
        cdef Py_ssize_t i
        for i in range(padded(sample.n, PAD)):
            self.counts[i], self.precisions[i], self.repeats[i] = 0, 1, 0
        for i in range(sample.n):
            weight = 1 if weights == NULL else weights[i]
            whole += weight
            if weight > 0:
                self.counts[i], self.precisions[i] = y[i], 1 if trials == NULL else trials[i]
                self.repeats[i] = weight / self.precisions[i]
        for i in range(sample.n):
            y[i] = y[i] if y[i] > 0 else 1e-3 / whole

    cdef double saturated(self, const Sample* sample) noexcept nogil:
        """The log-likelihood at mu = y, less what does not depend on theta."""
        cdef double theta = self.at_theta.shape, own = stirling_error(theta).value
        cdef const double* y = self.counts
        cdef const double* w = self.precisions
        cdef double* terms = self.terms
        cdef Py_ssize_t i, n = padded(sample.n, PAD)
        for i in range(n):
            terms[i] = negative_binomial_fit(
                y[i], theta, stirling_error(w[i] * (y[i] + theta)).value)
        if sample.trials.storage == ABSENT:
            for i in range(n):
                terms[i] -= own
        else:
            for i in range(n):
                terms[i] -= stirling_error(w[i] * theta).value
        return dot(terms, self.repeats, n)

    cdef double climb(self, Newton newton, Cholesky step) except? -1 nogil:
        """From the last knot's coefficients; as a rule one pass will do.

        Returns minus half the sum of the deviance and the log-determinant.
        """
        cdef bint is_log = self.at_theta.unit_free  # elsewhere the observed can be indefinite
        cdef Curvature kind = OBSERVED if is_log else EXPECTED
        cdef double value
        cdef Py_ssize_t m
        cdef int attempt
        if not (newton.has_begun and newton.kind == kind or newton.evaluate(kind)):
            return NAN
        newton.has_begun = False
        for attempt in range(100):
            step.factor(newton.sums)
            newton.secants.solve(step, newton.sums.gradient, newton.direction)
            newton.decrement = dot(newton.direction, newton.sums.gradient, newton.length)
            value = (newton.decrement - newton.objective()) / 2
            if is_log and newton.reach(newton.direction) < 0.05:
                add_scaled(newton.beta, 1, newton.direction, newton.length)
                break
            if newton.decrement < 1e-7 or not newton.search(kind):
                break
        for m in range(step.size):
            value += log(step.inverse_pivot[m]) if step.inverse_pivot[m] else 0
        return value
