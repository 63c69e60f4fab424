"""Read the rows for which a prediction is asked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.data import Table, as_table, read_vector
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import DataError
from glmfast.formula.missing import find_missing
from glmfast.formula.scope import Scope
from glmfast.inputs.matrix import ArraySpec, read_matrix, row_gaps
from glmfast.inputs.training import Model, add_offsets


@dataclass(slots=True)
class NewRows:
    """`missing` flags rows to be answered with NaN. An array X still has its own NaN in it."""

    matrix: ModelMatrix
    offset: Floats | None
    missing: Mask | None
    table: Table
    array: Any = None

    def refuse_infinite(self) -> None:
        if self.array is not None:
            row_gaps(self.array, self.table)


def read_new_rows(model: Model, data: Any, offset: Any) -> NewRows:
    spec = model.spec
    if isinstance(spec, ArraySpec):
        if np.ndim(data) == 1 and spec.n_features > 1:  # one row
            data = np.reshape(np.asarray(data), (1, -1))
        array = read_matrix(data)
        is_frame = isinstance(data, pd.DataFrame)
        table = Table(array.shape[0], data.index if is_frame else None)
        rows = NewRows(spec.model_matrix(array), None, None, table, array)
    else:
        if model.formula is None and isinstance(data, np.ndarray):
            data = _name_columns(data, [variable.label for variable in spec.variables])
        table = as_table(data)
        rows = NewRows(*spec.replay(table), table)
    if offset is None:
        if model.offset is True:
            raise DataError("the fit was given its offset as a vector, so pass offset= here too")
        offset = model.offset or None
    elif model.offset is False:
        raise DataError(
            "the fit had no offset= argument; an offset() in the formula is read from the data"
        )
    if offset is not None:
        if not isinstance(offset, str) and np.ndim(offset) == 0:
            offset = np.full(table.n_rows, offset)
        named = table if rows.array is None else None
        values = read_vector(offset, "offset", named, table.n_rows, table.index)
        for gaps in find_missing(Scope(table, {}), [], {"offset": values}).values():
            rows.missing = gaps if rows.missing is None else rows.missing | gaps
        rows.offset = add_offsets(rows.offset, values)
    return rows


def _name_columns(array: Any, names: list[str]) -> dict[str, Any]:
    """An array stands for the frame that was fitted as X, column by column."""
    if array.ndim != 2 or array.shape[1] != len(names):
        raise DataError(f"X has the shape {array.shape}, but the fit had {len(names)} columns")
    return dict(zip(names, array.T, strict=True))
