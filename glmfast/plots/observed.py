"""The data behind an effect plot: the rows if they are few, else their means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.data import as_factor
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.training import Model, Rows
from glmfast.plots import points
from glmfast.results.typical import Typical


@dataclass(frozen=True, slots=True)
class Observed:
    """For a factor, `x` is the position of the row's level."""

    x: Floats
    y: Floats
    weights: Floats

    def where(self, rows: Mask) -> Observed:
        return Observed(self.x[rows], self.y[rows], self.weights[rows])


def column_values(model: Model, rows: Rows, column: Typical) -> Floats:
    """The numbers, or the positions among the column's levels; NaN where missing."""
    if isinstance(model.spec, ArraySpec):
        matrix: Any = rows.predictors[0].matrix.blocks[0].values
        one = matrix[:, [model.spec.names.index(column.name) - model.spec.intercept]]
        values = (one if isinstance(one, np.ndarray) else one.toarray()).ravel()
    else:
        values = rows.table.column(column.name)
    if not column.levels:
        return np.asarray(values, np.float64)
    factor, position = as_factor(values), {level: k for k, level in enumerate(column.levels)}
    table = np.array([*(position.get(level, np.nan) for level in factor.levels), np.nan])
    return table[factor.codes]


def draw_rows(ax: Any, data: Observed, total: Observed, jitter: float, look: Any) -> None:
    """The area of a point follows its weight, such as its trials."""
    shift = jitter * np.random.default_rng(0).uniform(-1, 1, len(data.x))
    sizes = (16 * data.weights / total.weights.mean()).clip(3, 90)
    alpha = 0.8 * points.opacity(len(total.x))
    ax.scatter(data.x + shift, data.y, s=sizes, alpha=alpha, linewidths=0, **look)


def draw_means(ax: Any, data: Observed, is_factor: bool, look: Any) -> None:
    n_bins = int(np.clip(np.sqrt(len(data.x)) / 2, 2, 25))
    bins = (
        np.unique(data.x, return_inverse=True)[1] if is_factor else points.bins_of(data.x, n_bins)
    )
    x, y = points.means_by(bins, data.weights, data.x, data.y)
    ax.plot(x, y, linestyle="", markersize=4.5, markerfacecolor="white", zorder=2.5, **look)


def draw_rug(ax: Any, data: Observed, colour: str) -> None:
    """Where the zeros and ones are."""
    ax.scatter(data.x, data.y, marker="|", s=45, color=colour, alpha=0.5, linewidths=0.8)
