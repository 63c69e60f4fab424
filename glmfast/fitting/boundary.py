"""Links that bound eta: a feasible start, and the rows that sit on a bound at the maximum."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from glmfast.arrays import Floats, Mask
from glmfast.design.products import multiplier
from glmfast.errors import DataError
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.persist import persist
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import combine_columns, find_basis

# Barrier weights, over a typical row's curvature. The last tells rows on a bound from rows at
# 1e-6 of the usual distance.
_BARRIERS = 10.0 ** -np.arange(2, 13)


def feasible_start(problem: Problem) -> Floats | None:
    """Coefficients that put every eta well inside its bounds; None if it has no bounds."""
    likelihood, matrix = problem.response.likelihood, problem.matrix
    bounds = [(b, s) for b, s in [(likelihood.lower, 1), (likelihood.upper, -1)] if np.isfinite(b)]
    if not bounds:
        return None
    unit = likelihood.unit
    offset = np.zeros(matrix.n_rows) if problem.offset is None else problem.offset
    if matrix.intercept and len(bounds) == 1:
        ((bound, side),) = bounds
        beta = np.zeros(matrix.n_columns)
        beta[0] = bound + side * (unit - (side * offset).min())
        return beta
    # Maximise the least distance from a bound, up to one unit.
    rows = matrix.to_sparse()
    scales = abs(rows).max(axis=0).toarray().ravel() if matrix.n_columns else np.ones(0)
    rows = rows @ sparse.diags_array(1 / scales)
    ones = np.ones((matrix.n_rows, 1))
    result = linprog(
        np.append(np.zeros(matrix.n_columns), -1),
        A_ub=sparse.vstack([sparse.hstack([-side * rows, ones]) for _, side in bounds]),
        b_ub=np.concatenate([side * (offset - bound) / unit for bound, side in bounds]),
        bounds=[(None, None)] * matrix.n_columns + [(None, 1)],
    )
    if not result.success or result.x[-1] < 1e-7:
        family = problem.family
        raise DataError(
            f"no coefficients give every row a mean inside the range of the {family.name} family "
            f"with the {family.link} link; "
            + ("check the offset" if matrix.intercept else "add an intercept")
            + " or choose another link"
        )
    start: Floats = result.x[:-1] * unit / scales
    return start


def approach_boundary(problem: Problem, start: Floats) -> tuple[Floats, Mask]:
    """Follow a vanishing barrier. Returns its end, and the rows that were closing in on a bound."""
    inner = problem.with_offset(problem.offset)  # its own likelihood, to hold the barrier
    likelihood = inner.response.likelihood
    constant = np.full(len(inner.y), likelihood.constant_predictor)
    scale = np.median(inner.row_term("expected", constant)) * likelihood.unit**2
    beta, rooms = start, []
    for barrier in _BARRIERS * scale:
        likelihood.barrier = barrier
        beta = persist(inner, beta, barrier=barrier)[0]
        rooms.append(_room(inner, inner.predictor(beta)))
    # The room of a row on a bound shrinks with the barrier, or with its root.
    touching = (rooms[-1] < 0.3 * rooms[-3]) & (problem.family.bound_sides(problem.y) != 0)
    return beta, touching


def _room(problem: Problem, eta: Floats) -> Floats:
    likelihood = problem.response.likelihood
    room: Floats = np.minimum(eta - likelihood.lower, likelihood.upper - eta)
    return room


def fit_on_boundary(
    problem: Problem, near: Floats, touching: Mask, solve: Callable[[Problem, Floats], Estimate]
) -> Estimate:
    """Hold the touching rows on their bounds, and fit the others in the freedom that is left."""
    likelihood, pool = problem.response.likelihood, problem.settings.pool
    held = problem.take(np.flatnonzero(touching))
    sides = held.family.bound_sides(held.y)
    bounds = np.where(sides > 0, likelihood.upper, likelihood.lower)
    basis = find_basis(held.matrix, pool)
    beta = near + basis.change @ basis.projection.coefficients(bounds - held.predictor(near))
    deviance = pearson = 0.0
    n_iterations = 0
    if not touching.all():
        free = problem.take(np.flatnonzero(~touching))
        matrix, change = combine_columns(free.matrix, basis.null, pool)
        offset = multiplier(free.matrix, pool)(beta, free.offset, True)
        rest = solve(replace(free, matrix=matrix).with_offset(offset), np.zeros(matrix.n_columns))
        beta = beta + change @ rest.beta
        deviance, pearson, n_iterations = rest.deviance, rest.pearson, rest.n_iterations
    deviance += held.row_term("deviance", bounds - sides * 1e-90 * likelihood.unit).sum()
    p = len(beta)
    return Estimate(beta, np.zeros((p, 0)), np.zeros(p), deviance, pearson, n_iterations, True)
