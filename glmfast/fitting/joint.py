"""Models with several linear predictors, fitted together."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import multiplier
from glmfast.errors import ConvergenceError, GlmfastError
from glmfast.families import Multinomial, ZeroInflated
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.newton import Attempt, joint_loglik, objective_of, prepare_fit, run_newton
from glmfast.fitting.peaks import has_several_peaks
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.repeats import count_copies, merge_counts, take_sample
from glmfast.fitting.shapes import FEW_ROWS, split_theta, with_best_theta
from glmfast.fitting.solve import NULL_TOLERANCE
lazy from glmfast.fitting.careful_joint import solve_carefully
lazy from glmfast.fitting.rivals import find_rivals

_USUAL_ITERATIONS = 20
_FEW_ROWS = 2_000

type _Found = tuple[Estimate, Shape | None]


def fit_joint(problem: Problem, start: Floats | None) -> Fitted:
    """An estimated theta is the problem's last predictor."""
    if start is None:
        attempt = run_newton(problem)
        estimate, shape = _finish(problem, attempt)
    else:
        start = with_best_theta(problem, start) if problem.family.shape is None else start
        attempt = run_newton(problem, start)
        estimate, shape = _finish_from_start(problem, attempt)
    loglik = joint_loglik(problem, estimate)
    estimate = replace(estimate, deviance=-2 * loglik)
    return Fitted(estimate, _null_deviance(problem), attempt.fit.take_checksum(), loglik, shape)


def _finish_from_start(problem: Problem, ahead: Attempt) -> _Found:
    """The higher of the usual fit and that above a given start, which has led to `ahead`."""
    # Only with zero inflation does a second peak on many rows seem worth a second fit.
    is_large = len(problem.y) > FEW_ROWS and not isinstance(problem.family, ZeroInflated)
    if is_large or isinstance(problem.family, Multinomial):
        return _finish(problem, ahead if ahead.estimate else run_newton(problem))
    if ahead.status in ("singular", "drifting", "blocked"):
        ahead = run_newton(problem, ahead.beta, decrement=1e-6, patient=True)
        ahead = replace(ahead, status="blocked", estimate=None)  # a rough stop is no maximum
    try:
        usual = _finish(problem, run_newton(problem))
    except ConvergenceError:
        if ahead.status == "infeasible":
            raise
        return _finish(problem, ahead, [ahead.beta])
    known = usual[0].deviance + usual[0].remainder
    if objective_of(ahead.fit) < known - 1e-9 * (1 + abs(known)) and ahead.status != "infeasible":
        with suppress(ConvergenceError):
            other = _finish(problem, ahead, [ahead.beta])
            return other if other[0].deviance + other[0].remainder < known else usual
    return usual


def _finish(problem: Problem, attempt: Attempt, starts: Sequence[Floats] = ()) -> _Found:
    """Where the attempt is not final, the `starts` are tried too."""
    if (estimate := attempt.estimate) and _is_clear(problem, estimate):
        is_due = has_several_peaks(problem)
        starts = find_rivals(problem, estimate.beta, objective_of(attempt.fit)) if is_due else []
        if not starts:
            return split_theta(estimate) if problem.family.shape is None else (estimate, None)
    return solve_carefully(problem, attempt, starts)


def _is_clear(problem: Problem, estimate: Estimate) -> bool:
    if not has_several_peaks(problem):
        return not is_doubtful(problem, estimate, len(problem.y))
    sample = take_sample(problem)
    return not is_doubtful(sample, estimate, len(sample.y), count_copies(problem, sample)[0])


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
    if problem.family.is_count and all(part.offset is None for part in problem.predictors):
        problem = merge_counts(problem)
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
            return float(objective_of(fit) - 2 * null.response.survey["constant"])
    try:
        return -2 * joint_loglik(null, _finish(null, attempt)[0])
    except GlmfastError:
        return math.nan
