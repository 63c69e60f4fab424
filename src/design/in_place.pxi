# Products with a whole block of dense columns, where they lie. Without X'WX to form, copying the
# block would take as long as reading it from memory.
#
# The processor cannot foresee reading many rows or columns at once, so Z v asks for later rows.
# In a row-major matrix the last vector of a row overlaps the one before.

from numeric.lanes cimport LANES, LOG2_LANES, alternate, prefetch, splat, vector
from numeric.products cimport PAD, floating, load, store, sum_lanes


cdef inline const char* fetch_on(const char* upcoming, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k from 0 <= k < size by 64:
        prefetch(upcoming + k)
    return upcoming + size


cdef inline vector shifted(const floating* rows, Py_ssize_t stride, Py_ssize_t i, Py_ssize_t j,
                           const double* shift) noexcept nogil:
    return load(<const floating*>(<const char*>rows + i * stride) + j) - load(shift + j)


cdef inline void add_row_products(const floating* rows, Py_ssize_t stride, Py_ssize_t width,
                                  const double* shift, const double* b, double* out) noexcept nogil:
    """out += (rows - shift) b."""
    cdef vector sums[PAD]
    cdef double last[PAD]
    cdef Py_ssize_t i, j, tail = width - LANES, whole = (width - 1) // LANES * LANES
    cdef const char* upcoming
    cdef int k, _stage
    for k in range(LANES):
        last[k] = b[tail + k] if tail + k >= whole else 0
    for i from 0 <= i < BLOCK by LANES:
        upcoming = <const char*>rows + (i + LANES) * stride + 4096
        upcoming = fetch_on(upcoming, LANES * (width - whole) * sizeof(floating))
        for k in range(LANES):
            sums[k] = shifted(rows, stride, i + k, tail, shift) * load(last)
        for j from 0 <= j < whole by LANES:
            upcoming = fetch_on(upcoming, LANES * LANES * sizeof(floating))
            for k in range(LANES):
                sums[k] = sums[k] + shifted(rows, stride, i + k, j, shift) * load(b + j)
        for _stage in range(LOG2_LANES):
            for k in range(LANES // 2):
                sums[k] = (alternate(sums[2 * k], sums[2 * k + 1], 0)
                           + alternate(sums[2 * k], sums[2 * k + 1], 1))
        store(out + i, load(out + i) + sums[0])


cdef inline void add_weighted_rows(const floating* rows, Py_ssize_t stride, Py_ssize_t width,
                                   const double* shift, const double* v,
                                   double* out) noexcept nogil:
    """out += (rows - shift)' v, beginning with the rows that were read last."""
    cdef vector weights[PAD]
    cdef vector partial, last = splat(0)
    cdef double lanes[PAD]
    cdef Py_ssize_t i, j, tail = width - LANES, whole = (width - 1) // LANES * LANES
    cdef int k
    for i from BLOCK - PAD >= i >= 0 by PAD:
        for k in range(PAD):
            weights[k] = splat(v[i + k])
            last = last + weights[k] * shifted(rows, stride, i + k, tail, shift)
        for j from 0 <= j < whole by LANES:
            partial = load(out + j)
            for k in range(PAD):
                partial = partial + weights[k] * shifted(rows, stride, i + k, j, shift)
            store(out + j, partial)
    store(lanes, last)
    for j in range(whole, width):
        out[j] += lanes[j - tail]


cdef inline void multiply_rows(const floating* rows, const Layout* layout, const double* v,
                               double* out, bint transposed) noexcept nogil:
    cdef Py_ssize_t stride = layout.dense[1].stride, width = layout.n_dense - 1
    if transposed:
        add_weighted_rows(rows, stride, width, layout.shift + 1, v, out + 1)
    else:
        add_row_products(rows, stride, width, layout.shift + 1, v + 1, out)


cdef inline void multiply_column(const floating* values, double shift, Py_ssize_t j,
                                 const double* v, double* out, vector* sums,
                                 Py_ssize_t ahead) noexcept nogil:
    """sums += (values - shift) v[j], or without `sums`, out[j] += (values - shift) . v."""
    cdef vector even = splat(0), odd = splat(0)
    cdef Py_ssize_t i
    if sums == NULL:
        for i from 0 <= i < BLOCK by 2 * LANES:
            even = even + (load(values + i) - splat(shift)) * load(v + i)
            odd = odd + (load(values + i + LANES) - splat(shift)) * load(v + i + LANES)
        out[j] += sum_lanes(even + odd)
        return
    fetch_on(<const char*>(values + ahead), BLOCK * sizeof(floating))
    for i in range(BLOCK // LANES):
        sums[i] = sums[i] + (load(values + i * LANES) - splat(shift)) * splat(v[j])


cdef inline bint lies_ready(const Column* column) noexcept nogil:
    return (column.storage == FLOAT64 and column.stride == 8
            or column.storage == FLOAT32 and column.stride == 4)


cdef inline void multiply_in_place(const Layout* layout, Py_ssize_t first, Py_ssize_t ahead,
                                   const double* copies, const double* v, double* out,
                                   bint transposed) noexcept nogil:
    """out += Z v or Z'v without the constant. `copies` has the columns that do not lie ready."""
    cdef const Column* column = &layout.dense[1]
    cdef const char* values
    cdef vector space[BLOCK]
    cdef vector* sums = NULL if transposed else &space[0]
    cdef Py_ssize_t i, j
    if layout.row_major:
        values = column.data + first * column.stride
        if column.storage == FLOAT64:
            multiply_rows(<const double*>values, layout, v, out, transposed)
        else:
            multiply_rows(<const float*>values, layout, v, out, transposed)
        return
    for i in range(0 if transposed else BLOCK // LANES):
        sums[i] = load(out + i * LANES)
    for j in range(1, layout.n_dense):
        column = &layout.dense[j]
        values = column.data + first * column.stride
        if not lies_ready(column):
            multiply_column(copies + j * STRIDE, 0, j, v, out, sums, 0)
        elif column.storage == FLOAT64:
            multiply_column(<const double*>values, layout.shift[j], j, v, out, sums, ahead - first)
        else:
            multiply_column(<const float*>values, layout.shift[j], j, v, out, sums, ahead - first)
    for i in range(0 if transposed else BLOCK // LANES):
        store(out + i * LANES, sums[i])
