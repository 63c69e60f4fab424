"""Reference grids: chosen predictors at chosen values, and the others at typical ones.

As in R's emmeans, a number stands at its mean, and a factor or a number with two values is
averaged over with equal weights.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.syntax import Name, Node, names_in
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.new_rows import read_new_rows
from glmfast.results.record import FitRecord
from glmfast.results.rows import reference_of
from glmfast.results.typical import Typical

_MOST_CELLS = 2_000_000


@dataclass(frozen=True, slots=True)
class Grid:
    """The `values` of every column, crossed. Each cell of the `focal` columns gets one mean."""

    fit: FitRecord
    values: dict[str, Sequence[Any]]
    focal: tuple[str, ...]
    offset: float

    @property
    def index(self) -> pd.Index[Any]:
        """Of the focal cells, the last column varying fastest."""
        if len(self.focal) == 1:
            index: pd.Index[Any] = pd.Index(self.values[self.focal[0]], name=self.focal[0])
            return index
        return pd.MultiIndex.from_product([self.values[n] for n in self.focal], names=self.focal)

    @property
    def averaged(self) -> list[str]:
        return [n for n, values in self.values.items() if len(values) > 1 and n not in self.focal]

    def size(self, names: Iterable[str]) -> int:
        return math.prod(len(self.values[name]) for name in names)

    def predictors(self, crossed: Sequence[str]) -> list[Predictor]:
        """A row for each cell of the crossed columns; the others have their first value."""
        n_rows, model = self.size(crossed), self.fit.model
        if n_rows > _MOST_CELLS:
            raise DataError(
                f"the grid of {', '.join(crossed)} has {n_rows:,} cells, and the limit is "
                f"{_MOST_CELLS:,}; hold some of them at a few values with at="
            )
        codes, first = self._codes(crossed), np.zeros(n_rows, np.intp)
        data = {n: _column(values, codes.get(n, first)) for n, values in self.values.items()}
        table = np.array(list(data.values())).T if isinstance(model.spec, ArraySpec) else data
        offset = np.full(n_rows, self.offset) if model.offset else None
        rows = read_new_rows(model, table, offset)
        if rows.missing is not None:
            raise DataError(
                "the formula has no value at some point of the grid; choose it with at="
            )
        return rows.predictors

    def averaging(self, kept: Sequence[str], others: Sequence[str]) -> Any:
        """The matrix that takes `predictors([*kept, *others])` to a mean for each focal cell."""
        codes, width = self._codes(self.focal), self.size(others)
        cells = np.zeros(self.size(self.focal), np.intp)
        for name in kept:
            cells = cells * len(self.values[name]) + codes[name]
        columns = np.add.outer(cells * width, np.arange(width)).ravel()
        layout = np.full(len(columns), 1 / width), columns, np.arange(len(cells) + 1) * width
        return sparse.csr_array(layout, shape=(len(cells), self.size(kept) * width))

    def mean_rows(self) -> tuple[Any, Floats]:
        """The mean row of X, and the mean offset, of each focal cell of a model with one part.

        Each term is averaged over its own columns only, so that many factors make no large grid.
        """
        spec = self.fit.model.spec
        varying = {*self.focal, *self.averaged}
        if isinstance(spec, ArraySpec):
            inputs, of_offset = {name: {name} for name in spec.names}, set()
        else:
            inputs = {v.label: column_names([v.expression]) for v in spec.variables}
            of_offset = column_names(spec.offsets) & varying
        n_columns = len(spec.names)
        groups: dict[frozenset[str], list[int]] = {frozenset(of_offset): []}
        groups.setdefault(frozenset(), []).extend(range(spec.intercept))
        for term in spec.terms:
            names = frozenset(varying & set().union(*(inputs[v] for v in term.variables)))
            groups.setdefault(names, []).extend(range(term.start, term.stop))
        rows, offset = sparse.csr_array((self.size(self.focal), n_columns)), None
        for names, columns in groups.items():
            kept = [name for name in self.focal if name in names]
            others = [name for name in self.averaged if name in names]
            part, averaging = self.predictors([*kept, *others])[0], self.averaging(kept, others)
            chosen = sparse.diags_array(np.isin(np.arange(n_columns), columns).astype(np.float64))
            rows = rows + averaging @ (part.matrix.to_sparse() @ chosen)
            if names == of_offset and part.offset is not None:
                offset = averaging @ part.offset
        return rows, np.zeros(rows.shape[0]) if offset is None else offset

    def _codes(self, names: Sequence[str]) -> dict[str, Any]:
        sizes = [len(self.values[name]) for name in names]
        return dict(
            zip(names, np.indices(sizes).reshape(len(sizes), math.prod(sizes)), strict=True)
        )


def reference_grid(fit: FitRecord, focal: Sequence[str], at: Mapping[str, Any] | None) -> Grid:
    """`at` replaces the typical values of some columns."""
    reference = reference_of(fit)
    is_formula = fit.model.formula is not None  # the two-valued columns of an X may be dummies
    names = tuple(typical(fit, name).name for name in focal)
    if not names or len(set(names)) < len(names):
        raise DataError(f"name one or more predictors, each once, not {list(focal)}")
    values: dict[str, Sequence[Any]] = {
        column.name: column.levels
        if column.levels and (is_formula or column.name in names or math.isnan(column.mean))
        else [column.mean]
        for column in reference.columns
    }
    if not isinstance(at, Mapping | None):
        raise DataError("at must be a dict from predictors to their values, as in {'x': [1, 2]}")
    for name, given in (at or {}).items():
        chosen = list(given) if pd.api.types.is_list_like(given) else [given]
        if not chosen or pd.isna(chosen).any():
            raise DataError(f"at= needs one or more values of {name!r}, none of them missing")
        values[typical(fit, name).name] = chosen
    return Grid(fit, values, names, reference.offset)


def typical(fit: FitRecord, name: str) -> Typical:
    """The levels, or the mean and range, of a column. `factor(x)` or `log(x)` stands for `x`."""
    columns = {column.name: column for column in reference_of(fit).columns}
    if str(name) in columns:
        return columns[str(name)]
    for spec in fit.model.specs:
        for variable in spec.variables if isinstance(spec, Spec) else ():
            inputs = column_names([variable.expression]) & set(columns)
            if variable.label.replace(" ", "") != str(name).replace(" ", "") or len(inputs) != 1:
                continue
            column = columns[inputs.pop()]
            if variable.levels and not column.levels and not isinstance(variable.expression, Name):
                raise DataError(
                    f"{name} is made from the number {column.name!r}; name that, with a value "
                    f"in each level: at={{{column.name!r}: [...]}}"
                )
            return column
    listed = ", ".join(map(repr, list(columns)[:12])) + " and more" * (len(columns) > 12)
    raise DataError(f"{name!r} is not a predictor of this model; it has {listed or 'none'}")


def reference_position(fit: FitRecord, name: str, levels: Sequence[Any]) -> int:
    """Among a column's levels, that which the formula compares the others with; else the first."""
    for spec in fit.model.specs:
        for variable in spec.variables if isinstance(spec, Spec) else ():
            reference = spec.references.get(variable.label)
            if column_names([variable.expression]) == {name} and reference in levels:
                return levels.index(reference)
    return 0


def column_names(nodes: Iterable[Node]) -> set[str]:
    return {name.name for node in nodes for name in names_in(node)}


def _column(values: Sequence[Any], codes: Any) -> Any:
    if not any(isinstance(value, str) for value in values):
        return np.asarray(values)[codes]
    positions, levels = pd.factorize(np.array(values, object))
    return pd.Categorical.from_codes(positions[codes], pd.Index(levels))
