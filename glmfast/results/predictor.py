"""The linear predictor of an estimate on any rows, with its infinities and its gaps."""

from __future__ import annotations

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiply
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate

# A sum under this share of the size of its terms is zero but for rounding.
_CANCELLED = 1e-11
_ROUNDING = 1e-15  # of one product, without the error of its coefficients


def linear_predictor(
    estimate: Estimate, family: Family, matrix: ModelMatrix, offset: Floats | None
) -> Floats:
    """Infinite where a separated fit says so, and NaN where the data does not determine it."""
    eta = multiply(matrix, estimate.beta, offset)
    if not (estimate.on_boundary or estimate.limit or estimate.aliasing):
        return eta
    sizes = matrix.absolute()

    def is_nonzero(vector: Floats, floor: float) -> Mask:
        return abs(multiply(matrix, vector)) > _CANCELLED * (multiply(sizes, abs(vector)) + floor)

    if estimate.bound_margin is not None:
        likelihood = family.likelihood()
        rounding = estimate.bound_margin + _ROUNDING * multiply(sizes, abs(estimate.beta))
        for bound in (likelihood.lower, likelihood.upper):
            eta[abs(eta - bound) <= rounding] = bound
    if estimate.limit:
        direction = estimate.limit.direction
        undetermined = is_nonzero(estimate.limit.probe, 1)
        moving = undetermined & is_nonzero(direction, 0)
        eta[undetermined] = np.nan
        eta[moving] = np.copysign(np.inf, multiply(matrix, direction)[moving])
    if estimate.aliasing:
        eta[is_nonzero(estimate.aliasing.probe, 1)] = np.nan
    return eta
