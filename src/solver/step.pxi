# From gradient and curvature to a step.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from numeric.products cimport PAD, add_scaled, all_zero, dot, padded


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

    cdef Py_ssize_t size, q, stride
    cdef double threshold
    cdef bint lift
    cdef int n_weak
    cdef double* lower  # L, without its diagonal
    cdef double* inverse_pivot  # 1 / L[j, j], and D^-1/2 after the first q; 0 if left out
    cdef double* curvature  # the diagonal of H
    cdef double* scratch
    cdef Substitution substitution
    cdef Cross dense, sparse  # None without a D
    cdef void* cross  # the one in use
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled, double threshold, bint lift,
                  Pool pool not None):
        cdef Cross form
        self.size, self.q, self.stride = size, n_coupled, padded(n_coupled, PAD)
        self.threshold, self.lift, self.arena = threshold, lift, Arena()
        self.lower = self.arena.doubles(self.stride * self.stride + 3 * self.length())
        self.inverse_pivot = self.lower + self.stride * self.stride
        self.curvature = self.inverse_pivot + self.length()
        self.scratch = self.curvature + self.length()
        self.substitution = Substitution()
        self.substitution.prepare(self.lower, self.inverse_pivot, self.q, pool, self.arena)
        if size > self.q:
            self.dense, self.sparse = DenseCross(), SparseCross()
            self.cross = <void*>self.dense
            for form in self.dense, self.sparse:
                form.prepare(self.inverse_pivot + self.q, self.q, size - self.q, pool, self.arena)

    cdef inline Py_ssize_t length(self) noexcept nogil:
        return self.stride + padded(self.size - self.q, PAD)

    cdef void clear(self) noexcept nogil:
        """Forget any NaN that a failed fit left in the padding."""
        memset(self.lower, 0, (self.stride * self.stride + 3 * self.length()) * sizeof(double))

    cdef int factor(self, Sums sums) except -1 nogil:
        cdef Py_ssize_t stage, first, end, q = self.q, stride = self.stride
        memcpy(self.curvature, sums.diagonal, self.size * sizeof(double))
        memcpy(self.lower, sums.matrix, q * stride * sizeof(double))
        self.n_weak = self.eliminate(sums.matrix + q * stride) if self.size > q else 0
        for stage from 0 <= stage < q by STAGE:
            end = min(stage + STAGE, q)
            self.substitution.begin(stage)
            for first from stage <= first < end by PAD:
                self.factor_band(stage, first, min(first + PAD, q))
            if end < q:
                self.substitution.solve(self.lower + end * stride, q - end, False)
        return self.n_weak

    cdef int eliminate(self, double* cross) except -1 nogil:
        """Returns how many of D's parameters have no curvature."""
        cdef Py_ssize_t i
        cdef double pivot
        cdef int n_weak = 0
        for i in range(self.q, self.size):
            pivot = self.curvature[i]
            self.inverse_pivot[i] = 1 / sqrt(pivot) if 0 < pivot < INFINITY else 0
            n_weak += self.inverse_pivot[i] == 0
        if self.q >= 64 and self.sparse.read(cross):
            self.cross = <void*>self.sparse
        else:
            self.dense.read(cross)
            self.cross = <void*>self.dense
        (<Cross>self.cross).subtract_square(self.lower)
        return n_weak

    cdef void factor_band(self, Py_ssize_t stage, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Finish rows first:end of L, which end within the stage."""
        cdef Py_ssize_t i, j, k, panel, stride = self.stride
        cdef double* band = self.lower + first * stride
        cdef double* row
        cdef double pivot, bound
        self.substitution.subtract_stages(band, 0)
        for panel from stage <= panel <= first by PAD:
            self.substitution.subtract_within(band, panel)
            if panel < first:
                self.substitution.substitute(band, panel)
        for i in range(first, end):
            row = self.lower + i * stride
            pivot, bound = row[i], self.threshold * fabs(self.curvature[i])
            for j in range(first, i):
                for k in range(first, j):
                    row[j] -= row[k] * self.lower[j * stride + k]
                row[j] *= self.inverse_pivot[j]
                pivot -= row[j] * row[j]
            memset(row + i, 0, (stride - i) * sizeof(double))
            if self.lift and fabs(pivot) <= bound and 0 < bound < INFINITY:
                self.inverse_pivot[i] = 1 / sqrt(bound)
            else:
                self.inverse_pivot[i] = 1 / sqrt(pivot) if bound < pivot < INFINITY else 0
            self.n_weak += self.inverse_pivot[i] == 0

    cdef void solve(self, double* vector) noexcept nogil:
        cdef Py_ssize_t j, first = 0, q = self.q, n_diagonal = self.size - q
        cdef double* head = self.scratch
        cdef double* tail = self.scratch + self.stride
        memset(head, 0, self.stride * sizeof(double))
        for j in range(n_diagonal):
            tail[j] = vector[q + j] * self.inverse_pivot[q + j]
        if n_diagonal:
            (<Cross>self.cross).subtract(vector, tail, True)
        while first + PAD <= q and all_zero(vector + first):  # as for a column of a factor
            first += PAD
        for j in range(first, q):
            if self.inverse_pivot[j]:
                head[j] = self.inverse_pivot[j] * (
                    vector[j] - dot(self.lower + j * self.stride + first, head + first, j - first))
        for j in range(q - 1, -1, -1):
            vector[j] = head[j] * self.inverse_pivot[j]
            if vector[j]:
                add_scaled(head, -vector[j], self.lower + j * self.stride, j)
        if n_diagonal:
            (<Cross>self.cross).subtract(vector, tail, False)
        for j in range(n_diagonal):
            vector[q + j] = tail[j] * self.inverse_pivot[q + j]

    cdef inline Py_ssize_t root_size(self) noexcept nogil:
        return self.length() * self.stride

    cdef int invert(self, double* root, double* own) except -1 nogil:
        """H^-1 = root root' + diag(own). `root` comes as `root_size` zeros, in rows of `stride`."""
        cdef Py_ssize_t i, stage, q = self.q
        for i in range(self.size):
            own[i] = 0 if i < q else self.inverse_pivot[i] ** 2
        for i in range(q):
            root[i * self.stride + i] = 1
        for stage from 0 <= stage < q by STAGE:
            self.substitution.begin(stage)
            self.substitution.solve(root, min(stage + STAGE, q), True)
        if self.size > q:
            (<Cross>self.cross).extend_root(root, self.substitution)
        return 0
