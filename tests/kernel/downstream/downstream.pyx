# cython: language_level=3
"""A package of someone else's, which tests/kernel/test_cython_api.py builds against glmfast."""

from glmfast cimport cython_api as gf

import numpy as np

FAMILIES = {
    "gaussian": gf.GAUSSIAN, "binomial": gf.BINOMIAL, "poisson": gf.POISSON, "gamma": gf.GAMMA,
    "inverse_gaussian": gf.INVERSE_GAUSSIAN, "negative_binomial": gf.NEGATIVE_BINOMIAL,
    "tweedie": gf.TWEEDIE,
}
LINKS = {
    "identity": gf.IDENTITY, "log": gf.LOG, "sqrt": gf.SQRT, "inverse": gf.INVERSE,
    "negative_inverse": gf.NEGATIVE_INVERSE, "inverse_squared": gf.INVERSE_SQUARED,
    "logit": gf.LOGIT, "probit": gf.PROBIT, "cloglog": gf.CLOGLOG, "cauchit": gf.CAUCHIT,
}
OUTCOMES = {gf.OK: "ok", gf.INVALID: "invalid", gf.NO_MAXIMUM: "no maximum", gf.FAILED: "failed"}


cdef class Rows:
    cdef const double* data
    cdef object array

    def __cinit__(self, values):
        cdef const double[::1] view
        if values is not None:
            view = self.array = np.array(values, float).ravel()
            self.data = &view[0]


cdef class Output:
    cdef double* data
    cdef object array

    def __cinit__(self, shape):
        self.array = np.zeros(shape)
        cdef double[::1] view = self.array.ravel()
        self.data = &view[0]


def fit(gf.Family family, gf.Link link, double shape, X, y, weights=None, offset=None):
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1]
    cdef Rows x = Rows(X), response = Rows(y), w = Rows(weights), o = Rows(offset)
    cdef Output beta = Output(p + 1), covariance = Output((p + 1, p + 1))
    cdef double deviance = 0, pearson = 0
    cdef int outcome
    with nogil:
        outcome = gf.fit(family, link, shape, x.data, n, p, True, response.data, w.data, o.data,
                         beta.data, covariance.data, &deviance, &pearson)
    return OUTCOMES[outcome], beta.array, covariance.array, deviance, pearson


def row_functions(gf.Family family, gf.Link link, double shape, y, mu):
    """eta, mu again, its derivative, the variance and the deviance."""
    cdef Py_ssize_t n = len(y)
    cdef Rows response = Rows(y), means = Rows(mu)
    cdef Output out = Output((5, n))
    with nogil:
        gf.link_function(link, means.data, n, out.data)
        gf.inverse_link(link, out.data, n, out.data + n, out.data + 2 * n)
        gf.variance(family, shape, means.data, n, out.data + 3 * n)
        gf.unit_deviance(family, shape, response.data, means.data, n, out.data + 4 * n)
    return out.array
