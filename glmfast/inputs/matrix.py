"""The X of `glm(X, y)`, when it is an array or a sparse matrix."""

import sys
from collections.abc import ValuesView
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Floats
from glmfast.data import Factor, Table, read_vector
from glmfast.data.blanks import is_blank
from glmfast.data.columnar import is_from
from glmfast.data.columns import plain_booleans, plain_cells, unmasked
from glmfast.design.blocks import Dense, ModelMatrix, Sparse
from glmfast.design.products import multiply
from glmfast.errors import DataError
from glmfast.formula import Term
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.formula.missing import refuse_infinite


@dataclass(frozen=True)
class ArraySpec:
    """What a fit keeps of an array: its width. It serves where a formula's spec does."""

    n_features: int
    intercept: bool

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("Intercept",) * self.intercept + tuple(f"x{k}" for k in range(self.n_features))

    @property
    def terms(self) -> tuple[Term, ...]:
        columns = list(enumerate(self.names))[self.intercept :]
        return tuple(Term(name, (name,), (), k, k + 1) for k, name in columns)

    @property
    def references(self) -> dict[str, Any]:
        return {}

    def model_matrix(self, values: Any) -> ModelMatrix:
        n_rows, width = values.shape
        if width != self.n_features:
            raise DataError(f"X has {width:,} columns, but the fit had {self.n_features:,}")
        kind = Dense if isinstance(values, np.ndarray) else Sparse
        blocks = (kind(values, int(self.intercept)),) if width else ()
        return ModelMatrix(n_rows, width + self.intercept, self.intercept, blocks)


def read_matrix(values: Any, row_width: int = 1, limit: int = MAX_OTHER_COLUMNS) -> Any:
    """A real two-dimensional array, not copied, or a canonical CSR array.

    A vector is one column, or one row if rows are known to be wider.
    """
    sparse = sys.modules.get("scipy.sparse")  # a sparse matrix has loaded it
    is_sparse = sparse is not None and sparse.issparse(values)
    values = values if is_sparse else real_array(values, "X")
    if values.ndim == 1:
        values = values.reshape((-1, 1) if row_width == 1 else (1, -1))
    if values.ndim != 2:
        raise DataError(f"X must have rows and columns, but has the shape {values.shape}")
    if values.shape[1] > max(limit, row_width):
        raise DataError(
            f"X has {values.shape[1]:,} columns, and the limit is {limit:,}; if they "
            "are the dummies of a factor, pass the factor itself in a data frame"
        )
    return _canonical(sparse, values) if is_sparse else values


def real_array(values: Any, name: str) -> Array:
    """An array of a type that the kernel reads in place, with NaN for whatever is missing."""
    array: Array = values
    if type(array) is not np.ndarray or array.dtype.kind == "O":
        try:
            array = _as_array(values)
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(
                f"{name} must hold numbers ({error}); pass factors in a data frame"
            ) from None
    dtype = array.dtype
    if dtype.kind not in "fiub":
        raise DataError(f"{name} must hold real numbers, not {dtype}; pass factors in a data frame")
    if dtype.kind == "b":
        return plain_booleans(array)
    return array if dtype.isnative and dtype.char not in "eg" else array.astype(np.float64)


def _as_array(values: Any) -> Array:
    if isinstance(values, list | tuple | ValuesView):
        values = plain_cells(values)
    array = np.asarray(unmasked(values) if isinstance(values, np.ndarray) else values)
    if array.dtype.kind == "U" and isinstance(values, list):  # perhaps only because of blanks
        array = np.array(_without_gaps(np.array(values, object)).tolist())
    return _without_gaps(array).astype(np.float64) if array.dtype.kind == "O" else array


def _without_gaps(objects: Array) -> Array:
    missing = pd.isna(objects)
    if str in set(map(type, objects.flat)):
        missing |= np.vectorize(is_blank)(objects)
    return np.where(missing, np.nan, objects)


def frame_as_array(frame: Any, table: Table) -> Any:
    """The columns side by side, for a model that was fitted to an array."""
    if isinstance(frame, pd.DataFrame):
        if not any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes):
            return frame.to_numpy()
    elif is_from("polars", frame, "DataFrame") and all(t.is_float() for t in frame.dtypes):
        return frame.to_numpy()
    array = np.empty((table.n_rows, len(table.names)), order="F")
    for k, name in enumerate(table.names):
        column = table.column(name)
        if isinstance(column, Factor) and str not in map(type, column.levels):
            column = np.array([*column.levels, np.nan])[column.codes]
        array[:, k] = read_vector(column, str(name), table, table.n_rows, None)
    return array


def _canonical(sparse: Any, values: Any) -> Any:
    if values.dtype.kind == "c":
        raise DataError("X must hold real numbers, not complex ones")
    rows = sparse.csr_array(values, dtype=np.float64)
    if not rows.indices.dtype == rows.indptr.dtype in (np.int32, np.int64):
        rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def row_gaps(values: Any, table: Table) -> Floats | None:
    """NaN for each row of X with a missing value and 0 for the others, or None if there is none."""
    matrix = ArraySpec(values.shape[1], False).model_matrix(values)
    gaps = multiply(matrix, np.zeros(matrix.n_columns))  # 0 times NaN or infinity is NaN
    rows = np.flatnonzero(np.isnan(gaps))
    if not len(rows):
        return None
    infinite = np.zeros(len(gaps), np.bool_)
    infinite[rows] = (abs(values[rows]) == np.inf).sum(axis=1) > 0
    refuse_infinite(infinite, "X", table)
    return gaps
