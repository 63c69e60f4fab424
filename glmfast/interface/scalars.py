"""The single figures of a result."""

import math
from typing import Any

from glmfast.families import Family, ZeroInflated
from glmfast.results.record import FitRecord


class Scalars:
    """A part of `GlmResult`."""

    record: FitRecord

    @property
    def family(self) -> Family:
        """It knows an estimated theta or power, which a new fit with it estimates again."""
        family, shape = self.record.family, self.record.figures.shape
        return family.knowing(shape.value) if shape else family

    @property
    def formula(self) -> str | None:
        """The formula as it was given, or None for a fit of X and y."""
        return self.record.model.formula

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood for beta, multinomial, zero-inflated and hurdle models."""
        return self.record.deviance

    @property
    def null_deviance(self) -> float:
        """Of the intercept with the offset; without an intercept, of eta = offset."""
        return self.record.figures.null_deviance

    @property
    def deviance_explained(self) -> float:
        """1 - deviance / null_deviance."""
        if self.deviance < 0 and self.family.rows == "quasi":
            return math.nan
        return 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as its frequency weight says."""
        return self.record.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self.record.figures.n_dropped

    @property
    def n_iter(self) -> int:
        return self.record.estimate.n_iterations

    @property
    def df_resid(self) -> int:
        """`nobs` less the rank; a zero-inflated or hurdle model also counts an estimated theta."""
        return self.record.df_resid

    @property
    def df_null(self) -> int:
        return self.record.df_null

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom, or 1 where the family fixes it."""
        return self.record.dispersion

    @property
    def loglik(self) -> float:
        """NaN for the quasi families."""
        return self.record.loglik

    @property
    def aic(self) -> float:
        """An estimated dispersion, theta or power counts as a parameter, as in R.

        For a weighted sample it is Lumley and Scott's, which the weights' scale does not change.
        """
        return self.record.aic

    @property
    def bic(self) -> float:
        """With the parameters of `aic`."""
        return self.record.bic

    @property
    def theta(self) -> float:
        """Of a negative binomial, estimated or given; infinite where a Poisson fits as well."""
        return self.record.theta

    @property
    def theta_se(self) -> float:
        """From the observed information, or from the fit's sandwich."""
        return self.record.theta_se

    @property
    def power(self) -> float:
        """Of a Tweedie, estimated or given."""
        return self.record.power

    @property
    def aliased(self) -> list[Any]:
        """The coefficients whose columns depend on earlier ones."""
        return self.record.aliased

    @property
    def separated(self) -> list[Any]:
        """The coefficients that have no finite estimate."""
        return self.record.separated

    @property
    def on_boundary(self) -> bool:
        """Whether some means, theta, the power or the share of extra zeros is at its edge."""
        estimate, shape = self.record.estimate, self.record.figures.shape
        limit = estimate.limit
        no_extra_zeros = isinstance(self.family, ZeroInflated) and limit and limit.empties_zero_part
        return bool(estimate.on_boundary or (shape and shape.at_edge) or no_extra_zeros)
