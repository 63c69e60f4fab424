"""The families: which links they take, and what follows from a deviance.

Each row's mathematics is in the kernel; these objects name it and call it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from glmfast.arrays import Array, Floats, Mask
from glmfast.errors import DataError
from glmfast.kernel import compiled
from glmfast.links import Link


@dataclass(frozen=True, slots=True)
class Totals:
    """The sums over rows from which a log-likelihood follows."""

    deviance: float
    constant: float  # what the kernel's survey found to depend on y alone
    weight: float
    nobs: float
    log_weights: float


@dataclass(frozen=True, init=False)
class Family:
    """A distribution of the response, with a link.

    Parameters
    ----------
    link : str, optional
        One of the family's `links`; the first is the default.

    Examples
    --------
    >>> import glmfast as gf
    >>> family = gf.Gamma("log")
    >>> family.variance([2.0, 3.0])
    array([4., 9.])
    >>> round(family.deviance([1.0, 2.0], [1.5, 1.5]), 4)
    0.2356
    """

    link: Link

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    rows: ClassVar[str]  # the kernel's row function
    support: ClassVar[str]  # completes "the response must be ..."
    estimates_dispersion: ClassVar[bool] = False

    def __init__(self, link: str | None = None) -> None:
        if link is not None and link not in self.links:
            raise DataError(
                f"the {self.name} family has no link {link!r}; it takes {', '.join(self.links)}"
            )
        object.__setattr__(self, "link", Link(link or self.links[0]))

    @property
    def has_bias_reduction(self) -> bool:
        """Whether `firth=True` is defined for this family and link."""
        return self.name in ("binomial", "poisson") and self.likelihood().is_unbounded

    def variance(self, mu: ArrayLike) -> Floats:
        """The variance at the mean mu, for a dispersion and weight of 1."""
        variance: Floats = compiled.variance_function(self.rows, mu)[()]
        return variance

    def unit_deviance(self, y: ArrayLike, mu: ArrayLike) -> Floats:
        """Each row's deviance at weight 1; NaN where y or mu is outside the family's range."""
        y, mu = np.broadcast_arrays(y, mu)
        deviances = compiled.row_term("deviance", self.rows, "identity", mu, y)
        return np.where(self.supports(y) & self.supports(mu), deviances, np.nan)[()]

    def deviance(self, y: ArrayLike, mu: ArrayLike, weights: ArrayLike = 1.0) -> float:
        """The weighted sum of the unit deviances."""
        return float(np.sum(self.unit_deviance(y, mu) * np.asarray(weights)))

    def supports(self, y: ArrayLike) -> Mask:
        """Whether each value can be a response."""
        inside: Mask = compiled.support_function(self.rows, y).reshape(np.shape(y))
        return inside

    def row_term(self, name: str, y: Array, eta: Floats) -> Floats:
        """Each row's deviance, score, expected or observed curvature in eta, at weight 1."""
        terms: Floats = compiled.row_term(name, self.rows, str(self.link), eta, y)
        return terms

    def likelihood(self) -> Any:
        """A new kernel likelihood."""
        return compiled.GlmLikelihood(self.rows, str(self.link), self.estimates_dispersion)

    def loglik(self, totals: Totals) -> float:
        return totals.constant - totals.deviance / 2

    def limit_sides(self, y: Array) -> Array:
        """1 or -1 for a row that fits ever better as eta goes to that infinity, else 0."""
        return -(y <= 0).astype(np.int8) if self.link == "log" else np.zeros(len(y), np.int8)

    def bound_sides(self, y: Array) -> Array:
        """1 or -1 for a row whose likelihood stays positive at that bound of eta, else 0."""
        return np.zeros(len(y), np.int8)


def _normal_loglik(deviance: float, count: float) -> float:
    """At the dispersion deviance / count."""
    return -count / 2 * (math.log(2 * math.pi * deviance / count) + 1) if deviance else math.inf


class Gaussian(Family):
    """Normal errors with constant variance."""

    name, rows, support = "gaussian", "gaussian", "finite"
    links = ("identity", "log", "inverse")
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return _normal_loglik(totals.deviance, totals.nobs) + totals.log_weights / 2


class Binomial(Family):
    """Events out of one or more trials."""

    name, rows, support = "binomial", "binomial", "from 0 to 1"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")

    def limit_sides(self, y: Array) -> Array:
        return _ends(y, lower=self.link != "identity", upper=self.link not in ("identity", "log"))

    def bound_sides(self, y: Array) -> Array:
        return _ends(y, lower=self.link == "identity", upper=self.link in ("identity", "log"))


def _ends(y: Array, *, lower: bool, upper: bool) -> Array:
    sides: Array = ((y == 1) & upper).astype(np.int8) - ((y == 0) & lower)
    return sides


class QuasiBinomial(Binomial):
    """The binomial mean and variance, with an estimated dispersion and no likelihood."""

    name = "quasibinomial"
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return math.nan


class Poisson(Family):
    """Counts."""

    name, rows, support = "poisson", "poisson", "zero or positive"
    links = ("log", "identity", "sqrt")

    def bound_sides(self, y: Array) -> Array:
        return _ends(y, lower=self.link != "log", upper=False)


class QuasiPoisson(Poisson):
    """The Poisson mean and variance, with an estimated dispersion and no likelihood."""

    name = "quasipoisson"
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return math.nan


class Gamma(Family):
    """Positive values with a constant coefficient of variation."""

    name, rows, support = "gamma", "gamma", "positive"
    links = ("inverse", "log", "identity")
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        """At R's shape, the total weight over the deviance."""
        if not totals.deviance:
            return math.inf
        shape = totals.weight / totals.deviance
        by_weight: float = compiled.count_log_probability(shape) + math.log(shape) - 0.5
        return totals.weight * by_weight + totals.constant


class Exponential(Family):
    """The gamma family with a dispersion of 1."""

    name, rows, support = "exponential", "gamma", "positive"
    links = ("negative_inverse", "log", "identity")

    def loglik(self, totals: Totals) -> float:
        return totals.constant - totals.weight - totals.deviance / 2


class InverseGaussian(Family):
    """Positive values whose variance grows with the cube of the mean."""

    name, rows, support = "inverse_gaussian", "inverse_gaussian", "positive"
    links = ("inverse_squared", "inverse", "log", "identity")
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return _normal_loglik(totals.deviance, totals.weight) + totals.constant

    def bound_sides(self, y: Array) -> Array:
        # The deviance stays finite as the mean goes to infinity.
        return np.full(len(y), -(self.link == "inverse"), np.int8)


_BY_NAME = {
    family.name: family()
    for family in (
        Gaussian,
        Binomial,
        QuasiBinomial,
        Poisson,
        QuasiPoisson,
        Gamma,
        Exponential,
        InverseGaussian,
    )
}


def as_family(family: object) -> Family:
    """A family given by name, class or object."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type) and issubclass(family, Family) and family is not Family:
        return family()
    name = family.lower().replace(".", "_") if isinstance(family, str) else None  # R's spellings
    if name not in _BY_NAME:
        raise DataError(
            f"unknown family {family!r}; name one of {', '.join(_BY_NAME)}, "
            "or pass an object such as glmfast.Gamma('log')"
        )
    return _BY_NAME[name]
