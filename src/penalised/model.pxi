# The curvature of a penalised step's quadratic model, kept from one penalty to the next.

cimport cython
from libc.string cimport memcpy, memset

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport PAD, TILE, add_scaled, dot, load, padded, store, sum_lanes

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
        self.coupled = self.arena.doubles(self.stride * self.length)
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

    cdef inline double* row(self, Py_ssize_t m) noexcept nogil:
        if m < self.q:
            return self.coupled + m * self.length
        return self.cross + (m - self.q) * self.stride

    cdef inline void add_column(self, double* out, double factor, Py_ssize_t m) noexcept nogil:
        add_scaled(out, factor, self.row(m), self.length if m < self.q else self.stride)
        if m >= self.q:
            out[m] += factor * self.diagonal[m]

    cdef void multiply(self, const double* v, double* out) noexcept nogil:
        cdef Py_ssize_t m, n_used = 0
        memset(out, 0, self.length * sizeof(double))
        for m in range(self.size):
            n_used += v[m] != 0
        if self.q == self.size and 2 * n_used > self.size:
            for m from 0 <= m < self.size by TILE:
                self.add_strip(v, out, m)
            return
        for m in range(self.size):
            if v[m] != 0:
                self.add_column(out, v[m], m)

    cdef inline void add_strip(self, const double* v, double* out, Py_ssize_t first) noexcept nogil:
        """TILE rows up to the diagonal, which also serve as columns: half the memory is read."""
        cdef const double* rows = self.coupled + first * self.length
        cdef Py_ssize_t j, k, length = self.length, corner = first // PAD * PAD
        cdef vector sums[TILE]
        cdef vector factors[TILE]
        cdef vector entries, values, result
        for k in range(TILE):
            sums[k], factors[k] = splat(0), splat(v[first + k])
        for j from 0 <= j < corner by LANES:
            values, result = load(v + j), load(out + j)
            for k in range(TILE):
                entries = load(rows + k * length + j)
                sums[k], result = sums[k] + entries * values, result + entries * factors[k]
            store(out + j, result)
        for k in range(TILE):
            add_scaled(out + corner, v[first + k], rows + k * length + corner, PAD)
            out[first + k] += sum_lanes(sums[k])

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
