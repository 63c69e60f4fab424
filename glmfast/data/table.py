"""Named columns behind one interface. This is the only module that knows kinds of frame."""

from __future__ import annotations

import difflib
import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Indices, Mask
from glmfast.data.alignment import read_aligned
from glmfast.data.columnar import is_columnar_frame, is_from
from glmfast.data.columns import read_column
from glmfast.data.factor import Column
from glmfast.errors import DataError, FormulaError

# Building a Series for each column would be half the time of a small fit. pandas has no public
# way around it, so this one is used for as long as it is there.
_column_array = getattr(pd.DataFrame, "_get_column_array", None)


class UnknownColumnError(FormulaError, DataError):
    """A name is not among the columns, which may be the fault of the formula or of the data."""


class Table:
    """Rows with optional labels, and columns that are each read once, when first asked for.

    This base has no columns. It serves to name the rows of a plain array in messages.
    """

    def __init__(self, n_rows: int, index: pd.Index[Any] | None = None) -> None:
        self.n_rows = n_rows
        self._index = index
        self._columns: dict[Hashable, Column] = {}

    @property
    def index(self) -> pd.Index[Any] | None:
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

    def row_labels(self) -> pd.Index[Any]:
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
        index = index.view()  # pandas 2 would let a new name reach the caller's own index
        if columns is None:
            return pd.Series(values, index, copy=False)
        return pd.DataFrame(values, index, list(columns), copy=False)

    def _read(self, name: Hashable) -> Column:
        raise unknown_column(name, self.names)


class _Stored(Table):
    """A table over anything that gives a vector for a key."""

    def __init__(self, data: Any, keys: Any, n_rows: int, index: pd.Index[Any] | None) -> None:
        super().__init__(n_rows, index)
        self._data = data
        self._keys = keys
        self._keys_by_text: dict[str, Hashable] = {}

    def _key(self, name: Hashable) -> Hashable:
        if name in self._keys:
            return name
        if not self._keys_by_text:
            self._keys_by_text = {str(key): key for key in self.names}
        if str(name) not in self._keys_by_text:
            raise unknown_column(name, self.names)
        return self._keys_by_text[str(name)]


class _PandasTable(_Stored):
    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self._keys.tolist())

    def _read(self, name: Hashable) -> Column:
        key = self._key(name)
        position = self._keys.get_loc(key)
        if type(position) is int and _column_array:
            return read_column(_column_array(self._data, position), str(name))
        values = self._data[key]
        if values.ndim != 1:
            raise repeated_column(name, values.shape[1])
        return read_column(values, str(name))


class _ColumnarTable(_Stored):
    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self._keys.elements())

    def _read(self, name: Hashable) -> Column:
        if self._keys[name] > 1:
            raise repeated_column(name, self._keys[name])
        return read_column(self._data[self._key(name)], str(name))


class _PolarsTable(_ColumnarTable):
    def labelled(self, values: Floats, columns: Any = None) -> Any:
        pl = sys.modules["polars"]
        return pl.Series(values) if columns is None else pl.DataFrame(_by_name(values, columns))


class _ArrowTable(_ColumnarTable):
    def labelled(self, values: Floats, columns: Any = None) -> Any:
        pa = sys.modules["pyarrow"]
        return pa.array(values) if columns is None else pa.table(_by_name(values, columns))


def _by_name(values: Floats, columns: Any) -> dict[str, Floats]:
    return dict(zip(map(str, columns), values.T, strict=True))


class _MappingTable(_Stored):
    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self._keys)

    def _read(self, name: Hashable) -> Column:
        value = self._data[self._key(name)]
        if is_vector(value):
            return read_aligned(value, str(name), self.n_rows, self._index)
        column = read_column(value, str(name))
        return column if self.n_rows == 1 else column[np.zeros(self.n_rows, np.intp)]


class _Subset(Table):
    def __init__(self, whole: Table, rows: Indices) -> None:
        super().__init__(len(rows))
        self._whole = whole
        self._rows = rows

    @property
    def index(self) -> pd.Index[Any] | None:
        if self._index is None and self._whole.index is not None:
            self._index = self._whole.index[self._rows]
        return self._index

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self._whole.names

    def row_label(self, row: int) -> Hashable:
        return self._whole.row_label(self._rows[row])

    def row_labels(self) -> pd.Index[Any]:
        return self._whole.row_labels()[self._rows]

    def origin(self) -> tuple[Table, Indices]:
        table, rows = self._whole.origin()
        return table, rows[self._rows]

    def _read(self, name: Hashable) -> Column:
        return self._whole.column(name)[self._rows]


def as_table(data: object) -> Table:
    """A frame of pandas, polars or Arrow, or a mapping from names to vectors or scalars.

    Scalars are repeated to the length of the vectors. A mapping of scalars is one row.
    """
    if isinstance(data, pd.DataFrame):
        index = data.index
        return _PandasTable(data, data.columns, len(index), index)
    if isinstance(data, dict | Mapping):
        vectors = [value for value in data.values() if is_vector(value)]
        if not vectors:
            return _MappingTable(data, data, 1, None)
        indexes = (vector.index for vector in vectors if isinstance(vector, pd.Series))
        return _MappingTable(data, data, len(vectors[0]), next(indexes, None))
    if isinstance(data, Table):
        return data
    frame: Any = data
    if is_from("polars", frame, "DataFrame"):
        return _PolarsTable(frame, Counter(frame.columns), len(frame), None)
    if is_from("pyarrow", frame, "Table", "RecordBatch"):
        return _ArrowTable(frame, Counter(frame.schema.names), len(frame), None)
    if is_from("polars", frame, "LazyFrame"):
        raise DataError("the data is a polars LazyFrame; select the columns and call .collect()")
    kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}".removeprefix(
        "builtins."
    )
    raise DataError(
        f"data must be a DataFrame of pandas or polars, an Arrow table or a dict of columns, "
        f"not {kind}"
    )


def is_frame(value: object) -> bool:
    """Whether an X is for `as_table`, rather than an array."""
    if type(value) is np.ndarray:
        return False
    if isinstance(value, dict):
        return not hasattr(value, "tocsr")  # SciPy's DOK matrices are dicts too
    return (
        isinstance(value, pd.DataFrame)
        or is_columnar_frame(value)
        or is_from("polars", value, "LazyFrame")
    )


def framed(value: Any) -> Any:
    """A Series or an Arrow array as a frame of that one column, and anything else as it is."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, pd.Series):
        return value.to_frame("x0" if value.name is None else value.name)
    if is_from("polars", value, "Series"):
        return value.to_frame(value.name or "x0")
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].table({"x0": value})
    return value


def vector_name(value: Any, default: str) -> str:
    if isinstance(value, pd.Series):
        return default if value.name is None else str(value.name)
    return value.name or default if is_from("polars", value, "Series") else default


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


def is_vector(value: object) -> bool:
    if isinstance(value, float | int | str | bytes):
        return False
    return isinstance(value, Sized) and getattr(value, "ndim", 1) > 0
