# Products with a block of sparse rows.
#
# Rows are taken in order of length, so that the processor foresees where each loop ends.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from numeric.lanes cimport prefetch
from numeric.products cimport add_scaled

cdef enum:
    LONG_ROW = 31  # entries; beyond, a loop's end matters little

ctypedef fused sparse_integer:
    int32_t
    int64_t

cdef struct SparseRun:  # one row's entries
    Py_ssize_t begin
    Py_ssize_t end
    Py_ssize_t row  # within the block


cdef inline Py_ssize_t sparse_column(const SparseRows* sparse, Py_ssize_t k) noexcept nogil:
    return sparse.start + sparse_index(sparse, sparse.indices, k)


cdef void sort_runs(const SparseRows* sparse, Py_ssize_t first, Py_ssize_t n,
                    SparseRun* runs) noexcept nogil:
    cdef Py_ssize_t starts[BLOCK + 1]
    cdef int places[LONG_ROW + 2]
    cdef Py_ssize_t i, k
    cdef int length
    for i in range(n + 1):
        starts[i] = sparse_index(sparse, sparse.row_starts, first + i)
    # In that order the entries do not come as they lie, so ask for about a block more.
    for k from starts[n] <= k < min(2 * starts[n] - starts[0], starts[n] + 2048) by 8:
        prefetch(sparse.data + k)
        prefetch(<const char*>sparse.indices + k * (8 if sparse.wide else 4))
    memset(places, 0, sizeof(places))
    for i in range(n):
        places[min(<size_t>(starts[i + 1] - starts[i]), <size_t>LONG_ROW) + 1] += 1
    for length in range(LONG_ROW):
        places[length + 1] += places[length]
    for i in range(n):
        length = min(<size_t>(starts[i + 1] - starts[i]), <size_t>LONG_ROW)
        runs[places[length]] = SparseRun(starts[i], starts[i + 1], i)
        places[length] += 1


cdef inline void multiply_runs(const double* data, const sparse_integer* columns,
                               const SparseRun* runs, Py_ssize_t n, const double* v, double* out,
                               bint transposed) noexcept nogil:
    cdef SparseRun run
    cdef Py_ssize_t k
    cdef double value
    for run in runs[:n]:
        value = v[run.row] if transposed else 0
        for k in range(run.begin, run.end):
            if transposed:
                out[columns[k]] += data[k] * value
            else:
                value += data[k] * v[columns[k]]
        if not transposed:
            out[run.row] += value


cdef inline void multiply_sparse(const SparseRows* sparse, const SparseRun* runs, Py_ssize_t n,
                                 const double* v, double* out, bint transposed) noexcept nogil:
    """out += Z v or Z'v."""
    if transposed:
        out += sparse.start
    else:
        v += sparse.start
    if sparse.wide:
        multiply_runs(sparse.data, <const int64_t*>sparse.indices, runs, n, v, out, transposed)
    else:
        multiply_runs(sparse.data, <const int32_t*>sparse.indices, runs, n, v, out, transposed)


cdef inline void add_run_gram(const Layout* layout, const sparse_integer* columns,
                              const SparseRun* runs, Py_ssize_t n, const double* w,
                              const double* weighted_rows, double* gram,
                              Py_ssize_t n_lanes) noexcept nogil:
    """Relies on ascending column indices within a row."""
    cdef const double* data = layout.sparse.data
    cdef const Py_ssize_t* gram_row = layout.gram_row + layout.sparse.start
    cdef SparseRun run
    cdef Py_ssize_t k, earlier, start = layout.sparse.start, width = layout.dense_width
    cdef double* row
    cdef double value
    for run in runs[:n]:
        for k in range(run.begin, run.end):
            row, value = gram + gram_row[columns[k]], data[k] * w[run.row]
            add_scaled(row, data[k], weighted_rows + run.row * width, n_lanes)
            for earlier in range(run.begin, k + 1):
                row[start + columns[earlier]] += value * data[earlier]


cdef void add_sparse_gram(const Layout* layout, const SparseRun* runs, Py_ssize_t n,
                          const double* w, const double* weighted_rows,
                          double* gram) noexcept nogil:
    cdef const void* columns = layout.sparse.indices
    if layout.sparse.wide:
        add_run_gram(layout, <const int64_t*>columns, runs, n, w, weighted_rows, gram,
                     layout.n_dense + 1)
    else:
        add_run_gram(layout, <const int32_t*>columns, runs, n, w, weighted_rows, gram,
                     layout.n_dense + 1)
