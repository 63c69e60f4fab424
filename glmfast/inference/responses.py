"""The fitted distribution of each row's response: quantile residuals and simulation."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import stats

from glmfast.arrays import Array, Floats, require_size
from glmfast.errors import DataError
from glmfast.families import Beta, Family, Hurdle, Link, Multinomial, ZeroInflated, laws
from glmfast.inference.training import Training, training_of
from glmfast.inference.weights import count_fractional_weights
from glmfast.results.rates import count_broken_rates
from glmfast.results.record import FitRecord

_FAR_TAIL = 1e-3  # under it, an upper tail as 1 less the lower one would have too few digits


def quantile_residuals(fit: FitRecord, data: Training, rng: Any) -> Floats:
    """Each is taken from its smaller tail, so that an outlier keeps its digits."""
    if isinstance(data.family, Multinomial):
        raise DataError("unordered classes have no quantile residuals; use kind='response'")
    lower, upper = _tails(fit, data, _generator(rng).random(len(data.y)))
    return np.asarray(np.copysign(special.ndtri(np.minimum(lower, upper)), lower - upper))


def simulate(fit: FitRecord, n: int, rng: Any) -> pd.DataFrame:
    if not (isinstance(n, Integral) and n >= 1):
        raise DataError(f"n must be a whole number of at least 1, not {n!r}")
    data, rng = training_of(fit), _generator(rng)
    index = data.rows.table.row_labels()
    require_size(
        int(n) * fit.nobs, f"simulating {fit.nobs:,} rows {n:,} times", "draw fewer at a time"
    )
    if data.rows.frequencies is not None:
        copies = np.arange(len(index)).repeat(data.rows.frequencies.round().astype(np.intp))
        data, index = _repeated(data, copies), index[copies]
    draws = _draw(fit, data, (n, len(index)), rng)
    return pd.DataFrame(draws.T, index, pd.RangeIndex(n, name="draw"), copy=False)


def _generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise DataError(f"rng must be a seed of 0 or more, or a Generator, not {rng!r}") from None


def _repeated(data: Training, copies: Array) -> Training:
    rows = data.rows
    weights, trials = (None if v is None else v[copies] for v in (rows.weights, rows.trials))
    rows = replace(rows, y=rows.y[copies], weights=weights, trials=trials, frequencies=None)
    return replace(data, rows=rows, etas=[eta[copies] for eta in data.etas])


def _tails(fit: FitRecord, data: Training, share: Floats) -> tuple[Floats, Floats]:
    """P(Y < y) with the given share of P(Y = y), and P(Y > y) with the rest of it."""
    family, y = data.family, data.y
    if family.rows == "tweedie":
        below, mass, above = _tweedie_tails(y, *_compound(fit, data))
        return below + share * mass, above + (1 - share) * mass
    law = _law(fit, data)
    if law.is_discrete:
        trials = _trials(data)
        y = _whole(y if trials is None else y * trials, "counts")
    if isinstance(family, ZeroInflated | Hurdle):
        counted = np.nan_to_num(family.counted_share([_count_predictor(data), data.etas[1]]))
        zero = np.exp(family.log_probability(np.zeros(len(y)), data.etas))
        of_positive = np.maximum(_lower_tail(law, y, share) - law.cdf(np.zeros(len(y))), 0)
        return (
            np.where(y > 0, zero + counted * of_positive, share * zero),
            np.where(
                y > 0,
                counted * _upper_tail(law, y, share),
                counted * law.sf(y) + (1 - share) * zero,
            ),
        )
    lower = _lower_tail(law, y, share)
    upper = 1 - lower
    far = np.flatnonzero(upper < _FAR_TAIL)
    upper[far] = _upper_tail(law.take(far), y[far], share[far])
    return lower, upper


def _lower_tail(law: laws.Law, y: Floats, share: Floats) -> Floats:
    if not law.is_discrete:
        return law.cdf(y)
    below: Floats = (y > 0) * law.cdf(np.maximum(y - 1, 0))
    return share * law.cdf(y) + (1 - share) * below


def _upper_tail(law: laws.Law, y: Floats, share: Floats) -> Floats:
    if not law.is_discrete:
        return law.sf(y)
    from_y: Floats = np.where(y > 0, law.sf(np.maximum(y - 1, 0)), 1)
    return share * law.sf(y) + (1 - share) * from_y


def _draw(fit: FitRecord, data: Training, size: tuple[int, int], rng: Any) -> Any:
    family = data.family
    if isinstance(family, Multinomial):
        uniform, codes = rng.random(size), np.zeros(size, np.intp)
        for edge in family.mean(data.etas).cumsum(axis=1).T[:-1]:
            codes += uniform >= edge
        return pd.Index(family.classes).to_numpy()[codes]
    if family.rows == "tweedie":
        rate, shape, scale = _compound(fit, data)
        return rng.gamma(shape * rng.poisson(rate, size), scale)
    draws = _law(fit, data).draw(rng, size)
    if isinstance(family, ZeroInflated):
        return draws * (rng.random(size) >= Link.LOGIT.inverse(data.etas[1]))
    if isinstance(family, Hurdle):
        crossed = rng.random(size) < Link.LOGIT.inverse(data.etas[1])
        again = np.nonzero(crossed & (draws == 0))
        draws[again] = _draw_positive(family.count, _count_predictor(data)[again[1]], rng)
        return draws * crossed
    trials = _trials(data)
    return draws if trials is None else draws / trials


def _draw_positive(family: Family, eta: Floats, rng: Any) -> Floats:
    """Counts, given that they are not zero."""
    mu, theta = np.exp(eta), family.shape
    counts = stats.nbinom(theta, theta / (theta + mu)) if theta else stats.poisson(mu)
    tails = np.maximum((1 - rng.random(len(eta))) * counts.sf(0), 1e-15)
    return np.asarray(np.maximum(counts.isf(tails), 1))


def _law(fit: FitRecord, data: Training) -> laws.Law:
    """For a family with extra zeros, that of its counts."""
    family, eta = data.family, data.etas[0]
    if family.estimates_dispersion and np.isnan(fit.loglik):
        raise DataError(
            f"the {family.name} family has a mean and a variance, but no distribution to draw "
            "from or to take quantiles of"
        )
    if isinstance(family, ZeroInflated | Hurdle):
        return _counts(family.count, _count_predictor(data))
    if family.is_count:
        exposures = _trials(data)
        return (
            _counts(family, eta)
            if exposures is None
            else laws.poisson(family.link.inverse(eta) * exposures)
        )
    mu = family.link.inverse(eta)
    if isinstance(family, Beta):
        return laws.beta(mu, np.exp(data.etas[1]))
    if family.rows == "binomial":
        trials = _trials(data)
        return laws.bernoulli(mu) if trials is None else laws.binomial(mu, trials)
    return family.law(mu, _dispersions(fit, data))


def _count_predictor(data: Training) -> Floats:
    """A row that is surely zero can leave it open, or send it to either infinity."""
    return np.clip(np.nan_to_num(data.etas[0]), -25, 25)


def _counts(family: Family, eta: Floats) -> laws.Law:
    return family.law(family.link.inverse(eta), np.ones(len(eta)))


def _dispersions(fit: FitRecord, data: Training) -> Floats:
    if not fit.dispersion > 0:
        raise DataError("the model fits exactly, so the spread of its response is unknown")
    return fit.dispersion / data.weights


def _trials(data: Training) -> Floats | None:
    """What makes counts of the response: a binomial's trials, or the exposures of Poisson rates."""
    rows, trials, y = data.rows, data.rows.trials, data.y
    if trials is not None and data.family.name == "poisson":
        return trials if (y != y.round()).any() and not count_broken_rates(rows) else None
    if trials is None or data.family.rows != "binomial":
        return None
    if not (y * (1 - y)).any() and count_fractional_weights(rows):
        return None  # fractional weights of a binary response are no trials
    trials = _whole(trials, "numbers of trials")
    return trials if trials.max() > 1 else None


def _whole(values: Floats, name: str) -> Floats:
    rounded = values.round()
    if abs(values - rounded).max() > 1e-3:
        raise DataError(f"the {name} are not all whole numbers, so they have no distribution")
    return rounded


def _compound(fit: FitRecord, data: Training) -> tuple[Floats, float, Floats]:
    """A Tweedie amount is a sum of gamma amounts: their Poisson rate, shape and scale."""
    mu, power, spread = np.exp(data.etas[0]), fit.power, _dispersions(fit, data)
    rate = mu ** (2 - power) / (spread * (2 - power))
    return rate, (2 - power) / (power - 1), spread * (power - 1) * mu ** (power - 1)


def _tweedie_tails(
    y: Floats, rate: Floats, shape: float, scale: Floats
) -> tuple[Floats, Floats, Floats]:
    zero, positive = np.exp(-rate), y > 0
    below, above = np.where(positive, zero, 0), np.where(positive, 0, -np.expm1(-rate))
    rows = np.flatnonzero(positive)
    rate, x = rate[rows], y[rows] / scale[rows]
    # The terms are smooth in a large count, so a sum in strides loses nothing.
    stride = np.maximum(1, np.floor(np.sqrt(rate / (1 + shape)) / 4))
    count = np.maximum(1, np.floor(rate - 9 * np.sqrt(rate)))
    last = rate + 9 * np.sqrt(rate) + 12
    while len(rows):
        chance = stride * np.exp(special.xlogy(count, rate) - rate - special.gammaln(count + 1))
        below[rows] += chance * special.gammainc(shape * count, x)
        term = chance * special.gammaincc(shape * count, x)
        above[rows] += term
        going = (count < last) | (term > 1e-12 * above[rows])
        rows, rate, x, stride, last, count = (
            values[going] for values in (rows, rate, x, stride, last, count + stride)
        )
    return below, np.where(positive, 0, zero), above
