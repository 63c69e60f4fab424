"""New axes, colours, and text that is never read as mathematics."""

from collections.abc import Sequence
from typing import Any

lazy from matplotlib import pyplot, ticker

from glmfast.errors import GlmfastError
from glmfast.results.page import printable

# Okabe and Ito's colours, which the colour-blind can tell apart; markers serve in black and white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^DvPXp"
DASHES = ("-", "--", "-.", ":")
GREY = "#666666"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1.5}

_LONGEST_LABEL = 60


def new_axes(width: float, height: float, n_rows: int = 1, n_columns: int = 1) -> Any:
    try:
        subplots = pyplot.subplots
    except ModuleNotFoundError as error:
        raise GlmfastError("plots need matplotlib: pip install 'glmfast[plot]'") from error
    figure, axes = subplots(n_rows, n_columns, figsize=(width, height), layout="constrained")
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def look(k: int, marker: str | None = None) -> dict[str, Any]:
    return {"color": COLOURS[k], "marker": marker or MARKERS[k]}


def short(text: object) -> str:
    label, half = printable(str(text)), _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def name_axes(ax: Any, x: str, y: str) -> None:
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[object], title: str) -> None:
    """Beside the axes, where it hides no data."""
    legend = ax.legend(
        handles,
        [short(label) for label in labels],
        title=short(title),
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        alignment="left",
    )
    for text in [legend.get_title(), *legend.get_texts()]:
        text.set(**PLAIN)


def add_note(ax: Any, note: str) -> None:
    """Small print above the right corner."""
    ax.set_title(note, loc="right", fontsize="small", color=GREY, **PLAIN)


def log_ticks(axis: Any) -> None:
    """Plain numbers such as 0.5, 1 and 2, and not powers of ten."""
    low, high = axis.get_view_interval()
    if high / low < 6:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high / low < 500:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 50 else (1, 3)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
