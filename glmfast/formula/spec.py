"""All that a fit keeps of its formula, and the replay of it on new data."""

from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Array, Floats, Mask
from glmfast.data.factor import Column, Factor, Level, as_factor, code_type, missing_rows
from glmfast.data.table import Table
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import DataError, quoted
from glmfast.formula.assemble import assemble, total_offset
from glmfast.formula.bases import Basis
from glmfast.formula.evaluate import evaluate_numbers, evaluate_variable
from glmfast.formula.layout import Layout, Term, Variable
from glmfast.formula.missing import any_of, find_missing, without_zero_exposure
from glmfast.formula.scope import Learnt, Scope, label
from glmfast.formula.syntax import Node


@dataclass(frozen=True, slots=True)
class Spec:
    """One linear predictor's columns as plain data, without any training row.

    `offsets` has the expressions inside offset(), and `learnt` the knots and centres.
    """

    layout: Layout
    offsets: tuple[Node, ...]
    learnt: tuple[tuple[str, Learnt], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def intercept(self) -> bool:
        return self.layout.intercept

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms in column order. The intercept is not one of them."""
        return self.layout.terms

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.layout.variables

    @property
    def expressions(self) -> list[Node]:
        """Those of the variables, and then those of the offsets."""
        return [*(variable.expression for variable in self.variables), *self.offsets]

    @property
    def has_offset(self) -> bool:
        return bool(self.offsets)

    @property
    def references(self) -> dict[str, Level]:
        """The reference level of each factor that some term codes by treatment contrasts."""
        contrasted = {v for term in self.terms for v in term.variables if v not in term.indicators}
        return {
            v.label: v.levels[v.contrast.reference_code(v.levels)]
            for v in self.variables
            if v.levels and v.contrast and v.contrast.scheme == "treatment"
            if v.label in contrasted
        }

    def replay(self, table: Table) -> tuple[ModelMatrix, Floats | None, Mask | None]:
        """The model matrix and offset of every row, and the rows with a missing value, if any.

        Those rows hold zeros and first levels, so whatever is computed from them must be masked.
        """
        scope = Scope(table, dict(self.learnt), is_replay=True)
        evaluated: list[tuple[Node, Column]] = []
        bases: dict[int, Basis] = {}
        for k, variable in enumerate(self.variables):
            column, encoding = evaluate_variable(variable.expression, scope)
            evaluated.append((variable.expression, column))
            if isinstance(encoding, Basis):
                bases[k] = encoding
        offsets = [evaluate_numbers(node, scope) for node in self.offsets]
        checked = zip(self.offsets, map(without_zero_exposure, offsets), strict=True)
        gaps = find_missing(scope, [*evaluated, *checked], {})
        columns = [
            _match_levels(column, node, variable.levels, codes, table)
            if variable.levels
            else _numbers(column, node, table)
            for (node, column), variable, codes in zip(
                evaluated, self.variables, self.layout.codes_by_level, strict=False
            )
        ]
        missing = any_of(gaps.values()) if gaps else None
        if missing is not None:
            columns = [np.where(missing, 0, column.T).T for column in columns]
            offsets = [np.where(missing, 0, offset) for offset in offsets]
        return assemble(self.layout, table.n_rows, columns, bases), total_offset(offsets), missing


def _numbers(column: Column, node: Node, table: Table) -> Array:
    if not isinstance(column, Factor):
        return column
    present = ~missing_rows(column)
    if present.any():
        raise _changed_kind(column, present, node, "numbers", table)
    return np.zeros(len(column))


def _match_levels(
    column: Column, node: Node, levels: tuple[Level, ...], codes: dict[Level, int], table: Table
) -> Array:
    """The codes that the rows' values had in the fit."""
    factor = column if isinstance(column, Factor) else as_factor(column)
    # True equals 1, but a boolean column is not a numeric one.
    positions = [
        code
        if (code := codes.get(level, -1)) < 0
        or isinstance(level, bool) == isinstance(levels[code], bool)
        else -1
        for level in factor.levels
    ]
    if -1 in positions:
        _refuse_unseen(factor, positions, node, levels, table)
    if positions == list(range(len(positions))):
        return factor.codes.astype(code_type(len(levels)), copy=False)
    return factor.recode(positions, levels).codes


def _refuse_unseen(
    factor: Factor, positions: list[int], node: Node, levels: tuple[Level, ...], table: Table
) -> None:
    rows = np.array([*(position < 0 for position in positions), False]).take(factor.codes)
    if not rows.any():
        return
    unseen = factor[rows].drop_unused().levels
    if not set(map(_kind, unseen)) & set(map(_kind, levels)):
        raise _changed_kind(factor, rows, node, _kind(levels[0]), table)
    raise DataError(
        f"{label(node)!r} has a level that the fit did not see in {table.describe_rows(rows)}: "
        f"{quoted(unseen)}; the fit's levels are {quoted(levels)}"
    )


def _changed_kind(factor: Factor, rows: Mask, node: Node, before: str, table: Table) -> DataError:
    row = int(rows.argmax())
    value = factor.levels[factor.codes[row]]
    now = "categories" if _kind(value) == before else _kind(value)
    return DataError(
        f"{label(node)!r} held {before} in the fit, but now holds {now} "
        f"(row {table.row_label(row)!r} is {value!r}); convert it to {before}"
    )


def _kind(level: Level) -> str:
    return "text" if isinstance(level, str) else "booleans" if type(level) is bool else "numbers"
