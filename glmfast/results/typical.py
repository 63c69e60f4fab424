"""What a reference grid needs to know of the training data, which outlives the rows."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.data import Factor, as_factor
from glmfast.data.factor import Level
from glmfast.formula.functions.categorical import FACTOR_CALLS
from glmfast.formula.syntax import Call, Constant, Name, Node, names_in
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.model import Model, Rows

# Functions in which a column that stands as an argument gives a level for each of its values.
_JOINING_CALLS = ("interaction", "paste", "paste0", "as.character")
_LEVEL_CALLS = (*FACTOR_CALLS, *_JOINING_CALLS, "C", "relevel", "droplevels", "addNA")
_ROWS_ABREAST = 64
_FIRST_ROWS = 2_000  # which show most pairs of factors to be crossed


@dataclass(frozen=True, slots=True)
class Typical:
    """One column of the data. A factor has only `levels`, and a number has them if it has two.

    `within` names each column in which this one is nested, with the position among that column's
    levels of each of its own.
    """

    name: str
    levels: tuple[Level, ...] = ()
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    within: tuple[tuple[str, tuple[int, ...]], ...] = ()


@dataclass(frozen=True, slots=True)
class TypicalRow:
    """The columns that the predictors read, and the mean of what was given as `offset=`."""

    columns: tuple[Typical, ...]
    offset: float


def find_typical_row(model: Model, rows: Rows, is_aliased: bool) -> TypicalRow:
    """Nesting is looked for only with aliased columns, as otherwise every cell has a mean."""
    frequencies = rows.frequencies
    first = rows.predictors[0]
    offset = first.offset if model.offset else None
    if isinstance(model.spec, ArraySpec):
        columns = [
            typical
            for block in first.matrix.blocks
            for typical in _of_array(block.values, frequencies)
        ]
    else:
        nodes = [node for spec in model.formula_specs for node in spec.expressions]
        known = set(map(str, rows.table.names))
        names = dict.fromkeys(n.name for node in nodes for n in names_in(node) if n.name in known)
        declared = {name for node in nodes for name in _declared_factors(node)}
        columns = [
            _of_column(name, rows, name in declared, model.formula is None) for name in names
        ]
        if is_aliased and model.formula:
            columns = _with_nesting(columns, rows)
        if offset is not None and model.spec.has_offset:
            offset = offset - model.spec.replay(rows.table)[1]  # type: ignore[operator]
    return TypicalRow((*columns,), 0.0 if offset is None else _mean(offset, frequencies))


def _with_nesting(columns: list[Typical], rows: Rows) -> list[Typical]:
    sizes = {c.name: len(c.levels) for c in columns if c.levels}
    codes = {name: as_factor(rows.table.column(name)).drop_unused().codes for name in sizes}
    names = sorted((name for name in sizes if codes[name].min() >= 0), key=sizes.__getitem__)
    within: dict[str, list[tuple[str, tuple[int, ...]]]] = {name: [] for name in sizes}
    for outer, inner in itertools.combinations(names, 2):
        parents = np.zeros(sizes[inner], np.intp)
        for some in (slice(_FIRST_ROWS), slice(None)):
            parents[codes[inner][some]] = codes[outer][some]
            if (parents[codes[inner][some]] != codes[outer][some]).any():
                break
        else:
            within[inner].append((outer, tuple(parents.tolist())))
    return [replace(c, within=tuple(within.get(c.name, ()))) for c in columns]


def _declared_factors(node: Node) -> Iterator[str]:
    if isinstance(node, Call) and node.function in _LEVEL_CALLS:
        pairs = zip(node.keywords, node.operands, strict=True)
        columns = tuple(n for keyword, n in pairs if keyword in ("", "x", "data", "object"))
        yield from _plain_names(columns if node.function in _JOINING_CALLS else columns[:1])
    elif isinstance(node, Call) and node.function in ("ifelse", "if_else", "where"):
        has_text = any(isinstance(n, Constant) and isinstance(n.value, str) for n in node.operands)
        yield from _plain_names(node.operands[1:] if has_text else ())
    for operand in getattr(node, "operands", ()):
        yield from _declared_factors(operand)


def _plain_names(nodes: tuple[Node, ...]) -> list[str]:
    return [node.name for node in nodes if isinstance(node, Name)]


def _of_column(name: str, rows: Rows, is_declared: bool, in_matrix: bool) -> Typical:
    column = rows.table.column(name)
    if isinstance(column, Factor) and column.is_boolean and in_matrix:
        return Typical(name, (0, 1), _mean(column.codes, rows.frequencies), 0.0, 1.0)
    if isinstance(column, Factor) or is_declared:
        return Typical(name, as_factor(column).drop_unused().levels)
    frequencies, present = rows.frequencies, ~np.isnan(column)
    if not present.all():  # the formula itself has dealt with the gaps
        column, frequencies = column[present], None if frequencies is None else frequencies[present]
    low, high = float(column.min()), float(column.max())
    has_two = low < high and bool(((column == low) | (column == high)).all())
    levels = as_factor(np.array([low, high])).levels if has_two else ()
    return Typical(name, levels, _mean(column, frequencies), low, high)


def _of_array(values: Any, frequencies: Floats | None) -> Iterator[Typical]:
    counts = np.ones(values.shape[0]) if frequencies is None else frequencies
    if isinstance(values, np.ndarray):
        totals, ends = np.einsum("i,ij->j", counts, values), _column_ends(values)
    else:
        totals = counts @ values
        ends = [end.toarray().ravel() for end in (values.min(axis=0), values.max(axis=0))]
    for k, figures in enumerate(zip(totals / counts.sum(), *ends, strict=True)):
        mean, low, high = map(float, figures)
        yield Typical(f"x{k}", (), mean, low, high)


def _column_ends(values: Array) -> list[Array]:
    """NumPy is slow along short rows, so those of a row-major array are first laid side by side."""
    n_whole = len(values) - len(values) % _ROWS_ABREAST
    if n_whole and values.flags.c_contiguous:
        long = values[:n_whole].reshape(n_whole // _ROWS_ABREAST, -1)
        ends = (end.reshape(_ROWS_ABREAST, -1) for end in (long.min(axis=0), long.max(axis=0)))
        values = np.vstack([*ends, values[n_whole:]])
    return [values.min(axis=0), values.max(axis=0)]


def _mean(values: Array, frequencies: Floats | None) -> float:
    return float(np.average(values.astype(np.float64, copy=False), weights=frequencies))
