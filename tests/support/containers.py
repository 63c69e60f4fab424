"""Every way to store a list of values, in which None is missing, and the frames that hold them."""

from collections import ChainMap, UserDict, deque
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def _filled(values, filler):
    return [filler if value is None else value for value in values]


def _masked(values, dtype, hidden):
    return np.ma.array(np.array(_filled(values, hidden), dtype), mask=[v is None for v in values])


def _awkward(array):
    """Strided backwards, not aligned and read-only, as a field of packed records."""
    records = np.zeros(len(array), [("pad", "u1"), ("value", array.dtype)])
    records["value"] = array[::-1]
    records.flags.writeable = False
    return records["value"][::-1]


def _decimals(values):
    return [None if value is None else Decimal(value) for value in values]


def _encoded(values):
    return [None if value is None else value.encode() for value in values]


def _numpy(dtypes, gap=None):
    stores = {}
    for dtype in dtypes:
        stores[f"numpy {dtype}"] = lambda v, t=dtype: np.array(_filled(v, gap), t)
        stores[f"awkward {dtype}"] = lambda v, t=dtype: _awkward(np.array(_filled(v, gap), t))
    return stores


def _pandas(dtypes):
    return {f"pandas {t}": lambda v, t=t: pd.Series(pd.array(v, t), dtype=t) for t in dtypes}


def _polars(dtypes, convert=list):
    def store(values, dtype):
        first, rest = (pl.Series(convert(part), dtype=dtype) for part in (values[:5], values[5:]))
        return first.append(rest)

    return {f"polars {t}": lambda v, t=t: store(v, t) for t in dtypes}


def _arrow(name, make):
    """Sliced, in chunks, and inside pandas."""

    def chunks(values):
        return pa.chunked_array([make(values[:7]), make(values)[:0], make(values)[7:]])

    return {
        f"arrow {name}": lambda v: make([*v[:3], *v])[3:],
        f"arrow chunks {name}": chunks,
        f"pandas arrow {name}": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(chunks(v))),
    }


def _arrow_types(types, convert=list):
    stores = {}
    for kind in types:
        stores |= _arrow(kind, lambda v, t=kind: pa.array(convert(v), t))
    return stores


def _runs(kind):
    return _arrow("runs", lambda v: pa.array(v, pa.run_end_encoded(pa.int32(), kind)))


def _masks(dtypes, hidden):
    stores = {f"masked {t}": lambda v, t=t: _masked(v, t, hidden) for t in dtypes}
    return stores | {"masked cells": lambda v: list(_masked(v, dtypes[0], hidden))}


_ANYTHING = {
    "list": list,
    "list with NaN": lambda v: _filled(v, float("nan")),
    "list with blanks": lambda v: _filled(v, ""),
    "tuple with NA": lambda v: tuple(_filled(v, pd.NA)),
    "deque": deque,
    "dict values": lambda v: dict(enumerate(v)).values(),
    "objects": lambda v: np.array(v, object),
    "column of objects": lambda v: np.array(v, object)[:, None],
    "arrow scalars": lambda v: list(pa.array(v)),
    "pandas object": lambda v: pd.Series(v, dtype=object),
    "pandas object with spaces": lambda v: pd.Series(_filled(v, " \u00a0"), dtype=object),
    "pandas index": lambda v: pd.Index(v, dtype=object),
    "pandas sparse object": lambda v: pd.Series(pd.arrays.SparseArray(np.array(v, object))),
    "polars object": lambda v: pl.Series(v, dtype=pl.Object),
}
_DECIMALS = (
    {"decimals": _decimals}
    | _polars([pl.Decimal(38, 2)], _decimals)
    | _arrow_types([pa.decimal128(38, 2), pa.decimal256(50, 2)], _decimals)
)
FRACTIONS = (
    _ANYTHING
    | _DECIMALS
    | _numpy(["f2", "f4", "f8", ">f4", ">f8", "g"], np.nan)
    | _masks(["f8", "f4"], -999)
    | _pandas(["float64", "Float32", "Float64", "Sparse[float]", pd.SparseDtype(float, 1.0)])
    | _polars([pl.Float16, pl.Float32, pl.Float64])
    | _arrow_types([pa.float16(), pa.float32(), pa.float64()])
    | _arrow_types([pa.decimal32(6, 2), pa.decimal64(12, 2)], _decimals)
    | _arrow("NaN", lambda v: pa.array(_filled(v, np.nan), pa.float64()))
    | _runs(pa.float64())
)
LONG_INTEGERS = (
    _ANYTHING
    | _DECIMALS
    | _masks(["i8", "u8", ">i8"], 99)
    | _pandas(["Int64", "UInt64"])
    | _polars([pl.Int64, pl.UInt64, pl.Int128, pl.UInt128])
    | _arrow_types([pa.int64(), pa.uint64()])
    | _runs(pa.int64())
)
SMALL_INTEGERS = (
    FRACTIONS
    | LONG_INTEGERS
    | _masks(["i1", "u2"], 99)
    | _pandas(["Int8", "UInt16", "Int32"])
    | _polars([pl.Int8, pl.UInt16, pl.Int32])
    | _arrow_types([pa.int8(), pa.uint16(), pa.int32()])
)
FLAGS = (
    _ANYTHING
    | _masks(["?"], True)
    | _pandas(["boolean"])
    | _polars([pl.Boolean])
    | _arrow_types([pa.bool_()])
    | _arrow("bool8", lambda v: pa.array(v).cast(pa.int8()).cast(pa.bool8()))
    | _runs(pa.bool_())
)
TEXT = (
    _ANYTHING
    | _numpy(["U9", ">U9"], " ")
    | {"numpy strings": lambda v: np.array(v, np.dtypes.StringDType(na_object=None))}
    | {"numpy bytes": lambda v: np.array(_encoded(_filled(v, "")))}
    | {"pandas bytes": lambda v: pd.Series(_encoded(v))}
    | _polars([pl.Binary], _encoded)
    | _arrow_types([pa.binary()], _encoded)
    | _masks(["U9", "O"], "hidden")
    | _pandas(["str", "string[python]", "string[pyarrow]", "category"])
    | _polars([pl.String, pl.Categorical])
    | _polars([pl.String], lambda v: _filled(v, "\t"))
    | _arrow_types([pa.string(), pa.large_string(), pa.string_view()])
    | _arrow("blanks", lambda v: pa.array(_filled(v, "\u200b"), pa.string_view()))
    | _runs(pa.string())
)

# These have no way to say that a value is missing.
FULL_LONG_INTEGERS = _numpy(["i8", "u8", ">i8", ">u8"]) | _pandas(["int64", "Sparse[uint64]"])
FULL_SMALL_INTEGERS = FULL_LONG_INTEGERS | _numpy(["i1", "u1", ">i2", "u4"])
FULL_FLAGS = (
    _numpy(["?"])
    | _pandas(["bool", "Sparse[bool]"])
    | {"any byte": lambda v: (np.array(v) * np.arange(1, len(v) + 1)).astype("u1").view(bool)}
)


def declared(levels):
    """The containers that keep an order of levels."""

    def dictionary(values, index, kind=None):
        codes = [None if value is None else levels.index(value) for value in values]
        return pa.DictionaryArray.from_arrays(pa.array(codes, index), pa.array(levels, kind))

    stores = {
        "categorical": lambda v: pd.Categorical(v, levels),
        "pandas ordered": lambda v: pd.Series(pd.Categorical(v, levels, ordered=True)),
        "categorical index": lambda v: pd.CategoricalIndex(v, levels),
        "blank category": lambda v: pd.Categorical(_filled(v, ""), ["", *levels]),
        **_arrow("dictionary", lambda v: dictionary(v, "int8")),
        **_arrow("unsigned dictionary", lambda v: dictionary(v, "uint32")),
    }
    if isinstance(levels[0], str):
        stores |= _polars([pl.Enum(levels)])
        stores |= _arrow("dictionary of views", lambda v: dictionary(v, "int32", pa.string_view()))
    return stores


_MAPPINGS = [dict, frozendict, MappingProxyType, ChainMap, UserDict]


def frame_for(vector, turn):
    """What makes a frame of the vector's own library, or else one of the mappings in turn."""
    if isinstance(vector, pl.Series):
        return pl.DataFrame
    if isinstance(vector, pa.Array | pa.ChunkedArray):
        return pa.record_batch if isinstance(vector, pa.Array) else pa.table
    return pd.DataFrame if isinstance(vector, pd.Series) else _MAPPINGS[turn % len(_MAPPINGS)]
