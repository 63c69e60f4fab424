"""Hand a model matrix to the kernel, and multiply by it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from scipy.sparse import hstack

from glmfast.arrays import Array, Floats, Indices, spans
from glmfast.design.blocks import Block, Coding, Dense, Factors, ModelMatrix
from glmfast.kernel import compiled
from glmfast.kernel.threads import thread_pool

# A pass costs one addition for each pair of factor blocks, so on many rows small factors are
# crossed into groups. Their tables of pairs should still fit in the second-level cache.
_MERGE_FROM_ROWS = 20_000
_MERGED_CELLS = 200


def kernel_design(
    matrix: ModelMatrix, *, for_fitting: bool, shift: bool = True, merge: bool = False
) -> Any:
    """The kernel's view of the matrix. For fitting, columns are shifted and factors grouped.

    `merge` groups them however few the rows, so that all partitions order the parameters alike.
    """
    dense, factors, sparse = [], [], []
    for block in matrix.blocks:
        if type(block) is Dense:
            dense.append((block.values, block.start))
        elif type(block) is Factors:
            factors.append(block)
        else:
            sparse.append(block)
    if len(factors) > 1:
        if merge or (for_fitting and matrix.n_rows >= _MERGE_FROM_ROWS):
            factors = _merge_small(factors)
        if for_fitting:
            factors.sort(key=_count_cells)
    groups = [
        (f.codes, f.coding.sizes, f.values, f.coding.cells, f.coding.columns, f.coding.weights)
        for f in factors
    ]
    return compiled.Design(
        matrix.n_rows,
        matrix.n_columns,
        matrix.intercept,
        dense,
        groups,
        _join(sparse),
        for_fitting and shift,
    )


def kernel_parameters(matrices: list[ModelMatrix], *, merge: bool = False) -> Any:
    """The coefficients of several predictors over one design, which has each matrix once."""
    if len(matrices) == 1:
        return compiled.Parameters(kernel_design(matrices[0], for_fitting=True, merge=merge))
    blocks: list[Block] = []
    columns: dict[int, Indices] = {}
    n_columns = 1  # all intercepts share column 0
    for matrix in matrices:
        if id(matrix) not in columns:
            own = np.arange(matrix.n_columns) + n_columns - matrix.intercept
            own[: int(matrix.intercept)] = 0
            blocks += [moved for block in matrix.blocks for moved in block.move(own)]
            columns[id(matrix)] = own
            n_columns += matrix.n_columns - matrix.intercept
    union = ModelMatrix(matrices[0].n_rows, n_columns, True, tuple(blocks))
    shift = all(matrix.intercept or not matrix.blocks for matrix in matrices)
    design = kernel_design(union, for_fitting=True, shift=shift, merge=merge)
    return compiled.Parameters(design, [columns[id(matrix)] for matrix in matrices])


def multiplier(matrix: ModelMatrix, pool: Any) -> Any:
    """A function `(beta, offset=None, accurate=False)` that gives X beta + offset.

    Its method `variances(root, own)` gives those of X beta.
    """
    return compiled.Product(kernel_design(matrix, for_fitting=False), pool)


def multiply(matrix: ModelMatrix, beta: Floats, offset: Array | None = None) -> Floats:
    """X beta + offset."""
    design = kernel_design(matrix, for_fitting=False, merge=matrix.n_rows >= 10 * _MERGE_FROM_ROWS)
    with thread_pool() as pool:
        product: Floats = compiled.Product(design, pool)(beta, offset)
    return product


def transposed(matrix: ModelMatrix, vector: Floats) -> Floats:
    """X' vector."""
    design = kernel_design(matrix, for_fitting=True, shift=False)
    with thread_pool() as pool:
        sums: Floats = compiled.ColumnSums(design, pool).transposed(vector)
    return sums


def column_spans(matrices: Iterable[ModelMatrix]) -> list[slice]:
    """Where each part's coefficients lie among all."""
    return spans(matrix.n_columns for matrix in matrices)


def _join(blocks: list[Any]) -> tuple[Any, Indices] | None:
    """Sparse blocks as one CSR array, and the column of X that each of its columns is."""
    if not blocks:
        return None
    values = [block.values for block in blocks]
    columns = np.concatenate([block.start + np.arange(block.values.shape[1]) for block in blocks])
    return values[0] if len(values) == 1 else hstack(values, format="csr").sorted_indices(), columns


def _count_cells(block: Factors) -> int:
    return math.prod(block.coding.sizes)


def _merge_small(factors: list[Factors]) -> list[Factors]:
    groups: list[Factors] = []
    for block in sorted(factors, key=_count_cells, reverse=True):
        for k, group in enumerate(groups):
            fits = _count_cells(group) * _count_cells(block) <= _MERGED_CELLS
            if fits and group.values is None and block.values is None:
                groups[k] = Factors(group.codes + block.codes, _cross(group, block))
                break
        else:
            groups.append(block)
    return groups


def _cross(fast: Factors, slow: Factors) -> Coding:
    """The coding in which a pair of cells has the columns of both."""
    a, b, n_fast, n_slow = fast.coding, slow.coding, _count_cells(fast), _count_cells(slow)
    cells = (
        np.add.outer(a.cells, n_fast * np.arange(n_slow)),
        np.add.outer(n_fast * b.cells, np.arange(n_fast)),
    )
    return Coding(
        a.sizes + b.sizes,
        np.concatenate(cells, axis=None),
        np.concatenate([a.columns.repeat(n_slow), b.columns.repeat(n_fast)]),
        np.concatenate([a.weights.repeat(n_slow), b.weights.repeat(n_fast)]),
    )
