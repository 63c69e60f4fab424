"""Figures by coefficient, and tables of Wald statistics, as pandas objects."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, FloatSeries, require_size
from glmfast.results.distributions import quantile, two_sided
from glmfast.results.noted import NotedFrame
from glmfast.results.record import FitRecord

TEST_COLUMNS = ("df", "statistic", "pvalue", "test")
LOG_ERRORS = "std_error and statistic are those of the logarithm of the estimate."
_WALD_COLUMNS = ("estimate", "std_error", "statistic", "pvalue", "lower", "upper")
_RATIOS = [_WALD_COLUMNS.index(name) for name in ("estimate", "lower", "upper")]


def label_index(labels: tuple[Any, ...]) -> pd.Index:
    """Of names, or of pairs of part and name. A caller may rename it."""
    return _shared_index(labels).view()


def labelled_frame(values: Floats, index: Any, columns: tuple[str, ...]) -> pd.DataFrame:
    """Takes over `values`. Most of a small frame's cost would be the index of its columns."""
    return pd.DataFrame(values, index, label_index(columns), copy=False)


def by_coefficient(fit: FitRecord, values: Floats, name: str) -> FloatSeries:
    return pd.Series(values, label_index(fit.model.labels), name=name, copy=False)


def wald_statistics(estimates: Floats, errors: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / errors


def wald_ends(fit: FitRecord, level: float) -> Floats:
    """A row of two ends for each coefficient."""
    params, margins = fit.params(), quantile(level, fit.df_of_coefficients()) * fit.std_errors()
    return np.array([params - margins, params + margins]).T


def wald_table(
    index: pd.Index,
    estimates: Floats,
    errors: Floats,
    pvalues: Floats,
    ends: Any,
    *,
    exponentiate: bool = False,
) -> NotedFrame:
    """The columns of `tidy`. `ends` are the lower ends and the upper ends."""
    columns = np.array([estimates, errors, wald_statistics(estimates, errors), pvalues, *ends])
    if exponentiate:
        with np.errstate(over="ignore"):
            columns[_RATIOS] = np.exp(columns[_RATIOS])
    return NotedFrame(columns.T, index, label_index(_WALD_COLUMNS), copy=False)


def coefficient_table(fit: FitRecord, ends: Floats, exponentiate: bool) -> pd.DataFrame:
    params, errors, index = fit.params(), fit.std_errors(), label_index(fit.model.labels)
    pvalues = two_sided(wald_statistics(params, errors), fit.df_of_coefficients())
    table = wald_table(index, params, errors, pvalues, ends.T, exponentiate=exponentiate)
    if not exponentiate:
        return table
    link = fit.family.link
    is_ratio = link in ("log", "logit", "cloglog") or (link == "identity" == fit.family.links[0])
    doubt = f"Under the {link} link, these exponentials are no ratios of means, odds or hazards."
    return table.noting(doubt * (not is_ratio)).noting(LOG_ERRORS, about="std_error")


def covariance_table(fit: FitRecord) -> pd.DataFrame:
    size = len(fit.estimate.beta)
    way_out = "std_errors, wald_test and contrasts need no such matrix"
    require_size(size**2, f"the covariance of {size:,} coefficients", way_out)
    cov, labels, without = fit.covariance().matrix(), fit.model.labels, fit.without_std_error()
    cov[without] = cov[:, without] = np.nan
    return pd.DataFrame(cov, label_index(labels), label_index(labels), copy=False)


@lru_cache(maxsize=64)
def _shared_index(labels: tuple[Any, ...]) -> pd.Index:
    if labels and isinstance(labels[-1], tuple):
        pairs = [label if isinstance(label, tuple) else ("", label) for label in labels]
        return pd.MultiIndex.from_tuples(pairs, names=["part", "term"])
    index: pd.Index = pd.Index(labels, dtype=str)
    return index
