"""Weights and offsets, given as a column name, a vector or one number."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data.alignment import read_aligned
from glmfast.data.ambiguity import as_numbers
from glmfast.data.factor import Column
from glmfast.data.table import Table
from glmfast.errors import DataError


def read_vector(
    value: Any, role: str, table: Table | None, n_rows: int, index: pd.Index | None
) -> Floats:
    """One float64 for each row, NaN where missing. `role` names the argument in messages."""
    if isinstance(value, Real | Decimal):
        column: Column = np.full(n_rows, float(value))
    elif not isinstance(value, str):
        column = read_aligned(value, role, n_rows, index)
    elif table is None:
        raise DataError(f"{role}={value!r} names a column, but there is no frame; pass a vector")
    else:
        column, role = table.column(value), value
    if not isinstance(column, np.ndarray):
        column = as_numbers(column, role, table or Table(n_rows, index))
    return np.asarray(column, np.float64)
