"""Tail probabilities and quantiles. An infinite `df` means that the dispersion is known."""

import math
from numbers import Real

import numpy as np
lazy from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from glmfast.arrays import Floats
from glmfast.errors import DataError


def two_sided(statistics: Floats, df: Floats | float) -> Floats:
    """Of t or z statistics."""
    is_normal = not isinstance(df, np.ndarray) and df == math.inf
    tails: Floats = ndtr(-abs(statistics)) if is_normal else stdtr(df, -abs(statistics))
    return 2 * tails


def quantile[Df: (Floats, float, Floats | float)](level: float, df: Df) -> Df:
    """The multiple of the standard error that gives a two-sided interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise DataError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}")
    tail = (1 - level) / 2
    if isinstance(df, np.ndarray):
        return -np.asarray(stdtrit(df, tail))
    return -float(ndtri(tail) if df == math.inf else stdtrit(df, tail))


def deviance_test(
    gain: float, df: float, dispersion: float, df_resid: float
) -> tuple[float, float]:
    """The statistic and p-value of a fall in deviance: F, or chi-squared at infinite `df_resid`."""
    if df == 0:
        return math.nan, math.nan
    gain = max(gain, 0.0)
    if df_resid == math.inf:
        return gain, float(chdtrc(df, gain))
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = float(np.float64(gain) / df / dispersion)
    return statistic, float(fdtrc(df, df_resid, statistic))
