# Reading a block of rows from the caller's arrays, whatever their dtype and stride.

cimport numpy as cnp
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport PAD, floating, load, store, transpose

cdef enum:
    BLOCK = 128  # rows handled together: with a dozen columns they stay in the first-level cache
    STRIDE = 136  # between columns of a loaded block; a power of two would share cache sets

cdef enum Storage:
    ABSENT, FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT64, UINT32, UINT16, UINT8

ctypedef fused signed_integer:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Column:
    const char* data
    Py_ssize_t stride  # in bytes
    Storage storage


cdef inline Py_ssize_t count_blocks(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + BLOCK - 1) // BLOCK


cdef Storage storage_of(cnp.ndarray array):
    """ABSENT for an array that cannot be read in place."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int halvings = (size < 8) + (size < 4) + (size < 2)
    if not cnp.PyArray_ISBEHAVED_RO(array):
        return ABSENT
    if cnp.PyArray_ISFLOAT(array):
        return FLOAT64 if size == 8 else (FLOAT32 if size == 4 else ABSENT)
    if cnp.PyArray_ISSIGNED(array):
        return <Storage>(<int>INT64 + halvings)
    if cnp.PyArray_ISUNSIGNED(array) or cnp.PyArray_ISBOOL(array):
        return <Storage>(<int>UINT64 + halvings)
    return ABSENT


cdef cnp.ndarray readable(cnp.ndarray array, Py_ssize_t n_rows, list keep_alive):
    if cnp.PyArray_NDIM(array) == 0 or cnp.PyArray_DIM(array, 0) != n_rows:
        raise ValueError(f"expected an array of {n_rows} rows")
    if storage_of(array) == ABSENT:
        array = contiguous(array)
    keep_alive.append(array)
    return array


cdef Column column_of(values, Py_ssize_t n_rows, list keep_alive) except *:
    """The first column of an array, or an absent one for None."""
    if values is None:
        return Column(NULL, 0, ABSENT)
    cdef cnp.ndarray array = readable(values, n_rows, keep_alive)
    return Column(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), storage_of(array))


cdef inline bint follows(const Column* column, const Column* before) noexcept nogil:
    """Whether each row has the two floating columns side by side."""
    return (column.storage == before.storage <= FLOAT32 and column.stride == before.stride
            and column.data == before.data + (8 if before.storage == FLOAT64 else 4))


cdef inline void fetch_column(const Column* column, Py_ssize_t first) noexcept nogil:
    """Ask for a block ahead of time. Asking for memory past the end is harmless."""
    cdef Py_ssize_t k
    if 0 < column.stride <= 8:
        for k from 0 <= k < BLOCK * column.stride by 64:
            prefetch(column.data + first * column.stride + k)


cdef inline void convert(const number* source, Py_ssize_t stride, Py_ssize_t n, double shift,
                         double* out) noexcept nogil:
    cdef Py_ssize_t i
    if stride == sizeof(number):
        for i in range(n):
            out[i] = <double>source[i] - shift
    else:
        for i in range(n):
            out[i] = <double>(<const number*>(<const char*>source + i * stride))[0] - shift


cdef void read_column(const Column* column, Py_ssize_t first, Py_ssize_t n, double shift,
                      double* out) noexcept nogil:
    """out = column[first:first + n] - shift; an absent column leaves `out` as it is."""
    if column.storage == ABSENT:
        return
    cdef const char* source = column.data + first * column.stride
    if column.storage == FLOAT64:
        convert(<const double*>source, column.stride, n, shift, out)
    elif column.storage == FLOAT32:
        convert(<const float*>source, column.stride, n, shift, out)
    elif column.storage == INT64:
        convert(<const int64_t*>source, column.stride, n, shift, out)
    elif column.storage == INT32:
        convert(<const int32_t*>source, column.stride, n, shift, out)
    elif column.storage == INT16:
        convert(<const int16_t*>source, column.stride, n, shift, out)
    elif column.storage == INT8:
        convert(<const int8_t*>source, column.stride, n, shift, out)
    elif column.storage == UINT64:
        convert(<const uint64_t*>source, column.stride, n, shift, out)
    elif column.storage == UINT32:
        convert(<const uint32_t*>source, column.stride, n, shift, out)
    elif column.storage == UINT16:
        convert(<const uint16_t*>source, column.stride, n, shift, out)
    else:
        convert(<const uint8_t*>source, column.stride, n, shift, out)


cdef inline void read_rows(const floating* source, Py_ssize_t stride, Py_ssize_t n,
                           Py_ssize_t width, const double* shift, double* out) noexcept nogil:
    """Turn n rows (a multiple of LANES) of at least LANES adjacent values into block columns."""
    cdef vector square[PAD]
    cdef const floating* row
    cdef Py_ssize_t i, j, tile
    cdef const floating* ahead
    cdef int k
    for i from 0 <= i < n by LANES:
        # The processor cannot foresee reading by tiles, so ask for later rows in plain order.
        ahead = <const floating*>(<const char*>source + (i + LANES) * stride + 4096)
        for tile from 0 <= tile < width by LANES:
            j = min(tile, width - LANES)  # the last tile overlaps the one before
            for k in range(LANES):
                row = <const floating*>(<const char*>source + (i + k) * stride) + j
                square[k] = load(row)
                if width > 16 and k * LANES * sizeof(floating) % 64 == 0:
                    prefetch(ahead + (tile + k) * LANES)
            transpose(square)
            for k in range(LANES):
                store(out + (j + k) * STRIDE + i, square[k] - splat(shift[j + k]))


cdef inline void add_digits(const signed_integer* source, Py_ssize_t stride, Py_ssize_t n,
                            uint32_t size, uint32_t step, uint32_t* cells) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t code
    # The caller's codes are read in place, so one that is changed in mid-fit must stay in range.
    if stride == sizeof(signed_integer):
        for i in range(n):
            code = <uint32_t>source[i]
            cells[i] += step * min(code, size - 1)
    else:
        for i in range(n):
            code = <uint32_t>(<const signed_integer*>(<const char*>source + i * stride))[0]
            cells[i] += step * min(code, size - 1)


cdef void read_codes(const Column* codes, Py_ssize_t first, Py_ssize_t n, uint32_t size,
                     uint32_t step, uint32_t* cells) noexcept nogil:
    """cells += step * codes[first:first + n]."""
    cdef const char* source = codes.data + first * codes.stride
    if codes.storage == INT8:
        add_digits(<const int8_t*>source, codes.stride, n, size, step, cells)
    elif codes.storage == INT16:
        add_digits(<const int16_t*>source, codes.stride, n, size, step, cells)
    elif codes.storage == INT32:
        add_digits(<const int32_t*>source, codes.stride, n, size, step, cells)
    else:
        add_digits(<const int64_t*>source, codes.stride, n, size, step, cells)
