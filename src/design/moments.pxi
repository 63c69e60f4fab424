# The mean and variance of every column, under shares that are positive and sum to 1.

cimport cython
cimport numpy as cnp

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport PAD, floating, load, store, sum_lanes


cdef void add_moments_by_row(const floating* x, Py_ssize_t step, Py_ssize_t n_rows,
                             Py_ssize_t width, const double* shares, const double* origins,
                             double* firsts, double* seconds) noexcept nogil:
    """`width` is at least LANES. The sums of the last, overlapping vector go after the others."""
    cdef Py_ssize_t i, j, k, column
    cdef vector origin, first, second, value, weighted
    for i from 0 <= i < n_rows by PAD:
        for j from 0 <= j < width by LANES:
            column = min(j, width - LANES)
            origin, first, second = load(origins + column), load(firsts + j), load(seconds + j)
            for k in range(i, min(i + PAD, n_rows)):
                value = load(x + k * step + column) - origin
                weighted = splat(shares[k]) * value
                first, second = first + weighted, second + weighted * value
            store(firsts + j, first)
            store(seconds + j, second)


cdef void add_block_moments(const Column* column, Py_ssize_t row, Py_ssize_t n,
                            const double* shares, double origin, double* first,
                            double* second) noexcept nogil:
    cdef double values[BLOCK]
    cdef vector weighted, firsts = splat(0), seconds = splat(0)
    cdef Py_ssize_t i, even = n - n % LANES
    read_column(column, row, n, origin, values)
    for i from 0 <= i < even by LANES:
        weighted = load(shares + row + i) * load(values + i)
        firsts, seconds = firsts + weighted, seconds + weighted * load(values + i)
    first[0], second[0] = first[0] + sum_lanes(firsts), second[0] + sum_lanes(seconds)
    for i in range(even, n):
        first[0] += shares[row + i] * values[i]
        second[0] += shares[row + i] * values[i] * values[i]


def dense_moments(cnp.ndarray table not None, const double[::1] shares, Py_ssize_t origin_row):
    """In one pass, of the values less those in `origin_row`, so that few digits cancel."""
    cdef Py_ssize_t i, j, k, n_rows = shares.shape[0]
    table = readable(table, n_rows, [])
    if cnp.PyArray_NDIM(table) != 2 or not 0 <= origin_row < n_rows:
        raise ValueError("expected a matrix, and one of its rows")
    cdef Py_ssize_t width = cnp.PyArray_DIM(table, 1), step = cnp.PyArray_STRIDE(table, 1)
    cdef Column start = Column(cnp.PyArray_BYTES(table), cnp.PyArray_STRIDE(table, 0),
                               storage_of(table))
    cdef Column column = start
    cdef cnp.ndarray means = contiguous(table[origin_row]).copy(), variances = new_vector(width)
    cdef double* origins = doubles_of(means)
    cdef Arena arena = Arena()
    cdef double* firsts = arena.doubles(2 * (width + PAD))
    cdef double* seconds = firsts + width + PAD
    cdef bint by_row = (width >= LANES and start.storage <= FLOAT32
                        and step == cnp.PyArray_ITEMSIZE(table))
    with nogil:
        if by_row and start.storage == FLOAT64:
            add_moments_by_row(<const double*>start.data, start.stride // 8, n_rows, width,
                               &shares[0], origins, firsts, seconds)
        elif by_row:
            add_moments_by_row(<const float*>start.data, start.stride // 4, n_rows, width,
                               &shares[0], origins, firsts, seconds)
        else:
            for i from 0 <= i < n_rows by 32 * BLOCK:
                for j in range(width):
                    column.data = start.data + j * step
                    for k from i <= k < min(i + 32 * BLOCK, n_rows) by BLOCK:
                        add_block_moments(&column, k, min(BLOCK, n_rows - k), &shares[0],
                                          origins[j], firsts + j, seconds + j)
    for j in range(width):
        k = j + LANES - width % LANES if by_row and j >= width - width % LANES else j
        origins[j] += firsts[k]
        doubles_of(variances)[j] = seconds[k] - firsts[k] * firsts[k]
    return means, variances


@cython.boundscheck(False)
def sparse_moments(const double[::1] data, const sparse_integer[::1] indices,
                   const sparse_integer[::1] row_starts, const double[::1] shares,
                   Py_ssize_t width):
    """Of a canonical CSR array. A column's first stored value is its origin."""
    cdef cnp.ndarray means = new_vector(width), variances = new_vector(width)
    cdef Arena arena = Arena()
    cdef double* sums = arena.doubles(5 * width)
    cdef double* own  # count, origin, share, first and second moment
    cdef double value, shift, rest
    cdef Py_ssize_t i, j, k, n_rows = shares.shape[0]
    if row_starts.shape[0] != n_rows + 1:
        raise ValueError(f"expected {n_rows} rows")
    for i in range(n_rows):
        for k in range(row_starts[i], row_starts[i + 1]):
            if not 0 <= indices[k] < width:
                raise ValueError("the sparse matrix has a column index outside its shape")
            own = sums + 5 * <Py_ssize_t>indices[k]
            if own[0] == 0:
                own[1] = data[k]
            value = data[k] - own[1]
            own[0], own[2] = own[0] + 1, own[2] + shares[i]
            own[3], own[4] = own[3] + shares[i] * value, own[4] + shares[i] * value * value
    for j in range(width):
        own = sums + 5 * j
        shift = own[3] / own[2] if own[2] else 0
        value, rest = own[1] + shift, 1 - own[2] if own[0] < n_rows else 0
        doubles_of(means)[j] = own[2] * value
        doubles_of(variances)[j] = own[4] - own[3] * shift + own[2] * rest * value * value
    return means, variances
