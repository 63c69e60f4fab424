"""Residuals, leverage and Cook's distance. With frequency weights, each is that of one copy."""

import math
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import digamma, polygamma

from glmfast.arrays import Floats, FloatSeries
from glmfast.design.products import multiplier
from glmfast.errors import DataError, require_choice
from glmfast.families import Beta, Gaussian, Hurdle, JointFamily, Multinomial, ZeroInflated
from glmfast.fitting.problem import Problem, Settings
from glmfast.fitting.solve import fit_model
from glmfast.inference.training import Training, require_interior, training_of
from glmfast.kernel.threads import thread_pool
from glmfast.results.record import FitRecord
lazy from glmfast.inference.responses import quantile_residuals

KINDS = ("deviance", "response", "pearson", "working", "standardized", "quantile")
_FULL_LEVERAGE = 1 - 1e-10


def residuals(fit: FitRecord, kind: str, rng: Any) -> Any:
    require_choice("kind", kind, KINDS)
    data = training_of(fit)
    values = find_residuals(fit, data, kind, rng)
    if isinstance(data.family, Multinomial) and values.ndim == 2:
        return pd.DataFrame(values, data.rows.table.row_labels(), list(data.family.classes))
    return data.series(values, kind)


def leverage(fit: FitRecord) -> FloatSeries:
    data = training_of(fit)
    return data.series(find_leverage(fit, data), "leverage")


def cooks_distance(fit: FitRecord) -> FloatSeries:
    data = training_of(fit)
    return data.series(find_distances(fit, data, find_leverage(fit, data)), "cooks_distance")


def find_residuals(fit: FitRecord, data: Training, kind: str, rng: Any = None) -> Floats:
    if kind == "quantile":
        return quantile_residuals(fit, data, rng)
    if kind == "standardized":
        room = room_left(find_leverage(fit, data))
        raw = _beta_scores(data) if isinstance(data.family, Beta) else _deviance(data)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(raw / np.sqrt(residual_scale(fit) * room))
    finders = {"deviance": _deviance, "pearson": pearson, "working": _working}
    return finders.get(kind, response_residuals)(data)


def find_distances(fit: FitRecord, data: Training, leverages: Floats) -> Floats:
    """Cook's."""
    rank = fit.estimate.of_columns(slice(data.rows.predictors[0].matrix.n_columns)).rank
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.square(pearson(data) / room_left(leverages))
        return np.asarray(squares * leverages / (residual_scale(fit) * rank))


def residual_scale(fit: FitRecord) -> float:
    """The dispersion, which in a weighted sample is at the scale of the weights."""
    return fit.dispersion if fit.family.estimates_dispersion else fit.figures.mean_weight or 1.0


def room_left(leverages: Floats) -> Floats:
    """1 - leverage, or NaN for a row that has a coefficient to itself."""
    return np.where(leverages < _FULL_LEVERAGE, 1 - leverages, np.nan)


def find_leverage(fit: FitRecord, data: Training) -> Floats:
    """NaN for a separated row."""
    family, estimate, matrix = data.family, fit.estimate, data.rows.predictors[0].matrix
    if isinstance(family, JointFamily) and not isinstance(family, Beta):
        raise DataError(
            f"a {family.name} model has no single hat matrix, so no leverage, Cook's distance or "
            "standardized residuals; look at its Pearson or quantile residuals"
        )
    require_interior(fit, "leverage")
    with thread_pool() as pool:
        if isinstance(family, Beta):
            slopes = family.link.derivative(data.etas[0])
            weights = data.weights * np.exp(data.etas[1]) * _logit_moments(data)[1] * slopes**2
            total = weights * data.frequencies
            least_squares = Problem(matrix, Gaussian(), data.y, total, None, None, Settings(pool))
            estimate = fit_model(least_squares, None, math.inf)[0]
        else:
            weights = np.where(np.isfinite(data.etas[0]), data.term("expected"), np.nan)
        variances: Floats = multiplier(matrix, pool).variances(estimate.root, estimate.own)
    return np.asarray(np.minimum(weights * variances, 1))


def pearson(data: Training) -> Floats:
    family, mu = data.family, data.means()
    if isinstance(family, Multinomial):
        variance = mu * (1 - mu) / data.weights[:, None]
    elif isinstance(family, Beta):
        variance = mu * (1 - mu) / (1 + np.exp(data.etas[1])) / data.weights
    elif isinstance(family, ZeroInflated | Hurdle):
        count = np.exp(data.etas[0]) * (1 + 1 / (family.shape or math.inf))
        variance = mu * np.maximum(1 + count - mu, 0) / data.weights
    else:
        return _signed_root(data, data.term("pearson"))
    gaps = response_residuals(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gaps == 0, 0, gaps / np.sqrt(variance))


def response_residuals(data: Training) -> Floats:
    return data.observed() - data.means()


def _working(data: Training) -> Floats:
    if isinstance(data.family, JointFamily):
        raise DataError(f"a {data.family.name} model has no working residuals")
    eta = data.etas[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(
            np.isinf(eta), np.nan, response_residuals(data) / data.family.link.derivative(eta)
        )


def _deviance(data: Training) -> Floats:
    family = data.family
    if isinstance(family, Multinomial):
        chances = (data.observed() * data.means()).sum(axis=1)
        return np.asarray(np.sqrt(abs(2 * data.weights * np.log(chances))))
    if isinstance(family, ZeroInflated | Hurdle):
        logs = family.log_probability(data.y, data.etas)
        return _signed_root(data, -2 * data.weights * logs)
    if isinstance(family, Beta):
        fitted, at_y = (
            family.likelihood().row_terms(data.y, [eta, data.etas[1]])[:2].sum(axis=0)
            for eta in (data.etas[0], family.link(data.y))
        )
        return _signed_root(data, data.weights * (fitted - at_y))
    return _signed_root(data, np.maximum(data.term("deviance"), 0))  # a user's may be negative


def _signed_root(data: Training, squares: Floats) -> Floats:
    gaps = response_residuals(data)
    roots = abs(squares)
    np.copysign(np.sqrt(roots, out=roots), gaps, out=roots)
    roots[(gaps == 0) & ~np.isfinite(roots)] = 0  # at a limit or a bound
    return roots


def _logit_moments(data: Training) -> tuple[Floats, Floats]:
    """The mean and variance of the logit of a beta response."""
    mu, precision = data.means(), np.exp(data.etas[1])
    a, b = mu * precision, (1 - mu) * precision
    return digamma(a) - digamma(b), polygamma(1, a) + polygamma(1, b)


def _beta_scores(data: Training) -> Floats:
    mean, variance = _logit_moments(data)
    return np.asarray((np.log(data.y / (1 - data.y)) - mean) * np.sqrt(data.weights / variance))
