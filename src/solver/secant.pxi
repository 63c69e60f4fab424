# Limited-memory BFGS: corrects an old factorisation with the gradients seen since, so that a
# wide model needs its costly curvature only a few times.

cimport cython
from libc.string cimport memcpy

from numeric.products cimport PAD, add_scaled, dot, padded

cdef enum:
    MEMORY = 12


@cython.final
cdef class Secants:
    cdef Py_ssize_t length
    cdef int count
    cdef double* moves
    cdef double* changes  # the fall of the gradient over each move
    cdef double curvatures[MEMORY]
    cdef Arena arena

    def __cinit__(self, Py_ssize_t size):
        self.length, self.arena = padded(size, PAD), Arena()

    cdef int remember(self, const double* start, const double* end, const double* start_gradient,
                      const double* end_gradient) except -1 nogil:
        cdef Py_ssize_t m
        if self.moves == NULL:
            self.moves = self.arena.doubles(2 * MEMORY * self.length)
            self.changes = self.moves + MEMORY * self.length
        self.count %= MEMORY
        cdef double* move = self.moves + self.count * self.length
        cdef double* change = self.changes + self.count * self.length
        for m in range(self.length):
            move[m], change[m] = end[m] - start[m], start_gradient[m] - end_gradient[m]
        self.curvatures[self.count] = dot(move, change, self.length)
        self.count += self.curvatures[self.count] > 0
        return 0

    cdef void solve(self, Step step, const double* gradient, double* out) noexcept nogil:
        cdef double shares[MEMORY]
        cdef Py_ssize_t k, n = self.length
        memcpy(out, gradient, n * sizeof(double))
        for k in range(self.count - 1, -1, -1):
            shares[k] = dot(self.moves + k * n, out, n) / self.curvatures[k]
            add_scaled(out, -shares[k], self.changes + k * n, n)
        step.solve(out)
        for k in range(self.count):
            add_scaled(out, shares[k] - dot(self.changes + k * n, out, n) / self.curvatures[k],
                       self.moves + k * n, n)
