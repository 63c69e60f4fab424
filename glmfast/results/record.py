"""All that is known of a fit. Inference, plots and storage read this, and never a `GlmResult`."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.families import Family, JointFamily
from glmfast.fitting.estimate import Estimate
from glmfast.inputs.model import Model, Rows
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
        return self.figures.shape.std_error if self.figures.shape else math.nan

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
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.n_parameters - 2 * self.loglik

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

    def std_errors(self) -> Floats:
        estimate = self.estimate
        if self.figures.robust:
            variances = self.figures.robust.diagonal()
        else:  # beside a large factor, a scaled copy of the root would take longer than this
            variances = (np.vecdot(estimate.root, estimate.root) + estimate.own) * self.dispersion
        errors: Floats = np.sqrt(variances)
        if estimate.aliasing or estimate.limit or estimate.on_boundary:
            errors[self.without_std_error()] = np.nan
        return errors

    def without_std_error(self) -> Mask:
        return np.asarray(~np.isfinite(self.params()) | self.estimate.on_boundary)

    def _shape(self) -> float:
        return self.figures.shape.value if self.figures.shape else self.family.shape or math.nan

    def _flagged(self, flags: Mask) -> list[Any]:
        return list(itertools.compress(self.model.labels, flags))
