"""The linear predictor of an estimate on any rows, with its infinities and its gaps."""

from __future__ import annotations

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
    if limit := estimate.limit:
        undetermined = limit.leaves_open(matrix)
        moving = undetermined & (cancellation(matrix, limit.direction) > _ROUNDING)
        eta[undetermined] = np.nan
        eta[moving] = np.copysign(np.inf, multiply(matrix, limit.direction)[moving])
    if estimate.aliasing:
        eta[cancellation(matrix, estimate.aliasing.probe, 1) > _CANCELLED] = np.nan
    return eta
