"""The elastic-net penalty on each column, by glmnet's conventions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.errors import DataError
from glmfast.fitting.problem import Problem
from glmfast.penalised.columns import Columns


@dataclass(frozen=True, slots=True)
class Options:
    """`factors` has one entry for each column but the intercept."""

    l1_ratio: float
    factors: Floats
    standardize: bool


@dataclass(frozen=True, slots=True)
class Penalty:
    """alpha * sum(lasso |b| + ridge b^2 / 2) is added to half the deviance.

    Only `usable` columns may leave zero, and the `free` ones among them have no penalty.
    """

    lasso: Floats
    ridge: Floats
    entry: Floats  # `lasso` at an l1_ratio of 1
    usable: Mask
    free: Mask
    l1_ratio: float


def learn_penalty(problem: Problem, columns: Columns, options: Options) -> Penalty:
    """From the problem's own rows. Standardising a column is the same as weighting its penalty."""
    matrix, total = problem.matrix, problem.response.survey["weight"]
    weights = np.ones(matrix.n_rows) if problem.weights is None else problem.weights
    with np.errstate(over="ignore", invalid="ignore"):
        means, spreads = columns.moments(weights / total)
    if not np.isfinite(spreads).all():
        raise DataError("a column is so large that its square overflows; rescale it")
    allowed = np.isfinite(options.factors)
    factors = np.where(allowed, options.factors, 1.0)
    factors = np.append(np.zeros(int(matrix.intercept)), factors / factors.mean())
    usable = (spreads > 0) | (not matrix.intercept) & (means != 0)
    usable[int(matrix.intercept) :] &= allowed
    usable[: int(matrix.intercept)] = True
    scales = spreads if options.standardize else np.ones(len(spreads))
    entry, ratio = total * factors * scales, options.l1_ratio
    lasso, ridge = ratio * entry, (1 - ratio) * entry * scales
    return Penalty(lasso, ridge, entry, usable, usable & (entry == 0), ratio)
