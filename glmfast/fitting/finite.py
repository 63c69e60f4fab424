"""Finite coefficients that stand in for a maximum at infinity, for callers that need numbers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.families import Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Problem

# Separated probabilities stop about this far from 0 or 1. With less, the coefficients that are
# held only by the doubt would have too few digits.
_DOUBT = 1e-7
_FAR = 30.0  # a separated mean stops below exp(-30)


def finite_coefficients(problem: Problem, estimate: Estimate, separated: Indices) -> Floats:
    """Coefficients that fit the `separated` rows almost perfectly, and the rest as in the limit."""
    family = problem.family
    if isinstance(family, Multinomial):
        return _fit_with_doubt(problem, separated, len(family.classes))
    if family.rows == "binomial":
        return _fit_with_doubt(problem, separated, 2)
    assert estimate.limit is not None
    direction = estimate.limit.direction
    speeds = abs(problem.with_offset(None).predictor(direction))[separated]
    distances = _FAR + abs(problem.predictor(estimate.beta))[separated]
    return estimate.beta + direction * float((distances / speeds).max())


def _fit_with_doubt(problem: Problem, separated: Indices, n_classes: int) -> Floats:
    """Fit again with a very light copy of each separated row in every class.

    Many directions separate classes, and they draw different borders between them. This maximum
    is unique: it depends neither on the order of the rows nor on the units of the columns.
    """
    n_rows = len(problem.y)
    doubted = problem.take(np.concatenate([np.arange(n_rows), np.tile(separated, n_classes)]))
    weights = np.ones(len(doubted.y)) if doubted.weights is None else doubted.weights
    weights[n_rows:] *= _DOUBT / n_classes
    y = np.concatenate([problem.y, np.arange(n_classes).repeat(len(separated))])
    return fit_problem(replace(doubted, y=y, weights=weights, response=None)).estimate.beta
