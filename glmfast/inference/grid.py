"""Reference grids: chosen predictors at chosen values, and the others at typical ones.

As in R's emmeans, a number stands at its mean, and a factor or a number with two values is
averaged over with equal weights.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats, Indices, spans
from glmfast.errors import DataError, quoted
from glmfast.fitting.problem import Predictor
from glmfast.formula.syntax import Name, column_names
from glmfast.inference.combinations import Combinations
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.new_rows import read_new_rows
from glmfast.results.record import FitRecord
from glmfast.results.rows import typical_row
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
    def index(self) -> pd.Index:
        """Of the focal cells, the last column varying fastest."""
        if len(self.focal) == 1:
            index: pd.Index = pd.Index(self.values[self.focal[0]], name=self.focal[0])
            return index
        return pd.MultiIndex.from_product([self.values[n] for n in self.focal], names=self.focal)

    @property
    def averaged(self) -> list[str]:
        return [n for n, values in self.values.items() if len(values) > 1 and n not in self.focal]

    def size(self, names: Iterable[str]) -> int:
        return math.prod(len(self.values[name]) for name in names)

    def predictors(self, *crossings: Sequence[str]) -> list[Predictor]:
        """A row for each cell of the crossed columns, for one crossing after another.

        The other columns have their first value.
        """
        sizes, model = [self.size(crossed) for crossed in crossings], self.fit.model
        for size, crossed in zip(sizes, crossings, strict=True):
            if size > _MOST_CELLS:
                raise DataError(
                    f"the grid of {', '.join(crossed)} has {size:,} cells, and the limit is "
                    f"{_MOST_CELLS:,}; hold some of them at a few values with at="
                )
        codes = {name: np.zeros(sum(sizes), np.intp) for name in self.values}
        for crossed, span in zip(crossings, spans(sizes), strict=True):
            for name, own in self._codes(crossed).items():
                codes[name][span] = own
        data = {name: _column(values, codes[name]) for name, values in self.values.items()}
        table = np.array(list(data.values())).T if isinstance(model.spec, ArraySpec) else data
        rows = read_new_rows(
            model, table, np.full(sum(sizes), self.offset) if model.offset else None
        )
        if rows.missing is not None:
            raise DataError(
                "the formula has no value at some point of the grid; choose it with at="
            )
        return rows.predictors

    def averaging(self) -> Any:
        """The matrix that takes `predictors([*focal, *averaged])` to a mean for each focal cell."""
        n_cells, width = self.size(self.focal), self.size(self.averaged)
        starts = np.arange(n_cells + 1) * width
        return sparse.csr_array((np.full(starts[-1], 1 / width), np.arange(starts[-1]), starts))

    def mean_rows(self) -> tuple[Combinations, Floats]:
        """The mean row of X, and the mean offset, of each focal cell of a model with one part.

        Each term is averaged over its own columns only, so that many factors make no large grid.
        """
        groups, column_groups = self._groups()
        kept = [[name for name in self.focal if name in names] for names in groups]
        others = [[name for name in self.averaged if name in names] for names in groups]
        part = self.predictors(*(a + b for a, b in zip(kept, others, strict=True)))[0]
        # Each group has a mean for every cell of its kept columns, over `width` adjacent rows.
        n_means = [self.size(names) for names in kept]
        widths = np.repeat([self.size(names) for names in others], n_means)
        mean_groups = np.arange(len(groups)).repeat(n_means)
        row_means = np.arange(len(widths)).repeat(widths)
        entries = part.matrix.to_sparse().tocoo()
        means, columns = row_means[entries.row], entries.col
        values = entries.data / widths[means] * (mean_groups[means] == column_groups[columns])
        is_shared = np.array([not names for names in kept])[mean_groups[means]]
        shared = np.bincount(columns, values * is_shared, len(column_groups)).astype(np.float64)
        varies = ~is_shared & (values != 0)
        table = sparse.csr_array(
            (values[varies], (means[varies], columns[varies])), (len(widths), len(shared))
        )
        chosen = np.array(
            [
                self._cells(names) + span.start
                for names, span in zip(kept, spans(n_means), strict=True)
            ]
        )
        starts = np.arange(0, chosen.size + 1, len(groups))
        choice = sparse.csr_array(
            (np.ones(chosen.size), chosen.T.ravel(), starts), (chosen.shape[1], len(widths))
        )
        offsets = (
            np.zeros(len(widths))
            if part.offset is None
            else np.bincount(row_means, part.offset) / widths
        )
        return Combinations(choice @ table, shared, np.ones(chosen.shape[1])), offsets[chosen[0]]

    def _groups(self) -> tuple[list[frozenset[str]], Indices]:
        """The sets of varying columns that terms read, and which of them each column of X reads.

        The first is that of the offsets.
        """
        spec, varying = self.fit.model.spec, frozenset([*self.focal, *self.averaged])
        if isinstance(spec, ArraySpec):
            inputs, of_offset = {name: {name} for name in spec.names}, set()
        else:
            inputs = {v.label: column_names([v.expression]) for v in spec.variables}
            of_offset = column_names(spec.offsets)
        numbers = {varying & of_offset: 0}
        column_groups = np.full(len(spec.names), numbers.setdefault(frozenset(), 1), np.intp)
        for term in spec.terms:
            names = varying & set().union(*(inputs[v] for v in term.variables))
            column_groups[term.start : term.stop] = numbers.setdefault(names, len(numbers))
        return list(numbers), column_groups

    def _cells(self, kept: Sequence[str]) -> Indices:
        """For each focal cell, its cell among some of the focal columns."""
        codes, cells = self._codes(self.focal), np.zeros(self.size(self.focal), np.intp)
        for name in kept:
            cells = cells * len(self.values[name]) + codes[name]
        return cells

    def _codes(self, names: Sequence[str]) -> dict[str, Any]:
        sizes = [len(self.values[name]) for name in names]
        return dict(
            zip(names, np.indices(sizes).reshape(len(sizes), math.prod(sizes)), strict=True)
        )


def reference_grid(fit: FitRecord, focal: Sequence[str], at: Mapping[str, Any] | None) -> Grid:
    """`at` replaces the typical values of some columns."""
    row = typical_row(fit)
    is_formula = fit.model.formula is not None  # the two-valued columns of an X may be dummies
    names = tuple(typical(fit, name).name for name in focal)
    if not names or len(set(names)) < len(names):
        raise DataError(f"name one or more predictors, each once, not {list(focal)}")
    values: dict[str, Sequence[Any]] = {
        column.name: column.levels
        if column.levels and (is_formula or column.name in names or math.isnan(column.mean))
        else [column.mean]
        for column in row.columns
    }
    if not isinstance(at, Mapping | None):
        raise DataError("at must be a dict from predictors to their values, as in {'x': [1, 2]}")
    for name, given in (at or {}).items():
        chosen = list(given) if pd.api.types.is_list_like(given) else [given]
        if not chosen or pd.isna(chosen).any():
            raise DataError(f"at= needs one or more values of {name!r}, none of them missing")
        values[typical(fit, name).name] = chosen
    return Grid(fit, values, names, row.offset)


def typical(fit: FitRecord, name: str) -> Typical:
    """The levels, or the mean and range, of a column. `factor(x)` or `log(x)` stands for `x`."""
    columns = {column.name: column for column in typical_row(fit).columns}
    if str(name) in columns:
        return columns[str(name)]
    for spec in fit.model.formula_specs:
        for variable in spec.variables:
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
    listed = quoted(list(columns))
    raise DataError(f"{name!r} is not a predictor of this model; it has {listed or 'none'}")


def reference_position(fit: FitRecord, name: str, levels: Sequence[Any]) -> int:
    """Among a column's levels, that which the formula compares the others with; else the first."""
    for spec in fit.model.formula_specs:
        for variable in spec.variables:
            reference = spec.references.get(variable.label)
            if column_names([variable.expression]) == {name} and reference in levels:
                return levels.index(reference)
    return 0


def _column(values: Sequence[Any], codes: Any) -> Any:
    if not any(issubclass(kind, str) for kind in set(map(type, values))):
        return np.asarray(values)[codes]
    positions, levels = pd.factorize(np.array(values, object))
    return pd.Categorical.from_codes(positions[codes], pd.Index(levels))
