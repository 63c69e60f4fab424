"""One fit of a path, and the null model with which it begins.

Coefficients are a table with a row for each linear predictor: one, or one for each class.
"""

import math
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import DataError
from glmfast.families import Multinomial
from glmfast.fitting.problem import Problem
from glmfast.fitting.solve import find_null_deviance, fit_model


class Unfinished(Exception):
    """A fit cannot be completed. The message completes "the path ends because ..."."""


@dataclass(frozen=True, slots=True)
class Solution:
    """`beta` has only the `columns` of its subset. `barrier` is what kept the means in range."""

    alpha: float
    columns: Mask
    beta: Floats
    deviance: float
    barrier: float = 0.0
    n_steps: int = 0

    def whole(self) -> Floats:
        beta = np.zeros((len(self.beta), len(self.columns)))
        beta[:, self.columns] = self.beta
        return beta


def null_solution(problem: Problem) -> Solution:
    matrix, family = problem.matrix, problem.family
    columns = np.arange(matrix.n_columns) < matrix.intercept
    if isinstance(family, Multinomial):
        totals = np.bincount(problem.y, problem.weights, len(family.classes))
        if not totals.all():
            raise DataError("a class has no rows")
        logs = np.log(totals / totals.sum() if matrix.intercept else totals * 0 + 1 / len(totals))
        beta = logs[:, None][:, : int(matrix.intercept)]
        return Solution(math.inf, columns, beta, float(-2 * totals @ logs))
    if matrix.intercept:
        constant = problem.with_matrix(ModelMatrix(matrix.n_rows, 1, True, ()))
        estimate = fit_model(constant, None, math.inf)[0]
        beta, deviance = estimate.beta[None], estimate.deviance
        if estimate.limit:
            raise DataError("the response is constant, so the intercept is infinite")
        if problem.offset is None and problem.y.min() == problem.y.max():
            deviance = 0.0
    else:
        beta, deviance = np.zeros((1, 0)), find_null_deviance(problem)
    if not math.isfinite(deviance):
        raise DataError(
            f"with every coefficient at zero the means are outside the range of {family}; "
            "add an intercept, or choose another link"
        )
    return Solution(math.inf, columns, beta, deviance)
