# Weighted least squares of many vectors on the same columns: the tool of the rank analysis.

cimport cython
cimport numpy as cnp


@cython.final
cdef class Projection:
    """Onto the columns that keep at least `threshold` of their square beside those before."""

    cdef Parameters parameters
    cdef Cholesky step
    cdef Newton newton
    cdef Pool pool
    cdef object weights
    cdef readonly cnp.ndarray left_out  # whether each column is
    cdef readonly cnp.ndarray squares  # of each column, weighted and less its shift
    cdef readonly cnp.ndarray shifts

    def __cinit__(self, Design design, weights, double threshold, Pool pool):
        self.parameters, self.weights, self.pool = Parameters(design), weights, pool
        self.step = Cholesky(design.n_columns, self.parameters.n_coupled, threshold, False, pool)
        cdef cnp.npy_intp n_rows = design.n_rows
        self.newton = Newton(self.source(cnp.PyArray_ZEROS(1, &n_rows, cnp.NPY_UINT8, 0)),
                             self.step)
        with nogil:
            self.newton.evaluate(EXPECTED)
            self.step.factor(self.newton.sums)
        self.left_out = self.parameters.reordered(self.step.inverse_pivot) == 0
        self.squares = self.parameters.reordered(self.step.curvature)
        self.shifts = self.parameters.reordered(self.parameters.shift)

    cdef RowSource source(self, y):
        cdef Response response = Response(GlmLikelihood("gaussian", "identity"), y, self.weights,
                                          None, (None,), self.pool)
        cdef RowSource source = RowSource(self.parameters, response)
        source.has_checksum = True
        return source

    def coefficients(self, y):
        self.newton.source = self.source(y)
        with nogil:
            self.newton.evaluate(NO_CURVATURE)
            self.step.solve(self.newton.sums.gradient)
        return self.parameters.written(self.newton.sums.gradient)

    def dependence(self, Py_ssize_t column):
        """The coefficients of a left-out column less its projection, without a pass."""
        cdef Sums sums = self.newton.sums
        if not 0 <= column < sums.size:
            raise ValueError(f"column {column} is outside the design")
        cdef Py_ssize_t k, m = self.parameters.position[column]
        for k in range(sums.size):
            sums.gradient[k] = (0 if m >= sums.n_coupled
                                else -sums.matrix[max(k, m) * sums.stride + min(k, m)])
        self.step.solve(sums.gradient)
        sums.gradient[m] = 1
        return self.parameters.written(sums.gradient)
