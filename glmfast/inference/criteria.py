"""Information criteria of several fits of the same rows."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmfast.errors import DataError, require_choice
from glmfast.inference.nested import check_same_rows, model_names
from glmfast.results.noted import NotedFrame
from glmfast.results.prediction import is_discrete
from glmfast.results.record import FitRecord
from glmfast.results.tables import label_index

_CRITERIA = ("aic", "aicc", "bic")


def compare(fits: Sequence[FitRecord], criterion: str) -> pd.DataFrame:
    require_choice("criterion", criterion, _CRITERIA)
    names = model_names(fits)
    for fit, name in zip(fits, names, strict=True):
        check_same_rows(fits[0], fit, f"{names[0]!r} and {name!r}")
        if math.isnan(fit.loglik):
            raise DataError(f"{name!r} has no likelihood: its family is {fit.family.name}")
        if fit.figures.firth:
            raise DataError(f"{name!r} is bias-reduced, so it does not maximise the likelihood")
        if bool(fit.figures.mean_weight) != bool(fits[0].figures.mean_weight):
            raise DataError(
                f"{names[0]!r} and {name!r} count weights differently; give both the same cov="
            )
        if is_discrete(fit.family) != is_discrete(fits[0].family):
            raise DataError(
                f"the {fits[0].family.name} and {fit.family.name} families cannot be compared: "
                "one gives probabilities, and the other densities"
            )
    criteria = np.array([(fit.aic, _aicc(fit), fit.bic) for fit in fits])
    chosen = criteria[:, _CRITERIA.index(criterion)]
    with np.errstate(invalid="ignore"):  # every AICc may be infinite
        deltas = chosen - chosen.min()
    evidence = np.exp(-deltas / 2)
    figures = np.column_stack([criteria, deltas, evidence / evidence.sum()])
    rows = [
        (name, fit.family.name, fit.n_parameters, fit.loglik, *own)
        for fit, name, own in zip(fits, names, figures.tolist(), strict=True)
    ]
    columns = ("model", "family", "df", "loglik", *_CRITERIA, "delta", "weight")
    return NotedFrame(rows, columns=label_index(columns))


def _aicc(fit: FitRecord) -> float:
    k = fit.n_parameters
    return fit.aic + 2 * k * (k + 1) / (fit.nobs - k - 1) if fit.nobs > k + 1 else math.inf
