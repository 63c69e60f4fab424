"""The families of R's `glm`, and the negative binomial and Tweedie: one linear predictor."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.errors import DataError
from glmfast.families.base import Family, Totals
from glmfast.families.custom import CustomLink
from glmfast.kernel import compiled
lazy from glmfast.families import laws
lazy from glmfast.families.laws import Law


def _normal_loglik(deviance: float, count: float) -> float:
    """At the dispersion deviance / count."""
    return -count / 2 * (math.log(2 * math.pi * deviance / count) + 1) if deviance else math.inf


class Gaussian(Family):
    """Normal errors with constant variance.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [1, 2, 3]}, family=gf.Gaussian())
    >>> round(fit.dispersion, 3)
    1.0
    """

    name, rows, support = "gaussian", "gaussian", "finite"
    links = ("identity", "log", "inverse")
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return _normal_loglik(totals.deviance, totals.nobs) + totals.log_weights / 2

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.gaussian(mu, dispersions)


class Binomial(Family):
    """Events out of one or more trials.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [0, 1, 1, 1]}, family=gf.Binomial("probit"))
    >>> round(float(fit.params["Intercept"]), 3)
    0.674
    """

    name, rows, support = "binomial", "binomial", "from 0 to 1"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")

    def limit_sides(self, y: Array) -> Array:
        if self.is_custom:
            return super().limit_sides(y)
        return _ends(y, lower=self.link != "identity", upper=self.link not in ("identity", "log"))

    def bound_sides(self, y: Array) -> Array:
        return _ends(y, lower=self.link == "identity", upper=self.link in ("identity", "log"))


def _ends(y: Array, *, lower: bool, upper: bool) -> Array:
    sides: Array = ((y == 1) & upper).astype(np.int8) - ((y == 0) & lower)
    return sides


class QuasiBinomial(Binomial):
    """The binomial mean and variance, with an estimated dispersion and no likelihood.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [0.25, 0.5, 0.75]}, family=gf.QuasiBinomial())
    >>> round(fit.dispersion, 3)
    0.25
    """

    name = "quasibinomial"
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return math.nan


class Poisson(Family):
    """Counts.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [1, 2, 3]}, family=gf.Poisson())
    >>> round(float(fit.params["Intercept"]), 3)
    0.693
    """

    name, rows, support = "poisson", "poisson", "zero or positive"
    links = ("log", "identity", "sqrt")
    is_count = True

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.poisson(mu)

    def bound_sides(self, y: Array) -> Array:
        return _ends(y, lower=self.link in ("identity", "sqrt"), upper=False)


class QuasiPoisson(Poisson):
    """The Poisson mean and variance, with an estimated dispersion and no likelihood.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [0, 2, 4]}, family=gf.QuasiPoisson())
    >>> round(fit.dispersion, 3)
    2.0
    """

    name = "quasipoisson"
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return math.nan


class Gamma(Family):
    """Positive values with a constant coefficient of variation.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [1, 2, 3]}, family=gf.Gamma("log"))
    >>> round(float(fit.params["Intercept"]), 3)
    0.693
    """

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

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.gamma(mu, dispersions)


class Exponential(Family):
    """The gamma family with a dispersion of 1.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [1, 2, 3]}, family=gf.Exponential())
    >>> round(float(fit.params["Intercept"]), 3)
    -0.5
    """

    name, rows, support = "exponential", "gamma", "positive"
    links = ("negative_inverse", "log", "identity")

    def loglik(self, totals: Totals) -> float:
        return totals.constant - totals.weight - totals.deviance / 2

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.gamma(mu, dispersions)


class InverseGaussian(Family):
    """Positive values whose variance grows with the cube of the mean.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ 1", {"y": [1, 2, 3]}, family=gf.InverseGaussian())
    >>> round(float(fit.params["Intercept"]), 3)
    0.25
    """

    name, rows, support = "inverse_gaussian", "inverse_gaussian", "positive"
    links = ("inverse_squared", "inverse", "log", "identity")
    estimates_dispersion = True

    def loglik(self, totals: Totals) -> float:
        return _normal_loglik(totals.deviance, totals.weight) + totals.constant

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.inverse_gaussian(mu, dispersions)

    def bound_sides(self, y: Array) -> Array:
        # The deviance stays finite as the mean goes to infinity.
        return np.full(len(y), -(self.link == "inverse"), np.int8)


@dataclass(frozen=True, init=False)
class NegativeBinomial(Poisson):
    """Counts with the variance mu + mu^2 / theta.

    Parameters
    ----------
    theta : float, optional
        By default it is estimated.

    Examples
    --------
    >>> import glmfast as gf
    >>> gf.glm("y ~ 1", {"y": [2, 3, 3, 4]}, family=gf.NegativeBinomial()).theta
    inf
    >>> gf.NegativeBinomial(theta=2).variance([4.0])
    array([12.])
    """

    theta: float | None = field(compare=False)  # given, or a fit's estimate
    _given: float | None = field(repr=False)

    name, rows = "negative_binomial", "negative_binomial"
    links = ("log", "sqrt", "identity")
    shape_name = "theta"

    def __init__(self, link: str | CustomLink | None = None, theta: float | None = None) -> None:
        super().__init__(link)
        if theta is not None and not (isinstance(theta, Real) and 1e-100 < float(theta) < 1e100):
            raise DataError(
                f"theta must be a positive number, or None to estimate it, not {theta!r}"
            )
        if theta is None and self.is_custom:
            raise DataError("with a CustomLink, theta cannot be estimated; give it a value")
        value = None if theta is None else float(theta)
        vars(self).update(theta=value, _given=value)

    @property
    def shape(self) -> float | None:
        return self._given

    def with_shape(self, shape: float) -> Family:
        return Poisson(self.link) if shape == math.inf else NegativeBinomial(self.link, shape)

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        return laws.negative_binomial(mu, self._known_shape())

    def likelihood(self) -> Any:
        if self._given is None:
            return compiled.CountLikelihood(str(self.link), "plain", True)
        return super().likelihood()


@dataclass(frozen=True, init=False)
class Tweedie(Family):
    """Amounts that may be exactly zero, with a variance proportional to mu^power.

    Parameters
    ----------
    power : float, optional
        Between 1 and 2. By default it is estimated, from 1.01 to 1.99.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("rain ~ 1", {"rain": [0, 0, 1.5, 6.5]}, family=gf.Tweedie(power=1.5))
    >>> round(float(fit.fitted[0]), 3)
    2.0
    """

    power: float | None = field(compare=False)  # given, or a fit's estimate
    _given: float | None = field(repr=False)

    name, rows, support = "tweedie", "tweedie", "zero or positive"
    links = ("log",)
    shape_name = "power"
    estimates_dispersion = True

    def __init__(self, link: str | CustomLink | None = None, power: float | None = None) -> None:
        if isinstance(link, Real):
            raise DataError(f"the first argument is the link; write Tweedie(power={link})")
        super().__init__(link)
        if power is not None and not (isinstance(power, Real) and 1 < float(power) < 2):
            raise DataError(
                f"power must lie between 1 and 2, or be None to estimate it, not {power!r}; "
                "the quasipoisson and gamma families have the powers 1 and 2"
            )
        if power is None and self.is_custom:
            raise DataError("with a CustomLink, power cannot be estimated; give it a value")
        value = None if power is None else float(power)
        vars(self).update(power=value, _given=value)

    @property
    def shape(self) -> float | None:
        return self._given

    def with_shape(self, shape: float) -> Family:
        return Tweedie(self.link, shape)

    def likelihood(self) -> Any:
        if self._given is None:
            return compiled.TweedieLikelihood(1.0001, 1.9999)
        return super().likelihood()
