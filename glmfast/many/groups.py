"""`glm_many(formula, data, by=...)`: one fit for each group of rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices
from glmfast.data import Column, Table, as_factor, as_table, read_vector, warn_of_similar_levels
from glmfast.errors import DataError, FormulaError, GlmfastError, collect_warnings
from glmfast.families import Family
from glmfast.formula import Spec
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.training import read_training
from glmfast.many.coding import keeps_coding
from glmfast.many.plan import VECTORS, Fitter, Plan
from glmfast.results.record import FitRecord


class _View(Table):
    """A table under other row labels, whose `names` are what a `.` stands for."""

    def __init__(self, whole: Table, names: tuple[Hashable, ...], index: Any) -> None:
        super().__init__(whole.n_rows, index)
        self._whole, self._names = whole, names

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self._names

    def _read(self, name: Hashable) -> Column:
        return self._whole.column(name)


@dataclass(frozen=True, slots=True)
class _Groups:
    """Rows sorted by group, and so copied. `template` has column names or sorted vectors."""

    keys: pd.Index
    edges: Indices
    table: Table
    family: Family
    template: Arguments
    fitter: Fitter

    def arguments(self, formula: str, rows: Indices | None, table: Table) -> Arguments:
        """For the given rows, or all."""
        arguments = replace(self.template, first=formula, second=table)
        if rows is not None:
            arguments.second = table.take(rows)
            for name in VECTORS:
                if isinstance(vector := getattr(arguments, name), np.ndarray):
                    setattr(arguments, name, vector[rows])
        return arguments

    def rows_of(self, k: int) -> Indices:
        return np.arange(self.edges[k], self.edges[k + 1])

    def read(self, formula: str, rows: Indices | None, table: Table) -> tuple[Model, Rows]:
        return read_training(self.arguments(formula, rows, table), self.family, scan=True)

    def fit(self, formula: str, k: int, family: Family) -> FitRecord:
        return self.fitter(self.arguments(formula, self.rows_of(k), self.table), family)


def plan_groups(
    arguments: Arguments, by: Any, reduced: Any, family: Family, fitter: Fitter
) -> list[Plan]:
    """The plan of the model, and of the reduced one if there is one."""
    groups = _sort(arguments, by, family, fitter)
    full, used = _plan(groups, arguments.first)
    if reduced is None:
        return [full]
    if not isinstance(reduced, str):
        raise DataError("with a formula, reduced= is a formula too, such as '~ 1'")
    if reduced.lstrip().startswith("~"):
        reduced = f"{full.model.response_name} {reduced}"
    with collect_warnings():
        smaller = _plan(_only(groups, used), reduced)[0]
    if not np.array_equal(smaller.vectors[0], full.vectors[0]):
        raise DataError("reduced= must have the model's response, and no column that it lacks")
    return [full, smaller]


def _sort(arguments: Arguments, by: Any, family: Family, fitter: Fitter) -> _Groups:
    table = as_table(arguments.second)
    names = by if isinstance(by, list | tuple) else [by]
    if not (names and all(isinstance(name, str) for name in names)):
        raise DataError("with a formula, by= must name the column, or list the columns, of groups")
    factors = [as_factor(table.column(name)) for name in names]
    for name, factor in zip(names, factors, strict=True):
        warn_of_similar_levels(factor.levels, name)
    order = np.lexsort([factor.codes for factor in reversed(factors)])
    order = order[np.all([factor.codes[order] >= 0 for factor in factors], axis=0)]
    if arguments.missing == "raise" and len(order) < table.n_rows:
        raise DataError(f"{by!r} is missing in {table.n_rows - len(order):,} rows")
    if not len(order):
        raise DataError(f"no row has a value of {by!r}")
    changes = np.any([np.diff(factor.codes[order]) != 0 for factor in factors], axis=0)
    edges = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(order)]])
    levels = [
        pd.Index(factor.levels, name=name)[factor.codes[order[edges[:-1]]]]
        for name, factor in zip(names, factors, strict=True)
    ]
    vectors = {}
    for name in VECTORS:
        value = getattr(arguments, name)
        if not (value is None or isinstance(value, str)):
            value = read_vector(value, name, table, table.n_rows, table.index)[order]
        vectors[name] = value
    ordered = table.take(order)
    others = tuple(name for name in table.names if name not in names)
    keys = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    view = _View(ordered, others, ordered.row_labels())
    template = replace(arguments, second=None, **vectors)  # it must not keep the caller's rows
    return _Groups(keys, edges, view, family, template, fitter)


def _only(groups: _Groups, used: Indices) -> _Groups:
    """The other rows become missing, so that they still count for knots and centres."""
    n_rows, weights = groups.table.n_rows, groups.template.weights
    if len(used) == n_rows:
        return groups
    weights = read_vector(1 if weights is None else weights, "weights", groups.table, n_rows, None)
    masked = np.where(weights == 0, 0, np.nan)
    masked[used] = weights[used]
    return replace(groups, template=replace(groups.template, weights=masked, missing="drop"))


def _plan(groups: _Groups, formula: str) -> tuple[Plan, Indices]:
    """Also the rows used."""
    model, rows = _read_together(groups, formula)
    used = rows.table.row_labels().to_numpy(np.intp)
    edges = used.searchsorted(groups.edges)
    counts, (predictor,), spec = np.diff(edges), rows.predictors, model.spec
    group_of_row = np.repeat(np.arange(len(counts)), counts)
    nobs = np.bincount(group_of_row, rows.frequencies, len(counts))
    assert isinstance(spec, Spec)
    # Knots and centres are each group's own, so then no design is shared.
    counts *= keeps_coding(spec, predictor.matrix, group_of_row, len(counts)) & (not spec.learnt)
    vectors = rows.y, rows.total_weights, rows.trials, predictor.offset
    fit_as = partial(groups.fit, formula)
    plan = Plan(
        groups.keys, model, predictor, vectors, rows.weights, edges[:-1], counts, nobs, fit_as
    )
    return plan, used


def _read_together(groups: _Groups, formula: str) -> tuple[Model, Rows]:
    """All groups that can be read, with positions as their row labels."""
    by_position = _View(groups.table, groups.table.names, None)
    try:
        return groups.read(formula, None, by_position)
    except DataError as error:
        if isinstance(error, FormulaError):
            raise
    readable, errors = [], []
    for rows in map(groups.rows_of, range(len(groups.keys))):
        try:
            with collect_warnings():
                groups.read(formula, rows, groups.table)
            readable.append(rows)
        except GlmfastError as error:
            errors.append(error)
    if not readable:
        raise errors[0]
    return groups.read(formula, np.concatenate(readable), by_position)
