# The response with its weights and offsets, and the survey of it that precedes a fit.

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from numeric.elementary cimport exp, log
from numeric.products cimport PAD, dot, padded, total


@cython.final
cdef class Response(Task):
    """`weights` multiply each row's log-likelihood; `offsets` has one entry for each predictor."""

    cdef readonly Likelihood likelihood
    cdef readonly Py_ssize_t n_rows
    cdef readonly Survey survey
    cdef Column y, weights, trials
    cdef Column* offsets
    cdef Pool pool
    cdef Py_ssize_t n_chunks
    cdef Py_ssize_t first_row  # of a partition, so that fingerprints add up to the whole's
    cdef Survey* chunk_surveys
    cdef Arena arena
    cdef list keep_alive

    def __cinit__(self, Likelihood likelihood not None, y, weights, trials, tuple offsets,
                  Pool pool not None, Py_ssize_t first_row=0):
        cdef Py_ssize_t k
        self.first_row = first_row
        self.likelihood, self.pool, self.n_rows = likelihood, pool, len(y)
        self.arena, self.keep_alive = Arena(), []
        self.y = column_of(y, self.n_rows, self.keep_alive)
        self.weights = column_of(weights, self.n_rows, self.keep_alive)
        self.trials = column_of(trials, self.n_rows, self.keep_alive)
        self.offsets = <Column*>self.arena.allocate(likelihood.n_predictors * sizeof(Column))
        for k in range(likelihood.n_predictors):
            self.offsets[k] = column_of(offsets[k], self.n_rows, self.keep_alive)
        self.n_chunks = count_chunks(3.0 * self.n_rows, 0)
        self.chunk_surveys = <Survey*>self.arena.allocate(self.n_chunks * sizeof(Survey))
        with nogil:
            pool.run(self, self.n_chunks)
        for k in range(self.n_chunks):
            add_survey(&self.survey, &self.chunk_surveys[k])
        likelihood.learn(&self.survey)

    cdef void read(self, Py_ssize_t first, Rows* rows, Py_ssize_t n_predictors) noexcept nogil:
        """Leaves the offsets in `eta`, and zero weights in the padding."""
        cdef Py_ssize_t i, a, n = min(BLOCK, self.n_rows - first)
        if n != rows.n:
            for i in range(BLOCK):
                rows.weight[i], rows.trials[i], rows.y[i] = i < n, 1, 0
        rows.n = n
        read_column(&self.y, first, n, 0, rows.y)
        read_column(&self.weights, first, n, 0, rows.weight)
        for a in range(n_predictors):
            if self.offsets[a].storage == ABSENT or n < BLOCK:
                memset(rows.eta + a * BLOCK, 0, BLOCK * sizeof(double))
            read_column(&self.offsets[a], first, n, 0, rows.eta + a * BLOCK)

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        """An intercept that makes up for the offset; exact for a Poisson model of rates."""
        cdef double eta = self.likelihood.constant_start(predictor)
        if predictor > 0:
            return eta
        if 0 < self.survey.exposure < INFINITY:
            return eta - log(self.survey.exposure / self.survey.weight)
        return eta - self.survey.offset / self.survey.weight

    cdef bint has_known_constant(self) noexcept nogil:
        """Whether `constant_start` is the maximum of the intercept alone."""
        return self.likelihood.n_predictors == 1 and (
            self.offsets[0].storage == ABSENT
            or self.likelihood.multiplicative and self.likelihood.canonical)

    cdef bint has_two_outcomes(self) noexcept nogil:
        return self.survey.n_binary == self.n_rows >= PAD and self.offsets[0].storage == ABSENT

    cdef inline void fetch(self, Py_ssize_t first) noexcept nogil:
        fetch_column(&self.y, first)
        fetch_column(&self.weights, first)
        fetch_column(&self.offsets[0], first)

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef double space[ROW_VECTORS * BLOCK]
        cdef uint64_t keys[BLOCK]
        cdef Rows rows = rows_in(space, 1)
        cdef double* sizes = rows.score
        cdef Survey survey = self.chunk_surveys[chunk]
        cdef Py_ssize_t i, block, n_blocks = count_blocks(self.n_rows)
        for block in range(chunk * n_blocks // self.n_chunks,
                           (chunk + 1) * n_blocks // self.n_chunks):
            self.read(block * BLOCK, &rows, 1)
            self.fetch((block + 2) * BLOCK)
            read_column(&self.trials, block * BLOCK, rows.n, 0, rows.trials)
            survey.weight += total(rows.weight, rows.n)
            survey.y += dot(rows.y, rows.weight, rows.n)
            survey.offset += dot(rows.eta, rows.weight, rows.n)
            for i in range(padded(rows.n, PAD)):
                sizes[i] = fabs(rows.y[i])
            survey.y_size += dot(sizes, rows.weight, rows.n)
            if self.likelihood.multiplicative and self.offsets[0].storage != ABSENT:
                for i in range(padded(rows.n, PAD)):
                    sizes[i] = exp(rows.eta[i])
                survey.exposure += dot(sizes, rows.weight, rows.n)
            for i in range(rows.n):
                rows.y[i] += 0.0  # -0.0 is the same response as 0.0
            make_row_keys(self.first_row + block * BLOCK, rows.n, keys)
            survey.fingerprint += (hash_values(rows.y, keys, rows.n, 0)
                                   + hash_values(rows.weight, keys, rows.n, 1))
            self.likelihood.survey(&rows, &survey)
        self.chunk_surveys[chunk] = survey
        return 0
