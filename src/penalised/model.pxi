# The curvature of a penalised step's quadratic model, kept from one penalty to the next.

cimport cython
from libc.string cimport memcpy, memset

from numeric.products cimport PAD, add_scaled, dot, padded

# Raises the diagonal by about its rounding error, so that dependent columns leave H positive.
cdef double DAMPING = 1e-13


@cython.final
cdef class Hessian:
    """H = [[A, C'], [C, D]] as in `Sums`, but with whole rows, which are also its columns."""

    cdef Py_ssize_t size, q, length, stride
    cdef double* coupled  # [A, C']
    cdef double* cross  # C
    cdef double* diagonal
    cdef double* image
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled):
        self.size, self.q, self.arena = size, n_coupled, Arena()
        self.length, self.stride = padded(size, PAD), padded(n_coupled, PAD)
        self.coupled = self.arena.doubles(self.q * self.length)
        self.cross = self.arena.doubles((size - self.q) * self.stride)
        self.diagonal = self.arena.doubles(self.length)
        self.image = self.arena.doubles(self.length)

    cdef void read(self, Sums sums) noexcept nogil:
        cdef Py_ssize_t i, j, panel, q = self.q
        for i in range(q):
            memcpy(self.coupled + i * self.length, sums.matrix + i * self.stride,
                   i * sizeof(double))
        for panel from 0 <= panel < q by PAD:
            for i in range(panel, self.size):
                for j in range(panel, min(panel + PAD, i, q)):
                    self.coupled[j * self.length + i] = sums.matrix[i * self.stride + j]
        for i in range(self.size):
            self.diagonal[i] = (1 + DAMPING) * sums.diagonal[i]
            if i < q:
                self.coupled[i * (self.length + 1)] = self.diagonal[i]
            else:
                memcpy(self.cross + (i - q) * self.stride, sums.matrix + i * self.stride,
                       q * sizeof(double))

    cdef inline void add_column(self, double* out, double factor, Py_ssize_t m) noexcept nogil:
        if m < self.q:
            add_scaled(out, factor, self.coupled + m * self.length, self.length)
        else:
            add_scaled(out, factor, self.cross + (m - self.q) * self.stride, self.stride)
            out[m] += factor * self.diagonal[m]

    cdef void multiply(self, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t m
        memset(out, 0, self.length * sizeof(double))
        for m in range(self.size):
            if vector[m] != 0:
                self.add_column(out, vector[m], m)

    cdef void learn(self, const double* move, const double* fall) noexcept nogil:
        """The BFGS update, after which H move = fall. It would fill in a diagonal block."""
        cdef Py_ssize_t m
        cdef double* row
        if self.q < self.size:
            return
        self.multiply(move, self.image)
        cdef double expected = dot(move, self.image, self.length)
        cdef double found = dot(move, fall, self.length)
        if 0 < 0.1 * expected < found < 10 * expected:
            for m in range(self.size):
                row = self.coupled + m * self.length
                add_scaled(row, fall[m] / found, fall, self.length)
                add_scaled(row, -self.image[m] / expected, self.image, self.length)
                self.diagonal[m] = row[m]
