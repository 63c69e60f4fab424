# A cross block that is mostly zero. It is so when another large factor is among the other columns
# and few pairs of levels occur.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from numeric.elementary cimport to_bits
from numeric.lanes cimport LANES, prefetch, splat, vector
from numeric.products cimport PAD, all_zero, load, store

cdef enum:
    SPARSE_SHARE = 5  # with fewer than one entry in so many, skipping the zeros beats the panels
    STRIP = 8  # vectors of a row of the root that are summed at a time

cdef struct Place:  # of an entry and of its row's first
    Py_ssize_t entry
    Py_ssize_t first


@cython.final
cdef class SparseCross(Cross):
    cdef Py_ssize_t* starts  # this and the next two hold B by rows
    cdef int32_t* columns
    cdef double* values
    cdef Py_ssize_t* column_starts  # this and the next list its entries by column
    cdef Place* places
    cdef double* strips  # one for each worker

    cdef int read(self, double* cross) except -1 nogil:
        cdef Py_ssize_t i, j, first, end = 0, q = self.q
        # Rows whose squared counts sum to under n `most` have under n q / SPARSE_SHARE entries.
        cdef Py_ssize_t room = (self.n // SPARSE_SHARE + 2) * self.stride
        cdef double products = 0, most = <double>self.q * self.q / SPARSE_SHARE**2
        if self.starts == NULL:
            self.starts, self.values = self.arena.indices(self.n + 1), self.arena.doubles(room)
            self.columns = <int32_t*>self.arena.allocate(room * sizeof(int32_t))
            self.column_starts = self.arena.indices(self.q + 2)
            self.places = <Place*>self.arena.allocate(room * sizeof(Place))
        cdef int32_t* columns = self.columns
        for i in range(self.n):
            if i % 256 == 0:
                self.pool.should_stop(0)
            for first from 0 <= first < q by PAD:
                if not all_zero(cross + first):
                    for j in range(first, first + PAD):  # a zero is overwritten
                        columns[end] = j
                        end += (to_bits(cross[j]) != 0) & (j < q)
            for j in range(self.starts[i], end):
                self.values[j] = cross[columns[j]] * self.inverse_root[i]
            self.starts[i + 1], cross = end, cross + self.stride
            products += <double>(end - self.starts[i]) ** 2
            if products >= most * min(self.n, 2 * i + 64):  # or is well on the way to it
                return False
        return True

    cdef int subtract_square(self, double* lower) except -1 nogil:
        cdef Py_ssize_t i, k, n_entries = self.starts[self.n]
        cdef Py_ssize_t* ends = self.column_starts + 1
        memset(self.column_starts, 0, (self.q + 2) * sizeof(Py_ssize_t))
        for k in range(n_entries):  # a counting sort by column
            ends[self.columns[k] + 1] += 1
        for k in range(self.q):
            ends[k + 1] += ends[k]
        for i in range(self.n):
            for k in range(self.starts[i], self.starts[i + 1]):
                self.places[ends[self.columns[k]]] = Place(k, self.starts[i])
                ends[self.columns[k]] += 1
        return self.run(SUBTRACT_SQUARE, lower,
                        count_chunks(n_entries * (20 + <double>n_entries / self.n), 0))

    cdef int extend_root(self, double* root, Substitution substitution) except -1 nogil:
        cdef Py_ssize_t n_chunks = count_chunks((self.starts[self.n] / 8.0 + self.n) * self.q, 0)
        if self.strips == NULL:
            self.strips = self.arena.doubles(self.pool.n_threads * self.q * STRIP * LANES)
        # Each chunk copies the strips again.
        return self.run(WRITE_ROOT, root, max(1, min(n_chunks, self.n // 512)))

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Py_ssize_t j
        if self.job == WRITE_ROOT:
            for j from 0 <= j < self.q by STRIP * LANES:
                if self.pool.should_stop(worker):
                    break
                self.multiply_strip(j, chunk * self.n // self.n_chunks,
                                    (chunk + 1) * self.n // self.n_chunks,
                                    self.strips + worker * self.q * STRIP * LANES)
        else:
            for j in range(chunk * self.q // self.n_chunks, (chunk + 1) * self.q // self.n_chunks):
                if j % 16 == 0 and self.pool.should_stop(worker):
                    break
                self.subtract_row(j)
        return 0

    cdef void subtract_row(self, Py_ssize_t column) noexcept nogil:
        """One row of B'B, which meanwhile stays in the first-level cache."""
        cdef double* row = self.matrix + column * self.stride
        cdef const int32_t* columns = self.columns
        cdef const double* values = self.values
        cdef Py_ssize_t j, k, end = self.column_starts[column + 1]
        cdef Place place
        cdef double value
        for k in range(self.column_starts[column], end):
            place = self.places[min(k + 4, end - 1)]
            for j from place.first <= j <= place.entry by PAD:
                prefetch(values + j)
                prefetch(columns + j)
            place = self.places[k]
            value = values[place.entry]
            for j in range(place.first, place.entry + 1):
                row[columns[j]] -= value * values[j]

    cdef void multiply_strip(self, Py_ssize_t column, Py_ssize_t first, Py_ssize_t end,
                             double* strip) noexcept nogil:
        """Some columns of rows first:end of -D^-1/2 B L^-T. L^-T is an upper triangle."""
        cdef vector sums[STRIP]
        cdef Py_ssize_t i, k, width = min(STRIP * LANES, self.stride - column)
        cdef Py_ssize_t height = min(column + width, self.q)
        cdef double* out
        cdef int j
        for k in range(height):
            memcpy(strip + k * STRIP * LANES, self.matrix + k * self.stride + column,
                   width * sizeof(double))
        for i in range(first, end):
            for j in range(STRIP):
                sums[j] = splat(0)
            for k in range(self.starts[i], self.starts[i + 1]):
                if self.columns[k] >= height:
                    break
                for j in range(STRIP):
                    sums[j] = sums[j] + splat(self.values[k]) * load(
                        strip + (<Py_ssize_t>self.columns[k] * STRIP + j) * LANES)
            out = self.matrix + (self.q + i) * self.stride + column
            for j in range(STRIP):
                if j * LANES < width:
                    store(out + j * LANES, sums[j] * splat(-self.inverse_root[i]))

    cdef void subtract(self, double* head, double* tail, bint from_head) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double value
        for i in range(self.n):
            value = tail[i]
            if from_head:
                for k in range(self.starts[i], self.starts[i + 1] if value else 0):
                    head[self.columns[k]] -= self.values[k] * value
            else:
                for k in range(self.starts[i], self.starts[i + 1]):
                    if head[self.columns[k]]:
                        value -= self.values[k] * head[self.columns[k]]
                tail[i] = value
