"""Starts for the zero part of a zero-inflated model.

Its peaks differ in the zeros that count as structural. Where there are few of those, the highest
is often a limit in which a plane cuts some zeros off from all positive counts.
"""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
lazy from scipy.optimize import nnls

from glmfast.arrays import Floats, Mask
from glmfast.fitting.miniature import Miniature, times

_RISES = (8, 25, 3, 100)  # of the zero predictor, across the middle four fifths of the rows
_PLANES, _GROWN_PLANES = 200, 16
_MOST_TURNS, _MOST_REFUSALS = 50, 8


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
    grown = _widest_cut(zeros, members, positives) if members.any() else None
    refused = np.zeros(len(zeros), np.bool_)
    for _ in range(_MOST_TURNS):
        heights = times(zeros, plane if grown is None else grown)
        members = heights > 1e-9
        if (members | refused).all() or refused.sum() == _MOST_REFUSALS:
            break
        nearest = np.where(members | refused, -np.inf, heights).argmax()
        members[nearest] = True
        if (wider := _widest_cut(zeros, members, positives)) is None:
            refused[nearest] = True
        else:
            grown = wider
    return grown


def _widest_cut(zeros: Floats, members: Mask, positives: Floats) -> Floats | None:
    """Its normal is the point of the signed rows' convex hull that lies nearest to the origin."""
    rows = np.vstack([zeros[members], -positives])
    try:
        shares = nnls(np.vstack([rows.T, np.ones(len(rows))]), np.eye(rows.shape[1] + 1)[-1])[0]
    except RuntimeError:
        return None
    normal = times(rows.T, shares)
    margin = times(rows, normal).min()
    return normal / margin if margin > 1e-13 else None
