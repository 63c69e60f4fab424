"""The linear predictor of an estimate on any rows, with its infinities and its gaps."""

from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiply
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate, cancellation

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
    if (limit := estimate.limit) and len(rows := np.flatnonzero(limit.leaves_open(matrix))):
        undetermined = matrix if len(rows) == matrix.n_rows else matrix.take(rows)
        ends = np.copysign(np.inf, multiply(undetermined, limit.direction))
        eta[rows] = np.where(cancellation(undetermined, limit.direction) > _ROUNDING, ends, np.nan)
    if estimate.aliasing:
        eta[cancellation(matrix, estimate.aliasing.probe, 1) > _CANCELLED] = np.nan
    return eta


def leading_logits(estimate: Estimate, family: Family, matrix: ModelMatrix) -> Floats:
    """Of a separated multinomial, the reference first: finite for the classes that lead a row."""
    limit, width = estimate.limit, matrix.n_columns
    assert limit

    def by_class(columns: ModelMatrix, vector: Floats) -> Floats:
        products = [multiply(columns, own) for own in vector.reshape(-1, width)]
        return np.array([np.zeros(matrix.n_rows), *products])

    leader = by_class(matrix, limit.direction).argmax(axis=0)[None]

    def gaps(vector: Floats, floor: float) -> Floats:
        """From the leader, over the size of the terms."""
        values, sizes = by_class(matrix, vector), by_class(matrix.absolute(), abs(vector))
        sizes += np.take_along_axis(sizes, leader, 0) + floor
        return np.asarray(abs(values - np.take_along_axis(values, leader, 0)) / sizes)

    first = replace(estimate, limit=None).of_columns(slice(width))
    beaten = np.where(gaps(limit.direction, 1e-300) > _ROUNDING, -np.inf, np.nan)
    logits = np.where(gaps(limit.probe, 1) > limit.noise, beaten, by_class(matrix, estimate.beta))
    logits[:, np.isnan(linear_predictor(first, family, matrix, None))] = np.nan
    return logits
