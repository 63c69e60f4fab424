"""The diagnostic panel."""

from contextlib import suppress
from typing import Any

import numpy as np
lazy from scipy.special import betaincinv, ndtri

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Multinomial
from glmfast.inference.residuals import find_distances, find_leverage, find_residuals
from glmfast.inference.training import Training, training_of
from glmfast.plots import points, style
from glmfast.results.record import FitRecord

_NAMED_ROWS = 3
_PANEL_POINTS = 160  # about the height of a panel
_TAIL = 300  # so many of the most extreme residuals are drawn one by one in a Q-Q plot
_TREND: dict[str, Any] = {"color": style.COLOURS[1], "linewidth": 1.6}


def plot_diagnostics(fit: FitRecord, axes: Any, rng: Any) -> Any:
    """Residuals against the fit, a normal Q-Q plot, their spread, and each row's influence."""
    if isinstance(fit.family, Multinomial):
        raise DataError("a multinomial model has no single residual for each row to draw")
    if axes is not None and np.size(axes) != 4:
        raise DataError(f"axes must be four, as from pyplot.subplots(2, 2), not {np.size(axes)}")
    data = training_of(fit)
    residuals, name = _normal_residuals(fit, data, 0 if rng is None else rng)
    fitted = data.means()
    influence: tuple[Any, Any] | None = None
    with suppress(DataError):  # not every model has leverage
        leverages = find_leverage(fit, data)
        influence = leverages, data.series(find_distances(fit, data, leverages), "distance")
    if axes is None:
        axes = style.new_axes(8, 6.4, 2, 2)
    against_fit, normal, spread, last = np.ravel(axes)
    _against_fit(against_fit, fitted, residuals, name)
    against_fit.axhline(0, **style.GUIDE)
    _normal_quantiles(normal, residuals, name)
    _against_fit(spread, fitted, np.sqrt(abs(residuals)), f"√|{name}|")
    if influence is None:
        _observed(last, fitted, data.y, fit.model.response_name)
    else:
        _influence(last, *influence)
    titles = ["Residuals", "Normal Q-Q", "Spread", "Influence" if influence else "Observed"]
    for ax, title in zip(np.ravel(axes), titles, strict=True):
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    return axes


def _normal_residuals(fit: FitRecord, data: Training, rng: Any) -> tuple[Floats, str]:
    """Quantile residuals are normal under the model, also for counts. They need a distribution."""
    with suppress(DataError):
        return find_residuals(fit, data, "quantile", rng), "Quantile residual"
    with suppress(DataError):
        return find_residuals(fit, data, "standardized"), "Standardized residual"
    return find_residuals(fit, data, "pearson"), "Pearson residual"


def _against_fit(ax: Any, fitted: Floats, values: Floats, name: str) -> None:
    is_finite = np.isfinite(fitted) & np.isfinite(values)
    x, values = fitted[is_finite], values[is_finite]
    is_skewed = len(x) and x.min() > 0 and x.max() > 10 * np.median(x)
    if is_skewed:
        ax.set_xscale("log")
    points.draw_cloud(ax, x, values)
    if len(x) >= 30:
        bins = points.bins_of(x, int(min(len(x) ** (1 / 3), 40)))
        ax.plot(*points.means_by(bins, np.ones(len(x)), x, values), **_TREND)
    if is_skewed:
        style.log_ticks(ax.xaxis)
    if not is_finite.all():
        style.add_note(ax, f"{np.count_nonzero(~is_finite):,} not finite")
    style.name_axes(ax, "Fitted mean", name)


def _normal_quantiles(ax: Any, residuals: Floats, name: str) -> None:
    """With the range in which each order statistic of a normal sample falls 95% of the time."""
    ordered = np.sort(residuals[np.isfinite(residuals)])
    n = len(ordered)
    ranks = np.arange(min(n, points.MOST_POINTS))
    if n > points.MOST_POINTS:
        lower = np.r_[:_TAIL, np.geomspace(_TAIL, n // 2, _TAIL).astype(int)]
        ranks = np.union1d(lower, n - 1 - lower)
    expected = ndtri((ranks + 0.5) / n)
    band = (ndtri(betaincinv(ranks + 1, n - ranks, share)) for share in (0.025, 0.975))
    ax.fill_between(expected, *band, color=style.GREY, alpha=0.15, linewidth=0)
    ax.plot(expected, expected, **style.GUIDE)
    ax.scatter(expected, ordered[ranks], s=10, color=style.COLOURS[0], alpha=0.6, linewidths=0)
    style.name_axes(ax, "Normal quantile", name)


def _influence(ax: Any, leverage: Floats, distance: Any) -> None:
    values = distance.to_numpy()
    x, name = leverage, "Leverage"
    if not np.fmax.reduce(x) - np.fmin.reduce(x) > 1e-9 * np.fmax.reduce(x):  # a balanced design
        x, name = np.arange(len(x), dtype=np.float64), "Row"
    points.draw_cloud(ax, x, values)
    middle = (np.nanmin(x) + np.nanmax(x)) / 2
    lowest = np.inf  # of the labels so far, as a share of the height
    for row, value in distance.reset_index(drop=True).dropna().nlargest(_NAMED_ROWS).items():
        height = value / (np.nanmax(values) or 1)
        lowest = min(height, lowest - 0.06)
        is_left = x[row] < middle
        ax.annotate(
            style.short(distance.index[row]),
            (x[row], value),
            xytext=(4 if is_left else -4, (lowest - height) * _PANEL_POINTS),
            textcoords="offset points",
            ha="left" if is_left else "right",
            va="center",
            fontsize="small",
            color=style.GREY,
            **style.PLAIN,
        )
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(scilimits=(-3, 4))
    style.name_axes(ax, name, "Cook's distance")


def _observed(ax: Any, fitted: Floats, y: Floats, name: str) -> None:
    points.draw_cloud(ax, fitted, y)
    ends = [np.nanmin(fitted), np.nanmax(fitted)]
    ax.plot(ends, ends, **style.GUIDE)
    style.name_axes(ax, "Fitted mean", style.short(name))
