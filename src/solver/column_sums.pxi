# X'v and X'WX for inference: the gradient and the curvature of least squares at zero.

cimport cython
cimport numpy as cnp


@cython.final
cdef class ColumnSums:
    """Of the design's columns less their `shifts`, in the caller's order."""

    cdef Parameters parameters
    cdef Pool pool
    cdef readonly cnp.ndarray shifts

    def __cinit__(self, Design design not None, Pool pool not None):
        self.parameters, self.pool = Parameters(design), pool
        self.shifts = self.parameters.reordered(self.parameters.shift)

    def transposed(self, v):
        """X'v."""
        cdef Sums sums = Sums(self.parameters.size, 0)
        self.add_up(v, None, NO_CURVATURE, sums)
        return self.parameters.reordered(sums.gradient)

    def gram(self, weights):
        """(coupled, columns, diagonal): the whole diagonal of X'WX, and the flagged columns.

        Among the other columns, which belong to one factor, X'WX is diagonal.
        """
        cdef Py_ssize_t j, k, m, row, column
        cdef Py_ssize_t size = self.parameters.size, n_coupled = self.parameters.n_coupled
        cdef const Py_ssize_t* position = self.parameters.position
        cdef Sums sums = Sums(size, n_coupled)
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = size, n_coupled
        cdef cnp.ndarray columns = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray coupled = new_vector(size, cnp.NPY_BOOL)
        cdef double* out = doubles_of(columns)
        self.add_up(weights, weights, EXPECTED, sums)
        for m in range(size):
            j = position[m]
            cnp.PyArray_BYTES(coupled)[m] = j < n_coupled
            for k in range(n_coupled):  # the solver keeps the coupled columns in their order
                row, column = max(j, k), min(j, k)
                out[m * n_coupled + k] = (sums.diagonal[j] if j == k
                                          else sums.matrix[row * sums.stride + column])
        return coupled, columns, self.parameters.reordered(sums.diagonal)

    cdef int add_up(self, y, weights, Curvature kind, Sums sums) except -1:
        cdef Response response = Response(GlmLikelihood("gaussian", "identity"), y, weights, None,
                                          (None,), self.pool)
        cdef RowSource source = RowSource(self.parameters, response)
        cdef Arena arena = Arena()
        cdef const double* zeros = arena.doubles(self.parameters.size)
        source.has_checksum = True
        with nogil:
            source.evaluate(zeros, kind, sums)
        return 0
