"""The frames of pandas, polars and Arrow, and mappings, as tables."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from glmfast.arrays import Floats
from glmfast.data.alignment import read_aligned
from glmfast.data.columnar import is_columnar_frame, is_from
from glmfast.data.columns import Reader, read_column
from glmfast.data.factor import Column
from glmfast.data.table import Table, repeated_column, unknown_column
from glmfast.errors import DataError

# Building a Series for each column would be half the time of a small fit. pandas has no public
# way around it, so this one is used for as long as it is there.
_column_array = getattr(pd.DataFrame, "_get_column_array", None)


class _Stored(Table):
    """A table over anything that gives a vector for a key."""

    def __init__(
        self, data: Any, keys: Any, n_rows: int, index: pd.Index | None, read: Reader
    ) -> None:
        super().__init__(n_rows, index)
        self._data = data
        self._keys = keys
        self._read_column = read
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
        try:
            key, position = name, self._keys.get_loc(name)
        except KeyError:
            key = self._key(name)
            position = self._keys.get_loc(key)
        if type(position) is int and _column_array:
            return self._read_column(_column_array(self._data, position), str(name))
        values = self._data[key]
        if values.ndim != 1:
            raise repeated_column(name, values.shape[1])
        return self._read_column(values, str(name))


class _ColumnarTable(_Stored):
    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self._keys.elements())

    def _read(self, name: Hashable) -> Column:
        if self._keys[name] > 1:
            raise repeated_column(name, self._keys[name])
        return self._read_column(self._data[self._key(name)], str(name))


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
            return read_aligned(value, str(name), self.n_rows, self._index, self._read_column)
        column = self._read_column(value, str(name))
        return column if self.n_rows == 1 else column[np.zeros(self.n_rows, np.intp)]


def as_table(data: object, read: Reader = read_column) -> Table:
    """A frame of pandas, polars or Arrow, or a mapping from names to vectors or scalars.

    Scalars are repeated to the length of the vectors. A mapping of scalars is one row.
    """
    if isinstance(data, pd.DataFrame):
        index = data.index
        return _PandasTable(data, data.columns, len(index), index, read)
    if isinstance(data, dict | Mapping):
        vectors = [value for value in data.values() if is_vector(value)]
        if not vectors:
            return _MappingTable(data, data, 1, None, read)
        indexes = (vector.index for vector in vectors if isinstance(vector, pd.Series))
        return _MappingTable(data, data, len(vectors[0]), next(indexes, None), read)
    if isinstance(data, Table):
        return data
    frame: Any = data
    if is_from("polars", frame, "DataFrame"):
        return _PolarsTable(frame, Counter(frame.columns), len(frame), None, read)
    if is_from("pyarrow", frame, "Table", "RecordBatch"):
        return _ArrowTable(frame, Counter(frame.schema.names), len(frame), None, read)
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
    if isinstance(value, Mapping):
        return not hasattr(value, "tocsr")  # SciPy's DOK matrices are dicts too
    return (
        isinstance(value, pd.DataFrame)
        or is_columnar_frame(value)
        or is_from("polars", value, "LazyFrame")
    )


def framed(value: Any, name: str = "x0") -> Any:
    """A Series, Categorical or Arrow array as a frame of one column, and all else as it is."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, pd.Index | ExtensionArray) and value.dtype.kind == "O":
        return {name: value}
    if isinstance(value, pd.Series):
        return value.to_frame(name if value.name is None else value.name)
    if is_from("polars", value, "Series"):
        return value.to_frame(value.name or name)
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].table({name: value})
    return value


def vector_name(value: Any, default: str) -> str:
    if isinstance(value, pd.Series):
        return default if value.name is None else str(value.name)
    return value.name or default if is_from("polars", value, "Series") else default


def is_vector(value: object) -> bool:
    if isinstance(value, float | int | str | bytes):
        return False
    return isinstance(value, Sized) and getattr(value, "ndim", 1) > 0
