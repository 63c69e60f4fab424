"""Find dependent columns, and a basis in which nearly dependent ones lose no digits.

A column that the others nearly explain is replaced by its residual, which is computed in twice
the working precision. If that residual is rounding noise, the column is dependent. Otherwise the
new columns span the same space and suit Cholesky's method. This does the work of a QR
factorisation without expanding factors or sparse columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import kernel_design, multiplier
from glmfast.errors import DataError
from glmfast.fitting.estimate import generic_shares
from glmfast.fitting.vectors import Entries, SparseVectors, entries_of
from glmfast.kernel import compiled

# The share of its square that a column must keep beside the others to stay as it is.
WEAK_SHARE = 1e-4
# A residual is noise below the first share of the spread of the columns that make it up, or the
# second share of their size; text files keep 15 digits.
_SPREAD_NOISE = 1e-12
_SIZE_NOISE = 3e-15
_LEAST_SIZE = 1e-150  # under it, squares underflow and a column would pass for zeros
_MOST_ROUNDS = 12
_GRID = 256  # a round coefficient is a whole number of such parts


@dataclass(frozen=True)
class Basis:
    """`matrix` is X @ `change`, and X @ `null` is zero. Both are CSC arrays."""

    matrix: ModelMatrix
    kept: SparseVectors
    vanishing: SparseVectors
    sizes: Floats  # the norm of each column of X
    project: Callable[[], Any]

    @property
    def change(self) -> Any:
        return self.kept.csc

    @property
    def null(self) -> Any:
        return self.vanishing.csc

    @cached_property
    def projection(self) -> Any:
        """Onto the columns of `matrix`. It may take a pass, which most callers can do without."""
        return self.project()

    def coefficients(self, target: Floats) -> Floats:
        """Those of X whose product comes closest to the target."""
        shares: Floats = self.projection.coefficients(target)
        return self.kept @ shares

    def generic_column(self, pool: Any) -> Floats:
        """A combination of the columns in which each has a like share, whatever its unit."""
        return self.combination(generic_shares(self.matrix.n_columns), pool)

    def combination(self, shares: Floats, pool: Any) -> Floats:
        """Of the columns, each centred beside an intercept and scaled to length 1."""
        projection = self.projection
        beta = shares / np.sqrt(projection.squares)
        if self.matrix.intercept:
            beta[0] -= projection.shifts @ beta
        column: Floats = multiplier(self.matrix, pool)(beta, None, True)
        return column


@dataclass(frozen=True, slots=True)
class _Columns:
    """X, and how much of a combination of its columns may be rounding."""

    matrix: ModelMatrix
    pool: Any
    times: Any
    spreads: Floats
    noise: Floats

    def product(self, combination: Floats) -> Floats:
        product: Floats = self.times(combination, None, True)
        return product


def find_basis(
    matrix: ModelMatrix, pool: Any, weights: Floats | None = None, share: float = WEAK_SHARE
) -> Basis:
    """A well-conditioned basis. With weights, no column is taken for dependent."""

    def project(columns: ModelMatrix) -> Any:
        return compiled.Projection(kernel_design(columns, for_fitting=True), weights, share, pool)

    p, full_rank = matrix.n_columns, weights is not None
    projection = project(matrix)
    spreads = np.sqrt(projection.squares)
    total_weight = matrix.n_rows if weights is None else weights.sum()
    sizes = spreads + np.sqrt(total_weight) * abs(projection.shifts)
    if not np.isfinite(sizes).all():
        raise DataError("the predictors are not finite, or too large to square; rescale them")
    noise = _SPREAD_NOISE * spreads + _SIZE_NOISE * sizes
    x = _Columns(matrix, pool, multiplier(matrix, pool), spreads, noise)
    tiny = (sizes < _LEAST_SIZE) & (not full_rank)
    if tiny.any() and x.product(tiny * np.sqrt(np.arange(2, p + 2))).any():
        raise DataError("a predictor is too small to square; rescale it")

    current, plain, mixed, null = matrix, np.arange(p), list[Entries](), list[Entries]()
    change, empty = SparseVectors(p, plain, mixed), np.flatnonzero(tiny & (sizes == 0))
    for _ in range(_MOST_ROUNDS):
        weak = projection.left_out
        if not weak.any():
            break
        pending = np.flatnonzero(weak)
        if current is matrix and not full_rank:
            pending, null = _split_off_whole(x, projection, np.flatnonzero(weak & (sizes > 0)))
        mixed = list(compress(mixed, ~weak[len(plain) :]))
        plain, residuals = plain[~weak[: len(plain)]], []
        for column in pending.tolist():
            combination, residual = _find_residual(x, projection, change, column, full_rank)
            if full_rank or _norm(residual) > noise @ abs(combination):
                residuals.append(residual)
                mixed.append(entries_of(combination))
            else:
                leeway = abs(change.csc) @ _leeway(projection, current)
                null.append(entries_of(_without_dust(x, combination, leeway)))
        current, change = current.select(~weak).append(residuals), SparseVectors(p, plain, mixed)
        # Residuals can depend on each other, or be mostly error. A single clear one is neither.
        is_clear = len(residuals) == 1 and _is_large(x, mixed[-1], residuals[0]) and not full_rank
        if not residuals or is_clear:
            projection = None
            break
        projection = project(current)
    vectors = SparseVectors(p, empty, null)
    return Basis(current, change, vectors, sizes, lambda: projection or project(current))


def _split_off_whole(x: _Columns, projection: Any, weak: Indices) -> tuple[Indices, list[Entries]]:
    """The weak columns that need a closer look, and the null vectors of the others.

    Nested factors, totals and copies have round coefficients. X'X shows those, and one pass
    confirms them all.
    """
    whole, mix = {}, np.zeros(x.matrix.n_columns)
    for column, share in zip(weak, generic_shares(len(weak)), strict=True):
        combination = projection.dependence(column)
        rounded = np.rint(combination * _GRID) / _GRID
        if abs(combination - rounded).max() < 1e-7:
            whole[column] = rows, values = entries_of(rounded)
            mix[rows] += share * values / (x.noise[rows] @ abs(values))
    if not whole or not _norm(x.product(mix)) <= 1:
        return weak, []
    return np.array([column for column in weak if column not in whole], np.intp), [*whole.values()]


def _find_residual(
    x: _Columns, projection: Any, change: SparseVectors, column: int, is_weighted: bool
) -> tuple[Floats, Floats]:
    """What the other columns leave of a weak one: as a combination of X's, and its values."""
    combination = change @ projection.dependence(column)
    residual = x.product(combination)
    for _ in range(2):
        # A large residual has digits to spare, and a tiny one has none to gain.
        if not is_weighted and not 1e-15 < _norm(residual) / (x.spreads @ abs(combination)) < 1e-8:
            break
        combination -= change @ projection.coefficients(residual)
        residual = x.product(combination)
    return combination, residual


def _is_large(x: _Columns, combination: Entries, residual: Floats) -> bool:
    rows, values = combination
    return bool(_norm(residual) > 1e-6 * x.spreads[rows] @ abs(values))


def unexplained_share(basis: Basis, vector: Floats, pool: Any) -> float:
    """The share of a vector's length that lies outside the span of the columns."""
    times, residual = multiplier(basis.matrix, pool), vector
    for _ in range(2):
        residual = times(-basis.projection.coefficients(residual), residual, True)
    return _norm(residual) / (_norm(vector) or 1)


def _norm(vector: Floats) -> float:
    return float(np.sqrt(np.square(vector).sum()))


def _leeway(projection: Any, matrix: ModelMatrix) -> Floats:
    """About how far a change of length 1 in the projected vector can move each coefficient."""
    leeway: Floats = 1 / np.sqrt(np.where(projection.left_out, np.inf, projection.squares))
    if matrix.intercept:
        leeway[0] += abs(projection.shifts) @ leeway
    return leeway


def _without_dust(x: _Columns, combination: Floats, leeway: Floats) -> Floats:
    """A vanishing combination, less the columns that only rounding has put into it."""
    allowed = x.noise @ abs(combination)
    kept = abs(combination) > 10 * allowed * leeway
    cleaned = np.where(kept, combination, 0)
    if not kept.any() or (cleaned == combination).all():
        return combination
    if _norm(x.product(cleaned)) <= allowed:
        return cleaned
    null = find_basis(x.matrix.select(kept), x.pool).null  # the others had made up for the dust
    if null.shape[1] != 1:
        return combination
    cleaned[kept] = null.toarray().ravel()
    return cleaned


def combine_columns(matrix: ModelMatrix, change: Any, pool: Any) -> tuple[ModelMatrix, Any]:
    """X @ change, and `change` with its columns in the order that the result has them."""
    is_plain = (np.diff(change.indptr) == 1) & (change.sum(axis=0) == 1)
    kept = np.zeros(matrix.n_columns, np.bool_)
    kept[change.indices[change.indptr[:-1][is_plain]]] = True
    times, mixed, columns = multiplier(matrix, pool), [], []
    for k in np.flatnonzero(~is_plain):
        combination = change[:, [k]].toarray().ravel()
        mixed.append(entries_of(combination))
        columns.append(times(combination, None, True))
    ordered = SparseVectors(matrix.n_columns, np.flatnonzero(kept), mixed)
    return matrix.select(kept).append(columns), ordered.csc
