"""Newton's method for a hard problem: change the basis as the weights change, and go on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import WEAK_SHARE, Basis, find_basis

# For each round. Many columns that are each a little weak can add up to a large inflation.
SHARES = (WEAK_SHARE, 0.01, 0.1, 0.1, 0.1, 0.1)
_SETTLED_WEIGHTS = 1e-8


@dataclass(frozen=True, slots=True)
class Point:
    """`eta` is carried along, because next to a bound it has digits that X @ `beta` lacks."""

    beta: Floats
    eta: Floats

    def moved(self, step: Problem, change: Any, coefficients: Floats) -> Point:
        return Point(self.beta + change @ coefficients, step.predictor(coefficients))


def rebase(problem: Problem, point: Point, weights: Floats, share: float) -> tuple[Problem, Any]:
    """The problem of the move from a point, in columns X @ change that suit the weights."""
    basis = weighted_basis(problem.matrix, problem.settings.pool, weights, share)
    return problem.with_matrix(basis.matrix).with_offset(point.eta), basis.change


def weighted_basis(matrix: ModelMatrix, pool: Any, weights: Floats, share: float) -> Basis:
    if matrix.intercept:  # else the kernel would shift columns that are to vanish on heavy rows
        constant = Dense(np.ones(matrix.n_rows), 0)
        matrix = replace(matrix, intercept=False, blocks=(constant, *matrix.blocks))
    return find_basis(matrix, pool, weights, share)


def persist(problem: Problem, beta: Floats, decrement: float = 0) -> tuple[Floats, Estimate | None]:
    """The best coefficients reached from a feasible `beta`, and the estimate if they converged.

    With `decrement`, it settles for any point whose Newton decrement is smaller.
    """
    floor = 1e-6 * decrement / len(problem.y)
    point, n_iterations = Point(beta, problem.predictor(beta)), 0
    weights, found = problem.row_term("expected", point.eta) + floor, None
    for n_rounds, share in enumerate(2 * SHARES):
        if not found and n_rounds == len(SHARES):
            break
        if not (np.isfinite(weights).all() and weights.min() >= 0):
            break
        step, change = rebase(problem, point, weights, share)
        step.response.likelihood.floor = floor
        attempt = run_newton(step, np.zeros(len(beta)), patient=True, decrement=decrement)
        n_iterations += attempt.fit.n_iterations
        point, before = point.moved(step, change, attempt.beta), weights
        if attempt.estimate:
            estimate = attempt.estimate.in_basis(change)
            found = replace(estimate, beta=point.beta, n_iterations=n_iterations)
        if found and (problem.response.likelihood.unit_free or not attempt.estimate):
            break
        weights = problem.row_term("expected", point.eta) + floor
        # Where eta has a unit, steps are judged in standard errors. One that is tiny by that
        # measure can still change the weight of a row near a pole, and so those errors.
        if found and np.allclose(weights, before, rtol=_SETTLED_WEIGHTS, atol=0):
            break
    return (found.beta if found else point.beta), found
