"""Read the rows for which a prediction is asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.data import Table, as_table, read_vector
from glmfast.data.frames import framed, is_frame, is_vector
from glmfast.errors import DataError
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.missing import find_missing
from glmfast.formula.scope import Scope
from glmfast.inputs.matrix import ArraySpec, read_matrix, row_gaps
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
        rows = _read_table(spec, data, is_formula=model.formula is not None)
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
        for gaps in find_missing(Scope(table, {}), [], {"offset": values}).values():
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
    is_number = isinstance(data, Real)
    frame = framed(data)
    table = as_table(frame) if is_frame(frame) else None
    array = read_matrix([data] if is_number else data, row_width=spec.n_features)
    if table is None or table.n_rows != array.shape[0]:
        table = Table(array.shape[0])
    return NewRows([Predictor(spec.model_matrix(array))], None, table, is_number, array)


def _read_table(spec: Spec, data: Any, *, is_formula: bool) -> NewRows:
    is_row = (  # of a frame; any other Series is the one column
        isinstance(data, pd.Series)
        and data.index.inferred_type == "string"
        and data.name not in _labels(spec)
    )
    data = data.to_dict() if is_row else framed(data)
    if not (is_formula or is_frame(data) or isinstance(data, Mapping)):
        # An array stands for the frame that was fitted as X, column by column.
        names = _labels(spec)
        array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else object)
        if array.ndim == 1:
            array = array[:, None] if len(names) == 1 else array[None, :]
        if array.shape[1:] != (len(names),):
            raise DataError(f"X has the shape {array.shape}, but the fit had {len(names)} columns")
        data = dict(zip(names, array.T, strict=True))
    table = as_table(data)
    is_single = isinstance(data, dict | Mapping) and not any(map(is_vector, data.values()))
    matrix, offset, missing = spec.replay(table)
    return NewRows([Predictor(matrix, offset)], missing, table, is_single)


def _labels(spec: Spec) -> list[str]:
    return [variable.label for variable in spec.variables]
