"""The regressor."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, as_family
from glmfast.sklearn.base import LinearEstimator
from glmfast.sklearn.reading import read_target, read_weights


@dataclass(eq=False, repr=False)
class GLMRegressor(RegressorMixin, LinearEstimator):  # type: ignore[misc]
    """A generalized linear model of the mean.

    Parameters
    ----------
    family : str, Family class or Family
        As in `glmfast.glm`, among those with one linear predictor.
    alpha, l1_ratio, standardize
        The penalty, as in `glmfast.glm_path`. The defaults are scikit-learn's habits: a positive
        alpha alone gives a ridge penalty on the columns as they are.
    formula : str, optional
        A right-hand side such as `"ns(age, 3) * sex + offset(log(years))"`, for X a data frame.
        By default each column is a term, and text and categorical columns are factors.
    fit_intercept : bool
    firth, max_iter, tol, n_threads
        As in `glmfast.glm`. A penalised fit sets its own `max_iter` and `tol`.

    Attributes
    ----------
    coef_ : array of shape (n_terms,)
        Always finite: the shortest if columns are aliased, and large under separation.
    intercept_ : float
    coef_names_ : array of str
    result_ : GlmResult or GlmPath
        The fit, for its summary and tests; with a penalty, a path of one alpha.

    Examples
    --------
    >>> from glmfast.sklearn import GLMRegressor
    >>> model = GLMRegressor(family="poisson").fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    family: str | Family | type[Family] = "gaussian"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(DataError, TypeError):  # a search may yet replace it, and fit will refuse it
            tags.target_tags.positive_only = not as_family(self.family).supports(-1.0)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """`sample_weight` are prior weights, and `offset` is added to the linear predictor."""
        family = as_family(self.family)
        if isinstance(family, JointFamily):
            raise DataError(
                f"the {family.name} family has several linear predictors; "
                "use GLMClassifier for classes, or else glmfast.glm"
            )
        X = self._read_x(X, reset=True)
        y = read_target(y)
        if y.dtype.kind not in "fiub":
            y = check_array(y, ensure_2d=False, dtype=np.float64)
        y = y.astype(np.float64, copy=False)
        weights = read_weights(sample_weight, len(y))
        intercepts, coefficients = self._fit(X, y, family, weights, offset)
        self.intercept_, self.coef_ = float(intercepts[0]), coefficients[0]
        return self

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The mean. `offset` is needed if `fit` had one."""
        with self._threads():
            eta = self._linear_predictors(X, offset)[0]
            return self.result_.family.link.inverse(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared, which unlike a deviance can be compared between families."""
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))
