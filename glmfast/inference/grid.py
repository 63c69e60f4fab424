"""Reference grids: chosen predictors at chosen values, and the others at typical ones.

As in R's emmeans, a number stands at its mean, and a factor or a number with two values is
averaged over with equal weights.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats, Indices, spans
from glmfast.errors import DataError, quoted
from glmfast.fitting.problem import Predictor
from glmfast.formula.syntax import Name, column_names
from glmfast.inference.cells import Cells, cross, find_nests
from glmfast.inference.combinations import Combinations
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.new_rows import read_new_rows
from glmfast.results.record import FitRecord
from glmfast.results.rows import typical_row
from glmfast.results.terms import listed
from glmfast.results.typical import Typical


@dataclass(frozen=True, slots=True)
class Grid:
    """The `values` of every column, crossed. Each cell of the `focal` columns gets one mean.

    The columns of one of the `nests` are not crossed with each other.
    """

    fit: FitRecord
    values: dict[str, Sequence[Any]]
    focal: tuple[str, ...]
    offset: float
    nests: Sequence[Cells]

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

    def sizes(self, names: Iterable[str]) -> dict[str, int]:
        return {name: len(self.values[name]) for name in names}

    def crossed(self, names: Iterable[str]) -> Cells:
        return cross([Cells.of(name, size) for name, size in self.sizes(names).items()])

    def cells(self, names: Collection[str]) -> Cells:
        """Those that can occur, of these columns and of any that nesting ties to them."""
        nests = [nest for nest in self.nests if not nest.codes.keys().isdisjoint(names)]
        free = [n for n in self.values if n in names and all(n not in nest.codes for nest in nests)]
        return cross([*nests, self.crossed(free)]) if nests else self.crossed(free)

    def predictors(self, *parts: Cells) -> list[Predictor]:
        """A row for each cell, for one part after another. Other columns have their first value."""
        sizes, model = [len(part.weights) for part in parts], self.fit.model
        codes = {name: np.zeros(sum(sizes), np.intp) for name in self.values}
        for part, span in zip(parts, spans(sizes), strict=True):
            for name, own in part.codes.items():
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

    def describe(self) -> list[str]:
        """What the means were averaged over, and what was held."""
        held = [
            f"{name} = {values[0]:.6g}" if isinstance(values[0], float) else f"{name} = {values[0]}"
            for name, values in self.values.items()
            if len(values) == 1 and name not in self.focal
        ]
        held += [f"offset = {self.offset:.6g}"] if self.fit.model.offset else []
        nested = [" > ".join(nest.codes) for nest in self.nests]
        topics = {"Averaged with equal weights over": self.averaged, "Nested": nested, "At": held}
        return [f"{topic}: {listed(names)}." for topic, names in topics.items() if names]

    def mean_rows(self) -> tuple[Combinations, Floats]:
        """The mean row of X, and the mean offset, of each focal cell of a model with one part.

        Each term is averaged over its own columns only, so that many factors make no large grid.
        """
        groups, column_groups = self._groups()
        cells = [self.cells(names) for names in groups]
        kept = [self.sizes(name for name in self.focal if name in own.codes) for own in cells]
        part = self.predictors(*cells)[0]
        # Each group has a mean for every cell of its kept columns.
        n_means = [math.prod(sizes.values()) for sizes in kept]
        mean_groups, firsts = np.arange(len(groups)).repeat(n_means), spans(n_means)
        numbers = [own.numbers(sizes) for own, sizes in zip(cells, kept, strict=True)]
        shares = np.concatenate([own.shares(k) for own, k in zip(cells, numbers, strict=True)])
        row_means = np.concatenate([k + s.start for k, s in zip(numbers, firsts, strict=True)])
        entries = part.matrix.to_sparse().tocoo()
        means, columns = row_means[entries.row], entries.col
        values = entries.data * shares[entries.row] * (mean_groups[means] == column_groups[columns])
        is_shared = np.array([not names for names in kept])[mean_groups[means]]
        shared = np.bincount(columns, values * is_shared, len(column_groups)).astype(np.float64)
        varies = ~is_shared & (values != 0)
        table = sparse.csr_array(
            (values[varies], (means[varies], columns[varies])), (len(mean_groups), len(shared))
        )
        focal = self.crossed(self.focal)
        chosen = np.array([focal.numbers(k) + s.start for k, s in zip(kept, firsts, strict=True)])
        starts = np.arange(0, chosen.size + 1, len(groups))
        shape = chosen.shape[1], len(mean_groups)
        choice = sparse.csr_array((np.ones(chosen.size), chosen.T.ravel(), starts), shape)
        by_row = shares * (0 if part.offset is None else part.offset)
        offsets = np.bincount(row_means, by_row, len(mean_groups))[chosen[0]]
        can_occur = (np.bincount(row_means, minlength=len(mean_groups)) > 0)[chosen].all(axis=0)
        rows = Combinations(choice @ table, shared, np.ones(chosen.shape[1]))
        return rows, np.where(can_occur, offsets, np.nan)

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
    return Grid(fit, values, names, row.offset, find_nests(row.columns, values))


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
    known = quoted(list(columns))
    raise DataError(f"{name!r} is not a predictor of this model; it has {known or 'none'}")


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
