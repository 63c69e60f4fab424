"""The elastic-net penalty on each column, by glmnet's conventions."""

import math
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.columns import column_moments
from glmfast.errors import DataError
from glmfast.fitting.problem import Problem
from glmfast.penalised.options import Options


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
    means: Floats  # of the columns
    spreads: Floats


def row_shares(problem: Problem) -> Floats:
    """The weights, summing to 1."""
    share = 1 / problem.response.survey["weight"]
    return np.full(len(problem.y), share) if problem.weights is None else problem.weights * share


def learn_penalty(problem: Problem, options: Options, given: Floats | None) -> Penalty:
    """From the problem's own rows and any `given` factors.

    Standardising a column is the same as weighting its penalty.
    """
    matrix, total = problem.matrix, problem.response.survey["weight"]
    first = int(matrix.intercept)
    means, spreads = column_moments(matrix, row_shares(problem))
    if not math.isfinite(spreads.max()):
        raise DataError("a column is so large that its square overflows; rescale it")
    usable = spreads > 0 if first else (spreads > 0) | (means != 0)
    factors = np.full(matrix.n_columns, total)
    if given is not None:
        allowed = np.isfinite(given)
        given = np.where(allowed, given, 1.0)
        factors[first:] *= given / given.mean()
        usable[first:] &= allowed
    factors[:first], usable[:first] = 0, True
    scales, ratio = spreads if options.standardize else 1.0, options.l1_ratio
    entry = factors * scales
    lasso, ridge = ratio * entry, (1 - ratio) * entry * scales
    return Penalty(lasso, ridge, entry, usable, usable & (entry == 0), ratio, means, spreads)
