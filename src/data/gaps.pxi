# Which columns have a gap: a number that is not finite, or a factor's code below zero.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport floating, load, sum_lanes

cdef enum:
    SEARCHED_ROWS = 2048  # at a time, so that columns side by side in memory share the cache


cdef inline bint any_negative(const signed_integer* codes, Py_ssize_t step,
                              Py_ssize_t n) noexcept nogil:
    cdef signed_integer signs = 0
    cdef Py_ssize_t i
    if step == 1:
        for i in range(n):
            signs |= codes[i]
    else:
        for i in range(n):
            signs |= codes[i * step]
    return signs < 0


cdef inline bint any_not_finite(const floating* values, Py_ssize_t step,
                                Py_ssize_t n) noexcept nogil:
    """Zero times a value is zero, unless the value is not finite."""
    cdef vector even = splat(0), odd = splat(0)
    cdef Py_ssize_t i, count = 0, done = n - n % (2 * LANES) if step == 1 else 0
    for i from 0 <= i < done by 2 * LANES:
        even = even + splat(0) * load(values + i)
        odd = odd + splat(0) * load(values + i + LANES)
    for i in range(done, n):
        count += not fabs(values[i * step]) < INFINITY
    return count > 0 or sum_lanes(even + odd) != 0


cdef bint has_gap(const Column* column, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    cdef const char* start = column.data + first * column.stride
    if column.storage == FLOAT64:
        return any_not_finite(<const double*>start, column.stride // 8, n)
    if column.storage == FLOAT32:
        return any_not_finite(<const float*>start, column.stride // 4, n)
    if column.storage == INT8:
        return any_negative(<const int8_t*>start, column.stride, n)
    if column.storage == INT16:
        return any_negative(<const int16_t*>start, column.stride // 2, n)
    if column.storage == INT32:
        return any_negative(<const int32_t*>start, column.stride // 4, n)
    return column.storage == INT64 and any_negative(<const int64_t*>start, column.stride // 8, n)


@cython.final
cdef class GapSearch(Task):
    cdef Column* columns
    cdef Py_ssize_t n_columns, n_rows, n_chunks
    cdef char* found  # by chunk, then by column

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef char* found = self.found + chunk * self.n_columns
        cdef Py_ssize_t j, n, first, end = (chunk + 1) * self.n_rows // self.n_chunks
        for first from chunk * self.n_rows // self.n_chunks <= first < end by SEARCHED_ROWS:
            n = min(SEARCHED_ROWS, end - first)
            for j in range(self.n_columns):
                if not found[j] and has_gap(&self.columns[j], first, n):
                    found[j] = True
        return 0


def find_gaps(list columns, Pool pool not None):
    """For vectors of one length: numbers as floats, codes as signed integers, or None to skip."""
    cdef GapSearch search = GapSearch()
    cdef Arena arena = Arena()
    cdef list keep_alive = []
    cdef Py_ssize_t j, k, n = len(columns), size = 0
    search.columns, search.n_columns = <Column*>arena.allocate(n * sizeof(Column)), n
    for j in range(n):
        if columns[j] is not None:
            search.n_rows = search.n_rows if keep_alive else len(columns[j])
            search.columns[j] = column_of(columns[j], search.n_rows, keep_alive)
            size += cnp.PyArray_NBYTES(keep_alive[len(keep_alive) - 1])
    search.n_chunks = count_chunks(0.15 * size, 0)
    search.found = <char*>arena.allocate(search.n_chunks * n)
    with nogil:
        pool.run(search, search.n_chunks)
    for k in range(n, search.n_chunks * n):
        search.found[k % n] |= search.found[k]
    return [search.found[j] != 0 for j in range(n)]
