# Likelihoods with several linear predictors. Each is one row function, for rows of weight 1.

cimport numpy as cnp
from libc.math cimport fabs
from libc.string cimport memcpy


cdef inline double* score_of(const Rows* rows, Py_ssize_t a) noexcept nogil:
    return rows.score + a * BLOCK


cdef inline double* curvature_of(const Rows* rows, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """For a >= b."""
    return rows.curvature + (a * (a + 1) // 2 + b) * BLOCK


cdef class JointLikelihood(Likelihood):
    """Minus twice a row's log-likelihood is `deviance` + `remainder` less its survey constant.

    Where the expected curvature has no closed form, any positive definite one stands in for it.
    """

    cdef void find_rows(self, Rows* rows, bint observed) noexcept nogil:
        """Fill in deviance, remainder, score and curvature."""

    cdef void evaluate(self, Rows* rows, Curvature kind, Totals* totals) noexcept nogil:
        cdef double sizes[BLOCK]
        cdef const double* weight = rows.weight
        cdef const double* eta
        cdef double* values
        cdef Py_ssize_t a, i, n = rows.n, k = self.n_predictors
        self.find_rows(rows, kind == OBSERVED)
        totals.deviance += weighted_sum(rows.deviance, rows)
        totals.remainder += weighted_sum(rows.remainder, rows)
        for a in range(k):
            values, eta = curvature_of(rows, a, a), rows.eta + a * BLOCK
            for i in range(n):
                sizes[i] = fabs(values[i]) * (eta[i] * eta[i] + (self.unit_free or a > 0))
            totals.resolution += weighted_sum(sizes, rows)
        for a in range(k + k * (k + 1) // 2):  # the curvatures follow the scores
            values = score_of(rows, a)
            for i in range(n):
                values[i] *= weight[i]

    def row_terms(self, y, etas, bint observed=True):
        """For rows of weight 1: deviance, remainder, the scores, then the curvatures a >= b.

        `etas` has a row for each predictor, and a shape parameter must be the same throughout.
        """
        cdef cnp.ndarray response = contiguous(y), predictors = contiguous(etas)
        cdef Py_ssize_t a, first, k = self.n_predictors, size = cnp.PyArray_SIZE(response)
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = 2 + k + k * (k + 1) // 2, size
        if cnp.PyArray_SIZE(predictors) != k * size:
            raise ValueError(f"expected {k} predictors for each of {size} rows")
        cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef const double* ys = doubles_of(response)
        cdef const double* inputs = doubles_of(predictors)
        cdef double* out = doubles_of(result)
        cdef Arena arena = Arena()
        cdef Rows rows
        prepare_rows(&rows, k, arena)
        with nogil:
            for first from 0 <= first < size by BLOCK:
                rows.n = min(BLOCK, size - first)
                memcpy(rows.y, ys + first, rows.n * sizeof(double))
                for a in range(k):
                    memcpy(rows.eta + a * BLOCK, inputs + a * size + first, rows.n * sizeof(double))
                self.find_rows(&rows, observed)
                for a in range(shape[0]):
                    memcpy(out + a * size + first, rows.deviance + a * BLOCK,
                           rows.n * sizeof(double))
        return result
