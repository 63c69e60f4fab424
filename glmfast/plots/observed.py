"""The data behind an effect plot: the rows if they are few, else their means."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.data import as_factor
from glmfast.families import Link
from glmfast.inference.training import training_on
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.model import Model, Rows
from glmfast.plots import points, style
from glmfast.plots.effects import Effect, is_rate
from glmfast.results.rows import checked_columns
from glmfast.results.typical import Typical

_FEW_VALUES = 10


@dataclass(frozen=True, slots=True)
class Observed:
    """The rows that belong to one curve. For a factor, `x` is the position of the row's level."""

    curve: int
    x: Floats
    y: Floats
    fitted: Floats
    weights: Floats


def observe(found: Effect) -> list[Observed]:
    """A `by` that is a number makes no groups, and all rows go with the middle curve."""
    fit = found.fit
    rows, model = checked_columns(fit), fit.model
    data = training_on(fit, rows)
    y, fitted = np.atleast_2d(data.observed().T, data.means().T)
    weights = np.ones(len(rows.y)) if rows.total_weights is None else rows.total_weights
    if is_rate(fit) and (offset := rows.predictors[0].offset) is not None:
        exposure = np.exp(offset)
        y, fitted, weights = y / exposure, fitted / exposure, weights * exposure
    x = _column_values(model, rows, found.along)
    n_groups, is_known = len(found.groups), np.isfinite(x)
    members = {n_groups // 2: is_known}
    if found.by and found.by.levels:
        groups = _column_values(model, rows, found.by)
        members = {k: is_known & (groups == k) for k in range(n_groups)}
    return [
        Observed(j * n_groups + k, x[own], y[j, own], fitted[j, own], weights[own])
        for j in range(len(y))
        for k, own in members.items()
        if own.any()
    ]


def draw_data(ax: Any, found: Effect, data: list[Observed]) -> None:
    y = np.concatenate([own.y for own in data])
    is_few = len(y) <= points.MOST_POINTS
    is_binary = found.fit.family.rows in ("binomial", "multinomial") and np.isin(y, (0, 1)).all()
    if is_few and not is_binary:
        _draw_rows(ax, found, data)
        _cut_off_outliers(ax, y, found.bands)
        return
    for own in data:
        _draw_means(ax, found, own)
        if is_few and not found.along.levels and len(found.classes) == 1:
            ax.scatter(own.x, own.y, s=45, alpha=0.5, linewidths=0.8, **style.look(own.curve, "|"))
    style.add_note(ax, f"open marks: {'' if found.along.levels else 'adjusted '}means of the data")


def _column_values(model: Model, rows: Rows, column: Typical) -> Floats:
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


def _draw_rows(ax: Any, found: Effect, data: list[Observed]) -> None:
    """The area of a point follows its weight. Rows that share an x are spread out a little."""
    weights = np.concatenate([own.weights for own in data])
    values = np.unique(np.concatenate([own.x for own in data]))
    spread = float(bool(found.along.levels))
    if not spread and 1 < len(values) <= min(_FEW_VALUES, len(weights) / 3):
        spread = np.diff(values).min() / 3 if ax.get_xscale() == "linear" else 0
    rng, is_grouped = np.random.default_rng(0), not found.by or bool(found.by.levels)
    for own in data:
        jitter = found.shift(own.curve) + found.slot * rng.uniform(-0.3, 0.3, len(own.x))
        ax.scatter(
            own.x + spread * jitter,
            own.y,
            s=(16 * own.weights / weights.mean()).clip(4, 90),
            alpha=0.8 * points.opacity(len(weights)),
            linewidths=0,
            **style.look(own.curve) if is_grouped else {"color": style.GREY},
        )


def _draw_means(ax: Any, found: Effect, own: Observed) -> None:
    if found.along.levels:  # adjusted, they would only repeat the estimates
        bins = own.x.astype(np.intp)
        x, y = points.means_by(bins, own.weights, own.x, own.y)
        x += found.shift(own.curve) + found.slot / 4
    else:
        bins = points.bins_of(own.x, int(np.clip(np.sqrt(len(own.x)) / 2, 2, 25)))
        x, y = _adjusted_means(found, own, bins)
    totals = np.bincount(bins, own.weights)
    sizes = 5 + 25 * np.sqrt(totals[totals > 0] / totals.max())
    ax.scatter(x, y, sizes, facecolor="white", linewidths=1, zorder=2.5, **style.look(own.curve))


def _adjusted_means(found: Effect, own: Observed, bins: Indices) -> tuple[Floats, Floats]:
    """Each is as far from the curve as the mean of its rows is from their fitted mean.

    Raw means would also differ from the curve by the effects of the other predictors.
    """
    curve = np.interp(own.x, found.x, found.bands[own.curve, 0])
    x, y, fitted, curve = points.means_by(bins, own.weights, own.x, own.y, own.fitted, curve)
    kind = found.fit.family.rows
    is_share = kind in ("binomial", "multinomial", "beta") and not is_rate(found.fit)
    link = Link.LOGIT if is_share else Link.IDENTITY if kind == "gaussian" else Link.LOG
    with np.errstate(invalid="ignore"):
        return x, np.where(fitted == y, curve, link.inverse(link(y) - link(fitted) + link(curve)))


def _cut_off_outliers(ax: Any, y: Floats, bands: Floats) -> None:
    """A few huge values would flatten the curve."""
    low, top = y.min(), np.max(bands, where=np.isfinite(bands), initial=np.quantile(y, 0.98))
    if y.max() - low > 2 * (top - low) > 0 and ax.get_autoscaley_on():
        bottom = np.min(bands, where=np.isfinite(bands), initial=low)
        top += 0.15 * (top - bottom)
        ax.set_ylim(bottom - 0.04 * (top - bottom), top)
        style.add_note(ax, f"above the plot: {np.count_nonzero(y > top):,} of {len(y):,} rows")
