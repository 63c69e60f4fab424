"""The fitted model that `glm` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.errors import DataError
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.problem import Problem, Settings
from glmfast.fitting.solve import take_checksum
from glmfast.inputs.new_rows import read_new_rows
from glmfast.inputs.training import Model, Rows
from glmfast.kernel.threads import thread_pool
from glmfast.results import distributions
from glmfast.results.figures import Figures
from glmfast.results.predictor import linear_predictor
from glmfast.results.summary import Summary, summarise

Scale = Literal["response", "link"]


@lru_cache(maxsize=64)
def _labels(names: tuple[str, ...]) -> pd.Index[str]:
    return pd.Index(names, dtype=str)


def as_problem(rows: Rows, family: Family, settings: Settings) -> Problem:
    weights = rows.total_weights
    return Problem(rows.matrix, family, rows.y, weights, rows.trials, rows.offset, settings)


@dataclass(frozen=True, eq=False, repr=False)
class GlmResult:
    """A fitted generalized linear model. It cannot be changed, and every table is a new copy.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
    >>> fit.tidy(exponentiate=True)["estimate"].round(6).to_dict()
    {'Intercept': 2.0, 'x': 3.0}
    >>> round(fit.predict({"x": 1}), 6)
    6.0
    """

    family: Family
    _model: Model
    _estimate: Estimate
    _figures: Figures
    _rows: Rows | None = field(default=None)

    def __reduce__(self) -> tuple[Any, ...]:
        return GlmResult, (self.family, self._model, self._estimate, self._figures)

    def __copy__(self) -> GlmResult:
        return self

    def __deepcopy__(self, memo: object) -> GlmResult:
        return self

    def __repr__(self) -> str:
        model = " ".join((self.formula or f"{len(self._estimate.beta)} columns").split())
        return f"<GlmResult {model}, {self.family}, {self.nobs:,} rows>"

    @property
    def formula(self) -> str | None:
        """The formula as it was given, or None for a fit of X and y."""
        return self._model.formula

    # Coefficients

    @property
    def params(self) -> pd.Series[float]:
        """The coefficients: NaN where aliased, and infinite or NaN where separated."""
        return self._by_term(self._params(), "estimate")

    @property
    def std_errors(self) -> pd.Series[float]:
        return self._by_term(self._std_errors(), "std_error")

    @property
    def statistics(self) -> pd.Series[float]:
        """t where the dispersion is estimated, else z."""
        return self._by_term(self._statistics(), "statistic")

    @property
    def pvalues(self) -> pd.Series[float]:
        """Two-sided, from the Wald statistics."""
        return self._by_term(distributions.two_sided(self._statistics(), self._test_df), "pvalue")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the coefficients, from the expected information."""
        estimate, labels = self._estimate, _labels(self._model.spec.names)
        cov = estimate.root @ estimate.root.T
        cov[np.diag_indices_from(cov)] += estimate.own
        cov *= self.dispersion
        without = self._without_wald()
        cov[without] = cov[:, without] = np.nan
        return pd.DataFrame(cov, labels.copy(), labels.copy(), copy=False)

    def conf_int(self, level: float = 0.95, method: Literal["wald"] = "wald") -> pd.DataFrame:
        """Confidence intervals, in the columns `lower` and `upper`."""
        if method != "wald":
            raise DataError(f"method must be 'wald', not {method!r}")
        margin = distributions.quantile(level, self._test_df) * self.std_errors
        return pd.DataFrame({"lower": self.params - margin, "upper": self.params + margin})

    def tidy(self, exponentiate: bool = False, level: float = 0.95) -> pd.DataFrame:
        """The coefficient table with Wald intervals.

        `exponentiate` turns the estimates and intervals into odds or rate ratios. The standard
        errors stay on the scale of the link.
        """
        columns = [self.params, self.std_errors, self.statistics, self.pvalues]
        table = pd.concat([*columns, self.conf_int(level)], axis=1)
        if exponentiate:
            ratios = ["estimate", "lower", "upper"]
            with np.errstate(over="ignore"):
                table[ratios] = np.exp(table[ratios])
        return table

    def summary(self) -> Summary:
        """The model, its coefficient table and its fit; text when printed, HTML in a notebook."""
        return summarise(self)

    # What was unusual

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns depend on earlier ones."""
        aliasing = self._estimate.aliasing
        return self._flagged(aliasing.columns) if aliasing else []

    @property
    def separated(self) -> list[str]:
        """The coefficients that have no finite estimate."""
        limit = self._estimate.limit
        return self._flagged(limit.values != 0) if limit else []

    @property
    def on_boundary(self) -> bool:
        """Whether some fitted mean is at the edge of its range, where Wald tests do not hold."""
        return self._estimate.on_boundary

    # Scalars

    @property
    def deviance(self) -> float:
        return float(self._estimate.deviance)

    @property
    def null_deviance(self) -> float:
        """Of the intercept with the offset; without an intercept, of eta = offset."""
        return self._figures.null_deviance

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as its frequency weight says."""
        return self._figures.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._figures.n_dropped

    @property
    def n_iter(self) -> int:
        return self._estimate.n_iterations

    @property
    def df_resid(self) -> int:
        return self.nobs - self._estimate.rank

    @property
    def df_null(self) -> int:
        return self.nobs - self._model.spec.intercept

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom, or 1 where the family fixes it."""
        if not self.family.estimates_dispersion:
            return 1.0
        return float(self._estimate.pearson / self.df_resid) if self.df_resid > 0 else math.nan

    @property
    def loglik(self) -> float:
        """NaN for the quasi families."""
        return self._figures.loglik

    @property
    def aic(self) -> float:
        return 2 * self._n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self._n_parameters - 2 * self.loglik

    # By row

    @property
    def fitted(self) -> pd.Series[float]:
        """The mean of each row that was used, under the data's index."""
        return self._by_row(self.family.link.inverse(self._training_predictor()), "fitted")

    def predict(self, data: Any = None, scale: Scale = "response", *, offset: Any = None) -> Any:
        """The mean, or with `scale="link"` the linear predictor, of each row.

        Parameters
        ----------
        data : DataFrame, array or dict, optional
            By default, the training rows.
        offset : vector or str, optional
            Needed if the fit was given its offset as a vector.

        Returns
        -------
        A Series for a frame, an array for an array, and a float for a dict of single values. It is
        NaN where a predictor is missing or the training data does not determine it.
        """
        if scale not in ("response", "link"):
            raise DataError(f"scale must be 'response' or 'link', not {scale!r}")
        if data is None:
            if offset is not None:
                raise DataError("offset= needs the data that it belongs to")
            return self.fitted if scale == "response" else self._by_row(self._training_predictor())
        rows = read_new_rows(self._model, data, offset)
        values = linear_predictor(self._estimate, self.family, rows.matrix, rows.offset)
        if rows.array is not None and not np.isfinite(values).all():
            rows.refuse_infinite()
        if rows.missing is not None:
            values[rows.missing] = np.nan
        if scale == "response":
            values = self.family.link.inverse(values)
        if rows.table.index is not None and not rows.is_single:
            return pd.Series(values, rows.table.index, copy=False)
        return float(values[0]) if rows.is_single else values

    # For the rest of the package

    @property
    def _n_parameters(self) -> int:
        return self._estimate.rank + self.family.estimates_dispersion

    @property
    def _test_df(self) -> float:
        return self.df_resid if self.family.estimates_dispersion else math.inf

    def _params(self) -> Floats:
        estimate = self._estimate
        params = estimate.beta + estimate.limit.values if estimate.limit else estimate.beta.copy()
        if estimate.aliasing:
            params[estimate.aliasing.columns] = np.nan
        return params

    def _without_wald(self) -> Mask:
        return np.asarray(~np.isfinite(self._params()) | self.on_boundary)

    def _std_errors(self) -> Floats:
        estimate = self._estimate
        variances = np.einsum("ij,ij->i", estimate.root, estimate.root) + estimate.own
        errors: Floats = np.sqrt(self.dispersion * variances)
        if estimate.aliasing or estimate.limit or estimate.on_boundary:
            errors[self._without_wald()] = np.nan
        return errors

    def _statistics(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._params() / self._std_errors()

    def _flagged(self, flags: Mask) -> list[str]:
        return [self._model.spec.names[k] for k in np.flatnonzero(flags)]

    def _by_term(self, values: Floats, name: str) -> pd.Series[float]:
        return pd.Series(values, _labels(self._model.spec.names).view(), name=name, copy=False)

    def _by_row(self, values: Floats, name: str | None = None) -> pd.Series[float]:
        assert self._rows is not None
        return pd.Series(values, self._rows.table.row_labels(), name=name, copy=False)

    def _training_predictor(self) -> Floats:
        with self._problem() as problem:
            estimate = replace(self._estimate, aliasing=None)
            return linear_predictor(estimate, self.family, problem.matrix, problem.offset)

    @contextmanager
    def _problem(self) -> Iterator[Problem]:
        """The training rows, checked to be what they were."""
        if self._rows is None:
            raise DataError("a pickled result holds no training rows; pass the data, or fit again")
        with thread_pool() as pool:
            problem = as_problem(self._rows, self.family, Settings(pool))
            figures = self._figures
            if (problem.response.survey["fingerprint"], take_checksum(problem)) != (
                figures.fingerprint,
                figures.checksum,
            ):
                raise DataError("the data has been changed in place since the fit; fit it again")
            yield problem
