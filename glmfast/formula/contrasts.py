"""The columns that one factor gives: indicators, or contrasts between its levels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.data.factor import Level

type Scheme = Literal["treatment", "sum", "helmert", "poly"]


@dataclass(frozen=True, slots=True)
class Contrast:
    """A coding scheme. Treatment coding compares with `reference`, by default the first level."""

    scheme: Scheme = "treatment"
    reference: Level | None = None

    def reference_code(self, levels: tuple[Level, ...]) -> int:
        return 0 if self.reference is None else levels.index(self.reference)


def column_tags(contrast: Contrast | None, levels: tuple[Level, ...]) -> list[str]:
    """What stands in brackets in each column's name. No contrast means indicators."""
    if contrast is None:
        return [f"{level}" for level in levels]
    if contrast.scheme == "treatment":
        reference = contrast.reference_code(levels)
        return [f"T.{level}" for level in levels[:reference] + levels[reference + 1 :]]
    if contrast.scheme == "sum":
        return [f"S.{level}" for level in levels[:-1]]
    if contrast.scheme == "helmert":
        return [f"H.{level}" for level in levels[1:]]
    return [(".L", ".Q", ".C")[k - 1] if k < 4 else f"^{k}" for k in range(1, len(levels))]


def entries(
    contrast: Contrast | None, levels: tuple[Level, ...]
) -> tuple[Indices, Indices, Floats]:
    """The level, column and value of each non-zero entry in the levels-by-columns matrix."""
    n = len(levels)
    if contrast is None:
        return np.arange(n), np.arange(n), np.ones(n)
    columns = np.arange(n - 1)
    if contrast.scheme == "treatment":
        return columns + (columns >= contrast.reference_code(levels)), columns, np.ones(n - 1)
    if contrast.scheme == "sum":
        codes = np.concatenate([columns, np.full(n - 1, n - 1)])
        return codes, np.tile(columns, 2), np.repeat([1.0, -1.0], n - 1)
    matrix = _helmert(n) if contrast.scheme == "helmert" else _polynomial(n)
    codes, columns = matrix.nonzero()
    return codes, columns, matrix[codes, columns]


def _helmert(n: int) -> Floats:
    """Column k compares level k + 1 with all before it."""
    return np.asarray(np.eye(n, n - 1, -1) * np.arange(1, n) - np.triu(np.ones((n, n - 1))))


def _polynomial(n: int) -> Floats:
    """Orthonormal polynomials on n equally spaced points, by Gram's recurrence."""
    z = np.arange(n) - (n - 1) / 2
    columns = [np.ones(n), z]
    for k in range(1, n - 1):
        columns.append(z * columns[k] - k**2 * (n**2 - k**2) / (16 * k**2 - 4) * columns[k - 1])
    matrix = np.column_stack(columns[1:])
    return np.asarray(matrix / np.linalg.norm(matrix, axis=0))
