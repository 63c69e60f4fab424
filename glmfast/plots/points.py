"""Many rows as few marks: one point for each spot that has any, or the means of bins."""

from typing import Any

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.plots import style

MOST_POINTS = 3_000
_SPOTS = 120  # along each axis
_SAMPLE_FOR_EDGES = 50_000


def opacity(n_points: int) -> float:
    return float(np.clip(7 / np.sqrt(max(n_points, 1)), 0.15, 0.6))


def draw_cloud(ax: Any, x: Floats, y: Floats) -> None:
    """A scatter plot. Of many rows it shows density by shade, and still every outlier."""
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_finite], y[is_finite]
    if len(x) <= MOST_POINTS:
        ax.scatter(x, y, s=12, color=style.COLOURS[0], alpha=opacity(len(x)), linewidths=0)
        return
    spots = _spot(np.log(x) if ax.get_xscale() == "log" else x) * _SPOTS + _spot(y)
    counts = np.bincount(spots)
    members = np.zeros(len(counts), np.intp)
    members[spots] = np.arange(len(x))
    order = np.argsort(counts)[np.count_nonzero(counts == 0) :]  # the densest on top
    shown, shades = members[order], np.log(counts[order])
    darkest = max(shades[-1], 1)
    scale = {"cmap": "Blues", "vmin": -0.6 * darkest, "vmax": darkest}
    ax.scatter(x[shown], y[shown], s=9, c=shades, linewidths=0, rasterized=True, **scale)


def bins_of(x: Floats, n_bins: int) -> Indices:
    """About as many rows in each bin. Equal values share one, and few values get one each."""
    sample = x[:: len(x) // _SAMPLE_FOR_EDGES | 1]
    edges = np.unique(sample)
    if len(edges) > n_bins:
        edges = np.unique(np.quantile(sample, np.arange(n_bins) / n_bins, method="lower"))
    return np.searchsorted(edges[1:], x, "right")


def means_by(bins: Indices, weights: Floats, *columns: Floats) -> list[Floats]:
    """The weighted mean of each column in each bin that has rows."""
    totals = np.bincount(bins, weights)
    used = totals > 0
    return [np.bincount(bins, weights * column)[used] / totals[used] for column in columns]


def _spot(values: Floats) -> Indices:
    scaled = (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(scaled * (_SPOTS - 1), np.intp)
