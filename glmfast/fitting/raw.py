"""The fit behind `cython_api.pxd`: bare arrays, one run of the driver, no diagnosis."""

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.errors import DataError
from glmfast.families import as_family
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem, Settings
from glmfast.kernel import compiled


def fit_arrays(
    name: str,
    link: str,
    shape: float,
    x: Floats | None,
    intercept: bool,
    y: Floats,
    weights: Floats | None,
    offset: Floats | None,
) -> Estimate | None:
    """None where there is no interior maximum."""
    if (name, link) == ("gamma", "negative_inverse"):
        name = "exponential"
    family = type(as_family(name))(link).with_shape(shape)
    blocks = () if x is None else (Dense(x, int(intercept)),)
    matrix = ModelMatrix(len(y), (0 if x is None else x.shape[1]) + intercept, intercept, blocks)
    if weights is not None and not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise DataError("the weights must be finite, not negative, and not all zero")
    pool = compiled.Pool(1)
    likelihood = compiled.GlmLikelihood(family.rows, link, True, shape)  # with Pearson's statistic
    response = compiled.Response(likelihood, y, weights, None, (offset,), pool)
    problem = Problem(matrix, family, y, weights, None, offset, Settings(pool), (), response)
    if response.survey["n_outside"]:
        raise DataError(f"the response must be {family.support}")
    if weights is not None and not weights.all():  # such rows must not bound eta either
        rows = np.flatnonzero(weights)
        x, offset = (None if values is None else values[rows] for values in (x, offset))
        return fit_arrays(name, link, shape, x, intercept, y[rows], weights[rows], offset)
    estimate = run_newton(problem).interior_estimate
    if not estimate and not all(np.isfinite(v).all() for v in (x, offset) if v is not None):
        raise DataError("X and the offset must be finite")
    return estimate
