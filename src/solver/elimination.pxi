# The diagonal block D of a curvature [[A, C'], [C, D]], which a large factor gives.
#
# B = D^-1/2 C is kept transposed or, where it is mostly zero, as sparse rows. It is so when
# another large factor is among the other columns and few pairs of levels occur.

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from numeric.products cimport PAD, TILE, add_scaled, add_strip, all_zero, dot, padded

cdef enum:
    SPARSE_SHARE = 6  # with fewer than one entry in so many, skipping the zeros beats the tiles
    SLICE = 512  # of B's rows, multiplied while they are in cache


@cython.final
cdef class Elimination(Task):
    cdef Py_ssize_t q, stride, n, n_padded  # of A's columns, and of D's
    cdef double* inverse_root  # D^-1/2, or 0 for a parameter without curvature
    cdef double* transposed
    cdef bint is_sparse
    cdef Py_ssize_t* starts
    cdef int32_t* columns
    cdef double* values
    cdef double* out  # this and `n_chunks` are of the task under way
    cdef Py_ssize_t n_chunks
    cdef Pool pool
    cdef Arena arena

    cdef int prepare(self, double* inverse_root, Py_ssize_t q, Py_ssize_t n, Pool pool,
                     Arena arena) except -1:
        self.inverse_root, self.q, self.n, self.pool, self.arena = inverse_root, q, n, pool, arena
        self.stride, self.n_padded = padded(q, PAD), padded(n, PAD)
        return 0

    cdef int eliminate(self, Sums sums, double* lower) except -1 nogil:
        """lower -= B'B. Returns how many of D's parameters have no curvature."""
        cdef const double* cross = sums.matrix + self.q * self.stride
        cdef Py_ssize_t i
        cdef double pivot
        cdef int n_weak = 0
        for i in range(self.n):
            pivot = sums.diagonal[self.q + i]
            self.inverse_root[i] = 1 / sqrt(pivot) if 0 < pivot < INFINITY else 0
            n_weak += self.inverse_root[i] == 0
        self.is_sparse = self.q >= 64 and self.is_mostly_zero(cross)
        if self.is_sparse:
            self.eliminate_sparse(cross, lower)
        else:
            self.transpose(cross)
            self.run(lower, <double>self.n * self.q * self.q / 24)
        return n_weak

    cdef bint is_mostly_zero(self, const double* cross) noexcept nogil:
        cdef Py_ssize_t i, j, count
        cdef double products = 0, most = <double>self.n * self.q * self.q / SPARSE_SHARE**2
        for i in range(self.n):
            count = 0
            for j in range(self.q):
                count += cross[i * self.stride + j] != 0
            products += count * count
            if products >= most:
                return False
        return True

    cdef int eliminate_sparse(self, const double* cross, double* lower) except -1 nogil:
        cdef Py_ssize_t i, j, k, first, end = 0, room = self.n * self.q // SPARSE_SHARE + 2
        cdef double* row
        if self.starts == NULL:
            self.starts, self.values = self.arena.indices(self.n + 1), self.arena.doubles(room)
            self.columns = <int32_t*>self.arena.allocate(room * sizeof(int32_t))
        for i in range(self.n):
            if i % 256 == 0:
                self.pool.should_stop(0)
            for first from 0 <= first < self.q by PAD:
                if all_zero(cross + i * self.stride + first):
                    continue
                for j in range(first, min(first + PAD, self.q)):  # a zero is overwritten
                    self.columns[end] = j
                    self.values[end] = cross[i * self.stride + j] * self.inverse_root[i]
                    end += cross[i * self.stride + j] != 0
            self.starts[i + 1] = end
            for k in range(self.starts[i], end):
                row = lower + self.columns[k] * self.stride
                for j in range(self.starts[i], k + 1):
                    row[self.columns[j]] -= self.values[k] * self.values[j]
        return 0

    cdef int transpose(self, const double* cross) except -1 nogil:
        cdef Py_ssize_t band, i, j
        if self.transposed == NULL:
            self.transposed = self.arena.doubles(self.stride * self.n_padded)
        for band from 0 <= band < self.n by 2 * PAD:
            for j in range(self.q):
                for i in range(band, min(band + 2 * PAD, self.n)):
                    self.transposed[j * self.n_padded + i] = (cross[i * self.stride + j]
                                                              * self.inverse_root[i])
        return 0

    cdef int run(self, double* out, double cycles) except -1 nogil:
        self.out, self.n_chunks = out, min(count_chunks(cycles, 0), 8)
        return self.pool.run(self, self.n_chunks)

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        """Some rows of the inverse's root for a sparse B, else some rows of B'B."""
        cdef Py_ssize_t i, k, first, stride = self.stride, length = self.n_padded
        if self.is_sparse:
            for i in range(chunk * self.n // self.n_chunks, (chunk + 1) * self.n // self.n_chunks):
                if i % 64 == 0 and self.pool.should_stop(worker):
                    break
                for k in range(self.starts[i], self.starts[i + 1]):
                    first = self.columns[k] // PAD * PAD  # the root of A's part is upper triangular
                    add_scaled(self.out + (self.q + i) * stride + first,
                               -self.values[k] * self.inverse_root[i],
                               self.out + self.columns[k] * stride + first, stride - first)
            return 0
        for first from 0 <= first < self.n by SLICE:
            for i from chunk * TILE <= i < self.q by self.n_chunks * TILE:
                if i >= 256 and self.pool.should_stop(worker):
                    break
                add_strip(self.out + i * stride, stride, -1, self.transposed + i * length + first,
                          length, self.transposed + first, length, i + TILE,
                          min(SLICE, self.n - first))
        return 0

    cdef void subtract(self, double* head, double* tail, bint from_head) noexcept nogil:
        """head -= B' tail, or tail -= B head."""
        cdef Py_ssize_t i, j, k
        for i in range(self.n if self.is_sparse else 0):
            for k in range(self.starts[i], self.starts[i + 1]):
                if from_head:
                    head[self.columns[k]] -= self.values[k] * tail[i]
                elif head[self.columns[k]]:
                    tail[i] -= self.values[k] * head[self.columns[k]]
        for j in range(0 if self.is_sparse else self.q):
            if from_head:
                head[j] -= dot(self.transposed + j * self.n_padded, tail, self.n)
            elif head[j]:
                add_scaled(tail, -head[j], self.transposed + j * self.n_padded, self.n)

    cdef int extend_root(self, double* root, Substitution substitution) except -1 nogil:
        """Below the q rows of L^-T, put those of -D^-1/2 B L^-T."""
        cdef Py_ssize_t i, j, stage
        cdef double* rows = root + self.q * self.stride
        if self.is_sparse:
            return self.run(root, <double>self.starts[self.n] * self.q / 8)
        for i in range(self.n):
            for j in range(self.q):
                rows[i * self.stride + j] = (-self.transposed[j * self.n_padded + i]
                                             * self.inverse_root[i])
        for stage from 0 <= stage < self.q by STAGE:
            substitution.begin(stage)
            substitution.solve(rows, self.n, False)
        return 0
