"""Read `(formula, data)` or `(X, y)` into the rows that a fit uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Floats, Indices, Mask
from glmfast.data import Column, Factor, Table, as_factor, as_table, read_aligned, read_vector
from glmfast.data.columnar import column_at
from glmfast.data.table import framed, is_frame, vector_name
from glmfast.errors import DataError, FormulaError
from glmfast.families import Family, JointFamily, Multinomial
from glmfast.fitting.problem import Predictor
from glmfast.formula import Formula, Spec, build, formula_of_columns, parse
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.formula.scope import Learnt
from glmfast.inputs.clusters import VECTOR_NAMES, read_clusters
from glmfast.inputs.matrix import ArraySpec, read_matrix, row_gaps
from glmfast.inputs.parts import fill_parts
from glmfast.inputs.response import Outcome, read_outcome

Answer = TypeVar("Answer")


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
    most_columns: int = field(default=MAX_OTHER_COLUMNS, kw_only=True)


@dataclass(slots=True)
class Model:
    """What is needed to describe the model and to rebuild its columns; it holds no rows.

    `specs` has one entry for each part. `offset` is the name of the column given as `offset=`,
    or whether a vector was given.
    """

    formula: str | None
    family: Family
    specs: tuple[Spec | ArraySpec, ...]
    response_name: str
    event: str | None
    offset: str | bool

    @property
    def spec(self) -> Spec | ArraySpec:
        return self.specs[0]

    @property
    def formula_specs(self) -> list[Spec]:
        """Those of the parts that a formula or a frame gave, and not an array."""
        return [spec for spec in self.specs if isinstance(spec, Spec)]

    @property
    def has_offset(self) -> bool:
        """Whether the first linear predictor has one, from the formula or from `offset=`."""
        return bool(self.offset) or (isinstance(self.spec, Spec) and self.spec.has_offset)

    @property
    def labels(self) -> tuple[Any, ...]:
        """Of the coefficients: terms, or pairs of part and term."""
        if not isinstance(self.family, JointFamily):
            return self.spec.names
        parts = zip(self.family.parts, self.specs, strict=True)
        return tuple((part, name) for part, spec in parts for name in spec.names)


@dataclass(slots=True)
class Rows:
    """The training rows, many of them views of the caller's own arrays.

    `weights` are the prior weights times the trials, and `table` only labels the rows.
    """

    predictors: tuple[Predictor, ...]
    y: Array
    weights: Floats | None
    frequencies: Floats | None
    trials: Floats | None
    table: Table
    n_dropped: int
    clusters: tuple[Factor, ...] = ()

    @property
    def nobs(self) -> int:
        """Each row counts as often as its frequency weight says."""
        return len(self.y) if self.frequencies is None else round(self.frequencies.sum())

    @property
    def total_weights(self) -> Floats | None:
        return product(self.weights, self.frequencies)


@dataclass(slots=True)
class _Source:
    """Either form of input as a formula on a table. An array X rides beside them."""

    formula: Formula
    table: Table
    vectors: dict[str, Column]
    array: Any = None
    response_name: str = "y"

    def take(self, rows: Indices) -> _Source:
        vectors = {name: vector[rows] for name, vector in self.vectors.items()}
        array = None if self.array is None else self.array[rows]
        return _Source(self.formula, self.table.take(rows), vectors, array, self.response_name)


def read_training(arguments: Arguments, family: Family, *, scan: bool) -> tuple[Model, Rows]:
    """Without `scan`, an array X is taken to be finite; the fit's first pass shows if it is."""
    source = _read_source(arguments)
    counted = counted_rows(source.vectors, source.table)
    if counted is not None and not counted.all():
        source = _without_empty(source, counted)
    if scan and source.array is not None:
        gaps = row_gaps(source.array, source.table)
        if gaps is not None:
            source.vectors["X"] = gaps
    return _assemble(source, arguments, family)


def with_training(
    arguments: Arguments, family: Family, fit: Callable[[Model, Rows], Answer]
) -> Answer:
    """Scan an array X for gaps only if `fit` raises DataError, as it must at a NaN."""
    model, rows = read_training(arguments, family, scan=False)
    try:
        return fit(model, rows)
    except DataError:
        source = _read_source(arguments)
        if source.array is None or row_gaps(source.array, source.table) is None:
            raise
    return fit(*read_training(arguments, family, scan=True))


def _read_source(arguments: Arguments) -> _Source:
    first, second = arguments.first, arguments.second
    if second is None:
        raise DataError("a fit needs a formula and its data, or X and y")
    if isinstance(first, str):
        formula = parse(first)
        if formula.response is None:
            raise FormulaError(f"{first!r} has no response; write it before the ~")
        if not arguments.intercept:
            raise FormulaError("intercept=False is for arrays; in a formula write 0 + ...")
        source = _Source(formula, as_table(second), {})
    elif isinstance(second, str):
        raise DataError("the formula comes first and the data second; y cannot be a column name")
    else:
        source = _read_arrays(first, second, arguments.intercept, arguments.most_columns)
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


def _read_arrays(x: Any, y: Any, intercept: bool, most_columns: int) -> _Source:
    x = framed(x)
    if is_frame(x):
        array, table = None, as_table(x)
    else:
        array = read_matrix(x, limit=most_columns)
        # With X unlabelled, y's labels are what weights and offsets can be matched by.
        is_labelled = isinstance(y, pd.Series | pd.DataFrame) and len(y) == array.shape[0]
        table = Table(array.shape[0], y.index if is_labelled else None)
    name = vector_name(y, "y")
    formula = formula_of_columns(table.names, bool(intercept))
    return _Source(formula, table, {"y": _read_y(y, name, table)}, array, name)


def _read_y(y: Any, name: str, table: Table) -> Column:
    if isinstance(y, list | tuple) and y and np.ndim(y[0]) == 1:
        y = pd.DataFrame(y, dtype=object).to_numpy()
    if getattr(y, "shape", ())[1:] != (2,):
        return read_aligned(y, name, table.n_rows, table.index)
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


def _without_empty(source: _Source, counted: Mask) -> _Source:
    """A row of weight zero has no say in anything, not even in levels or knots."""
    if not counted.any():
        raise DataError("every row has a weight of zero, or no trials")
    return source.take(np.flatnonzero(counted))


def _assemble(source: _Source, arguments: Arguments, family: Family) -> tuple[Model, Rows]:
    n_parts = 2 if isinstance(family, JointFamily) and not isinstance(family, Multinomial) else 1
    if len(source.formula.parts) > n_parts:
        bars = "at most one |" if n_parts == 2 else "a formula without a |"
        raise FormulaError(f"the {family.name} family takes {bars}")
    frequencies: Any = source.vectors.get("freq_weights")
    frame = build(
        source.formula,
        source.table,
        extras=source.vectors,
        frequencies=frequencies,
        missing=arguments.missing,
        known=arguments.known,
    )
    table = source.table if frame.rows is None else source.table.take(frame.rows)
    vectors: dict[str, Any] = frame.extras
    name = frame.response_name or source.response_name
    column = vectors["y"] if frame.response is None else frame.response
    if isinstance(column, Factor) and len(column.levels) > 2:
        column = column.drop_unused()
    outcome = read_outcome(
        column, name, family, table, product(vectors.get("weights"), vectors.get("freq_weights"))
    )
    if outcome.trials is not None and not outcome.trials.all():
        counted = np.ones(source.table.n_rows, np.bool_)
        counted[slice(None) if frame.rows is None else frame.rows] = outcome.trials > 0
        return _assemble(_without_empty(source, counted), arguments, family)

    family = outcome.family or family
    specs: list[Spec | ArraySpec] = list(frame.specs)
    predictors = [Predictor(*pair) for pair in zip(frame.matrices, frame.offsets, strict=True)]
    if source.array is not None:
        spec = specs[0] = ArraySpec(source.array.shape[1], specs[0].intercept)
        array = source.array if frame.rows is None else source.array[frame.rows]
        predictors[0] = Predictor(spec.model_matrix(array))
    specs, predictors = complete_parts(family, specs, predictors, vectors, arguments.most_columns)
    offset = arguments.offset if isinstance(arguments.offset, str) else arguments.offset is not None
    formula = arguments.first if frame.response is not None else None
    model = Model(formula, family, tuple(specs), name, outcome.event, offset)
    return model, collect_rows(predictors, outcome, vectors, table, frame.n_dropped)


def complete_parts(
    family: Family,
    specs: list[Spec | ArraySpec],
    predictors: list[Predictor],
    vectors: dict[str, Any],
    most_columns: int = MAX_OTHER_COLUMNS,
) -> tuple[list[Spec | ArraySpec], list[Predictor]]:
    """Add `offset=` to the first part, and the parts that the formula leaves unsaid."""
    if "offset" in vectors:
        first, *others = predictors
        predictors = [
            Predictor(first.matrix, add_offsets(first.offset, vectors["offset"])),
            *others,
        ]
    if isinstance(family, JointFamily):
        return fill_parts(family, specs, predictors, most_columns)
    return specs, predictors


def collect_rows(
    predictors: list[Predictor],
    outcome: Outcome,
    vectors: dict[str, Any],
    table: Table,
    n_dropped: int,
) -> Rows:
    weights = vectors.get("weights")
    return Rows(
        tuple(predictors),
        outcome.y,
        product(weights, outcome.trials),
        vectors.get("freq_weights"),
        weights if outcome.trials is None else outcome.trials,
        table,
        n_dropped,
        tuple([as_factor(vectors[role]) for role in VECTOR_NAMES if role in vectors]),
    )


def add_offsets(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a + b


def product(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a * b
