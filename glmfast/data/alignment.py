"""Match the rows of a Series to those of a frame."""

from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices
from glmfast.data.columns import Reader, read_column
from glmfast.data.factor import Column
from glmfast.data.lazy import is_dask
from glmfast.errors import DataError


def align(own: pd.Index, index: pd.Index, name: str) -> Indices | None:
    """Where in `own` each label of `index` is, or None if the two are the same row by row."""
    if own is index or own.equals(index):
        return None
    way_out = "give it the data's index, or pass its .to_numpy() to match rows by position"
    if not (own.is_unique and index.is_unique):
        raise DataError(
            f"the index of {name!r} differs from the data's, and repeated labels leave open "
            f"which row is which; {way_out}"
        )
    comparable = own.nlevels == index.nlevels
    positions = own.get_indexer(index) if comparable else np.full(len(index), -1)
    absent = np.flatnonzero(positions < 0)
    if len(absent):
        raise DataError(
            f"the index of {name!r} lacks {len(absent):,} of the data's {len(index):,} rows "
            f"(the first is row {index[absent[:1]].tolist()[0]!r}); {way_out}"
        )
    if len(own) != len(index):
        raise DataError(
            f"{name!r} has {len(own):,} rows, but the data has {len(index):,}; "
            "select the data's rows with .loc[data.index]"
        )
    return positions


def read_aligned(
    value: Any, name: str, n_rows: int, index: pd.Index | None, read: Reader = read_column
) -> Column:
    """A vector in the data's row order: a Series is matched by index, all else by position."""
    if is_dask(value):  # its index would be lost
        raise DataError(f"{name!r} is a Dask collection but the data is not; call .compute()")
    column = read(value, name)
    if index is not None and isinstance(value, pd.Series | pd.DataFrame):
        positions = align(value.index, index, name)
        if positions is not None:
            return column[positions]
    if len(column) != n_rows:
        raise DataError(f"{name!r} has {len(column):,} values, but the data has {n_rows:,} rows")
    return column
