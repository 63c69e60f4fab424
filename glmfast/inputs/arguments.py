"""The caller's `(formula, data)` or `(X, y)` with its vectors, read into one form."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Indices, Mask
from glmfast.data import Column, Table, as_table, read_aligned, read_vector
from glmfast.data.columnar import column_at
from glmfast.data.columns import Reader, plain_cells, read_column
from glmfast.data.frames import framed, is_frame, vector_name
from glmfast.errors import DataError, FormulaError
from glmfast.formula import Formula, formula_of_columns, parse
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.formula.scope import Learnt
from glmfast.inputs.clusters import read_clusters
from glmfast.inputs.matrix import read_matrix


@dataclass(slots=True)
class Arguments:
    """The data as the caller gave it. `first` is a formula or X, and `second` the data or y."""

    first: Any
    second: Any
    weights: Any
    freq_weights: Any
    offset: Any
    missing: Literal["drop", "raise"]
    intercept: bool
    known: tuple[tuple[str, Learnt], ...] = field(default=(), kw_only=True)
    cluster: Any = None
    cov: str | None = field(default=None, kw_only=True)
    most_columns: int = field(default=MAX_OTHER_COLUMNS, kw_only=True)
    read_column: Reader = field(default=read_column, kw_only=True)


@dataclass(slots=True)
class Source:
    """Either form of input as a formula on a table. An array X rides beside them."""

    formula: Formula
    table: Table
    vectors: dict[str, Column]
    array: Any = None
    response_name: str = "y"

    def take(self, rows: Indices) -> Source:
        vectors = {name: vector[rows] for name, vector in self.vectors.items()}
        array = None if self.array is None else self.array[rows]
        return Source(self.formula, self.table.take(rows), vectors, array, self.response_name)


def read_source(arguments: Arguments) -> Source:
    first, second = arguments.first, arguments.second
    if second is None:
        raise DataError("a fit needs a formula and its data, or X and y")
    if isinstance(first, str):
        formula = parse_with_response(first)
        if not arguments.intercept:
            raise FormulaError("intercept=False is for arrays; in a formula write 0 + ...")
        source = Source(formula, as_table(second, arguments.read_column), {})
    elif isinstance(second, str):
        raise DataError("the formula comes first and the data second; y cannot be a column name")
    else:
        source = _read_arrays(arguments)
    table = source.table
    named = table if source.array is None else None
    for name, value in [
        ("weights", arguments.weights),
        ("freq_weights", arguments.freq_weights),
        ("offset", arguments.offset),
    ]:
        if value is not None:
            source.vectors[name] = read_vector(value, name, named, table.n_rows, table.index)
    if arguments.cluster is not None:
        source.vectors |= read_clusters(arguments.cluster, table, has_columns=named is not None)
    return source


def parse_with_response(text: str) -> Formula:
    formula = parse(text)
    if formula.response is None:
        raise FormulaError(f"{text!r} has no response; write it before the ~")
    return formula


def _read_arrays(arguments: Arguments) -> Source:
    x, y, read = framed(arguments.first), arguments.second, arguments.read_column
    if is_frame(x):
        array, table = None, as_table(x, read)
    else:
        array = read_matrix(x, limit=arguments.most_columns)
        # With X unlabelled, y's labels are what weights and offsets can be matched by.
        is_labelled = isinstance(y, pd.Series | pd.DataFrame) and len(y) == array.shape[0]
        table = Table(array.shape[0], y.index if is_labelled else None)
    name = vector_name(y, "y")
    formula = formula_of_columns(table.names, bool(arguments.intercept))
    return Source(formula, table, {"y": _read_y(y, name, table, read)}, array, name)


def _read_y(y: Any, name: str, table: Table, read: Reader) -> Column:
    if isinstance(y, list | tuple) and y and np.ndim(y[0]) == 1:
        y = pd.DataFrame(plain_cells(y), dtype=object).to_numpy()
    if getattr(y, "shape", ())[1:] != (2,):
        return read_aligned(y, name, table.n_rows, table.index, read)
    pair = [column_at(y, k) for k in range(2)]
    return np.array([read_vector(v, name, None, table.n_rows, table.index) for v in pair]).T


def counted_rows(vectors: dict[str, Any], table: Table) -> Mask | None:
    """Those whose weights are not zero, or None if there are no weights."""
    counted = None
    for name in ("weights", "freq_weights"):
        if name in vectors:
            nonzero = _check_weights(vectors[name], name, table)
            counted = nonzero if counted is None else counted & nonzero
    return counted


def _check_weights(weights: Any, name: str, table: Table) -> Mask:
    """Returns which are not zero."""
    negative = weights < 0
    if negative.any():
        raise DataError(f"{name} are negative in {table.describe_rows(negative)}")
    if name == "freq_weights":
        with np.errstate(invalid="ignore"):
            fractional = abs(weights - weights.round()) > 1e-8
        if fractional.any():
            raise DataError(
                f"freq_weights count repeated rows, but are not whole numbers in "
                f"{table.describe_rows(fractional)}; pass other weights as weights="
            )
    return np.asarray(weights != 0)
