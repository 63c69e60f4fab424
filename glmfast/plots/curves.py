"""The effect plot: marginal means along one predictor, over the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.families import Multinomial
from glmfast.formula import parse
from glmfast.formula.syntax import Call, Name
from glmfast.inference.grid import typical
from glmfast.plots import style
from glmfast.plots.effects import Effect, find_effect, is_logged, is_rate
from glmfast.plots.observed import Observed, draw_data, observe
from glmfast.results.record import FitRecord

_MOST_TICKS = 40


def plot_effect(
    fit: FitRecord, term: str, by: str | None, at: Mapping[str, Any] | None, level: float, ax: Any
) -> Any:
    """A curve with its band for a number, and points with intervals for a factor."""
    found = find_effect(
        fit, typical(fit, term), None if by is None else typical(fit, by), at, level
    )
    data = observe(found) if fit.rows is not None else []
    n_curves = len(found.bands)
    if ax is None:
        ax = style.new_axes(5.5 + (n_curves > 1), 3.8)
    if is_logged(fit, found.along):
        ax.set_xscale("log")
    limits = _limits_beside_a_pole(found, data)
    if limits:  # matplotlib leaves out what is infinite, and the mean has no value past the pole
        is_mean = fit.family.supports(found.bands[:, :1])
        bands = np.where(np.isposinf(found.bands), 2 * limits[1] - limits[0], found.bands)
        found = replace(found, bands=np.where(is_mean, bands, np.nan))
        if ax.get_autoscaley_on():
            ax.set_ylim(*limits)
    draw = _draw_intervals if found.along.levels else _draw_curve
    handles = [draw(ax, found, k) for k in range(n_curves)]
    if data:
        draw_data(ax, found, data)
    if found.along.levels:
        _name_levels(ax, found.along.levels)
    elif ax.get_xscale() == "log":
        style.log_ticks(ax.xaxis)
    style.name_axes(ax, style.short(found.along.name), style.short(_response_label(fit)))
    if n_curves > 1:
        labels = [", ".join(str(v) for v in curve if v is not None) for curve in found.curves]
        titles = [fit.model.response_name] * (len(found.classes) > 1)
        titles += [found.by.name] if found.by else []
        style.add_legend(ax, handles, labels, ", ".join(titles))
    return ax


def _limits_beside_a_pole(found: Effect, data: list[Observed]) -> tuple[float, float] | None:
    """Under an inverse link a band can run off to infinity, and would flatten all else."""
    if found.fit.family.link not in ("inverse", "negative_inverse", "inverse_squared"):
        return None
    means, upper = found.bands[:, 0], found.bands[:, 2]
    seen = np.concatenate([means[means > 0], *(own.y for own in data)])
    if not len(seen):
        return None
    largest = max((own.y.max() for own in data), default=0)
    top = float(max(2 * np.quantile(seen, 0.9), 1.1 * largest))
    return (-0.04 * top, top) if (upper > 2 * top).any() else None


def _draw_curve(ax: Any, found: Effect, k: int) -> Any:
    mean, lower, upper = found.bands[k]
    colour = style.COLOURS[k]
    ax.fill_between(found.x, lower, upper, color=colour, alpha=0.2, linewidth=0)
    dashes = style.DASHES[k % len(style.DASHES)]
    return ax.plot(found.x, mean, color=colour, linewidth=1.8, linestyle=dashes, zorder=3)[0]


def _draw_intervals(ax: Any, found: Effect, k: int) -> Any:
    mean, lower, upper = found.bands[k]
    x, size = found.x + found.shift(k), 1 if len(found.x) <= _MOST_TICKS else 0.4
    ax.vlines(x, lower, upper, color=style.COLOURS[k], linewidth=1.8 * size, zorder=3)
    return ax.plot(x, mean, linestyle="", markersize=6.5 * size, zorder=3, **style.look(k))[0]


def _name_levels(ax: Any, levels: Sequence[Any]) -> None:
    shown = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
    labels = [style.short(levels[k]) for k in shown]
    is_crowded = len(labels) * (max(map(len, labels)) + 1) > 50
    slant = {"rotation": 45 if len(labels) <= 20 else 90, "ha": "right", "va": "center_baseline"}
    turn = slant | {"rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(shown, labels, **turn, **style.PLAIN)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def _response_label(fit: FitRecord) -> str:
    model = fit.model
    name = model.response_name
    if is_rate(fit):
        offsets = () if model.offset else getattr(model.spec, "offsets", ())
        match offsets:
            case [Call(function="log", operands=[Name(name=unit)])]:
                return f"{name} / {unit}"
        return f"{name} / exp(offset)"
    if isinstance(fit.family, Multinomial):
        return "Probability"
    if model.event is not None:
        return f"P({name})" if model.event == "True" else f"P({name} is {model.event})"
    match fit.model.formula and parse(fit.model.formula).response:
        case Call(function="cbind", operands=[successes, _]):
            return f"Proportion of {successes.text}"
    return name
