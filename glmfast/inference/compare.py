"""Information criteria of several fits of the same rows."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
import pandas as pd

from glmfast.errors import DataError
from glmfast.inference.lrtest import check_same_rows, model_names
from glmfast.inference.training import require_choice
from glmfast.results.result import GlmResult


def compare(*fits: GlmResult, criterion: Literal["aic", "aicc", "bic"] = "aic") -> pd.DataFrame:
    """Compare models, nested or not, by their information criteria.

    Returns
    -------
    DataFrame
        A row for each model, in the order given: `model`, `family`, `df` (its parameters),
        `loglik`, `aic`, `aicc` and `bic`, then by `criterion` its distance `delta` from the best
        and its Akaike `weight`.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
    >>> fits = [gf.glm(formula, data, family="poisson") for formula in ["y ~ 1", "y ~ x"]]
    >>> gf.compare(*fits)["weight"].round(2).tolist()
    [0.25, 0.75]
    """
    if not fits or not all(isinstance(fit, GlmResult) for fit in fits):
        raise DataError("compare needs results of glm, each as its own argument")
    require_choice("criterion", criterion, ("aic", "aicc", "bic"))
    names = model_names(fits)
    for fit, name in zip(fits, names, strict=True):
        check_same_rows(fits[0], fit, f"{names[0]!r} and {name!r}")
        if math.isnan(fit.loglik):
            raise DataError(f"{name!r} has no likelihood: its family is {fit.family.name}")
        if fit._figures.firth:
            raise DataError(f"{name!r} is bias-reduced, so it does not maximise the likelihood")
        if _is_discrete(fit) != _is_discrete(fits[0]):
            raise DataError(
                f"the {fits[0].family.name} and {fit.family.name} families cannot be compared: "
                "one gives probabilities, and the other densities"
            )
    rows = [
        (name, fit.family.name, fit._n_parameters, fit.loglik, fit.aic, _aicc(fit), fit.bic)
        for fit, name in zip(fits, names, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["model", "family", "df", "loglik", "aic", "aicc", "bic"])
    delta = table[criterion] - table[criterion].min()
    evidence = np.exp(-delta / 2)
    return table.assign(delta=delta, weight=evidence / evidence.sum())


def _aicc(fit: GlmResult) -> float:
    k = fit._n_parameters
    return fit.aic + 2 * k * (k + 1) / (fit.nobs - k - 1) if fit.nobs > k + 1 else math.inf


def _is_discrete(fit: GlmResult) -> bool:
    return fit.family.is_count or fit.family.rows in ("binomial", "multinomial")
