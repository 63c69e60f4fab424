# All that the driver knows of the data: an objective with its gradient and curvature.

cimport cython

from numeric.products cimport PAD, padded


@cython.final
cdef class Sums:
    """The objective is the sum of three totals; gradient and curvature are of minus half of it.

    Parameters after the first `n_coupled` have a diagonal block of the curvature. `matrix` has a
    row for every parameter and a column for each coupled one (only its lower triangle counts),
    and `diagonal` is the whole diagonal.
    """

    cdef Totals totals
    cdef Py_ssize_t size, n_coupled, stride
    cdef double* gradient
    cdef double* diagonal
    cdef double* matrix
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled):
        self.size, self.n_coupled, self.stride = size, n_coupled, padded(n_coupled, PAD)
        self.arena = Arena()
        self.gradient = self.arena.doubles(2 * padded(size, PAD) + size * self.stride)
        self.diagonal = self.gradient + padded(size, PAD)
        self.matrix = self.diagonal + padded(size, PAD)


cdef class Source:
    cdef Py_ssize_t size, n_coupled
    cdef double n_rows
    cdef const double* scale  # a typical size of each parameter's column, if eta is unit-free
    cdef bint canonical, quadratic  # as for a likelihood
    cdef Curvature reported  # the curvature that gives the covariance
    cdef double curvature_cost  # of a pass with curvature, over one without

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        """With NO_CURVATURE, the curvature in `sums` is left as it is."""
        raise NotImplementedError
