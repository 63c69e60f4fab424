# cython: language_level=3, boundscheck=False, wraparound=False
"""What cython_api.pxd declares, forwarded to the build of the kernel that this processor runs."""

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from api.exports cimport Exports

from _thread import interrupt_main

from numpy import frombuffer

from glmfast.errors import DataError
from glmfast.fitting.raw import fit_arrays
from glmfast.kernel import compiled


cdef const Exports* kernel = <const Exports*>PyCapsule_GetPointer(compiled.EXPORTS,
                                                                  "glmfast.exports")


cdef inline bint is_link(Link link) noexcept nogil:
    return <int>IDENTITY <= <int>link <= <int>CAUCHIT


cdef inline bint is_family(Family family, double shape) noexcept nogil:
    if family == NEGATIVE_BINOMIAL:
        return 1e-100 < shape < 1e100
    return 1 < shape < 2 if family == TWEEDIE else <int>GAUSSIAN <= <int>family < <int>TWEEDIE


cdef int link_function(Link link, const double* mu, Py_ssize_t n, double* eta) noexcept nogil:
    if not is_link(link):
        return INVALID
    kernel.predictors(link, mu, n, eta)
    return OK


cdef int inverse_link(Link link, const double* eta, Py_ssize_t n, double* mu,
                      double* derivative) noexcept nogil:
    if not is_link(link):
        return INVALID
    kernel.means(link, eta, n, mu, derivative)
    return OK


cdef int variance(Family family, double shape, const double* mu, Py_ssize_t n,
                  double* out) noexcept nogil:
    if not is_family(family, shape):
        return INVALID
    kernel.variances(family, shape, mu, n, out)
    return OK


cdef int unit_deviance(Family family, double shape, const double* y, const double* mu,
                       Py_ssize_t n, double* out) noexcept nogil:
    if not is_family(family, shape):
        return INVALID
    kernel.deviances(family, shape, y, mu, n, out)
    return OK


cdef int fit(Family family, Link link, double shape, const double* X, Py_ssize_t n_rows,
             Py_ssize_t n_columns, bint intercept, const double* y, const double* weights,
             const double* offset, double* beta, double* covariance, double* deviance,
             double* pearson) noexcept nogil:
    if not (is_family(family, shape) and is_link(link) and n_rows > 0 and y != NULL
            and beta != NULL and (X != NULL and n_columns > 0 or n_columns == 0 and intercept)):
        return INVALID
    with gil:
        try:
            estimate = fit_arrays(
                compiled.FAMILIES[family], compiled.LINKS[link], shape,
                view(X, n_rows * n_columns).reshape(n_rows, n_columns) if n_columns else None,
                intercept, view(y, n_rows), view(weights, n_rows), view(offset, n_rows))
            if estimate is None:
                return NO_MAXIMUM
            write(estimate.beta, beta)
            if covariance != NULL:
                write((estimate.root @ estimate.root.T).ravel(), covariance)
            if deviance != NULL:
                deviance[0] = estimate.deviance
            if pearson != NULL:
                pearson[0] = estimate.pearson
            return OK
        except DataError:
            return INVALID
        except MemoryError:
            return FAILED
        except KeyboardInterrupt:
            interrupt_main()
            return FAILED
        except BaseException:  # from a signal handler; it cannot pass through the caller
            return FAILED


cdef view(const double* values, Py_ssize_t n):
    if values == NULL:
        return None
    return frombuffer(PyMemoryView_FromMemory(<char*>values, n * sizeof(double), PyBUF_READ))


cdef int write(const double[::1] values, double* out) except -1:
    memcpy(out, &values[0], values.shape[0] * sizeof(double))
    return 0
