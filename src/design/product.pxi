# X b for all rows.

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset


@cython.final
cdef class Product(Task):
    """Needs a design without shifts. `accurate` works in twice the precision."""

    cdef Design design
    cdef Pool pool
    cdef Block* blocks
    cdef double* coefficients
    cdef Column offset
    cdef bint accurate
    cdef double* out
    cdef Py_ssize_t n_chunks
    cdef Arena arena

    def __cinit__(self, Design design not None, Pool pool not None):
        cdef Py_ssize_t k
        self.design, self.pool, self.arena = design, pool, Arena()
        self.n_chunks = count_chunks(design.row_cost(False) * design.n_rows / 2, 0)
        self.coefficients = self.arena.doubles(design.layout.n_stored)
        self.blocks = <Block*>self.arena.allocate(pool.n_threads * sizeof(Block))
        for k in range(min(pool.n_threads, self.n_chunks)):
            prepare_block(&self.blocks[k], &design.layout, self.arena)

    def __call__(self, coefficients, offset=None, bint accurate=False):
        cdef cnp.ndarray beta = contiguous(coefficients), result = new_vector(self.design.n_rows)
        cdef list keep_alive = []
        cdef Entry entry
        cdef Py_ssize_t k
        if cnp.PyArray_SIZE(beta) != self.design.n_columns:
            raise ValueError(f"expected {self.design.n_columns} coefficients")
        memset(self.coefficients, 0, self.design.layout.n_stored * sizeof(double))
        for k in range(self.design.n_entries):
            entry = self.design.entries[k]
            self.coefficients[entry.stored] += entry.weight * doubles_of(beta)[entry.column]
        self.offset = column_of(offset, self.design.n_rows, keep_alive)
        self.accurate, self.out = accurate, doubles_of(result)
        with nogil:
            self.pool.run(self, self.n_chunks)
        return result

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Block block = self.blocks[worker]
        cdef double eta[BLOCK]
        cdef Py_ssize_t k, n_blocks = count_blocks(self.design.n_rows)
        for k in range(chunk * n_blocks // self.n_chunks, (chunk + 1) * n_blocks // self.n_chunks):
            if k % 64 == 63 and self.pool.should_stop(worker):
                break
            read_block(&block, k * BLOCK, self.design.n_rows)
            memset(eta, 0, sizeof(eta))
            read_column(&self.offset, k * BLOCK, block.n, 0, eta)
            if self.accurate:
                add_accurate_product(&block, self.coefficients, eta)
            else:
                add_product(&block, self.coefficients, eta)
            memcpy(self.out + k * BLOCK, eta, block.n * sizeof(double))
        self.blocks[worker] = block
        return 0
