"""Problems drawn from a seed, of any shape."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from options import Options
from problem import TWEEDIE_POWER, Array, Problem
from scipy import sparse
from scipy.special import expit, ndtr

# From a generator and each linear predictor to a response.
type Draw = Callable[..., Array]


def regression(family: str, draw: Draw, options: Options, predictors: int = 1) -> Problem:
    """Normal columns, neighbours correlated 0.5, and a response drawn from etas of spread 0.5."""
    rng = np.random.default_rng(options.seed)
    X = rng.standard_normal((options.columns, options.rows))
    for j in range(1, options.columns):
        X[j] = 0.5 * X[j - 1] + np.sqrt(0.75) * X[j]
    signals = [rng.standard_normal(options.columns) @ X for _ in range(predictors)]
    y = draw(rng, *(0.3 + 0.5 * signal / signal.std() for signal in signals))
    if family != "multinomial":
        y = y.astype(options.dtype)
    X = X.T.astype(options.dtype, order="C" if options.layout == "c" else "F", copy=False)
    if options.layout != "frame":
        return Problem(family, X, y)
    names = tuple(f"x{j}" for j in range(options.columns))
    frame = pd.DataFrame(X, columns=names).assign(y=y)
    return Problem(family, frame, y, numeric=names)


def logistic(options: Options) -> Problem:
    return regression("binomial", lambda rng, eta: rng.binomial(1, expit(eta)), options)


def probit(options: Options) -> Problem:
    return regression("probit", lambda rng, eta: rng.binomial(1, ndtr(eta)), options)


def gaussian(options: Options) -> Problem:
    return regression("gaussian", lambda rng, eta: rng.normal(eta), options)


def poisson(options: Options) -> Problem:
    return regression("poisson", lambda rng, eta: rng.poisson(np.exp(eta)), options)


def gamma(options: Options) -> Problem:
    return regression("gamma", lambda rng, eta: rng.gamma(2, np.exp(eta) / 2), options)


def negative_binomial(options: Options) -> Problem:
    def draw(rng: np.random.Generator, eta: Array, theta: float = 2) -> Array:
        return rng.negative_binomial(theta, theta / (theta + np.exp(eta)))

    return regression("negative_binomial", draw, options)


def zero_inflated(options: Options) -> Problem:
    """Poisson counts near 3, of which about a third are replaced by zero."""

    def draw(rng: np.random.Generator, count: Array, zero: Array) -> Array:
        return rng.poisson(2 * np.exp(count)) * rng.binomial(1, expit(1 - zero))

    return regression("zero_inflated", draw, options, predictors=2)


def beta(options: Options) -> Problem:
    def draw(rng: np.random.Generator, eta: Array, precision: float = 20) -> Array:
        return rng.beta(precision * expit(eta), precision * expit(-eta))

    return regression("beta", draw, options)


def multinomial(options: Options) -> Problem:
    """Five classes. The largest of eta plus Gumbel noise has the softmax's probabilities."""

    def draw(rng: np.random.Generator, *etas: Array) -> Array:
        return rng.gumbel([np.zeros(options.rows), *etas]).argmax(axis=0)

    return regression("multinomial", draw, options, predictors=4)


def tweedie(options: Options) -> Problem:
    """A Poisson number of gamma amounts; about a third of the sums are zero."""

    def draw(rng: np.random.Generator, eta: Array, dispersion: float = 2) -> Array:
        mu, power = np.exp(eta), TWEEDIE_POWER
        rate, shape = mu ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
        return rng.gamma(shape * rng.poisson(rate), mu / (rate * shape))

    return regression("tweedie", draw, options)


def small(options: Options) -> Problem:
    return poisson(replace(options, layout="frame"))


def many(options: Options, responses: int = 3000) -> Problem:
    """Poisson responses on one design, each with its own level and slopes."""
    rng = np.random.default_rng(options.seed)
    X = rng.standard_normal((options.rows, options.columns))
    eta = rng.normal(2, 1, responses) + X @ rng.normal(0, 0.2, (options.columns, responses))
    return Problem("poisson", X, rng.poisson(np.exp(eta)).astype(float))


def sparse_logistic(options: Options, per_row: int = 10) -> Problem:
    """A CSR matrix of positive values, like word frequencies: column j has a share of 1/sqrt(j)."""
    rng, size = np.random.default_rng(options.seed), options.rows * per_row
    shares = np.arange(1, options.columns + 1) ** -0.5
    columns = rng.choice(options.columns, size, p=shares / shares.sum()).astype(np.int32)
    rows = np.arange(size, dtype=np.int32) // per_row
    values = rng.exponential(size=size).astype(options.dtype)
    X = sparse.csr_array((values, (rows, columns)), shape=(options.rows, options.columns))
    signal = X @ rng.standard_normal(options.columns)
    y = rng.binomial(1, expit(0.3 + 0.5 * signal / signal.std()))
    return Problem("binomial", X, y.astype(options.dtype))


def factors(options: Options, most_weeks: int = 100) -> Problem:
    """Counts by a slope and two crossed factors, of `columns` levels and up to `most_weeks`."""
    rng = np.random.default_rng(options.seed)
    frame = pd.DataFrame({"x": rng.standard_normal(options.rows)})
    eta = 0.3 + 0.2 * frame["x"].to_numpy()
    levels = {"site": options.columns, "week": np.clip(options.columns // 20, 2, most_weeks)}
    for name, count in levels.items():
        frame[name], effect = _random_factor(rng, options.rows, np.ones(count))
        eta += effect
    frame["y"] = rng.poisson(np.exp(eta))
    frame = options.store_factors(frame, tuple(levels))
    return Problem("poisson", frame, frame["y"].to_numpy(), numeric=("x",), factors=tuple(levels))


def large_factors(options: Options) -> Problem:
    return factors(options, most_weeks=options.columns)


POLICY_LEVELS = {
    "Area": 6,
    "VehBrand": 11,
    "VehGas": 2,
    "Region": 22,
    "VehPower": 12,
    "VehAge": 3,
    "DrivAge": 7,
}


def policies(options: Options) -> pd.DataFrame:
    """A frame of the shape of freMTPL2freq."""
    rng, rows = np.random.default_rng(options.seed), options.rows
    frame = pd.DataFrame(
        {
            "Exposure": rng.uniform(0.01, 1.2, rows).clip(max=1),
            "BonusMalus": 50 + rng.gamma(0.4, 25, rows).astype(int),
            "LogDensity": rng.normal(6, 1.9, rows),
        }
    )
    eta = -4 + 0.02 * frame["BonusMalus"] + 0.04 * frame["LogDensity"]
    for name, count in POLICY_LEVELS.items():
        frame[name], effect = _random_factor(rng, rows, 1 / np.arange(1, count + 1))
        eta += effect
    return frame.assign(ClaimNb=rng.poisson(frame["Exposure"] * np.exp(eta)))


def _random_factor(
    rng: np.random.Generator, rows: int, shares: Array
) -> tuple[pd.Categorical, Array]:
    """A factor whose levels have these relative shares, and its effect on each row's eta."""
    codes = rng.choice(len(shares), rows, p=shares / shares.sum())
    labels = [f"L{level}" for level in range(len(shares))]
    return pd.Categorical.from_codes(codes, labels), rng.normal(0, 0.2, len(shares))[codes]
