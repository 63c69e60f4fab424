"""Columns of polars and Arrow, as what NumPy and pandas would hold.

Neither library is imported here, and neither needs the other: whoever has made one of their
objects has loaded it.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Array
from glmfast.data.factor import Factor, boolean_factor, code_type
from glmfast.data.integers import keeping_exact
from glmfast.data.text import encode_text


def is_from(library: str, value: object, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, c)) for c in classes)


def is_columnar_frame(value: object) -> bool:
    return is_from("polars", value, "DataFrame") or is_from(
        "pyarrow", value, "Table", "RecordBatch"
    )


def column_at(rows: Any, k: int) -> Any:
    """Of a two-dimensional array or a frame of any library."""
    if isinstance(rows, pd.DataFrame):
        return rows.iloc[:, k]
    return rows.column(k) if is_from("pyarrow", rows, "Table", "RecordBatch") else rows[:, k]


def from_polars(series: Any) -> Array | Factor:
    """Numbers in one chunk without nulls are not copied."""
    pl, dtype = sys.modules["polars"], series.dtype
    kind = type(dtype)  # comparing dtypes is slow
    if kind is pl.String:
        return encode_text(series)
    if kind is pl.Categorical:  # it has no order of its own, and polars sorts it as text
        factor = encode_text(series.cast(pl.String))
        return Factor(factor.codes, factor.levels)
    if kind is pl.Enum:
        levels, codes = tuple(dtype.categories.to_list()), series.to_physical()
        codes = codes.cast(pl.Int32).fill_null(-1) if series.null_count() else codes
        return Factor(codes.to_numpy().astype(code_type(len(levels))), levels)
    if kind is pl.Boolean:
        missing = series.is_null().to_numpy() if series.null_count() else None
        return boolean_factor(series.fill_null(False).to_numpy(), missing)
    if not dtype.is_numeric():
        return _objects(series.to_list())
    # NumPy has no type for these. Going through text rounds only once.
    if kind is pl.Decimal or kind is pl.Int128 or kind is pl.UInt128:
        numbers = series.cast(pl.String).cast(pl.Float64).to_numpy()
        return keeping_exact(numbers, lambda: _objects(series.to_list()))
    if dtype.is_integer() and series.null_count():
        numbers = series.cast(pl.Float64).to_numpy()  # polars would give float32 for small ones
        return keeping_exact(numbers, lambda: series.fill_null(0).to_numpy())
    return np.asarray(series.to_numpy())


def from_arrow(array: Any) -> Any:
    """Numbers in one chunk without nulls are not copied."""
    pa = sys.modules["pyarrow"]
    if isinstance(array, pa.Array):
        array = pa.chunked_array([array])
    kind, types = array.type, pa.types
    if types.is_integer(kind) and array.null_count:
        return keeping_exact(array.to_numpy(), lambda: array.fill_null(0).to_numpy())
    if types.is_integer(kind) or types.is_floating(kind):
        return array.to_numpy()
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return encode_text(array)
    if types.is_dictionary(kind):
        return _from_dictionaries(array)
    if types.is_boolean(kind):
        missing = array.is_null().to_numpy() if array.null_count else None
        return boolean_factor(array.fill_null(False).to_numpy(), missing)
    if types.is_decimal(kind):
        numbers = array.cast(pa.string()).cast(pa.float64()).to_numpy()  # rounds only once
        return keeping_exact(numbers, lambda: _objects(array.to_pylist()))
    return _objects(array.to_pylist())


def _from_dictionaries(array: Any) -> Any:
    """Each chunk has a dictionary of its own, which may hold nulls and repeats."""
    entries = [value for chunk in array.chunks for value in chunk.dictionary.to_pylist()]
    positions, levels = pd.factorize(_objects(entries))
    codes, start = [np.empty(0, np.int32)], 0
    for chunk in array.chunks:
        table = np.append(positions[start : start + len(chunk.dictionary)], -1).astype(np.int32)
        indices = chunk.indices.cast("int32").fill_null(-1) if chunk.null_count else chunk.indices
        codes.append(table.take(indices.to_numpy().astype(np.intp, copy=False)))
        start += len(chunk.dictionary)
    return pd.Categorical.from_codes(np.concatenate(codes), pd.Index(levels, dtype=object))


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))
