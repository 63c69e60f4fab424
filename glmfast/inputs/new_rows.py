"""Read the rows for which a prediction is asked."""

from collections.abc import Mapping, ValuesView
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.data import Table, as_table, read_vector
from glmfast.data.columns import Reader, plain_cells
from glmfast.data.frames import framed, is_frame, is_vector
from glmfast.errors import DataError
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.missing import find_missing, without_zero_exposure
from glmfast.formula.scope import Scope
from glmfast.inputs.matrix import ArraySpec, frame_as_array, read_matrix, row_gaps
from glmfast.inputs.model import Model, add_offsets
from glmfast.inputs.parts import CONSTANT


@dataclass(slots=True)
class NewRows:
    """`missing` flags rows to be answered with NaN. An array X still has its own NaN in it."""

    predictors: list[Predictor]
    missing: Mask | None
    table: Table
    is_single: bool  # one row, given as plain values
    array: Any = None

    def add_missing(self, gaps: Mask) -> None:
        self.missing = gaps if self.missing is None else self.missing | gaps

    def labelled(self, values: Floats, columns: Any = None) -> Any:
        """An answer for each row, in the form in which the rows came."""
        if self.missing is not None:
            values[self.missing] = np.nan
        if self.is_single:
            return float(values[0]) if columns is None else pd.Series(values[0], list(columns))
        return self.table.labelled(values, columns)

    def refuse_infinite(self) -> None:
        if self.array is not None:
            row_gaps(self.array, self.table)


def read_new_rows(model: Model, data: Any, offset: Any) -> NewRows:
    spec = model.spec
    if isinstance(spec, ArraySpec):
        rows = _read_array(spec, data)
    else:
        rows = _read_table(spec, data, model.read_column, is_formula=model.formula is not None)
    table = rows.table
    for other in model.specs[1:]:
        rows.predictors.append(_further_part(other, spec, rows))
    offset = model.offset_argument(offset)
    if offset is not None and model.offset is False:
        raise DataError(
            "the fit had no offset= argument; an offset() in the formula is read from the data"
        )
    if offset is not None:
        named = table if rows.array is None else None
        values = read_vector(offset, "offset", named, table.n_rows, table.index)
        checked = {"offset": without_zero_exposure(values)}
        for gaps in find_missing(Scope(table, {}), [], checked).values():
            rows.add_missing(gaps)
        first = rows.predictors[0]
        rows.predictors[0] = Predictor(first.matrix, add_offsets(first.offset, values))
    return rows


def _further_part(spec: Spec | ArraySpec, first: Spec | ArraySpec, rows: NewRows) -> Predictor:
    if spec is first:
        return rows.predictors[0]
    if isinstance(spec, ArraySpec):
        is_constant = spec == CONSTANT
        return Predictor.constant(rows.table.n_rows) if is_constant else rows.predictors[0]
    matrix, offset, missing = spec.replay(rows.table)
    if missing is not None:
        rows.add_missing(missing)
    return Predictor(matrix, offset)


def _read_array(spec: ArraySpec, data: Any) -> NewRows:
    if type(data) in (np.ndarray, list):
        array = read_matrix(data, row_width=spec.n_features)
        return NewRows([Predictor(spec.model_matrix(array))], None, Table(len(array)), False, array)
    if isinstance(data, Mapping) and data.keys() == set(names := spec.names[spec.intercept :]):
        data = {name: data[name] for name in names}
    is_number, frame = isinstance(data, Real | Decimal), framed(data)
    table = as_table(frame) if is_frame(frame) else None
    values: Any = [data] if is_number else data if table is None else frame_as_array(frame, table)
    if table is not None and frame is not data:  # a vector, which may be one row
        values = values[:, 0]
    array = read_matrix(values, row_width=spec.n_features)
    is_single = is_number or (table is not None and _is_single(data))
    if table is None or table.n_rows != array.shape[0]:
        table = Table(array.shape[0])
    return NewRows([Predictor(spec.model_matrix(array))], None, table, is_single, array)


def _read_table(spec: Spec, data: Any, read: Reader, *, is_formula: bool) -> NewRows:
    if not is_frame(data):
        data = _as_frame(data, _labels(spec), is_formula=is_formula)
    table = as_table(data, read)
    matrix, offset, missing = spec.replay(table)
    return NewRows([Predictor(matrix, offset)], missing, table, _is_single(data))


def _as_frame(data: Any, names: list[str], *, is_formula: bool) -> Any:
    if (
        isinstance(data, pd.Series)
        and data.index.inferred_type == "string"
        and data.name not in names
    ):
        return data.to_dict()  # a row of a frame; any other Series is the one column
    data = framed(data, names[0] if len(names) == 1 and not is_formula else "x0")
    if is_formula or is_frame(data):
        return data
    # An array stands for the frame that was fitted as X, column by column.
    array = data.toarray() if hasattr(data, "toarray") else data
    if isinstance(array, list | tuple | ValuesView):
        array = plain_cells(array)
    if not isinstance(array, np.ma.MaskedArray):
        array = np.asarray(array, dtype=None if isinstance(array, np.ndarray) else object)
    if array.ndim == 1:
        array = array[:, None] if len(names) == 1 else array[None, :]
    if array.shape[1:] != (len(names),):
        raise DataError(f"X has the shape {array.shape}, but the fit had {len(names)} columns")
    return dict(zip(names, array.T, strict=True))


def _is_single(data: Any) -> bool:
    return isinstance(data, dict | Mapping) and not any(map(is_vector, data.values()))


def _labels(spec: Spec) -> list[str]:
    return [variable.label for variable in spec.variables]
