# The null model where its maximum is known: a constant that matches the mean of the response.

cimport cython
from libc.math cimport INFINITY, NAN

from numeric.products cimport PAD, padded, total

cdef struct ConstantSums:
    Totals totals
    double score
    double curvature


@cython.final
cdef class ConstantFit(Task):
    cdef Response response
    cdef double eta
    cdef Py_ssize_t n_chunks
    cdef ConstantSums sums[MOST_CHUNKS]

    cdef void add_rows(self, Rows* rows, ConstantSums* sums) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(rows.n):
            rows.eta[i] += self.eta
        self.response.likelihood.evaluate(rows, EXPECTED, &sums.totals)
        for i in range(rows.n, padded(rows.n, PAD)):
            rows.score[i] = rows.curvature[i] = 0
        sums.score += total(rows.score, rows.n)
        sums.curvature += total(rows.curvature, rows.n)

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef double space[ROW_VECTORS * BLOCK]
        cdef Rows rows = rows_in(space, 1)
        cdef ConstantSums sums = self.sums[chunk]
        cdef const Survey* survey = &self.response.survey
        cdef Py_ssize_t block, n_blocks = count_blocks(self.response.n_rows)
        if self.response.has_two_outcomes():  # which stand for all the rows
            self.response.read(0, &rows, 1)
            for block in range(PAD):
                rows.y[block], rows.weight[block] = block == 1, 0
            rows.n, rows.weight[0], rows.weight[1] = 2, survey.zeros, survey.y
            self.add_rows(&rows, &sums)
            n_blocks = 0
        for block in range(chunk * n_blocks // self.n_chunks,
                           (chunk + 1) * n_blocks // self.n_chunks):
            self.response.read(block * BLOCK, &rows, 1)
            self.response.fetch((block + 2) * BLOCK)
            self.add_rows(&rows, &sums)
        self.sums[chunk] = sums
        return 0


def constant_deviance(Response response not None):
    """Of the intercept alone, in one pass. NaN where that takes a fit."""
    if not response.has_known_constant():
        return NAN
    cdef ConstantFit fit = ConstantFit()
    cdef ConstantSums* sums = &fit.sums[0]
    cdef Py_ssize_t k
    fit.response, fit.eta = response, response.constant_start(0)
    fit.n_chunks = 1 if response.has_two_outcomes() else count_chunks(8.0 * response.n_rows, 0)
    with nogil:
        response.pool.run(fit, fit.n_chunks)
        response.likelihood.check()
    for k in range(1, fit.n_chunks):
        add_totals(&sums.totals, &fit.sums[k].totals)
        sums.score += fit.sums[k].score
        sums.curvature += fit.sums[k].curvature
    # The link may be unable to reach the mean.
    cdef bint is_maximum = sums.score / sums.curvature * sums.score < 1e-14 * sums.totals.deviance
    return (sums.totals.deviance if is_maximum and not sums.totals.n_near_bound
            and sums.totals.deviance < INFINITY else NAN)
