# Beta regression: a mean mu and a log precision. The shapes are a = mu phi and b = (1 - mu) phi.

cimport cython
from libc.math cimport M_PI

from numeric.elementary cimport exp, log
from numeric.stirling cimport Stirling, stirling_error

cdef struct GammaGaps:
    double error[BLOCK]  # Stirling's
    double digamma[BLOCK]  # log x - digamma(x)
    double trigamma[BLOCK]  # x^2 trigamma(x) - x


cdef void find_gamma_gaps(const double* share, const double* phi, Py_ssize_t n,
                          GammaGaps* out) noexcept nogil:
    """At x = share * phi."""
    cdef Stirling error
    cdef double x
    cdef Py_ssize_t i
    for i in range(n):
        x = share[i] * phi[i]
        error = stirling_error(x)
        out.error[i], out.digamma[i] = error.value, 0.5 / x - error.slope
        out.trigamma[i] = 0.5 + x * x * error.curve


cdef void lift_tails(Means* m, Py_ssize_t n, double* beyond) noexcept nogil:
    """Under 1e-100 the density is proportional to mu or 1 - mu, so raise those to that.

    `beyond` gets the log of the factor by which the density is then too large.
    """
    cdef double least = 1e-100, log_least = -230.25850929940458
    cdef Py_ssize_t i, n_tails = 0
    for i in range(n):
        beyond[i] = 0
        n_tails += (m.mu[i] < least) | (m.rest[i] < least)
    for i in range(n if n_tails else 0):
        if m.mu[i] < least:
            beyond[i] = log_least - m.log_mu[i]
            m.mu[i], m.log_mu[i], m.slope[i] = least, log_least, least * m.rate[i]
        elif m.rest[i] < least:
            beyond[i] = log_least - m.log_rest[i]
            m.rest[i], m.log_rest[i], m.slope[i] = least, log_least, least * m.rest_rate[i]


@cython.final
cdef class BetaLikelihood(JointLikelihood):
    cdef Link link
    cdef double starts[2]

    def __cinit__(self, str link):
        self.link, self.n_predictors, self.unit_free = LINKS.index(link), 2, True

    cdef void find_rows(self, Rows* rows, bint observed) noexcept nogil:
        cdef Means m
        cdef GammaGaps a, b, whole
        cdef double phi[BLOCK]
        cdef double ones[BLOCK]
        cdef double beyond[BLOCK]
        cdef double ups[BLOCK]
        cdef double downs[BLOCK]
        cdef const double* y = rows.y
        cdef const double* log_phi = rows.eta + BLOCK
        cdef double* out = rows.deviance  # one base lets the compiler see that outputs are apart
        cdef double up, down, mean_score, phi_score, rate, rest_rate, exact = observed
        cdef Py_ssize_t i, n = rows.n
        find_means(self.link, rows.eta, n, &m)
        lift_tails(&m, n, beyond)
        for i in range(n):
            phi[i], ones[i] = exp(log_phi[i]), 1
        find_gamma_gaps(m.mu, phi, n, &a)
        find_gamma_gaps(m.rest, phi, n, &b)
        find_gamma_gaps(ones, phi, n, &whole)
        for i in range(n):
            ups[i] = log_over_mean(y[i], m.mu[i], m.log_mu[i])
            downs[i] = log_over_mean(1 - y[i], m.rest[i], m.log_rest[i])
        for i in range(n):
            up = ups[i] + a.digamma[i] - whole.digamma[i]
            down = downs[i] + b.digamma[i] - whole.digamma[i]
            rate, rest_rate = m.rate[i], m.rest_rate[i]
            mean_score = phi[i] * m.slope[i] * (up - down)
            phi_score = phi[i] * (m.mu[i] * up + m.rest[i] * down)
            out[i] = -2 * phi[i] * (m.mu[i] * ups[i] + m.rest[i] * downs[i])
            out[BLOCK + i] = (2 * (a.error[i] + b.error[i] - whole.error[i] + beyond[i])
                              - (log_phi[i] + m.log_mu[i] + m.log_rest[i]))
            out[2 * BLOCK + i], out[3 * BLOCK + i] = mean_score, phi_score
            out[4 * BLOCK + i] = (phi[i] * rate * rest_rate + rate * rate * a.trigamma[i]
                                  + rest_rate * rest_rate * b.trigamma[i]
                                  - exact * mean_score * m.turn[i])
            out[5 * BLOCK + i] = (rate * a.trigamma[i] - rest_rate * b.trigamma[i]
                                  - exact * mean_score)
            out[6 * BLOCK + i] = (a.trigamma[i] + b.trigamma[i] - whole.trigamma[i]
                                  - exact * phi_score)

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        cdef double constants[BLOCK]
        cdef double squares[BLOCK]
        cdef const double* y = rows.y
        cdef Py_ssize_t i, n_outside = 0
        for i in range(rows.n):
            n_outside += not (y[i] > 0) & (y[i] < 1)
            constants[i], squares[i] = -log(y[i] * (1 - y[i])) - 0.5 * log(2 * M_PI), y[i] * y[i]
        survey.n_outside += n_outside
        survey.constant += weighted_sum(constants, rows)
        survey.y_square += weighted_sum(squares, rows)

    cdef void learn(self, const Survey* survey) noexcept nogil:
        cdef double mean = survey.y / survey.weight, most = mean * (1 - mean)
        cdef double variance = max(survey.y_square / survey.weight - mean * mean, 1e-12 * most)
        find_predictors(self.link, &mean, 1, self.starts)
        self.starts[1] = log(max(most / variance - 1, 0.1))

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        return self.starts[predictor]
