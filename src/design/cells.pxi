# Adding a block's rows to the cells of its factors.

from libc.stdint cimport uint32_t

from numeric.lanes cimport LANES, prefetch
from numeric.products cimport add_scaled


cdef inline void scatter(const Block* block, const double* v, double* out, Py_ssize_t n_groups,
                         bint with_values) noexcept nogil:
    """out[cell] += v, for every group.

    Sorted data adds to the same cell again and again, and each addition waits for the last.
    Going row by row lets those of different groups overlap.
    """
    cdef const uint32_t* cells = block.cells
    cdef const double* values = block.values
    cdef Py_ssize_t i, g
    for i in range(block.n):
        for g in range(n_groups):
            out[cells[g * BLOCK + i]] += v[i] * values[g * BLOCK + i] if with_values else v[i]


cdef inline void add_group_gram(const Block* block, const double* w, double* gram,
                                Py_ssize_t n_groups, bint with_values,
                                Py_ssize_t n_lanes) noexcept nogil:
    """Row by row, as in `scatter`."""
    cdef const Py_ssize_t* gram_row = block.layout.gram_row
    cdef const uint32_t* cells = block.cells
    cdef const double* values = block.values
    cdef const double* weighted = block.weighted_rows
    cdef double* diagonal = gram + block.layout.gram_diagonal
    cdef double* row
    cdef double weight, value = 1
    cdef Py_ssize_t i, g, k, width = block.layout.dense_width
    for i in range(block.n):
        for g in range(n_groups):
            row, weight = gram + gram_row[cells[g * BLOCK + i]], w[i]
            if with_values:
                value = values[g * BLOCK + i]
                weight *= value
                diagonal[cells[g * BLOCK + i]] += weight * value
            add_scaled(row, value, weighted + i * width, n_lanes)
            for k in range(g):
                row[cells[k * BLOCK + i]] += (weight * values[k * BLOCK + i] if with_values
                                              else weight)


cdef inline void fetch_group_gram(const Block* block, const double* gram) noexcept nogil:
    """Ask for the sums that the largest group's rows will add to, where those exceed the cache.

    Unless it is inlined, GCC drops a function that only prefetches.
    """
    cdef Py_ssize_t i, g, last = block.layout.n_groups - 1
    cdef const double* row
    if last < 0 or block.layout.gram_size <= CACHED_SUMS:
        return
    for i in range(block.n):
        row = gram + block.layout.gram_row[block.cells[last * BLOCK + i]]
        prefetch(row)
        for g in range(last):
            prefetch(row + block.cells[g * BLOCK + i])


cdef inline void add_groups(const Block* block, const double* v, double* out, bint is_gram,
                            Py_ssize_t n_groups, bint with_values) noexcept nogil:
    if not is_gram:
        scatter(block, v, out, n_groups, with_values)
    elif block.layout.n_dense < LANES:
        add_group_gram(block, v, out, n_groups, with_values, LANES)
    else:
        add_group_gram(block, v, out, n_groups, with_values, block.layout.n_dense + 1)


cdef void add_all_groups(const Block* block, const double* v, double* out,
                         bint is_gram) noexcept nogil:
    """The common numbers of groups are spelled out, so that their loops unroll."""
    cdef Py_ssize_t n_groups = block.layout.n_groups
    if block.layout.has_values:
        add_groups(block, v, out, is_gram, n_groups, True)
    elif n_groups == 1:
        add_groups(block, v, out, is_gram, 1, False)
    elif n_groups == 2:
        add_groups(block, v, out, is_gram, 2, False)
    elif n_groups == 3:
        add_groups(block, v, out, is_gram, 3, False)
    elif n_groups == 4:
        add_groups(block, v, out, is_gram, 4, False)
    elif n_groups:
        add_groups(block, v, out, is_gram, n_groups, False)
