# V X for a few vectors V and a very wide X, which is read once and in place. BLAS would first
# copy X, and its threads would compete with ours.

cimport cython
cimport numpy as cnp

from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport PAD, TILE, add_strip, load, padded, store

cdef enum:
    SLAB = 1024  # values that are read in a run


@cython.final
cdef class WideProduct(Task):
    """Each chunk is a range of columns. `values` has adjacent rows or adjacent columns."""

    cdef const double* x
    cdef const double* vectors
    cdef double* out
    cdef Py_ssize_t n_rows, width, row_step, column_step, n_vectors, chunk_width

    def __call__(self, vectors, const double[:, :] values, Pool pool not None):
        self.n_rows, self.width, self.n_vectors = values.shape[0], values.shape[1], len(vectors)
        self.row_step, self.column_step = values.strides[0] // 8, values.strides[1] // 8
        if not (self.row_step == 1 or self.column_step == 1):
            raise ValueError("neither the rows nor the columns are adjacent")
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = padded(self.n_vectors, TILE), self.n_rows
        cdef cnp.ndarray whole = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        whole[:self.n_vectors] = vectors
        shape[1] = self.width
        cdef cnp.ndarray result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        self.x, self.vectors, self.out = &values[0, 0], doubles_of(whole), doubles_of(result)
        self.chunk_width = SLAB if self.column_step == 1 else 4 * PAD
        with nogil:
            pool.run(self, (self.width + self.chunk_width - 1) // self.chunk_width)
        return result[:self.n_vectors]

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Py_ssize_t first = chunk * self.chunk_width
        cdef Py_ssize_t end = min(first + self.chunk_width, self.width), even = end - end % PAD
        cdef Py_ssize_t i, k, n = self.n_rows - self.n_rows % PAD
        if self.column_step == 1:
            for i from 0 <= i < n by PAD:
                self.add_rows(i, first, even)
        else:
            for i from 0 <= i < n by SLAB:
                for k from 0 <= k < self.n_vectors by TILE:
                    add_strip(self.out + k * self.width + first, self.width, 1,
                              self.vectors + k * self.n_rows + i, self.n_rows,
                              self.x + first * self.column_step + i, self.column_step,
                              even - first, min(SLAB, n - i))
        self.add_edge(n, first, even)
        self.add_edge(0, even, end)
        return 0

    cdef void add_rows(self, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef const double* x = self.x + row * self.row_step
        cdef const double* v = self.vectors + row
        cdef double* out = self.out
        cdef Py_ssize_t i, j, k, step = self.row_step, n_vectors = self.n_vectors
        cdef Py_ssize_t width = self.width, n_rows = self.n_rows
        cdef vector entries[PAD]
        cdef vector result
        for j from first <= j < end by LANES:
            for i in range(PAD):
                entries[i] = load(x + i * step + j)
                prefetch(x + (i + PAD) * step + j)
            for k in range(n_vectors):
                result = load(out + k * width + j)
                for i in range(PAD):
                    result = result + entries[i] * splat(v[k * n_rows + i])
                store(out + k * width + j, result)

    cdef void add_edge(self, Py_ssize_t row, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i, j, k, start
        cdef double partial
        for start from row <= start < self.n_rows by BLOCK:  # so that the rows stay in cache
            for j in range(first, end):
                for k in range(self.n_vectors):
                    partial = 0
                    for i in range(start, min(start + BLOCK, self.n_rows)):
                        partial += (self.vectors[k * self.n_rows + i]
                                    * self.x[i * self.row_step + j * self.column_step])
                    self.out[k * self.width + j] += partial
