# Z b, Z'v and Z'WZ for one block of rows held in cache.
#
# Vectors over the block's rows are padded with zeros to a multiple of PAD.

from libc.math cimport fma
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport (
    PAD,
    PANEL,
    TILE,
    add_panel,
    add_scaled,
    add_tile,
    load,
    panel_height,
    store,
    tile_width,
    total,
    transpose,
)

cdef enum:
    MOST_NARROW = 64  # dense columns; panels are faster beyond

cdef struct Block:
    const Layout* layout
    Py_ssize_t first
    Py_ssize_t n
    double* dense  # column j at j * STRIDE
    double* panel
    double* weighted_rows  # the dense columns times the weights, row by row
    uint32_t* cells  # each row's stored column in group g, at g * BLOCK
    double* values  # and what it holds there
    bint in_place  # the dense columns were not read, so there are only products with vectors
    Py_ssize_t ahead  # the first row of the block that comes next
    Py_ssize_t next_piece  # of that block, the first not yet asked for


cdef int prepare_block(Block* block, const Layout* layout, Arena arena) except -1 nogil:
    cdef Py_ssize_t i, n_groups = layout.n_groups
    cdef Py_ssize_t by_row = layout.dense_width * BLOCK * (layout.n_stored > layout.dense_width)
    block.layout, block.first = layout, -1
    cdef Py_ssize_t panel = PANEL * LANES * BLOCK * (layout.n_dense > MOST_NARROW)
    block.dense = arena.doubles(layout.dense_width * STRIDE + panel + by_row + 2 * n_groups * BLOCK)
    block.panel = block.dense + layout.dense_width * STRIDE
    block.weighted_rows = block.panel + panel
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


cdef void read_block(Block* block, Py_ssize_t first, Py_ssize_t ahead,
                     bint products_only=False) noexcept nogil:
    cdef const Layout* layout = block.layout
    cdef const Column* column
    cdef const Group* group
    cdef uint32_t* cells
    cdef Py_ssize_t g, k, step, width, turned, j = 1, n = min(BLOCK, layout.n_rows - first)
    if block.first == first and not block.in_place:
        return
    block.in_place = products_only and layout.row_major and n == BLOCK
    block.first, block.n, block.ahead = first, n, ahead
    block.next_piece = 0 if ahead < layout.n_rows and not block.in_place else layout.n_pieces
    while j < layout.n_dense and not block.in_place:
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


cdef void add_in_place(const Block* block, const double* v, double* out,
                       bint transposed) noexcept nogil:
    cdef Column column = block.layout.dense[1]
    cdef const double* shift = block.layout.shift + 1
    cdef Py_ssize_t width = block.layout.n_dense - 1, stride = column.stride
    cdef const char* rows = column.data + block.first * stride
    cdef const char* upcoming = (column.data + block.ahead * stride if transposed
                                 else rows + BLOCK // 2 * stride)
    if transposed and column.storage == FLOAT64:
        add_weighted_rows(<const double*>rows, stride, width, shift, v, out, upcoming)
    elif transposed:
        add_weighted_rows(<const float*>rows, stride, width, shift, v, out, upcoming)
    elif column.storage == FLOAT64:
        add_row_products(<const double*>rows, stride, width, shift, v, out, upcoming)
    else:
        add_row_products(<const float*>rows, stride, width, shift, v, out, upcoming)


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
        for j in range(1, 0 if block.in_place else layout.n_dense):
            for k in range(4):
                sums[k] = sums[k] + splat(b[j]) * load(block.dense + j * STRIDE + i + k * LANES)
        for k in range(4):
            store(out + i + k * LANES, load(out + i + k * LANES) + splat(b[0]) + sums[k])
    if block.in_place:
        add_in_place(block, b + 1, out, False)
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
    if block.in_place:
        out[0] += total(v, BLOCK)
        add_in_place(block, v, out + 1, True)
        return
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


cdef void add_narrow_gram(Block* block, const double* w, double* gram) noexcept nogil:
    cdef Py_ssize_t j, k, n = block.n, stride = block.layout.dense_width
    cdef const double* dense = block.dense
    cdef const double* strip
    if w == NULL:  # never; it lets the compiler drop the test from the tiles
        return
    for j from 0 <= j < block.layout.n_dense by TILE:
        strip = dense + j * STRIDE
        fetch_ahead(block)
        add_tile(gram + j * stride + j, stride, 1, strip, STRIDE, TILE, strip, STRIDE, TILE, n, w,
                 True)
        for k from 0 <= k < j by tile_width():
            fetch_ahead(block)
            add_tile(gram + j * stride + k, stride, 1, strip, STRIDE, TILE, dense + k * STRIDE,
                     STRIDE, tile_width(), n, w, False)


cdef void add_wide_gram(Block* block, const double* w, double* gram) noexcept nogil:
    """A panel of weighted columns stays in the first-level cache while the others go by."""
    cdef Py_ssize_t j, k, width, n = block.n, n_dense = block.layout.n_dense
    cdef Py_ssize_t stride = block.layout.dense_width
    cdef const double* strip
    cdef double* out
    cdef int _piece
    for k from 0 <= k < n_dense by PANEL * LANES:
        width = min(PANEL * LANES, n_dense - k)
        weigh_rows(block, w, w, k, width, block.panel, PANEL * LANES)
        for j from k - k % panel_height() <= j < n_dense by panel_height():
            for _piece in range(4):
                fetch_ahead(block)
            out, strip = gram + j * stride + k, block.dense + j * STRIDE
            if min(width, j + panel_height() - k) <= LANES:  # the rest is above the diagonal
                add_panel(out, stride, strip, STRIDE, block.panel, 1, n)
            elif min(width, j + panel_height() - k) <= 2 * LANES:
                add_panel(out, stride, strip, STRIDE, block.panel, 2, n)
            else:
                add_panel(out, stride, strip, STRIDE, block.panel, PANEL, n)


cdef void add_gram(Block* block, const double* w, double* gram, const double* v,
                   double* out) noexcept nogil:
    """gram += Z'WZ and, unless v is NULL, out += Z'v once `finish_transposed` has run.

    Outside the dense columns, v rides for free in the lane after theirs.
    """
    cdef const Layout* layout = block.layout
    if v != NULL:
        add_dense_transposed(block, v, out)
    if layout.n_dense <= MOST_NARROW:
        add_narrow_gram(block, w, gram)
    else:
        add_wide_gram(block, w, gram)
    if layout.n_stored > layout.dense_width:
        weigh_rows(block, w, v if v != NULL else w, 0, layout.n_dense + 1, block.weighted_rows,
                   layout.dense_width)
        add_all_groups(block, w, gram, True)
        if layout.sparse.n_columns:
            add_sparse_gram(block, w, gram)


cdef void finish_transposed(const Layout* layout, const double* gram, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(layout.dense_width, layout.n_stored):
        out[j] = gram[layout.gram_row[j] + layout.n_dense]


cdef inline void weigh_rows(const Block* block, const double* w, const double* v, Py_ssize_t first,
                            Py_ssize_t width, double* out, Py_ssize_t stride) noexcept nogil:
    """Some dense columns times w, row by row; after the last dense column comes v."""
    cdef vector square[PAD]
    cdef const double* dense = block.dense + first * STRIDE
    cdef Py_ssize_t i, j, k, n = block.n, n_left = block.layout.n_dense - first
    for j from 0 <= j < width by LANES:
        for i from 0 <= i < n by LANES:
            for k in range(LANES):
                square[k] = (load(w + i) * load(dense + (j + k) * STRIDE + i) if j + k < n_left
                             else load(v + i))
            transpose(square)
            for k in range(LANES):
                store(out + (i + k) * stride + j, square[k])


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
