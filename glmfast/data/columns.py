"""Read one vector, however it is stored, as a numeric array or a factor."""

import datetime
from collections.abc import Callable, Collection, Iterator, Sequence, ValuesView
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from glmfast.arrays import Array
from glmfast.data.blanks import without_blanks
from glmfast.data.columnar import column_at, from_arrow, from_polars, is_columnar_frame, is_from
from glmfast.data.factor import (
    Column,
    Factor,
    Source,
    boolean_factor,
    plain_level,
)
from glmfast.data.integers import LongIntegers, keeping_exact
from glmfast.data.text import encode_objects, encode_text
from glmfast.errors import DataError

type Reader = Callable[[Any, str], Column]

_FLOAT = np.dtype(np.float64)
_FEW_BYTES = 4096  # are copied sooner than they are searched
_TIMES = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.timedelta64,
    pd.Period,
)


def read_column(value: Any, name: str) -> Column:
    """A list, array, Series or Categorical as a column; a scalar is a column of one row.

    NumPy floats and integers, and a Categorical's codes, are not copied. Blank text is missing.
    """
    stored = value if type(value) is np.ndarray else _unwrap(value, name)
    if type(stored) is np.ndarray and stored.dtype is _FLOAT and stored.strides == (8,):
        return stored if stored.flags.aligned else _native(stored)  # most columns, so first
    column = stored if isinstance(stored, Factor) else _read_array(stored, name)
    if not isinstance(column, Factor) or column.source == "fixed" or column.is_boolean:
        return column
    filled = without_blanks(column)
    if not isinstance(stored, np.ndarray) or not column.levels:
        return filled
    cells = stored.reshape(-1)
    if str(column.levels[0]).startswith(("b'", 'b"')) and any(isinstance(c, bytes) for c in cells):
        text = (c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in cells)
        return read_column(np.fromiter(text, object, len(cells)), name)
    if filled is not column and not isinstance(cells[(filled.codes >= 0).argmax()], str):
        # The blanks may have been its only text.
        return _read_objects(np.where(filled.codes >= 0, cells, np.array(None)), name)
    return filled


def read_as_version_1(value: Any, name: str) -> Column:
    """As the models in version 1 of the file format expect it.

    Blank text is a level, bytes are not decoded, an Arrow dictionary inside pandas is its values,
    and integers beside a missing value are rounded. Text is a factor whatever it looks like.
    """
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith("dictionary"):
        value = np.asarray(value, dtype=object)
    elif isinstance(value, list | tuple) and all(
        isinstance(cell, Real | np.bool_) for cell in value
    ):
        value = np.array(value)
    stored = _unwrap(value, name)
    column = stored if isinstance(stored, Factor) else _read_array(stored, name)
    return replace(column, source="fixed") if isinstance(column, Factor) else np.asarray(column)


def plain_booleans(values: Array) -> Array:
    """NumPy takes any byte but 0 for True, and the kernel reads the byte as a number."""
    stored = values.view(np.uint8)
    is_plain = stored.size > _FEW_BYTES and stored.max() <= 1
    return values if is_plain else stored.astype(np.bool_)


def unmasked(values: Any) -> Array:
    """A masked array with NaN or None for what it hides, and any other array as it is."""
    data, mask = np.asarray(values), np.ma.getmask(values)
    if not mask.any():
        return data
    if data.dtype.kind not in "fiu":
        gap = np.array("NaT", data.dtype) if data.dtype.kind in "mM" else np.array(None)
        return np.where(mask, gap, data)
    numbers = np.where(mask, np.float64("nan"), data)
    return numbers if data.dtype.kind == "f" else keeping_exact(numbers, lambda: _native(data))


def _native(numbers: Array) -> Array:
    """A copy that the kernel can read in place, and that has rounded no integer."""
    dtype = numbers.dtype
    return numbers.astype(np.float64 if dtype.kind == "f" else dtype.newbyteorder("="))


def _unwrap(value: Any, name: str) -> Array | Factor:
    """What a container holds, as a NumPy array unless the container knows its levels."""
    if type(value) is not np.ndarray and isinstance(value, pd.Series | pd.Index):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else value.array
    if type(value) is np.ndarray or type(value) is LongIntegers:
        return value
    if type(value) is list:
        return _from_sequence(value, name)
    if isinstance(value, str):
        return Factor(np.zeros(1, np.int8), (str(value),), "text")
    if isinstance(value, ExtensionArray):
        return _from_extension(value, name)
    if isinstance(value, Factor):  # made by glmfast, as for the classes of a classifier
        return replace(value, source="fixed") if value.source == "levels" else value
    if is_from("polars", value, "Series"):
        return from_polars(value)
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return _from_arrow(value, name)
    if (isinstance(value, pd.DataFrame) or is_columnar_frame(value)) and value.shape[1] == 1:
        return _unwrap(column_at(value, 0), name)
    if _is_wrapper(type(value)):
        return unmasked(value) if getattr(value, "ndim", 0) else _from_sequence([value], name)
    if isinstance(value, Sequence | ValuesView) and not isinstance(value, bytes):
        return _from_sequence(list(value), name)
    if isinstance(value, Iterator):
        raise DataError(f"{name!r} is an iterator, which can be read only once; put it in list()")
    return np.array(value, ndmin=1, copy=None)


def _from_sequence(cells: list[Any], name: str) -> Array:
    """NumPy would spell out numbers among text, and make floats of booleans and long integers."""
    types = set(map(type, cells))
    if any(map(_is_wrapper, types)):
        return _from_sequence(plain_cells(cells), name)
    is_alike = (len(types) == 1 and not types & {str, bytes, list, tuple}) or types == {int, float}
    try:
        array = np.array(cells, None if is_alike else object)
    except ValueError:
        raise DataError(f"{name!r} must hold one value in each row, not lists") from None
    if int in types and array.dtype.kind == "f":
        return keeping_exact(array, lambda: np.array(cells, object))
    return array


def plain_cells(cells: Collection[Any]) -> list[Any]:
    """Python's own values for those that iterating over an Arrow or a masked array gives."""
    if not any(map(_is_wrapper, set(map(type, cells)))):
        return list(cells)
    return [
        (cell.as_py() if hasattr(cell, "as_py") else cell.tolist())
        if _is_wrapper(type(cell))
        else cell
        for cell in cells
    ]


def _is_wrapper(kind: type) -> bool:
    return hasattr(kind, "as_py") or issubclass(kind, np.ma.MaskedArray)


def _from_arrow(value: Any, name: str) -> Array | Factor:
    values = from_arrow(value)
    return _from_extension(values, name) if isinstance(values, pd.Categorical) else values


def _from_extension(values: Any, name: str) -> Array | Factor:
    if isinstance(values, pd.Categorical):
        levels = values.categories.tolist()
        if set(map(type, levels)) not in ({str}, {int}):
            levels = [plain_level(level) for level in levels]
        if len(set(levels)) < len(levels):
            raise DataError(f"{name!r} has categories that print alike; rename them")
        return Factor(values.codes, tuple(levels))
    dtype = values.dtype
    if isinstance(dtype, pd.StringDtype):
        is_arrow = dtype.storage == "pyarrow"
        return encode_text(values.__arrow_array__()) if is_arrow else encode_objects(values, "text")
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "mM":
        return _from_arrow(values.__arrow_array__(), name)
    if dtype.kind in "iub" and not np.any(values.isna()):
        return np.asarray(values.to_numpy(dtype.type))
    if dtype.kind not in "fiu":
        return np.asarray(values, dtype=object)
    numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    return numbers if dtype.kind == "f" else keeping_exact(numbers, lambda: _filled(values))


def _filled(integers: Any) -> Array:
    return np.asarray(integers.fillna(0), integers.dtype.type)


def _read_array(values: Array, name: str) -> Column:
    if values.ndim != 1:
        if values.shape[1:] not in ((), (1,)):
            raise DataError(f"{name!r} must be one column, but has the shape {values.shape}")
        values = values.reshape(-1)
    dtype = values.dtype
    kind = dtype.kind
    if kind in "fiu":
        is_usual = dtype.isnative and dtype.char not in "eg" and values.flags.aligned
        return values if is_usual else _native(values)
    if kind == "b":
        return boolean_factor(plain_booleans(values))
    if kind in "mM":
        return _read_objects(np.asarray(pd.Series(values), dtype=object), name)
    if kind in "OSUT":
        return _read_objects(values.astype(object, copy=False), name)
    raise DataError(f"{name!r} has the type {dtype}; convert it to real numbers or to text")


def _read_objects(values: Array, name: str) -> Column:
    if len(values) and isinstance(values[0], str):
        return _read_labels(values, name, "text")
    missing = pd.isna(values)
    present = values[~missing]
    types = set(map(type, present))
    if types and types <= {bool, np.bool_}:
        return boolean_factor(np.where(missing, False, values).astype(np.bool_), missing)
    if any(issubclass(found, _TIMES) for found in types):
        return _read_labels(values, name, "time")
    if not all(issubclass(found, Real | Decimal) for found in types):
        return _read_labels(values, name, "text")
    numbers = np.full(len(values), np.nan)
    try:
        numbers[~missing] = present
    except OverflowError:
        raise DataError(f"{name!r} has an integer too large for float64; rescale it") from None
    is_exact = any(issubclass(found, Integral | Decimal) for found in types)
    return keeping_exact(numbers, lambda: values) if is_exact else numbers


def _read_labels(values: Array, name: str, source: Source) -> Factor:
    try:
        return encode_objects(values, source)
    except TypeError:
        raise DataError(f"{name!r} must hold one number or text in each row") from None
