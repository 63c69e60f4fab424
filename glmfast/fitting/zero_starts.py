"""Starts for the zero part of a zero-inflated model.

Its peaks differ in the zeros that count as structural. Where there are few of those, the highest
is often a limit in which a plane cuts some zeros off from all positive counts.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np
lazy from scipy.optimize import nnls

from glmfast.arrays import Floats, Mask
from glmfast.families import Hurdle
from glmfast.fitting.miniature import Miniature, times
from glmfast.fitting.newton import run_newton
from glmfast.fitting.parts import by_part
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis

_RISES = (8, 25, 3, 100)  # of the zero predictor, across the middle four fifths of the rows
_PLANES, _GROWN_PLANES = 200, 16
_MOST_TURNS, _MOST_REFUSALS, _NEAR_ROWS = 50, 8, 100
_SPREADS = (3, 3, 3, 10, 10)  # of the zero predictor at the gentle starts
_MOST_REPEATS, _ROWS_FOR_REPEATS = 4, 2_000


def gentle_starts(problem: Problem, usual: Floats) -> Iterator[Floats]:
    """For all rows and columns, which have peaks that a miniature or a steep plane misses."""
    # A hurdle's fit takes every zero for structural.
    counts = "negative_binomial" if problem.family.shape is None else "poisson"
    hurdle = problem.with_predictors(problem.predictors, Hurdle(counts))
    hurdle.settings = replace(problem.settings, max_iterations=4)
    mean, zero, *theta = by_part(problem, run_newton(hurdle, patient=True).beta)
    yield np.hstack([mean, -zero, *theta])
    mean, _, *theta = by_part(problem, usual)
    pool, rng = problem.settings.pool, np.random.default_rng(0)
    basis = find_basis(problem.others[0].matrix, pool)
    n_slopes = basis.matrix.n_columns - basis.matrix.intercept
    repeats = min(n_slopes, _MOST_REPEATS if len(problem.y) <= _ROWS_FOR_REPEATS else 1)
    for spread in dict.fromkeys(_SPREADS) if n_slopes == 1 else _SPREADS * repeats:
        column = basis.combination(rng.normal(size=basis.matrix.n_columns), pool)
        for sign in (1, -1):
            target = spread * (sign * (column - column.mean()) / (column.std() or 1) - 1.3)
            yield np.hstack([mean, basis.coefficients(target), *theta])


def zero_starts(small: Miniature, etas: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Planes that give the zero part the zeros on one side."""
    problem, z = small.problem, small.columns[1]
    is_zero, offset = problem.y == 0, problem.others[0].offset
    level = z.mean(axis=0)  # the coefficients of a constant 1
    base = 0 if offset is None else -times(z.T, offset) / len(z)
    by_zeros = times(z.T, np.where(is_zero, 2.0, -2.0)) / len(z)
    yield base + by_zeros
    along = times(z, by_zeros)  # then steeply, from the last positive count on
    yield base + 30 / (along.std() or 1) * (by_zeros - along[~is_zero].max() * level) - 3 * level
    yield base + 4 * by_zeros
    cuts = _clean_cuts(small, etas, rng)
    for k in count():
        direction = rng.normal(size=len(level))
        direction -= level * (level @ direction)
        direction /= np.linalg.norm(direction) or 1
        for side in (direction, -direction):
            along = times(z, side)
            ranks = len(z) * np.array([0.1, 0.9, rng.uniform(0.6, 1)])
            low, high, edge = np.sort(along)[ranks.astype(np.intp)]
            share = (is_zero[along >= edge].sum() + 0.5) / ((along >= edge).sum() + 1)
            slope = _RISES[k % 4] / (high - low or 2.5)
            yield base + slope * side + (np.log(share / (1 - share)) - slope * edge) * level
        for cut in islice(cuts, 2 * (k > 2)):  # not so soon that a clear case pays for them
            yield base + cut


def _clean_cuts(small: Miniature, etas: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Planes beyond which there are only zeros, with the most surprising sets of them first."""
    problem, z = small.problem, small.columns[1]
    is_zero, level = problem.y == 0, z.mean(axis=0)
    if not is_zero.any():
        return
    uninflated = etas[:, is_zero]
    uninflated[1] = -50
    surprises = problem.response.likelihood.row_terms(problem.y[is_zero], uninflated)[0].clip(0, 50)
    surprises *= 1 if problem.weights is None else problem.weights[is_zero]
    zeros, positives = z[is_zero], z[~is_zero]
    farthest = zeros[np.square(zeros).sum(axis=1).argsort()[-_PLANES // 4 :]]
    planes = np.vstack([farthest, rng.normal(size=(_PLANES, len(level)))])
    planes -= np.outer(times(planes, positives.T.copy()).max(axis=1), level)
    gains = times(1.0 * (times(planes, zeros.T.copy()) > 1e-9), surprises)
    distinct, half = np.unique(gains, return_index=True)[1][::-1], _GROWN_PLANES // 2
    chosen = np.append(distinct[:half], rng.permutation(distinct[half:])[:half])
    cuts = {}
    for k in chosen:
        if (plane := _grow_cut(planes[k], zeros, positives)) is not None:
            cuts[surprises[times(zeros, plane) > 0].sum()] = plane
    yield from (5 * cuts[gain] for gain in sorted(cuts, reverse=True))


def _grow_cut(plane: Floats, zeros: Floats, positives: Floats) -> Floats | None:
    """Turn a plane to take in the nearest zeros, one by one. Its least margin is then 1."""
    members = times(zeros, plane) > 1e-9
    near = np.zeros(len(positives), np.bool_)
    near[times(positives, plane).argsort()[-2 * _NEAR_ROWS :]] = True
    grown = _widest_cut(zeros[members], positives, near) if members.any() else None
    refused = np.zeros(len(zeros), np.bool_)
    for _ in range(_MOST_TURNS):
        heights = times(zeros, plane if grown is None else grown)
        members = heights > 1e-9
        if (members | refused).all() or refused.sum() == _MOST_REFUSALS:
            break
        nearest = np.where(members | refused, -np.inf, heights).argmax()
        members[nearest] = True
        if (wider := _widest_cut(zeros[members], positives, near)) is None:
            refused[nearest] = True
        else:
            grown = wider
    return grown


def _widest_cut(zeros: Floats, positives: Floats, near: Mask) -> Floats | None:
    """Its normal is the point of the signed rows' convex hull that lies nearest to the origin.

    Only the positives that are `near` take part, and those that the cut gets wrong are added.
    """
    while True:
        rows = np.vstack([zeros, -positives[near]])
        lifted = np.vstack([rows.T, np.ones(len(rows))])
        try:
            normal = times(rows.T, nnls(lifted, np.eye(len(lifted))[-1])[0])
        except RuntimeError:
            return None
        if not (margin := times(rows, normal).min()) > 1e-13:
            return None
        heights = np.where(near, -np.inf, times(positives, normal / margin))
        if not len(missed := np.flatnonzero(heights > -1 + 1e-9)):
            return np.asarray(normal / margin)
        near[missed[heights[missed].argsort()[-_NEAR_ROWS:]]] = True
