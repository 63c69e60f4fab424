# glmfast for other Cython code: `from glmfast.cython_api cimport fit, POISSON, LOG`.
#
# Every function may be called without the GIL, from any thread. Arrays are contiguous doubles.
# `shape` is a negative binomial's theta or a Tweedie power, and is ignored by other families.
# Functions that return an int return an Outcome.

cdef enum Family:
    GAUSSIAN, BINOMIAL, POISSON, GAMMA, INVERSE_GAUSSIAN, NEGATIVE_BINOMIAL, TWEEDIE

cdef enum Link:
    IDENTITY, LOG, SQRT, INVERSE, NEGATIVE_INVERSE, INVERSE_SQUARED, LOGIT, PROBIT, CLOGLOG, CAUCHIT

cdef enum Outcome:
    OK
    INVALID  # a family without that link or shape, a value outside its range, NaN, or no rows
    NO_MAXIMUM  # aliasing, separation or a boundary: glmfast.glm tells which, and reports the fit
    FAILED  # no memory, or Ctrl-C, which Python raises once the caller has returned

# eta = link(mu).
cdef int link_function(Link link, const double* mu, Py_ssize_t n, double* eta) noexcept nogil

# mu and d mu / d eta. Either may be NULL.
cdef int inverse_link(Link link, const double* eta, Py_ssize_t n, double* mu,
                      double* derivative) noexcept nogil

# The variance at each mean, for a dispersion and weight of 1.
cdef int variance(Family family, double shape, const double* mu, Py_ssize_t n,
                  double* out) noexcept nogil

# Each row's deviance at weight 1; NaN where y or mu is outside the family's range.
cdef int unit_deviance(Family family, double shape, const double* y, const double* mu,
                       Py_ssize_t n, double* out) noexcept nogil

# A maximum-likelihood fit on the calling thread.
#
# X is n_rows by n_columns, row after row. With `intercept` a constant comes before its columns,
# so that there are p = n_columns + 1 coefficients. `weights` (R's prior weights) and `offset` may
# be NULL. On OK, `beta` has p values, `covariance` p * p for a dispersion of 1, and `deviance` and
# `pearson` one each; all but `beta` may be NULL.
#
# It takes the GIL briefly before and after the iterations, so a thread that waits
# for it must not hold the GIL.
cdef int fit(Family family, Link link, double shape, const double* X, Py_ssize_t n_rows,
             Py_ssize_t n_columns, bint intercept, const double* y, const double* weights,
             const double* offset, double* beta, double* covariance, double* deviance,
             double* pearson) noexcept nogil
