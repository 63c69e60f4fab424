# cython: cdivision=True
# Dense products on vectors that are padded with zeros to a multiple of LANES. Two register
# tiles serve X'WX, the Cholesky factor and its inverse, so no BLAS threads compete with ours.

from libc.stdint cimport uint64_t

from numeric.elementary cimport to_bits
from numeric.lanes cimport LANES, LOG2_LANES, alternate, splat, vector, widen

cdef enum:
    TILE = 4  # rows of a register tile; a caller pads both sides of a product to a multiple
    PANEL = 3  # vectors in a row of a panel
    PAD = 8  # a multiple of TILE and of LANES on every CPU, and one cache line of doubles

ctypedef fused floating:
    float
    double


cdef inline Py_ssize_t padded(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline vector load(const floating* source) noexcept nogil:
    if floating is double:
        return (<const vector*>source)[0]
    else:
        return widen(source)


cdef inline void store(double* target, vector value) noexcept nogil:
    (<vector*>target)[0] = value


cdef inline double sum_lanes(vector value) noexcept nogil:
    cdef double lanes[PAD]
    cdef int _stage
    for _stage in range(LOG2_LANES):
        value = alternate(value, value, 0) + alternate(value, value, 1)
    store(lanes, value)
    return lanes[0]


cdef inline void transpose(vector* square) noexcept nogil:
    """Transpose LANES vectors in registers."""
    cdef vector mixed[PAD]
    cdef int _stage, k
    for _stage in range(LOG2_LANES):
        for k in range(LANES // 2):
            mixed[k] = alternate(square[2 * k], square[2 * k + 1], 0)
            mixed[k + LANES // 2] = alternate(square[2 * k], square[2 * k + 1], 1)
        for k in range(LANES):
            square[k] = mixed[k]


cdef inline double total(const double* a, Py_ssize_t n) noexcept nogil:
    cdef vector partial = splat(0)
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        partial = partial + load(a + i)
    return sum_lanes(partial)


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef vector partial = splat(0)
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        partial = partial + load(a + i) * load(b + i)
    return sum_lanes(partial)


cdef inline bint all_zero(const double* a) noexcept nogil:
    """Of PAD values."""
    cdef uint64_t bits = 0
    cdef int k
    for k in range(PAD):
        bits |= to_bits(a[k])
    return bits == 0


cdef inline void add_scaled(double* out, double scale, const double* a,
                            Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(out + i, load(out + i) + splat(scale) * load(a + i))


cdef inline void add_tile(double* out, Py_ssize_t out_stride, double sign,
                          const double* a, Py_ssize_t a_stride, int height,
                          const double* b, Py_ssize_t b_stride, int width,
                          Py_ssize_t n, const double* weights, bint triangle) noexcept nogil:
    """out[i, j] += sign * (a[i] . b[j]), weighted unless `weights` is NULL.

    With `triangle`, only for j <= i. Where this is inlined, the shape is constant.
    """
    cdef vector sums[TILE * TILE]
    cdef vector right[TILE]
    cdef vector left
    cdef double results[TILE * TILE]
    cdef Py_ssize_t row
    cdef int i, j, _stage
    for i in range(TILE * TILE):
        sums[i] = splat(0)
    for row from 0 <= row < n by LANES:
        for j in range(width):
            right[j] = load(b + j * b_stride + row)
        for i in range(height):
            left = load(a + i * a_stride + row)
            if weights != NULL:
                left = left * load(weights + row)
            for j in range(i + 1 if triangle else width):
                sums[i * width + j] = sums[i * width + j] + left * right[j]
    # Summing the lanes of many vectors together takes a third of the shuffles.
    for _stage in range(LOG2_LANES):
        for i in range(TILE * TILE // 2):
            sums[i] = (alternate(sums[2 * i], sums[2 * i + 1], 0)
                       + alternate(sums[2 * i], sums[2 * i + 1], 1))
    for i in range(TILE * TILE // LANES):
        store(results + i * LANES, sums[i])
    for i in range(height):
        for j in range(width):
            out[i * out_stride + j] += sign * results[i * width + j]


cdef inline int tile_width() noexcept nogil:
    return TILE if LANES == 8 else TILE // 2  # 32 registers or 16


cdef inline void add_strip(double* out, Py_ssize_t out_stride, double sign,
                           const double* a, Py_ssize_t a_stride,
                           const double* b, Py_ssize_t b_stride, Py_ssize_t n_b,
                           Py_ssize_t n) noexcept nogil:
    """out[i, j] += sign * (a[i] . b[j]) for TILE vectors a[i] and n_b vectors b[j]."""
    cdef int width = tile_width()
    cdef Py_ssize_t j = 0
    while j < n_b:
        add_tile(out + j, out_stride, sign, a, a_stride, TILE, b + j * b_stride, b_stride, width, n,
                 NULL, False)
        j += width


cdef inline int panel_height() noexcept nogil:
    return 8 if LANES == 8 else 4  # times PANEL sums, with room for one row of the panel


cdef inline void add_panel(double* out, Py_ssize_t out_stride, const double* a,
                           Py_ssize_t a_stride, const double* panel, int n_vectors,
                           Py_ssize_t n) noexcept nogil:
    """out[i, j] += a[i] . (column j of a panel that is stored by rows of PANEL vectors).

    Unlike a tile it sums no lanes, and it loads less for each product.
    """
    cdef vector sums[PAD * PANEL]
    cdef vector right[PANEL]
    cdef Py_ssize_t row
    cdef int i, j
    for i in range(PAD * PANEL):
        sums[i] = splat(0)
    for row in range(n):
        for j in range(n_vectors):
            right[j] = load(panel + (row * PANEL + j) * LANES)
        for i in range(panel_height()):
            for j in range(n_vectors):
                sums[i * PANEL + j] = sums[i * PANEL + j] + splat(a[i * a_stride + row]) * right[j]
    for i in range(panel_height()):
        for j in range(n_vectors):
            store(out + i * out_stride + j * LANES,
                  load(out + i * out_stride + j * LANES) + sums[i * PANEL + j])
