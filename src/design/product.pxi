# X b, and the variance of each of its entries, for all rows.

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset


@cython.final
cdef class Product(Task):
    """Needs a design without shifts. `accurate` works in twice the precision."""

    cdef Design design
    cdef Pool pool
    cdef Block* blocks
    cdef const double* coefficients
    cdef Py_ssize_t n_vectors
    cdef const double* own  # NULL for a product
    cdef Column offset
    cdef bint accurate
    cdef double* out
    cdef Py_ssize_t n_chunks
    cdef Arena arena

    def __cinit__(self, Design design not None, Pool pool not None):
        cdef Py_ssize_t k
        self.design, self.pool, self.arena = design, pool, Arena()
        self.n_chunks = count_chunks(design.row_cost(False) * design.n_rows / 2, 0)
        self.blocks = <Block*>self.arena.allocate(pool.n_threads * sizeof(Block))
        for k in range(min(pool.n_threads, self.n_chunks)):
            prepare_block(&self.blocks[k], &design.layout, self.arena)

    def __call__(self, coefficients, offset=None, bint accurate=False):
        """X coefficients + offset."""
        cdef list keep_alive = []
        cdef cnp.ndarray stored = self.by_stored_column(coefficients, 1)
        self.coefficients, self.own, self.accurate = doubles_of(stored), NULL, accurate
        self.offset = column_of(offset, self.design.n_rows, keep_alive)
        return self.run()

    def variances(self, root, own):
        """x' (root root' + diag(own)) x for each row x; `own` is zero outside the factors."""
        cdef cnp.ndarray stored = self.by_stored_column(root, 1)
        cdef cnp.ndarray stored_own = self.by_stored_column(own, 2)
        self.coefficients, self.own = doubles_of(stored), doubles_of(stored_own)
        self.n_vectors = cnp.PyArray_DIM(stored, 0)
        return self.run()

    cdef cnp.ndarray by_stored_column(self, values, int power):
        """(M values)', with the entries of M raised to a power."""
        cdef cnp.ndarray array = contiguous(values)
        cdef cnp.npy_intp shape[2]
        cdef Entry entry
        cdef Py_ssize_t j, k
        if not cnp.PyArray_NDIM(array) or cnp.PyArray_DIM(array, 0) != self.design.n_columns:
            raise ValueError(f"expected {self.design.n_columns} coefficients")
        shape[0] = cnp.PyArray_DIM(array, 1) if cnp.PyArray_NDIM(array) == 2 else 1
        shape[1] = self.design.layout.n_stored
        cdef cnp.ndarray result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        cdef const double* source = doubles_of(array)
        cdef double* out = doubles_of(result)
        for k in range(self.design.n_entries):
            entry = self.design.entries[k]
            for j in range(shape[0]):
                out[j * shape[1] + entry.stored] += (
                    entry.weight * (entry.weight if power == 2 else 1)
                    * source[entry.column * shape[0] + j])
        return result

    cdef cnp.ndarray run(self):
        cdef cnp.ndarray result = new_vector(self.design.n_rows)
        self.out = doubles_of(result)
        with nogil:
            self.pool.run(self, self.n_chunks)
        return result

    cdef int run_chunk(self, Py_ssize_t chunk, int worker) except -1 nogil:
        cdef Block block = self.blocks[worker]
        cdef double values[BLOCK]
        cdef Py_ssize_t k, n_blocks = count_blocks(self.design.n_rows)
        for k in range(chunk * n_blocks // self.n_chunks, (chunk + 1) * n_blocks // self.n_chunks):
            if k % 32 == 31 and self.pool.should_stop(worker):
                break
            read_block(&block, k * BLOCK, (k + 2) * BLOCK, self.own == NULL and not self.accurate)
            memset(values, 0, sizeof(values))
            if self.own != NULL:
                self.add_variances(&block, values)
            else:
                read_column(&self.offset, k * BLOCK, block.n, 0, values)
                if self.accurate:
                    add_accurate_product(&block, self.coefficients, values)
                else:
                    add_product(&block, self.coefficients, values)
            memcpy(self.out + k * BLOCK, values, block.n * sizeof(double))
        self.blocks[worker] = block
        return 0

    cdef void add_variances(self, const Block* block, double* out) noexcept nogil:
        cdef double product[BLOCK]
        cdef Py_ssize_t i, k
        for k in range(self.n_vectors):
            memset(product, 0, sizeof(product))
            add_product(block, self.coefficients + k * block.layout.n_stored, product)
            for i in range(BLOCK):
                out[i] += product[i] * product[i]
        for k from 0 <= k < block.layout.n_groups * BLOCK by BLOCK:
            for i in range(block.n):
                out[i] += self.own[block.cells[k + i]] * block.values[k + i] ** 2
