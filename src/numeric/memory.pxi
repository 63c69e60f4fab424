# Scratch memory that lives as long as its owner, and new NumPy arrays.

cimport cython
cimport numpy as cnp
from libc.stdlib cimport calloc, free

cdef extern from * nogil:
    """
    #ifdef SANITIZED
    #  include <sanitizer/asan_interface.h>
    #  define forbid(address, size) __asan_poison_memory_region(address, size)
    #else
    #  define forbid(address, size)
    #endif
    """
    void forbid(const void* address, size_t size)  # AddressSanitizer reports any use of these bytes

cdef size_t LARGE_BYTES = 4 << 20


@cython.final
@cython.no_gc
cdef class Arena:
    """Hands out zeroed memory aligned to a cache line, and frees it all at once."""

    cdef void* newest  # each allocation begins with the address of the one before
    cdef list large

    cdef void* allocate(self, size_t size) except NULL nogil:
        cdef void** memory
        if size >= LARGE_BYTES:
            with gil:
                memory = <void**>self.allocate_large(size + 128)
        else:
            memory = <void**>calloc(size + 128, 1)
            if memory == NULL:
                with gil:
                    raise MemoryError
            memory[0], self.newest = self.newest, memory
        cdef size_t skipped = 8 + (-(<size_t>memory + 8) & 63)
        forbid(memory + 1, skipped - 8)
        forbid(<char*>memory + skipped + size, 128 - skipped)
        return <char*>memory + skipped

    cdef void* allocate_large(self, cnp.npy_intp size) except NULL:
        """NumPy asks for huge pages, which are faster to fill and to jump about in."""
        cdef cnp.ndarray array = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, 0)
        self.large = [array, self.large]
        return cnp.PyArray_DATA(array)

    cdef double* doubles(self, Py_ssize_t n) except NULL nogil:
        return <double*>self.allocate(n * sizeof(double))

    cdef Py_ssize_t* indices(self, Py_ssize_t n) except NULL nogil:
        return <Py_ssize_t*>self.allocate(n * sizeof(Py_ssize_t))

    def __dealloc__(self):
        cdef void* earlier
        while self.newest != NULL:
            earlier = (<void**>self.newest)[0]
            free(self.newest)
            self.newest = earlier


cdef cnp.ndarray new_vector(cnp.npy_intp n, int dtype=cnp.NPY_DOUBLE):
    return cnp.PyArray_EMPTY(1, &n, dtype, 0)


cdef cnp.ndarray contiguous(values, int dtype=cnp.NPY_DOUBLE):
    return cnp.PyArray_FROM_OTF(values, dtype, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef inline double* doubles_of(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t* indices_of(cnp.ndarray array) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(array)
