"""What the regressor and the classifier share: from X to coefficients, and back to eta."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from glmfast.arrays import Array, Floats
from glmfast.data import Column, Table, as_table, read_aligned, read_vector
from glmfast.data.table import is_frame
from glmfast.design.products import multiplier
from glmfast.errors import DataError, FormulaError, collect_warnings, warn
from glmfast.families import Family
from glmfast.fitting.problem import Settings
from glmfast.inputs.new_rows import read_new_rows
from glmfast.inputs.options import check_firth, check_flag, read_limits, read_threads
from glmfast.inputs.training import Arguments
from glmfast.interface.result import GlmResult
from glmfast.kernel.threads import thread_pool
from glmfast.penalised.options import read_options
from glmfast.penalised.recording import fit_path
from glmfast.penalised.result import GlmPath
from glmfast.results.recording import fit_in_memory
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
    n_features_in_: int
    coef_: Floats
    intercept_: Any
    result_: GlmResult | GlmPath

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _read_x(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, so that its text and categories become factors.

        An ordinary array is not searched for NaN, which shows later at no cost.
        """
        if _is_plain(X) and self.formula is None and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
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
        check_flag("fit_intercept", self.fit_intercept)
        intercept = self.fit_intercept or self.formula is not None
        first, second = self._model_and_data(X, y)
        arguments = Arguments(
            first, second, weights, None, _by_position(offset), "raise", intercept
        )
        fit = self._fit_penalised if self.alpha else self._fit_plain
        try:
            with thread_pool(read_threads(self.n_threads)) as pool:
                beta = fit(arguments, family, pool)
        except DataError:
            if _is_plain(X):
                assert_all_finite(X, input_name="X")
            raise
        spec = self.result_.record.model.spec
        has_intercept = int(spec.intercept)
        self.coef_names_ = np.array(spec.names[has_intercept:], dtype=object)
        rows = beta.reshape(-1, len(spec.names))
        return rows[:, 0].copy() if has_intercept else np.zeros(len(rows)), rows[:, has_intercept:]

    def _fit_plain(self, arguments: Arguments, family: Family, pool: Any) -> Floats:
        check_firth(self.firth, family)
        settings = Settings(pool, *read_limits(self.tol, self.max_iter))
        with collect_warnings() as messages:
            fit = GlmResult(fit_in_memory(arguments, family, settings, firth=self.firth))
        for message in messages:
            # Rates and fractional weights are usual here, and only standard errors mind them.
            if " is not a whole number" not in message:
                warn(message)
        self.result_, self.n_iter_ = fit, max(fit.n_iter, 1)
        return finite_coefficients(fit)

    def _fit_penalised(self, arguments: Arguments, family: Family, pool: Any) -> Floats:
        if self.firth:
            raise DataError("firth=True and a positive alpha are two penalties; choose one")
        options = read_options(family, self.l1_ratio, self.standardize, self.alpha)
        path = fit_path(arguments, family, options, pool)
        self.result_, self.n_iter_ = GlmPath(path), max(path.n_iter, 1)
        return path.beta.copy()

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
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        model = self.result_.record.model
        rows = read_new_rows(model, self._read_x(X, reset=False), _by_position(offset))
        if rows.missing is not None:
            raise DataError(
                f"X or the offset has a missing value (NaN) in "
                f"{rows.table.describe_rows(rows.missing)}; impute it"
            )
        first, betas = rows.predictors[0], np.atleast_2d(self.coef_)
        if len(betas) > 1 and _is_plain(X) and rows.array is X and X.dtype == np.float64:
            # This reads X once for all classes.
            with np.errstate(invalid="ignore", over="ignore"):
                etas: Floats = betas @ X.T + self.intercept_[:, None]
        else:
            if model.spec.intercept:
                betas = np.column_stack([np.atleast_1d(self.intercept_), betas])
            with thread_pool() as pool:
                product = multiplier(first.matrix, pool)
                products = [product(beta, first.offset) for beta in betas]
            etas = np.array(products) if len(products) > 1 else products[0][None]
        if rows.array is not None and not np.isfinite(etas).all():
            assert_all_finite(rows.array, input_name="X")
        return etas


def read_target(y: Any) -> Array:
    """A vector without NaN or infinity."""
    values = y.to_numpy() if type(y) is pd.Series and isinstance(y.dtype, np.dtype) else y
    if not (_is_plain(values, ndim=1) and np.isfinite(values).all()):
        values = column_or_1d(y, warn=True)
        assert_all_finite(values, input_name="y")
    return np.asarray(values)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    return read_vector(sample_weight, "sample_weight", None, n_rows, None)


def _is_plain(values: Any, ndim: int = 2) -> bool:
    """Whether it is an array of numbers that scikit-learn's slow checks would leave as it is."""
    is_array = type(values) is np.ndarray and values.ndim == ndim
    return is_array and values.dtype.kind in "fiub" and values.size > 0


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
