"""All that is known of a fit. Inference, plots and storage read this, and never a `GlmResult`."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.families import Family, JointFamily
from glmfast.fitting.estimate import Estimate
from glmfast.inputs.model import Model, Rows
from glmfast.results.clusters import ClusterShares
from glmfast.results.covariance import Covariance
from glmfast.results.figures import Figures


class PartitionedRows(Protocol):
    """Training rows that stay in the partitions of a Dask frame."""

    @property
    def lengths(self) -> tuple[int, ...]: ...

    def reproduces(self, inner: Self, family: Family, n_parts: int) -> bool:
        """Whether these columns reproduce those of the inner model, whose family is given."""


@dataclass(frozen=True, slots=True, eq=False)
class FitRecord:
    """`rows` may be views of the caller's arrays, so read them through `results.rows`.

    A saved or pickled fit has neither `rows` nor `partitions`.
    """

    model: Model
    estimate: Estimate
    figures: Figures
    rows: Rows | None = None
    partitions: PartitionedRows | None = None

    def without_rows(self) -> FitRecord:
        return FitRecord(self.model, self.estimate, self.figures)

    # The family

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def fitted_family(self) -> Family:
        """With an estimated shape filled in."""
        shape = self.figures.shape
        return self.family.with_shape(shape.value) if shape else self.family

    @property
    def theta(self) -> float:
        return self._shape() if self.family.is_count else math.nan

    @property
    def theta_se(self) -> float:
        shape, robust = self.figures.shape, self.figures.robust
        if shape and robust and robust.theta is not None:
            return shape.value * float(
                np.sqrt(robust.variances(robust.theta[None], np.zeros(1))[0])
            )
        return shape.std_error if shape else math.nan

    @property
    def power(self) -> float:
        return math.nan if self.family.is_count else self._shape()

    # Degrees of freedom and measures of fit

    @property
    def nobs(self) -> int:
        return self.figures.nobs

    @property
    def n_parameters(self) -> int:
        """An estimated dispersion or shape counts, as in R."""
        return self.estimate.rank + self.family.estimates_dispersion + (self.family.shape is None)

    @property
    def df_resid(self) -> int:
        is_joint = isinstance(self.family, JointFamily)  # R counts theta only there
        return self.nobs - (self.n_parameters if is_joint else self.estimate.rank)

    @property
    def df_null(self) -> int:
        return self.nobs - sum(spec.intercept for spec in self.model.specs)

    @property
    def df_test(self) -> float:
        """Of t and F statistics; infinite for z and chi-squared."""
        if self.figures.df_test is not None:
            return self.figures.df_test
        return self.df_resid if self.family.estimates_dispersion else math.inf

    @property
    def shares(self) -> ClusterShares | None:
        """Where each combination of the coefficients has its own degrees of freedom."""
        return self.figures.robust.shares if self.figures.robust else None

    def df_of(self, times: Callable[[Floats], Floats]) -> Floats | float:
        """Of the t test of each combination L, given the product of L with a matrix."""
        return self.shares.degrees(times(self.shares.root)) if self.shares else self.df_test

    def df_of_coefficients(self) -> Floats | float:
        return self.shares.of_coefficients if self.shares else self.df_test

    @property
    def deviance(self) -> float:
        return float(self.estimate.deviance)

    @property
    def dispersion(self) -> float:
        if not self.family.estimates_dispersion:
            return 1.0
        return float(self.estimate.pearson / self.df_resid) if self.df_resid > 0 else math.nan

    @property
    def loglik(self) -> float:
        return float(self.figures.loglik)

    @property
    def aic(self) -> float:
        return self._criterion(2)

    @property
    def bic(self) -> float:
        return self._criterion(math.log(self.nobs))

    def _criterion(self, price: float) -> float:
        """A weighted sample's parameters count by their design effects (Lumley and Scott 2015)."""
        robust, mean_weight = self.figures.robust, self.figures.mean_weight
        if robust and mean_weight:
            n_limits = max(self.estimate.rank - self.n_finite, 0)
            return (price * robust.trace - 2 * self.loglik) / mean_weight + price * n_limits
        return price * self.n_parameters - 2 * self.loglik

    @property
    def n_finite(self) -> int:
        """The number of coefficients that the rows which are not separated determine."""
        return int(
            np.count_nonzero(self.estimate.root.any(axis=0)) + np.count_nonzero(self.estimate.own)
        )

    # Coefficients

    @property
    def aliased(self) -> list[Any]:
        aliasing = self.estimate.aliasing
        return self._flagged(aliasing.columns) if aliasing else []

    @property
    def separated(self) -> list[Any]:
        limit = self.estimate.limit
        return self._flagged(limit.values != 0) if limit else []

    def params(self) -> Floats:
        """NaN where aliased, and infinite or NaN where separated."""
        estimate = self.estimate
        params = estimate.beta + estimate.limit.values if estimate.limit else estimate.beta.copy()
        if estimate.aliasing:
            params[estimate.aliasing.columns] = np.nan
        return params

    def covariance(self) -> Covariance:
        """Of the kind that `cov=` and `cluster=` asked for."""
        if self.figures.robust:
            return self.figures.robust
        root, own, dispersion = self.estimate.root, self.estimate.own, self.dispersion
        return Covariance(root * math.sqrt(dispersion), np.ones(root.shape[1]), own * dispersion)

    def inverse_information(self) -> Covariance:
        """The model's covariance at a dispersion of 1."""
        root = self.estimate.root
        return Covariance(root, np.ones(root.shape[1]), self.estimate.own)

    def std_errors(self) -> Floats:
        estimate = self.estimate
        if self.figures.robust:
            variances = self.figures.robust.diagonal()
        else:  # beside a large factor, a scaled copy of the root would take longer than this
            variances = np.vecdot(estimate.root, estimate.root) + estimate.own
            if self.family.estimates_dispersion:
                variances *= self.dispersion
        errors: Floats = np.sqrt(variances)
        if estimate.aliasing or estimate.limit or estimate.on_boundary or self.shares:
            errors[self.without_std_error()] = np.nan
        return errors

    def without_std_error(self) -> Mask:
        is_unknown = ~np.isfinite(self.params()) | np.isnan(self.df_of_coefficients())
        return np.asarray(is_unknown | self.estimate.on_boundary)

    def _shape(self) -> float:
        return self.figures.shape.value if self.figures.shape else self.family.shape or math.nan

    def _flagged(self, flags: Mask) -> list[Any]:
        return list(itertools.compress(self.model.labels, flags))
