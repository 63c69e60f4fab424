# The row functions on raw arrays, in a table for glmfast.cython_api.

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport NAN
from libc.string cimport memcpy

from api.exports cimport Exports


cdef void export_predictors(int link, const double* mu, Py_ssize_t n, double* eta) noexcept nogil:
    find_predictors(<Link>link, mu, n, eta)


cdef void export_means(int link, const double* eta, Py_ssize_t n, double* mu,
                       double* slope) noexcept nogil:
    cdef Means means
    cdef Py_ssize_t first, count
    for first from 0 <= first < n by BLOCK:
        count = min(BLOCK, n - first)
        find_means(<Link>link, eta + first, count, &means)
        if mu != NULL:
            memcpy(mu + first, means.mu, count * sizeof(double))
        if slope != NULL:
            memcpy(slope + first, means.slope, count * sizeof(double))


cdef void export_variances(int family, double shape, const double* mu, Py_ssize_t n,
                           double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = variance(<Family>family, shape, mu[i])


cdef void export_deviances(int family, double shape, const double* y, const double* mu,
                           Py_ssize_t n, double* out) noexcept nogil:
    cdef Means means
    cdef Terms terms
    cdef double eta[BLOCK]
    cdef Family kind = <Family>family
    cdef Link link = LOG if kind == TWEEDIE else IDENTITY
    cdef Py_ssize_t i, first, count
    for first from 0 <= first < n by BLOCK:
        count = min(BLOCK, n - first)
        find_predictors(link, mu + first, count, eta)
        find_terms(kind, link, shape, y + first, eta, count, &means, &terms)
        for i in range(first, first + count):
            out[i] = (terms.deviance[i - first]
                      if in_support(kind, y[i]) and in_support(kind, mu[i]) else NAN)


cdef Exports exports = Exports(export_predictors, export_means, export_variances, export_deviances)
EXPORTS = PyCapsule_New(&exports, "glmfast.exports", NULL)
