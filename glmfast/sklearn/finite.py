"""Finite coefficients that stand in for a maximum at infinity."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.design.columns import right_products
from glmfast.errors import ConvergenceError
from glmfast.families import Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Problem
from glmfast.interface.result import GlmResult
from glmfast.results.rows import checked_problem

# Separated means stop about this far from their limit. With less, the coefficients that are held
# only by the doubt would have too few digits.
_DOUBT = 1e-7
_MOST_COST = 1e-4  # of the doubt, in deviance per row; under thin-tailed links it can be large
_MOST_DOUBLINGS = 100


def finite_coefficients(result: GlmResult) -> Floats:
    """Coefficients whose means on the training rows are those of the fit, or of its limit."""
    estimate, family = result.record.estimate, result.family
    if estimate.limit is None:
        return estimate.beta.copy()
    etas = np.asarray(result.predict(scale="link"))
    separated = np.flatnonzero(~np.isfinite(etas.reshape(len(etas), -1)).all(axis=1))
    means = np.asarray(result.fitted)
    with checked_problem(result.record) as problem:
        if family.rows in ("binomial", "multinomial"):
            with suppress(ConvergenceError):
                doubted = _fit_with_doubt(problem, separated)
                cost = doubted.deviance - estimate.deviance
                if not doubted.limit and cost < _MOST_COST * problem.response.survey["weight"]:
                    return doubted.beta
        margin = _DOUBT * (means.max() or 1)
        return _go_along(problem, estimate.beta, estimate.limit.direction, means, margin)


def _fit_with_doubt(problem: Problem, separated: Indices) -> Estimate:
    """Fit again with a very light copy of each separated row in every class.

    Many directions separate classes, and they draw different borders between them. This maximum
    is unique: it depends neither on the order of the rows nor on the units of the columns.
    """
    n_rows, n_classes = len(problem.y), len(problem.predictors) + 1
    doubted = problem.take(np.concatenate([np.arange(n_rows), np.tile(separated, n_classes)]))
    weights = np.ones(len(doubted.y)) if doubted.weights is None else doubted.weights
    weights[n_rows:] *= _DOUBT / n_classes
    y = np.concatenate([problem.y, np.arange(n_classes).repeat(len(separated))])
    return fit_problem(replace(doubted, y=y, weights=weights, response=None)).estimate


def _go_along(
    problem: Problem, beta: Floats, direction: Floats, limits: Floats, margin: float
) -> Floats:
    """Go along the direction until every mean is within the margin of its limit."""
    family, matrix = problem.family, problem.matrix
    starts = right_products(matrix, beta.reshape(-1, matrix.n_columns), problem.offset)
    speeds = right_products(matrix, direction.reshape(-1, matrix.n_columns))
    distances, errors = 2.0 ** np.arange(_MOST_DOUBLINGS) / abs(speeds).max(), []
    for distance in distances:
        etas = list(starts + distance * speeds)
        means = family.mean(etas) if isinstance(family, Multinomial) else family.link.inverse(*etas)
        errors.append(abs(means - limits).max())
        if errors[-1] <= margin:
            break
    return np.asarray(beta + direction * distances[np.nanargmin(errors)])
