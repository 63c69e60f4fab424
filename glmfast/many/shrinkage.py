"""Negative binomial thetas for the columns of Y, each drawn towards those of a like mean.

Here alpha is 1 / theta, and u = log(1 + alpha mean) is the log of a column's variance over the
Poisson's. Were exp(u) inverse gamma after the data, a Wald statistic would be exactly t; so each
column gets the theta and the degrees of freedom that match the posterior mean and variance of u.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
lazy from scipy.special import betainc, digamma, polygamma

from glmfast.arrays import Floats, Indices
from glmfast.errors import DataError
from glmfast.fitting.problem import Settings
from glmfast.many.batches import profile_curves
from glmfast.many.counts import Counts, read_counts
from glmfast.many.grid import Grid
from glmfast.many.plan import Plan, Shrunken
from glmfast.many.prior import posterior_moments
lazy from glmfast.fitting.rank import find_basis

_COUNTS = 1e-9, 1e18  # a column whose largest value is outside them has no say, and is left to glm
_LEAST_EXCESS = 1e-4  # of u, which keeps theta finite
# A mean of gamma variables whose shapes sum to k has a log with heavy tails. Even at the true
# theta, a Wald test then needs about 4 k degrees of freedom, and a likelihood-ratio test 10 k.
_DF_PER_SHAPE = 6.5
_LEAST_WILD, _WILD_RATIO = 10, 2  # a wild count is at least this, and this many times the next
_WILD_CHANCE = 0.1  # beside those two conditions, few sound columns pass it


def with_shrunken_thetas(plans: list[Plan], settings: Settings) -> list[Plan]:
    """A reduced model is fitted at the thetas of the full one, which comes first."""
    shrunken = _shrink(plans[0], settings)
    return [
        replace(plan, shrunken=shrunken._replace(starts=None) if k else shrunken)
        for k, plan in enumerate(plans)
    ]


def _shrink(plan: Plan, settings: Settings) -> Shrunken:
    """NaN for a column that has no counts, or that `glm` will refuse."""
    rank, counts = _rank(plan, settings), read_counts(plan)
    thetas, dfs = np.full((2, len(plan.keys)), np.nan)
    largest = counts.y.max(axis=0).astype(np.float64)
    usable = np.flatnonzero((largest > _COUNTS[0]) & (largest < _COUNTS[1]))
    if not len(usable):
        return Shrunken(thetas, dfs)
    if len(usable) < len(thetas):
        counts = counts.take(usable)
    means, totals, largest = counts.means(), counts.totals(), largest[usable]
    classes, grid = _classes(means), Grid.for_rows(plan.nobs[0])
    scales, n_knots = np.empty(len(means)), np.empty(len(means), np.intp)
    for members in classes:  # at the last knot, hardly one count would be above 0
        scales[members] = scale = largest[members].max()
        n_knots[members] = grid.count_knots(2 * totals[members].max() * scale)
    profile = partial(profile_curves, plan, settings, grid.gap)
    starts = np.zeros((len(thetas), len(plan.model.labels)))
    curves, starts[usable] = profile(counts, scales, n_knots)

    centres, variances, likeliest = np.empty((3, len(means)))
    for members in classes:
        scale, logs = scales[members[0]], grid.interpolate(curves[members, : n_knots[members[0]]])
        likeliest[members] = grid.peaks(logs) / scale
        centres[members], variances[members] = posterior_moments(
            logs, means[members] / scale, grid.n_parts
        )
    df = np.interp(-variances, *_df_by_variance())
    excess = np.maximum(centres + digamma(df / 2) - np.log(df / 2), _LEAST_EXCESS)
    thetas[usable] = theta = means / np.expm1(excess)
    shapes = totals / max(rank, 1) * theta * (1 + theta / means)
    shares = _wild_shares(counts, 1 / means + likeliest, rank, grid, profile)
    dfs[usable] = 1 / (1 / df + 1 / (_DF_PER_SHAPE * shapes) + shares**2)
    return Shrunken(thetas, dfs, starts)


def _rank(plan: Plan, settings: Settings) -> int:
    matrix = plan.predictor.matrix
    rank = find_basis(matrix, settings.pool).matrix.n_columns if matrix.n_columns else 0
    if rank >= plan.nobs[0]:
        raise DataError(
            f"the model has a coefficient for each of its {rank:,} rows, so nothing is left to "
            "estimate theta from; give it a value, as in family=NegativeBinomial(theta=10)"
        )
    return rank


def _classes(means: Floats) -> list[Indices]:
    """Columns in the order of their means, cut between unequal ones into classes of like size."""
    ordered = means.argsort(kind="stable")
    size = math.ceil(len(means) / max(1, round(math.sqrt(len(means)) / 4)))
    edges = means[ordered].searchsorted(means[ordered[::size]])
    return np.split(ordered, np.unique(edges)[1:])


@cache
def _df_by_variance() -> tuple[Floats, Floats]:
    """Minus the variance of the log of an inverse gamma, and its degrees of freedom."""
    dfs = np.geomspace(0.1, 1e5, 600)
    return -polygamma(1, dfs / 2), dfs


def _wild_shares(
    counts: Counts,
    variances: Floats,
    rank: int,
    grid: Grid,
    profile: Callable[[Counts, Floats, Indices], tuple[Floats, Floats]],
) -> Floats:
    """The share of each column's 1 / mean + alpha that is due to one wild count, or 0.

    Such a count moves a mean more than any theta allows for. Its share has one degree of freedom,
    so by Satterthwaite's rule the tests have few.
    """
    shares, columns = np.zeros(len(variances)), np.arange(len(variances))
    with np.errstate(over="ignore", invalid="ignore"):
        rates = counts.y * counts.spread(
            None if counts.offset is None else np.exp(-counts.offset), 1.0
        )
    rows = rates.argmax(axis=0)
    highest, rates[rows, columns] = rates[rows, columns], 0
    others = rates.max(axis=0)
    is_high = (counts.y[rows, columns] >= _LEAST_WILD) & (highest > _WILD_RATIO * others)
    columns = np.flatnonzero(is_high & (others > 0))
    if not len(columns):
        return shares
    suspects, places = counts.take(columns), (rows[columns], np.arange(len(columns)))
    nobs, weights = suspects.nobs(), suspects.spread(suspects.weights, 1.0).copy()
    weights[places] -= suspects.spread(suspects.precisions, 1.0)[places]
    rest = replace(suspects, y=suspects.y * (weights > 0), weights=weights)
    scales = rest.y.max(axis=0).astype(np.float64)
    n_knots = grid.count_knots(np.max(variances[columns] * scales))
    curves = profile(rest, scales, np.full(len(columns), n_knots))[0]
    alphas = grid.peaks(grid.interpolate(curves)) / scales
    left = np.minimum((1 / rest.means() + alphas) / variances[columns], 1)
    # Among normal residuals, the share of their squares that one leaves has a beta distribution.
    df = np.maximum(nobs - rank, 1)
    chances = nobs * betainc((df - 1) / 2, 0.5, left * (df - 1) / df)
    shares[columns] = np.where((chances < _WILD_CHANCE) & curves.any(axis=1), 1 - left, 0)
    return shares
