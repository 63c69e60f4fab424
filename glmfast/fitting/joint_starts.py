"""Where to start a troubled fit of several predictors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import Factors, ModelMatrix
from glmfast.design.products import multiply
from glmfast.families import Hurdle, ZeroInflated
from glmfast.fitting.aliasing import later_columns
from glmfast.fitting.newton import prepare_fit, run_newton
from glmfast.fitting.parts import STEPS_AT_A_TIME, by_part
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.rank import find_basis
from glmfast.fitting.repeats import take_sample
from glmfast.fitting.shapes import objectives_at

ROWS_FOR_STARTS = 20_000
_SPREADS = (3, 3, 3, 10, 10)  # of the zero predictor at the random starts
_MOST_REPEATS, _ROWS_FOR_REPEATS = 4, 2_000
# Together these keep the search on a sample to a fraction of the fit of all rows.
_ROUGH_ROWS, _ROUGH_STARTS, _ROUGH_DECREMENT, _MOST_COLUMNS = 1_000, 11, 0.03, 40


def has_several_peaks(problem: Problem) -> bool:
    """Whether it may. They differ in the rows to which the zero part gives the zeros."""
    return isinstance(problem.family, ZeroInflated) and bool(problem.others[0].matrix.blocks)


def choose_starts(problem: Problem, given: Floats | None) -> Iterator[Floats]:
    """Only the zero-inflated likelihood has several peaks, which differ in the zero part."""
    if given is not None:
        yield given
    is_inflated = isinstance(problem.family, ZeroInflated)
    if given is not None and not is_inflated:
        return
    unmoved = replace(problem, settings=replace(problem.settings, max_iterations=0))
    usual = run_newton(unmoved).beta
    yield usual
    if (
        not is_inflated
        or len(problem.y) > ROWS_FOR_STARTS
        or not problem.others[0].matrix.n_columns
    ):
        return
    # A hurdle's fit takes every zero for structural.
    counts = "negative_binomial" if problem.family.shape is None else "poisson"
    hurdle = problem.with_predictors(problem.predictors, Hurdle(counts))
    hurdle.settings = replace(problem.settings, max_iterations=4)
    count, zero, *theta = by_part(problem, run_newton(hurdle, patient=True).beta)
    yield np.hstack([count, -zero, *theta])
    count, _, *theta = by_part(problem, usual)
    basis = find_basis(problem.others[0].matrix, problem.settings.pool)
    rng = np.random.default_rng(0)
    for spread in _choose_spreads(basis.matrix):
        column = basis.combination(rng.normal(size=basis.matrix.n_columns), problem.settings.pool)
        for sign in (1, -1):
            target = spread * (sign * (column - column.mean()) / (column.std() or 1) - 1.3)
            yield np.hstack([count, basis.coefficients(target), *theta])


def find_rival(problem: Problem, beta: Floats) -> Floats | None:
    """A start that promises a higher peak than the one at `beta`, sought on a sample."""
    if not has_several_peaks(problem):
        return None
    sample = take_sample(problem, _ROUGH_ROWS)
    if sample.y.all() or not sample.y.any():
        return None
    parts = [
        _narrow(part, own, problem.settings.pool)
        for part, own in zip(sample.predictors, by_part(problem, beta), strict=True)
    ]
    free = np.hstack([flags for _, flags in parts])
    rough = sample.with_predictors([part for part, _ in parts])
    rough.settings = replace(problem.settings, max_iterations=STEPS_AT_A_TIME)
    decrement = _ROUGH_DECREMENT * sample.response.survey["weight"] / len(sample.y)
    starts = islice(choose_starts(rough, beta[free]), _ROUGH_STARTS)
    peaks = [_climb_roughly(rough, start, decrement) for start in starts]
    known, best = peaks[0], min(peaks, key=lambda peak: peak[0])
    if not best[0] < known[0] - 10 * decrement:
        return None
    # Both have the errors of the sample, so they compare fairly on all rows.
    points = np.array([beta, beta])
    points[:, free] = known[1], best[1]
    before, after = objectives_at(problem, points)
    return points[1] if after < before else None


def _narrow(part: Predictor, beta: Floats, pool: Any) -> tuple[Predictor, Mask]:
    """With the columns that a sample can fit, which are flagged. The others keep their `beta`."""
    matrix = part.matrix
    free = np.ones(matrix.n_columns, np.bool_)
    for block in matrix.blocks:
        if isinstance(block, Factors) and len(block.coding.columns) > _MOST_COLUMNS:
            free[block.coding.columns] = False
    free &= free.cumsum() <= _MOST_COLUMNS
    if matrix.blocks and free.any():
        free[free] = ~later_columns(find_basis(matrix.select(free), pool))
    if free.all():
        return part, free
    return Predictor(matrix.select(free), multiply(matrix, beta * ~free, part.offset)), free


def _climb_roughly(problem: Problem, start: Floats, decrement: float) -> tuple[float, Floats]:
    fit = prepare_fit(problem, patient=True)
    status = fit.approach(start, decrement)
    objective = fit.totals["deviance"] + fit.totals["remainder"]
    return np.inf if status == "infeasible" else objective, fit.coefficients


def _choose_spreads(matrix: ModelMatrix) -> tuple[int, ...]:
    """A plane can cut a few zeros off from the other rows, in more ways the more slopes it has."""
    n_slopes = matrix.n_columns - matrix.intercept
    if n_slopes < 2:
        return tuple(dict.fromkeys(_SPREADS * n_slopes))  # there is but one direction
    return _SPREADS * (min(n_slopes, _MOST_REPEATS) if matrix.n_rows <= _ROWS_FOR_REPEATS else 1)
