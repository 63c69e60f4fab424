"""What every family has. Each row's mathematics is in the kernel; families name it and call it."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from glmfast.arrays import Array, Floats, Mask
from glmfast.errors import DataError
from glmfast.families.custom import TERMS, CustomLink, RowFunctions
from glmfast.families.links import Link
from glmfast.kernel import compiled
lazy from glmfast.families.laws import Law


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
    link : str or CustomLink, optional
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

    link: Link | CustomLink

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    rows: ClassVar[str]  # the kernel's row function
    support: ClassVar[str]  # completes "the response must be ..."
    estimates_dispersion: ClassVar[bool] = False
    is_count: ClassVar[bool] = False
    shape_name: ClassVar[str] = ""  # the attribute that shows a given or estimated shape

    def __init__(self, link: str | CustomLink | None = None) -> None:
        if isinstance(link, CustomLink):
            if hasattr(type(self), "parts"):
                raise DataError(f"the {self.name} family takes no CustomLink")
            object.__setattr__(self, "link", link)
            return
        if link is not None and link not in self.links:
            raise DataError(
                f"the {self.name} family has no link {link!r}; it takes {', '.join(self.links)}"
            )
        object.__setattr__(self, "link", Link(link or self.links[0]))

    @property
    def shape(self) -> float | None:
        """A negative binomial's theta or a Tweedie power. None if it is to be estimated."""
        return 0.0

    def with_shape(self, shape: float) -> Family:
        """The family at an estimate of its shape."""
        return self

    def knowing(self, estimate: float | None) -> Family:
        """A family whose shape is still to be estimated, but that meanwhile has this value."""
        if self.shape is not None:
            return self
        family = copy(self)
        vars(family)[self.shape_name] = estimate
        return family

    @property
    def at_estimate(self) -> Family:
        """With its shape held at the value that it knows, if it knows one."""
        estimate = vars(self).get(self.shape_name) if self.shape is None else None
        return self.with_shape(estimate) if estimate else self

    @property
    def is_custom(self) -> bool:
        """Whether its link or variance is Python code."""
        return isinstance(self.link, CustomLink)

    @property
    def has_bias_reduction(self) -> bool:
        """Whether `firth=True` is defined for this family and link."""
        is_known = self.name in ("binomial", "poisson") and not self.is_custom
        return is_known and self.likelihood().is_unbounded

    def variance(self, mu: ArrayLike) -> Floats:
        """The variance at the mean mu, for a dispersion and weight of 1."""
        family = self.at_estimate
        variance: Floats = compiled.variance_function(family.rows, family._known_shape(), mu)[()]
        return variance

    def unit_deviance(self, y: ArrayLike, mu: ArrayLike) -> Floats:
        """Each row's deviance at weight 1; NaN where y or mu is outside the family's range."""
        y, mu = np.broadcast_arrays(y, mu)
        link = Link("identity" if "identity" in self.links else self.links[0])
        eta, known = link(mu), self.at_estimate
        deviances = compiled.row_term(
            "deviance", known.rows, str(link), eta, y, known._known_shape()
        )
        inside: Floats = np.where(self.supports(y) & self.supports(mu), deviances, np.nan)[()]
        return inside

    def deviance(self, y: ArrayLike, mu: ArrayLike, weights: ArrayLike = 1.0) -> float:
        """The weighted sum of the unit deviances."""
        return float(np.sum(self.unit_deviance(y, mu) * np.asarray(weights)))

    def supports(self, y: ArrayLike) -> Mask:
        """Whether each value can be a response."""
        inside: Mask = compiled.support_function(self.rows, y).reshape(np.shape(y))
        return inside

    def row_term(self, name: str, y: Array, eta: Floats) -> Floats:
        """Each row's deviance, score, expected or observed curvature in eta, at weight 1."""
        if self.is_custom:
            return np.asarray(RowFunctions(self).terms(y, eta)[TERMS.index(name)])
        terms: Floats = compiled.row_term(
            name, self.rows, str(self.link), eta, y, self._known_shape()
        )
        return terms

    def likelihood(self) -> Any:
        """A new kernel likelihood."""
        if self.is_custom:
            rows = "gaussian" if self.rows == "quasi" else self.rows
            known = compiled.GlmLikelihood(rows, "identity", False, self.shape)
            return compiled.CustomLikelihood(RowFunctions(self), known)
        return compiled.GlmLikelihood(
            self.rows, str(self.link), self.estimates_dispersion, self.shape
        )

    def loglik(self, totals: Totals) -> float:
        return totals.constant - totals.deviance / 2

    def law(self, mu: Floats, dispersions: Floats) -> Law:
        """The distribution of y, from which simulations and quantile residuals are made."""
        raise DataError(f"the {self.name} family has no distribution to draw from")

    def limit_sides(self, y: Array) -> Array:
        """1 or -1 for a row that fits ever better as eta goes to that infinity, else 0."""
        if self.is_custom:
            eta = self.link(y)
            return np.where(np.isinf(eta), np.sign(eta), 0).astype(np.int8)
        if self.link == "inverse" and self.rows == "gaussian":  # either infinity gives a mean of 0
            return np.equal(y, 0).astype(np.int8)
        return -(y <= 0).astype(np.int8) if self.link == "log" else np.zeros(len(y), np.int8)

    def bound_sides(self, y: Array) -> Array:
        """1 or -1 for a row whose likelihood stays positive at that bound of eta, else 0."""
        return np.zeros(len(y), np.int8)

    def _known_shape(self) -> float:
        if self.shape is None:
            raise DataError(f"{self} has no variance or deviance until its parameter is given")
        return self.shape
