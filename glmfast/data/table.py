"""Named columns behind one interface, whatever holds them."""

import difflib
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Indices, Mask
from glmfast.data.factor import Column
from glmfast.errors import DataError, FormulaError


class UnknownColumnError(FormulaError, DataError):
    """A name is not among the columns, which may be the fault of the formula or of the data."""


class Table:
    """Rows with optional labels, and columns that are each read once, when first asked for.

    This base has no columns. It serves to name the rows of a plain array in messages.
    """

    def __init__(self, n_rows: int, index: pd.Index | None = None) -> None:
        self.n_rows = n_rows
        self._index = index
        self._columns: dict[Hashable, Column] = {}

    @property
    def index(self) -> pd.Index | None:
        return self._index

    @property
    def names(self) -> tuple[Hashable, ...]:
        return ()

    def column(self, name: Hashable) -> Column:
        """The named column. One whose name is not text is also found by that name as text."""
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = self._read(name)
        return column

    def take(self, rows: Indices | Mask) -> Table:
        """The given rows, which keep their labels. Nothing is read or copied yet."""
        return _Subset(
            self, np.flatnonzero(rows) if rows.dtype == np.bool_ else np.asarray(rows, np.intp)
        )

    def row_label(self, row: int) -> Hashable:
        """What the user calls the row at this position."""
        index = self.index
        return int(row) if index is None else index[row : row + 1].tolist()[0]

    def row_labels(self) -> pd.Index:
        """The index, or without one the rows' positions in the user's data."""
        return pd.RangeIndex(self.n_rows) if self.index is None else self.index.view()

    def origin(self) -> tuple[Table, Indices]:
        """The table of all the user's rows, and where these rows are in it."""
        return self, np.arange(self.n_rows)

    def describe_rows(self, rows: Mask) -> str:
        """How many rows are flagged and which is the first, for a message."""
        first = self.row_label(int(rows.argmax()))
        return f"{np.count_nonzero(rows):,} of {self.n_rows:,} rows (first in row {first!r})"

    def labelled(self, values: Floats, columns: Any = None) -> Any:
        """A value for each row, or one under each of `columns`, in the kind of the user's data."""
        index = self.index
        if index is None:
            return values
        index = index.view()  # or a new name would reach the caller's own index
        if columns is None:
            return pd.Series(values, index, copy=False)
        return pd.DataFrame(values, index, list(columns), copy=False)

    def _read(self, name: Hashable) -> Column:
        raise unknown_column(name, self.names)


class _Subset(Table):
    def __init__(self, whole: Table, rows: Indices) -> None:
        super().__init__(len(rows))
        self._whole = whole
        self._rows = rows

    @property
    def index(self) -> pd.Index | None:
        if self._index is None and self._whole.index is not None:
            self._index = self._whole.index[self._rows]
        return self._index

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self._whole.names

    def row_label(self, row: int) -> Hashable:
        return self._whole.row_label(self._rows[row])

    def row_labels(self) -> pd.Index:
        return self._whole.row_labels()[self._rows]

    def origin(self) -> tuple[Table, Indices]:
        table, rows = self._whole.origin()
        return table, rows[self._rows]

    def _read(self, name: Hashable) -> Column:
        return self._whole.column(name)[self._rows]


def unknown_column(name: Hashable, names: tuple[Hashable, ...]) -> UnknownColumnError:
    """The error for a name that is not a column, with the likeliest cause."""
    texts = [str(known) for known in names]
    by_key = {text.strip().casefold(): text for text in texts}
    close = difflib.get_close_matches(str(name)[:100].casefold(), by_key)
    if any(str(name) in text.split(mark) for text in texts for mark in ";\t,|"):
        hint = "its name is part of a longer one, so read the file again with the right sep="
    elif close:
        hint = f"did you mean {' or '.join(repr(by_key[key]) for key in close)}?"
    else:
        hint = f"the columns are {texts[:12]}" + (" and more" if len(texts) > 12 else "")
        if sum(text.startswith("Unnamed: ") for text in texts) > len(texts) / 3:
            hint += "; if the file has a title above its header, read it with skiprows="
    return UnknownColumnError(f"the data has no column {name!r}; {hint}")


def repeated_column(name: Hashable, count: int) -> DataError:
    """The error for a name that does not pick out one column."""
    return DataError(f"the data has {count} columns named {name!r}; give each its own name")
