# Whether a column has a gap: a number that is not finite, or a factor's code below zero.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t


cdef inline bint any_negative(const signed_integer* codes, Py_ssize_t step,
                              Py_ssize_t n) noexcept nogil:
    cdef signed_integer signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        signs |= codes[i * step]
    return signs < 0


@cython.final
cdef class GapSearch(Task):
    cdef Column column
    cdef Py_ssize_t n_rows, n_chunks
    cdef bint found[MOST_CHUNKS]

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef double values[BLOCK]
        cdef Py_ssize_t i, n, n_gaps = 0, stride = self.column.stride
        cdef Py_ssize_t first = chunk * self.n_rows // self.n_chunks
        cdef Py_ssize_t end = (chunk + 1) * self.n_rows // self.n_chunks
        cdef const char* start = self.column.data + first * stride
        if self.column.storage == INT8:
            n_gaps = any_negative(<const int8_t*>start, stride, end - first)
        elif self.column.storage == INT16:
            n_gaps = any_negative(<const int16_t*>start, stride // 2, end - first)
        elif self.column.storage == INT32:
            n_gaps = any_negative(<const int32_t*>start, stride // 4, end - first)
        elif self.column.storage == INT64:
            n_gaps = any_negative(<const int64_t*>start, stride // 8, end - first)
        while first < end and self.column.storage <= FLOAT32 and not n_gaps:
            n = min(BLOCK, end - first)
            read_column(&self.column, first, n, 0, values)
            for i in range(n):
                n_gaps += not fabs(values[i]) < INFINITY
            first += n
        self.found[chunk] = n_gaps > 0
        return 0


def has_gaps(cnp.ndarray values not None, Pool pool not None):
    """Floats are numbers, and signed integers are codes."""
    cdef GapSearch search = GapSearch()
    cdef list keep_alive = []
    cdef Py_ssize_t k
    if cnp.PyArray_NDIM(values) != 1:
        values = values.ravel("K")
    search.n_rows = cnp.PyArray_DIM(values, 0)
    search.column = column_of(values, search.n_rows, keep_alive)
    search.n_chunks = count_chunks(0.15 * search.n_rows * abs(search.column.stride), 0)
    with nogil:
        pool.run(search, search.n_chunks)
    for k in range(search.n_chunks):
        if search.found[k]:
            return True
    return False
