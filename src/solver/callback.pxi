# The source for rows that lie elsewhere, in partitions. A worker sums over one partition with an
# ordinary RowSource, and the driver calls back into Python for the total.
#
# Sums can be added only if every partition has the same order of parameters, the same shifts and
# a likelihood that has learnt from the whole response.

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy

from numeric.products cimport PAD, padded


def column_spreads(Parameters parameters not None):
    """The shift and the scale that these rows give each parameter's column."""
    return parameters.reordered(parameters.shift), parameters.reordered(parameters.scale)


def add_surveys(Survey survey, Survey more):
    add_survey(&survey, &more)
    return survey


def join_whole(Parameters parameters not None, Response response not None, shifts, scales,
               Survey survey):
    """Give some rows the shifts, the scales and the survey of all."""
    cdef Layout* layout = &parameters.design.layout
    cdef const Map* map
    cdef Py_ssize_t a, j, m
    for m in range(parameters.size):
        parameters.shift[parameters.position[m]] = shifts[m]
        parameters.scale[parameters.position[m]] = scales[m]
    for a in range(parameters.n_predictors):
        map = &parameters.maps[a]
        for j in range(1, layout.n_dense):
            if map.starts[j] < map.starts[j + 1]:
                layout.shift[j] = parameters.shift[map.parameters[map.starts[j]]]
    response.survey = survey
    response.likelihood.learn(&response.survey)


cdef Py_ssize_t count_sums(Sums sums, Curvature kind) noexcept:
    """The gradient, the diagonal and the matrix lie one after the other."""
    if kind == NO_CURVATURE:
        return sums.size
    return 2 * padded(sums.size, PAD) + sums.size * sums.stride


def partition_sums(Parameters parameters, Response response, beta, Curvature kind):
    """The totals, and the other sums as one vector. `beta` is in the solver's terms."""
    cdef RowSource source = RowSource(parameters, response)
    cdef Sums sums = Sums(source.size, source.n_coupled)
    cdef cnp.ndarray values = contiguous(beta), result = new_vector(count_sums(sums, kind))
    cdef const double* coefficients = doubles_of(values)
    if cnp.PyArray_SIZE(values) != source.size:
        raise ValueError(f"expected {source.size} coefficients")
    source.has_checksum = True
    with nogil:
        source.evaluate(coefficients, kind, sums)
    memcpy(doubles_of(result), sums.gradient, len(result) * sizeof(double))
    return sums.totals, result


@cython.final
cdef class CallbackSource(RowSource):
    """Its own few rows only describe the model. `add_up(beta, kind)` totals `partition_sums`."""

    cdef object add_up

    def __init__(self, parameters, response, double n_rows, add_up):
        self.n_rows, self.add_up = n_rows, add_up
        self.curvature_cost = 1  # reading the rows costs more, so every pass should count

    cdef int evaluate(self, const double* beta, Curvature kind, Sums sums) except -1 nogil:
        with gil:
            self.call_back(beta, kind, sums)
        return 0

    cdef int call_back(self, const double* beta, Curvature kind, Sums sums) except -1:
        cdef cnp.ndarray values = new_vector(self.size)
        memcpy(doubles_of(values), beta, self.size * sizeof(double))
        sums.totals, added = self.add_up(values, <int>kind)
        values = contiguous(added)
        if cnp.PyArray_SIZE(values) != count_sums(sums, kind):
            raise ValueError("the sums belong to another layout")
        memcpy(sums.gradient, doubles_of(values), cnp.PyArray_NBYTES(values))
        return 0
