"""The deviance of held-out rows along a path."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.columns import gather
from glmfast.design.products import multiplier
from glmfast.errors import ConvergenceError, GlmfastError, PathWarning, warn
from glmfast.fitting.problem import Problem
from glmfast.penalised.folds import Split
from glmfast.penalised.likelihood import row_term
from glmfast.penalised.solution import Solution, Unfinished
from glmfast.penalised.tracing import Tracer
from glmfast.progress import progress
from glmfast.results.path import Validation


def cross_validate(
    problem: Problem, trace: Callable[[Problem], Tracer], alphas: Floats, splits: list[Split]
) -> Validation:
    """Folds count by their weight, as in cv.glmnet."""
    means, weights = np.full((len(splits), len(alphas)), np.nan), np.zeros(len(splits))
    for k, (train, test) in enumerate(progress(splits, "Cross-validating")):
        try:
            tracer = trace(problem.take(train))
        except GlmfastError as error:
            raise type(error)(f"without the rows of fold {k + 1} of cv, {error}") from None
        solutions = []
        with suppress(Unfinished):
            for solution in tracer.solutions(alphas):
                solutions.append(solution)
        held_out = problem.take(test)
        weights[k] = held_out.response.survey["weight"]
        means[k, : len(solutions)] = _deviances(held_out, solutions) / weights[k]
    with np.errstate(invalid="ignore", over="ignore"):
        deviance = np.average(means, axis=0, weights=weights)
        variance = np.average((means - deviance) ** 2, axis=0, weights=weights)
    if not np.isfinite(deviance).any():
        raise ConvergenceError(
            "no alpha has a finite held-out deviance in every fold; give larger alphas"
        )
    if np.isnan(deviance).any():
        warn(
            PathWarning(
                f"a fold has no fit from alpha = {alphas[np.isnan(deviance)][0]:.4g} down, so the "
                "held-out deviance is NaN there"
            )
        )
    return Validation(deviance, np.sqrt(variance / (len(splits) - 1)))


def _deviances(problem: Problem, solutions: list[Solution]) -> Floats:
    """Infinite where a mean is outside the family's range."""
    used = np.zeros(problem.matrix.n_columns, np.bool_)
    for solution in solutions:
        used |= solution.columns
    product = multiplier(gather(problem.matrix, used), problem.settings.pool)
    likelihood, totals = problem.response.likelihood, []
    lower, upper = getattr(likelihood, "lower", -np.inf), getattr(likelihood, "upper", np.inf)
    for solution in solutions:
        etas = np.array([product(own, problem.offset) for own in solution.whole()[:, used]])
        with np.errstate(over="ignore", invalid="ignore"):
            total = row_term("deviance", problem, etas).sum()
        is_inside = lower <= etas.min() and etas.max() <= upper
        totals.append(total if is_inside and np.isfinite(total) else np.inf)
    return np.array(totals)
