"""Checks of a model of counts for overdispersion and for excess zeros."""

import math

import numpy as np
import pandas as pd
lazy from scipy.special import chdtrc, ndtr

from glmfast.arrays import Floats, FloatSeries
from glmfast.design.products import transposed
from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.inference.training import Training, require_interior, training_of
from glmfast.kernel.threads import thread_pool
from glmfast.results.record import FitRecord
lazy from glmfast.fitting.rank import find_basis


def check_overdispersion(fit: FitRecord) -> FloatSeries:
    data = _counts(fit, "check_overdispersion", ("poisson", "negative_binomial", "binomial"))
    family, weights, df = data.family, data.weights, fit.df_resid
    if family.rows == "binomial" and not (data.y * (1 - data.y)).any():
        raise DataError("a binary response cannot be overdispersed; group its rows into counts")
    if df <= 0:
        raise DataError("the model has no residual degrees of freedom")
    is_finite = np.isfinite(data.etas[0])
    eta, counts = np.where(is_finite, data.etas[0], 0), data.frequencies * is_finite
    df -= round((data.frequencies - counts).sum()) - _n_spent_on_limits(fit, data)
    statistic = float(counts @ (weights * family.row_term("pearson", data.y, eta)))
    # The variance function is mu + bend * mu^2.
    bend = -1 if family.rows == "binomial" else 1 / (family.shape or math.inf)
    mu = family.link.inverse(eta)
    with np.errstate(divide="ignore", invalid="ignore"):
        tilt = np.nan_to_num((1 + 2 * bend * mu) / family.variance(mu), posinf=0, neginf=0)
    kurtosis = counts @ ((tilt * (1 + 2 * bend * mu) + 2 * bend) / weights)
    explained = _explained(fit, data, counts * tilt * family.link.derivative(eta))
    variance = 2 * df + (kurtosis - explained) * df / counts.sum()
    scale = variance / (2 * df) if df > 0 else math.nan
    pvalue = chdtrc(df / scale, statistic / scale)
    ratio = statistic / df if df > 0 else math.nan
    return pd.Series({"ratio": ratio, "statistic": statistic, "df": df, "pvalue": pvalue})


def check_zeros(fit: FitRecord) -> FloatSeries:
    data = _counts(fit, "check_zeros", ("poisson", "negative_binomial"))
    if data.rows.weights is not None or fit.family.estimates_dispersion:
        raise DataError(
            "with prior weights or a quasi family a zero has no probability; give exposures as an "
            "offset, and repeated rows as freq_weights"
        )
    family, counts, zeros = data.family, data.frequencies, np.zeros(len(data.y))
    eta = np.maximum(data.etas[0], -340)
    log_chances = -family.row_term("deviance", zeros, eta) / 2
    chances = np.exp(log_chances)
    observed, expected = counts @ (data.y == 0), counts @ chances
    variance = counts @ (chances * -np.expm1(log_chances))
    variance -= _explained(fit, data, counts * chances * family.row_term("score", zeros, eta))
    if (shape := fit.figures.shape) and math.isfinite(shape.std_error):
        mu = family.link.inverse(eta)
        slope = counts @ (chances * (log_chances / fit.theta + mu / (fit.theta + mu)))
        variance -= (slope * shape.std_error) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, statistic = observed / expected, (observed - expected) / np.sqrt(variance)
    figures = {"observed": observed, "expected": expected, "ratio": ratio, "statistic": statistic}
    return pd.Series({**figures, "pvalue": ndtr(-statistic)})


def _counts(fit: FitRecord, function: str, kinds: tuple[str, ...]) -> Training:
    if isinstance(fit.family, JointFamily) or fit.family.rows not in kinds:
        raise DataError(
            f"{function} is for the families {', '.join(kinds)}, not {fit.family.name}; look at "
            "the quantile residuals, or use compare"
        )
    require_interior(fit, "such test")
    return training_of(fit)


def _n_spent_on_limits(fit: FitRecord, data: Training) -> int:
    """The coefficients that only separated rows use. Neither counts in Pearson's statistic."""
    if not fit.estimate.limit:
        return 0
    finite = data.rows.predictors[0].matrix.take(np.flatnonzero(np.isfinite(data.etas[0])))
    with thread_pool() as pool:
        rank = find_basis(finite, pool).matrix.n_columns if finite.n_rows else 0
    return fit.estimate.rank - rank


def _explained(fit: FitRecord, data: Training, covariances: Floats) -> float:
    """The variance that fitting takes from a sum whose terms have these covariances with score."""
    total, estimate = transposed(data.rows.predictors[0].matrix, covariances), fit.estimate
    return float(np.square(total @ estimate.root).sum() + np.square(total) @ estimate.own)
