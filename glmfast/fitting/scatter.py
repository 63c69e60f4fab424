"""Starts that lie under different peaks of a likelihood.

Peaks differ in the rows that they fit and the rows that they give up. So each start is a least
squares fit to some of the rows, on the scale of the link.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.families import Hurdle, ZeroInflated
from glmfast.fitting.miniature import Miniature, times
from glmfast.fitting.parts import by_part, find_etas
from glmfast.fitting.zero_starts import zero_starts

_STEEPNESS = (1, 3, 10)  # of a probability's predictor, over that of least squares
_POSITIVE = ("gamma", "inverse_gaussian", "negative_binomial", "poisson")
_LOG_THETAS = (-1, 6, 1.5)


def scatter_starts(small: Miniature) -> Iterator[Floats]:
    """An endless stream, which is the same every time."""
    problem, rng = small.problem, np.random.default_rng(0)
    origin, etas = by_part(problem, small.origin), find_etas(problem, small.origin)
    means, zeros = _mean_starts(small, etas, rng), zero_starts(small, etas, rng)
    is_inflated = isinstance(problem.family, ZeroInflated)
    for k in count():
        start = list(origin)
        if not is_inflated or k % 2:
            start[0] = next(means)
        if is_inflated:
            start[1] = next(zeros)
        if problem.family.shape is None and len(origin[-1]):
            start[-1] = np.full(1, _LOG_THETAS[k % 3]) if k % 5 else origin[-1].clip(-5, 5)
        yield np.hstack(start)


def _mean_starts(small: Miniature, etas: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    problem, x = small.problem, small.columns[0]
    family, y = problem.family, problem.y.astype(np.float64)
    is_binomial = family.rows == "binomial"
    has_zero_part = isinstance(family, ZeroInflated | Hurdle)
    mean = problem.response.survey["y"] / problem.response.survey["weight"]
    with np.errstate(all="ignore"):
        near_y = (
            (y + 0.5) / 2 if is_binomial else np.where(y == 0, 0.1 * mean * (not has_zero_part), y)
        )
        target = family.link(near_y)
        usable = np.flatnonzero(np.isfinite(target))
        if problem.others:
            losses = problem.response.likelihood.row_terms(y, etas, False)[0]
            weights = np.ones(len(y))
        else:
            losses = problem.row_term("deviance", etas[0])
            weights = problem.row_term("expected", target)
    offset = np.zeros(len(y)) if problem.offset is None else problem.offset
    x, target, offset = x[usable], target[usable], offset[usable]
    weights, losses = np.nan_to_num([weights[usable], abs(losses[usable])], posinf=0)
    origin, level = small.origin[: x.shape[1]], small.columns[0].mean(axis=0)
    for k, rows in enumerate(_subsets(x, losses, rng)):
        steepness = _STEEPNESS[(k + 1) % 3] if is_binomial else 1
        gaps = steepness * target[rows] - offset[rows] - times(x[rows], origin)
        start = origin + _least_squares(x[rows], gaps, weights[rows] ** (k // 4 % 2))
        if family.link in ("identity", "sqrt") and family.rows in _POSITIVE and len(x):
            # Every mean must be positive, and the narrowest peaks lie where one hardly is.
            eta, centre = times(x, start) + offset, target.mean()
            low, wanted = eta.min(), min(target[eta.argmin()], centre / 2)
            if k % 3 == 2 and low < centre:
                stretch = (centre - wanted) / (centre - low)
                start = stretch * start + (1 - stretch) * centre * level
            elif low <= 0:
                start += (wanted - low) * level
        yield start


def _subsets(x: Floats, losses: Floats, rng: np.random.Generator) -> Iterator[Indices]:
    """In turn: central rows, a few that are fitted badly, one side of a plane, and any few."""
    n_rows, n_columns = x.shape
    leverages = np.einsum("ij,ij->i", x, x)
    central = leverages.argsort(kind="stable")
    for k in count():
        if k % 4 == 0:
            share = 0.7 if k == 0 else rng.uniform(0.2, 1)
            yield central[: max(int(share * n_rows), n_columns)]
        elif k % 4 == 2:
            along = times(x, np.asarray(rng.normal(size=n_columns)))
            yield along.argsort()[: max(int(rng.uniform(0.1, 0.9) * n_rows), n_columns)]
        else:
            chances = losses * leverages ** rng.integers(2) if k % 4 == 1 else np.ones(n_rows)
            chances = chances + 0.1 * chances.sum() / max(n_rows, 1) + 1e-300
            size = rng.integers(n_columns) + 1 if k % 8 == 1 and n_columns else n_columns
            yield (rng.exponential(size=n_rows) / chances).argsort()[:size]


def _least_squares(x: Floats, target: Floats, weights: Floats) -> Floats:
    """A slight ridge leaves at 0 what these rows do not determine."""
    weighted = x.T * (weights / (weights.max(initial=0) or 1))
    gram = times(weighted, x) + 1e-8 * np.eye(x.shape[1])
    return np.asarray(np.linalg.solve(gram, times(weighted, target)), np.float64)
