"""P-values and critical values for a family of comparisons."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import optimize, special

from glmfast.arrays import Floats
from glmfast.results.distributions import quantile, two_sided

ADJUSTMENTS = ("tukey", "sidak", "bonferroni", "holm", "fdr", "none")
_NODES = 24


def adjust_families(
    statistics: Floats, df: Floats | float, level: float, adjust: str, n_means: int
) -> tuple[Floats, Floats]:
    """The p-value and the critical value of every statistic; each row is one family.

    `df` is one number, or one for each statistic.
    """
    dfs = np.broadcast_to(df, statistics.size).reshape(statistics.shape)
    critical_value, pvalues, multiples = cache(_critical_value), [], []
    for family, own in zip(statistics, dfs, strict=True):
        count = int(np.count_nonzero(~np.isnan(family)))
        # Tukey's family is that of the means whose pairs are all estimable.
        size = min(n_means, math.ceil((1 + math.sqrt(1 + 8 * count)) / 2))
        pvalues.append(_adjusted_pvalues(family, own, adjust, size))
        multiples.append(_over_df(partial(critical_value, level, adjust, size, count), own))
    return np.concatenate(pvalues), np.concatenate(multiples)


def _over_df(function: Callable[[float], float], dfs: Floats) -> Floats:
    """Of many distinct degrees of freedom by interpolation, as each value costs a search."""
    distinct, places = np.unique(dfs, return_inverse=True)
    known = distinct[~np.isnan(distinct)]
    if len(known) <= _NODES:
        return np.array([function(df) for df in distinct.tolist()])[places]
    logs = np.vectorize(lambda inverse: math.log(function(1 / inverse)))
    curve = Chebyshev.interpolate(logs, _NODES - 1, [1 / known[-1], 1 / known[0]])
    return np.asarray(np.exp(curve(1 / dfs)))


def _adjusted_pvalues(statistics: Floats, dfs: Floats, adjust: str, n_means: int) -> Floats:
    """Comparisons without a statistic are no part of the family."""
    known = np.flatnonzero(~np.isnan(statistics))
    raw = two_sided(statistics[known], dfs[known])
    order, raw, count = known[raw.argsort()], np.sort(raw), len(known)
    if adjust == "tukey" and n_means > 2:
        ranges = math.sqrt(2) * abs(statistics)
        raw = np.array([range_tail(ranges[k], n_means, dfs[k]) for k in order])
    elif adjust == "sidak":
        raw = -np.expm1(special.xlog1py(count, -raw))
    elif adjust == "bonferroni":
        raw = raw * count
    elif adjust == "holm":
        raw = np.maximum.accumulate(raw * np.arange(count, 0, -1))
    elif adjust == "fdr":
        raw = np.minimum.accumulate((raw * count / np.arange(1, count + 1))[::-1])[::-1]
    pvalues = np.full(len(statistics), np.nan)
    pvalues[order] = np.minimum(raw, 1)
    return pvalues


def _critical_value(level: float, adjust: str, n_means: int, count: int, df: float) -> float:
    """Holm's and the false discovery rate have no intervals of their own, and use Bonferroni's."""
    single = quantile(level, df)
    if adjust == "none" or count <= 1 or math.isnan(single):
        return single
    if adjust == "sidak":
        return quantile(level ** (1 / count), df)
    bonferroni = quantile(1 - (1 - level) / count, df)
    if adjust != "tukey":
        return bonferroni

    def excess(t: float) -> float:
        return range_tail(math.sqrt(2) * t, n_means, df) - (1 - level)

    widest = quantile(1 - (1 - level) / n_means**2, df)
    return float(optimize.brentq(excess, single / 2, widest, xtol=1e-12))


def range_tail(q: float, n_means: int, df: float) -> float:
    """P(studentized range > q), by the trapezoid rule in the largest mean and the log spread.

    SciPy's is too slow for thousands of pairs, and has no digits in the far tail.
    """
    spreads, chances = np.ones(1), np.ones(1)
    if df < math.inf:
        width = 1 / math.sqrt(2 * df)
        step = min(0.7 * width, 0.3 / math.log(4 * n_means))
        around = np.arange(-9 * width - 30 / df, 9 * width, step)
        chances = np.exp(df * (around - np.expm1(2 * around) / 2))
        # A large q is reached mostly through a small spread.
        logs = around - math.log1p(min(q, 1e100) ** 2 / (2 * df)) / 2
        spreads, chances = (
            np.exp(logs),
            np.exp(df * (logs - np.expm1(2 * logs) / 2)) / chances.sum(),
        )
    gaps = np.minimum(q * spreads, 60)[:, None]
    top = gaps / 2 + np.arange(-8, 8, 0.2)
    under = special.ndtr(top)
    share = np.minimum(special.ndtr(top - gaps) / under, 1)
    some_below = -np.expm1(special.xlog1py(n_means - 1, -share))
    densities = n_means * np.exp(-(top**2) / 2) / math.sqrt(2 * math.pi) * under ** (n_means - 1)
    return float(0.2 * chances @ (densities * some_below).sum(axis=1))
