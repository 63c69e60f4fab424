# One block of rows held in cache: reading it, Z b and Z'v.
#
# Vectors over the block's rows are padded with zeros to a multiple of PAD.

from libc.math cimport fma
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport PANEL, TILE, add_tile, load, store, total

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
    SparseRun* runs  # of the sparse rows, from the shortest to the longest
    bint in_place  # dense columns are read only if need be, so there is no Z'WZ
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
    if layout.sparse.n_columns:
        block.runs = <SparseRun*>arena.allocate(BLOCK * sizeof(SparseRun))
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
    block.in_place = products_only and layout.in_place and n == BLOCK
    block.first, block.n, block.ahead = first, n, ahead
    block.next_piece = 0 if ahead < layout.n_rows and not block.in_place else layout.n_pieces
    while j < layout.n_dense and not (block.in_place and layout.row_major):
        column, width, turned = &layout.dense[j], layout.adjacent[j], 0
        if block.in_place and lies_ready(column):
            j += 1
            continue
        if block.in_place:
            fetch_column(column, ahead)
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
    if layout.sparse.n_columns:
        sort_runs(&layout.sparse, first, n, block.runs)


cdef void add_product(const Block* block, const double* b, double* out) noexcept nogil:
    """out += Z b; `out` has room for a whole block."""
    cdef const Layout* layout = block.layout
    cdef const uint32_t* cells
    cdef vector sums[4]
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
        multiply_in_place(layout, block.first, block.ahead, block.dense, b, out, False)
    for g in range(layout.n_groups):
        cells = block.cells + g * BLOCK
        if layout.groups[g].values.storage == ABSENT:
            for i in range(n):
                out[i] += b[cells[i]]
        else:
            for i in range(n):
                out[i] += b[cells[i]] * block.values[g * BLOCK + i]
    if layout.sparse.n_columns:
        multiply_sparse(&layout.sparse, block.runs, n, b, out, False)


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
    for j in range(n if sparse.n_columns else 0):
        i = block.runs[j].row
        for k in range(block.runs[j].begin, block.runs[j].end):
            add_exactly(b[sparse_column(sparse, k)], sparse.data[k], &out[i], &low[i])
    for i in range(n):
        out[i] += low[i]


cdef void add_dense_transposed(Block* block, const double* v, double* out) noexcept nogil:
    cdef Py_ssize_t j
    if block.in_place:
        out[0] += total(v, BLOCK)
        multiply_in_place(block.layout, block.first, block.ahead, block.dense, v, out, True)
        return
    for j from 0 <= j < block.layout.n_dense by TILE:
        fetch_ahead(block)
        add_tile(out + j, 0, 1, v, 0, 1, block.dense + j * STRIDE, STRIDE, TILE, block.n, NULL,
                 False)


cdef void add_transposed(Block* block, const double* v, double* out) noexcept nogil:
    """out += Z'v."""
    add_dense_transposed(block, v, out)
    add_all_groups(block, v, out, False)
    if block.layout.sparse.n_columns:
        multiply_sparse(&block.layout.sparse, block.runs, block.n, v, out, True)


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
        for k in range(block.runs[i].begin, block.runs[i].end):
            result += hash_values(sparse.data + k, keys + block.runs[i].row, 1,
                                  sparse_column(sparse, k))
    return result
