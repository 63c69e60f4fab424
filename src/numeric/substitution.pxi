# rows L^-T for a lower triangle L: most of the work of a Cholesky factor and of its inverse.

cimport cython

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport (
    PAD,
    PANEL,
    TILE,
    add_panel,
    add_strip,
    load,
    padded,
    panel_height,
    store,
    transpose,
)

cdef enum:
    STAGE = 24  # columns solved for at a time; a multiple of PAD and of every panel's width


@cython.final
cdef class Substitution(Task):
    """L has no diagonal; `inverse_pivot` holds its reciprocals. All rows are padded with zeros."""

    cdef const double* lower
    cdef const double* inverse_pivot
    cdef Py_ssize_t size, stride
    cdef double* panels  # minus the stage's rows of L, transposed
    cdef Pool pool
    # These describe the stage under way.
    cdef double* rows
    cdef Py_ssize_t n_rows, stage, n_chunks
    cdef bint is_upper

    cdef int prepare(self, const double* lower, const double* inverse_pivot, Py_ssize_t size,
                     Pool pool, Arena arena) except -1:
        self.lower, self.inverse_pivot, self.pool = lower, inverse_pivot, pool
        self.size, self.stride = size, padded(size, PAD)
        self.panels = arena.doubles(STAGE * size) if size > STAGE else NULL
        return 0

    cdef void begin(self, Py_ssize_t stage) noexcept nogil:
        """Turn to the STAGE columns from `stage` on. Those before must be done."""
        cdef Py_ssize_t j, k, width = PANEL * LANES
        cdef double* column
        self.stage = stage
        for j in range(min(STAGE, self.stride - stage) if stage else 0):
            column = self.panels + j // width * width * stage + j % width
            for k in range(stage):
                column[k * width] = -self.lower[(stage + j) * self.stride + k]

    cdef int solve(self, double* rows, Py_ssize_t n_rows, bint is_upper) except -1 nogil:
        """The stage's columns of rows L^-T. With `is_upper`, row i is zero before column i."""
        self.rows, self.n_rows, self.is_upper = rows, n_rows, is_upper
        self.n_chunks = count_chunks(n_rows * (12.0 * self.stage + 80 * min(STAGE, self.size)), 0)
        if self.n_chunks > 1:
            self.pool.should_stop(0)
        return self.pool.run(self, self.n_chunks)

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Py_ssize_t band, first, end = min(self.stage + STAGE, self.size)
        cdef Py_ssize_t n_bands = padded(self.n_rows, PAD) // PAD
        cdef double* rows
        for band in range(chunk * n_bands // self.n_chunks, (chunk + 1) * n_bands // self.n_chunks):
            rows = self.rows + band * PAD * self.stride
            self.subtract_stages(rows, band * PAD if self.is_upper else 0)
            for first from self.stage <= first < end by PAD:
                self.subtract_within(rows, first)
                self.substitute(rows, first)
        return 0

    cdef void subtract_stages(self, double* rows, Py_ssize_t first) noexcept nogil:
        """For PAD rows, the part of this stage's columns that comes from columns first:stage."""
        cdef Py_ssize_t i, j, k, stride = self.stride, stage = self.stage, width = PANEL * LANES
        cdef Py_ssize_t n_columns = min(STAGE, stride - stage) if first < stage else 0
        cdef const double* panel
        for j from 0 <= j < n_columns by PANEL * LANES:
            panel = self.panels + j * stage + first * width
            for i from 0 <= i < PAD * stride by panel_height() * stride:
                if j + width <= n_columns:
                    add_panel(rows + i + stage + j, stride, rows + i + first, stride, panel, PANEL,
                              stage - first)
                    continue
                for k from 0 <= k < n_columns - j by LANES:
                    add_panel(rows + i + stage + j + k, stride, rows + i + first, stride, panel + k,
                              1, stage - first)

    cdef void subtract_within(self, double* rows, Py_ssize_t first) noexcept nogil:
        """For PAD rows, the part of PAD columns from `first` on that comes from this stage."""
        cdef Py_ssize_t i, stride = self.stride, stage = self.stage
        for i from 0 <= i < (PAD if first > stage else 0) by TILE:
            add_strip(rows + i * stride + first, stride, -1, rows + i * stride + stage, stride,
                      self.lower + first * stride + stage, stride, PAD, first - stage)

    cdef void substitute(self, double* rows, Py_ssize_t first) noexcept nogil:
        """For PAD rows, the rest of PAD columns from `first` on. Each lane takes one row."""
        cdef vector columns[PAD]
        cdef Py_ssize_t i, j, k, stride = self.stride
        cdef const double* lower = self.lower + first * (stride + 1)
        for i from first <= i < first + PAD * stride by LANES * stride:
            for j from 0 <= j < PAD by LANES:
                for k in range(LANES):
                    columns[j + k] = load(rows + i + k * stride + j)
                transpose(&columns[j])
            for j in range(min(PAD, self.size - first)):
                for k in range(j):
                    columns[j] = columns[j] - columns[k] * splat(lower[j * stride + k])
                columns[j] = columns[j] * splat(self.inverse_pivot[first + j])
            for j from 0 <= j < PAD by LANES:
                transpose(&columns[j])
                for k in range(LANES):
                    store(rows + i + k * stride + j, columns[j + k])
