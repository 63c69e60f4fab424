"""A penalised path: its coefficients, and its held-out deviance."""

from typing import Any

import numpy as np

from glmfast.arrays import Mask
from glmfast.errors import DataError
from glmfast.plots.style import COLOURS, GREY, GUIDE, add_legend, log_ticks, name_axes, new_axes
from glmfast.results.path import PathRecord

_N_NAMED = 7


def plot_path(path: PathRecord, ax: Any) -> Any:
    """The first terms to enter are named, and among those that enter together the largest."""
    from_zero = _positive(path)
    ax = new_axes(7.5, 4.2) if ax is None else ax
    alphas, beta = path.alphas[from_zero], path.beta[from_zero]
    is_shown = np.asarray(beta.any(axis=0))
    is_shown[:, : int(path.model.spec.intercept)] = False
    values, terms = beta[:, is_shown], path.labels()[is_shown.ravel()]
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
        ": ".join(map(str, label)) if isinstance(label, tuple) else label for label in terms[named]
    ]
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    _finish(ax, path, "Coefficient", lines, labels)
    return ax


def plot_cv(path: PathRecord, ax: Any) -> Any:
    held_out = path.validation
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


def _positive(path: PathRecord) -> Mask:
    if not path.alphas[0] > 0:
        raise DataError("alpha is drawn on a log scale, so the path needs one above zero")
    return path.alphas > 0


def _finish(ax: Any, path: PathRecord, name: str, handles: list[Any], labels: list[Any]) -> None:
    """Alpha falls from left to right, so that the model grows."""
    ax.set_xscale("log")
    if held_out := path.validation:
        for label, k, style in [
            ("best alpha", held_out.best, GUIDE["linestyle"]),
            ("alpha 1se", held_out.within_one_error, ":"),
        ]:
            if alpha := path.alphas[k]:
                handles.append(ax.axvline(alpha, **GUIDE | {"linestyle": style, "linewidth": 1.1}))
                labels.append(f"{label}: {path.n_nonzero()[k]:,} terms")
    log_ticks(ax.xaxis)
    ax.xaxis.set_inverted(True)
    name_axes(ax, "alpha", name)
    if handles:
        add_legend(ax, handles, labels, "")
