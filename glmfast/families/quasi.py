"""A family given by its variance function alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from glmfast.arrays import Floats, Mask
from glmfast.errors import DataError
from glmfast.families.base import Family, Totals
from glmfast.families.custom import CustomLink, call_on_arrays
from glmfast.families.links import Link

# The tanh-sinh rule on (0, 1). Its nodes reach 1e-130, for variances that vanish at y = 0.
_STEPS = np.arange(-84, 52) / 16
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = np.pi / 16 * np.cosh(_STEPS) * _NODES / (1 + np.exp(np.pi * np.sinh(_STEPS)))
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, init=False)
class Quasi(Family):
    """A mean and a variance function, with an estimated dispersion and no likelihood.

    Parameters
    ----------
    link : str or CustomLink, optional
        By default the identity.
    variance : callable
        From an array of means to their variances.
    deviance : callable, optional
        From arrays of y and mu to each row's deviance. By default it is integrated numerically.

    Examples
    --------
    >>> import glmfast as gf
    >>> family = gf.Quasi("log", variance=lambda mu: mu**2.5)
    >>> gf.glm([0, 0, 1, 1], [1, 3, 5, 7], family=family).predict([0, 1]).round(6)
    array([2., 6.])
    """

    _variance: Callable[[Floats], ArrayLike] = field(repr=False)
    _deviance: Callable[[Floats, Floats], ArrayLike] | None = field(repr=False)

    name, rows = "quasi", "quasi"
    support = "finite and not of negative variance"
    links = tuple(map(str, Link))
    estimates_dispersion = True

    def __init__(
        self,
        link: str | CustomLink | None = None,
        *,
        variance: Callable[[Floats], ArrayLike] | None = None,
        deviance: Callable[[Floats, Floats], ArrayLike] | None = None,
    ) -> None:
        super().__init__(link)
        if not (callable(variance) and (deviance is None or callable(deviance))):
            raise DataError("Quasi takes functions, as in Quasi('log', variance=lambda mu: mu**2)")
        vars(self).update(_variance=variance, _deviance=deviance)

    @property
    def is_custom(self) -> bool:
        return True

    def variance(self, mu: ArrayLike) -> Floats:
        return call_on_arrays(self._variance, "variance function", mu)

    def supports(self, y: ArrayLike) -> Mask:
        return np.asarray(np.isfinite(np.asarray(y)) & (self.variance(y) >= 0))

    def loglik(self, totals: Totals) -> float:
        return math.nan

    def unit_deviance(self, y: ArrayLike, mu: ArrayLike) -> Floats:
        y, mu = np.broadcast_arrays(np.asarray(y, np.float64), mu)
        if self._deviance:
            return self._given_deviance(self._deviance, y, mu)
        ys, gaps, deviances = y.ravel(), (mu - y).ravel(), np.empty(y.size)
        for first in range(0, y.size, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            deviances[rows] = self._integrate(ys[rows], gaps[rows])
        shaped: Floats = deviances.reshape(y.shape)[()]
        return shaped

    @np.errstate(all="ignore")
    def check_deviance(self, y: float) -> None:
        """Refuse a given deviance that is the variance's at none of some means near y."""
        if self._deviance and self.variance(y) > 0:
            gaps = np.array([0.01 * y, -0.01 * y, 0.01, -0.01])
            ratios = self.unit_deviance(y, y + gaps) / self._integrate(np.full(4, y), gaps)
            errors = abs(ratios[np.isfinite(ratios)] - 1)
            if len(errors) and errors.min() > 1e-4:
                raise DataError(
                    "the deviance function does not belong to the variance function: "
                    "its derivative in mu must be 2 (mu - y) / V(mu)"
                )

    @staticmethod
    @np.errstate(all="ignore")
    def _given_deviance(function: Callable[..., ArrayLike], y: Floats, mu: ArrayLike) -> Floats:
        """Measured from mu = y, except where an infinite term has been left out."""
        at_mu, at_y = (call_on_arrays(function, "deviance function", y, m) for m in (mu, y))
        return np.where(np.isfinite(at_y), np.maximum(at_mu - at_y, 0), at_mu)[()]

    @np.errstate(all="ignore")
    def _integrate(self, y: Floats, gap: Floats) -> Floats:
        """Twice the integral of (t - y) / V(t) from y to y + gap."""
        at_edge = (self.variance(y) == 0) & (gap != 0)
        if at_edge.any():
            near = np.copysign(1e-9, gap)
            steep = at_edge & (self.variance(y + 2 * near) > 2**1.91 * self.variance(y + near))
            if steep.any():
                raise DataError(
                    f"with this variance the deviance of y = {y[steep][0]:g} is infinite; pass "
                    "deviance= with the infinite term, which depends on y alone, left out"
                )
        distances = gap[:, None] * _NODES
        variances = self.variance(y[:, None] + distances)
        integrand = np.where(variances == 0, 0, distances / variances)
        return np.asarray(2 * gap * (np.where(variances < 0, np.nan, integrand) * _WEIGHTS).sum(1))
