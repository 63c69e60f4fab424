"""Models with several linear predictors, fitted together."""

import math
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import multiplier
from glmfast.errors import GlmfastError
from glmfast.families import Multinomial, ZeroInflated
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.joint_starts import ROWS_FOR_STARTS, find_rival, has_several_peaks
from glmfast.fitting.newton import Attempt, joint_loglik, prepare_fit, run_newton
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.repeats import count_copies, take_sample
from glmfast.fitting.shapes import split_theta
from glmfast.fitting.solve import NULL_TOLERANCE
lazy from glmfast.fitting.careful_joint import solve_carefully

_USUAL_ITERATIONS = 20
_FEW_ROWS = 2_000


def fit_joint(problem: Problem, start: Floats | None) -> Fitted:
    """An estimated theta is the problem's last predictor."""
    has_theta = problem.family.shape is None
    attempt = run_newton(problem, np.append(start, 0) if has_theta and start is not None else start)
    if start is not None and not attempt.estimate:  # which may be all the trouble
        return fit_joint(problem, None)
    estimate, shape = _finish(problem, attempt)
    loglik = joint_loglik(problem, estimate)
    estimate = replace(estimate, deviance=-2 * loglik)
    return Fitted(estimate, _null_deviance(problem), attempt.fit.take_checksum(), loglik, shape)


def _finish(problem: Problem, attempt: Attempt) -> tuple[Estimate, Shape | None]:
    estimate = attempt.estimate
    if estimate and _is_final(problem, estimate):
        return split_theta(estimate) if problem.family.shape is None else (estimate, None)
    return solve_carefully(problem, attempt)


def _is_final(problem: Problem, estimate: Estimate) -> bool:
    n_rows = len(problem.y)
    if not has_several_peaks(problem):
        return not is_doubtful(problem, estimate, n_rows)
    sample = take_sample(problem)
    copies, recur = count_copies(problem, sample)
    if is_doubtful(sample, estimate, len(sample.y), copies):
        return False
    return recur or n_rows <= ROWS_FOR_STARTS or find_rival(problem, estimate.beta) is None


def is_doubtful(problem: Problem, estimate: Estimate, n_rows: int, copies: float = 1) -> bool:
    """Whether rounding may have ended a drift, or a vague part may have a higher peak elsewhere.

    Copies of the rows shrink the variances, but leave the peaks where they are.
    """
    if estimate.n_iterations > _USUAL_ITERATIONS:
        return True
    if problem.family.shape is None and copies * np.square(estimate.root[-1]).sum() > 1:
        return True
    zero, first = problem.predictors[-1 - (problem.family.shape is None)], problem.matrix.n_columns
    if not isinstance(problem.family, ZeroInflated) or n_rows > _FEW_ROWS:
        return False
    own = estimate.of_columns(slice(first, first + zero.matrix.n_columns))
    variances = multiplier(zero.matrix, problem.settings.pool).variances(own.root, own.own)
    return bool(copies * variances.max() > 1)


def _null_deviance(problem: Problem) -> float:
    """Each part keeps only its intercept and offset."""
    if not problem.settings.with_null:
        return math.nan
    family, n_rows = problem.family, len(problem.y)
    if isinstance(family, Multinomial):
        observed = np.exp([0, *family.log_odds])
        shares, odds = observed / observed.sum(), observed**problem.matrix.intercept
        return float(-2 * problem.response.survey["weight"] * shares @ np.log(odds / odds.sum()))
    null = problem.with_predictors(
        [
            Predictor.constant(n_rows, part.offset)
            if part.matrix.intercept
            else Predictor.held(n_rows, 0.0 if part.offset is None else part.offset)
            for part in problem.predictors
        ]
    )
    attempt = run_newton(null, tolerance=NULL_TOLERANCE)
    is_plain = family.shape is not None and all(part.offset is None for part in null.predictors)
    if attempt.status == "drifting" and isinstance(family, ZeroInflated) and is_plain:
        # There is one peak, most likely at no excess zeros, and only its height is wanted.
        fit = prepare_fit(null, patient=True)
        if fit.approach(attempt.beta, 1e-14 * attempt.fit.totals["deviance"]) == "converged":
            objective = fit.totals["deviance"] + fit.totals["remainder"]
            return float(objective - 2 * null.response.survey["constant"])
    try:
        return -2 * joint_loglik(null, _finish(null, attempt)[0])
    except GlmfastError:
        return math.nan
