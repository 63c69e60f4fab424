"""The fit of a model and of its null model. A well-behaved fit is one run of the driver."""

import math

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import ConvergenceError, GlmfastError
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.levels import find_levels, is_worth_a_look
from glmfast.fitting.newton import Attempt, prepare_fit, run_newton
from glmfast.fitting.peaks import find_highest, is_concave, solve_from
from glmfast.fitting.problem import Problem
from glmfast.kernel import compiled
lazy from glmfast.fitting.careful import solve_carefully, solve_levels
lazy from glmfast.fitting.firth import fit_firth

# The last step's gain is counted, so the deviance is off by about the cube of this.
NULL_TOLERANCE = 1e-4


def fit_model(problem: Problem, start: Floats | None, null_deviance: float) -> tuple[Estimate, int]:
    """The estimate, and the checksum of X and the offset that the first pass took."""
    if is_concave(problem.family):
        return fit_one_peak(problem, start, null_deviance)
    try:
        estimate, checksum = fit_one_peak(problem, None, null_deviance)
    except ConvergenceError:
        if start is None:
            raise
        return find_highest(problem, solve_from(problem, start)), take_checksum(problem)
    return find_highest(problem, estimate, start), checksum


def fit_one_peak(
    problem: Problem, start: Floats | None, null_deviance: float
) -> tuple[Estimate, int]:
    """Likewise, without a search for other peaks."""
    if is_worth_a_look(problem) and (levels := find_levels(problem)):
        limit = solve_levels(problem, levels)
        if limit:
            return limit, take_checksum(problem)
    is_constant_start = problem.matrix.intercept and problem.offset is None and null_deviance > 0
    attempt = run_newton(
        problem, start, constant_deviance=null_deviance if is_constant_start else math.inf
    )
    if start is not None:  # which may be all the trouble
        estimate = attempt.interior_estimate
        if not estimate or estimate.deviance > null_deviance:
            return fit_one_peak(problem, None, null_deviance)
    return _finish(problem, attempt), attempt.fit.take_checksum()


def fit_bias_reduced(problem: Problem) -> tuple[Estimate, float]:
    """The estimate and the null deviance, both by Firth's method."""
    if not problem.matrix.intercept:
        return fit_firth(problem), find_null_deviance(problem)
    return fit_firth(problem), fit_firth(_constant_model(problem)).deviance


def take_checksum(problem: Problem) -> int:
    checksum: int = prepare_fit(problem).take_checksum()
    return checksum


def find_null_deviance(problem: Problem) -> float:
    """Of the intercept alone, or without one of eta = offset. NaN where that is no model."""
    if not problem.settings.with_null:
        return math.nan
    n_rows = problem.matrix.n_rows
    if not problem.matrix.intercept:
        eta = np.zeros(n_rows) if problem.offset is None else problem.offset
        likelihood = problem.response.likelihood
        inside = likelihood.lower <= eta.min() and eta.max() <= likelihood.upper
        return float(problem.row_term("deviance", eta).sum()) if inside else math.nan
    deviance: float = compiled.constant_deviance(problem.response)
    if not math.isnan(deviance):
        return deviance
    null = _constant_model(problem)
    try:
        estimate = _finish(null, run_newton(null, tolerance=NULL_TOLERANCE))
        return find_highest(null, estimate).deviance
    except GlmfastError:
        return math.nan


def _constant_model(problem: Problem) -> Problem:
    return problem.with_matrix(ModelMatrix(problem.matrix.n_rows, 1, True, ()))


def _finish(problem: Problem, attempt: Attempt) -> Estimate:
    if estimate := attempt.interior_estimate:
        return estimate
    return solve_carefully(problem, attempt)
