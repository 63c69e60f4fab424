"""Finite coefficients that stand in for a maximum at infinity."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.design.columns import right_products
from glmfast.errors import ConvergenceError
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.models import fit_problem
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem
from glmfast.results.prediction import linear_predictors, on_scale
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_problem

# Separated means stop about this far from their limit. With less, the coefficients that are held
# only by the doubt would have too few digits.
_DOUBT = 1e-7
_MOST_COST = 1e-4  # of the doubt, in deviance per row; under thin-tailed links it can be large
_MOST_DOUBLINGS = 100
_FEW_STEPS = 20


def finite_coefficients(fit: FitRecord) -> Floats:
    """Coefficients whose means on the training rows are those of the fit, or of its limit."""
    estimate, family = fit.estimate, fit.fitted_family
    if estimate.limit is None:
        return estimate.beta.copy()
    with checked_problem(fit) as problem:
        parts = problem.predictors[: len(fit.model.specs)]  # without a theta
        etas = linear_predictors(estimate.of_training_rows(), family, parts)
        beta = _go_along(problem, estimate.beta, estimate.limit.direction, _means(family, etas))
        if family.rows in ("binomial", "multinomial"):
            separated = np.flatnonzero(~np.isfinite(np.array(etas)).all(axis=0))
            # With most rows separated the border is still far off, and aliasing needs more care.
            is_near = 2 * len(separated) < len(problem.y) and not estimate.aliasing
            with suppress(ConvergenceError):
                doubted = _fit_with_doubt(problem, separated, beta if is_near else None)
                cost = doubted.deviance - estimate.deviance
                if not doubted.limit and cost < _MOST_COST * problem.response.survey["weight"]:
                    return doubted.beta
        return beta


def _means(family: Family, etas: list[Floats]) -> Floats:
    return on_scale(family, etas, "response", None)[0]


def _fit_with_doubt(problem: Problem, separated: Indices, start: Floats | None) -> Estimate:
    """Fit again with a very light copy of each separated row in every class.

    Many directions separate classes, and they draw different borders between them. This maximum
    depends neither on the order of the rows nor on the units of the columns, unless it is flat.
    """
    n_rows, n_classes = len(problem.y), len(problem.predictors) + 1
    doubted = problem.take(np.concatenate([np.arange(n_rows), np.tile(separated, n_classes)]))
    weights = np.ones(len(doubted.y)) if doubted.weights is None else doubted.weights
    weights[n_rows:] *= _DOUBT / n_classes
    y = np.concatenate([problem.y, np.arange(n_classes).repeat(len(separated))])
    doubted = replace(doubted, y=y, weights=weights, response=None)
    if start is not None:  # unless it is patient, the driver mistakes the last steps for a drift
        brief = replace(doubted, settings=replace(doubted.settings, max_iterations=_FEW_STEPS))
        if estimate := run_newton(brief, start, patient=True).interior_estimate:
            return estimate
    return fit_problem(doubted).estimate


def _go_along(problem: Problem, beta: Floats, direction: Floats, limits: Floats) -> Floats:
    """Go along the direction until every mean is within the doubt of its limit."""
    family, matrix, margin = problem.family, problem.matrix, _DOUBT * (limits.max() or 1)
    starts = right_products(matrix, beta.reshape(-1, matrix.n_columns), problem.offset)
    speeds = right_products(matrix, direction.reshape(-1, matrix.n_columns))
    distances, errors = 2.0 ** np.arange(_MOST_DOUBLINGS) / abs(speeds).max(), []
    for distance in distances:
        errors.append(abs(_means(family, list(starts + distance * speeds)) - limits).max())
        if errors[-1] <= margin:
            break
    return np.asarray(beta + direction * distances[np.nanargmin(errors)])
