"""Newton's method for a hard problem: change the basis as the weights change, and go on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis

_MOST_ROUNDS = 6


def persist(
    problem: Problem, beta: Floats, *, barrier: float = 0
) -> tuple[Floats, Estimate | None]:
    """The best coefficients reached from a feasible `beta`, and the estimate if they converged."""
    likelihood = problem.response.likelihood
    n_iterations = 0
    for _ in range(_MOST_ROUNDS):
        eta = problem.predictor(beta)
        weights = problem.row_term("expected", eta)
        if barrier:
            with np.errstate(divide="ignore", over="ignore"):
                weights += barrier / np.minimum(eta - likelihood.lower, likelihood.upper - eta) ** 2
        if not np.isfinite(weights).all():
            break
        basis = find_basis(problem.matrix, problem.settings.pool, weights, full_rank=True)
        # Fitting the change from beta spares solving for beta in the new basis.
        step = replace(problem, matrix=basis.matrix).with_offset(eta)
        step.response.likelihood.barrier = barrier
        attempt = run_newton(step, np.zeros(len(beta)), patient=True)
        n_iterations += attempt.fit.n_iterations
        if attempt.estimate:
            estimate = attempt.estimate.in_basis(basis.change)
            estimate.beta += beta
            estimate.n_iterations = n_iterations
            return estimate.beta, estimate
        beta = beta + basis.change @ attempt.beta
        if not attempt.fit.n_iterations:
            break
    return beta, None
