"""What both forms of `glm_many` come down to."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from glmfast.arrays import Array, Indices
from glmfast.fitting.problem import Predictor
from glmfast.inputs.training import Model
from glmfast.interface.result import GlmResult


@dataclass(frozen=True, slots=True)
class Plan:
    """One model for each key, whose coefficients are reported under the labels of `model`.

    The kernel may do fit k on the `counts[k]` rows of `predictor` from `firsts[k]` on; a count of
    0 leaves it to `fit_one`, which is `glm` on that fit's own data. `vectors` holds y, weights,
    trials and offset, each None, a vector, or a matrix with a column for each fit. Fits of one
    `identity` other than None have the same answer.
    """

    keys: pd.Index[Any]
    model: Model
    predictor: Predictor
    vectors: tuple[Array, Array | None, Array | None, Array | None]
    firsts: Indices
    counts: Indices
    nobs: Array
    fit_one: Callable[[int], GlmResult]
    identity: Callable[[int], Hashable] = lambda k: None
