# Between the stored columns of a design and the parameters that the solver sees.

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from numeric.products cimport PAD, add_scaled, all_zero, padded

cdef enum:
    ELIMINATE_FROM = 32  # a smaller diagonal block saves nothing worth a different column order

cdef struct Map:  # one predictor's M, by stored column
    Py_ssize_t* starts
    Py_ssize_t* parameters
    double* weights
    bint* is_straight  # whether each PAD of them map, with weight 1, to consecutive parameters
    Py_ssize_t intercept  # its parameter, or -1
    bint constant  # the predictor has nothing but an intercept


cdef void expand(const Map* map, Py_ssize_t n_stored, const double* beta,
                 double* out) noexcept nogil:
    """out = M beta."""
    cdef Py_ssize_t j, k
    for j in range(n_stored):
        out[j] = 0
        for k in range(map.starts[j], map.starts[j + 1]):
            out[j] += map.weights[k] * beta[map.parameters[k]]


cdef inline void collect(const Map* map, Py_ssize_t n_stored, const double* v, double* out,
                         Py_ssize_t stride) noexcept nogil:
    """out += M'v. Most pairs of levels of two large factors have no rows."""
    cdef Py_ssize_t first, j, k
    for first from 0 <= first < n_stored by PAD:
        if stride == 1 and map.is_straight[first // PAD] and first + PAD <= n_stored:
            add_scaled(out + map.parameters[map.starts[first]], 1, v + first, PAD)
            continue
        for j in range(first, first if all_zero(v + first) else min(first + PAD, n_stored)):
            for k in range(map.starts[j], map.starts[j + 1]):
                out[map.parameters[k] * stride] += map.weights[k] * v[j]


@cython.final
cdef class Parameters:
    """The coefficients of one or more linear predictors over one design.

    `predictors` holds each predictor's design columns, or is None for one predictor with all.
    Callers number parameters predictor by predictor. The solver's order differs: the columns of a
    large factor, whose block of the curvature is diagonal, come after the `n_coupled` others.
    Its intercepts also belong to the shifted columns.
    """

    cdef readonly Py_ssize_t size, n_predictors
    cdef Py_ssize_t n_coupled
    cdef Py_ssize_t* position  # in the solver's order, of each of the caller's parameters
    cdef Py_ssize_t* predictor  # this and the next two are in the solver's order
    cdef double* shift
    cdef double* scale
    cdef Map* maps
    cdef double* row
    cdef Design design
    cdef Arena arena

    def __cinit__(self, Design design not None, predictors=None):
        cdef Py_ssize_t a, k, m = 0, p = design.n_columns
        cdef cnp.ndarray columns
        self.design, self.arena = design, Arena()
        self.n_predictors = 1 if predictors is None else len(predictors)
        self.size = p if predictors is None else sum([len(part) for part in predictors])
        self.maps = <Map*>self.arena.allocate(self.n_predictors * sizeof(Map))
        self.position = self.arena.indices(4 * self.size)
        self.predictor = self.position + self.size
        cdef Py_ssize_t* predictor_of = self.predictor + self.size
        cdef Py_ssize_t* column_of = predictor_of + self.size
        if predictors is None:
            for m in range(p):
                column_of[m] = m
            self.maps[0].constant = design.intercept and p == 1
        else:
            for a in range(self.n_predictors):
                columns = contiguous(predictors[a], cnp.NPY_INTP)
                for k in range(len(columns)):
                    predictor_of[m], column_of[m] = a, indices_of(columns)[k]
                    if not 0 <= column_of[m] < p:
                        raise ValueError("a predictor names a column outside the design")
                    m += 1
                self.maps[a].constant = design.intercept and len(columns) == 1 and columns[0] == 0
        self.order(column_of)
        self.shift = self.arena.doubles(3 * padded(self.size, PAD))
        self.scale = self.shift + padded(self.size, PAD)
        self.row = self.scale + padded(self.size, PAD)
        for m in range(self.size):
            self.predictor[self.position[m]] = predictor_of[m]
            self.shift[self.position[m]] = design.column_shift[column_of[m]]
            self.scale[self.position[m]] = design.column_scale[column_of[m]]
        cdef Py_ssize_t* parameter_of = self.arena.indices(p)
        for a in range(self.n_predictors):
            for k in range(p):
                parameter_of[k] = -1
            for m in range(self.size):
                if predictor_of[m] == a:
                    parameter_of[column_of[m]] = self.position[m]
            self.fill_map(&self.maps[a], parameter_of)

    cdef int order(self, const Py_ssize_t* column_of) except -1:
        cdef Design design = self.design
        cdef char* diagonal = <char*>self.arena.allocate(design.n_columns)
        cdef Py_ssize_t k, m, n_varying = 0, first = design.last_group_entry
        for k in range(self.n_predictors):
            n_varying += not self.maps[k].constant
        cdef bint eliminate = (design.layout.n_groups > 0 and n_varying == 1
                               and design.n_entries - first >= ELIMINATE_FROM)
        # The block is diagonal if no cell feeds two columns; a group's entries are sorted by cell.
        for k in range(first + 1, design.n_entries if eliminate else 0):
            eliminate &= design.entries[k].stored > design.entries[k - 1].stored
        for k in range(first, design.n_entries if eliminate else 0):
            diagonal[design.entries[k].column] = True
        for m in range(self.size):
            if not diagonal[column_of[m]]:
                self.position[m] = self.n_coupled
                self.n_coupled += 1
        k = self.n_coupled
        for m in range(self.size):
            if diagonal[column_of[m]]:
                self.position[m] = k
                k += 1
        return 0

    cdef int fill_map(self, Map* map, const Py_ssize_t* parameter_of) except -1:
        cdef Design design = self.design
        cdef Entry entry
        cdef Py_ssize_t j, k, n_stored = design.layout.n_stored
        map.starts = self.arena.indices(n_stored + 2 + design.n_entries)
        map.parameters = map.starts + n_stored + 2
        map.weights = self.arena.doubles(design.n_entries)
        map.intercept = parameter_of[0] if design.intercept else -1
        for k in range(design.n_entries):  # a counting sort by stored column
            map.starts[design.entries[k].stored + 2] += parameter_of[design.entries[k].column] >= 0
        for j in range(n_stored):
            map.starts[j + 2] += map.starts[j + 1]
        for k in range(design.n_entries):
            entry = design.entries[k]
            if parameter_of[entry.column] >= 0:
                j = map.starts[entry.stored + 1]
                map.parameters[j], map.weights[j] = parameter_of[entry.column], entry.weight
                map.starts[entry.stored + 1] += 1
        map.is_straight = <bint*>self.arena.allocate((n_stored // PAD + 1) * sizeof(bint))
        for j in range(n_stored):
            k = map.starts[j]
            map.is_straight[j // PAD] = map.starts[j + 1] == k + 1 and map.weights[k] == 1 and (
                j % PAD == 0 or map.is_straight[j // PAD]
                and map.parameters[k] == map.parameters[k - 1] + 1)
        return 0

    cdef void add_half_gram(self, const Map* left, const Map* right, const double* gram,
                            double* matrix, Py_ssize_t stride, double* diagonal) noexcept nogil:
        """matrix += left' G right, where G is the lower triangle of Z'WZ with half its diagonal."""
        cdef const Layout* layout = &self.design.layout
        cdef const Group* group = layout.groups
        cdef const double* row
        cdef double square
        cdef Py_ssize_t j, k, m, other, n_before, g = 0, q = self.n_coupled
        for j in range(layout.n_stored):
            if left.starts[j] == left.starts[j + 1]:
                continue
            row = gram + layout.gram_row[j]
            if layout.n_groups and j >= layout.dense_width:
                while j >= group[g].start + group[g].n_cells:
                    g += 1
                n_before = group[g].start
                square = gram[layout.gram_diagonal + j] if layout.has_values else row[0]
            else:
                n_before, square = j, row[j]
            memset(self.row, 0, padded(q, PAD) * sizeof(double))
            collect(right, n_before, row, self.row, 1)
            for k in range(right.starts[j], right.starts[j + 1]):
                other = right.parameters[k]
                if other < q:
                    self.row[other] += 0.5 * square * right.weights[k]
                else:
                    diagonal[other] += square * right.weights[k] * right.weights[k]
            for k in range(left.starts[j], left.starts[j + 1]):
                m = left.parameters[k]
                add_scaled(matrix + m * stride, left.weights[k], self.row, q)

    cdef void move_intercepts(self, double* values, Py_ssize_t stride, Py_ssize_t width,
                              double sign) noexcept nogil:
        """From shifted columns to the caller's with sign -1, and back with sign 1."""
        cdef Py_ssize_t m, k, intercept
        for m in range(self.n_coupled):
            if self.shift[m] != 0:
                intercept = self.maps[self.predictor[m]].intercept
                for k in range(width):
                    values[intercept * stride + k] += sign * self.shift[m] * values[m * stride + k]

    cdef int read(self, values, double* out) except -1:
        """Coefficients in the caller's terms, into the solver's."""
        cdef cnp.ndarray array = contiguous(values)
        cdef Py_ssize_t m
        if cnp.PyArray_SIZE(array) != self.size:
            raise ValueError(f"expected {self.size} coefficients")
        for m in range(self.size):
            out[self.position[m]] = doubles_of(array)[m]
        self.move_intercepts(out, 1, 1, 1)
        return 0

    cdef cnp.ndarray reordered(self, const double* values):
        cdef cnp.ndarray result = new_vector(self.size)
        cdef Py_ssize_t m
        for m in range(self.size):
            doubles_of(result)[m] = values[self.position[m]]
        return result

    cdef void reorder_rows(self, double* rows, Py_ssize_t width, double* spare) noexcept nogil:
        """Into the caller's order, in place: with a large factor they are much of the memory."""
        cdef Py_ssize_t start, m, size = width * sizeof(double)
        cdef double* is_placed = self.row
        memset(is_placed, 0, self.size * sizeof(double))
        for start in range(self.size):
            if is_placed[start] or self.position[start] == start:
                continue
            memcpy(spare, rows + start * width, size)
            m = start
            while self.position[m] != start:
                memcpy(rows + m * width, rows + self.position[m] * width, size)
                is_placed[m], m = 1, self.position[m]
            memcpy(rows + m * width, spare, size)
            is_placed[m] = 1

    cdef cnp.ndarray written(self, const double* beta):
        """Coefficients in the solver's terms, into the caller's."""
        cdef Py_ssize_t m
        for m in range(self.size):
            self.row[m] = beta[m]
        self.move_intercepts(self.row, 1, 1, -1)
        return self.reordered(self.row)
