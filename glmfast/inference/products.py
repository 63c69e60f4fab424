"""The model matrices of all parts times a dense matrix, a few rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import Factors, ModelMatrix
from glmfast.design.products import column_spans

_CHUNK_ENTRIES = 2**17


def weighted_products(
    matrices: Sequence[ModelMatrix], slopes: Sequence[Floats], right: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Chunks of the rows of [slopes[0] * X0, slopes[1] * X1, ...] @ right."""
    parts = [
        (matrix, right[span], _tables(matrix, right[span]), slope)
        for matrix, span, slope in zip(matrices, column_spans(matrices), slopes, strict=True)
    ]
    for rows in _chunks(matrices[0].n_rows, right.shape[1]):
        first, *others = (
            _times(_rows_of(matrix, rows), own, tables, slope[rows])
            for matrix, own, tables, slope in parts
        )
        yield rows, sum(others, first)


def _chunks(n_rows: int, width: int) -> Iterator[slice]:
    step = max(1024, _CHUNK_ENTRIES // max(width, 1))
    return (slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step))


def _rows_of(matrix: ModelMatrix, rows: slice) -> ModelMatrix:
    blocks = tuple(block.take(rows) for block in matrix.blocks)
    return replace(matrix, n_rows=rows.stop - rows.start, blocks=blocks)


def _tables(matrix: ModelMatrix, right: Floats) -> list[Any]:
    """For each block of factors, what a row of each cell gives."""
    return [
        block.coding.table(matrix.n_columns) @ right if isinstance(block, Factors) else None
        for block in matrix.blocks
    ]


def _times(matrix: ModelMatrix, right: Floats, tables: list[Any], slopes: Floats) -> Floats:
    result = np.zeros((matrix.n_rows, right.shape[1]))
    vectors, positions = [], []
    for block, table in zip(matrix.blocks, tables, strict=True):
        if isinstance(block, Factors):
            part = table.take(block.cells(), axis=0)
            result += part if block.values is None else part * block.values[:, None]
        elif block.values.ndim == 1:
            vectors.append(block.values)
            positions.append(block.start)
        else:
            result += block.values @ right[block.start : block.start + block.values.shape[1]]
    if vectors:
        result += np.array(vectors, np.float64).T @ right[positions]
    if matrix.intercept:
        result += right[0]
    result *= slopes[:, None]
    return result
