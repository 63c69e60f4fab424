# A likelihood whose link or variance is Python code, called for each block of rows.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy


cdef cnp.ndarray copy_of(const double* values, Py_ssize_t n):
    cdef cnp.ndarray result = new_vector(n)
    memcpy(doubles_of(result), values, n * sizeof(double))
    return result


@cython.final
cdef class CustomLikelihood(Likelihood):
    """`functions` is a `glmfast.families.custom.RowFunctions`; `known` surveys the response.

    The first exception is kept, makes every row infeasible, and is raised at the end of the pass.
    """

    cdef object functions, error
    cdef GlmLikelihood known
    cdef readonly double lower, upper, unit, constant_predictor
    cdef readonly bint is_unbounded
    cdef public double floor

    def __cinit__(self, functions, GlmLikelihood known not None):
        self.functions, self.known, self.n_predictors = functions, known, 1
        self.lower, self.upper, self.is_unbounded, self.unit = -INFINITY, INFINITY, True, 1

    cdef int check(self) except -1 nogil:
        if self.error is not None:
            with gil:
                raise self.error
        return 0

    cdef void evaluate(self, Rows* rows, Curvature kind, Totals* totals) noexcept nogil:
        cdef double terms[5 * BLOCK]  # deviance, score, expected, observed, Pearson
        cdef double sizes[BLOCK]
        cdef const double* curvature = &terms[(3 if kind == OBSERVED else 2) * BLOCK]
        cdef Py_ssize_t i
        if not self.find_terms(rows, kind == WORKING, terms):
            totals.deviance = INFINITY
            return
        for i in range(rows.n):
            rows.score[i] = rows.weight[i] * terms[BLOCK + i]
            rows.curvature[i] = rows.weight[i] * curvature[i] + self.floor
            sizes[i] = terms[2 * BLOCK + i] * (rows.eta[i] * rows.eta[i] + self.unit * self.unit)
        totals.resolution += weighted_sum(sizes, rows)
        totals.deviance += weighted_sum(terms, rows)
        totals.pearson += weighted_sum(&terms[4 * BLOCK], rows)

    cdef bint find_terms(self, const Rows* rows, bint working, double* out) noexcept with gil:
        cdef const double[:, ::1] terms
        cdef Py_ssize_t k
        if self.error is None:
            try:
                find = self.functions.working_terms if working else self.functions.solver_terms
                terms = find(copy_of(rows.y, rows.n), copy_of(rows.eta, rows.n))
                for k in range(5):
                    memcpy(out + k * BLOCK, &terms[k, 0], rows.n * sizeof(double))
            except BaseException as error:
                self.keep(error)
        return self.error is None

    cdef void keep(self, error) noexcept:
        if self.error is None:
            self.error = error

    cdef void survey(self, const Rows* rows, Survey* survey) noexcept nogil:
        cdef double n_outside = survey.n_outside
        self.known.survey(rows, survey)
        with gil:
            try:
                n_outside += self.functions.count_outside(copy_of(rows.y, rows.n))
                survey.n_outside = n_outside
            except BaseException as error:
                self.keep(error)

    cdef void learn(self, const Survey* survey) noexcept nogil:
        self.known.learn(survey)
        with gil:
            try:
                self.constant_predictor, self.unit = self.functions.start_at(
                    self.known.inner_mean())
            except BaseException as error:
                self.keep(error)

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        return self.constant_predictor
