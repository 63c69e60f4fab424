"""A table that prints whole, with the notes that a reader needs under it."""

import textwrap
from html import escape
from typing import Self

import pandas as pd

from glmfast.results.page import WIDTH, printable


class NotedFrame(pd.DataFrame):
    """A DataFrame whose `attrs["notes"]` are printed. No column or text is ever cut short."""

    @property
    def _constructor(self) -> type[NotedFrame]:
        return NotedFrame

    def noting(self, *notes: str, about: str | None = None) -> Self:
        """Adds those that are not empty. Those `about` a column are printed only beside it."""
        if added := {printable(note): about for note in notes if note}:
            self.attrs["notes"] = self.attrs.get("notes", {}) | added
        return self

    def __repr__(self) -> str:
        most, shown = (pd.get_option(f"display.{end}_rows") for end in ("max", "min"))
        table = self.to_string(
            max_rows=most, min_rows=shown, show_dimensions=len(self) > (most or len(self))
        )
        return "\n".join([table, *(textwrap.fill(note, WIDTH) for note in self._notes())])

    def _repr_html_(self) -> str:
        table = self.to_html(max_rows=pd.get_option("display.max_rows"), border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'

    def _notes(self) -> list[str]:
        notes = self.attrs.get("notes", {})
        return [note for note, about in notes.items() if about is None or about in self.columns]
