"""The columns that one factor gives: indicators, or contrasts between its levels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.data.factor import Level
from glmfast.formula.bases import Polynomials
from glmfast.formula.sample import Sample

type Scheme = Literal["treatment", "sum", "helmert", "poly", "diff", "matrix"]


@dataclass(frozen=True, slots=True)
class Contrast:
    """A coding scheme, of which only the first `n_columns` may be wanted.

    `reference` is the level without a column under treatment or sum coding. By default it is the
    last for sum coding or if `ends_with_reference`, and otherwise the first. `rows` pairs each
    level with its row of a matrix, or with its score for polynomials.
    """

    scheme: Scheme = "treatment"
    reference: Level | None = None
    ends_with_reference: bool = False
    n_columns: int | None = None
    rows: tuple[tuple[Level, tuple[float, ...]], ...] = ()

    def reference_code(self, levels: tuple[Level, ...]) -> int:
        if self.reference is not None:
            return levels.index(self.reference)
        return len(levels) - 1 if self.ends_with_reference or self.scheme == "sum" else 0

    def width(self, levels: tuple[Level, ...]) -> int:
        return min(len(levels) - 1, self.n_columns or len(levels))

    def matrix(self, levels: tuple[Level, ...]) -> Floats:
        """The `rows` of these levels."""
        rows = dict(self.rows)
        return np.array([rows[level] for level in levels])


def column_tags(contrast: Contrast | None, levels: tuple[Level, ...]) -> list[str]:
    """What stands in brackets in each column's name. No contrast means indicators."""
    if contrast is None:
        return [f"{level}" for level in levels]
    scheme, width = contrast.scheme, contrast.width(levels)
    if scheme == "poly":
        return [(".L", ".Q", ".C")[k - 1] if k < 4 else f"^{k}" for k in range(1, width + 1)]
    if scheme == "matrix":
        return [f"{k + 1}" for k in range(width)]
    omitted = {"helmert": 0, "diff": len(levels) - 1}.get(scheme, contrast.reference_code(levels))
    letter, named = scheme[0].upper(), levels[:omitted] + levels[omitted + 1 :]
    return [f"{letter}.{level}" for level in named[:width]]


def entries(
    contrast: Contrast | None, levels: tuple[Level, ...]
) -> tuple[Indices, Indices, Floats]:
    """The level, column and value of each non-zero entry in the levels-by-columns matrix."""
    n = len(levels)
    if contrast is None:
        return np.arange(n), np.arange(n), np.ones(n)
    width = contrast.width(levels)
    if contrast.scheme in ("treatment", "sum"):
        columns, reference = np.arange(width), contrast.reference_code(levels)
        codes = columns + (columns >= reference)
        if contrast.scheme == "treatment":
            return codes, columns, np.ones(width)
        codes = np.concatenate([codes, np.full(width, reference)])
        return codes, np.tile(columns, 2), np.repeat([1.0, -1.0], width)
    matrix = _dense_matrix(contrast, levels, width)
    codes, columns = matrix.nonzero()
    return codes, columns, matrix[codes, columns]


def _dense_matrix(contrast: Contrast, levels: tuple[Level, ...], width: int) -> Floats:
    n, steps = len(levels), np.arange(1, width + 1)
    if contrast.scheme == "helmert":  # column k compares level k + 1 with all before it
        return np.asarray(np.eye(n, width, -1) * steps - np.triu(np.ones((n, width))))
    if contrast.scheme == "diff":  # coefficient k is level k + 1 less level k
        return np.asarray(steps / n - np.triu(np.ones((n, width))))
    if contrast.scheme == "matrix":
        return contrast.matrix(levels)[:, :width]
    if not contrast.rows:
        return _polynomial(n, width)
    scores = contrast.matrix(levels)[:, 0]
    return Polynomials.learn(Sample(scores, None), width).evaluate(scores)


def _polynomial(n: int, degree: int) -> Floats:
    """Orthonormal polynomials on n equally spaced points, by Gram's recurrence."""
    z = np.arange(n) - (n - 1) / 2
    columns = [np.ones(n), z]
    for k in range(1, degree):
        columns.append(z * columns[k] - k**2 * (n**2 - k**2) / (16 * k**2 - 4) * columns[k - 1])
    matrix = np.column_stack(columns[1:])
    return np.asarray(matrix / np.linalg.norm(matrix, axis=0))
