# Z'WZ for one block of rows.

from numeric.lanes cimport LANES, vector
from numeric.products cimport (
    PAD,
    PANEL,
    TILE,
    add_panel,
    add_tile,
    load,
    panel_height,
    store,
    tile_width,
    transpose,
)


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


cdef inline void add_lower_panel(double* gram, Py_ssize_t stride, const double* dense, Py_ssize_t j,
                                 const double* panel, Py_ssize_t k, Py_ssize_t width,
                                 Py_ssize_t n) noexcept nogil:
    """Add the products of a few dense columns from j on with a panel of those from k on."""
    cdef double* out = gram + j * stride + k
    width = min(width, j + panel_height() - k)  # the rest is above the diagonal
    if width <= LANES:
        add_panel(out, stride, dense + j * STRIDE, STRIDE, panel, 1, n)
    elif width <= 2 * LANES:
        add_panel(out, stride, dense + j * STRIDE, STRIDE, panel, 2, n)
    else:
        add_panel(out, stride, dense + j * STRIDE, STRIDE, panel, PANEL, n)


cdef void add_wide_gram(Block* block, const double* w, double* gram) noexcept nogil:
    """A panel of weighted columns stays in the first-level cache while the others go by."""
    cdef Py_ssize_t j, k, width, n_dense = block.layout.n_dense
    cdef int _piece
    for k from 0 <= k < n_dense by PANEL * LANES:
        width = min(PANEL * LANES, n_dense - k)
        weigh_rows(block, w, w, k, width, block.panel, PANEL * LANES)
        for j from k - k % panel_height() <= j < n_dense by panel_height():
            for _piece in range(4):
                fetch_ahead(block)
            add_lower_panel(gram, block.layout.dense_width, block.dense, j, block.panel, k, width,
                            block.n)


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
            add_sparse_gram(layout, block.runs, block.n, w, block.weighted_rows, gram)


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
