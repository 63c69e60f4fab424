# Z b, Z'v and Z'WZ for one block of rows held in cache.
#
# Vectors over the block's rows are padded with zeros to a multiple of PAD.

from libc.math cimport fma
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport (
    PAD,
    TILE,
    add_scaled,
    add_strip,
    add_tile,
    load,
    store,
    tile_width,
    transpose,
)

cdef struct Block:
    const Layout* layout
    Py_ssize_t first
    Py_ssize_t n
    double* dense  # column j at j * STRIDE
    double* weighted  # TILE columns times the weights
    double* weighted_rows  # the dense columns times the weights, row by row
    uint32_t* cells  # each row's stored column in group g, at g * BLOCK
    double* values  # and what it holds there
    Py_ssize_t ahead  # the first row of the block that comes next
    Py_ssize_t next_piece  # of that block, the first not yet asked for


cdef int prepare_block(Block* block, const Layout* layout, Arena arena) except -1 nogil:
    cdef Py_ssize_t i, n_groups = layout.n_groups
    cdef Py_ssize_t by_row = layout.dense_width * BLOCK * (layout.n_stored > layout.dense_width)
    block.layout, block.first = layout, -1
    block.dense = arena.doubles((layout.dense_width + TILE) * STRIDE + by_row
                                + 2 * n_groups * BLOCK)
    block.weighted = block.dense + layout.dense_width * STRIDE
    block.weighted_rows = block.weighted + TILE * STRIDE
    block.values = block.weighted_rows + by_row
    block.cells = <uint32_t*>(block.values + n_groups * BLOCK)
    for i in range(BLOCK):
        block.dense[i] = 1
    for i in range(n_groups * BLOCK):
        block.values[i] = 1
    return 0


cdef inline void fetch_ahead(Block* block) noexcept nogil:
    """Ask for one more piece of the next block, so that it arrives while we compute."""
    cdef const Piece* piece = block.layout.pieces + block.next_piece
    cdef Py_ssize_t k
    if block.next_piece < block.layout.n_pieces:
        for k from 0 <= k < piece.size by 64:
            prefetch(piece.data + block.ahead * piece.stride + k)
        block.next_piece += 1


cdef void read_block(Block* block, Py_ssize_t first, Py_ssize_t ahead) noexcept nogil:
    cdef const Layout* layout = block.layout
    cdef const Column* column
    cdef const Group* group
    cdef uint32_t* cells
    cdef Py_ssize_t g, k, step, width, turned, j = 1, n = min(BLOCK, layout.n_rows - first)
    if block.first == first:
        return
    block.first, block.n, block.ahead = first, n, ahead
    block.next_piece = 0 if ahead < layout.n_rows else layout.n_pieces
    while j < layout.n_dense:
        column, width, turned = &layout.dense[j], layout.adjacent[j], 0
        if width >= LANES > 1 and column.storage == FLOAT64:
            turned = n - n % LANES
            read_rows(<const double*>(column.data + first * column.stride), column.stride, turned,
                      width, layout.shift + j, block.dense + j * STRIDE)
        elif width >= LANES > 1 and column.storage == FLOAT32:
            turned = n - n % LANES
            read_rows(<const float*>(column.data + first * column.stride), column.stride, turned,
                      width, layout.shift + j, block.dense + j * STRIDE)
        if turned < n:
            for k in range(j, j + width):
                read_column(&layout.dense[k], first + turned, n - turned, layout.shift[k],
                            block.dense + k * STRIDE + turned)
        j += width
    for g in range(layout.n_groups):
        group = &layout.groups[g]
        cells, step = block.cells + g * BLOCK, 1
        for k in range(BLOCK):
            cells[k] = group.start
        for k in range(group.n_factors):
            read_codes(&group.codes[k], first, n, group.sizes[k], step, cells)
            fetch_column(&group.codes[k], ahead)
            step *= group.sizes[k]
        read_column(&group.values, first, n, 0, block.values + g * BLOCK)


cdef inline Py_ssize_t sparse_row(const Block* block, Py_ssize_t i) noexcept nogil:
    return sparse_index(&block.layout.sparse, block.layout.sparse.row_starts, block.first + i)


cdef inline Py_ssize_t sparse_column(const SparseRows* sparse, Py_ssize_t k) noexcept nogil:
    return sparse.start + sparse_index(sparse, sparse.indices, k)


cdef void add_product(const Block* block, const double* b, double* out) noexcept nogil:
    """out += Z b; `out` has room for a whole block."""
    cdef const Layout* layout = block.layout
    cdef const SparseRows* sparse = &layout.sparse
    cdef const uint32_t* cells
    cdef vector sums[4]
    cdef double row_sum
    cdef Py_ssize_t i, j, g, k, n = block.n
    for i from 0 <= i < n by 4 * LANES:
        for k in range(4):
            sums[k] = splat(0)
        for j in range(1, layout.n_dense):
            for k in range(4):
                sums[k] = sums[k] + splat(b[j]) * load(block.dense + j * STRIDE + i + k * LANES)
        for k in range(4):
            store(out + i + k * LANES, load(out + i + k * LANES) + splat(b[0]) + sums[k])
    for g in range(layout.n_groups):
        cells = block.cells + g * BLOCK
        if layout.groups[g].values.storage == ABSENT:
            for i in range(n):
                out[i] += b[cells[i]]
        else:
            for i in range(n):
                out[i] += b[cells[i]] * block.values[g * BLOCK + i]
    for i in range(n if sparse.n_columns else 0):
        row_sum = 0
        for k in range(sparse_row(block, i), sparse_row(block, i + 1)):
            row_sum += sparse.data[k] * b[sparse_column(sparse, k)]
        out[i] += row_sum


cdef inline void add_exactly(double a, double b, double* high, double* low) noexcept nogil:
    """high + low += a * b, keeping both rounding errors in `low`."""
    cdef double product = a * b, result = high[0] + product, added = result - high[0]
    low[0] += fma(a, b, -product) + ((high[0] - (result - added)) + (product - added))
    high[0] = result


cdef void add_accurate_product(const Block* block, const double* b, double* out) noexcept nogil:
    """out += Z b in twice the working precision, for combinations of columns that cancel."""
    cdef const Layout* layout = block.layout
    cdef const SparseRows* sparse = &layout.sparse
    cdef double low[BLOCK]
    cdef Py_ssize_t i, j, g, k, n = block.n
    memset(low, 0, sizeof(low))
    for j in range(layout.n_dense):
        for i in range(n if b[j] != 0 else 0):
            add_exactly(b[j], block.dense[j * STRIDE + i], &out[i], &low[i])
    for g in range(layout.n_groups):
        for i in range(n):
            k = g * BLOCK + i
            add_exactly(b[block.cells[k]], block.values[k], &out[i], &low[i])
    for i in range(n if sparse.n_columns else 0):
        for k in range(sparse_row(block, i), sparse_row(block, i + 1)):
            add_exactly(b[sparse_column(sparse, k)], sparse.data[k], &out[i], &low[i])
    for i in range(n):
        out[i] += low[i]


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


cdef void add_dense_transposed(Block* block, const double* v, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < block.layout.n_dense by TILE:
        fetch_ahead(block)
        add_tile(out + j, 0, 1, v, 0, 1, block.dense + j * STRIDE, STRIDE, TILE, block.n, NULL,
                 False)


cdef void add_transposed(Block* block, const double* v, double* out) noexcept nogil:
    """out += Z'v."""
    cdef const SparseRows* sparse = &block.layout.sparse
    cdef Py_ssize_t i, k
    add_dense_transposed(block, v, out)
    add_all_groups(block, v, out, False)
    for i in range(block.n if sparse.n_columns else 0):
        for k in range(sparse_row(block, i), sparse_row(block, i + 1)):
            out[sparse_column(sparse, k)] += sparse.data[k] * v[i]


cdef void add_dense_gram(Block* block, const double* w, double* gram) noexcept nogil:
    cdef Py_ssize_t i, j, k, n = block.n, n_dense = block.layout.n_dense
    cdef Py_ssize_t stride = block.layout.dense_width
    cdef const double* dense = block.dense
    cdef const double* strip
    cdef double* weighted = block.weighted
    cdef double* out
    if w == NULL:  # never; it lets the compiler drop the test from the tiles
        return
    for j from 0 <= j < n_dense by TILE:
        strip, out = dense + j * STRIDE, gram + j * stride
        fetch_ahead(block)
        add_tile(out + j, stride, 1, strip, STRIDE, TILE, strip, STRIDE, TILE, n, w, True)
        if j < 4 * tile_width():  # too few tiles to repay a weighted copy of the strip
            for k from 0 <= k < j by tile_width():
                fetch_ahead(block)
                add_tile(out + k, stride, 1, strip, STRIDE, TILE, dense + k * STRIDE, STRIDE,
                         tile_width(), n, w, False)
            continue
        for k in range(TILE):
            for i from 0 <= i < n by LANES:
                store(weighted + k * STRIDE + i, load(w + i) * load(strip + k * STRIDE + i))
        for k from 0 <= k < j by TILE:
            fetch_ahead(block)
            add_strip(out + k, stride, 1, weighted, STRIDE, dense + k * STRIDE, STRIDE, TILE, n)


cdef void add_gram(Block* block, const double* w, double* gram, const double* v,
                   double* out) noexcept nogil:
    """gram += Z'WZ and, unless v is NULL, out += Z'v once `finish_transposed` has run.

    Outside the dense columns, v rides for free in the lane after theirs.
    """
    cdef const Layout* layout = block.layout
    if v != NULL:
        add_dense_transposed(block, v, out)
    add_dense_gram(block, w, gram)
    if layout.n_stored > layout.dense_width:
        weigh_rows(block, w, v if v != NULL else w)
        add_all_groups(block, w, gram, True)
        if layout.sparse.n_columns:
            add_sparse_gram(block, w, gram)


cdef void finish_transposed(const Layout* layout, const double* gram, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(layout.dense_width, layout.n_stored):
        out[j] = gram[layout.gram_row[j] + layout.n_dense]


cdef inline void weigh_rows(const Block* block, const double* w, const double* v) noexcept nogil:
    cdef vector square[PAD]
    cdef const double* dense = block.dense
    cdef double* out = block.weighted_rows
    cdef Py_ssize_t i, j, k, width = block.layout.dense_width, n_dense = block.layout.n_dense
    for j from 0 <= j <= n_dense by LANES:
        for i from 0 <= i < block.n by LANES:
            for k in range(LANES):
                square[k] = (load(w + i) * load(dense + (j + k) * STRIDE + i) if j + k < n_dense
                             else load(v + i))
            transpose(square)
            for k in range(LANES):
                store(out + (i + k) * width + j, square[k])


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


cdef void add_sparse_gram(const Block* block, const double* w, double* gram) noexcept nogil:
    """Relies on ascending column indices within a row."""
    cdef const Layout* layout = block.layout
    cdef SparseRows sparse = layout.sparse
    cdef double* row
    cdef double value
    cdef Py_ssize_t i, k, earlier, begin
    for i in range(block.n):
        begin = sparse_row(block, i)
        for k in range(begin, sparse_row(block, i + 1)):
            row, value = gram + layout.gram_row[sparse_column(&sparse, k)], sparse.data[k]
            add_scaled(row, value, block.weighted_rows + i * layout.dense_width, layout.n_dense + 1)
            value *= w[i]
            for earlier in range(begin, k + 1):
                row[sparse_column(&sparse, earlier)] += value * sparse.data[earlier]


cdef uint64_t hash_block(const Block* block, const uint64_t* keys) noexcept nogil:
    cdef const Layout* layout = block.layout
    cdef const SparseRows* sparse = &layout.sparse
    cdef uint64_t result = 0
    cdef Py_ssize_t i, j, g, k
    for j in range(1, layout.n_dense):
        result += hash_values(block.dense + j * STRIDE, keys, block.n, j)
        result += hash_values(layout.shift + j, keys, block.first == 0, -j)
    for g in range(layout.n_groups):
        j = layout.n_dense + 2 * g
        result += hash_codes(block.cells + g * BLOCK, keys, block.n, j)
        if layout.groups[g].values.storage != ABSENT:
            result += hash_values(block.values + g * BLOCK, keys, block.n, j + 1)
    for i in range(block.n if sparse.n_columns else 0):
        for k in range(sparse_row(block, i), sparse_row(block, i + 1)):
            result += hash_values(sparse.data + k, keys + i, 1, sparse_column(sparse, k))
    return result
