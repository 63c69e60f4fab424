"""The linear predictor of an estimate on any rows, with its infinities and its gaps."""

from dataclasses import replace

import numpy as np
lazy from scipy import sparse

from glmfast.arrays import Floats, Indices, Mask
from glmfast.design.blocks import ModelMatrix, Sparse, join_entries
from glmfast.design.products import multiply
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate, Limit, cancellation

# A sum under this share of the size of its terms is zero but for rounding.
_CANCELLED = 1e-11
_ROUNDING = 1e-15  # of one product, without the error of its coefficients


def linear_predictor(
    estimate: Estimate, family: Family, matrix: ModelMatrix, offset: Floats | None
) -> Floats:
    """Infinite where a separated fit says so, and NaN where the data does not determine it."""
    eta = multiply(matrix, estimate.beta, offset)
    if estimate.bound_margin is not None:
        likelihood = family.likelihood()
        sizes = multiply(matrix.absolute(), abs(estimate.beta))
        for bound in (likelihood.lower, likelihood.upper):
            eta[abs(eta - bound) <= estimate.bound_margin + _ROUNDING * sizes] = bound
    if estimate.aliasing:
        eta[cancellation(matrix, estimate.aliasing.probe, 1) > _CANCELLED] = np.nan
    if limit := estimate.limit:
        rows = np.flatnonzero(limit.leaves_open(matrix) & np.isfinite(eta))
        if len(rows):
            eta[rows] = _find_ends(limit, matrix if len(rows) == len(eta) else matrix.take(rows))
    return eta


def leading_logits(estimate: Estimate, family: Family, matrix: ModelMatrix) -> Floats:
    """Of a separated multinomial, the reference first: finite for the classes that lead a row.

    Where the directions disagree on those, it is NaN for every class that none surely beats.
    """
    limit, width = estimate.limit, matrix.n_columns
    assert limit

    def by_class(columns: ModelMatrix, vector: Floats) -> Floats:
        products = [multiply(columns, own) for own in vector.reshape(-1, width)]
        return np.array([np.zeros(matrix.n_rows), *products])

    leader = by_class(matrix, limit.direction).argmax(axis=0)
    values, sizes = by_class(matrix, limit.probe), by_class(matrix.absolute(), abs(limit.probe))
    first = replace(estimate, limit=None).of_columns(slice(width))
    is_known = ~np.isnan(linear_predictor(first, family, matrix, None))

    def find_beaten(winners: Indices, rows: Indices) -> tuple[Mask, Mask]:
        """By class: whether its odds against the row's winner are not finite, and are 0."""
        gaps = abs(values[:, rows] - values[winners, rows])
        is_apart = gaps > limit.noise * (sizes[:, rows] + sizes[winners, rows] + 1)
        losers, places = np.nonzero(is_apart)
        odds = _log_odds(matrix.take(rows[places]), losers, winners[places], len(values))
        is_beaten = np.zeros_like(is_apart)
        is_beaten[losers, places] = _find_ends(limit, odds) == -np.inf
        return is_apart, is_beaten

    logits, rows = (
        np.where(is_known, by_class(matrix, estimate.beta), np.nan),
        is_known.nonzero()[0],
    )
    is_apart, is_beaten = find_beaten(leader[rows], rows)
    logits[:, rows] = np.where(is_beaten, -np.inf, logits[:, rows])
    if len(rows := rows[(is_apart & ~is_beaten).any(axis=0)]):
        beaten = [find_beaten(np.full(len(rows), k), rows)[1] for k in range(len(values))]
        logits[:, rows] = np.where(np.any(beaten, axis=0), -np.inf, np.nan)
    return logits


def _find_ends(limit: Limit, matrix: ModelMatrix) -> Floats:
    """Of rows that the finite part does not determine: an infinity, or NaN."""
    if not matrix.n_rows:
        return np.zeros(0)
    ends = np.copysign(np.inf, multiply(matrix, limit.direction))
    is_sure = cancellation(matrix, limit.direction) > _ROUNDING
    if limit.recession and not limit.recession.is_ray:
        is_sure &= limit.recession.find_ends(matrix, limit.noise) == ends
    return np.where(is_sure, ends, np.nan)


def _log_odds(matrix: ModelMatrix, above: Indices, below: Indices, n_classes: int) -> ModelMatrix:
    """Of one class against another in each row, as forms in all the coefficients."""
    (rows, columns, values), width = matrix.entries(), matrix.n_columns
    rows, columns, values = join_entries(
        (rows, columns + width * classes[rows], sign * values)
        for classes, sign in ((above, 1.0), (below, -1.0))
    )
    forms = sparse.csr_array((values, (rows, columns)), (matrix.n_rows, n_classes * width))
    return ModelMatrix(matrix.n_rows, forms.shape[1] - width, False, (Sparse(forms[:, width:], 0),))
