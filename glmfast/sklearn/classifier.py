"""The classifier."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from glmfast.arrays import Array, Floats
from glmfast.data import Factor, level_label
from glmfast.errors import DataError, require_choice
from glmfast.families import Binomial, Multinomial
from glmfast.inputs.options import check_flag
from glmfast.sklearn.base import LinearEstimator
from glmfast.sklearn.reading import read_target, read_weights

_LINKS = ("logit", "probit", "cloglog", "cauchit")  # they give any row a probability
_FEW_CLASSES = 10


@dataclass(eq=False, repr=False)
class GLMClassifier(ClassifierMixin, LinearEstimator):  # type: ignore[misc]
    """A binomial model of two classes, or a multinomial one of more.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "cauchit"}
        More than two classes need the logit.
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
    classes_ : array
        Those with a positive weight, sorted.
    coef_ : array of shape (1, n_terms) for two classes, else (n_classes, n_terms)
        Without a penalty, against the first class.
        Always finite: the shortest if columns are aliased, and large under separation.
    intercept_ : array of shape (1,) or (n_classes,)
    coef_names_ : array of str
    result_ : GlmResult or GlmPath
        The fit, for its summary and tests; with a penalty, a path of one alpha.

    Examples
    --------
    >>> from glmfast.sklearn import GLMClassifier
    >>> model = GLMClassifier().fit([[0]] * 3 + [[1]] * 4, list("aababbb"))
    >>> model.predict_proba([[1]]).round(6)
    array([[0.25, 0.75]])
    """

    link: str = "logit"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(TypeError, ValueError):  # only fit may refuse a parameter
            tags.classifier_tags.multi_class = bool(self.link == "logit" and not self.firth)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """`offset` is added to the linear predictor, and needs two classes."""
        require_choice("link", self.link, _LINKS)
        check_flag("firth", self.firth)
        X = self._read_x(X, reset=True)
        y = read_target(y)
        weights = read_weights(sample_weight, len(y))
        classes, response = _read_classes(y, weights)
        is_binary = len(classes) == 2
        if not (is_binary or self.__sklearn_tags__().classifier_tags.multi_class):
            raise DataError(
                f"Only binary classification is supported with link={self.link!r} and "
                f"firth={self.firth}, but y has {len(classes)} classes"
            )
        family = Binomial(self.link) if is_binary else Multinomial()
        self.intercept_, self.coef_ = self._fit(X, response, family, weights, offset)
        if not is_binary and len(self.coef_) < len(classes):
            self.intercept_ = np.append(0, self.intercept_)
            self.coef_ = np.vstack([np.zeros(self.coef_.shape[1]), self.coef_])
        self.classes_ = classes
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The linear predictors; for two classes, shifted to be 0 at even odds."""
        with self._threads():
            etas = self._linear_predictors(X, offset)
        if len(etas) > 1:
            return etas.T
        etas -= self.result_.family.link(0.5)
        return np.asarray(etas[0])

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The likeliest class. `offset` is needed if `fit` had one."""
        scores = self.decision_function(X, offset)
        best = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(best)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """A column for each of `classes_`."""
        with self._threads():
            etas = self._linear_predictors(X, offset)
            if len(etas) > 1:
                return np.asarray(softmax(etas, axis=0).T)
            family, (eta,) = self.result_.family, etas
            # 1 - p would lose a tail's digits.
            if family.link == "cloglog":
                with np.errstate(over="ignore"):
                    rest = np.exp(-np.exp(eta))
            else:
                rest = family.link.inverse(-eta)
            return np.array([rest, family.link.inverse(eta)]).T

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))


def _are_whole(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values == values.round()).all())


def _read_classes(y: Array, weights: Floats | None) -> tuple[Array, Factor]:
    """A row of weight zero has no say, so its code does not matter."""
    if y.dtype.kind == "O":  # which may not even sort
        check_classification_targets(y)
    classes = np.unique(y if weights is None else y[weights != 0])
    if len(classes) > _FEW_CLASSES or (y.dtype.kind not in "iubUO" and not _are_whole(classes)):
        check_classification_targets(y)  # slow, and here only to refuse or to warn
    if len(classes) < 2:
        found = f"only one class: {classes.tolist()[0]!r}" if len(classes) else "none"
        raise DataError(
            f"y needs at least 2 classes among the rows whose weight is not zero, but has {found}"
        )
    codes = (y == classes[1] if len(classes) == 2 else classes[:-1].searchsorted(y)).astype(
        np.int32
    )
    return classes, Factor(codes, tuple(map(level_label, classes.tolist())))
