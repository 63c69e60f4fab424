# Cells of a factor in which every response lies at the same end of its range.

cimport numpy as cnp
from libc.string cimport memset

cdef enum:
    INSIDE = 1
    AT_ZERO = 2
    AT_ONE = 4
    SWEEPS = 16


def one_sided_cells(tuple codes, tuple sizes, y, bint has_zero, bint has_one, skipped):
    """For each cell, -1 if its y are all 0 or less, 1 if they are all 1, else 0.

    None if no cell is so, which a few rows usually show. `skipped` is None or flags rows.
    """
    cdef list keep_alive = []
    cdef Py_ssize_t i, k, first, n, n_rows = len(y), n_cells = 1, n_mixed = 0, n_found = 0
    cdef Py_ssize_t turn, n_open, last = len(codes) - 1
    cdef Py_ssize_t per_sweep = count_blocks(n_rows) // SWEEPS + 1
    cdef Py_ssize_t open_rows[BLOCK]  # those whose cell may still be one-sided
    cdef Column response = column_of(y, n_rows, keep_alive)
    cdef Column flags = column_of(skipped, n_rows, keep_alive)
    cdef Arena arena = Arena()
    cdef Column* factors = <Column*>arena.allocate(len(codes) * sizeof(Column))
    cdef double values[BLOCK]
    cdef double cells[BLOCK]
    cdef double skip[BLOCK]
    cdef double size
    cdef char kind, before
    for k in range(len(codes)):
        factors[k] = column_of(codes[k], n_rows, keep_alive)
        n_cells *= <Py_ssize_t>sizes[k]
    cdef cnp.ndarray result = new_vector(n_cells, cnp.NPY_INT8)
    cdef signed char* seen = <signed char*>cnp.PyArray_DATA(result)
    memset(seen, 0, n_cells)
    memset(skip, 0, sizeof(skip))
    for turn in range(SWEEPS * per_sweep):  # spread out, as rows often come sorted by level
        first = BLOCK * (turn % per_sweep * SWEEPS + turn // per_sweep)
        n = min(BLOCK, n_rows - first)
        if n <= 0:
            continue
        read_column(&factors[last], first, n, 0, cells)
        for k in range(last - 1, -1, -1):
            size = sizes[k]
            read_column(&factors[k], first, n, 0, values)
            for i in range(n):
                cells[i] = cells[i] * size + values[i]
        n_open = 0
        for i in range(n):
            k = <Py_ssize_t>cells[i]
            open_rows[n_open] = i
            n_open += <size_t>k < <size_t>n_cells and not seen[k] & INSIDE
        if not n_open:
            continue
        read_column(&response, first, n, 0, values)
        read_column(&flags, first, n, 0, skip)
        for i in open_rows[:n_open]:
            k = <Py_ssize_t>cells[i]
            kind = before = seen[k]
            if not skip[i]:
                kind |= (INSIDE + (has_zero & (values[i] <= 0)) * (AT_ZERO - INSIDE)
                         + (has_one & (values[i] == 1)) * (AT_ONE - INSIDE))
            kind |= kind == AT_ZERO | AT_ONE
            seen[k] = kind
            n_mixed += kind & ~before & INSIDE
        if n_mixed == n_cells:
            return None
    for k in range(n_cells):
        seen[k] = (seen[k] == AT_ONE) - (seen[k] == AT_ZERO)
        n_found += seen[k] != 0
    return result if n_found else None
