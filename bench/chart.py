"""The ratios of a run, beside their aims, as a small PNG."""

from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from PIL import Image
from report import Result, number

MET, MISSED, AIM = "#1b6ca8", "#d9641e", "#222222"


def draw(results: list[Result], path: Path) -> None:
    rows = [(r.ratio(r.outcomes[0]), r.aim, r.title) for r in results]
    rows.sort(key=lambda row: row[0] or 0)
    figure = Figure(figsize=(7.5, 1.2 + 0.26 * len(rows)), dpi=110, layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Times as fast as the fastest peer")
    for place, (ratio, aim, _) in enumerate(rows):
        is_met = ratio is not None and ratio >= aim
        if ratio:
            kind = {"color": MET, "label": "aim met"} if is_met else {"color": MISSED}
            axes.barh(place, ratio - 1, 0.62, left=1, **{"label": "aim missed"} | kind)
        axes.plot(aim, place, "|", color=AIM, markersize=14, markeredgewidth=2, label="aim")
        label, edge = number(ratio) if ratio else "no ratio", max(ratio or aim, 1)
        if edge < aim < 1.7 * edge:  # the aim's mark is in the way
            edge = aim
        axes.annotate(label, (edge, place), (6, 0), textcoords="offset points", va="center")
    values = [value for ratio, aim, _ in rows for value in (ratio or 1, aim)]
    axes.set(xlim=(min(*values, 1) / 1.15, max(values) * 1.8), ylim=(-0.7, len(rows) - 0.3))
    axes.set_yticks(range(len(rows)), [title for *_, title in rows])
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="x", color="0.88")
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    handles, labels = axes.get_legend_handles_labels()
    key = dict(zip(labels, handles, strict=True))
    figure.legend(key.values(), key, loc="outside upper right", ncols=3, frameon=False)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.quantize(32, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
