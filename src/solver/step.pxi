# From gradient and curvature to a step.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from numeric.products cimport PAD, TILE, add_scaled, add_strip, dot, padded


cdef class Step:
    cdef bint owns_penalty  # which the objective includes and the gradient leaves out

    cdef int factor(self, Sums sums) except -1 nogil:
        """Take in a curvature. Returns how many directions have too little of it to trust."""
        raise NotImplementedError

    cdef void solve(self, double* vector) noexcept nogil:
        """Replace a gradient, padded with zeros, by its step."""

    cdef double descend(self, const double* beta, Sums sums, double* direction) except? -1 nogil:
        """With a penalty, this stands in for `solve`. Returns the decrement."""
        raise NotImplementedError


@cython.final
cdef class Cholesky(Step):
    """H = [[A, C'], [C, D]] with D diagonal: eliminate D, and factor A - C' D^-1 C = L L'.

    A column whose pivot is under `threshold` times its own curvature is weak. It is left out, so
    that it gets no step, or with `lift` its pivot is raised to that bound.
    """

    cdef Py_ssize_t size, q, stride, n_diagonal, diagonal_stride
    cdef double threshold
    cdef bint lift
    cdef int n_weak
    cdef double* lower  # L, without its diagonal
    cdef double* inverse_pivot  # 1 / L[j, j], and D^-1/2 after the first q; 0 if left out
    cdef double* cross  # C' D^-1/2
    cdef double* curvature  # the diagonal of H
    cdef double* scratch
    cdef Pool pool
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled, double threshold, bint lift,
                  Pool pool not None):
        self.size, self.q, self.n_diagonal = size, n_coupled, size - n_coupled
        self.threshold, self.lift, self.pool, self.arena = threshold, lift, pool, Arena()
        self.stride = padded(n_coupled, PAD)
        self.diagonal_stride = padded(self.n_diagonal, PAD)
        cdef Py_ssize_t length = self.stride + self.diagonal_stride
        self.lower = self.arena.doubles((self.stride + 3) * length)
        self.cross = self.lower + self.stride * self.stride
        self.inverse_pivot = self.cross + self.stride * self.diagonal_stride
        self.curvature = self.inverse_pivot + length
        self.scratch = self.curvature + length

    cdef int factor(self, Sums sums) except -1 nogil:
        cdef Py_ssize_t i, j, panel, q = self.q, stride = self.stride
        cdef double* row
        cdef double pivot, bound
        cdef int n_weak = 0
        memcpy(self.curvature, sums.diagonal, self.size * sizeof(double))
        memcpy(self.lower, sums.matrix, q * stride * sizeof(double))
        for i in range(q, self.size):
            pivot = sums.diagonal[i]
            self.inverse_pivot[i] = 1 / sqrt(pivot) if 0 < pivot < INFINITY else 0
            n_weak += self.inverse_pivot[i] == 0
            for j in range(q):
                self.cross[j * self.diagonal_stride + i - q] = (sums.matrix[i * stride + j]
                                                                * self.inverse_pivot[i])
        for i from 0 <= i < (q if self.n_diagonal else 0) by TILE:
            self.pool.should_stop(0)
            add_strip(self.lower + i * stride, stride, -1, self.cross + i * self.diagonal_stride,
                      self.diagonal_stride, self.cross, self.diagonal_stride, i + TILE,
                      self.n_diagonal)
        for panel from 0 <= panel < q by PAD:
            self.subtract_earlier(self.lower + panel * stride, q - panel, 0, panel)
            for i in range(panel, min(panel + PAD, q)):
                row = self.lower + i * stride
                self.substitute(row, panel, i)
                pivot, bound = row[i], self.threshold * fabs(sums.diagonal[i])
                for j in range(panel, i):
                    pivot -= row[j] * row[j]
                memset(row + i, 0, (stride - i) * sizeof(double))
                if self.lift and fabs(pivot) <= bound and 0 < bound < INFINITY:
                    self.inverse_pivot[i] = 1 / sqrt(bound)
                else:
                    self.inverse_pivot[i] = 1 / sqrt(pivot) if bound < pivot < INFINITY else 0
                n_weak += self.inverse_pivot[i] == 0
            for i in range(panel + PAD, q):
                self.substitute(self.lower + i * stride, panel, panel + PAD)
        self.n_weak = n_weak
        return n_weak

    cdef int subtract_earlier(self, double* rows, Py_ssize_t n_rows, Py_ssize_t first,
                              Py_ssize_t panel) except -1 nogil:
        """The part of rows L^-T in a panel of PAD columns that comes from columns first:panel."""
        cdef Py_ssize_t i, stride = self.stride
        if panel > first:
            if n_rows * (panel - first) > 10000:
                self.pool.should_stop(0)
            for i from 0 <= i < n_rows by TILE:
                add_strip(rows + i * stride + panel, stride, -1, rows + i * stride + first, stride,
                          self.lower + panel * stride + first, stride, PAD, panel - first)
        return 0

    cdef inline void substitute(self, double* row, Py_ssize_t panel,
                                Py_ssize_t end) noexcept nogil:
        """The rest of row L^-T in columns panel:end."""
        cdef Py_ssize_t j, k
        cdef double value
        for j in range(panel, end):
            value = row[j]
            for k in range(panel, j):
                value -= row[k] * self.lower[j * self.stride + k]
            row[j] = value * self.inverse_pivot[j]

    cdef void solve(self, double* vector) noexcept nogil:
        cdef Py_ssize_t j, q = self.q, n_diagonal = self.n_diagonal
        cdef double* head = self.scratch
        cdef double* tail = self.scratch + self.stride
        memset(head, 0, self.stride * sizeof(double))
        for j in range(n_diagonal):
            tail[j] = vector[q + j] * self.inverse_pivot[q + j]
        for j in range(q):
            if self.inverse_pivot[j]:
                head[j] = self.inverse_pivot[j] * (
                    vector[j] - dot(self.cross + j * self.diagonal_stride, tail, n_diagonal)
                    - dot(self.lower + j * self.stride, head, j))
        for j in range(q - 1, -1, -1):
            vector[j] = head[j] * self.inverse_pivot[j]
            if vector[j]:
                add_scaled(head, -vector[j], self.lower + j * self.stride, j)
                add_scaled(tail, -vector[j], self.cross + j * self.diagonal_stride, n_diagonal)
        for j in range(n_diagonal):
            vector[q + j] = tail[j] * self.inverse_pivot[q + j]

    cdef int invert(self, double* root, double* own) except -1 nogil:
        """H^-1 = root root' + diag(own). `root` comes zeroed, its rows and columns padded."""
        cdef Py_ssize_t i, j, panel, first, end, q = self.q, stride = self.stride
        for i in range(self.size):
            own[i] = 0 if i < q else self.inverse_pivot[i] ** 2
            if i < q:
                root[i * stride + i] = 1
            for j in range(q if i >= q else 0):
                root[i * stride + j] = (-self.cross[j * self.diagonal_stride + i - q]
                                        * self.inverse_pivot[i])
        for i from 0 <= i < self.size by 4 * PAD:  # a band of rows that stays in cache
            end = min(i + 4 * PAD, self.size)
            first = i if end <= q else 0
            for panel from first <= panel < q by PAD:
                self.subtract_earlier(root + i * stride, end - i, first, panel)
                for j in range(i, end):
                    self.substitute(root + j * stride, panel, min(panel + PAD, q))
        return 0
