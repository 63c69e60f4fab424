"""The fitted model that `glm` returns."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.data import Table
from glmfast.data.lazy import is_dask
from glmfast.design.products import multiply
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, ZeroInflated
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.problem import Predictor, Problem, Settings
from glmfast.fitting.solve import take_checksum
from glmfast.formula import Spec
from glmfast.inputs.new_rows import NewRows, read_new_rows
from glmfast.inputs.training import Model, Rows
from glmfast.kernel.threads import thread_pool
from glmfast.results import distributions
from glmfast.results.analysis import Analysis, Scale
from glmfast.results.covariance import Covariance
from glmfast.results.figures import Figures
from glmfast.results.one_row import RowPredictor
from glmfast.results.output import Output
from glmfast.results.prediction import linear_predictors, on_scale, probabilities
from glmfast.results.sketch import take_sketch
from glmfast.results.summary import Summary, summarise
from glmfast.results.typical import find_reference

Interval = Literal["wald", "profile"]
_CHANGED = "the data has been changed in place since the fit; fit it again"


@lru_cache(maxsize=64)
def _labels(labels: tuple[Any, ...]) -> pd.Index[Any]:
    if labels and isinstance(labels[0], tuple):
        return pd.MultiIndex.from_tuples(labels, names=["part", "term"])
    index: pd.Index[Any] = pd.Index(labels, dtype=str)
    return index


def as_problem(rows: Rows, family: Family, settings: Settings) -> Problem:
    """An estimated shape, and with a power the dispersion, become constant predictors."""
    first, *others = rows.predictors
    if family.shape is None:
        others += [Predictor.constant(len(rows.y))] * (1 + family.estimates_dispersion)
    weights, trials = rows.total_weights, rows.trials
    return Problem(
        first.matrix, family, rows.y, weights, trials, first.offset, settings, (*others,)
    )


@dataclass(frozen=True, eq=False, repr=False)
class GlmResult(Analysis, Output):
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

    _model: Model
    _estimate: Estimate
    _figures: Figures
    _rows: Rows | None = field(default=None)
    _partitions: Any = field(default=None, kw_only=True)  # the rows, if they are a Dask frame's

    def __reduce__(self) -> tuple[Any, ...]:
        return GlmResult, (self._model, self._estimate, self._complete_figures())

    def __copy__(self) -> GlmResult:
        return self

    def __deepcopy__(self, memo: object) -> GlmResult:
        return self

    def __repr__(self) -> str:
        model = " ".join((self.formula or f"{len(self._estimate.beta)} columns").split())
        return f"<GlmResult {model}, {self.family}, {self.nobs:,} rows>"

    @property
    def family(self) -> Family:
        return self._model.family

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
        """The covariance of the coefficients, of the kind that `cov=` and `cluster=` asked for."""
        cov, labels = self._covariance.matrix(), _labels(self._model.labels)
        without = self._without_wald()
        cov[without] = cov[:, without] = np.nan
        return pd.DataFrame(cov, labels.copy(), labels.copy(), copy=False)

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
        """
        from glmfast.inference.terms import as_names
        from glmfast.inference.wald import coefficient_positions

        if method not in ("wald", "profile"):
            raise DataError(f"method must be 'wald' or 'profile', not {method!r}")
        labels = _labels(self._model.labels)
        wanted = np.arange(len(labels))
        if terms is not None:
            wanted = coefficient_positions(self, as_names(self, terms))
        if method == "profile":
            from glmfast.inference.profile import profile_intervals  # loads SciPy's optimisers

            ends = profile_intervals(self, level, wanted)
        else:
            margins = distributions.quantile(level, self._test_df) * self._std_errors()
            ends = (self._params()[:, None] + np.outer(margins, [-1, 1]))[wanted]
        return pd.DataFrame(ends, labels[wanted], ["lower", "upper"])

    def tidy(
        self, exponentiate: bool = False, level: float = 0.95, method: Interval = "wald"
    ) -> pd.DataFrame:
        """The coefficient table, with the intervals of `conf_int`.

        `exponentiate` turns the estimates and intervals into odds or rate ratios. The standard
        errors stay on the scale of the link.
        """
        columns = [self.params, self.std_errors, self.statistics, self.pvalues]
        table = pd.concat([*columns, self.conf_int(level, method)], axis=1)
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
    def aliased(self) -> list[Any]:
        """The coefficients whose columns depend on earlier ones."""
        aliasing = self._estimate.aliasing
        return self._flagged(aliasing.columns) if aliasing else []

    @property
    def separated(self) -> list[Any]:
        """The coefficients that have no finite estimate."""
        limit = self._estimate.limit
        return self._flagged(limit.values != 0) if limit else []

    @property
    def on_boundary(self) -> bool:
        """Whether some means, theta, the power or the share of extra zeros is at its edge."""
        shape, limit = self._figures.shape, self._estimate.limit
        no_extra_zeros = isinstance(self.family, ZeroInflated) and limit and limit.empties_zero_part
        return bool(self._estimate.on_boundary or (shape and shape.at_edge) or no_extra_zeros)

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
        if self.deviance < 0 and self.family.rows == "quasi":
            return math.nan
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
        is_joint = isinstance(self.family, JointFamily)  # R counts theta only there
        return self.nobs - (self._n_parameters if is_joint else self._estimate.rank)

    @property
    def df_null(self) -> int:
        return self.nobs - sum(spec.intercept for spec in self._model.specs)

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom, or 1 where the family fixes it."""
        if not self.family.estimates_dispersion:
            return 1.0
        return float(self._estimate.pearson / self.df_resid) if self.df_resid > 0 else math.nan

    @property
    def loglik(self) -> float:
        """NaN for the quasi families."""
        return float(self._figures.loglik)

    @property
    def aic(self) -> float:
        return 2 * self._n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self._n_parameters - 2 * self.loglik

    @property
    def theta(self) -> float:
        """Of a negative binomial, estimated or given; infinite where a Poisson fits as well."""
        return self._shape() if self.family.is_count else math.nan

    @property
    def theta_se(self) -> float:
        """From the observed information."""
        shape = self._figures.shape
        return shape.std_error if shape else math.nan

    @property
    def power(self) -> float:
        """Of a Tweedie, estimated or given."""
        return math.nan if self.family.is_count else self._shape()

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
        """
        if type(data) is dict and part is None and offset is None and self._row_predictor:
            eta = self._row_predictor(data)
            if math.isfinite(eta) and scale in ("response", "link"):
                return eta if scale == "link" else float(self.family.link.inverse(eta))
        if is_dask(data):
            return self._lazily(GlmResult.predict, data, offset, scale=scale, part=part)
        rows, etas = self._predictors(data, offset)
        return rows.labelled(*on_scale(self._fitted_family, etas, scale, part))

    def predict_proba(self, data: Any = None, values: Any = None, *, offset: Any = None) -> Any:
        """P(y = k) for a discrete family, with a column for each k in `values`.

        By default these are the classes, 0 and 1 for one binomial trial, or the counts from 0 to
        the largest that was fitted.
        """
        if is_dask(data):
            return self._lazily(GlmResult.predict_proba, data, offset, values=values)
        rows, etas = self._predictors(data, offset)
        largest = self._figures.largest_count
        return rows.labelled(*probabilities(self._fitted_family, etas, values, largest))

    # For the rest of the package

    @property
    def _n_parameters(self) -> int:
        return self._estimate.rank + self.family.estimates_dispersion + (self.family.shape is None)

    @property
    def _test_df(self) -> float:
        return self.df_resid if self.family.estimates_dispersion else math.inf

    @property
    def _fitted_family(self) -> Family:
        """The family with its shape filled in."""
        shape = self._figures.shape
        return self.family.with_shape(shape.value) if shape else self.family

    @property
    def _covariance(self) -> Covariance:
        if self._figures.robust:
            return self._figures.robust
        root, own, dispersion = self._estimate.root, self._estimate.own, self.dispersion
        return Covariance(root * math.sqrt(dispersion), np.ones(root.shape[1]), own * dispersion)

    def _complete_figures(self) -> Figures:
        """With all that is worked out late from the rows, unless those have gone or changed."""
        if self._figures.sketch is None:
            with suppress(DataError), self._problem():
                assert self._rows is not None
                self._figures.sketch = take_sketch(self._rows)
        if self._figures.reference is None:
            with suppress(DataError):
                self._figures.reference = find_reference(self._model, self._checked_columns())
        return self._figures

    def _checked_columns(self) -> Rows:
        """The training rows, with their table checked too: X may hold only a copy of a column."""
        with self._problem():
            rows = self._rows
            assert rows is not None
        parts = zip(self._model.specs, rows.predictors, strict=True)
        for k, (spec, part) in enumerate(parts):
            if isinstance(spec, Spec) and not (k and part.matrix is rows.predictors[0].matrix):
                matrix, offset, _ = spec.replay(rows.table)
                probe = np.random.default_rng(0).uniform(1, 2, matrix.n_columns)
                if self._model.offset and not k:
                    offset = part.offset
                now, then = (
                    multiply(matrix, probe, offset),
                    multiply(part.matrix, probe, part.offset),
                )
                if not np.allclose(now, then, rtol=1e-9, atol=1e-12 * abs(then).max()):
                    raise DataError(_CHANGED)
        return rows

    @cached_property
    def _row_predictor(self) -> RowPredictor | None:
        model, estimate = self._model, self._estimate
        is_plain = not (estimate.aliasing or estimate.limit or estimate.on_boundary or model.offset)
        if is_plain and isinstance(model.spec, Spec) and not isinstance(model.family, JointFamily):
            return RowPredictor(model.spec, estimate.beta)
        return None

    def _shape(self) -> float:
        return self._figures.shape.value if self._figures.shape else self.family.shape or math.nan

    def _params(self) -> Floats:
        estimate = self._estimate
        params = estimate.beta + estimate.limit.values if estimate.limit else estimate.beta.copy()
        if estimate.aliasing:
            params[estimate.aliasing.columns] = np.nan
        return params

    def _without_wald(self) -> Mask:
        return np.asarray(~np.isfinite(self._params()) | self._estimate.on_boundary)

    def _std_errors(self) -> Floats:
        estimate = self._estimate
        errors: Floats = np.sqrt(self._covariance.diagonal())
        if estimate.aliasing or estimate.limit or estimate.on_boundary:
            errors[self._without_wald()] = np.nan
        return errors

    def _statistics(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._params() / self._std_errors()

    def _flagged(self, flags: Mask) -> list[Any]:
        return list(itertools.compress(self._model.labels, flags))

    def _by_term(self, values: Floats, name: str) -> pd.Series[float]:
        return pd.Series(values, _labels(self._model.labels).view(), name=name, copy=False)

    def _lazily(self, method: Any, frame: Any, offset: Any, **options: Any) -> Any:
        from glmfast.distributed.prediction import predict_lazily

        return predict_lazily(method, self, frame, offset, **options)

    def _predictors(self, data: Any, offset: Any) -> tuple[NewRows, list[Floats]]:
        """The given rows, or else the training rows, and the linear predictor of each part."""
        estimate = self._estimate
        if data is not None:
            with thread_pool():
                rows = read_new_rows(self._model, data, offset)
        elif offset is not None:
            raise DataError("offset= needs the data that it belongs to")
        else:
            with self._problem():
                assert self._rows is not None
                labels = self._rows.table.row_labels()
                rows = NewRows(list(self._rows.predictors), None, Table(len(labels), labels), False)
            estimate = estimate.of_training_rows()
        etas = linear_predictors(estimate, self._fitted_family, rows.predictors)
        if rows.array is not None and not np.isfinite(etas[0]).all():
            rows.refuse_infinite()
        return rows, etas

    @contextmanager
    def _problem(self) -> Iterator[Problem]:
        """The training rows, checked to be what they were."""
        if self._partitions:
            raise DataError(
                "this needs the training rows in memory, but the fit was of a Dask frame; pass the "
                "frame to predict(), or fit frame.compute()"
            )
        if self._rows is None:
            raise DataError(
                "a saved or pickled result holds no training rows; give them back with with_data()"
            )
        with thread_pool() as pool:
            problem = as_problem(self._rows, self.family, Settings(pool))
            figures = self._figures
            if (problem.response.survey["fingerprint"], take_checksum(problem)) != (
                figures.fingerprint,
                figures.checksum,
            ):
                raise DataError(_CHANGED)
            yield problem
