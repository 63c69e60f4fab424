"""The search for higher peaks of a likelihood that is not concave."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.families import ZeroInflated
from glmfast.fitting.miniature import Miniature, sample_size, shrink, take_telling_rows, times
from glmfast.fitting.newton import objective_of, prepare_fit
from glmfast.fitting.parts import STEPS_AT_A_TIME, by_part, find_etas
from glmfast.fitting.problem import Problem
from glmfast.fitting.scatter import scatter_starts

# Each peak that is found earns more starts, so a likelihood with one peak costs few.
_STARTS_PER_PEAK, _MOST_STARTS, _MOST_RIVALS = 32, 100, 4
_FEW_STARTS, _CLEAR_GAIN = 5, 0.2  # on a sample whose zero part gains this much for each row
# The Newton decrements at which a climb stops, over what one row adds to the objective.
_ROUGH, _ROUGH_ON_SAMPLE = 1e-5, 0.03

type Peak = tuple[float, Floats]  # the objective and the coefficients


def find_rivals(problem: Problem, beta: Floats, objective: float) -> list[Floats]:
    """Coefficients, the best first, that beat the `objective` which a fit reached near `beta`."""
    sample = take_telling_rows(problem, sample_size(problem))
    return find_rivals_by(sample, len(problem.y), partial(_rough_fit, problem), beta, objective)


def find_rivals_by(
    sample: Problem, n_rows: int, prepare: Callable[[], Any], beta: Floats, objective: float
) -> list[Floats]:
    """Likewise, given a weighted sample and what prepares a patient fit of all `n_rows` rows."""
    decrement = _ROUGH * _row_share(sample, objective) * len(sample.y) / n_rows
    small, peaks = shrink(sample, beta), list[Peak]()
    if not _is_worth_a_search(small):
        return []
    if len(sample.y) == n_rows:
        found = _explore(small, decrement, objective)
        peaks = [(height, small.enlarge(point)) for height, point in found[:_MOST_RIVALS]]
    elif starts := _promising_starts(small):
        fit = prepare()
        anchor = _anchor(sample, fit, np.eye(1, len(beta))[0] * sample.matrix.intercept, beta)
        peaks = [_climb_towards(fit, anchor, start, decrement) for start in starts]
        peaks.sort(key=lambda peak: peak[0])
    return [point for height, point in peaks if height < objective - decrement]


def _promising_starts(small: Miniature) -> list[Floats]:
    """The peaks of a weighted sample that may be higher on all rows than that of its origin."""
    fit = _rough_fit(small.problem)
    fit.evaluate(small.origin)
    at_beta = objective_of(fit)
    unit = _row_share(small.problem, at_beta)
    decrement, size = _ROUGH_ON_SAMPLE * unit, len(small.origin)
    own = _climb(fit, small.origin, decrement)[0]
    gain = _gain_of_inflation(small, own, decrement)
    if gain > _CLEAR_GAIN * small.problem.response.survey["weight"]:
        # No plane that cuts off a few zeros can match that, so such peaks earn no more starts.
        n_starts = max(_FEW_STARTS, _FEW_STARTS * 20 // size)  # few coefficients climb cheaply
        peaks = _explore(small, decrement, own, n_starts, own + gain / 2)
    else:
        peaks = _explore(small, decrement, own)
    # Chance lets a sample gain a chi-squared. If it gains more, the origin is not under its peak.
    is_own_known = at_beta - own < unit * (2 * size + 6 * math.sqrt(2 * size))
    others = [p for height, p in peaks if not (is_own_known and abs(height - own) < 10 * decrement)]
    return [small.enlarge(point) for point in (*others[:_MOST_RIVALS], *_without_outliers(small))]


def _without_outliers(small: Miniature) -> list[Floats]:
    """Where all rows but the wildest pull the origin, if that is far for the wild ones.

    A pull can be too slight for a sample to show. But at a peak it is the opposite of the wild
    rows' own pull, and the sample has those.
    """
    problem = small.problem
    assert problem.weights is not None
    is_wild = problem.weights < 0.02 * np.median(problem.weights)
    for x in small.columns:
        is_wild |= np.einsum("ij,ij->i", x, x) > 10 * x.shape[1] + 20
    if not is_wild.any():
        return []
    wild, tame = problem.take(np.flatnonzero(is_wild)), problem.take(np.flatnonzero(~is_wild))
    fit, etas = _rough_fit(tame), find_etas(wild, small.origin)
    if not fit.evaluate(small.origin):
        return []
    if wild.others:
        scores = wild.response.likelihood.row_terms(wild.y, etas)[2 : 2 + len(etas)] * wild.weights
    else:
        scores = [wild.row_term("score", etas[0])]
    pull = np.hstack([times(x[is_wild].T, s) for x, s in zip(small.columns, scores, strict=True)])
    root = fit.covariance()[0]
    start = small.origin - times(root, times(root.T, pull))
    unit = getattr(problem.response.likelihood, "unit", 1)
    return [start] if abs(find_etas(wild, start) - etas).max() > 0.5 * unit else []


def _gain_of_inflation(small: Miniature, objective: float, decrement: float) -> float:
    """By how much the objective is lower than without a zero part.

    It is 0 if there is none, or if some rows are so surely zero that a plane may cut them off.
    """
    problem = small.problem
    if not isinstance(problem.family, ZeroInflated):
        return 0
    mean, _, *theta = problem.predictors
    first, _, *last = by_part(problem, small.origin)
    if np.mean(find_etas(problem, small.origin)[1] > 1) > 0.02:
        return 0
    plain = problem.with_predictors([mean, *theta], problem.family.count)
    return _climb(_rough_fit(plain), np.hstack([first, *last]), decrement)[0] - objective


def _row_share(problem: Problem, objective: float) -> float:
    """What one row adds to the objective by chance."""
    has_scale = problem.family.estimates_dispersion or problem.family.rows == "gamma"
    total = abs(objective) if has_scale else problem.response.survey["weight"]
    return float(total) / len(problem.y)


def _explore(
    small: Miniature,
    decrement: float,
    known: float,
    least_starts: int = _STARTS_PER_PEAK,
    worst: float = math.inf,
) -> list[Peak]:
    """The distinct peaks, best first, that are not far below the best or the `known` height."""
    problem, fit = small.problem, _rough_fit(small.problem)
    # Three standard errors of the gap between two peaks, were the rows a sample.
    margin = 3 * math.sqrt(len(problem.y)) * _row_share(problem, known)
    anchor = _anchor(problem, fit, small.columns[0].mean(axis=0), small.origin)
    heights, peaks = [known], list[Peak]()
    for n_starts, start in enumerate(islice(scatter_starts(small), _MOST_STARTS), 1):
        height, point = _climb_towards(fit, anchor, start, decrement)
        if height < worst:
            if all(abs(height - other) > 10 * decrement for other in heights):
                heights.append(height)
            peaks.append((height, point))
        if n_starts >= least_starts + _STARTS_PER_PEAK * (len(heights) - 1):
            break
    peaks.sort(key=lambda peak: peak[0])
    gaps = np.diff([-math.inf, *(height for height, _ in peaks)])
    return [
        peak
        for peak, gap in zip(peaks, gaps, strict=True)
        if gap > 10 * decrement and peak[0] < min(heights) + margin
    ]


def _is_worth_a_search(small: Miniature) -> bool:
    problem = small.problem
    if not problem.family.is_custom:
        return bool(len(small.origin) and problem.y.any())
    if problem.others or not len(small.origin):
        return False
    # Functions in Python are slow, so first see whether some rows are not concave around the mean.
    likelihood = problem.response.likelihood
    etas = likelihood.constant_predictor + likelihood.unit * np.linspace(-3, 3, 24)
    y, eta = (grid.ravel() for grid in np.meshgrid([problem.y.min(), problem.y.max()], etas))
    observed, expected = (problem.family.row_term(k, y, eta) for k in ("observed", "expected"))
    return bool((observed < -1e-3 * expected).any())


def _anchor(problem: Problem, fit: Any, level: Floats, known: Floats) -> Floats:
    """A point well inside the range of the means, whose edge the `known` one may touch.

    `level` has the coefficients of a constant 1.
    """
    if problem.others:
        return known
    constant: Floats = problem.response.likelihood.constant_predictor * level
    fit.evaluate(constant)
    return constant if math.isfinite(objective_of(fit)) else known


def _rough_fit(problem: Problem) -> Any:
    settings = replace(problem.settings, max_iterations=STEPS_AT_A_TIME)
    return prepare_fit(replace(problem, settings=settings), patient=True)


def _climb(fit: Any, start: Floats, decrement: float) -> Peak:
    status = fit.approach(start, decrement)
    return math.inf if status == "infeasible" else objective_of(fit), fit.coefficients


def _climb_towards(fit: Any, anchor: Floats, start: Floats, decrement: float) -> Peak:
    """From `start`, or from as near it on the way from `anchor` as every row has a likelihood."""
    for share in (1, 0.99, *0.9 ** np.arange(1, 8) ** 2):
        peak = _climb(fit, anchor + share * (start - anchor), decrement)
        if peak[0] < math.inf:
            break
    return peak
