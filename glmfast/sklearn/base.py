"""What the regressor and the classifier share: from X to coefficients, and back to eta."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from glmfast.api import glm
from glmfast.arrays import Floats
from glmfast.data import Column, Table, as_table, read_aligned, read_vector
from glmfast.data.table import is_frame
from glmfast.design.products import multiply
from glmfast.errors import DataError, FormulaError, GlmfastWarning
from glmfast.families import Family
from glmfast.inputs.new_rows import read_new_rows
from glmfast.interface.result import GlmResult
from glmfast.penalised.api import glm_path
from glmfast.penalised.result import GlmPath
from glmfast.sklearn.finite import finite_coefficients


class LinearEstimator(BaseEstimator):  # type: ignore[misc]
    """`coef_` and `intercept_` alone make the predictions."""

    alpha: float
    l1_ratio: float
    standardize: bool
    formula: str | None
    fit_intercept: bool
    firth: bool
    max_iter: int
    tol: float | None
    n_threads: int | None
    coef_: Floats
    intercept_: Any
    result_: GlmResult | GlmPath

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _read_x(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, so that its text and categories become factors."""
        if is_frame(X):
            table = as_table(X)  # refuses a lazy frame by name
            if isinstance(X, dict):  # scikit-learn finds no names in one
                for name in table.names:
                    table.column(name)  # refuses a wrong length
                X = pd.DataFrame(X, table.row_labels())
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if self.formula is not None:
            raise DataError("a formula names columns, so X must be a data frame")
        return validate_data(self, X, reset=reset, accept_sparse="csr")

    def _fit(
        self, X: Any, y: Any, family: Family, weights: Floats | None, offset: Any
    ) -> tuple[Floats, Floats]:
        """Returns the intercepts and the other coefficients, with a row for each predictor."""
        if not (isinstance(self.alpha, Real) and float(self.alpha) >= 0):
            raise DataError(f"alpha must be a number that is not negative, not {self.alpha!r}")
        shared: dict[str, Any] = {
            "family": family,
            "weights": weights,
            "offset": _by_position(offset),
            "missing": "raise",
            "intercept": self.fit_intercept or self.formula is not None,
            "n_threads": self.n_threads,
        }
        fit = self._fit_penalised if self.alpha else self._fit_plain
        beta = fit(self._model_and_data(X, y), shared)
        spec = self.result_.record.model.spec
        has_intercept = int(spec.intercept)
        self.coef_names_ = np.array(spec.names[has_intercept:], dtype=object)
        rows = beta.reshape(-1, len(spec.names))
        return rows[:, 0].copy() if has_intercept else np.zeros(len(rows)), rows[:, has_intercept:]

    def _fit_plain(self, data: tuple[Any, Any], shared: dict[str, Any]) -> Floats:
        with warnings.catch_warnings():
            # Rates and fractional weights are usual here, and only standard errors mind them.
            warnings.filterwarnings("ignore", ".* is not a whole number", GlmfastWarning)
            fit = glm(*data, firth=self.firth, max_iter=self.max_iter, tol=self.tol, **shared)
        self.result_, self.n_iter_ = fit, max(fit.n_iter, 1)
        return finite_coefficients(fit)

    def _fit_penalised(self, data: tuple[Any, Any], shared: dict[str, Any]) -> Floats:
        if self.firth:
            raise DataError("firth=True and a positive alpha are two penalties; choose one")
        path = glm_path(
            *data, alphas=self.alpha, l1_ratio=self.l1_ratio, standardize=self.standardize, **shared
        )
        self.result_, self.n_iter_ = path, max(path.n_iter, 1)
        return np.array(path.params_at(), np.float64)

    def _model_and_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self.formula is None:
            return X, y
        if not isinstance(self.formula, str) or "~" in self.formula.lstrip()[1:]:
            raise FormulaError(f"formula must be a right-hand side alone, not {self.formula!r}")
        table = _WithResponse(as_table(X), y)
        terms = self.formula.lstrip().removeprefix("~")
        return f"{table.response_name} ~ {terms}{'' if self.fit_intercept else ' - 1'}", table

    def _linear_predictors(self, X: Any, offset: Any) -> Floats:
        """A row for each row of `coef_`."""
        check_is_fitted(self)
        model = self.result_.record.model
        rows = read_new_rows(model, self._read_x(X, reset=False), _by_position(offset))
        if rows.missing is not None:
            raise DataError(
                f"X or the offset has a missing value (NaN) in "
                f"{rows.table.describe_rows(rows.missing)}; impute it"
            )
        if rows.array is not None and is_frame(X):
            check_array(rows.array)
        first, betas = rows.predictors[0], np.atleast_2d(self.coef_)
        if model.spec.intercept:
            betas = np.insert(betas, 0, self.intercept_, axis=1)
        return np.array([multiply(first.matrix, beta, first.offset) for beta in betas])


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    return read_vector(sample_weight, "sample_weight", None, n_rows, None)


def _by_position(vector: Any) -> Any:
    """scikit-learn never matches rows by their index."""
    return vector.to_numpy() if isinstance(vector, pd.Series | pd.DataFrame) else vector


class _WithResponse(Table):
    """X with y as one more column."""

    def __init__(self, features: Table, y: Any) -> None:
        super().__init__(features.n_rows, features.index)
        self._features = features
        self.response_name = "y"
        while self.response_name in features.names:
            self.response_name += "_"
        self._columns[self.response_name] = read_aligned(y, "y", self.n_rows, None)

    @property
    def names(self) -> tuple[Hashable, ...]:
        return (*self._features.names, self.response_name)

    def _read(self, name: Hashable) -> Column:
        return self._features.column(name)
