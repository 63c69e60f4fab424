"""Fit a problem of several predictors that has shown signs of trouble."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiply
from glmfast.errors import ConvergenceError, DataError
from glmfast.families import Beta, Hurdle, ZeroInflated
from glmfast.fitting.aliasing import find_aliasing, join_aliasing
from glmfast.fitting.estimate import Aliasing, Estimate, Limit
from glmfast.fitting.failures import FARTHEST_ETA, refuse_overflow, respect_max_iter
from glmfast.fitting.fitted import Shape
from glmfast.fitting.joint_limits import Face, Forms, forms_of
from glmfast.fitting.newton import Attempt, run_newton
from glmfast.fitting.parts import (
    Climb,
    by_part,
    climb,
    find_etas,
    rebase_parts,
    select_columns,
    translate,
)
from glmfast.fitting.peaks import has_several_peaks
from glmfast.fitting.persist import SHARES
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.rank import find_basis
from glmfast.fitting.repeats import merge_repeats
from glmfast.fitting.rivals import find_rivals
from glmfast.fitting.shapes import FEW_ROWS, split_theta
from glmfast.fitting.zero_starts import gentle_starts

_SMALLEST_THETA = 1e-10  # a truncated count is then the logarithmic distribution, to as many digits
_LOST_LOG_THETA = 25  # below 1, or above the largest count
_LOST_LOG_PRECISION = 45  # the spread of y is then about 1e-10
_MOST_ROUNDS = 30


def solve_carefully(
    problem: Problem, first: Attempt, starts: Sequence[Floats] = ()
) -> tuple[Estimate, Shape | None]:
    """The estimate of the parts' coefficients, and theta if that is estimated.

    It is no lower than the peak of the `first` run, or than any of the `starts`.
    """
    if problem.family.is_count and not problem.y.any():
        raise DataError(
            f"the response is zero in every row, so a {problem.family.name} model has no counts "
            "to describe"
        )
    respect_max_iter(problem, first.status)
    aliasing = _find_aliasing(problem)
    if aliasing.columns.any():
        old, reduced = _fitted_matrices(problem), select_columns(problem, ~aliasing.columns)
        starts = [translate(problem, start, old, _fitted_matrices(reduced)) for start in starts]
        problem = reduced
    known = None if aliasing.columns.any() else first
    reached = _fit(problem, known.beta if known and known.estimate else None, known, starts)
    if not reached.estimate and isinstance(problem.family, Beta):
        reached = _restart_without_far_rows(problem, reached)
    if problem.family.shape is None:
        estimate, shape = _choose_theta(problem, reached, starts)
    else:
        estimate, shape = _finished(problem, reached), None
    if aliasing.columns.any():
        parts = slice(-1 if shape else None)
        aliasing = replace(aliasing, columns=aliasing.columns[parts], probe=aliasing.probe[parts])
        estimate = estimate.with_aliased(aliasing)
    estimate.n_iterations += first.fit.n_iterations
    return estimate, shape


def _restart_without_far_rows(problem: Problem, stalled: Climb) -> Climb:
    """Scoring creeps where a row lies far out in a tail, so start from the fit of the others."""
    near = np.flatnonzero(abs(find_etas(problem, stalled.beta)[0]) < FARTHEST_ETA)
    if not 0 < len(near) < len(problem.y):
        return stalled
    others = run_newton(problem.take(near))
    return _fit(problem, others.beta) if others.estimate else stalled


def _fitted_matrices(problem: Problem) -> list[ModelMatrix]:
    """Each part's, on the rows that bear on it."""
    matrices = [part.matrix for part in problem.predictors]
    if isinstance(problem.family, Hurdle):
        matrices[0] = matrices[0].take(np.flatnonzero(problem.y))
    return matrices


def _find_aliasing(problem: Problem) -> Aliasing:
    matrices, is_hurdle = _fitted_matrices(problem), isinstance(problem.family, Hurdle)
    distinct = {id(matrix): matrix for matrix in matrices}
    found = {k: find_aliasing(find_basis(x, problem.settings.pool)) for k, x in distinct.items()}
    return join_aliasing([found[id(matrix)] for matrix in matrices], is_hurdle)


def _finished(problem: Problem, reached: Climb) -> Estimate:
    if not reached.estimate:
        refuse_overflow(problem, reached.beta)
        raise ConvergenceError(
            f"the {problem.family.name} fit did not converge, as the data hardly determines its "
            f"{len(reached.beta)} parameters; simplify the model"
        )
    return reached.estimate


def _is_as_good(one: Climb, other: Climb, tolerance: float = 1e-9) -> bool:
    return one.objective <= other.objective + tolerance * (1 + abs(other.objective))


def _choose_theta(
    problem: Problem, inside: Climb, starts: Sequence[Floats]
) -> tuple[Estimate, Shape]:
    """An end of theta's range wins unless a value inside does better."""
    parts = problem.predictors[:-1]
    poisson = problem.with_predictors(parts, problem.family.with_shape(math.inf))
    near = [inside.beta[:-1]] if inside.beta[-1] > 10 else []
    edge, theta = _fit_edge(poisson, [*near, *(start[:-1] for start in starts)]), math.inf
    if isinstance(problem.family, Hurdle) and (not inside.estimate or inside.beta[-1] < -10):
        held = Predictor.held(len(problem.y), math.log(_SMALLEST_THETA))
        # The mean shrinks with theta, and their ratio stays.
        level = _level_direction(problem)[:-1]
        lowest = _fit(problem.with_predictors([*parts, held]), level * math.log(_SMALLEST_THETA))
        if lowest.estimate and not _is_as_good(edge, lowest):
            estimate = _with_vanishing_mean(lowest.estimate, level)
            edge, theta = replace(lowest, estimate=estimate), _SMALLEST_THETA
    is_poisson = _has_lost_theta(problem, inside) and inside.beta[-1] > 0
    # Right next to an end, a peak is too flat to have a covariance.
    if is_poisson or _is_as_good(edge, inside, 1e-9 if inside.estimate else 1e-7):
        return _finished(problem, edge), Shape(theta, at_edge=True)
    return split_theta(_finished(problem, inside))


def _fit_edge(poisson: Problem, starts: list[Floats]) -> Climb:
    """The fit that the Poisson model gets by itself, unless one of the starts leads higher."""
    if not has_several_peaks(poisson):
        return _fit(poisson, starts[0] if starts else None)
    edge = _fit(poisson)
    if starts and not _is_as_good(edge, ahead := _climb_from(poisson, starts)[0]):
        ahead = _settle(forms_of(poisson), ahead)
        return ahead if ahead.estimate else edge
    return edge


def _level_direction(problem: Problem) -> Floats:
    """The coefficients that add 1 to the first predictor, or as near as may be."""
    basis = find_basis(problem.matrix, problem.settings.pool)
    own = basis.coefficients(np.ones(len(problem.y)))
    own[abs(own) * basis.sizes < 1e-7 * math.sqrt(len(problem.y))] = 0
    return np.append(own, np.zeros(sum(part.matrix.n_columns for part in problem.others)))


def _with_vanishing_mean(estimate: Estimate, level: Floats) -> Estimate:
    """Predictions keep to the finite part, which belongs with the smallest theta."""
    zeros = np.zeros(len(level))
    limit = estimate.limit or Limit(zeros, zeros, zeros, 0, 0)
    with np.errstate(invalid="ignore"):
        values = limit.values + np.where(level, np.copysign(np.inf, -level), 0)
    return replace(estimate, limit=replace(limit, values=values))


def _fit(
    problem: Problem,
    start: Floats | None = None,
    first: Attempt | None = None,
    others: Sequence[Floats] = (),
) -> Climb:
    """The highest peak or limit above `start`, the `others` and those that a search finds.

    `first` is a plain run, if one is made.
    """
    forms, is_inflated = forms_of(problem), isinstance(problem.family, ZeroInflated)
    distinct = merge_repeats(problem) if is_inflated else problem
    best = None
    if len(distinct.y) > FEW_ROWS:
        best = _follow(forms, first or run_newton(problem, start))
    starts = list(others)
    if not (best and best.estimate):
        best = None
        starts += [] if start is None else [start]
        if start is None or is_inflated:
            unmoved = replace(distinct.settings, max_iterations=0)
            starts.append(run_newton(replace(distinct, settings=unmoved)).beta)
    climbs = _climb_from(distinct, starts) if starts else []
    if has_several_peaks(problem):
        known = min([*climbs, *filter(None, [best])], key=lambda reached: reached.objective)
        rivals = find_rivals(distinct, known.beta, known.objective)
        if is_inflated and len(distinct.y) <= FEW_ROWS:
            rivals += gentle_starts(distinct, starts[-1])
        climbs = sorted([*_climb_from(distinct, rivals), *climbs], key=_depth) if rivals else climbs
    for reached in climbs:
        is_done = best and (best.estimate or _has_lost_theta(problem, best))
        if best and is_done and _is_as_good(best, reached):
            break
        settled = _settle(forms, reached)
        if not best or (_is_as_good(settled, best) and (settled.estimate or not best.estimate)):
            best = settled
    assert best
    return best


def _climb_from(problem: Problem, starts: Iterable[Floats]) -> list[Climb]:
    """The best first."""
    rebased = rebase_parts(problem, forms_of(problem).interior().kept, SHARES[0])
    climbs = [
        climb(problem, Climb(beta, math.inf, 0), find_etas(problem, beta), rebased)
        for beta in starts
    ]
    return sorted(climbs, key=_depth)


def _depth(reached: Climb) -> float:
    return round(reached.objective, 6)


def _follow(forms: Forms, attempt: Attempt) -> Climb | None:
    """Go on from a plain run, as on many rows the long climb from a new start is dear."""
    if attempt.estimate:
        objective = attempt.estimate.deviance + attempt.estimate.remainder
        return _settle(
            forms, Climb(attempt.beta, objective, attempt.fit.n_iterations, attempt.estimate)
        )
    if attempt.status != "drifting":
        return None
    # Every row gains on the way to such a face, so it needs no comparison with a peak.
    etas = find_etas(forms.problem, attempt.beta)
    face = forms.find_face(forms.interior(), forms.drifted(etas), etas)
    if not face:
        return None
    start = Climb(face.finite_part(attempt.beta), math.inf, 0)
    return _settle(forms, _advance(forms, face, start, SHARES[1]), face)


def _advance(forms: Forms, face: Face, start: Climb, share: float) -> Climb:
    """A long move can carry a form back from its limit, and then it is put there again."""
    problem, reached = forms.problem, start
    for _ in SHARES:
        before = find_etas(problem, reached.beta)
        etas = forms.pinned(before, face.sides)
        reached = climb(problem, reached, etas, rebase_parts(problem, face.kept, share, etas))
        after = find_etas(problem, reached.beta)
        if _fits_rounding(problem, reached.beta, after):
            break
        if not face.limit or forms.are_far(etas + after - before, face):
            return reached
    return Climb(start.beta, math.inf, reached.n_iterations)


def _fits_rounding(problem: Problem, beta: Floats, etas: Floats) -> bool:
    """Whether it ran so far, in a direction that only rows at their limit feel, that the rounding
    errors of the other rows act as one more column. What it gains by them is not real.
    """
    return any(
        abs(eta).max() > 1e8
        and (multiply(part.matrix.absolute(), abs(own))[abs(eta) < 30] > 1e9).any()
        for part, own, eta in zip(problem.predictors, by_part(problem, beta), etas, strict=True)
    )


def _has_lost_theta(problem: Problem, reached: Climb) -> bool:
    has_theta = problem.family.shape is None and problem.others[-1].matrix.n_columns
    highest = _LOST_LOG_THETA + math.log1p(problem.response.survey["largest"])
    return bool(has_theta and not -_LOST_LOG_THETA < reached.beta[-1] < highest)


def _settle(forms: Forms, reached: Climb, face: Face | None = None) -> Climb:
    """Climb on, and put at their limit the forms that drift, until the rest has a maximum."""
    problem, face, n_climbs = forms.problem, face or forms.interior(), 1
    for _ in range(_MOST_ROUNDS):
        if _has_lost_theta(problem, reached) or not np.isfinite(reached.objective):
            break
        etas = find_etas(problem, reached.beta)
        if isinstance(problem.family, Beta):
            _refuse_exact_fit(etas[1])
        for suspects in forms.suspects(etas, reached.estimate is not None):
            if further := forms.find_face(face, suspects, etas):
                start = replace(reached, beta=further.finite_part(reached.beta))
                there = _advance(forms, further, start, SHARES[1])
                if _is_as_good(there, reached):
                    face, reached, n_climbs = further, there, 1
                    break
        else:
            if reached.estimate:
                limit = forms.final_limit(face)
                return replace(reached, estimate=replace(reached.estimate, limit=limit))
            if n_climbs == len(SHARES):
                break
            reached, n_climbs = _advance(forms, face, reached, SHARES[n_climbs]), n_climbs + 1
    return replace(reached, estimate=None)


def _refuse_exact_fit(log_precision: Floats) -> None:
    if n_rows := np.count_nonzero(log_precision > _LOST_LOG_PRECISION):
        raise DataError(
            f"the model fits {n_rows:,} of the {len(log_precision):,} rows exactly, so their "
            "precision has no finite estimate: the response is constant, or a group with its own "
            "precision has too few distinct values; simplify the model"
        )
