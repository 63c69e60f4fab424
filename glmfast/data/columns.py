"""Read one vector, however it is stored, as a numeric array or a factor."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from glmfast.arrays import Array
from glmfast.data.columnar import column_at, from_arrow, from_polars, is_columnar_frame, is_from
from glmfast.data.factor import (
    Column,
    Factor,
    Source,
    boolean_factor,
    plain_level,
)
from glmfast.data.text import encode_objects, encode_text
from glmfast.errors import DataError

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

    NumPy floats and integers, and a Categorical's codes, are not copied.
    """
    if type(value) is not np.ndarray and isinstance(value, pd.Series | pd.Index):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else value.array
    if type(value) is np.ndarray:
        return _read_array(value, name)
    if isinstance(value, str):
        return Factor(np.zeros(1, np.int8), (str(value),), "text")
    if isinstance(value, ExtensionArray):
        return _read_extension(value, name)
    if isinstance(value, Factor):
        return value
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        return read_column(value.iloc[:, 0], name)
    if isinstance(value, np.ma.MaskedArray):
        return _read_array(np.where(value.mask, np.array(None), value.data), name)
    if is_from("polars", value, "Series"):
        return read_column(from_polars(value), name)
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return read_column(from_arrow(value), name)
    if is_columnar_frame(value) and value.shape[1] == 1:
        return read_column(column_at(value, 0), name)
    try:
        array = np.array(value, ndmin=1, copy=None)
    except ValueError:
        raise DataError(f"{name!r} must hold one value in each row, not lists") from None
    if array.dtype.kind == "U":  # NumPy has spelled out any numbers and NaN among the text
        array = np.array(value, dtype=object, ndmin=1)
    return _read_array(array, name)


def _read_array(values: Array, name: str) -> Column:
    if values.ndim != 1:
        if values.shape[1:] not in ((), (1,)):
            raise DataError(f"{name!r} must be one column, but has the shape {values.shape}")
        values = values.reshape(-1)
    dtype = values.dtype
    kind = dtype.kind
    if kind in "fiu":
        is_usual = dtype.isnative and dtype.char not in "eg" and values.flags.aligned
        return values if is_usual else values.astype(np.float64)
    if kind == "b":
        return boolean_factor(values)
    if kind in "mM":
        return _read_objects(np.asarray(pd.Series(values), dtype=object), name)
    if kind in "OUT":
        return _read_objects(values.astype(object, copy=False), name)
    raise DataError(f"{name!r} has the type {dtype}; convert it to real numbers or to text")


def _read_extension(values: Any, name: str) -> Column:
    if isinstance(values, pd.Categorical):
        levels = values.categories.tolist()
        if set(map(type, levels)) not in ({str}, {int}):
            levels = [plain_level(level) for level in levels]
        if len(set(levels)) < len(levels):
            raise DataError(f"{name!r} has categories that print alike; rename them")
        return Factor(values.codes, tuple(levels))
    dtype = values.dtype
    if isinstance(dtype, pd.StringDtype) or dtype.kind == "U":
        if isinstance(values, pd.arrays.ArrowExtensionArray):
            return encode_text(values.__arrow_array__())
        return encode_objects(values, "text")
    if dtype.kind in "iub" and not np.any(values.isna()):
        return _read_array(np.asarray(values), name)  # float64 would merge long identifiers
    if dtype.kind in "fiu":
        return _read_array(values.to_numpy(dtype=np.float64, na_value=np.nan), name)
    return _read_objects(np.asarray(values, dtype=object), name)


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
    return numbers


def _read_labels(values: Array, name: str, source: Source) -> Factor:
    try:
        return encode_objects(values, source)
    except TypeError:
        raise DataError(f"{name!r} must hold one number or text in each row") from None
