"""Find dependent columns, and a basis in which nearly dependent ones lose no digits.

A column that the others nearly explain is replaced by its residual, which is computed in twice
the working precision. If that residual is rounding noise, the column is dependent. Otherwise the
new columns span the same space and suit Cholesky's method. This does the work of a QR
factorisation without expanding factors or sparse columns.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import kernel_design, multiplier
from glmfast.errors import DataError
from glmfast.kernel import compiled

# The share of its square that a column must keep beside the others to stay as it is.
WEAK_SHARE = 1e-4
# A residual is noise below the first share of the spread of the columns that make it up, or the
# second share of their size; text files keep 15 digits.
_SPREAD_NOISE = 1e-12
_SIZE_NOISE = 3e-15
_LEAST_SIZE = 1e-150  # under it, squares underflow and a column would pass for zeros
_MOST_ROUNDS = 12


@dataclass(frozen=True, slots=True)
class Basis:
    """`matrix` is X @ `change`. X @ `null` is zero; both are sparse."""

    matrix: ModelMatrix
    change: Any
    null: Any
    sizes: Floats  # the norm of each column of X
    projection: Any  # onto the columns of `matrix`

    def generic_column(self, pool: Any) -> Floats:
        """A combination of the columns in which each has a like share, whatever its unit."""
        return self.combination(np.random.default_rng(0).uniform(1, 2, self.matrix.n_columns), pool)

    def combination(self, shares: Floats, pool: Any) -> Floats:
        """Of the columns, each centred beside an intercept and scaled to length 1."""
        projection = self.projection
        beta = shares / np.sqrt(projection.squares)
        if self.matrix.intercept:
            beta[0] -= projection.shifts @ beta
        column: Floats = multiplier(self.matrix, pool)(beta, None, True)
        return column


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
    times = multiplier(matrix, pool)
    tiny = (sizes < _LEAST_SIZE) & (not full_rank)
    if tiny.any() and times(tiny * np.sqrt(np.arange(2, p + 2)), None, True).any():
        raise DataError("a predictor is too small to square; rescale it")
    current, change = matrix, sparse.eye_array(p, format="csc")
    weak = projection.left_out
    empty = weak & (sizes == 0)
    null = [change[:, np.flatnonzero(empty)]] if not full_rank else []
    for _ in range(_MOST_ROUNDS):
        if full_rank:
            empty = np.zeros_like(weak)
        residuals, combinations, leeway = [], [], abs(change) @ _leeway(projection, current)
        for column in np.flatnonzero(weak & ~empty):
            combination = change[:, [column]].toarray().ravel()
            for _ in range(3):
                combination -= change @ projection.coefficients(times(combination, None, True))
            residual = times(combination, None, True)
            if full_rank or _norm(residual) > noise @ abs(combination):
                residuals.append(residual)
                combinations.append(sparse.csc_array(combination[:, None]))
            else:
                combination = _without_dust(matrix, pool, times, combination, noise, leeway)
                null.append(sparse.csc_array(combination[:, None]))
        if weak.any():
            current = current.select(~weak).append(residuals)
            change = sparse.hstack([change[:, np.flatnonzero(~weak)], *combinations], format="csc")
            projection = project(current)
        if not residuals:
            break
        weak = projection.left_out
        empty = np.zeros_like(weak)
    vectors = sparse.hstack(null, format="csc") if null else sparse.csc_array((p, 0))
    return Basis(current, change, vectors, sizes, projection)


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


def _without_dust(
    matrix: ModelMatrix, pool: Any, times: Any, combination: Floats, noise: Floats, leeway: Floats
) -> Floats:
    """A vanishing combination, less the columns that only rounding has put into it."""
    allowed = noise @ abs(combination)
    kept = abs(combination) > 10 * allowed * leeway
    cleaned = np.where(kept, combination, 0)
    if not kept.any() or (cleaned == combination).all():
        return combination
    if _norm(times(cleaned, None, True)) <= allowed:
        return cleaned
    null = find_basis(matrix.select(kept), pool).null  # the others had made up for the dust
    if null.shape[1] != 1:
        return combination
    cleaned[kept] = null.toarray().ravel()
    return cleaned


def later_columns(basis: Basis) -> Mask:
    """The columns that depend on those before them: the ones that R calls aliased.

    They are where the null vectors end, once no two of those end in the same place.
    """
    null, sizes = basis.null, np.where(basis.sizes > 0, basis.sizes, 1)
    ending_at: dict[int, Any] = {}
    for k in range(null.shape[1]):
        entries = slice(null.indptr[k], null.indptr[k + 1])
        columns, values = null.indices[entries], null.data[entries] * sizes[null.indices[entries]]
        while (last := int(columns.max())) in ending_at:
            mine, other = np.zeros((2, last + 1))
            mine[columns] = values
            other[ending_at[last][0]] = ending_at[last][1]
            other *= mine[last] / other[last]
            columns = np.flatnonzero(abs(mine - other) > 1e-8 * (abs(mine) + abs(other)))
            values = (mine - other)[columns]
        ending_at[last] = columns, values
    aliased = np.zeros(len(sizes), np.bool_)
    aliased[list(ending_at)] = True
    return aliased


def generic_combination(basis: Basis, matrix: ModelMatrix) -> Floats:
    """A null vector in which none cancels another, with terms of about 1 on a typical row."""
    # In a column of zeros any other value must show, whatever its unit.
    typical = np.where(basis.sizes > 0, basis.sizes / np.sqrt(max(matrix.n_rows, 1)), 1e-100)
    shares = np.random.default_rng(0).uniform(1, 2, basis.null.shape[1])
    probe: Floats = basis.null @ (shares / (abs(basis.null).T @ typical))
    return probe


def combine_columns(matrix: ModelMatrix, change: Any, pool: Any) -> tuple[ModelMatrix, Any]:
    """X @ change, and `change` with its columns in the order that the result has them."""
    is_plain = (np.diff(change.indptr) == 1) & (change.sum(axis=0) == 1)
    kept = np.zeros(matrix.n_columns, np.bool_)
    kept[change.indices[change.indptr[:-1][is_plain]]] = True
    mixed = change[:, np.flatnonzero(~is_plain)]
    times = multiplier(matrix, pool)
    columns = [times(mixed[:, [k]].toarray(), None, True) for k in range(mixed.shape[1])]
    plain = sparse.eye_array(matrix.n_columns, format="csc")[:, np.flatnonzero(kept)]
    return matrix.select(kept).append(columns), sparse.hstack([plain, mixed], format="csc")
