# The curvature of a penalised step's quadratic model, kept from one penalty to the next.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport PAD, TILE, add_scaled, dot, load, padded, store, sum_lanes

# Raises the diagonal by about its rounding error, so that dependent columns leave H positive.
cdef double DAMPING = 1e-13


@cython.final
cdef class Hessian:
    """H = [[A, C'], [C, D]] as in `Sums`, but with whole rows, which are also its columns.

    A large H that is mostly zeros, as of words in texts, is kept as lists in the same memory.
    """

    cdef Py_ssize_t size, q, length, stride
    cdef double* coupled  # [A, C']
    cdef double* cross  # C
    cdef double* diagonal
    cdef double* image
    cdef bint is_sparse
    cdef Py_ssize_t* starts  # of each row's list, whose values are in `coupled`
    cdef int32_t* columns
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size, Py_ssize_t n_coupled):
        self.size, self.q, self.arena = size, n_coupled, Arena()
        self.length, self.stride = padded(size, PAD), padded(n_coupled, PAD)
        self.coupled = self.arena.doubles(self.stride * self.length)
        self.cross = self.arena.doubles((size - self.q) * self.stride)
        self.diagonal = self.arena.doubles(self.length)
        self.image = self.arena.doubles(self.length)
        self.starts = self.arena.indices(size + 2)

    cdef void read(self, Sums sums) noexcept nogil:
        cdef Py_ssize_t i, j, panel, q = self.q
        self.is_sparse = q == self.size > 200 and self.read_sparse(sums)
        if self.is_sparse:
            return
        for i in range(q):  # lists may have been left in the padding
            memset(self.coupled + i * self.length + self.size, 0,
                   (self.length - self.size) * sizeof(double))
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

    cdef bint read_sparse(self, Sums sums) noexcept nogil:
        """Returns whether there are enough zeros."""
        cdef Py_ssize_t i, j, n_entries = 0
        cdef Py_ssize_t* ends = self.starts + 1
        cdef const double* row
        memset(self.starts, 0, (self.size + 2) * sizeof(Py_ssize_t))
        for i in range(self.size):  # a counting sort by row
            row = sums.matrix + i * self.stride
            for j in range(i):
                if row[j] != 0:
                    ends[i + 1], ends[j + 1] = ends[i + 1] + 1, ends[j + 1] + 1
                    n_entries += 2
            if 10 * n_entries > (i + 100) * (i + 100):
                return False
        for i in range(self.size):
            ends[i + 1] += ends[i]
        self.columns = <int32_t*>(self.coupled + n_entries)
        for i in range(self.size):
            row, self.diagonal[i] = sums.matrix + i * self.stride, (1 + DAMPING) * sums.diagonal[i]
            for j in range(i):
                if row[j] != 0:
                    self.coupled[ends[i]] = self.coupled[ends[j]] = row[j]
                    self.columns[ends[i]], self.columns[ends[j]] = j, i
                    ends[i], ends[j] = ends[i] + 1, ends[j] + 1
        return True

    cdef inline double* row(self, Py_ssize_t m) noexcept nogil:
        if m < self.q:
            return self.coupled + m * self.length
        return self.cross + (m - self.q) * self.stride

    cdef inline void add_column(self, double* out, double factor, Py_ssize_t m) noexcept nogil:
        cdef Py_ssize_t k
        if self.is_sparse:
            for k in range(self.starts[m], self.starts[m + 1]):
                out[self.columns[k]] += factor * self.coupled[k]
        else:
            add_scaled(out, factor, self.row(m), self.length if m < self.q else self.stride)
        if self.is_sparse or m >= self.q:
            out[m] += factor * self.diagonal[m]

    cdef void multiply(self, const double* v, double* out) noexcept nogil:
        cdef Py_ssize_t m, n_used = 0
        memset(out, 0, self.length * sizeof(double))
        for m in range(self.size):
            n_used += v[m] != 0
        if self.q == self.size and 2 * n_used > self.size and not self.is_sparse:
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
        """The BFGS update, after which H move = fall. It would fill in the zeros of H."""
        cdef Py_ssize_t m
        cdef double* row
        if self.q < self.size or self.is_sparse:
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
