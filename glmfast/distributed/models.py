"""Which way each kind of model is fitted over partitions, with its null model."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.distributed.fitting import (
    IN_MEMORY,
    interior_of,
    no_joint_maximum,
    run_from_feasible,
    selection,
    solve,
)
from glmfast.distributed.gathering import gather_sample
from glmfast.distributed.problem import SpreadProblem, View, run_newton
from glmfast.distributed.reading import Piece
from glmfast.errors import ConvergenceError
from glmfast.families import JointFamily
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.joint import is_doubtful
from glmfast.fitting.problem import Predictor
from glmfast.fitting.shapes import (
    LOG_THETAS,
    objectives_at,
    poisson_may_win,
    split_theta,
    with_best_theta,
)
from glmfast.fitting.solve import NULL_TOLERANCE, find_null_deviance


def fit_problem(problem: SpreadProblem, start: Floats | None, labels: tuple[Any, ...]) -> Fitted:
    """No checksum is taken, since each partition is checked whenever it is read."""
    family = problem.view.family
    if start is not None and family.shape is None:
        start = with_best_theta(gather_sample(problem), start)
    if isinstance(family, JointFamily):
        return _fit_joint(problem, start, labels)
    if family.shape is None:
        return _fit_negative_binomial(problem, start, labels)
    return _fit_one_predictor(problem, start, labels)


def _loglik(problem: SpreadProblem, estimate: Estimate) -> float:
    return float(problem.survey["constant"] - (estimate.deviance + estimate.remainder) / 2)


def _fit_null(problem: SpreadProblem) -> Estimate | None:
    """Each part keeps only its intercept and offset."""
    matrices = [part.matrix for part in problem.rows.example.predictors]
    changes = tuple(selection(np.arange(m.n_columns) < m.intercept) for m in matrices)
    size = sum(part.matrix.intercept for part in problem.example.predictors)
    whole = (np.zeros(size), np.ones(size), problem.survey)
    null = replace(problem, view=View(problem.view.family, changes, whole))
    attempt = run_from_feasible(null, NULL_TOLERANCE)
    if attempt.status == "drifting":
        attempt = run_newton(null, attempt.beta, patient=True)
    return interior_of(null, attempt)


def _fit_one_predictor(
    problem: SpreadProblem, start: Floats | None, labels: tuple[Any, ...]
) -> Fitted:
    view = problem.view
    if problem.example.matrix.intercept:
        null = _fit_null(problem)
        null_deviance = null.deviance if null else math.nan
    else:
        null_deviance = problem.rows.partitions.total(
            lambda piece: find_null_deviance(view.problem(piece.rows))
        )
    return Fitted(solve(problem, start, labels, null_deviance)[0], null_deviance, 0)


def _fit_joint(problem: SpreadProblem, start: Floats | None, labels: tuple[Any, ...]) -> Fitted:
    estimate = solve(problem, start, labels)[0]
    view, n_rows = problem.view, problem.rows.n_rows
    if problem.rows.partitions.total(
        lambda piece: int(is_doubtful(view.problem(piece.rows), estimate, n_rows))
    ):
        raise no_joint_maximum(problem)
    loglik, shape = _loglik(problem, estimate), None
    if view.family.shape is None:
        estimate, shape = split_theta(estimate)
    null = _fit_null(problem)
    null_deviance = -2 * _loglik(problem, null) if null else math.nan
    return Fitted(replace(estimate, deviance=-2 * loglik), null_deviance, 0, loglik, shape)


def _fit_negative_binomial(
    problem: SpreadProblem, start: Floats | None, labels: tuple[Any, ...]
) -> Fitted:
    family = problem.view.family
    try:
        joint = solve(problem, start, labels)
    except ConvergenceError:
        joint = None
    draw = partial(gather_sample, problem)
    if not joint or poisson_may_win(problem.rows.n_rows, problem.survey, joint[0], draw):
        poisson = problem.with_family(family.with_shape(math.inf))
        at_edge = _fit_one_predictor(poisson, None, labels)
        loglik = _loglik(poisson, at_edge.estimate)
        if not joint or loglik > _loglik(problem, joint[0]):
            beta, deviance = at_edge.estimate.beta, at_edge.estimate.deviance
            objectives = problem.rows.partitions.total(partial(_try_thetas, problem.view, beta))
            if np.nanmin(objectives) >= deviance * (1 - 1e-12):
                return replace(at_edge, loglik=loglik, shape=Shape(math.inf, at_edge=True))
            joint = solve(problem, np.append(beta, LOG_THETAS[np.nanargmin(objectives)]), labels)
            if _loglik(problem, joint[0]) < loglik:
                raise ConvergenceError(f"theta has no clear estimate; give it one, or {IN_MEMORY}")
    estimate, attempt = joint
    theta = math.exp(estimate.beta[-1])
    shape = Shape(theta, theta / math.sqrt(attempt.fit.curvatures[-1]))  # at fixed means, as in R
    fixed = problem.with_family(family.with_shape(theta))
    fitted = _fit_one_predictor(fixed, estimate.beta[:-1], labels)
    fitted.estimate.n_iterations += estimate.n_iterations
    return replace(fitted, loglik=_loglik(problem, estimate), shape=shape)


def _try_thetas(view: View, beta: Floats, piece: Piece) -> Floats:
    problem = view.problem(piece.rows)
    means = Predictor.held(len(problem.y), problem.predictor(beta))
    return objectives_at(problem.with_predictors([means, *problem.others]), LOG_THETAS[:, None])
