"""Where to start a troubled fit of several predictors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.families import Hurdle, ZeroInflated
from glmfast.fitting.newton import run_newton
from glmfast.fitting.parts import by_part
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis

ROWS_FOR_STARTS = 20_000
_SPREADS = (3, 3, 3, 10, 10)  # of the zero predictor at the random starts
_MOST_REPEATS, _ROWS_FOR_REPEATS = 4, 2_000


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


def _choose_spreads(matrix: ModelMatrix) -> tuple[int, ...]:
    """A plane can cut a few zeros off from the other rows, in more ways the more slopes it has."""
    n_slopes = matrix.n_columns - matrix.intercept
    if n_slopes < 2:
        return tuple(dict.fromkeys(_SPREADS * n_slopes))  # there is but one direction
    return _SPREADS * (min(n_slopes, _MOST_REPEATS) if matrix.n_rows <= _ROWS_FOR_REPEATS else 1)
