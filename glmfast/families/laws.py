"""The distributions that a response can have, with parameters for each row.

scipy.stats has them all, but takes longer to import, and to call, than most fits take.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.stats import invgauss

from glmfast.arrays import Array, Floats, Indices


@dataclass(frozen=True, slots=True)
class Law:
    """The functions take y, or a generator and a size, and then the `parameters`.

    Of counts, they take no y below 0.
    """

    up_to: Callable[..., Floats]  # P(Y <= y)
    beyond: Callable[..., Floats]  # P(Y > y)
    sample: Callable[..., Array]
    parameters: tuple[Floats, ...]
    is_discrete: bool = False

    def take(self, rows: Indices) -> Law:
        return replace(self, parameters=tuple(values[rows] for values in self.parameters))

    def cdf(self, y: Floats) -> Floats:
        return self.up_to(y, *self.parameters)

    def sf(self, y: Floats) -> Floats:
        return self.beyond(y, *self.parameters)

    def draw(self, rng: np.random.Generator, size: tuple[int, int]) -> Array:
        return self.sample(rng, size, *self.parameters)


def poisson(mu: Floats) -> Law:
    return Law(
        special.pdtr, special.pdtrc, lambda rng, size, mu: rng.poisson(mu, size), (mu,), True
    )


def negative_binomial(mu: Floats, theta: float) -> Law:
    return Law(
        lambda y, mu: special.betainc(theta, y + 1, theta / (theta + mu)),
        lambda y, mu: special.betainc(y + 1, theta, mu / (theta + mu)),
        lambda rng, size, mu: rng.negative_binomial(theta, theta / (theta + mu), size),
        (mu,),
        True,
    )


def bernoulli(mu: Floats) -> Law:
    return Law(
        lambda y, mu: 1 - mu * (y < 1),
        lambda y, mu: mu * (y < 1),
        lambda rng, size, mu: (rng.random(size) < mu).astype(np.int64),
        (mu,),
        True,
    )


def binomial(mu: Floats, trials: Floats) -> Law:
    return Law(
        lambda y, mu, n: np.where(y < n, special.betainc(np.maximum(n - y, 1), y + 1, 1 - mu), 1),
        lambda y, mu, n: np.where(y < n, special.betainc(y + 1, np.maximum(n - y, 1), mu), 0),
        lambda rng, size, mu, n: rng.binomial(n.astype(np.int64), mu, size),
        (mu, trials),
        True,
    )


def beta(mu: Floats, precision: Floats) -> Law:
    return Law(
        lambda y, a, b: special.betainc(a, b, y),
        lambda y, a, b: special.betaincc(a, b, y),
        lambda rng, size, a, b: rng.beta(a, b, size),
        (mu * precision, (1 - mu) * precision),
    )


def gaussian(mu: Floats, dispersions: Floats) -> Law:
    return Law(
        lambda y, mu, spread: special.ndtr((y - mu) / spread),
        lambda y, mu, spread: special.ndtr((mu - y) / spread),
        lambda rng, size, mu, spread: mu + spread * rng.standard_normal(size),
        (mu, np.sqrt(dispersions)),
    )


def gamma(mu: Floats, dispersions: Floats) -> Law:
    return Law(
        lambda y, shape, scale: special.gammainc(shape, y / scale),
        lambda y, shape, scale: special.gammaincc(shape, y / scale),
        lambda rng, size, shape, scale: scale * rng.standard_gamma(shape, size),
        (1 / dispersions, mu * dispersions),
    )


def inverse_gaussian(mu: Floats, dispersions: Floats) -> Law:
    def sample(rng: Any, size: tuple[int, int], mean: Floats, scale: Floats) -> Any:
        return scale * rng.wald(mean, 1, size)

    return Law(
        lambda y, mean, scale: invgauss.cdf(y, mean, scale=scale),
        lambda y, mean, scale: invgauss.sf(y, mean, scale=scale),
        sample,
        (mu * dispersions, 1 / dispersions),
    )
