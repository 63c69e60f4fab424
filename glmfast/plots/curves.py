"""The effect plot: marginal means along one predictor, over the data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import Hurdle, Multinomial
from glmfast.formula import Spec, parse
from glmfast.formula.syntax import Call, Name, Node
from glmfast.inference.grid import reference_grid, typical
from glmfast.plots import observed, points, style
from glmfast.plots.observed import Observed
from glmfast.results.result import GlmResult
from glmfast.results.typical import Typical

_POINTS_ON_CURVE = 150
_MOST_TICKS = 40
_GROUP_WIDTH = 0.6  # of the marks of one level together, where levels are 1 apart


@dataclass(frozen=True, slots=True)
class _Effect:
    """`bands[k]` has the rows fit, lower and upper of the curve for the k-th class and group."""

    fit: GlmResult
    along: Typical
    by: Typical | None
    x: Floats
    classes: Sequence[Any]
    groups: Sequence[Any]
    bands: Floats

    @property
    def curves(self) -> list[tuple[Any, Any]]:
        return list(itertools.product(self.classes, self.groups))

    def look(self, k: int) -> dict[str, Any]:
        return {"color": style.COLOURS[k], "marker": style.MARKERS[k]}

    def shift(self, k: int) -> float:
        """Groups stand side by side at each level of a factor."""
        n = len(self.bands)
        return _GROUP_WIDTH * ((k + 0.5) / n - 0.5) if self.along.levels else 0.0


def effect(
    fit: GlmResult, term: str, by: str | None = None, *, level: float = 0.95, ax: Any = None
) -> Any:
    """A curve with its band for a number, and points with intervals for a factor."""
    found = _find_effect(fit, typical(fit, term), None if by is None else typical(fit, by), level)
    data = _observe(found) if fit._rows is not None else []
    n_curves = len(found.bands)
    if ax is None:
        ax = style.new_axes(5.5 + (n_curves > 1), 3.8)
    if _is_logged(fit, found.along):
        ax.set_xscale("log")
    draw = _draw_intervals if found.along.levels else _draw_curve
    handles = [draw(ax, found, k) for k in range(n_curves)]
    if data:
        _draw_data(ax, found, data)
    if found.along.levels:
        _name_levels(ax, found.along.levels)
    elif ax.get_xscale() == "log":
        style.log_ticks(ax.xaxis)
    style.name_axes(ax, style.short(found.along.name), style.short(_response_label(fit)))
    if n_curves > 1:
        labels = [", ".join(str(v) for v in curve if v is not None) for curve in found.curves]
        titles = [fit._model.response_name] * (len(found.classes) > 1)
        titles += [found.by.name] if found.by else []
        style.add_legend(ax, handles, labels, ", ".join(titles))
    return ax


def _find_effect(fit: GlmResult, along: Typical, by: Typical | None, level: float) -> _Effect:
    classes = fit.family.classes if isinstance(fit.family, Multinomial) else (None,)
    at: dict[str, Any] = {}
    if by is not None:
        ends = (float(f"{value:.6g}") for value in (by.low, by.mean, by.high))
        at[by.name] = by.levels or tuple(dict.fromkeys(ends))
    groups = at[by.name] if by else (None,)
    if (n_curves := len(classes) * len(groups)) > len(style.COLOURS):
        raise DataError(
            f"the plot would have {n_curves:,} curves, and at most {len(style.COLOURS)} can be "
            "told apart; marginal_means() gives the numbers"
        )
    spaced = np.geomspace if _is_logged(fit, along) else np.linspace
    x = np.arange(float(len(along.levels)))
    if not along.levels:
        x = at[along.name] = np.unique(spaced(along.low, along.high, _POINTS_ON_CURVE))
    focal = [along.name] if by is None else [by.name, along.name]
    means = fit.marginal_means(focal, at=at, level=level)[["fit", "lower", "upper"]]
    values = means.to_numpy().reshape(n_curves, len(x), 3)
    if _is_rate(fit):
        offsets = reference_grid(fit, focal, at).mean_rows()[1]
        values = values / np.exp(offsets).reshape(n_curves, len(x), 1)
    return _Effect(fit, along, by, x, classes, groups, values.transpose(0, 2, 1))


def _observe(found: _Effect) -> list[Observed]:
    """The rows of each curve; or, by a number, which has no groups, those of each class."""
    fit = found.fit
    rows, model, family = fit._checked_columns(), fit._model, fit.family
    y, weights = rows.y.astype(np.float64), rows.total_weights
    weights = np.ones(len(y)) if weights is None else weights
    if _is_rate(fit):
        exposure = np.exp(rows.predictors[0].offset)  # type: ignore[arg-type]
        y, weights = y / exposure, weights * exposure
    x = observed.column_values(model, rows, found.along)
    members = [np.isfinite(x)]
    if found.by and found.by.levels:
        codes = observed.column_values(model, rows, found.by)
        members = [members[0] & (codes == k) for k in range(len(found.groups))]
    responses = [y]
    if isinstance(family, Multinomial):
        codes_of = (family.reference, *family.parts).index
        responses = [1.0 * (y == codes_of(label)) for label in family.classes]
    return [Observed(x, own, weights).where(group) for own in responses for group in members]


def _draw_curve(ax: Any, found: _Effect, k: int) -> Any:
    mean, lower, upper = found.bands[k]
    colour = style.COLOURS[k]
    ax.fill_between(found.x, lower, upper, color=colour, alpha=0.2, linewidth=0)
    dashes = style.DASHES[k % len(style.DASHES)]
    return ax.plot(found.x, mean, color=colour, linewidth=1.8, linestyle=dashes, zorder=3)[0]


def _draw_intervals(ax: Any, found: _Effect, k: int) -> Any:
    mean, lower, upper = found.bands[k]
    x, size = found.x + found.shift(k), 1 if len(found.x) <= _MOST_TICKS else 0.4
    ax.vlines(x, lower, upper, color=style.COLOURS[k], linewidth=1.8 * size, zorder=3)
    return ax.plot(x, mean, linestyle="", markersize=6.5 * size, zorder=3, **found.look(k))[0]


def _draw_data(ax: Any, found: _Effect, data: list[Observed]) -> None:
    total = Observed(*(np.concatenate(c) for c in zip(*map(_columns, data), strict=True)))
    is_factor, is_few = bool(found.along.levels), len(total.x) <= points.MOST_POINTS
    is_binary = found.fit.family.rows.endswith("nomial") and np.isin(total.y, (0, 1)).all()
    as_means = is_binary or not is_few
    width = _GROUP_WIDTH / len(data) / 4 * is_factor
    for k, own in enumerate(data):
        is_grouped = len(data) == len(found.bands)
        look = found.look(k) if is_grouped else {"color": style.GREY, "marker": "o"}
        own = replace(own, x=own.x + found.shift(k) * is_grouped)
        if not len(own.x):
            continue
        if not as_means:
            observed.draw_rows(ax, own, total, width, look)
            continue
        observed.draw_means(ax, replace(own, x=own.x + 0.7 * width), is_factor, look)
        if is_few and not is_factor and len(found.classes) == 1:
            observed.draw_rug(ax, own, look["color"])
    if as_means:
        style.add_note(ax, "open marks: means of the data")
    else:
        _cut_off_outliers(ax, total.y, found.bands)


def _columns(data: Observed) -> tuple[Floats, ...]:
    return data.x, data.y, data.weights


def _cut_off_outliers(ax: Any, y: Floats, bands: Floats) -> None:
    """A few huge values would flatten the curve."""
    low, top = y.min(), np.max(bands, where=np.isfinite(bands), initial=np.quantile(y, 0.98))
    if y.max() - low > 2 * (top - low) > 0 and ax.get_autoscaley_on():
        bottom = np.min(bands, where=np.isfinite(bands), initial=low)
        top += 0.15 * (top - bottom)
        ax.set_ylim(bottom - 0.04 * (top - bottom), top)
        style.add_note(ax, f"above the plot: {np.count_nonzero(y > top):,} of {len(y):,} rows")


def _name_levels(ax: Any, levels: Sequence[Any]) -> None:
    shown = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
    labels = [style.short(levels[k]) for k in shown]
    is_crowded = len(labels) * (max(map(len, labels)) + 1) > 50
    slant = {"rotation": 45 if len(labels) <= 20 else 90, "ha": "right", "va": "center_baseline"}
    turn = slant | {"rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(shown, labels, **turn, **style.PLAIN)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def _is_rate(fit: GlmResult) -> bool:
    """Whether the mean is proportional to exp(offset), so that rows compare per unit of that."""
    has_offset = fit._model.offset or getattr(fit._model.spec, "has_offset", False)
    return bool(has_offset) and fit.family.link == "log" and not isinstance(fit.family, Hurdle)


def _response_label(fit: GlmResult) -> str:
    model = fit._model
    name = model.response_name
    if _is_rate(fit):
        offsets = () if model.offset else getattr(model.spec, "offsets", ())
        match offsets:
            case [Call(function="log", operands=[Name(name=unit)])]:
                return f"{name} / {unit}"
        return f"{name} / exp(offset)"
    if isinstance(fit.family, Multinomial):
        return "Probability"
    if model.event is not None:
        return f"P({name})" if model.event == "True" else f"P({name} is {model.event})"
    match fit.formula and parse(fit.formula).response:
        case Call(function="cbind", operands=[successes, _]):
            return f"Proportion of {successes.text}"
    return name


def _is_logged(fit: GlmResult, column: Typical) -> bool:
    """Whether the formula takes the log of a column that spans more than a factor of 10."""
    specs = [spec for spec in fit._model.specs if isinstance(spec, Spec)]
    logged = {name for spec in specs for v in spec.variables for name in _logged(v.expression)}
    return column.name in logged and not column.levels and 0 < 10 * column.low < column.high


def _logged(node: Node) -> Iterator[str]:
    match node:
        case Call(function="log" | "log2" | "log10", operands=[Name(name=name), *_]):
            yield name
    for operand in getattr(node, "operands", ()):
        yield from _logged(operand)
