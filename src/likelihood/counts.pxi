# Counts with an estimated theta, extra zeros or a hurdle. The predictors are the count's mean,
# then the logit of the zero part if there is one, then log theta if it is estimated.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from numeric.elementary cimport exp, expm1, log, log1p
from numeric.stirling cimport Stirling, stirling_error

cdef enum Zeros:
    PLAIN, INFLATED, HURDLE

ZEROS = ("plain", "inflated", "hurdle")

# Below this a truncated count's log-likelihood is (y - 1) eta plus a constant, to the last bit.
# It is continued as that line, because the mean itself underflows at about -708.
cdef double LEAST_LOG_MEAN = -500

cdef struct CountTerms:
    Terms mean
    double remainder[BLOCK]
    double score[BLOCK]  # in log theta, as are the curvatures
    double observed[BLOCK]
    double cross[BLOCK]


cdef void theta_rows(const double* y, const Means* m, double theta, Py_ssize_t n,
                     CountTerms* t) noexcept nogil:
    cdef Stirling own = stirling_error(theta), both
    cdef double mu, beyond, share, excess, log_vast = log(VAST_MEAN)
    cdef Py_ssize_t i
    for i in range(n):
        both, share = stirling_error(y[i] + theta), y[i] / (y[i] + theta)
        if y[i] == 0:  # exactly, because a hurdle multiplies these terms by the odds of a zero
            both.value, both.slope, both.curve = own.value, own.slope, own.curve
        t.remainder[i] = -2 * negative_binomial_fit(y[i], theta, both.value - own.value)
        t.score[i] = 0.5 * share + theta * (both.slope - own.slope)
        t.observed[i] = 0.5 * share * (2 - share) - theta * theta * (both.curve - own.curve)
    for i in range(n):
        mu = VAST_MEAN if m.mu[i] > VAST_MEAN else m.mu[i]
        beyond = m.log_mu[i] - log_vast if m.mu[i] > VAST_MEAN else 0
        excess = (y[i] - mu) / (mu + theta)
        t.score[i] += theta * (log_of_sums(y[i], mu, theta) - beyond - excess)
        t.observed[i] -= t.score[i] + theta * excess * excess * (theta / (y[i] + theta))
        t.cross[i] = -mu * m.rate[i] * excess * (theta / (mu + theta))


cdef void find_count_terms(const double* y, const Means* m, double theta, Py_ssize_t n,
                           CountTerms* t) noexcept nogil:
    if theta == INFINITY:
        memset(t.remainder, 0, 4 * BLOCK * sizeof(double))
        poisson_rows(y, m, 0, n, &t.mean)
    else:
        negative_binomial_rows(y, m, theta, n, &t.mean)
        theta_rows(y, m, theta, n, t)


cdef void inflate(const double* y, const double* gamma, Py_ssize_t n, CountTerms* t,
                  Terms* zero, double* mean_cross, double* theta_cross) noexcept nogil:
    """A zero is structural or a count's; `source` has the odds of the second."""
    cdef Means structural, source
    cdef double odds[BLOCK]
    cdef double counted, doubt, score, theta_score
    cdef Py_ssize_t i
    for i in range(n):
        odds[i] = -0.5 * t.mean.deviance[i] - gamma[i]
    logit_means(gamma, n, &structural)
    logit_means(odds, n, &source)
    for i in range(n):
        counted, doubt = (1 if y[i] > 0 else source.mu[i]), (0 if y[i] > 0 else source.slope[i])
        # A mean that has overflowed leaves only the structural zero.
        score = t.mean.score[i] if counted > 0 else 0
        theta_score = t.score[i] if counted > 0 else 0
        t.mean.deviance[i] = (
            t.mean.deviance[i] - 2 * structural.log_rest[i] if y[i] > 0
            else t.mean.deviance[i] - 2 * (structural.log_rest[i] - source.log_mu[i])
            if counted > 0.5 else -2 * (structural.log_mu[i] - source.log_rest[i]))
        t.mean.score[i], t.score[i] = counted * score, counted * theta_score
        t.mean.expected[i] = counted * t.mean.expected[i] if counted > 0 else 0
        t.mean.observed[i] = (counted * t.mean.observed[i] - doubt * score * score
                              if counted > 0 else 0)
        t.observed[i] = (counted * t.observed[i] - doubt * theta_score * theta_score
                         if counted > 0 else 0)
        t.cross[i] = counted * t.cross[i] - doubt * score * theta_score if counted > 0 else 0
        zero.score[i] = (-structural.mu[i] if y[i] > 0
                         else source.rest[i] * structural.rest[i] - counted * structural.mu[i])
        zero.expected[i], zero.observed[i] = structural.slope[i], structural.slope[i] - doubt
        mean_cross[i], theta_cross[i] = doubt * score, doubt * theta_score


cdef void truncate(const double* y, const double* gamma, const Means* m, double theta,
                   Py_ssize_t n, CountTerms* t, Terms* zero) noexcept nogil:
    """A logistic model of y > 0, and for those rows the count given that it is not zero."""
    cdef CountTerms at_zero
    cdef Means hurdle
    cdef double crossed[BLOCK]
    cdef double log_zero, rest, odds, score, theta_score
    cdef Py_ssize_t i
    memset(crossed, 0, sizeof(crossed))
    find_count_terms(crossed, m, theta, n, &at_zero)
    for i in range(n):
        crossed[i] = 1 if y[i] > 0 else 0
    logit_means(gamma, n, &hurdle)
    binomial_rows(crossed, &hurdle, 0, n, zero)
    for i in range(n):
        log_zero = -0.5 * at_zero.mean.deviance[i]
        rest = -expm1(log_zero)
        odds = exp(log_zero) / rest
        score, theta_score = odds * at_zero.mean.score[i], odds * at_zero.score[i]
        t.mean.deviance[i] = zero.deviance[i] + (
            t.mean.deviance[i] + 2 * log(rest) if y[i] > 0 else 0)
        t.mean.score[i] = t.mean.score[i] + score if y[i] > 0 else 0
        t.mean.expected[i] = t.mean.expected[i] if y[i] > 0 else 0
        t.mean.observed[i] = (t.mean.observed[i] + odds * at_zero.mean.observed[i]
                              - score * at_zero.mean.score[i] / rest if y[i] > 0 else 0)
        t.score[i] = t.score[i] + theta_score if y[i] > 0 else 0
        t.observed[i] = (t.observed[i] + odds * at_zero.observed[i]
                         - theta_score * at_zero.score[i] / rest if y[i] > 0 else 0)
        t.cross[i] = (t.cross[i] + odds * at_zero.cross[i]
                      - score * at_zero.score[i] / rest if y[i] > 0 else 0)


@cython.final
cdef class CountLikelihood(JointLikelihood):
    """Poisson counts or, with `has_theta`, negative binomial ones."""

    cdef readonly GlmLikelihood mean
    cdef Zeros zeros
    cdef bint has_theta
    cdef double starts[3]

    def __cinit__(self, str link, str zeros, bint has_theta):
        self.mean, self.zeros = GlmLikelihood("poisson", link), ZEROS.index(zeros)
        self.has_theta, self.n_predictors = has_theta, 1 + (self.zeros != PLAIN) + has_theta
        self.unit_free, self.multiplicative = self.mean.unit_free, self.mean.multiplicative
        self.reports_observed = True

    cdef void find_rows(self, Rows* rows, bint observed) noexcept nogil:
        cdef Means means
        cdef CountTerms t
        cdef Terms zero
        cdef double crosses[2 * BLOCK]
        cdef double floored[BLOCK]
        cdef Py_ssize_t i, n = rows.n, last = self.n_predictors - 1, size = n * sizeof(double)
        cdef double theta = exp(rows.eta[last * BLOCK]) if self.has_theta else INFINITY
        for i in range(n if self.zeros == HURDLE else 0):
            floored[i] = LEAST_LOG_MEAN if rows.eta[i] < LEAST_LOG_MEAN else rows.eta[i]
        find_means(self.mean.link, &floored[0] if self.zeros == HURDLE else rows.eta, n, &means)
        find_count_terms(rows.y, &means, theta, n, &t)
        if self.zeros == INFLATED:
            inflate(rows.y, rows.eta + BLOCK, n, &t, &zero, crosses, &crosses[BLOCK])
        elif self.zeros == HURDLE:
            truncate(rows.y, rows.eta + BLOCK, &means, theta, n, &t, &zero)
            for i in range(n):
                t.mean.deviance[i] += (2 * (rows.y[i] - 1) * (floored[i] - rows.eta[i])
                                       if (rows.y[i] > 0) & (rows.y[i] != 1) else 0)
        memset(rows.curvature, 0, (last + 1) * (last + 2) // 2 * BLOCK * sizeof(double))
        copy_terms(&t.mean, observed, rows, 0)
        memcpy(rows.deviance, t.mean.deviance, size)
        memcpy(rows.remainder, t.remainder, size)
        if self.zeros != PLAIN:
            copy_terms(&zero, observed, rows, 1)
        if self.zeros == INFLATED and observed:
            memcpy(curvature_of(rows, 1, 0), crosses, size)
            if self.has_theta:
                memcpy(curvature_of(rows, 2, 1), &crosses[BLOCK], size)
        if self.has_theta:
            memcpy(score_of(rows, last), t.score, size)
            if observed:
                memcpy(curvature_of(rows, last, 0), t.cross, size)
            else:
                for i in range(n):
                    t.observed[i] = t.score[i] * t.score[i]
            memcpy(curvature_of(rows, last, last), t.observed, size)

    cdef void evaluate(self, Rows* rows, Curvature kind, Totals* totals) noexcept nogil:
        JointLikelihood.evaluate(self, rows, kind, totals)
        if self.mean.lower > -INFINITY:
            self.mean.keep_inside(rows, self.mean.lower, 1, totals)

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        cdef double squares[BLOCK]
        cdef double zeros[BLOCK]
        cdef Py_ssize_t i
        self.mean.survey(rows, survey)
        for i in range(rows.n):
            squares[i], zeros[i] = rows.y[i] * rows.y[i], 1 if rows.y[i] == 0 else 0
        survey.y_square += weighted_sum(squares, rows)
        survey.zeros += weighted_sum(zeros, rows)

    cdef void learn(self, const Survey* survey) noexcept nogil:
        """Starts from moments. A small theta is safe, as the likelihood is concave there."""
        self.mean.learn(survey)
        cdef double zeros = min(max(survey.zeros / survey.weight, 0.01), 0.99)
        cdef double extra = 0 if self.zeros == PLAIN else zeros if self.zeros == HURDLE else (
            max(0.2 * zeros, 0.7 * (zeros - exp(-self.mean.mean))))
        cdef double mean = self.mean.inner_mean() / (1 - extra)
        cdef double spread = survey.y_square / survey.weight / (1 - extra) - mean * (1 + mean)
        find_predictors(self.mean.link, &mean, 1, self.starts)
        self.starts[1] = (log(extra) - log1p(-extra)) * (-1 if self.zeros == HURDLE else 1)
        if self.has_theta:
            self.starts[self.n_predictors - 1] = -log(min(max(spread / (mean * mean), 0.1), 20))

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        return self.starts[predictor]


cdef inline void copy_terms(Terms* t, bint observed, Rows* rows, Py_ssize_t a) noexcept nogil:
    memcpy(score_of(rows, a), t.score, rows.n * sizeof(double))
    memcpy(curvature_of(rows, a, a), &t.observed[0] if observed else &t.expected[0],
           rows.n * sizeof(double))
