"""One-predictor families with an estimated shape: the negative binomial and the Tweedie.

The shape is orthogonal to the mean. So the reported fit is the ordinary one at the estimated
shape, and taking turns between the two converges quickly where one joint run does not.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError, DataError
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.newton import (
    Attempt,
    joint_loglik,
    objective_of,
    prepare_fit,
    run_newton,
    stand_at,
)
from glmfast.fitting.peaks import has_several_peaks, is_concave, solve_from
from glmfast.fitting.predictor import linear_predictor
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.repeats import take_sample
from glmfast.fitting.solve import find_null_deviance, fit_one_peak, take_checksum
from glmfast.kernel import compiled
lazy from glmfast.fitting.rivals import find_rivals

_POWERS = (1.01, 1.99)  # nearer to 1 the likelihood has a peak for every lattice that fits y
LOG_THETAS = np.arange(-12, 30, dtype=np.float64)
_FIRST_LOG_THETAS = (0, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 9)
FEW_ROWS = 20_000
_MOST_TURNS = 200
# On few rows, chance gives the likelihood further peaks at low powers.
_ROWS_FOR_PEAKS, _LOW_POWERS = 50, (1.05, 1.02)

type _Fit = tuple[Problem, Estimate]  # at a fixed shape


@dataclass(frozen=True, slots=True)
class _Profile:
    """The best shape for given means."""

    shape: Shape
    loglik: float


def fit_negative_binomial(problem: Problem, start: Floats | None) -> Fitted:
    """`problem` has log theta as its second predictor."""
    first = None if start is None else with_best_theta(problem, start)
    is_large = len(problem.y) > FEW_ROWS and is_concave(problem.family)
    attempt = run_newton(problem, first if is_large else None)
    profile, fit = _find_theta(problem, attempt)
    if first is not None and not is_large:
        ahead = run_newton(problem, first)
        profile, fit = _higher_theta(problem, profile, fit, ahead.beta, objective_of(ahead.fit))
    if has_several_peaks(fit[0]):
        point = np.append(fit[1].beta, min(math.log(profile.shape.value), _FIRST_LOG_THETAS[-1]))
        height = 2 * (problem.response.survey["constant"] - profile.loglik)
        for rival in find_rivals(problem, point, height):
            profile, fit = _higher_theta(
                problem, profile, fit, rival, *objectives_at(problem, rival[None])
            )
    return _report(profile, fit, attempt.fit.take_checksum())


def _higher_theta(
    problem: Problem, profile: _Profile, fit: _Fit, point: Floats, objective: float
) -> tuple[_Profile, _Fit]:
    """The peak above a point of the coefficients and log theta, if that is higher already."""
    if problem.response.survey["constant"] - objective / 2 > profile.loglik + 1e-7:
        theta = math.exp(min(point[-1], LOG_THETAS[-1]))
        with suppress(ConvergenceError):
            other = _take_turns(problem, theta, _best_theta, _fit_at(problem, theta, point[:-1]))
            if other[0].loglik > profile.loglik:
                return other
    return profile, fit


def poisson_may_win(n_rows: int, survey: Any, joint: Estimate, draw: Callable[[], Problem]) -> bool:
    """It can where it fits large counts closely, to which a small theta gives a wide spread.

    On many rows a sample, which `draw` gives, tells whether its fit is worth the time.
    """
    if n_rows <= FEW_ROWS:
        return True
    if survey["y_square"] < 5 * math.exp(joint.beta[-1]) * survey["y"]:
        return False
    sample = draw()
    poisson = prepare_fit(_at_shape(sample, math.inf), patient=True)
    poisson.approach(joint.beta[:-1], 0.01 * sample.response.survey["weight"])
    return not objective_of(poisson) > 1.25 * objectives_at(sample, joint.beta[None])[0]


def _find_theta(problem: Problem, attempt: Attempt) -> tuple[_Profile, _Fit]:
    """Go on from a run on the coefficients and log theta together."""
    regular, poisson = problem, None
    joint, survey = attempt.interior_estimate, problem.response.survey
    if not joint or poisson_may_win(len(problem.y), survey, joint, lambda: take_sample(problem)):
        poisson = _fit_at(problem, math.inf, None)
    if poisson and (poisson[1].aliasing or poisson[1].limit) and not poisson[1].on_boundary:
        regular = _regular_part(problem, poisson[1])
        attempt = run_newton(regular) if regular.y.any() else attempt
    joint = attempt.interior_estimate
    # The Poisson fit can be a second, higher peak.
    if not joint or (poisson and joint_loglik(*poisson) > joint_loglik(regular, joint)):
        first = poisson or _fit_at(problem, math.inf, None)
        return _take_turns(problem, math.inf, _best_theta, first)
    profile = _read_theta(regular, attempt)
    fixed = _at_shape(problem, profile.shape.value)
    estimate = stand_at(fixed, joint.beta[:-1]) if regular is problem else None
    estimate = estimate or _fit_at(problem, profile.shape.value, None)[1]
    estimate.n_iterations += joint.n_iterations
    return profile, (fixed, estimate)


def _regular_part(problem: Problem, estimate: Estimate) -> Problem:
    """Without aliased columns and separated rows, which are the same at every theta."""
    is_fitted = estimate.root.any(axis=1) | (estimate.own > 0)
    regular = problem.with_matrix(problem.matrix.select(is_fitted))
    if not estimate.limit:
        return regular
    return regular.take(np.flatnonzero(~estimate.limit.leaves_open(problem.matrix)))


def fit_tweedie(problem: Problem, start: Floats | None) -> Fitted:
    """`problem` has the log dispersion and the power as its second and third predictors."""
    if not problem.y.any():
        raise DataError("the response is zero in every row, so the power cannot be estimated")
    fitted = _fit_from_power(problem, 1.5, start)
    assert fitted.shape
    if len(problem.y) <= _ROWS_FOR_PEAKS and fitted.shape.value < 1.3:
        for power in _LOW_POWERS:
            with suppress(ConvergenceError):
                other = _fit_from_power(problem, power, start)
                fitted = max(fitted, other, key=lambda fit: round(fit.loglik or 0, 8))
    return fitted


def _fit_from_power(problem: Problem, power: float, start: Floats | None) -> Fitted:
    known: list[Floats] = []
    first = _fit_at(problem, power, start)
    last = _take_turns(problem, power, lambda held, _: _best_power(held, power, known), first)
    return _report(*last, take_checksum(problem))


def tweedie_loglik(y: Floats, weights: Floats | None, power: float, deviance: float) -> float:
    """At R's dispersion, the deviance over the total weight."""
    if not deviance:
        return math.inf
    weights = np.ones(len(y)) if weights is None else weights
    total, positive = weights.sum(), y > 0
    eta = np.log(y[positive])
    etas = [eta, np.full_like(eta, math.log(deviance / total)), np.full_like(eta, power)]
    remainders = compiled.TweedieLikelihood(1, 2).row_terms(y[positive], etas)[1]
    return float(-(total + (weights[positive] * remainders).sum()) / 2)


def split_theta(estimate: Estimate) -> tuple[Estimate, Shape]:
    """For a joint estimate whose last coefficient is log theta."""
    theta = math.exp(estimate.beta[-1])
    std_error = theta * float(np.linalg.norm(estimate.root[-1]))
    shape = Shape(theta, std_error, root=tuple(estimate.root[-1].tolist()))
    return estimate.of_columns(slice(-1)), shape


def _at_shape(problem: Problem, shape: float) -> Problem:
    return problem.with_predictors(problem.predictors[:1], problem.family.with_shape(shape))


def _fit_at(problem: Problem, shape: float, start: Floats | None) -> _Fit:
    fixed = _at_shape(problem, shape)
    if start is not None and not is_concave(fixed.family):
        with suppress(ConvergenceError):
            return fixed, solve_from(fixed, start)
    return fixed, fit_one_peak(fixed, start, math.inf)[0]


def _report(profile: _Profile, fit: _Fit, checksum: int) -> Fitted:
    fixed, estimate = fit
    return Fitted(estimate, find_null_deviance(fixed), checksum, profile.loglik, profile.shape)


def _take_turns(
    problem: Problem,
    shape: float,
    find_shape: Callable[[Problem, float], _Profile],
    fit: _Fit,
) -> tuple[_Profile, _Fit]:
    """`fit` is at the first shape. `find_shape` gets the held means and the last shape."""
    change = math.inf
    for turn in range(_MOST_TURNS):
        fixed, estimate = fit
        profile = find_shape(_hold_means(problem, fixed.family, estimate), shape)
        last_change = change
        change = (
            0
            if profile.shape.value == shape
            else abs(math.log(profile.shape.value) - math.log(shape))
        )
        # A shape that the data hardly determines is found with some noise.
        if change < 1e-10 or last_change <= change < 1e-6:
            estimate.n_iterations += turn
            return profile, fit
        shape = profile.shape.value
        fit = _fit_at(problem, shape, estimate.beta)
    raise ConvergenceError(f"the shape of {problem.family} did not settle; give it a value")


def _hold_means(problem: Problem, family: Family, estimate: Estimate) -> Problem:
    """The problem of the shape alone. A row whose mean is 0 says nothing about it."""
    eta = linear_predictor(estimate.of_training_rows(), family, problem.matrix, problem.offset)
    held = problem.with_predictors([Predictor.held(len(eta), eta), *problem.others])
    informative = family.link.inverse(eta) > 0
    return held if informative.all() else held.take(np.flatnonzero(informative))


def _read_theta(problem: Problem, attempt: Attempt) -> _Profile:
    assert attempt.estimate
    theta = math.exp(attempt.estimate.beta[-1])
    std_error = theta / math.sqrt(attempt.fit.curvatures[-1])  # at fixed means, as in R
    return _Profile(Shape(theta, std_error), joint_loglik(problem, attempt.estimate))


def objectives_at(held: Problem, points: Floats) -> Floats:
    fit, objectives = prepare_fit(held), []
    for point in points:
        fit.evaluate(point)
        objectives.append(objective_of(fit))
    return np.array(objectives)


def with_best_theta(problem: Problem, start: Floats) -> Floats:
    """The given coefficients, and the log theta that suits them."""
    points = np.array([[*start, log_theta] for log_theta in _FIRST_LOG_THETAS])
    objectives = np.nan_to_num(objectives_at(take_sample(problem), points), nan=np.inf)
    best: Floats = points[objectives.argmin()]
    return best


def _best_of(held: Problem, points: Floats) -> tuple[Floats, float]:
    """The likeliest row of `points`, and its objective."""
    objectives = objectives_at(held, points)
    return points[np.nanargmin(objectives)], float(np.nanmin(objectives))


def _best_theta(held: Problem, last: float) -> _Profile:
    if not len(held.y):
        return _Profile(Shape(math.inf, at_edge=True), 0.0)
    is_large = len(held.y) > FEW_ROWS
    if is_large and last < math.inf:
        attempt = run_newton(held, np.log([last]))
        if attempt.estimate:
            return _read_theta(held, attempt)
    assert held.offset is not None
    deviance = _at_shape(held, math.inf).row_term("deviance", held.offset).sum()
    best = _Profile(Shape(math.inf, at_edge=True), held.response.survey["constant"] - deviance / 2)
    start, objective = _best_of(held, LOG_THETAS[:: 3 if is_large else 1, None])
    if objective < deviance * (1 - 1e-12):
        attempt = run_newton(held, start, patient=True)
        if attempt.estimate:
            return _read_theta(held, attempt)
        if objective < deviance * (1 - 1e-9):
            raise ConvergenceError("theta has no estimate; give it a value")
    return best


def _best_power(held: Problem, first: float, known: list[Floats]) -> _Profile:
    """`known` keeps the last log dispersion and power, to start from."""
    assert held.offset is not None
    n_rows = len(held.y)
    if not known:
        deviance = _at_shape(held, first).row_term("deviance", held.offset).sum()
        if not deviance > 1e-20 * held.response.survey["weight"] * (held.y ** (2.0 - first)).mean():
            raise DataError("the model fits exactly, so the power cannot be estimated; give it")
        start = np.array([math.log(deviance / held.response.survey["weight"]), first])
        if first in _LOW_POWERS:  # where the peaks lie close together in the dispersion
            start = _best_of(held, start + np.linspace([-1, 0], [1, 0], 81))[0]
        known.append(start)
    attempt = run_newton(held, known[0])
    if attempt.status != "converged" and _POWERS[0] < attempt.beta[1] < _POWERS[1]:
        attempt = run_newton(held, attempt.beta, patient=True)
    power = float(np.clip(attempt.beta[1], *_POWERS))
    at_edge = power in _POWERS
    if at_edge:
        held = held.with_predictors([*held.predictors[:2], Predictor.held(n_rows, power)])
        attempt = run_newton(held, attempt.beta[:1], patient=True)
    if not attempt.estimate:
        raise ConvergenceError(
            f"the Tweedie power cannot be estimated from {np.count_nonzero(held.y):,} positive "
            "responses; give it a value"
        )
    known[0] = np.array([attempt.beta[0], power])
    return _Profile(Shape(power, at_edge=at_edge), joint_loglik(held, attempt.estimate))
