"""What the regressor and the classifier share: from X to coefficients, and back to eta."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import assert_all_finite, validate_data

from glmfast.arrays import Array, Floats
from glmfast.data import as_table
from glmfast.data.frames import is_frame
from glmfast.design.columns import right_products
from glmfast.errors import (
    AliasingWarning,
    CountWarning,
    DataError,
    collect_warnings,
    quoted,
    warn,
)
from glmfast.families import Family
from glmfast.fitting.problem import Settings
from glmfast.formula import Spec
from glmfast.formula.syntax import column_names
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
from glmfast.sklearn.reading import as_formula, by_position, is_plain, with_gaps

# Rates, fractional weights and one-hot columns are usual here, and only inference minds them.
_ABOUT_INFERENCE = AliasingWarning, CountWarning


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
    intercept_: Any = field(init=False)
    coef_names_: Array = field(init=False)
    result_: GlmResult | GlmPath = field(init=False)

    @property
    def coef_(self) -> Floats:
        """The coefficients that `coef_names_` names."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        # The selectors take these for the columns of X, and there is no tag to tell them otherwise.
        if _is_read_by_selector() and not self._follows_columns():
            raise DataError(
                f"coef_ is of {quoted(self.coef_names_.tolist())}, not of the columns of X in "
                "their order, so it cannot select among those; encode X in an earlier step, "
                "and leave out the formula"
            )
        coefficients: Floats = vars(self)["coef_"]
        return coefficients

    @coef_.setter
    def coef_(self, coefficients: Floats) -> None:
        self.__dict__["coef_"] = coefficients

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _follows_columns(self) -> bool:
        """Whether each column of X has one coefficient, in its own place."""
        model = self.result_.record.model
        spec = model.spec
        if not len(spec.terms) == len(self.coef_names_) == self.n_features_in_:
            return False
        if model.formula is None or not isinstance(spec, Spec):
            return True
        inputs = {v.label: column_names([v.expression]) for v in spec.variables}
        read = [set().union(*map(inputs.__getitem__, term.variables)) for term in spec.terms]
        return read == [{name} for name in getattr(self, "feature_names_in_", ())]

    def _threads(self) -> thread_pool:
        return thread_pool(read_threads(self.n_threads))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _read_x(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, so that its text and categories become factors.

        An ordinary array is not searched for NaN, which shows later at no cost.
        """
        formula = self.formula if reset else self.result_.record.model.formula
        if is_plain(X) and formula is None and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        if is_frame(X):
            table = as_table(X)  # refuses a lazy frame by name
            if isinstance(X, Mapping):  # scikit-learn finds no names in one
                for name in table.names:
                    table.column(name)  # refuses a wrong length
                X = pd.DataFrame(dict(X), table.row_labels())
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if formula is not None:
            raise DataError("a formula names columns, so X must be a data frame")
        return validate_data(self, with_gaps(X), reset=reset, accept_sparse="csr")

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
            with self._threads() as pool:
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
            if not isinstance(warning, _ABOUT_INFERENCE):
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
        betas, model = np.atleast_2d(self.coef_), self.result_.record.model
        rows = read_new_rows(model, self._read_x(X, reset=False), by_position(offset))
        if rows.missing is not None:
            raise DataError(
                f"X or the offset has a missing value (NaN) in "
                f"{rows.table.describe_rows(rows.missing)}; impute it"
            )
        first, is_array = rows.predictors[0], is_plain(X) and rows.array is X
        if len(betas) > 1 and is_array and X.dtype == np.float64 and self.n_threads in (None, -1):
            # This reads X once for all classes, but on as many threads as BLAS likes.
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


def _is_read_by_selector() -> bool:
    """Whether one asked for the attribute that calls this, perhaps of a frozen estimator."""
    for depth in 2, 3:
        module = sys._getframemodulename(depth) or ""
        if not module.startswith("sklearn.frozen"):
            break
    return module.startswith("sklearn.feature_selection")
