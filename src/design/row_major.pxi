# Products with a whole block of a wide row-major matrix, where it lies. Without X'WX to form,
# turning the block into columns would take longer than reading it from memory.
#
# The last vector of a row overlaps the one before. Each function asks for half a block of memory
# from `upcoming` on, so that between them the memory bus is never idle.

from numeric.lanes cimport LANES, LOG2_LANES, alternate, prefetch, splat, vector
from numeric.products cimport PAD, floating, load, store


cdef inline const char* fetch_on(const char* upcoming, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k from 0 <= k < size by 64:
        prefetch(upcoming + k)
    return upcoming + size


cdef inline vector shifted(const floating* rows, Py_ssize_t stride, Py_ssize_t i, Py_ssize_t j,
                           const double* shift) noexcept nogil:
    return load(<const floating*>(<const char*>rows + i * stride) + j) - load(shift + j)


cdef inline void add_row_products(const floating* rows, Py_ssize_t stride, Py_ssize_t width,
                                  const double* shift, const double* b, double* out,
                                  const char* upcoming) noexcept nogil:
    """out += (rows - shift) b."""
    cdef vector sums[PAD]
    cdef double last[PAD]
    cdef Py_ssize_t i, j, tail = width - LANES, whole = (width - 1) // LANES * LANES
    cdef int k, _stage
    for k in range(LANES):
        last[k] = b[tail + k] if tail + k >= whole else 0
    for i from 0 <= i < BLOCK by LANES:
        for k in range(LANES):
            sums[k] = shifted(rows, stride, i + k, tail, shift) * load(last)
        for j from 0 <= j < whole by LANES:
            upcoming = fetch_on(upcoming, LANES * LANES * sizeof(floating) // 2)
            for k in range(LANES):
                sums[k] = sums[k] + shifted(rows, stride, i + k, j, shift) * load(b + j)
        upcoming = fetch_on(upcoming, LANES * (width - whole) * sizeof(floating) // 2)
        for _stage in range(LOG2_LANES):
            for k in range(LANES // 2):
                sums[k] = (alternate(sums[2 * k], sums[2 * k + 1], 0)
                           + alternate(sums[2 * k], sums[2 * k + 1], 1))
        store(out + i, load(out + i) + sums[0])


cdef inline void add_weighted_rows(const floating* rows, Py_ssize_t stride, Py_ssize_t width,
                                   const double* shift, const double* v, double* out,
                                   const char* upcoming) noexcept nogil:
    """out += (rows - shift)' v."""
    cdef vector weights[PAD]
    cdef vector partial, last = splat(0)
    cdef double lanes[PAD]
    cdef Py_ssize_t i, j, tail = width - LANES, whole = (width - 1) // LANES * LANES
    cdef int k
    for i from 0 <= i < BLOCK by PAD:
        for k in range(PAD):
            weights[k] = splat(v[i + k])
            last = last + weights[k] * shifted(rows, stride, i + k, tail, shift)
        for j from 0 <= j < whole by LANES:
            upcoming = fetch_on(upcoming, PAD * LANES * sizeof(floating) // 2)
            partial = load(out + j)
            for k in range(PAD):
                partial = partial + weights[k] * shifted(rows, stride, i + k, j, shift)
            store(out + j, partial)
        upcoming = fetch_on(upcoming, PAD * (width - whole) * sizeof(floating) // 2)
    store(lanes, last)
    for j in range(whole, width):
        out[j] += lanes[j - tail]
