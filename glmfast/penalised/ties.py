"""Of coefficients that are equally good, the shortest: those to which a vanishing ridge leads.

The solver's own choice depends on the order of the columns.
"""

import numpy as np

from glmfast.arrays import Floats, Indices, Mask
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.design.columns import gather, left_product
from glmfast.fitting.aliasing import least_norm
from glmfast.fitting.estimate import generic_shares
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis
from glmfast.penalised.penalty import Penalty

_SAMPLE_ROWS, _FEW_ROWS, _FEW_ENTRIES = 32, 2_000, 100_000
_SAME = 1e-10


def break_ties(
    beta: Floats, alphas: Floats, problem: Problem, penalty: Penalty, standardize: bool
) -> None:
    """In place. `beta` goes by alpha, linear predictor and column."""
    matrix = problem.matrix

    def shorten(fits: Floats, columns: Mask) -> None:
        null = find_basis(gather(matrix, columns), problem.settings.pool).vanishing
        if len(null):
            spreads = np.where(penalty.spreads > 0, penalty.spreads, abs(penalty.means))
            weights = spreads if standardize else np.ones(len(columns))
            weights[: int(matrix.intercept)] = 0
            fits[..., columns] = least_norm(fits[..., columns], null.csc, weights[columns])

    if penalty.l1_ratio == 1:
        _share_among_copies(beta, matrix, penalty)
    if np.count_nonzero(penalty.free) > matrix.intercept:
        shorten(beta, penalty.free)
    if alphas[-1] == 0:
        shorten(beta[-1], penalty.usable)


def _share_among_copies(beta: Floats, matrix: ModelMatrix, penalty: Penalty) -> None:
    """The lasso is indifferent among columns that are copies but for sign and origin."""
    columns, is_used = np.flatnonzero(penalty.usable & ~penalty.free), beta.any(axis=(0, 1))
    every, stages = matrix.n_rows // _SAMPLE_ROWS, [matrix]
    is_dense = all(type(block) is Dense for block in matrix.blocks)
    if is_dense and every > 1 and matrix.n_rows * matrix.n_columns > _FEW_ENTRIES:
        stages.insert(0, matrix.take(np.arange(_SAMPLE_ROWS) * every))  # most have no copies
    for rows in stages:
        columns, sets, signs = _find_copies(rows, columns, penalty.entry)
        if not is_used[columns].any():
            return
    scales, sizes = signs * penalty.entry[columns], np.bincount(sets)
    old = beta[..., columns]
    totals = np.add.reduceat(old * scales, sizes.cumsum() - sizes, axis=-1)
    beta[..., columns] = new = (totals / sizes)[..., sets] / scales + 0.0
    if matrix.intercept:
        beta[..., 0] += (old - new) @ penalty.means[columns]


def _find_copies(
    matrix: ModelMatrix, columns: Indices, scales: Floats
) -> tuple[Indices, Indices, Floats]:
    """Those of the columns, over their scales, that have a copy: by set, with the set and sign."""
    # Only short vectors are worth their place in the cache.
    draw = generic_shares if matrix.n_rows <= _FEW_ROWS else generic_shares.__wrapped__
    vectors = draw(2 * matrix.n_rows).reshape(2, -1)
    if matrix.intercept:
        vectors = vectors - vectors.sum(axis=1, keepdims=True) / matrix.n_rows
    keys = left_product(vectors, matrix).take(columns, axis=1) / scales[columns]
    order = abs(keys[0]).argsort()
    signs = np.copysign(1, keys[0, order])
    first, second = keys.take(order, axis=1) * signs
    slack = _SAME * (first + abs(second))[1:]
    joins = abs(first[1:] - first[:-1]) + abs(second[1:] - second[:-1]) <= slack
    if not joins.any():
        return columns[:0], columns[:0], signs[:0]
    follows = np.append(False, joins)
    has_copy = follows | np.append(joins, False)
    return columns[order][has_copy], (~follows[has_copy]).cumsum() - 1, signs[has_copy]
