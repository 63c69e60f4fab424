"""Links that bound eta: the rows that sit on a bound at the maximum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.products import multiplier
from glmfast.errors import ConvergenceError
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import prepare_fit
from glmfast.fitting.persist import SHARES, Point, rebase
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, combine_columns, find_basis

# Over the mean deviance. It tells rows on a bound from rows 1e-6 standard errors away.
_LAST_BARRIER = 1e-12
_LEAST_ROOM, _NEAR = 1e-12, 1e-8  # over the unit of eta


def pinned_rows(problem: Problem, basis: Basis) -> Mask:
    """Rows of zeros in X whose mean and response are both on a bound, as at a dose of 0."""
    likelihood, sides = problem.response.likelihood, problem.family.bound_sides(problem.y)
    bounds = np.where(sides > 0, likelihood.upper, likelihood.lower)
    offset = 0 if problem.offset is None else problem.offset
    is_empty = basis.generic_column(problem.settings.pool) == 0
    pinned: Mask = (
        is_empty & (bounds == offset) & (problem.y == problem.family.link.inverse(bounds))
    )
    pinned &= (sides != 0) & (not pinned.all())
    return pinned


def approach_boundary(problem: Problem, beta: Floats) -> tuple[Floats, Mask]:
    """Follow a vanishing barrier. Returns its end, and the rows that were closing in on a bound."""
    likelihood = problem.response.likelihood
    unit, can_touch = likelihood.unit, problem.family.bound_sides(problem.y) != 0
    constant = np.full(len(problem.y), likelihood.constant_predictor)
    barrier = scale = 0.1 * np.median(problem.row_term("expected", constant)) * unit**2
    point = Point(beta, problem.predictor(beta))
    rooms = [_room(problem, point.eta)]
    while True:
        point = _centre(problem, point, barrier)
        rooms = [*rooms[-2:], _room(problem, point.eta)]
        # The room of a row on a bound shrinks with the barrier, or with its root.
        closing = can_touch & (rooms[-1] < 0.3 * rooms[0])
        if (closing & (rooms[-1] < _LEAST_ROOM * unit)).any():
            # Rounding ends the path here. Slower rows get their turn in the fit of the rest.
            return point.beta, closing & (rooms[-1] < _NEAR * unit)
        mean_deviance = problem.row_term("deviance", point.eta).mean()
        if barrier < _LAST_BARRIER * np.clip(mean_deviance, _LAST_BARRIER * scale, scale):
            return point.beta, closing
        barrier /= 10


def rows_on_bound(problem: Problem, beta: Floats) -> Mask:
    is_near = _room(problem, problem.predictor(beta)) < _NEAR * problem.response.likelihood.unit
    touching: Mask = is_near & (problem.family.bound_sides(problem.y) != 0)
    return touching


def _centre(problem: Problem, point: Point, barrier: float) -> Point:
    """The minimum of the deviance plus the barrier."""
    for share in SHARES:
        weights = problem.row_term("observed", point.eta).clip(0)
        weights += barrier / _room(problem, point.eta) ** 2
        step, change = rebase(problem, point, weights, share)
        step.response.likelihood.barrier = barrier
        fit = prepare_fit(step, patient=True, tolerance=1e-100)
        status = fit.approach(np.zeros(len(point.beta)), 0.01 * barrier)
        point = point.moved(step, change, fit.coefficients)
        if status == "converged":
            return point
    raise ConvergenceError(
        f"the {problem.family.name} fit with the {problem.family.link} link did not converge next "
        "to the edge of the mean's range; raise max_iter, or choose another link"
    )


def _room(problem: Problem, eta: Floats) -> Floats:
    likelihood = problem.response.likelihood
    room: Floats = np.minimum(eta - likelihood.lower, likelihood.upper - eta)
    return room


def fit_on_boundary(
    problem: Problem, near: Floats, touching: Mask, solve: Callable[[Problem, Floats], Estimate]
) -> Estimate:
    """Hold the touching rows on their bounds, and fit the others in the freedom that is left."""
    likelihood, pool = problem.response.likelihood, problem.settings.pool
    held, unit = problem.take(np.flatnonzero(touching)), likelihood.unit
    sides = held.family.bound_sides(held.y)
    bounds = np.where(sides > 0, likelihood.upper, likelihood.lower)
    basis = find_basis(held.matrix, pool)

    def onto_bounds(beta: Floats) -> Floats:
        for _ in range(2):
            beta = beta + basis.coefficients(bounds - held.predictor(beta))
        return np.where((basis.sizes > 0) & (abs(beta) * basis.sizes < 1e-24 * unit), 0.0, beta)

    beta = onto_bounds(near)
    deviance = pearson = margin = 0.0
    n_iterations = 0
    if not touching.all():
        free = problem.take(np.flatnonzero(~touching))
        matrix, change = combine_columns(free.matrix, basis.null, pool)
        offset = multiplier(free.matrix, pool)(beta, free.offset, True)
        rest = solve(replace(free, matrix=matrix).with_offset(offset), np.zeros(matrix.n_columns))
        beta, margin = onto_bounds(beta + change @ rest.beta), rest.bound_margin or 0.0
        deviance, pearson, n_iterations = rest.deviance, rest.pearson, rest.n_iterations
    if problem.family.rows == "inverse_gaussian":  # the others' held rows are fitted exactly
        deviance += float(np.sum((1 if held.weights is None else held.weights) / held.y))
    margin = 2 * max(margin, abs(bounds - held.predictor(beta)).max()) + 1e-15 * unit
    p = len(beta)
    return Estimate(beta, np.zeros((p, 0)), np.zeros(p), deviance, pearson, n_iterations, margin)
