"""All that is known of a penalised path. Plots and storage read this, and never a `GlmPath`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Indices
from glmfast.families import Multinomial
from glmfast.inputs.model import Model


@dataclass(frozen=True, slots=True)
class Validation:
    """For each alpha, per unit of weight. NaN where the path of a fold had ended."""

    deviance: Floats
    std_error: Floats

    @property
    def best(self) -> int:
        return int(np.nanargmin(self.deviance))

    @property
    def within_one_error(self) -> int:
        best = self.best
        return int(np.argmax(self.deviance <= self.deviance[best] + self.std_error[best]))


@dataclass(frozen=True, slots=True, eq=False)
class PathRecord:
    model: Model
    alphas: Floats
    beta: Floats  # by alpha, linear predictor and column
    deviances: Floats
    validation: Validation | None
    l1_ratio: float
    null_deviance: float
    nobs: int
    n_dropped: int
    n_iter: int

    def labels(self) -> pd.Index:
        names = list(self.model.spec.names)
        if isinstance(self.model.family, Multinomial):
            parts = [list(self.model.family.classes), names]
            return pd.MultiIndex.from_product(parts, names=["part", "term"])
        return pd.Index(names, name="term")

    def n_nonzero(self) -> Indices:
        used = self.beta[:, :, int(self.model.spec.intercept) :].any(axis=1)
        return np.asarray(np.count_nonzero(used, axis=1))
