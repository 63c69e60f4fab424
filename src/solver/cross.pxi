# B = D^-1/2 C, for a curvature [[A, C'], [C, D]] in which a large factor makes D diagonal.

cimport cython

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport (
    PAD,
    PANEL,
    add_scaled,
    dot,
    load,
    padded,
    panel_height,
    store,
    transpose,
)

cdef enum Job:
    READ_CROSS
    SUBTRACT_SQUARE
    WRITE_ROOT


cdef class Cross(Task):
    cdef Py_ssize_t q, stride, n  # of A's columns, and of D's
    cdef const double* inverse_root  # D^-1/2, or 0 for a parameter without curvature
    cdef Job job  # this and the next two are of the task under way
    cdef double* matrix
    cdef Py_ssize_t n_chunks
    cdef Pool pool
    cdef Arena arena

    cdef int prepare(self, const double* inverse_root, Py_ssize_t q, Py_ssize_t n, Pool pool,
                     Arena arena) except -1:
        self.inverse_root, self.q, self.n, self.pool, self.arena = inverse_root, q, n, pool, arena
        self.stride = padded(q, PAD)
        return 0

    cdef int run(self, Job job, double* matrix, Py_ssize_t n_chunks) except -1 nogil:
        self.job, self.matrix, self.n_chunks = job, matrix, n_chunks
        return self.pool.run(self, n_chunks)

    cdef int read(self, double* cross) except -1 nogil:
        """Take in C. Returns whether this form suits it."""
        raise NotImplementedError

    cdef int subtract_square(self, double* lower) except -1 nogil:
        """lower -= B'B."""
        raise NotImplementedError

    cdef void subtract(self, double* head, double* tail, bint from_head) noexcept nogil:
        """head -= B' tail, or tail -= B head."""

    cdef int extend_root(self, double* root, Substitution substitution) except -1 nogil:
        """Below the q rows of L^-T, put those of -D^-1/2 B L^-T."""
        raise NotImplementedError


@cython.final
cdef class DenseCross(Cross):
    """Kept like the dense columns of a design: transposed, in blocks of rows."""

    cdef double* blocks
    cdef double* panels  # one for each worker

    cdef int read(self, double* cross) except -1 nogil:
        if self.blocks == NULL:
            self.blocks = self.arena.doubles(count_blocks(self.n) * self.stride * STRIDE)
            self.panels = self.arena.doubles(self.pool.n_threads * PANEL * LANES * BLOCK)
        self.run(READ_CROSS, cross, count_chunks(2.0 * self.n * self.q, 0))
        return True

    cdef int subtract_square(self, double* lower) except -1 nogil:
        cdef Py_ssize_t n_chunks = count_chunks(<double>self.n * self.q * self.q / 24, 0)
        return self.run(SUBTRACT_SQUARE, lower, min(n_chunks, 8))  # each reads most of B

    cdef int extend_root(self, double* root, Substitution substitution) except -1 nogil:
        cdef double* rows = root + self.q * self.stride
        cdef Py_ssize_t stage
        self.run(WRITE_ROOT, rows, count_chunks(2.0 * self.n * self.q, 0))
        for stage from 0 <= stage < self.q by STAGE:
            substitution.begin(stage)
            substitution.solve(rows, self.n, False)
        return 0

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        """Some panels of B'B, or else some blocks of B."""
        cdef Py_ssize_t k, first, n_blocks = count_blocks(self.n), width = PANEL * LANES
        if self.job != SUBTRACT_SQUARE:
            for k in range(chunk * n_blocks // self.n_chunks,
                           (chunk + 1) * n_blocks // self.n_chunks):
                self.turn_block(k * BLOCK, self.job == READ_CROSS)
            return 0
        for first from 0 <= first < self.n by BLOCK:
            if self.n_chunks > 1 and self.pool.should_stop(worker):
                break
            for k from chunk * width <= k < self.q by self.n_chunks * width:
                self.subtract_panel(first, k, self.panels + worker * width * BLOCK)
        return 0

    cdef inline double* block(self, Py_ssize_t first) noexcept nogil:
        return self.blocks + first // BLOCK * self.stride * STRIDE

    cdef inline void turn_block(self, Py_ssize_t first, bint is_reading) noexcept nogil:
        """B = D^-1/2 matrix, or else matrix = -D^-1/2 B."""
        cdef vector square[PAD]
        cdef Py_ssize_t i, j, k, n = min(BLOCK, self.n - first), stride = self.stride
        cdef double* rows = self.matrix + first * stride
        cdef double* block = self.block(first)
        cdef vector scale
        for i from 0 <= i < n by LANES:
            scale = load(self.inverse_root + first + i)
            for j from 0 <= j < stride by LANES:
                for k in range(LANES):
                    if is_reading:
                        square[k] = load(rows + (i + k) * stride + j) if i + k < n else splat(0)
                    else:
                        square[k] = splat(0) - scale * load(block + (j + k) * STRIDE + i)
                transpose(square)
                for k in range(LANES):
                    if is_reading:
                        store(block + (j + k) * STRIDE + i, scale * square[k])
                    else:
                        store(rows + (i + k) * stride + j, square[k])

    cdef void subtract_panel(self, Py_ssize_t first, Py_ssize_t column,
                             double* panel) noexcept nogil:
        cdef vector square[PAD]
        cdef const double* block = self.block(first)
        cdef Py_ssize_t i, j, k, n = min(BLOCK, self.n - first)
        cdef Py_ssize_t width = min(PANEL * LANES, self.q - column)
        for j from 0 <= j < width by LANES:
            for i from 0 <= i < n by LANES:
                for k in range(LANES):
                    square[k] = splat(0) - load(block + (column + j + k) * STRIDE + i)
                transpose(square)
                for k in range(LANES):
                    store(panel + (i + k) * PANEL * LANES + j, square[k])
        for j from column - column % panel_height() <= j < self.q by panel_height():
            add_lower_panel(self.matrix, self.stride, block, j, panel, column, width, n)

    cdef void subtract(self, double* head, double* tail, bint from_head) noexcept nogil:
        cdef Py_ssize_t first, j, n
        for first from 0 <= first < self.n by BLOCK:
            n = min(BLOCK, self.n - first)
            for j in range(self.q):
                if from_head:
                    head[j] -= dot(self.block(first) + j * STRIDE, tail + first, n)
                elif head[j]:
                    add_scaled(tail + first, -head[j], self.block(first) + j * STRIDE, n)
