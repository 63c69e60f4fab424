"""The fitted model that `glm` returns, with its coefficients and predictions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, FloatSeries, Indices
from glmfast.data.lazy import is_dask
from glmfast.errors import DataError, require_choice
from glmfast.families import JointFamily
from glmfast.formula import Spec
from glmfast.interface.analysis import Analysis, Scale
from glmfast.interface.output import Output
from glmfast.interface.scalars import Scalars
from glmfast.kernel.threads import thread_pool
from glmfast.results import tables
from glmfast.results.distributions import two_sided
from glmfast.results.noted import NotedFrame
from glmfast.results.one_row import RowPredictor
from glmfast.results.page import Summary
from glmfast.results.prediction import on_scale, probabilities
from glmfast.results.record import FitRecord
from glmfast.results.rows import complete_figures, rows_and_predictors
from glmfast.results.summary import summarise
lazy from glmfast.inference.profile import profile_intervals
lazy from glmfast.results.terms import as_names, coefficient_positions

type Interval = Literal["wald", "profile"]


@dataclass(frozen=True, eq=False, repr=False)
class GlmResult(Scalars, Analysis, Output):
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

    record: FitRecord  # for the rest of glmfast, and no part of the documented interface

    def __reduce__(self) -> tuple[Any, ...]:
        complete_figures(self.record)
        return GlmResult, (self.record.without_rows(),)

    def __copy__(self) -> GlmResult:
        return self

    def __deepcopy__(self, memo: object) -> GlmResult:
        return self

    def __repr__(self) -> str:
        model = " ".join((self.formula or f"{len(self.record.estimate.beta)} columns").split())
        return f"<GlmResult {model}, {self.record.family}, {self.nobs:,} rows>"

    # By coefficient

    @property
    def params(self) -> FloatSeries:
        """The coefficients: NaN where aliased, and infinite or NaN where separated."""
        return tables.by_coefficient(self.record, self.record.params(), "estimate")

    @property
    def std_errors(self) -> FloatSeries:
        """NaN where aliased or separated, and for a maximum on a boundary."""
        return tables.by_coefficient(self.record, self.record.std_errors(), "std_error")

    @property
    def statistics(self) -> FloatSeries:
        """t where the dispersion is estimated, else z."""
        return tables.by_coefficient(self.record, self._statistics(), "statistic")

    @property
    def pvalues(self) -> FloatSeries:
        """Two-sided, from the Wald statistics."""
        pvalues = two_sided(self._statistics(), self.record.df_of_coefficients())
        return tables.by_coefficient(self.record, pvalues, "pvalue")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the coefficients, of the kind that `cov=` and `cluster=` asked for."""
        return tables.covariance_table(self.record)

    def conf_int(
        self, level: float = 0.95, method: Interval = "wald", *, terms: Any = None
    ) -> pd.DataFrame:
        """Confidence intervals, in the columns `lower` and `upper`.

        Parameters
        ----------
        method : {"wald", "profile"}
            A profile interval takes about ten refits, and is one-sided under separation.
        terms : str or list, optional
            The terms or coefficients that are wanted; by default all.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.conf_int(terms="x").round(2)
           lower  upper
        x  -0.03   2.23
        """
        index, positions = tables.label_index(self.record.model.labels), None
        if terms is not None:
            positions = coefficient_positions(self.record, as_names(self.record, terms))
            index = index[positions]
        ends = self._interval_ends(level, method, positions)
        return NotedFrame(ends, index, tables.label_index(("lower", "upper")), copy=False)

    def tidy(
        self, exponentiate: bool = False, level: float = 0.95, method: Interval = "wald"
    ) -> pd.DataFrame:
        """The coefficient table, with the intervals of `conf_int`.

        `exponentiate` turns the estimates and intervals into odds or rate ratios. The standard
        errors stay on the scale of the link, as a note under the table says.
        """
        ends = self._interval_ends(level, method, None)
        return tables.coefficient_table(self.record, ends, exponentiate)

    def summary(self) -> Summary:
        """The model, its coefficient table and its fit; text when printed, HTML in a notebook."""
        return summarise(self.record)

    def _statistics(self) -> Floats:
        return tables.wald_statistics(self.record.params(), self.record.std_errors())

    def _interval_ends(self, level: float, method: Interval, positions: Indices | None) -> Floats:
        require_choice("method", method, ("wald", "profile"))
        if positions is None:
            positions = np.arange(len(self.record.estimate.beta))
        if method == "wald":
            return tables.wald_ends(self.record, level)[positions]
        return profile_intervals(self.record, level, positions)

    # By row

    @property
    def fitted(self) -> Any:
        """The mean of each row that was used, under the data's index; a frame for a multinomial."""
        return self.predict()

    def predict(
        self, data: Any = None, scale: Scale = "response", part: Any = None, *, offset: Any = None
    ) -> Any:
        """The mean, or with `scale="link"` the linear predictor, of each row.

        Parameters
        ----------
        data : DataFrame, array or dict, optional
            By default, the training rows.
        part : optional
            Predict one part instead: "count" (before truncation) or "zero", "mean" or
            "precision", or a class. A multinomial otherwise gives a column for each class.
        offset : vector or str, optional
            Needed if the fit was given its offset as a vector.

        Returns
        -------
        A Series for a frame, an array for an array, and a float for a dict of single values. It is
        NaN where a predictor is missing or the training data does not determine it.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.predict({"x": [0, 1]}).round(6).tolist()
        [2.0, 6.0]
        """
        if type(data) is dict and part is None and offset is None and self._row_predictor:
            eta = self._row_predictor(data)
            if math.isfinite(eta) and scale in ("response", "link"):
                return eta if scale == "link" else float(self.record.family.link.inverse(eta))
        if is_dask(data):
            return self._lazily(GlmResult.predict, data, offset, scale=scale, part=part)
        with thread_pool():
            rows, etas = rows_and_predictors(self.record, data, offset)
            return rows.labelled(*on_scale(self.record.fitted_family, etas, scale, part))

    def predict_proba(self, data: Any = None, values: Any = None, *, offset: Any = None) -> Any:
        """P(y = k) for a discrete family, with a column for each k in `values`.

        By default these are the classes, 0 and 1 for one binomial trial, or the counts from 0 to
        the largest that was fitted.

        Examples
        --------
        >>> import glmfast as gf
        >>> fit = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
        >>> fit.predict_proba({"x": 0}, values=[0, 1]).round(3).to_dict()
        {0: 0.135, 1: 0.271}
        """
        if is_dask(data):
            return self._lazily(GlmResult.predict_proba, data, offset, values=values)
        rows, etas = rows_and_predictors(self.record, data, offset)
        largest = self.record.figures.largest_count
        return rows.labelled(*probabilities(self.record.fitted_family, etas, values, largest))

    @cached_property
    def _row_predictor(self) -> RowPredictor | None:
        model, estimate = self.record.model, self.record.estimate
        is_plain = not (estimate.aliasing or estimate.limit or estimate.on_boundary or model.offset)
        if is_plain and isinstance(model.spec, Spec) and not isinstance(model.family, JointFamily):
            return RowPredictor(model.spec, estimate.beta)
        return None


def record_of(fit: object, function: str) -> FitRecord:
    """The record of an argument that must be a result."""
    if not isinstance(fit, GlmResult):
        raise DataError(f"{function} needs a result of glm, not a {type(fit).__name__}")
    return fit.record
