"""A penalised path: its coefficients, and its held-out deviance."""

from __future__ import annotations

from typing import Any

import numpy as np

from glmfast.arrays import Mask
from glmfast.errors import DataError
from glmfast.penalised.result import GlmPath
from glmfast.plots.style import COLOURS, GREY, GUIDE, add_legend, log_ticks, name_axes, new_axes

_N_NAMED = 7


def plot_path(path: GlmPath, ax: Any = None) -> Any:
    """The first terms to enter are named, and among those that enter together the largest."""
    from_zero = _positive(path)
    ax = new_axes(7.5, 4.2) if ax is None else ax
    params, width = path.params[from_zero], len(path._model.spec.names)
    is_slope = np.arange(params.shape[1]) % width >= path._model.spec.intercept
    params = params.loc[:, is_slope & (params != 0).any()]
    alphas, values = path.alphas[from_zero], params.to_numpy()
    order = np.lexsort((-abs(values[-1]), (values != 0).argmax(axis=0)))
    marker = "o" if len(alphas) == 1 else ""
    rest = values[:, order[_N_NAMED:]]
    ax.plot(  # as one line with gaps, since there may be thousands
        np.tile(np.append(alphas, np.nan), rest.shape[1]),
        np.vstack([rest, np.full(rest.shape[1], np.nan)]).T.ravel(),
        color="#bbbbbb",
        linewidth=0.7,
        marker=marker,
    )
    named = order[:_N_NAMED]
    lines = [
        ax.plot(alphas, values[:, k], color=colour, marker=marker)[0]
        for k, colour in zip(named, COLOURS, strict=False)
    ]
    labels = [
        ": ".join(map(str, label)) if isinstance(label, tuple) else label
        for label in params.columns[named]
    ]
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    _finish(ax, path, "Coefficient", lines, labels)
    return ax


def plot_cv(path: GlmPath, ax: Any = None) -> Any:
    held_out = path._validation
    if held_out is None:
        raise DataError("this path was not cross-validated; fit it with cv=")
    shown = _positive(path) & np.isfinite(held_out.deviance)
    ax = new_axes(7.5, 4.2) if ax is None else ax
    alphas, deviance, error = (
        values[shown] for values in (path.alphas, held_out.deviance, held_out.std_error)
    )
    band = ax.fill_between(
        alphas, deviance - error, deviance + error, color=COLOURS[0], alpha=0.2, linewidth=0
    )
    (line,) = ax.plot(alphas, deviance, color=COLOURS[0], marker="o", markersize=2.5)
    _finish(ax, path, "Held-out deviance", [line, band], ["mean", "± 1 standard error"])
    return ax


def _positive(path: GlmPath) -> Mask:
    if not path.alphas[0] > 0:
        raise DataError("alpha is drawn on a log scale, so the path needs one above zero")
    return path.alphas > 0


def _finish(ax: Any, path: GlmPath, name: str, handles: list[Any], labels: list[Any]) -> None:
    """Alpha falls from left to right, so that the model grows."""
    ax.set_xscale("log")
    chosen = [
        ("best alpha", path.best_alpha, GUIDE["linestyle"]),
        ("alpha 1se", path.alpha_1se, ":"),
    ]
    for label, alpha, style in chosen:
        if alpha:
            handles.append(ax.axvline(alpha, **GUIDE | {"linestyle": style, "linewidth": 1.1}))
            labels.append(f"{label}: {path.n_nonzero[alpha]:,} terms")
    log_ticks(ax.xaxis)
    ax.xaxis.set_inverted(True)
    name_axes(ax, "alpha", name)
    if handles:
        add_legend(ax, handles, labels, "")
