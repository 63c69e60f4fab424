"""Every family and link, with seeded data and textbook NumPy mathematics that is not glmfast's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmfast as gf


@dataclass(frozen=True)
class Link:
    of_mean: Callable
    mean: Callable
    slope: Callable


@dataclass(frozen=True)
class Distribution:
    """`means` is a range in which the maximum is interior under every link."""

    variance: Callable
    unit_deviance: Callable
    draw: Callable
    means: tuple[float, float]


def cauchy_quantile(p):
    """SciPy's loses the tails in version 1.13."""
    return np.sign(p - 0.5) / np.tan(np.pi * np.minimum(p, 1 - p))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": Link(np.log, np.exp, np.exp),
    "sqrt": Link(np.sqrt, np.square, lambda eta: 2 * eta),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -(eta**-2)),
    "negative_inverse": Link(lambda mu: -1 / mu, lambda eta: -1 / eta, lambda eta: eta**-2),
    "inverse_squared": Link(lambda mu: mu**-2, lambda eta: eta**-0.5, lambda eta: -(eta**-1.5) / 2),
    "logit": Link(special.logit, special.expit, stats.logistic.pdf),
    "probit": Link(special.ndtri, special.ndtr, stats.norm.pdf),
    "cloglog": Link(stats.gumbel_l.ppf, stats.gumbel_l.cdf, stats.gumbel_l.pdf),
    "cauchit": Link(cauchy_quantile, stats.cauchy.cdf, stats.cauchy.pdf),
}

NORMAL = Distribution(
    np.ones_like, lambda y, mu: (y - mu) ** 2, lambda rng, mu: rng.normal(mu, 0.5), (3.0, 6.0)
)
BERNOULLI = Distribution(
    lambda mu: mu * (1 - mu),
    lambda y, mu: 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu)),
    lambda rng, mu: rng.binomial(1, mu),
    (0.25, 0.55),
)
POISSON = Distribution(
    lambda mu: mu,
    lambda y, mu: 2 * special.kl_div(y, mu),
    lambda rng, mu: rng.poisson(mu),
    (3.0, 8.0),
)
GAMMA = Distribution(
    np.square,
    lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)),
    lambda rng, mu: rng.gamma(5, mu / 5),
    (2.0, 4.0),
)
WALD = Distribution(
    lambda mu: mu**3,
    lambda y, mu: (y - mu) ** 2 / (y * mu**2),
    lambda rng, mu: rng.wald(mu, 30),
    (2.0, 3.0),
)
THETA = 4.0
NEGATIVE_BINOMIAL = Distribution(
    lambda mu: mu + mu**2 / THETA,
    lambda y, mu: 2 * (special.rel_entr(y, mu) - special.rel_entr(y + THETA, mu + THETA)),
    lambda rng, mu: rng.negative_binomial(THETA, THETA / (THETA + mu)),
    (3.0, 8.0),
)
TWEEDIE = Distribution(  # of power 1.5
    lambda mu: mu**1.5,
    lambda y, mu: 4 * (np.sqrt(y) - np.sqrt(mu)) ** 2 / np.sqrt(mu),
    lambda rng, mu: rng.gamma(rng.poisson(2 * np.sqrt(mu)), np.sqrt(mu) / 2),
    (1.0, 4.0),
)


@dataclass(frozen=True)
class Model:
    family: gf.Family
    distribution: Distribution
    has_dispersion: bool

    def __str__(self):
        return f"{self.family.name}-{self.family.link}"

    @property
    def link(self):
        return LINKS[self.family.link]

    def predictor(self, signal):
        """Maps signals from -1 to 1 onto the distribution's range of means."""
        low, high = self.link.of_mean(np.array(self.distribution.means))
        return (low + high) / 2 + (high - low) / 2 * signal

    def draw(self, rng, signal):
        return self.distribution.draw(rng, self.link.mean(self.predictor(signal))).astype(float)

    def response(self, X, seed=0):
        """Follows a random combination of the columns."""
        rng = np.random.default_rng([seed, 1])
        signal = X @ rng.normal(size=X.shape[1])
        signal -= signal.mean()
        return self.draw(rng, signal / (abs(signal).max() or 1))

    def data(self, n=400, seed=0):
        """y follows x, z, the factors a and b and the offset o; w and copies are weights."""
        rng = np.random.default_rng(seed)
        x, z, shift = rng.uniform(-1, 1, (3, n))
        a, b = rng.integers(3, size=n), rng.integers(4, size=n)
        signal = 0.4 * x - 0.2 * z + 0.2 * (a - 1) + 0.1 * (b == 2) + 0.1 * shift
        columns = {
            "y": self.draw(rng, signal),
            "x": x,
            "z": z,
            "a": np.array(["p", "q", "r"])[a],
            "b": np.array(["k", "l", "m", "n"])[b],
            "o": self.predictor(0.1 * shift) - self.predictor(0),
            "w": rng.uniform(0.5, 2, n),
            "copies": rng.integers(1, 4, n),
        }
        return pd.DataFrame(columns)

    def fit(self, *arguments, **options):
        return gf.glm(*arguments, family=self.family, **options)


MODELS = [
    Model(family(link), distribution, has_dispersion)
    for family, distribution, has_dispersion in [
        (gf.Gaussian, NORMAL, True),
        (gf.Binomial, BERNOULLI, False),
        (gf.QuasiBinomial, BERNOULLI, True),
        (gf.Poisson, POISSON, False),
        (gf.QuasiPoisson, POISSON, True),
        (gf.Gamma, GAMMA, True),
        (gf.Exponential, GAMMA, False),
        (gf.InverseGaussian, WALD, True),
    ]
    for link in family.links
] + [
    *(
        Model(gf.NegativeBinomial(link, THETA), NEGATIVE_BINOMIAL, False)
        for link in gf.NegativeBinomial.links
    ),
    Model(gf.Tweedie(power=1.5), TWEEDIE, True),
]
BY_NAME = {str(model): model for model in MODELS}

every_model = pytest.mark.parametrize("model", MODELS, ids=str)


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def indicators(factor):
    """A column for each level, in sorted order."""
    levels, codes = np.unique(np.asarray(factor).tolist(), return_inverse=True)
    return np.eye(len(levels))[codes]


def dummies(factor):
    return indicators(factor)[:, 1:]


def assert_is_maximum(fit, model, X, y, weights=1.0, offset=0.0):
    """Checks a fit against the estimating equations on the explicit model matrix X."""
    y, weights, offset = map(np.asarray, (y, weights, offset))
    eta = X @ fit.params.to_numpy() + offset
    mu, slope = model.link.mean(eta), model.link.slope(eta)
    precision = weights / model.distribution.variance(mu)
    df = len(y) - X.shape[1]
    dispersion = np.sum(precision * (y - mu) ** 2) / df if model.has_dispersion else 1
    inverse = np.linalg.inv(X.T @ (X * (precision * slope**2)[:, None]))
    errors = np.sqrt(dispersion * inverse.diagonal())
    scoring_step = inverse @ (X.T @ (precision * slope * (y - mu)))
    assert_allclose(scoring_step / errors, 0, atol=1e-6, equal_nan=False)
    assert_allclose(fit.std_errors, errors, rtol=1e-6)
    assert_allclose((fit.cov - dispersion * inverse) / np.outer(errors, errors), 0, atol=1e-6)
    assert_allclose(fit.dispersion, dispersion, rtol=1e-6)
    deviance = np.sum(weights * model.distribution.unit_deviance(y, mu))
    assert_allclose(fit.deviance, deviance, rtol=1e-10)
    assert_allclose(fit.fitted, mu, rtol=1e-10)
    assert fit.df_resid == df


SCALARS = ("deviance", "null_deviance", "dispersion", "loglik", "aic", "bic", "nobs", "df_resid")


def assert_same_fit(fit, expected, scalars=SCALARS):
    errors = expected.std_errors.to_numpy()
    gaps = (fit.params.to_numpy() - expected.params.to_numpy()) / errors
    assert_allclose(gaps, 0, atol=1e-7)
    if "dispersion" in scalars:
        assert_allclose(fit.std_errors, errors, rtol=1e-7)
    for name in scalars:
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-8, err_msg=name)
