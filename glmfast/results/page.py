"""The layout of a summary: plain text in a terminal, HTML in a notebook."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_LEGEND = "p below: " + "  ".join(f"{bound} {mark}" for bound, mark in _STARS)
WIDTH = 88


@dataclass(frozen=True, repr=False)
class Summary:
    """`model` and `fit` hold (label, text) pairs. The first row of `table` is its header."""

    model: list[tuple[str, str]]
    table: list[list[str]]
    fit: list[tuple[str, str]]
    notes: list[str]

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:], strict=False)])
            + f" {stars}"
            for name, *numbers, stars in self.table
        ]
        if self._has_stars():
            table += ["---", _LEGEND]
        notes = [textwrap.fill(note, WIDTH) for note in self.notes]
        sections = [_pairs_as_text(self.model), table, _pairs_as_text(self.fit), notes]
        return "\n\n".join("\n".join(map(str.rstrip, lines)) for lines in sections if lines)

    def _repr_html_(self) -> str:
        header, *body = self.table
        sides = ["left", *["right"] * (len(header) - 2), "left"]
        table = _html_table([_html_row(row, sides) for row in body], _html_row(header, sides, "th"))
        model, fit = (
            _html_table(_html_row(pair, ["left", "left"]) for pair in pairs)
            for pairs in (self.model, self.fit)
        )
        legend = (
            f'<small style="white-space:pre">{escape(_LEGEND)}</small>' if self._has_stars() else ""
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep MathJax from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{model}{table}{legend}{fit}{notes}</div>'
        )

    def _has_stars(self) -> bool:
        return any(row[-1] for row in self.table)


def printable(text: str) -> str:
    """Control characters in a name would move a terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def stars_of(pvalue: float) -> str:
    return next((mark for bound, mark in _STARS if pvalue < bound), "")


def _pairs_as_text(pairs: list[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in pairs) + 2
    lines = []
    for label, text in pairs:
        start = f"{label}:".ljust(width)
        if width + len(text) <= WIDTH:  # wrapping costs more than a small fit
            lines.append(start + text)
        else:
            wrapper = textwrap.TextWrapper(WIDTH, start, " " * width, break_on_hyphens=False)
            lines.append(wrapper.fill(text))
    return lines


def _html_row(cells: Iterable[str], sides: list[str], tag: str = "td") -> str:
    style = "padding:0.15em 0.6em;white-space:pre-wrap;vertical-align:top;text-align:"
    pairs = zip(cells, sides, strict=True)
    inner = "".join(f'<{tag} style="{style}{side}">{escape(cell)}</{tag}>' for cell, side in pairs)
    return f"<tr>{inner}</tr>"


def _html_table(rows: Iterable[str], header: str = "") -> str:
    style = "border-collapse:collapse;margin:0.6em 0;font-variant-numeric:tabular-nums"
    head = f'<thead style="border-bottom:1px solid">{header}</thead>' if header else ""
    return f'<table style="{style}">{head}<tbody>{"".join(rows)}</tbody></table>'
