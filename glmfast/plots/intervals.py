"""The coefficient plot."""

from typing import Any

import numpy as np
import pandas as pd

from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.plots import style
from glmfast.results.record import FitRecord
from glmfast.results.tables import coefficient_table, wald_ends

_MOST_SHOWN = 60
_RATIOS = {"logit": "Odds ratio", "cloglog": "Hazard ratio"}


def plot_coefficients(fit: FitRecord, exponentiate: bool, level: float, ax: Any) -> Any:
    """Estimates with their Wald intervals, from top to bottom in the order of the summary."""
    table = _without_intercepts(coefficient_table(fit, wald_ends(fit, level), exponentiate))
    n_coefficients = len(table)
    if not n_coefficients:
        raise DataError("the model has no coefficients to draw")
    if n_coefficients > _MOST_SHOWN:
        order = np.argsort(-table["statistic"].abs().fillna(0).to_numpy(), kind="stable")
        table = table.iloc[np.sort(order[:_MOST_SHOWN])]
    labels, rows = _lay_out(table.index)
    if ax is None:
        ax = style.new_axes(6, 1.1 + 0.26 * len(labels))
    if exponentiate:
        ax.set_xscale("log")
    ax.axvline(int(exponentiate), **style.GUIDE)
    _draw(ax, table, rows, smallest=1e-100 if exponentiate else -np.inf)
    _explain_gaps(ax, fit, table, rows)
    ax.set_yticks(range(len(labels)), labels, **style.PLAIN)
    for row, tick in enumerate(ax.get_yticklabels()):
        tick.set_fontweight("normal" if row in rows else "bold")
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    quantity = _ratio_name(fit) if exponentiate else "Coefficient"
    style.name_axes(ax, f"{quantity} ({100 * level:g}% interval)", "")
    if exponentiate:
        style.log_ticks(ax.xaxis)
    if n_coefficients > _MOST_SHOWN:
        style.add_note(ax, f"the {_MOST_SHOWN} most significant of {n_coefficients:,}")
    return ax


def _without_intercepts(table: pd.DataFrame) -> pd.DataFrame:
    """An intercept is no effect, and would usually dwarf the rest."""
    effects: pd.DataFrame = table[table.index.get_level_values(-1) != "Intercept"]
    return effects if len(effects) else table


def _lay_out(index: pd.Index) -> tuple[list[str], list[int]]:
    """The label of each line, with a heading for each part, and the line of each coefficient."""
    labels, rows = [], []
    for k, name in enumerate(index):
        if isinstance(name, tuple):
            if not k or name[0] != index[k - 1][0]:
                labels.append(style.short(name[0]))
            name = name[1]
        rows.append(len(labels))
        labels.append(style.short(name))
    return labels, rows


def _draw(ax: Any, table: pd.DataFrame, rows: list[int], smallest: float) -> None:
    estimate, lower, upper = table[["estimate", "lower", "upper"]].to_numpy().T
    largest, colour = 1e100, style.COLOURS[0]
    is_shown = (smallest < estimate) & (estimate < largest)
    lines = np.array(rows)[is_shown]
    ends = (end[is_shown].clip(smallest, largest) for end in (lower, upper))
    ax.hlines(lines, *ends, color=colour, linewidth=1.6)
    ax.plot(estimate[is_shown], lines, "o", color=colour, markersize=5)


def _explain_gaps(ax: Any, fit: FitRecord, table: pd.DataFrame, rows: list[int]) -> None:
    aliased, separated = set(fit.aliased), set(fit.separated)
    params = dict(zip(fit.model.labels, fit.params(), strict=True))
    for name, row in zip(table.index, rows, strict=True):
        if name in aliased:
            x, side, text = 0.5, "center", "aliased"
        elif name not in separated:
            continue
        elif params[name] > 0:
            x, side, text = 0.99, "right", "separated →"
        elif params[name] < 0:
            x, side, text = 0.01, "left", "← separated"
        else:
            x, side, text = 0.5, "center", "separated"
        place = {"transform": ax.get_yaxis_transform(), "ha": side, "va": "center"}
        backing = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1}
        ax.text(x, row, text, color=style.GREY, style="italic", bbox=backing, **place)


def _ratio_name(fit: FitRecord) -> str:
    family = fit.family
    if isinstance(family, JointFamily) and family.is_count:
        return "Rate ratio or odds ratio"
    if family.rows == "beta":
        return "Ratio"
    if family.link == "log":
        is_risk = family.rows == "binomial"
        return "Risk ratio" if is_risk else "Rate ratio" if family.is_count else "Ratio of means"
    return _RATIOS.get(str(family.link), "exp(coefficient)")
