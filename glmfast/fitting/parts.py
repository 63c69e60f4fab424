"""A joint problem's coefficients and linear predictors, part by part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiplier, multiply
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import objective_of, run_newton
from glmfast.fitting.persist import weighted_basis
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.rank import Basis, find_basis
from glmfast.fitting.vectors import SparseVectors, stack_diagonally

STEPS_AT_A_TIME = 40  # enough to take a drifting predictor as far as rounding can tell


@dataclass(frozen=True, slots=True)
class Climb:
    """Where Newton's method stands. `estimate` is there if that is a maximum."""

    beta: Floats
    objective: float  # minus twice the log-likelihood, less the survey's constant
    n_iterations: int
    estimate: Estimate | None = None


@dataclass(frozen=True, slots=True)
class Rebased:
    """A matrix for each part. `change` takes their coefficients to the problem's."""

    matrices: list[ModelMatrix]
    change: Any


def by_part(problem: Problem, vector: Array) -> list[Array]:
    widths = [part.matrix.n_columns for part in problem.predictors]
    return np.split(vector, np.cumsum(widths)[:-1])


def find_etas(problem: Problem, beta: Floats) -> Floats:
    """A row for each predictor."""
    pairs = zip(problem.predictors, by_part(problem, beta), strict=True)
    pool = problem.settings.pool
    return np.array([multiplier(part.matrix, pool)(own, part.offset, True) for part, own in pairs])


def select_columns(problem: Problem, kept: Mask) -> Problem:
    """Parts that shared a matrix and keep the same columns still share one."""
    shared: dict[tuple[int, bytes], ModelMatrix] = {}
    parts = [
        replace(
            part,
            matrix=shared.setdefault((id(part.matrix), own.tobytes()), part.matrix.select(own)),
        )
        for part, own in zip(problem.predictors, by_part(problem, kept), strict=True)
    ]
    return problem.with_predictors(parts)


def translate(
    problem: Problem, beta: Floats, old: Sequence[ModelMatrix], new: Sequence[ModelMatrix]
) -> Floats:
    """Coefficients of the `new` matrices that give the predictors which `beta` has on the `old`.

    Those of any further parts stay.
    """
    parts = by_part(problem, beta)
    for k, (before, after) in enumerate(zip(old, new, strict=True)):
        if not after.n_columns:
            parts[k] = np.zeros(0)
        else:
            basis = find_basis(after, problem.settings.pool)
            parts[k] = basis.coefficients(multiply(before, parts[k]))
    return np.hstack(parts)


def rebase_parts(problem: Problem, kept: Mask, share: float, etas: Floats | None = None) -> Rebased:
    """Good bases for the kept columns. Without `etas` they ignore the curvature, and are shared."""
    moving, pool = select_columns(problem, kept), problem.settings.pool
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    if etas is not None:
        terms = problem.response.likelihood.row_terms(problem.y, etas, False)[2 + len(etas) :]
    bases: dict[int, Basis] = {}
    matrices, changes = [], []
    for a, part in enumerate(moving.predictors):
        matrix, key = part.matrix, id(part.matrix) if etas is None else a
        if matrix.blocks and key not in bases:
            curvature = 1 if etas is None else np.nan_to_num(terms[a * (a + 3) // 2], posinf=0)
            bases[key] = weighted_basis(matrix, pool, weights * (curvature + 1e-100), share)
        matrices.append(bases[key].matrix if matrix.blocks else matrix)
        unchanged = SparseVectors(matrix.n_columns, np.arange(matrix.n_columns), [])
        changes.append(bases[key].kept if matrix.blocks else unchanged)
    return Rebased(matrices, stack_diagonally(changes, np.flatnonzero(kept), len(kept)))


def climb(problem: Problem, start: Climb, etas: Floats, rebased: Rebased) -> Climb:
    """Move from `start`, where the predictors are `etas`, along the given columns."""
    change = rebased.change
    step = problem.with_predictors([*map(Predictor, rebased.matrices, etas, strict=False)])
    step.settings = replace(problem.settings, max_iterations=STEPS_AT_A_TIME)
    attempt = run_newton(step, np.zeros(change.shape[1]), patient=True)
    beta = start.beta + change @ attempt.beta
    n_iterations = start.n_iterations + attempt.fit.n_iterations
    estimate = attempt.estimate and replace(
        attempt.estimate.in_basis(change), beta=beta, n_iterations=n_iterations
    )
    objective = objective_of(attempt.fit)
    return Climb(
        beta, np.inf if attempt.status == "infeasible" else objective, n_iterations, estimate
    )
