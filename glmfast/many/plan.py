"""What both forms of `glm_many` come down to."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Floats, Indices, Mask
from glmfast.families import Family
from glmfast.fitting.problem import Predictor
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.model import Model
from glmfast.results.record import FitRecord

VECTORS = ("weights", "freq_weights", "offset")  # the arguments with a value for each row
type Fitter = Callable[[Arguments, Family], FitRecord]  # what `glm` does


class Shrunken(NamedTuple):
    """Each fit's theta, and the degrees of freedom of its tests; NaN where there is none.

    `starts` has coefficients in the kernel's own form, for the model that gave the thetas.
    """

    thetas: Floats
    dfs: Floats
    starts: Floats | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """One model for each key, whose coefficients are reported under the labels of `model`.

    The kernel may do fit k on the `counts[k]` rows of `predictor` from `firsts[k]` on; a count of
    0 leaves it to `fit_one`, which is `glm` on that fit's own data. `vectors` holds y, weights,
    trials and offset, each None, a vector, or a matrix with a column for each fit. Fits of one
    `identity` other than None have the same answer. `weights` leave out the frequencies.
    """

    keys: pd.Index
    model: Model
    predictor: Predictor
    vectors: tuple[Array, Array | None, Array | None, Array | None]
    weights: Array | None
    firsts: Indices
    counts: Indices
    nobs: Array
    fit_as: Callable[[int, Family], FitRecord]
    identity: Callable[[int], Hashable] = lambda k: None
    shrunken: Shrunken | None = None

    def any_row(self, flags: Mask) -> Mask:
        """For each fit, whether it has a flagged row among those that the kernel may do."""
        if flags.ndim == 2:
            return np.asarray(flags.any(axis=0))
        before = np.append(0, flags.cumsum())
        return np.asarray(before[self.firsts + self.counts] > before[self.firsts])

    def fit_one(self, k: int) -> FitRecord:
        family = self.model.family
        if self.shrunken is None or math.isnan(self.shrunken.thetas[k]):
            return self.fit_as(k, family)
        fit = self.fit_as(k, family.with_shape(self.shrunken.thetas[k]))
        fit.figures.df_test = float(self.shrunken.dfs[k])
        return fit


class Found(NamedTuple):
    """A row for each fit, filled in where `done`. `variances` are those at a dispersion of 1.

    `sums` has the deviance, Pearson's statistic, the log-likelihood, theta and the number of
    fractional counts.
    """

    beta: Floats
    variances: Floats
    sums: Floats
    done: Array

    @staticmethod
    def empty(n_fits: int, size: int) -> Found:
        beta, variances = np.full((2, n_fits, size), np.nan)
        return Found(beta, variances, np.full((n_fits, 5), np.nan), np.zeros(n_fits, np.uint8))
