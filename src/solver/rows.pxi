# The source for data in memory. One pass reads each block of rows once and, while it is in
# cache, finds eta, the row functions, Z'v and Z'WZ.

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memset

from numeric.products cimport PAD, add_scaled, padded

cdef struct Workspace:
    Block block
    Rows rows


@cython.final
cdef class Pass(Task):
    """Sums over rows for the stored columns. Each chunk has its own, added in a fixed order."""

    cdef const Layout* layout
    cdef const Map* maps
    cdef Response response
    cdef Likelihood likelihood
    cdef Pool pool
    cdef Py_ssize_t n_predictors
    cdef Py_ssize_t* pair_start  # in a chunk's sums: gradients, then each pair's curvature
    cdef double* coefficients
    cdef Workspace* workspaces
    cdef double* chunk_sums[MOST_CHUNKS]
    cdef Py_ssize_t chunk_room[MOST_CHUNKS]
    cdef Totals chunk_totals[MOST_CHUNKS]
    cdef Arena arena
    # These describe the pass under way.
    cdef Curvature kind
    cdef Py_ssize_t every, n_blocks, n_chunks, n_sums
    cdef bint with_checksum

    def __cinit__(self, Parameters parameters, Response response):
        cdef Py_ssize_t a, b, pair = 0, n = parameters.n_predictors
        self.layout, self.maps = &parameters.design.layout, parameters.maps
        self.response, self.likelihood, self.pool = response, response.likelihood, response.pool
        self.n_predictors, self.arena = n, Arena()
        self.coefficients = self.arena.doubles(n * self.layout.n_stored)
        self.workspaces = <Workspace*>self.arena.allocate(self.pool.n_threads * sizeof(Workspace))
        self.pair_start = self.arena.indices(n * (n + 1) // 2 + 1)
        self.pair_start[0] = n * self.layout.n_stored
        for a in range(n):
            for b in range(a + 1):
                self.pair_start[pair + 1] = self.pair_start[pair] + (
                    self.layout.gram_size if self.needs_gram(a, b) else self.layout.n_stored)
                pair += 1

    cdef inline bint needs_gram(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Beside a constant, a vector holds all the products."""
        return not (self.maps[a].constant or self.maps[b].constant)

    cdef int run(self, Curvature kind, Py_ssize_t every, double row_cost) except -1 nogil:
        """Sum over one block in `every`, into chunk 0."""
        cdef Py_ssize_t k, n = self.n_predictors
        cdef double cycles = row_cost * self.layout.n_rows / every
        self.kind, self.every = kind, every
        self.n_blocks = count_blocks(self.layout.n_rows) // every
        self.n_sums = self.pair_start[0 if kind == NO_CURVATURE else n * (n + 1) // 2]
        # A chunk's own sums must cost little beside its rows, in time and in memory. The second
        # chunk gains the most, so it may cost more.
        self.n_chunks = max(count_chunks(cycles, 30.0 * self.n_sums),
                            min(2, count_chunks(cycles, 6.0 * self.n_sums)))
        while self.n_chunks > 2 and self.n_chunks * self.n_sums > max(
                2**17, self.layout.n_rows * (self.layout.n_dense + 16) // 12):
            self.n_chunks //= 2
        for k in range(self.n_chunks):
            if self.chunk_sums[k] == NULL or self.chunk_room[k] < self.n_sums:
                self.chunk_sums[k] = self.arena.doubles(self.n_sums)
                self.chunk_room[k] = self.n_sums
        for k in range(min(self.pool.n_threads, self.n_chunks)):
            if self.workspaces[k].rows.y == NULL:
                prepare_block(&self.workspaces[k].block, self.layout, self.arena)
                prepare_rows(&self.workspaces[k].rows, n, self.arena)
        self.pool.run(self, self.n_chunks)
        self.likelihood.check()
        for k in range(1, self.n_chunks):
            add_scaled(self.chunk_sums[0], 1, self.chunk_sums[k], self.n_sums)
            add_totals(&self.chunk_totals[0], &self.chunk_totals[k])
        for k in range(n if kind != NO_CURVATURE else 0):
            if not self.maps[k].constant:
                finish_transposed(self.layout,
                                  self.chunk_sums[0] + self.pair_start[k * (k + 3) // 2],
                                  self.chunk_sums[0] + k * self.layout.n_stored)
        return 0

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Workspace space = self.workspaces[worker]  # a copy shares no cache line
        cdef Totals totals = Totals(0, 0, 0, 0, 0, 0, 0)
        cdef Py_ssize_t k
        memset(self.chunk_sums[chunk], 0, self.n_sums * sizeof(double))
        for k in range(chunk * self.n_blocks // self.n_chunks,
                       (chunk + 1) * self.n_blocks // self.n_chunks):
            if k % 8 == 7 and self.pool.should_stop(worker):
                break
            read_block(&space.block, self.first_row(k), self.first_row(k + 1),
                       self.kind == NO_CURVATURE and not self.with_checksum)
            self.add_block(&space.block, &space.rows, self.chunk_sums[chunk], &totals)
        self.workspaces[worker], self.chunk_totals[chunk] = space, totals
        return 0

    cdef inline Py_ssize_t first_row(self, Py_ssize_t k) noexcept nogil:
        """A sample's blocks come irregularly, so as not to fall into step with the rows."""
        return BLOCK * (k * self.every + <Py_ssize_t>(scramble(k) % self.every))

    cdef void add_block(self, Block* block, Rows* rows, double* sums,
                        Totals* totals) noexcept nogil:
        cdef uint64_t keys[BLOCK]
        cdef const double* score
        cdef const double* curvature
        cdef Py_ssize_t a, b, i, pair = 0, n = self.n_predictors, n_stored = self.layout.n_stored
        self.response.read(block.first, rows, n)
        self.response.fetch(block.ahead)
        if self.with_checksum:
            make_row_keys(block.first, block.n, keys)
            totals.checksum += hash_block(block, keys)
            for a in range(n):
                if self.response.offsets[a].storage != ABSENT:
                    totals.checksum += hash_values(rows.eta + a * BLOCK, keys, block.n,
                                                   n_stored + a)
            if self.kind == NO_CURVATURE:  # such a pass is made for the checksum alone
                return
        for a in range(n):
            add_product(block, self.coefficients + a * n_stored, rows.eta + a * BLOCK)
        fetch_ahead(block)
        if self.kind != NO_CURVATURE:
            fetch_group_gram(block, sums + self.pair_start[0])
        self.likelihood.evaluate(rows, self.kind, totals)
        for i in range(rows.n, padded(rows.n, PAD)):
            for a in range(n + n * (n + 1) // 2):  # the curvatures follow the scores
                rows.score[a * BLOCK + i] = 0
        for a in range(n):
            score = rows.score + a * BLOCK
            if self.kind == NO_CURVATURE or self.maps[a].constant:
                add_transposed(block, score, sums + a * n_stored)
            for b in range(a + 1 if self.kind != NO_CURVATURE else 0):
                curvature = rows.curvature + pair * BLOCK
                if self.needs_gram(a, b):
                    add_gram(block, curvature, sums + self.pair_start[pair],
                             score if a == b else NULL, sums + a * n_stored)
                else:
                    add_transposed(block, curvature, sums + self.pair_start[pair])
                pair += 1


cdef class RowSource(Source):
    """With `every` above 1, a sample of the blocks stands in for them all."""

    cdef Parameters parameters
    cdef Response response
    cdef Pass rows
    cdef Py_ssize_t every
    cdef double ridge  # keeps a sample's estimates finite; zero for the whole data
    cdef double factor_cost  # in cycles: what a curvature costs, however few the rows
    cdef bint fixed_information  # the expected curvature does not depend on the parameters
    cdef void* holds_information  # the sums that then have it already
    cdef bint has_checksum, needs_checksum
    cdef uint64_t checksum  # of X and the offsets, from the first pass over all rows

    def __cinit__(self, Parameters parameters not None, Response response not None, *_):
        cdef Likelihood likelihood = response.likelihood
        if (parameters.design.n_rows != response.n_rows
                or parameters.n_predictors != likelihood.n_predictors):
            raise ValueError("the design and the response do not belong together")
        self.parameters, self.response, self.every = parameters, response, 1
        self.rows = Pass(parameters, response)
        self.size, self.n_coupled = parameters.size, parameters.n_coupled
        self.n_rows = response.n_rows
        self.scale = parameters.scale if likelihood.unit_free else NULL
        self.canonical, self.quadratic = likelihood.canonical, likelihood.quadratic
        self.fixed_information = likelihood.fixed_information
        self.reported = OBSERVED if likelihood.reports_observed else EXPECTED
        cdef double q = self.n_coupled, n_diagonal = self.size - q
        # The cross block is assembled whole, and then multiplied: whole, or where it is sparse,
        # about one entry for each row at 8 times the price. Products take 1/30 of a cycle.
        cdef double n_crossed = min(n_diagonal * q, 8 * self.n_rows)
        self.factor_cost = q**3 / 30 + 12 * n_diagonal * q + n_crossed * q / 30
        self.curvature_cost = ((self.row_cost(True) * self.n_rows + self.factor_cost)
                               / (self.row_cost(False) * self.n_rows + q * q + n_crossed))

    cdef double row_cost(self, bint with_curvature) noexcept nogil:
        cdef Py_ssize_t a, n_varying = 0
        cdef double plain = self.parameters.design.row_cost(False)
        cdef double gram = self.parameters.design.row_cost(True) - plain
        for a in range(self.parameters.n_predictors):
            n_varying += not self.parameters.maps[a].constant
        return (plain * self.parameters.n_predictors + 10 * (self.parameters.n_predictors > 1)
                + with_curvature * gram * (n_varying * (n_varying + 1) // 2))

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        cdef const Map* maps = self.parameters.maps
        cdef Py_ssize_t a, n = self.parameters.n_predictors, n_stored = self.rows.layout.n_stored
        for a in range(n):
            expand(&maps[a], n_stored, beta, self.rows.coefficients + a * n_stored)
        if kind == EXPECTED and self.holds_information == <void*>sums:
            kind = NO_CURVATURE
        elif kind != NO_CURVATURE:
            self.holds_information = (<void*>sums if self.fixed_information and kind != OBSERVED
                                      and self.every == 1 else NULL)
        # A pass that reads the columns anyway takes the checksum.
        self.rows.with_checksum = self.every == 1 and not self.has_checksum and (
            kind != NO_CURVATURE or self.needs_checksum)
        self.rows.run(kind, self.every, self.row_cost(kind != NO_CURVATURE))
        sums.totals = self.rows.chunk_totals[0]
        if self.rows.with_checksum:
            self.checksum, self.has_checksum = sums.totals.checksum, True
        if self.every > 1:
            self.scale_up(sums)
        memset(sums.gradient, 0, self.size * sizeof(double))
        for a in range(n):
            collect(&maps[a], n_stored, self.rows.chunk_sums[0] + a * n_stored, sums.gradient, 1)
        if kind != NO_CURVATURE:
            self.assemble(sums)
        if self.ridge:
            self.add_ridge(beta, kind, sums)
        return 0

    cdef void scale_up(self, Sums sums) noexcept nogil:
        cdef double factor = self.n_rows / (self.rows.n_blocks * BLOCK)
        add_scaled(self.rows.chunk_sums[0], factor - 1, self.rows.chunk_sums[0], self.rows.n_sums)
        sums.totals.deviance *= factor
        sums.totals.remainder *= factor
        sums.totals.penalty *= factor

    cdef void add_ridge(self, const double* beta, Curvature kind, Sums sums) noexcept nogil:
        cdef Py_ssize_t m
        cdef double strength
        for m in range(self.size):
            if m == self.parameters.maps[self.parameters.predictor[m]].intercept:
                continue
            strength = self.ridge * self.parameters.scale[m] ** 2
            sums.totals.penalty += strength * beta[m] * beta[m]
            sums.gradient[m] -= strength * beta[m]
            if kind != NO_CURVATURE:
                sums.diagonal[m] += strength
                if m < self.n_coupled:
                    sums.matrix[m * sums.stride + m] += strength

    cdef void assemble(self, Sums sums) noexcept nogil:
        """M' (Z'WZ) M for every pair of predictors, built as a half plus its transpose."""
        cdef const Map* maps = self.parameters.maps
        cdef const double* pair_sums
        cdef double* matrix = sums.matrix
        cdef Py_ssize_t a, b, m, k, pair = 0, stride = sums.stride
        cdef Py_ssize_t n_stored = self.rows.layout.n_stored
        memset(matrix, 0, self.size * stride * sizeof(double))
        memset(sums.diagonal, 0, self.size * sizeof(double))
        for a in range(self.parameters.n_predictors):
            for b in range(a + 1):
                pair_sums = self.rows.chunk_sums[0] + self.rows.pair_start[pair]
                pair += 1
                if self.rows.needs_gram(a, b):
                    self.parameters.add_half_gram(&maps[a], &maps[b], pair_sums, matrix, stride,
                                                  sums.diagonal)
                    if a != b:
                        self.parameters.add_half_gram(&maps[b], &maps[a], pair_sums, matrix,
                                                      stride, sums.diagonal)
                elif a == b:
                    matrix[maps[a].intercept * (stride + 1)] += 0.5 * pair_sums[0]
                elif maps[a].constant:
                    collect(&maps[b], n_stored, pair_sums, matrix + maps[a].intercept, stride)
                else:
                    collect(&maps[a], n_stored, pair_sums, matrix + maps[b].intercept, stride)
        for m in range(self.n_coupled):
            for k in range(m + 1):
                matrix[m * stride + k] += matrix[k * stride + m]
            sums.diagonal[m] = matrix[m * stride + m]
