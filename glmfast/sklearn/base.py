"""What the regressor and the classifier share: from X to coefficients, and back to eta."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import assert_all_finite, validate_data

from glmfast.arrays import Floats
from glmfast.data import as_table
from glmfast.data.frames import is_frame
from glmfast.design.columns import right_products
from glmfast.errors import CountWarning, DataError, collect_warnings, warn
from glmfast.families import Family
from glmfast.fitting.problem import Settings
from glmfast.inference.recording import fit_in_memory
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.new_rows import read_new_rows
from glmfast.inputs.options import check_firth, check_flag, read_limits, read_threads
from glmfast.interface.result import GlmResult
from glmfast.kernel.threads import thread_pool
from glmfast.penalised.options import read_options
from glmfast.penalised.recording import fit_path
from glmfast.penalised.result import GlmPath
from glmfast.sklearn.finite import finite_coefficients
from glmfast.sklearn.reading import as_formula, by_position, is_plain


@dataclass(eq=False, repr=False, kw_only=True)
class LinearEstimator(BaseEstimator):  # type: ignore[misc]
    """`coef_` and `intercept_` alone make the predictions."""

    alpha: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    formula: str | None = None
    fit_intercept: bool = True
    firth: bool = False
    max_iter: int = 100
    tol: float | None = None
    n_threads: int | None = None
    n_features_in_: int = field(init=False)
    coef_: Floats = field(init=False)
    intercept_: Any = field(init=False)
    result_: GlmResult | GlmPath = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _read_x(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, so that its text and categories become factors.

        An ordinary array is not searched for NaN, which shows later at no cost.
        """
        if is_plain(X) and self.formula is None and not hasattr(self, "feature_names_in_"):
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
        first, second = as_formula(self.formula, X, y, self.fit_intercept)
        arguments = Arguments(first, second, weights, None, by_position(offset), "raise", intercept)
        fit = self._fit_penalised if self.alpha else self._fit_plain
        try:
            with thread_pool(read_threads(self.n_threads)) as pool:
                beta = fit(arguments, family, pool)
        except DataError:
            if is_plain(X):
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
        with collect_warnings() as given:
            fit = GlmResult(fit_in_memory(arguments, family, settings, firth=self.firth))
        for warning in given:
            # Rates and fractional weights are usual here, and only standard errors mind them.
            if not isinstance(warning, CountWarning):
                warn(warning)
        self.result_, self.n_iter_ = fit, max(fit.n_iter, 1)
        return finite_coefficients(fit.record)

    def _fit_penalised(self, arguments: Arguments, family: Family, pool: Any) -> Floats:
        if self.firth:
            raise DataError("firth=True and a positive alpha are two penalties; choose one")
        options = read_options(family, self.l1_ratio, self.standardize, self.alpha)
        path = fit_path(arguments, family, options, pool)
        self.result_, self.n_iter_ = GlmPath(path), max(path.n_iter, 1)
        return path.beta.copy()

    def _linear_predictors(self, X: Any, offset: Any) -> Floats:
        """A row for each row of `coef_`."""
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        model = self.result_.record.model
        rows = read_new_rows(model, self._read_x(X, reset=False), by_position(offset))
        if rows.missing is not None:
            raise DataError(
                f"X or the offset has a missing value (NaN) in "
                f"{rows.table.describe_rows(rows.missing)}; impute it"
            )
        first, betas = rows.predictors[0], np.atleast_2d(self.coef_)
        if len(betas) > 1 and is_plain(X) and rows.array is X and X.dtype == np.float64:
            # This reads X once for all classes.
            with np.errstate(invalid="ignore", over="ignore"):
                etas: Floats = betas @ X.T
                etas += np.reshape(self.intercept_, (-1, 1))
        else:
            if model.spec.intercept:
                betas = np.column_stack([np.atleast_1d(self.intercept_), betas])
            etas = right_products(first.matrix, betas, first.offset)
        if rows.array is not None and not np.isfinite(etas).all():
            assert_all_finite(rows.array, input_name="X")
        return etas
