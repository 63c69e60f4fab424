# A checksum of rows in any order: each row's values are mixed into its key, column by column.

cimport cython
from libc.stdint cimport uint64_t

from numeric.elementary cimport to_bits


@cython.boundscheck(False)
def mix_column(uint64_t[::1] keys, values):
    cdef double block[BLOCK]
    cdef list keep_alive = []
    cdef Py_ssize_t i, first, n, n_rows = keys.shape[0]
    cdef Column column = column_of(values, n_rows, keep_alive)
    with nogil:
        for first from 0 <= first < n_rows by BLOCK:
            n = min(BLOCK, n_rows - first)
            read_column(&column, first, n, 0, block)
            for i in range(n):
                keys[first + i] = scramble(keys[first + i] ^ scramble(to_bits(block[i])))
