# A checksum that notices edited or reordered data. It is a sum over values, so blocks, threads
# and CPU levels all give the same number, and it is cheap enough to ride along with a pass.

from libc.stdint cimport uint32_t, uint64_t

from numeric.elementary cimport to_bits


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    x = (x + 1) * 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio
    x = (x ^ (x >> 32)) * 0x9E3779B97F4A7C15ULL
    return x ^ (x >> 29)


cdef void make_row_keys(Py_ssize_t first, Py_ssize_t n, uint64_t* keys) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = scramble(first + i)


cdef uint64_t hash_values(const double* values, const uint64_t* keys, Py_ssize_t n,
                          Py_ssize_t column) noexcept nogil:
    cdef uint64_t mixed, result = 0
    cdef Py_ssize_t i
    for i in range(n):
        mixed = to_bits(values[i]) + keys[i]
        result += (mixed & 0xFFFFFFFFULL) * (mixed >> 32)
    return result * (scramble(column) | 1)


cdef uint64_t hash_codes(const uint32_t* codes, const uint64_t* keys, Py_ssize_t n,
                         Py_ssize_t column) noexcept nogil:
    cdef uint64_t result = 0
    cdef Py_ssize_t i
    for i in range(n):
        result += <uint64_t>codes[i] * (keys[i] >> 32)
    return result * (scramble(column) | 1)
