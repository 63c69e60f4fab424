# The exponential families: each is a row function, for rows of weight 1, and its `define`.
#
# Score and curvatures are the first and minus the second derivative of the log-likelihood in
# eta, at dispersion 1. A mean outside the family's range is caught by the caller. `shape` is a
# negative binomial's theta or a Tweedie power.

from libc.math cimport INFINITY, sqrt

from numeric.elementary cimport exp, expm1, log, log1p, log_ratio, nearest_integer
from numeric.stirling cimport stirling_error

ctypedef int Family  # a place in FAMILIES

cdef enum:  # the first of them, which cython_api.pxd and some short cuts know by number
    GAUSSIAN, BINOMIAL, POISSON, GAMMA, INVERSE_GAUSSIAN, NEGATIVE_BINOMIAL, TWEEDIE

cdef enum Support:
    REAL, POSITIVE, NOT_NEGATIVE, PROPORTION

cdef struct Terms:
    double deviance[BLOCK]
    double score[BLOCK]
    double expected[BLOCK]
    double observed[BLOCK]

ctypedef void (*RowFunction)(const double* y, const Means* m, double shape, Py_ssize_t n,
                             Terms* t) noexcept nogil
ctypedef double (*Variance)(double mu, double shape) noexcept nogil
ctypedef void (*Constants)(const double* y, Py_ssize_t n, double* out) noexcept nogil

cdef struct Definition:
    RowFunction rows
    Variance variance
    Support support
    Constants constants  # each row's log-likelihood term in y alone, or NULL

cdef enum:
    MOST_FAMILIES = 32

FAMILIES = []
cdef Definition DEFINITIONS[MOST_FAMILIES]


cdef int define(str name, RowFunction rows, Variance variance, Support support,
                Constants constants) except -1:
    assert len(FAMILIES) < MOST_FAMILIES
    DEFINITIONS[len(FAMILIES)] = Definition(rows, variance, support, constants)
    FAMILIES.append(name)
    return 0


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


cdef void gaussian_rows(const double* y, const Means* m, double shape, Py_ssize_t n,
                        Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double residual
    for i in range(n):
        residual = y[i] - m.mu[i]
        t.deviance[i] = residual * residual
        set_derivatives(t, i, m, residual * m.slope[i], m.slope[i] * m.slope[i], 0)


cdef double gaussian_variance(double mu, double shape) noexcept nogil:
    return 1


define("gaussian", gaussian_rows, gaussian_variance, REAL, NULL)


cdef void binomial_rows(const double* y, const Means* m, double shape, Py_ssize_t n,
                        Terms* t) noexcept nogil:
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


cdef double binomial_variance(double mu, double shape) noexcept nogil:
    return mu * (1 - mu)


define("binomial", binomial_rows, binomial_variance, PROPORTION, NULL)


cdef void poisson_rows(const double* y, const Means* m, double shape, Py_ssize_t n,
                       Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        t.deviance[i] = 2 * divergence(y[i], m.mu[i], m.log_mu[i])
        set_derivatives(t, i, m, (y[i] - m.mu[i]) * m.rate[i], m.slope[i] * m.rate[i], m.rate[i])


cdef double poisson_variance(double mu, double shape) noexcept nogil:
    return mu


define("poisson", poisson_rows, poisson_variance, NOT_NEGATIVE, NULL)


cdef void gamma_rows(const double* y, const Means* m, double shape, Py_ssize_t n,
                     Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mu, excess, rate
    for i in range(n):
        mu, rate = m.mu[i], m.rate[i]
        excess = -1 if mu > 1e300 else (y[i] - mu) / mu  # it costs little to overshoot y so far
        t.deviance[i] = 2 * (excess - log_over_mean(y[i], 0 if mu > 1e300 else mu, m.log_mu[i]))
        set_derivatives(t, i, m, excess * rate, rate * rate, 2 * rate)


cdef double gamma_variance(double mu, double shape) noexcept nogil:
    return mu * mu


cdef void gamma_constants(const double* y, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = -log(y[i])


define("gamma", gamma_rows, gamma_variance, POSITIVE, gamma_constants)


cdef void inverse_gaussian_rows(const double* y, const Means* m, double shape, Py_ssize_t n,
                                Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    cdef double inverse, excess, rate
    for i in range(n):
        inverse, rate = 1 / m.mu[i], m.rate[i]
        excess = (y[i] - m.mu[i]) * inverse if inverse != 0 else -1
        t.deviance[i] = excess * excess / y[i]
        set_derivatives(t, i, m, excess * inverse * rate, rate * rate * inverse, 3 * rate)


cdef double inverse_gaussian_variance(double mu, double shape) noexcept nogil:
    return mu * mu * mu


cdef void inverse_gaussian_constants(const double* y, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = -1.5 * log(y[i])


define("inverse_gaussian", inverse_gaussian_rows, inverse_gaussian_variance, POSITIVE,
       inverse_gaussian_constants)


cdef inline double log_quotient(double a, double b, double difference) noexcept nogil:
    """log(a / b), where `difference` is a - b with more digits than a and b could give."""
    cdef double relative = difference / b
    return log1p(relative) if relative > -0.5 else log_ratio(a, b)


cdef inline double log_of_sums(double y, double mu, double theta) noexcept nogil:
    return log_quotient(y + theta, mu + theta, y - mu)


# Beyond it, a negative binomial's log-likelihood is linear in log mu, where mu itself overflows.
cdef double VAST_MEAN = 1e200


cdef void negative_binomial_rows(const double* y, const Means* m, double theta, Py_ssize_t n,
                                 Terms* t) noexcept nogil:
    cdef Py_ssize_t i, n_vast = 0
    cdef double mu, gain, share
    for i in range(n):
        # y log(y / mu) - (y + theta) log((y + theta) / (mu + theta)), regrouped not to cancel
        mu = m.mu[i] if m.mu[i] > 1e-150 else 1e-150
        gain = (log_quotient(y[i] * (mu + theta), mu * (y[i] + theta), theta * (y[i] - mu))
                + (0 if m.mu[i] > 1e-150 else -345.38776394910684 - m.log_mu[i]))
        t.deviance[i] = 2 * ((y[i] * gain if y[i] > 0 else 0)
                             - theta * log_of_sums(y[i], m.mu[i], theta))
    for i in range(n):
        share = theta / (m.mu[i] + theta)
        set_derivatives(t, i, m, (y[i] - m.mu[i]) * m.rate[i] * share,
                        m.slope[i] * m.rate[i] * share, m.rate[i] * (2 - share))
        n_vast += m.mu[i] > VAST_MEAN
    for i in range(n if n_vast else 0):
        if m.mu[i] > VAST_MEAN:
            t.deviance[i] = 2 * (theta * (m.log_mu[i] - log(y[i] + theta))
                                 - (y[i] * log1p(theta / y[i]) if y[i] > 0 else 0))
            set_derivatives(t, i, m, -theta * m.rate[i], theta * m.rate[i] ** 2, 2 * m.rate[i])


cdef double negative_binomial_variance(double mu, double theta) noexcept nogil:
    return mu + mu * mu / theta


define("negative_binomial", negative_binomial_rows, negative_binomial_variance, NOT_NEGATIVE, NULL)


cdef inline double negative_binomial_fit(double y, double theta, double errors) noexcept nogil:
    """The log-probability of y at mean y, less the Poisson's; `errors` are Stirling's."""
    return errors - 0.5 * log1p(y / theta)


cdef void tweedie_rows(const double* y, const Means* m, double power, Py_ssize_t n,
                       Terms* t) noexcept nogil:
    """For the log link."""
    cdef Py_ssize_t i
    cdef double excess, a = 2 - power, b = 1 - power
    cdef double excesses[BLOCK]
    for i in range(n):
        excesses[i] = (y[i] - m.mu[i]) / m.mu[i] if y[i] > 0 else -1
    if power == 1.5:  # the usual choice, at which square roots do for three other functions
        for i in range(n):
            t.expected[i] = sqrt(m.mu[i])
            t.deviance[i] = 4 * t.expected[i] * (
                excesses[i] * t.expected[i] / (sqrt(y[i]) + t.expected[i]) if y[i] > 0 else 1) ** 2
    else:
        for i in range(n):
            t.expected[i] = exp(a * m.log_mu[i])
            t.deviance[i] = log_over_mean(y[i], m.mu[i], m.log_mu[i])
        for i in range(n):
            t.deviance[i] = t.expected[i] * (
                (expm1(a * t.deviance[i]) - a * excesses[i]) * (2 / (a * b)) if y[i] > 0 else 2 / a)
    for i in range(n):
        excess = excesses[i]
        t.score[i], t.observed[i] = t.expected[i] * excess, t.expected[i] * (1 - b * excess)


cdef double tweedie_variance(double mu, double power) noexcept nogil:
    return mu ** power


define("tweedie", tweedie_rows, tweedie_variance, NOT_NEGATIVE, NULL)


cdef void find_terms(Family family, Link link, double shape, const double* y, const double* eta,
                     Py_ssize_t n, Means* m, Terms* t) noexcept nogil:
    cdef Py_ssize_t i
    find_means(link, eta, n, m)
    if family == BINOMIAL:
        complete_probabilities(link, eta, n, m)
    DEFINITIONS[family].rows(y, m, shape, n, t)
    if family == BINOMIAL and link == CLOGLOG:  # there, rest_rate + turn cancels to 1
        for i in range(n):
            t.observed[i] = -t.score[i] if m.rest[i] == 0 else t.observed[i]


cdef inline double variance(Family family, double shape, double mu) noexcept nogil:
    return DEFINITIONS[family].variance(mu, shape)


cdef void find_pearson_terms(Family family, const Terms* t, Py_ssize_t n,
                             double* out) noexcept nogil:
    """(y - mu)^2 / variance."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = (t.deviance[i] if family == GAUSSIAN
                  else t.score[i] * (t.score[i] / t.expected[i]) if t.score[i] != 0 else 0)


cdef inline bint is_signed(Family family) noexcept nogil:
    return DEFINITIONS[family].support == REAL


cdef inline bint has_zeros(Family family) noexcept nogil:
    return DEFINITIONS[family].support >= NOT_NEGATIVE


cdef inline bint in_support(Family family, double y) noexcept nogil:
    cdef double lowest = -INFINITY if is_signed(family) else 0
    cdef double highest = 1 if DEFINITIONS[family].support == PROPORTION else 1e300
    cdef bint has_zero = has_zeros(family)
    return ((y > lowest) | (has_zero & (y == 0))) & (y <= highest)


cdef inline double exact_count_fit(double k) noexcept nogil:
    """The Poisson log-probability of k at mean k; k need not be whole."""
    return -0.5 * log(k) - 0.9189385332046728 - stirling_error(k).value if k > 0 else 0


cdef double COUNT_FITS[256]


cdef void tabulate_count_fits() noexcept:
    cdef int k
    for k in range(256):
        COUNT_FITS[k] = exact_count_fit(k)


cdef void add_count_fits(const double* counts, Py_ssize_t n, double sign,
                         double* out) noexcept nogil:
    cdef Py_ssize_t i, n_listed = 0
    for i in range(n):
        n_listed += (counts[i] >= 0) & (counts[i] < 256) & (counts[i] == nearest_integer(counts[i]))
    if n_listed == n:
        for i in range(n):
            out[i] += sign * COUNT_FITS[<int>counts[i]]
    else:
        for i in range(n):
            out[i] += sign * exact_count_fit(counts[i])


tabulate_count_fits()
