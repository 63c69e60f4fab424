"""The models with several parts or an estimated shape, with densities that are not glmfast's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from models import LINKS
from scipy import special, stats

import glmfast as gf


def log_count(y, eta, log_theta=None):
    mu = np.exp(eta)
    if log_theta is None:
        return stats.poisson.logpmf(y, mu)
    theta = np.exp(log_theta)
    return stats.nbinom.logpmf(y, theta, theta / (theta + mu))


def log_inflated(y, eta, gamma, *log_theta):
    count = log_count(y, eta, *log_theta) + special.log_expit(-gamma)
    return np.where(y > 0, count, np.logaddexp(count, special.log_expit(gamma)))


def log_hurdle(y, eta, gamma, *log_theta):
    count = log_count(y, eta, *log_theta) - np.log(-np.expm1(log_count(0, eta, *log_theta)))
    return np.where(y > 0, count + special.log_expit(gamma), special.log_expit(-gamma))


def log_beta(link):
    def log_density(y, eta, log_precision):
        mu, precision = LINKS[link].mean(eta), np.exp(log_precision)
        return stats.beta.logpdf(y, mu * precision, (1 - mu) * precision)

    return log_density


def log_class(y, *etas):
    return special.log_softmax([0 * etas[0], *etas], axis=0)[y.astype(int), np.arange(len(y))]


def log_tweedie(y, eta, log_dispersion, power):
    """A Poisson number of gamma values, summed over that number."""
    rate = np.exp((2 - power) * eta - log_dispersion) / (2 - power)
    scale = np.exp((power - 1) * eta + log_dispersion) * (power - 1)
    events = np.arange(1, 50)[:, None]
    amounts = stats.gamma.logpdf(y + (y == 0), events * (2 - power) / (power - 1), scale=scale)
    return np.where(
        y > 0, special.logsumexp(stats.poisson.logpmf(events, rate) + amounts, 0), -rate
    )


def draw_counts(theta, zeros):
    def draw(rng, signal):
        mu = np.exp(1.5 + signal) * (rng.gamma(theta, 1 / theta, len(signal)) if theta else 1)
        return rng.poisson(mu) * (rng.random(len(signal)) >= zeros * special.expit(signal - 0.5))

    return draw


def draw_beta(rng, signal):
    return rng.beta(10 * special.expit(signal), 10 * special.expit(-signal))


def draw_class(rng, signal):
    return (np.outer([0, 1, -1], signal) + rng.gumbel(size=(3, len(signal)))).argmax(axis=0)


def draw_tweedie(rng, signal):
    root = np.exp(signal / 2)
    return rng.gamma(rng.poisson(2 * root), root / 2)


@dataclass(frozen=True)
class JointModel:
    """`log_density` takes y, a predictor for each part, and then values like `shapes`."""

    family: gf.Family
    log_density: Callable
    draw: Callable
    shapes: tuple[float, ...] = ()

    def __str__(self):
        return str(self.family)

    def data(self, n=400, seed=0):
        rng = np.random.default_rng(seed)
        x, z = rng.uniform(-1, 1, (2, n))
        a = rng.integers(3, size=n)
        y = self.draw(rng, 0.6 * x - 0.3 * z + 0.3 * (a - 1))
        weights = {"w": rng.uniform(0.5, 2, n), "copies": rng.integers(1, 4, n)}
        return pd.DataFrame({"y": y, "x": x, "z": z, "a": np.array(list("pqr"))[a], **weights})

    def fit(self, *arguments, **options):
        return gf.glm(*arguments, family=self.family, **options)


JOINT_MODELS = [
    JointModel(gf.NegativeBinomial(), log_count, draw_counts(3, 0), (1.0,)),
    JointModel(gf.ZeroInflated(), log_inflated, draw_counts(0, 1)),
    JointModel(gf.ZeroInflated("negative_binomial"), log_inflated, draw_counts(3, 1), (1.0,)),
    JointModel(gf.Hurdle(), log_hurdle, draw_counts(0, 1)),
    JointModel(gf.Hurdle("negative_binomial"), log_hurdle, draw_counts(3, 1), (1.0,)),
    *(JointModel(gf.Beta(link), log_beta(link), draw_beta) for link in gf.Beta.links),
    JointModel(gf.Multinomial(), log_class, draw_class),
    JointModel(gf.Tweedie(), log_tweedie, draw_tweedie, (0.1, 1.4)),
]

every_joint_model = pytest.mark.parametrize("model", JOINT_MODELS, ids=str)
