"""scikit-learn estimators. They need the `sklearn` extra."""

from glmfast.sklearn.classifier import GLMClassifier
from glmfast.sklearn.regressor import GLMRegressor

__all__ = ["GLMClassifier", "GLMRegressor"]
