"""The X of `glm(X, y)`, when it is an array or a sparse matrix."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data import Table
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
    values = values if is_sparse else _real_array(values)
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


def _real_array(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"X must hold numbers ({error}); pass factors in a data frame") from None
    if array.dtype.kind not in "fiub":
        raise DataError(
            f"X must hold real numbers, not {array.dtype}; pass factors in a data frame"
        )
    return array


def _canonical(sparse: Any, values: Any) -> Any:
    if values.dtype.kind == "c":
        raise DataError("X must hold real numbers, not complex ones")
    rows = sparse.csr_array(values, dtype=np.float64)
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
