# The model matrix as the kernel stores it: X = Z M.
#
# Z has a constant, the dense columns (less a shift), the sparse columns, and one indicator for
# every cell of every group of factors. M is a sparse map from those stored columns to the
# columns of X; it holds the contrasts, so no loop over rows knows about reference levels.
#
# Z'WZ is kept by rows, each with its products with the stored columns before it. Cells of one
# group never share a row, so their own square is a diagonal. The largest group comes last.

cimport cython
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from numeric.products cimport PAD, padded

cdef enum:
    SAMPLE = 64  # rows that set a column's shift and scale
    CACHED_SUMS = 400000  # beyond so many, adding to them waits for memory
    MOST_FETCHED = 200  # columns; two wider blocks would not fit in the second-level cache

cdef struct Group:  # crossed factors, each row optionally times a number
    Py_ssize_t n_factors
    Column* codes
    Py_ssize_t* sizes
    Column values
    Py_ssize_t start  # its first stored column
    Py_ssize_t n_cells

cdef struct SparseRows:  # CSR, with 32-bit or 64-bit indices
    Py_ssize_t start
    Py_ssize_t n_columns
    const double* data
    const void* indices
    const void* row_starts
    bint wide

cdef struct Entry:  # of M
    Py_ssize_t stored
    Py_ssize_t column
    double weight

cdef struct Piece:  # of the dense columns' memory; for a block, `size` bytes from its first row on
    const char* data
    Py_ssize_t stride
    Py_ssize_t size

cdef struct Layout:
    Py_ssize_t n_rows
    Py_ssize_t n_dense  # with the constant
    Py_ssize_t dense_width  # n_dense and a spare lane, padded
    Py_ssize_t n_groups
    Py_ssize_t n_stored
    Py_ssize_t gram_size
    Column* dense
    Py_ssize_t* adjacent  # how many floating columns from this one on lie side by side in a row
    bint row_major  # all the dense columns do, and they are many
    bint in_place  # products with vectors need no copy of the dense columns, or of only some
    double* shift
    Piece* pieces
    Py_ssize_t n_pieces
    Group* groups
    bint has_values  # in any group
    SparseRows sparse
    Py_ssize_t* gram_row  # where each stored column's row of Z'WZ begins
    Py_ssize_t gram_diagonal  # where the groups' diagonal begins, if they have values


cdef inline Py_ssize_t sparse_index(const SparseRows* sparse, const void* array,
                                    Py_ssize_t k) noexcept nogil:
    return (<const int64_t*>array)[k] if sparse.wide else (<const int32_t*>array)[k]


cdef void sample_column(const Column* column, Py_ssize_t n_rows, bint centre, double* shift,
                        double* scale) noexcept nogil:
    """A value near the column's mean, and how far values lie from it.

    The shift is one of the values, so subtracting it keeps whole numbers whole and turns a
    constant column into exact zeros.
    """
    cdef double values[BLOCK]
    cdef Py_ssize_t i, first, n = min(n_rows, SAMPLE)
    cdef Column spread = Column(column.data, column.stride * (n_rows // n), column.storage)
    cdef double mean = 0
    read_column(&spread, 0, n, 0, values)
    shift[0] = scale[0] = 0
    if centre:
        for i in range(n):
            mean += values[i] / n
        shift[0] = values[0]
        for i in range(n):
            if fabs(values[i] - mean) < fabs(shift[0] - mean):
                shift[0] = values[i]
    for i in range(n):
        scale[0] = max(scale[0], fabs(values[i] - shift[0]))
    for first from 0 <= first < n_rows by BLOCK:
        if scale[0] != 0:  # only a mostly constant column needs the search
            break
        n = min(BLOCK, n_rows - first)
        read_column(column, first, n, shift[0], values)
        for i in range(n):
            scale[0] = max(scale[0], fabs(values[i]))


@cython.final
cdef class Design:
    """Blocks of a model matrix, read in place.

    `dense` holds (values, first column), `groups` holds (codes, sizes, values, cells, columns,
    weights) with the most cells last, and `sparse` is None or (CSR array, columns).
    With `centre`, dense columns are shifted, which only an intercept can make up for.
    """

    cdef Layout layout
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly bint intercept
    cdef Entry* entries
    cdef Py_ssize_t n_entries
    cdef Py_ssize_t last_group_entry  # the last group's entries run from here to the end
    cdef double* column_shift
    cdef double* column_scale  # about the largest size of a shifted value
    cdef Arena arena
    cdef list keep_alive

    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t n_columns, bint intercept, list dense,
                  list groups, sparse, bint centre):
        cdef Py_ssize_t n_entries = n_columns + 1
        self.n_rows = self.layout.n_rows = n_rows
        self.n_columns, self.intercept = n_columns, intercept
        self.arena, self.keep_alive = Arena(), []
        for group in groups:
            n_entries += len(group[3])
        self.entries = <Entry*>self.arena.allocate(n_entries * sizeof(Entry))
        self.column_shift = self.arena.doubles(2 * n_columns)
        self.column_scale = self.column_shift + n_columns
        if intercept:
            self.add_entry(0, 0, 1, 1)
        self.add_dense(dense, centre and intercept)
        if sparse is not None:
            if groups:
                raise ValueError("a design has sparse columns or factors, not both")
            self.add_sparse(sparse[0], contiguous(sparse[1], cnp.NPY_INTP))
        self.layout.groups = <Group*>self.arena.allocate(len(groups) * sizeof(Group))
        for codes, sizes, values, cells, columns, weights in groups:
            self.add_group(codes, sizes, values, contiguous(cells, cnp.NPY_INTP),
                           contiguous(columns, cnp.NPY_INTP), contiguous(weights))
        self.lay_out_gram()

    cdef int add_entry(self, Py_ssize_t stored, Py_ssize_t column, double weight,
                       double scale) except -1:
        if not 0 <= column < self.n_columns:
            raise ValueError(f"column {column} is outside the design")
        self.entries[self.n_entries] = Entry(stored, column, weight)
        self.n_entries += 1
        self.column_scale[column] = max(self.column_scale[column], fabs(weight) * scale)
        return 0

    cdef int add_dense(self, list dense, bint centre) except -1:
        cdef Layout* layout = &self.layout
        cdef cnp.ndarray array
        cdef Py_ssize_t k, start, width, step, j = 1
        cdef double scale = 0
        layout.n_dense = 1
        for array, _ in dense:
            layout.n_dense += cnp.PyArray_DIM(array, 1) if cnp.PyArray_NDIM(array) == 2 else 1
        if layout.n_dense > self.n_columns + 1:
            raise ValueError("the dense blocks are wider than the design")
        layout.n_stored = layout.dense_width = padded(layout.n_dense + 1, PAD)
        layout.dense = <Column*>self.arena.allocate(layout.n_dense * sizeof(Column))
        layout.adjacent = self.arena.indices(layout.n_dense)
        layout.shift = self.arena.doubles(layout.dense_width)
        for array, start in dense:
            array = readable(array, self.n_rows, self.keep_alive)
            width, step = 1, 0
            if cnp.PyArray_NDIM(array) == 2:
                width, step = cnp.PyArray_DIM(array, 1), cnp.PyArray_STRIDE(array, 1)
            for k in range(width):
                layout.dense[j] = Column(cnp.PyArray_BYTES(array) + k * step,
                                         cnp.PyArray_STRIDE(array, 0), storage_of(array))
                if self.n_rows:
                    sample_column(&layout.dense[j], self.n_rows, centre, &layout.shift[j], &scale)
                self.add_entry(j, start + k, 1, scale)
                self.column_shift[start + k] = layout.shift[j]
                j += 1
        for j in range(layout.n_dense - 1, 0, -1):  # a frame's columns can be one matrix, too
            layout.adjacent[j] = 1
            if j + 1 < layout.n_dense and follows(&layout.dense[j + 1], &layout.dense[j]):
                layout.adjacent[j] += layout.adjacent[j + 1]
        layout.row_major = layout.n_dense > PAD and layout.adjacent[1] == layout.n_dense - 1
        layout.in_place = True
        for j in range(1, 0 if layout.row_major else layout.n_dense):
            layout.in_place &= 0 < layout.dense[j].stride <= 8
        self.cut_pieces()
        return 0

    cdef int cut_pieces(self) except -1:
        cdef Layout* layout = &self.layout
        cdef const Column* column
        cdef Py_ssize_t j = 1, k, width, size
        layout.pieces = <Piece*>self.arena.allocate(2 * layout.n_dense * sizeof(Piece))
        while j < layout.n_dense <= MOST_FETCHED:
            column, width = &layout.dense[j], layout.adjacent[j]
            if 0 < column.stride <= 16 * width:  # otherwise most of that memory is not ours
                size = BLOCK * column.stride
                for k from 0 <= k < size by 8 * BLOCK:
                    layout.pieces[layout.n_pieces] = Piece(column.data + k, column.stride,
                                                           min(8 * BLOCK, size - k))
                    layout.n_pieces += 1
            j += width
        return 0

    cdef int add_sparse(self, matrix, cnp.ndarray columns) except -1:
        cdef SparseRows* sparse = &self.layout.sparse
        cdef Py_ssize_t j, k
        sparse.wide = matrix.indices.itemsize == 8
        cdef int index_type = cnp.NPY_INT64 if sparse.wide else cnp.NPY_INT32
        cdef cnp.ndarray data = contiguous(matrix.data)
        cdef cnp.ndarray indices = contiguous(matrix.indices, index_type)
        cdef cnp.ndarray row_starts = contiguous(matrix.indptr, index_type)
        self.keep_alive += [data, indices, row_starts]
        sparse.start, sparse.n_columns = self.layout.n_stored, matrix.shape[1]
        sparse.data, sparse.indices = doubles_of(data), cnp.PyArray_DATA(indices)
        sparse.row_starts = cnp.PyArray_DATA(row_starts)
        if (matrix.shape != (self.n_rows, len(columns))
                or sparse.n_columns + self.n_entries > self.n_columns):
            raise ValueError("the sparse block does not fit the design")
        for j in range(sparse.n_columns):
            self.add_entry(sparse.start + j, indices_of(columns)[j], 1, 0)
        for k in range(sparse_index(sparse, sparse.row_starts, self.n_rows)):
            j = sparse_index(sparse, sparse.indices, k)
            if not 0 <= j < sparse.n_columns:
                raise ValueError("the sparse matrix has a column index outside its shape")
            j = indices_of(columns)[j]
            self.column_scale[j] = max(self.column_scale[j], fabs(sparse.data[k]))
        self.layout.n_stored += padded(sparse.n_columns, PAD)
        return 0

    cdef int add_group(self, tuple codes, tuple sizes, values, cnp.ndarray cells,
                       cnp.ndarray columns, cnp.ndarray weights) except -1:
        cdef Group* group = &self.layout.groups[self.layout.n_groups]
        cdef Py_ssize_t k, cell
        cdef double unused, scale = 1
        group.n_factors, group.n_cells, group.start = len(codes), 1, self.layout.n_stored
        group.codes = <Column*>self.arena.allocate(group.n_factors * sizeof(Column))
        group.sizes = self.arena.indices(group.n_factors)
        for k in range(group.n_factors):
            group.codes[k] = column_of(codes[k], self.n_rows, self.keep_alive)
            group.sizes[k] = sizes[k]
            group.n_cells *= group.sizes[k]
            if not (INT64 <= group.codes[k].storage <= INT8
                    and 0 < group.n_cells < 2**31 - group.start):
                raise ValueError("factors need signed integer codes and fewer than 2^31 cells")
        group.values = column_of(values, self.n_rows, self.keep_alive)
        self.layout.has_values |= values is not None
        if values is not None and self.n_rows:
            sample_column(&group.values, self.n_rows, False, &unused, &scale)
        self.last_group_entry = self.n_entries
        for k in range(len(cells)):
            cell = indices_of(cells)[k]
            if not 0 <= cell < group.n_cells:
                raise ValueError(f"cell {cell} is outside its group")
            self.add_entry(group.start + cell, indices_of(columns)[k], doubles_of(weights)[k],
                           scale)
        self.layout.n_stored += group.n_cells
        self.layout.n_groups += 1
        return 0

    cdef int lay_out_gram(self) except -1:
        cdef Layout* layout = &self.layout
        cdef Group* group
        cdef Py_ssize_t j, g, size = 0
        layout.n_stored = padded(layout.n_stored, PAD)
        layout.gram_row = self.arena.indices(layout.n_stored)
        for j in range(layout.dense_width):
            layout.gram_row[j] = size
            size += layout.dense_width
        for j in range(layout.sparse.start, layout.sparse.start + layout.sparse.n_columns):
            layout.gram_row[j] = size
            size += padded(j + 1, PAD)
        for g in range(layout.n_groups):
            group = &layout.groups[g]
            for j in range(group.start, group.start + group.n_cells):
                layout.gram_row[j] = size
                size += padded(group.start, PAD)
        layout.gram_diagonal = size
        layout.gram_size = size + layout.n_stored
        return 0

    cdef double row_cost(self, bint with_gram) noexcept nogil:
        """Rough processor cycles for one row of a pass; the same on every CPU level."""
        cdef Layout* layout = &self.layout
        cdef double dense = layout.n_dense, scattered = layout.n_groups
        cdef double pair_cost = 3 if layout.sparse.n_columns > 400 else 1  # sums beyond the cache
        if layout.sparse.n_columns and self.n_rows:
            scattered = sparse_index(&layout.sparse, layout.sparse.row_starts, self.n_rows)
            scattered /= self.n_rows
        cdef double cost = 8 + 0.6 * dense + 4 * scattered
        if with_gram:
            cost += dense * (dense + 8) / 24 + scattered * (pair_cost * scattered + 2 + dense / 4)
            if layout.n_groups and layout.gram_size > CACHED_SUMS:
                cost += 15 * (scattered - 1)
        return cost
