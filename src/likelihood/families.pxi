# The exponential families: one row function each, for a row of weight 1.
#
# Score and curvatures are the first and minus the second derivative of the log-likelihood in
# eta, at dispersion 1. A mean outside the family's range is caught by the caller.

from libc.math cimport INFINITY, lgamma, log as scalar_log

from numeric.elementary cimport log, log_ratio

cdef enum Family:
    GAUSSIAN, BINOMIAL, POISSON, GAMMA, INVERSE_GAUSSIAN

FAMILIES = ("gaussian", "binomial", "poisson", "gamma", "inverse_gaussian")

cdef struct Terms:
    double deviance[BLOCK]
    double score[BLOCK]
    double expected[BLOCK]
    double observed[BLOCK]


cdef inline double variance(Family family, double mu, double rest) noexcept nogil:
    return (1 if family == GAUSSIAN
            else mu * rest if family == BINOMIAL
            else mu if family == POISSON
            else mu * mu if family == GAMMA
            else mu * mu * mu)


cdef inline double log_over_mean(double y, double mu, double log_mu) noexcept nogil:
    """log(y / mu) for y > 0, also where mu has underflowed."""
    return log_ratio(y, mu if mu > 1e-300 else 1) - (0 if mu > 1e-300 else log_mu)


cdef inline double divergence(double y, double mu, double log_mu) noexcept nogil:
    """y log(y / mu) - (y - mu): half a Poisson deviance, exact to about |y - mu| ulp."""
    cdef double value = y * log_over_mean(y, mu, log_mu) - (y - mu)
    return value if y > 0 else mu


cdef inline void set_derivatives(Terms* t, Py_ssize_t i, const Means* m, double score,
                                 double expected, double variance_rate) noexcept nogil:
    """`variance_rate` is the derivative of the log of the variance in eta."""
    t.score[i], t.expected[i] = score, expected
    t.observed[i] = expected - score * (m.turn[i] - variance_rate)


cdef void gaussian_rows(const double* y, const Means* m, Py_ssize_t n, Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double residual
    for i in range(n):
        residual = y[i] - m.mu[i]
        t.deviance[i] = residual * residual
        set_derivatives(t, i, m, residual * m.slope[i], m.slope[i] * m.slope[i], 0)


cdef void binomial_rows(const double* y, const Means* m, Py_ssize_t n, Terms* t) noexcept nogil:
    cdef Py_ssize_t i, n_proportions = 0
    cdef double event, other, up, down, rate, rest_rate, turn
    for i in range(n):
        event, other, rate, rest_rate, turn = y[i], 1 - y[i], m.rate[i], m.rest_rate[i], m.turn[i]
        n_proportions += event * other != 0
        # An outcome that did not occur adds nothing, even where its rate is infinite.
        up, down = (event * rate if event > 0 else 0), (other * rest_rate if other > 0 else 0)
        t.deviance[i] = -2 * (m.log_mu[i] if event > 0 else m.log_rest[i])
        t.score[i] = up - down
        t.expected[i] = rate * rest_rate if rate != 0 else 0
        t.observed[i] = ((up * (rate - turn) if up != 0 else 0)
                         + (down * (rest_rate + turn) if down != 0 else 0))
    for i in range(n if n_proportions else 0):
        t.deviance[i] = 2 * (divergence(y[i], m.mu[i], m.log_mu[i])
                             + divergence(1 - y[i], m.rest[i], m.log_rest[i]))


cdef void poisson_rows(const double* y, const Means* m, Py_ssize_t n, Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        t.deviance[i] = 2 * divergence(y[i], m.mu[i], m.log_mu[i])
        set_derivatives(t, i, m, (y[i] - m.mu[i]) * m.rate[i], m.slope[i] * m.rate[i], m.rate[i])


cdef void gamma_rows(const double* y, const Means* m, Py_ssize_t n, Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mu, excess, rate
    for i in range(n):
        mu, rate = m.mu[i], m.rate[i]
        excess = -1 if mu > 1e300 else (y[i] - mu) / mu  # it costs little to overshoot y so far
        t.deviance[i] = 2 * (excess - log_over_mean(y[i], 0 if mu > 1e300 else mu, m.log_mu[i]))
        set_derivatives(t, i, m, excess * rate, rate * rate, 2 * rate)


cdef void inverse_gaussian_rows(const double* y, const Means* m, Py_ssize_t n,
                                Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double inverse, excess, rate
    for i in range(n):
        inverse, rate = 1 / m.mu[i], m.rate[i]
        excess = (y[i] - m.mu[i]) * inverse if inverse != 0 else -1
        t.deviance[i] = excess * excess / y[i]
        set_derivatives(t, i, m, excess * inverse * rate, rate * rate * inverse, 3 * rate)


cdef void find_terms(Family family, Link link, const double* y, const double* eta, Py_ssize_t n,
                     Means* m, Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    find_means(link, eta, n, m)
    if family == GAUSSIAN:
        gaussian_rows(y, m, n, t)
    elif family == BINOMIAL:
        complete_probabilities(link, eta, n, m)
        binomial_rows(y, m, n, t)
        for i in range(n if link == CLOGLOG else 0):  # there, rest_rate + turn cancels to 1
            t.observed[i] = -t.score[i] if m.rest[i] == 0 else t.observed[i]
    elif family == POISSON:
        poisson_rows(y, m, n, t)
    elif family == GAMMA:
        gamma_rows(y, m, n, t)
    else:
        inverse_gaussian_rows(y, m, n, t)


cdef inline double residual(Family family, double y, const Means* m, Py_ssize_t i) noexcept nogil:
    """y - mu, without cancelling where a probability is near 1."""
    return y * m.rest[i] - (1 - y) * m.mu[i] if family == BINOMIAL else y - m.mu[i]


cdef inline bint in_support(Family family, double y) noexcept nogil:
    cdef double lowest = -INFINITY if family == GAUSSIAN else 0
    cdef double highest = 1 if family == BINOMIAL else 1e300
    cdef bint has_zero = family == BINOMIAL or family == POISSON
    return ((y > lowest) | (has_zero & (y == 0))) & (y <= highest)


cdef double exact_count_fit(double k) noexcept nogil:
    """The Poisson log-probability of k at mean k; k need not be whole."""
    cdef double z
    if not k > 0:
        return 0
    if k < 16:
        return k * scalar_log(k) - k - lgamma(k + 1)
    z = 1 / (k * k)  # Stirling's series, because the terms above cancel for a large count
    return (-0.5 * log(k) - 0.9189385332046728
            - (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z / 1188)))) / k)


cdef double COUNT_FITS[256]


cdef void tabulate_count_fits() noexcept:
    cdef int k
    for k in range(256):
        COUNT_FITS[k] = exact_count_fit(k)


cdef inline double count_fit(double k) noexcept nogil:
    return COUNT_FITS[<int>k] if 0 <= k < 256 and <int>k == k else exact_count_fit(k)


tabulate_count_fits()
