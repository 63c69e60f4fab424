# The curvature of a penalised step's quadratic model, kept from one penalty to the next.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from numeric.lanes cimport LANES, splat, vector
from numeric.products cimport (PAD, TILE, add_scaled, dot, floating, load, padded, store,
                               sum_lanes)

# Raises the diagonal by about its rounding error, so that dependent columns leave H positive.
cdef double DAMPING = 1e-13


cdef inline void add_symmetric_strip(const floating* rows, Py_ssize_t stride, Py_ssize_t first,
                                     const double* v, double* out) noexcept nogil:
    """TILE rows up to the diagonal, which also serve as columns: half the memory is read."""
    cdef Py_ssize_t j, k, corner = first // PAD * PAD
    cdef vector sums[TILE]
    cdef vector factors[TILE]
    cdef vector entries, values, result
    for k in range(TILE):
        sums[k], factors[k] = splat(0), splat(v[first + k])
    for j from 0 <= j < corner by LANES:
        values, result = load(v + j), load(out + j)
        for k in range(TILE):
            entries = load(rows + k * stride + j)
            sums[k], result = sums[k] + entries * values, result + entries * factors[k]
        store(out + j, result)
    for k in range(TILE):
        for j from corner <= j < corner + PAD by LANES:
            store(out + j, load(out + j) + factors[k] * load(rows + k * stride + j))
        out[first + k] += sum_lanes(sums[k])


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
    cdef float* rounded  # of a large dense H, each row up to its diagonal
    cdef bint has_rounded, is_sparse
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
        if n_coupled == size > 200:
            self.rounded = <float*>self.arena.allocate(
                self.length * (self.length + PAD) // 2 * sizeof(float))

    cdef void read(self, Sums sums) noexcept nogil:
        cdef Py_ssize_t i, j, panel, q = self.q
        self.is_sparse = q == self.size > 200 and self.read_sparse(sums)
        self.has_rounded = self.rounded != NULL and not self.is_sparse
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
        self.round()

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
                add_symmetric_strip(self.coupled + m * self.length, self.length, m, v, out)
            return
        for m in range(self.size):
            if v[m] != 0:
                self.add_column(out, v[m], m)

    cdef bint multiply_roughly(self, const double* v, double* out) noexcept nogil:
        """With half the memory traffic. Returns False where single precision will not do."""
        cdef Py_ssize_t m, width, n_used = 0
        cdef const float* rows = self.rounded
        cdef double uncoupled = 0
        for m in range(self.size):
            n_used += v[m] != 0
            uncoupled += self.diagonal[m] * v[m] * v[m]
        if not self.has_rounded or 4 * n_used < self.size:
            return False
        memset(out, 0, self.length * sizeof(double))
        for m from 0 <= m < self.size by TILE:
            width = padded(m + 1, PAD)
            add_symmetric_strip(rows, width, m, v, out)
            rows += TILE * width
        # Along columns that nearly cancel, the rounding would be much of the curvature.
        self.has_rounded = 1e-4 * uncoupled < dot(v, out, self.length) < INFINITY
        return self.has_rounded

    cdef void round(self) noexcept nogil:
        cdef Py_ssize_t m, j, width
        cdef float* out = self.rounded
        cdef const double* row
        for m in range(self.size):
            self.has_rounded &= self.diagonal[m] == 0 or 1e-25 < self.diagonal[m] < 1e25
        for m in range(self.size if self.has_rounded else 0):
            row, width = self.row(m), padded(m + 1, PAD)
            for j in range(width):
                out[j] = <float>row[j]
            out += width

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
            self.round()
