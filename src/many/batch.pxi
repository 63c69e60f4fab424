# Many small fits, shared out among threads. A fit that shows any trouble is left unmarked, for
# the ordinary path to diagnose.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy

from numeric.elementary cimport exp

cdef enum:  # the columns of `figures`
    DEVIANCE, PEARSON, LOGLIK, THETA, N_FRACTIONAL, N_FIGURES

cdef struct Vectors:  # a column for each fit, or with a step of 0 one for all
    Column first
    Py_ssize_t step


cdef class Worker:
    """What one thread needs.

    To estimate theta, `plain` is the Poisson model, `joint` has log theta as a second predictor,
    and `fixed` is the negative binomial at a given theta. With `thetas`, `plain` is a negative
    binomial that takes each fit's theta from there, and tries its row of `starts` first.
    """

    cdef Refit plain, joint, fixed
    cdef GlmLikelihood at_theta
    cdef Py_ssize_t most_rows
    cdef double* vectors
    cdef double* point
    cdef const double[::1] log_thetas
    cdef const double[::1] thetas
    cdef const double[:, ::1] starts
    cdef Arena arena

    def __cinit__(self, Py_ssize_t most_rows, Refit plain not None, Refit joint=None,
                  Refit fixed=None, log_thetas=None, thetas=None, starts=None):
        self.most_rows, self.plain, self.joint, self.fixed = most_rows, plain, joint, fixed
        self.arena = Arena()
        self.vectors = self.arena.doubles(4 * most_rows)
        self.point = self.arena.doubles(plain.size + 1)
        self.at_theta = (plain if fixed is None else fixed).fit.response.likelihood
        self.log_thetas, self.thetas, self.starts = log_thetas, thetas, starts

    cdef int run(self, const Sample* sample, double* beta, double* variances,
                 double* figures) except -1 nogil:
        """Returns whether it has filled in the answer."""
        if self.thetas is not None:
            self.at_theta.shape = self.thetas[sample.fit]
        if not (self.plain.point_at(sample)
                and (self.starts is not None and self.plain.resume(&self.starts[sample.fit, 0])
                     or self.plain.solve())
                and sample.n > self.plain.size - self.plain.step.n_empty):
            return False
        self.report(self.plain, beta, variances, figures)
        figures[LOGLIK], figures[THETA] = self.plain.loglik(), NAN
        figures[N_FRACTIONAL] = self.plain.fit.response.survey.n_fractional
        if self.joint is None:
            return True
        self.joint.point_at(sample)
        if not (self.joint.solve() and self.joint.loglik() >= figures[LOGLIK]):
            figures[THETA] = INFINITY
            return self.is_poisson_best(figures[DEVIANCE])
        figures[LOGLIK] = self.joint.loglik()
        figures[THETA] = self.at_theta.shape = exp(self.joint.beta[self.plain.size])
        self.fixed.point_at(sample)
        if not self.fixed.solve_from(self.joint.beta, self.plain.step.n_empty):
            return False
        self.report(self.fixed, beta, variances, figures)
        return True

    cdef int is_poisson_best(self, double deviance) except -1 nogil:
        """Whether no theta improves on the Poisson at its means."""
        cdef Py_ssize_t k, size = self.plain.size
        memcpy(self.point, self.plain.beta, size * sizeof(double))
        for k in range(self.log_thetas.shape[0]):
            self.point[size] = self.log_thetas[k]
            self.joint.stand_at(self.point)
            self.joint.fit.newton.evaluate(NO_CURVATURE)
            if not self.joint.fit.newton.objective() >= deviance * (1 - 1e-12):
                return False
        return True

    cdef void report(self, Refit refit, double* beta, double* variances,
                     double* figures) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(refit.size):
            variances[m] = refit.variances[m]
            beta[m] = NAN if isnan(variances[m]) else refit.beta[m]
        figures[DEVIANCE] = max(refit.fit.newton.sums.totals.deviance, 0)
        figures[PEARSON] = refit.fit.newton.sums.totals.pearson

    cdef Column gather(self, Py_ssize_t slot, const Vectors* vectors, Py_ssize_t fit,
                       const Sample* sample) noexcept nogil:
        """A copy, since a column of a wide matrix takes a cache line for every row."""
        cdef Column column = vectors.first
        cdef double* copy = self.vectors + slot * self.most_rows
        if column.storage == ABSENT:
            return column
        column.data += fit * vectors.step
        read_column(&column, sample.first, sample.n, 0, copy)
        return Column(<const char*>copy, sizeof(double), FLOAT64)


@cython.final
cdef class Batch(Task):
    """Fit k has `counts[k]` rows from `firsts[k]` on; with a count of 0 it is passed over.

    `vectors` holds y, weights, trials and offset: each None, a vector, or a column for each fit.
    The results go to a row each of `beta`, `variances` and `figures`, and `done` marks them.
    """

    cdef list keep_alive
    cdef void** workers
    cdef Vectors vectors[4]
    cdef const Py_ssize_t[::1] firsts
    cdef const Py_ssize_t[::1] counts
    cdef double[:, ::1] beta
    cdef double[:, ::1] variances
    cdef double[:, ::1] figures
    cdef unsigned char[::1] done
    cdef Py_ssize_t start, stop, per_chunk
    cdef Pool pool
    cdef Arena arena

    def __cinit__(self, list workers not None, Pool pool not None, tuple vectors not None,
                  firsts, counts, beta, variances, figures, done):
        cdef Worker worker = workers[0]
        cdef Py_ssize_t k, n_rows = worker.plain.n_all_rows, n_fits = len(done)
        cdef cnp.ndarray array
        self.pool, self.arena, self.keep_alive = pool, Arena(), list(workers)
        self.firsts, self.counts, self.done = firsts, counts, done
        self.beta, self.variances, self.figures = beta, variances, figures
        if not (firsts.shape == counts.shape == (n_fits,) and figures.shape == (n_fits, N_FIGURES)
                and beta.shape == variances.shape == (n_fits, worker.plain.size)
                and firsts.min() >= 0 and (firsts + counts).max() <= n_rows
                and counts.max() <= worker.most_rows):
            raise ValueError("the fits do not match the design or the results")
        self.workers = <void**>self.arena.allocate(pool.n_threads * sizeof(void*))
        for k in range(pool.n_threads):
            self.workers[k] = <void*><Worker?>workers[k]
        for k in range(4):
            self.vectors[k].first = column_of(vectors[k], n_rows, self.keep_alive)
            if vectors[k] is not None and vectors[k].ndim == 2:
                array = self.keep_alive[len(self.keep_alive) - 1]
                if cnp.PyArray_DIM(array, 1) != n_fits:
                    raise ValueError(f"expected {n_fits} columns")
                self.vectors[k].step = cnp.PyArray_STRIDE(array, 1)

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        self.start, self.stop = max(start, 0), min(stop, self.done.shape[0])
        self.per_chunk = max(1, (self.stop - self.start) // (32 * self.pool.n_threads))
        with nogil:
            self.pool.run(self, (self.stop - self.start + self.per_chunk - 1) // self.per_chunk)

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Py_ssize_t k, first = self.start + chunk * self.per_chunk
        for k in range(first, min(first + self.per_chunk, self.stop)):
            if self.counts[k] > 0 and not self.pool.should_stop(worker):
                self.run_fit(<Worker>self.workers[worker], k)
        return 0

    cdef int run_fit(self, Worker worker, Py_ssize_t k) except -1 nogil:
        cdef Sample sample
        sample.fit, sample.first, sample.n = k, self.firsts[k], self.counts[k]
        sample.y = worker.gather(0, &self.vectors[0], k, &sample)
        sample.weights = worker.gather(1, &self.vectors[1], k, &sample)
        sample.trials = worker.gather(2, &self.vectors[2], k, &sample)
        sample.offset = worker.gather(3, &self.vectors[3], k, &sample)
        self.done[k] = worker.run(&sample, &self.beta[k, 0], &self.variances[k, 0],
                                  &self.figures[k, 0])
        return 0
