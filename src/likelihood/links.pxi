# Links. Each gives its mean together with logarithms and logarithmic derivatives, so that the
# families stay exact in tails where the mean itself rounds to 0 or 1. Nothing is clipped.

from libc.math cimport INFINITY, M_PI, NAN, fabs, sqrt, tan

from numeric.elementary cimport arccot, exp, expm1, log, log1p, log1p_fraction, mills_ratio

cdef enum Link:
    IDENTITY, LOG, SQRT, INVERSE, NEGATIVE_INVERSE, INVERSE_SQUARED, LOGIT, PROBIT, CLOGLOG, CAUCHIT

LINKS = ("identity", "log", "sqrt", "inverse", "negative_inverse", "inverse_squared",
         "logit", "probit", "cloglog", "cauchit")

cdef struct Means:
    double mu[BLOCK]
    double slope[BLOCK]  # mu'
    double turn[BLOCK]  # mu'' / mu'
    double rate[BLOCK]  # mu' / mu
    double log_mu[BLOCK]  # the power links leave it to `complete_probabilities`
    double rest[BLOCK]  # 1 - mu; this and the next two are for probabilities
    double log_rest[BLOCK]
    double rest_rate[BLOCK]  # mu' / (1 - mu)


cdef inline void set_power(Means* m, Py_ssize_t i, double mu, double slope, double power,
                           double inverse_eta) noexcept nogil:
    """mu is proportional to eta ** power."""
    m.mu[i], m.slope[i], m.rate[i] = mu, slope, power * inverse_eta
    m.turn[i] = 0 if power == 1 else (power - 1) * inverse_eta
    m.log_mu[i] = -INFINITY


cdef inline void set_symmetric(Means* m, Py_ssize_t i, double eta, double tail, double log_tail,
                               double tail_rate, double density) noexcept nogil:
    """`tail` is the smaller of mu and 1 - mu."""
    cdef double bulk = 1 - tail, log_bulk = log1p(-tail), bulk_rate = density / bulk
    m.slope[i] = density
    m.mu[i], m.rest[i] = (tail if eta < 0 else bulk), (bulk if eta < 0 else tail)
    m.log_mu[i] = log_tail if eta < 0 else log_bulk
    m.log_rest[i] = log_bulk if eta < 0 else log_tail
    m.rate[i] = tail_rate if eta < 0 else bulk_rate
    m.rest_rate[i] = bulk_rate if eta < 0 else tail_rate


cdef inline double normal_log_density(double z) noexcept nogil:
    return -0.5 * z * z - 0.9189385332046728


cdef void logit_means(const double* eta, Py_ssize_t n, Means* m) noexcept nogil:
    cdef Py_ssize_t i
    cdef double x, bulk, tail, log_bulk
    for i in range(n):  # two short loops overlap more of their latency than one long loop
        m.slope[i] = exp(-fabs(eta[i]))
    for i in range(n):
        x, bulk, log_bulk = eta[i], 1 / (1 + m.slope[i]), -log1p_fraction(m.slope[i])
        tail = m.slope[i] * bulk
        m.mu[i] = m.rest_rate[i] = tail if x < 0 else bulk
        m.rest[i] = m.rate[i] = bulk if x < 0 else tail
        m.log_mu[i] = log_bulk + x if x < 0 else log_bulk
        m.log_rest[i] = log_bulk if x < 0 else log_bulk - x
        m.slope[i], m.turn[i] = bulk * tail, m.rest[i] - m.mu[i]


cdef void cloglog_means(const double* eta, Py_ssize_t n, Means* m) noexcept nogil:
    cdef Py_ssize_t i
    cdef double hazard, rest, mu, slope, log_mu
    for i in range(n):
        hazard = exp(eta[i])
        rest, mu = exp(-hazard), -expm1(-hazard)
        slope = 0 if rest == 0 else hazard * rest
        log_mu = log(mu) if rest > 0.25 else log1p_fraction(-rest)
        m.mu[i], m.slope[i], m.turn[i] = mu, slope, 1 - hazard
        # Below eta = -40, mu equals the hazard to the last bit, and both may underflow.
        m.log_mu[i] = eta[i] if eta[i] < -40 else log_mu
        m.rate[i] = 1 if eta[i] < -40 else slope / mu
        m.rest[i], m.log_rest[i], m.rest_rate[i] = rest, -hazard, hazard


cdef void find_means(Link link, const double* eta, Py_ssize_t n, Means* m) noexcept nogil:
    cdef Py_ssize_t i
    cdef double x, inverse, mu, tail, ratio, density
    cdef double sign = -1 if link == NEGATIVE_INVERSE else 1
    if link == IDENTITY:
        for i in range(n):
            set_power(m, i, eta[i], 1, 1, 1 / eta[i])
    elif link == LOG:
        for i in range(n):
            m.mu[i] = m.slope[i] = exp(eta[i])
            m.log_mu[i], m.turn[i], m.rate[i] = eta[i], 1, 1
    elif link == SQRT:
        for i in range(n):
            set_power(m, i, eta[i] * eta[i], 2 * eta[i], 2, 1 / eta[i])
    elif link == INVERSE or link == NEGATIVE_INVERSE:
        for i in range(n):
            inverse = 1 / eta[i]
            set_power(m, i, sign * inverse, -sign * inverse * inverse, -1, inverse)
    elif link == INVERSE_SQUARED:
        for i in range(n):
            inverse = 1 / eta[i]
            mu = sqrt(inverse)
            set_power(m, i, mu, -0.5 * mu * inverse, -0.5, inverse)
    elif link == LOGIT:
        logit_means(eta, n, m)
    elif link == PROBIT:
        for i in range(n):
            x = eta[i]
            ratio, density = mills_ratio(fabs(x)), exp(normal_log_density(x))
            set_symmetric(m, i, x, ratio * density, log(ratio) + normal_log_density(x), 1 / ratio,
                          density)
            m.turn[i] = -x
    elif link == CLOGLOG:
        cloglog_means(eta, n, m)
    else:
        for i in range(n):
            x = eta[i]
            tail, density = arccot(x) / M_PI, 1 / (M_PI * (1 + x * x))
            set_symmetric(m, i, x, tail, log(tail), density / tail, density)
            m.turn[i] = -2 * M_PI * x * density


cdef void complete_probabilities(Link link, const double* eta, Py_ssize_t n,
                                 Means* m) noexcept nogil:
    """Add what the binomial family needs to the links that are not made for it."""
    cdef Py_ssize_t i
    if link == LOG:
        for i in range(n):
            m.rest[i] = -expm1(eta[i])
            m.log_rest[i] = log(m.rest[i]) if m.mu[i] > 0.25 else log1p_fraction(-m.mu[i])
            m.rest_rate[i] = m.mu[i] / m.rest[i]
    elif link == IDENTITY:
        for i in range(n):
            m.log_mu[i], m.log_rest[i] = log(eta[i]), log1p(-eta[i])
            m.rest[i], m.rest_rate[i] = 1 - eta[i], 1 / (1 - eta[i])


cdef void normal_quantiles(const double* p, Py_ssize_t n, double* z) noexcept nogil:
    """Newton's method on the log of the tail, which is concave, from beyond the root."""
    cdef double log_tail[BLOCK]
    cdef double ratio
    cdef Py_ssize_t i
    cdef int _step
    for i in range(n):
        log_tail[i] = log(p[i] if p[i] < 0.5 else 1 - p[i])
        z[i] = sqrt(-2 * log_tail[i])
    for _step in range(6):
        for i in range(n):
            ratio = mills_ratio(z[i])
            z[i] += (log(ratio) + normal_log_density(z[i]) - log_tail[i]) * ratio
    for i in range(n):
        z[i] = z[i] if log_tail[i] != -INFINITY else INFINITY
        z[i] = -z[i] if p[i] < 0.5 else (0 if p[i] == 0.5 else z[i])


cdef inline double cauchy_quantile(double p) noexcept nogil:
    if not 0 <= p <= 1:
        return NAN
    if fabs(p - 0.5) < 0.25:
        return tan(M_PI * (p - 0.5))
    return -1 / tan(M_PI * p) if p < 0.5 else 1 / tan(M_PI * (1 - p))


cdef void find_predictors(Link link, const double* mu, Py_ssize_t n, double* eta) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign = -1 if link == NEGATIVE_INVERSE else 1
    if link == IDENTITY:
        for i in range(n):
            eta[i] = mu[i]
    elif link == LOG:
        for i in range(n):
            eta[i] = log(mu[i])
    elif link == SQRT:
        for i in range(n):
            eta[i] = sqrt(mu[i])
    elif link == INVERSE or link == NEGATIVE_INVERSE:
        for i in range(n):
            eta[i] = sign / mu[i]
    elif link == INVERSE_SQUARED:
        for i in range(n):
            eta[i] = 1 / (mu[i] * mu[i])
    elif link == LOGIT:
        for i in range(n):
            eta[i] = log(mu[i] / (1 - mu[i]))
    elif link == PROBIT:
        for i from 0 <= i < n by BLOCK:
            normal_quantiles(mu + i, min(BLOCK, n - i), eta + i)
    elif link == CLOGLOG:
        for i in range(n):
            eta[i] = log(-log1p(-mu[i]))
    else:
        for i in range(n):
            eta[i] = cauchy_quantile(mu[i])
