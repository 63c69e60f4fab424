"""A few numbers by which any release, on any machine, can recognise a fit's training rows.

The kernel's checksum cannot serve: it follows the kernel's layout, and the last bit of log(x).
A sketch depends only on the values of each column, and is compared up to rounding. Saved files
hold it, so its definition (docs/saving.md) must never change.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.design.blocks import Dense, Factors, ModelMatrix
from glmfast.inputs.model import Rows

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_ROWS_AT_ONCE = 4096
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Sketch:
    response: float
    weights: float
    offsets: float
    predictors: float

    def differences(self, other: Sketch, n_columns: int) -> list[str]:
        tolerance = _ROUNDING * math.sqrt(n_columns + 1)
        return [
            name
            for name in ("response", "weights", "offsets", "predictors")
            if not math.isclose(
                getattr(self, name), getattr(other, name), rel_tol=1e-14, abs_tol=tolerance
            )
        ]


def take_sketch(rows: Rows) -> Sketch:
    keys = _keys(len(rows.y))
    ones, zeros = np.array([[keys.sum()], [len(keys)]]), np.zeros((2, 1))
    weights = (ones if w is None else _of_dense(w, keys) for w in (rows.weights, rows.frequencies))
    offsets = (zeros if p.offset is None else _of_dense(p.offset, keys) for p in rows.predictors)
    matrices = {id(part.matrix): part.matrix for part in rows.predictors}
    by_matrix = {key: _of_matrix(matrix, keys) for key, matrix in matrices.items()}
    return Sketch(
        _combine([_of_dense(rows.y, keys)]),
        _combine(weights),
        _combine(offsets),
        _combine(by_matrix[id(part.matrix)] for part in rows.predictors),
    )


def _keys(n: int) -> Floats:
    """From -1/2 to 1/2, without a pattern that data could share."""
    squares = np.square(np.arange(1, n + 1, dtype=np.uint64))
    return np.asarray(((squares * _GOLDEN) >> np.uint64(11)) / 2**53 - 0.5)


def _combine(sums: Iterable[Floats]) -> float:
    """One number, to which each column adds alike whatever its unit."""
    keyed, sizes = np.hstack(list(sums))
    sizes[sizes == 0] = 1
    return math.fsum((keyed / sizes + np.log(sizes)) * (1 + _keys(len(sizes))))


def _of_dense(values: Array, keys: Floats) -> Floats:
    """Two rows: each column's product with the keys, and the sum of its sizes."""
    columns = values.reshape(len(keys), -1)
    sums, ones = np.zeros((2, columns.shape[1])), np.ones(_ROWS_AT_ONCE)
    for start in range(0, len(keys), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        block = columns[some].astype(np.float64, copy=False)
        sums += keys[some] @ block, ones[: len(block)] @ abs(block)
    return sums


def _of_matrix(matrix: ModelMatrix, keys: Floats) -> Floats:
    """The intercept counts as a column of zeros."""
    sums = np.zeros((2, matrix.n_columns))
    for block in matrix.blocks:
        if isinstance(block, Factors):
            sums += _of_factors(block, keys, matrix.n_columns)
            continue
        values = block.values
        own = (
            _of_dense(values, keys)
            if isinstance(block, Dense)
            else np.array([keys @ values, abs(values).sum(axis=0)])
        )
        sums[:, block.start : block.start + own.shape[1]] = own
    return sums


def _of_factors(block: Factors, keys: Floats, n_columns: int) -> Floats:
    coding = block.coding
    cells, values = block.cells().astype(np.intp, copy=False), block.values
    by_row = (keys, None) if values is None else (keys * values, abs(values.astype(np.float64)))
    by_entry = [
        np.bincount(cells, own, math.prod(coding.sizes))[coding.cells] * weights
        for own, weights in zip(by_row, (coding.weights, abs(coding.weights)), strict=True)
    ]
    return np.array([np.bincount(coding.columns, entries, n_columns) for entries in by_entry])
