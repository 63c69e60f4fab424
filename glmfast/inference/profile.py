"""Intervals from the profile likelihood, by finding the roots of its signed root."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from scipy.optimize import brentq

from glmfast.arrays import Floats, Indices, Mask
from glmfast.design.products import column_spans, multiply
from glmfast.fitting.problem import Problem
from glmfast.inference.design_effects import find_design_effects
from glmfast.inference.jeffreys import penalised_loss
from glmfast.inference.nested import likelihood_gain
from glmfast.inference.refit import refitting
from glmfast.inference.restrictions import is_separated
from glmfast.progress import progress
from glmfast.results.distributions import quantile
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_problem

# The rise in deviance, from the free coefficients, a start and the held values.
type Loss = Callable[[Mask, Floats | None, Floats], float]

_MOST_DOUBLINGS = 40
_FAR = 1e3  # stands for the root where no coefficients keep the means in their range


def profile_intervals(fit: FitRecord, level: float, positions: Indices) -> Floats:
    """A row of two ends for each of the coefficients."""
    quantile(level, fit.df_test)  # checks the level before the work
    with _profiling(fit) as (problem, loss):
        ends = [
            _interval(fit, problem, loss, k, _cutoff(fit, level, k))
            for k in progress(positions.tolist(), "Profiling")
        ]
    return np.array(ends).reshape(-1, 2)


def _cutoff(fit: FitRecord, level: float, position: int) -> float:
    """The root of the loss in deviance at which the likelihood-ratio test rejects."""
    uses_dispersion = fit.family.estimates_dispersion and fit.family.shape is not None
    df = fit.df_test if uses_dispersion or fit.figures.df_test else math.inf
    scale, aliasing = fit.dispersion if uses_dispersion else 1, fit.estimate.aliasing
    if fit.figures.robust and not (aliasing and aliasing.columns[position]):
        restriction, smaller = np.array([position]), None
        if fit.estimate.on_boundary or is_separated(fit, restriction):
            with refitting(fit) as refit:
                smaller = refit(np.arange(len(fit.estimate.beta)) != position, None)
        effects = find_design_effects(smaller, fit, restriction, fit)
        scale, df = effects.values[0], effects.df if df < math.inf else df
    return quantile(level, df) * math.sqrt(scale)


@contextmanager
def _profiling(fit: FitRecord) -> Iterator[tuple[Problem, Loss]]:
    if fit.figures.firth:
        with checked_problem(fit) as problem:
            loss = penalised_loss(fit, problem)
            yield problem, lambda kept, _, held: loss(kept, held)
    else:
        with refitting(fit) as refit:
            yield refit.problem, lambda *point: likelihood_gain(refit(*point), fit)


def _interval(
    fit: FitRecord, problem: Problem, loss: Loss, position: int, cutoff: float
) -> tuple[float, float]:
    estimate = fit.estimate
    kept = ~estimate.aliasing.columns if estimate.aliasing else np.ones(len(estimate.beta), bool)
    centre = float(fit.params()[position])
    if not kept[position] or math.isnan(cutoff):
        return math.nan, math.nan
    if math.isnan(centre):  # every value reaches the supremum
        return -math.inf, math.inf
    if not cutoff:
        return centre, centre
    kept[position] = False
    covariances = estimate.root @ estimate.root[position]
    variance = covariances[position] + estimate.own[position]
    is_regular = not (estimate.limit or estimate.on_boundary)

    @cache
    def excess(value: float) -> float:
        """How far the root of the loss in deviance is past the cutoff."""
        if value == centre:
            return -cutoff
        held = np.zeros(len(kept))
        held[position] = value
        start = estimate.beta + covariances * (value - centre) / variance if is_regular else None
        return min(math.sqrt(max(loss(kept, start, held), 0)) - cutoff, _FAR * cutoff)

    if math.isinf(centre):
        side, step = math.copysign(1, centre), _unit(problem, position)
        inside = 0.0
        for doubling in range(_MOST_DOUBLINGS):
            if excess(inside) < 0:
                break
            inside += side * step * 2**doubling
        end = _crossing(excess, inside, -side * step)
        return (end, centre) if side > 0 else (centre, end)
    step = cutoff * math.sqrt(variance)
    if fit.family.shape is None and fit.family.estimates_dispersion:
        step *= math.sqrt(fit.dispersion)
    if not is_regular:
        step = min(step, _unit(problem, position)) if step else _unit(problem, position) / 100
    return _crossing(excess, centre, -step), _crossing(excess, centre, step)


def _crossing(excess: Callable[[float], float], inside: float, step: float) -> float:
    """The first root from `inside` on; infinite if the profile levels off before it."""
    for _ in range(_MOST_DOUBLINGS):
        before, after = excess(inside), excess(inside + step)
        if after >= 0:
            return float(brentq(excess, inside, inside + step, xtol=1e-8 * abs(step)))
        if 0 <= after - before < 1e-9 * -after and excess(inside + 8 * step) < after * (1 - 1e-8):
            break
        # The root is close to linear, so aim a little past where its secant crosses.
        reach = 1.5 * -after / (after - before) if after > before else 2
        inside, step = inside + step, step * min(max(reach, 0.05), 2)
    return math.copysign(math.inf, step)


def _unit(problem: Problem, position: int) -> float:
    """A change of the coefficient that moves no linear predictor by more than its own unit."""
    matrices = [predictor.matrix for predictor in problem.predictors]
    parts = column_spans(matrices)
    change = np.eye(1, parts[-1].stop, position)[0]
    reach = max(abs(multiply(x, change[own])).max() for x, own in zip(matrices, parts, strict=True))
    return float(getattr(problem.response.likelihood, "unit", 1) / reach)
