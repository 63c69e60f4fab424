"""Fit a problem of several predictors that has shown signs of trouble."""

from __future__ import annotations

from glmfast.errors import ConvergenceError
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import Attempt, run_newton
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis


def solve_carefully(problem: Problem, first: Attempt) -> Estimate:
    find_basis(problem.matrix, problem.settings.pool)
    attempt = run_newton(problem, first.beta, patient=True)
    if not attempt.estimate:
        raise ConvergenceError(f"the {problem.family.name} fit did not converge")
    return attempt.estimate
