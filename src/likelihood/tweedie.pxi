# The whole Tweedie likelihood, whose predictors are the log mean, the log dispersion and the power.
#
# y is the sum of a Poisson number j of gamma values of shape alpha = (2 - p) / (p - 1). Its
# log-density is -deviance / (2 phi) + log(S / y), where S sums over j the density at mu = y, at
# which j has the mean lam = y^(2 - p) / (phi (2 - p)).

cimport cython
from libc.math cimport INFINITY, M_PI, floor, sqrt
from libc.string cimport memset

from numeric.elementary cimport exp, log, log_ratio
from numeric.products cimport PAD, dot, padded, total
from numeric.stirling cimport Stirling, stirling_error

cdef struct SeriesTable:  # the part of each log term that lam leaves alone, and its derivatives
    double value[BLOCK + PAD]
    double slope[BLOCK + PAD]  # in alpha
    double curve[BLOCK + PAD]

cdef struct Series:  # log S and its derivatives in log lam and in alpha
    double value, lam, alpha, lam_lam, lam_alpha, alpha_alpha


cdef void tabulate_series(double first, double step, Py_ssize_t n, double alpha,
                          SeriesTable* table) noexcept nogil:
    cdef Stirling error
    cdef double j, constant = 0.5 * log(alpha) - log(2 * M_PI)
    cdef int k
    for k in range(<int>n):
        j = first + step * k
        error = stirling_error(j * alpha)
        table.value[k] = constant - stirling_error(j).value - error.value
        table.slope[k] = 0.5 / alpha - j * error.slope
        table.curve[k] = -0.5 / (alpha * alpha) - j * j * error.curve


cdef Series sum_series(double lam, double alpha, const SeriesTable* early) noexcept nogil:
    """`early` is the table for j = 1, 2, ... BLOCK.

    The terms form a bell around lam. A wide one is sampled: at steps under two thirds of its
    spread the trapezoid rule is exact to rounding, so no row needs more than 80 terms.
    """
    cdef double spread = sqrt(lam / (1 + alpha)), step = max(1, floor(spread / 1.5))
    cdef double first = max(1, floor(lam - 9 * spread - 1))
    cdef double width = lam - first + 9 * spread + 14 / sqrt(1 + alpha) + 3
    cdef Py_ssize_t skip = 0, n = padded(<Py_ssize_t>min(width / step, 100), PAD)
    cdef const SeriesTable* table = early
    cdef SeriesTable own
    cdef double terms[BLOCK]
    cdef double gaps[BLOCK]
    cdef double slopes[BLOCK]
    cdef double weighted[BLOCK]
    cdef double j, distance, top = -INFINITY
    cdef int k
    if step == 1 and first + n <= BLOCK:
        skip = <Py_ssize_t>first - 1
    else:
        tabulate_series(first, step, n, alpha, &own)
        table = &own
    for k in range(<int>n):
        j = first + step * k
        gaps[k], distance = j - lam, j * log_ratio(j, lam) - (j - lam)
        terms[k] = table.value[skip + k] - (1 + alpha) * distance
        slopes[k] = table.slope[skip + k] - distance
    for k in range(<int>n):
        top = max(top, terms[k])
    for k in range(<int>n):
        terms[k] = exp(terms[k] - top)
    cdef double whole = total(terms, n), gap = dot(terms, gaps, n) / whole
    cdef Series result
    result.value, result.lam = top + log(step * whole), (1 + alpha) * gap
    result.alpha = dot(terms, slopes, n) / whole
    for k in range(<int>n):
        gaps[k], slopes[k] = (1 + alpha) * (gaps[k] - gap), slopes[k] - result.alpha
        weighted[k] = terms[k] * gaps[k]
    result.lam_lam = dot(weighted, gaps, n) / whole - (1 + alpha) * lam
    result.lam_alpha = dot(weighted, slopes, n) / whole + gap
    for k in range(<int>n):
        weighted[k] = table.curve[skip + k] + slopes[k] * slopes[k]
    result.alpha_alpha = dot(weighted, terms, n) / whole
    return result


cdef inline void add_power_term(double size, double log_base, double exponent, double* slope,
                                double* curve) noexcept nogil:
    """Add the derivatives in p of size = c base^exponent / exponent, where exponent = k - p."""
    cdef double rate = log_base - 1 / exponent
    slope[0] -= size * rate
    curve[0] += size * (rate * rate + 1 / (exponent * exponent))


@cython.final
cdef class TweedieLikelihood(JointLikelihood):
    """The power is feasible from `lowest` to `highest`."""

    cdef readonly GlmLikelihood mean
    cdef double lowest, highest

    def __cinit__(self, double lowest, double highest):
        self.mean, self.lowest, self.highest = GlmLikelihood("tweedie", "log"), lowest, highest
        self.n_predictors, self.unit_free, self.reports_observed = 3, True, True

    cdef void find_rows(self, Rows* rows, bint observed) noexcept nogil:
        cdef double p = rows.eta[2 * BLOCK], precision = exp(-rows.eta[BLOCK])
        cdef double a = 2 - p, b = 1 - p, alpha = -a / b, alpha_p = -1 / (b * b)
        cdef double y, eta, log_y, size, lam, lam_p, half, half_p, half_pp
        cdef double score, phi_score, p_score
        cdef Means m
        cdef Terms t
        cdef SeriesTable early
        cdef Series s
        cdef Py_ssize_t i, n = rows.n
        memset(rows.deviance, 0, 11 * BLOCK * sizeof(double))
        if not self.lowest <= p <= self.highest:
            rows.deviance[0] = INFINITY
            return
        find_terms(TWEEDIE, LOG, p, rows.y, rows.eta, n, &m, &t)
        tabulate_series(1, 1, BLOCK, alpha, &early)
        for i in range(n):
            y, eta, half_p, half_pp, lam_p = rows.y[i], rows.eta[i], 0, 0, 0
            s = Series(0, 0, 0, 0, 0, 0)
            add_power_term(precision * t.expected[i] / a, eta, a, &half_p, &half_pp)
            if y > 0:
                log_y = log(y)
                size = precision * exp(a * log_y)
                lam, lam_p = size / a, 1 / a - log_y
                if not 1e-300 < lam < 1e25:
                    rows.deviance[i] = INFINITY
                    continue
                add_power_term(size / b, log_y, b, &half_p, &half_pp)
                add_power_term(-lam, log_y, a, &half_p, &half_pp)
                add_power_term(-precision * y * t.expected[i] / (m.mu[i] * b), eta, b, &half_p,
                               &half_pp)
                s = sum_series(lam, alpha, &early)
                rows.remainder[i] = -2 * (s.value - log_y)
            half, score = 0.5 * precision * t.deviance[i], precision * t.score[i]
            phi_score, p_score = half - s.lam, s.lam * lam_p + s.alpha * alpha_p - half_p
            rows.deviance[i], rows.score[i] = 2 * half, score
            score_of(rows, 1)[i], score_of(rows, 2)[i] = phi_score, p_score
            if observed:
                rows.curvature[i] = precision * t.observed[i]
                curvature_of(rows, 1, 0)[i], curvature_of(rows, 2, 0)[i] = score, score * eta
                curvature_of(rows, 1, 1)[i] = half - s.lam_lam
                curvature_of(rows, 2, 1)[i] = s.lam_lam * lam_p + s.lam_alpha * alpha_p - half_p
                curvature_of(rows, 2, 2)[i] = half_pp - (
                    (s.lam_lam * lam_p + 2 * s.lam_alpha * alpha_p) * lam_p + s.lam / (a * a)
                    + (s.alpha_alpha * alpha_p + 2 * s.alpha / b) * alpha_p)
            else:
                rows.curvature[i] = precision * t.expected[i]
                curvature_of(rows, 1, 1)[i] = phi_score * phi_score
                curvature_of(rows, 2, 1)[i] = phi_score * p_score
                curvature_of(rows, 2, 2)[i] = p_score * p_score

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        self.mean.survey(rows, survey)
