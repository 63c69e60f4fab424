"""Models with several linear predictors, fitted together."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.errors import GlmfastError
from glmfast.families import Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.newton import Attempt, joint_loglik, run_newton
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.solve import NULL_TOLERANCE


def fit_joint(problem: Problem, start: Floats | None) -> Fitted:
    """An estimated theta is the problem's last predictor."""
    has_theta = problem.family.shape is None
    attempt = run_newton(problem, np.append(start, 0) if has_theta and start is not None else start)
    estimate = _finish(problem, attempt)
    loglik, shape = joint_loglik(problem, estimate), None
    if has_theta:
        shape, estimate = _read_theta(estimate), estimate.of_columns(slice(-1))
    estimate = replace(estimate, deviance=-2 * loglik)
    return Fitted(estimate, _null_deviance(problem), attempt.fit.take_checksum(), loglik, shape)


def _finish(problem: Problem, attempt: Attempt) -> Estimate:
    if attempt.estimate:
        return attempt.estimate
    from glmfast.fitting.careful_joint import solve_carefully  # loads SciPy's optimisers

    return solve_carefully(problem, attempt)


def _read_theta(estimate: Estimate) -> Shape:
    theta = math.exp(estimate.beta[-1])
    return Shape(theta, theta * float(np.linalg.norm(estimate.root[-1])))


def _null_deviance(problem: Problem) -> float:
    """Each part keeps only its intercept and offset."""
    if not problem.settings.with_null:
        return math.nan
    family, n_rows = problem.family, len(problem.y)
    if isinstance(family, Multinomial):
        odds = np.exp([0, *family.log_odds]) ** problem.matrix.intercept
        shares = np.exp([0, *family.log_odds]) / np.exp([0, *family.log_odds]).sum()
        return float(-2 * problem.response.survey["weight"] * shares @ np.log(odds / odds.sum()))
    null = problem.with_predictors(
        [
            Predictor.constant(n_rows, part.offset)
            if part.matrix.intercept
            else Predictor.held(n_rows, 0.0 if part.offset is None else part.offset)
            for part in problem.predictors
        ]
    )
    try:
        return -2 * joint_loglik(null, _finish(null, run_newton(null, tolerance=NULL_TOLERANCE)))
    except GlmfastError:
        return math.nan
