# The row functions on whole arrays, for the Python family objects and for residuals.

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy

from numeric.elementary cimport arccot, exp, expm1, log, log1p, mills_ratio

ROW_TERMS = ("mu", "slope", "turn", "deviance", "score", "expected", "observed", "pearson")


cdef cnp.ndarray like(cnp.ndarray array):
    return cnp.PyArray_EMPTY(cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), cnp.NPY_DOUBLE, 0)


def link_function(str link, mu):
    cdef cnp.ndarray values = contiguous(mu), eta = like(values)
    find_predictors(LINKS.index(link), doubles_of(values), cnp.PyArray_SIZE(values),
                    doubles_of(eta))
    return eta


def variance_function(str family, double shape, mu):
    cdef cnp.ndarray values = contiguous(mu), result = like(values)
    cdef Family kind = FAMILIES.index(family)
    cdef const double* means = doubles_of(values)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(values)):
        doubles_of(result)[i] = variance(kind, shape, means[i])
    return result


@cython.final
cdef class RowTerm(Task):
    cdef Family family
    cdef Link link
    cdef double shape
    cdef Py_ssize_t term, size, n_chunks
    cdef const double* eta
    cdef const double* y
    cdef double* out

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Py_ssize_t block, first, n, term = self.term, n_blocks = count_blocks(self.size)
        cdef Means means
        cdef Terms terms
        cdef double pearson[BLOCK]
        cdef const double* source = (
            &means.mu[0] if term == 0 else &means.slope[0] if term == 1
            else &means.turn[0] if term == 2 else &terms.deviance[0] if term == 3
            else &terms.score[0] if term == 4 else &terms.expected[0] if term == 5
            else &terms.observed[0] if term == 6 else &pearson[0]
        )
        for block in range(chunk * n_blocks // self.n_chunks,
                           (chunk + 1) * n_blocks // self.n_chunks):
            first = block * BLOCK
            n = min(BLOCK, self.size - first)
            if term < 3:
                find_means(self.link, self.eta + first, n, &means)
            else:
                find_terms(self.family, self.link, self.shape, self.y + first, self.eta + first, n,
                           &means, &terms)
            if source == &pearson[0]:
                find_pearson_terms(self.family, &terms, n, pearson)
            memcpy(self.out + first, source, n * sizeof(double))
        return 0


def row_term(str name, str family, str link, eta, y=None, double shape=0, Pool pool=None):
    """One of ROW_TERMS for rows of weight 1; the first three need no response."""
    cdef cnp.ndarray predictors = contiguous(eta), result = like(predictors)
    cdef cnp.ndarray response = predictors if y is None else contiguous(y)
    cdef RowTerm task = RowTerm()
    task.family, task.link, task.shape = FAMILIES.index(family), LINKS.index(link), shape
    task.term, task.size = ROW_TERMS.index(name), cnp.PyArray_SIZE(predictors)
    task.eta, task.y, task.out = doubles_of(predictors), doubles_of(response), doubles_of(result)
    task.n_chunks = 1 if pool is None else count_chunks(4.0 * task.size, 0)
    if cnp.PyArray_SIZE(response) != task.size:
        raise ValueError("y and eta differ in length")
    with nogil:
        if task.n_chunks == 1:
            task.run_chunk(0, 0)
        else:
            pool.run(task, task.n_chunks)
    return result


def elementary_function(str name, x):
    """The kernel's own elementary functions, so that their accuracy can be tested."""
    cdef cnp.ndarray values = contiguous(x), result = like(values)
    cdef Py_ssize_t i, k = ("exp", "expm1", "log", "log1p", "arccot", "mills_ratio").index(name)
    cdef double v
    for i in range(cnp.PyArray_SIZE(values)):
        v = doubles_of(values)[i]
        doubles_of(result)[i] = (exp(v) if k == 0 else expm1(v) if k == 1 else log(v) if k == 2
                                 else log1p(v) if k == 3 else arccot(v) if k == 4
                                 else mills_ratio(v))
    return result


def count_log_probability(counts):
    """k log k - k - lgamma(k + 1), without cancelling."""
    cdef cnp.ndarray values = contiguous(counts), result = like(values)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(values)):
        doubles_of(result)[i] = exact_count_fit(doubles_of(values)[i])
    return result[()]


def support_function(str family, y):
    cdef cnp.ndarray values = contiguous(y)
    cdef cnp.ndarray result = new_vector(cnp.PyArray_SIZE(values), cnp.NPY_BOOL)
    cdef Family kind = FAMILIES.index(family)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(values)):
        cnp.PyArray_BYTES(result)[i] = in_support(kind, doubles_of(values)[i])
    return result
