# The multinomial logit: y is a class from 0, the reference, and predictor a belongs to class a + 1.

cimport cython
cimport numpy as cnp

from numeric.elementary cimport exp, log1p


@cython.final
cdef class MultinomialLikelihood(JointLikelihood):
    """`starts` has a first guess of each predictor."""

    cdef cnp.ndarray starts
    cdef const double* start_values

    def __cinit__(self, starts):
        self.starts = contiguous(starts)
        self.start_values, self.n_predictors = doubles_of(self.starts), len(starts)
        self.unit_free = self.canonical = True

    cdef void find_rows(self, Rows* rows, bint observed) noexcept nogil:
        # `others` sums the odds of all classes but the likeliest, so that 1 - p keeps its digits.
        cdef double top[BLOCK]
        cdef double likeliest[BLOCK]
        cdef double others[BLOCK]
        cdef double own[BLOCK]
        cdef double inverse[BLOCK]
        cdef const double* y = rows.y
        cdef const double* eta
        cdef const double* earlier
        cdef double* p
        cdef double* out
        cdef double label, rest
        cdef Py_ssize_t a, b, i, n = rows.n, k = self.n_predictors
        for i in range(n):
            top[i] = likeliest[i] = own[i] = 0
        for a in range(k):
            eta, label = rows.eta + a * BLOCK, a + 1
            for i in range(n):
                likeliest[i] = label if eta[i] > top[i] else likeliest[i]
                top[i] = eta[i] if eta[i] > top[i] else top[i]
                own[i] = eta[i] if y[i] == label else own[i]
        for i in range(n):
            others[i] = exp(-top[i]) if likeliest[i] != 0 else 0
        for a in range(k):
            eta, p, label = rows.eta + a * BLOCK, score_of(rows, a), a + 1
            for i in range(n):
                p[i] = exp(eta[i] - top[i])
                others[i] += p[i] if likeliest[i] != label else 0
        out = rows.deviance
        for i in range(n):
            inverse[i] = 1 / (1 + others[i])
            out[i], out[BLOCK + i] = 2 * (top[i] - own[i] + log1p(others[i])), 0
        for a in range(k):
            p = score_of(rows, a)
            for i in range(n):
                p[i] *= inverse[i]
            for b in range(a):
                earlier, out = score_of(rows, b), curvature_of(rows, a, b)
                for i in range(n):
                    out[i] = -p[i] * earlier[i]
        for a in range(k):
            p, out, label = score_of(rows, a), curvature_of(rows, a, a), a + 1
            for i in range(n):
                rest = others[i] * inverse[i] if likeliest[i] == label else 1 - p[i]
                out[i], p[i] = p[i] * rest, (rest if y[i] == label else -p[i])

    cdef double constant_start(self, Py_ssize_t predictor) noexcept nogil:
        return self.start_values[predictor]
