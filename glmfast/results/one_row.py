"""The linear predictor of one row of plain values, without building arrays for it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.data import Factor, Table, as_table
from glmfast.data.blanks import is_blank
from glmfast.errors import GlmfastError
from glmfast.formula import Spec
from glmfast.formula.bases import Basis, expand
from glmfast.formula.evaluate import evaluate_variable
from glmfast.formula.scope import Scope
from glmfast.formula.syntax import Name, Node

_NUMBERS = frozenset([float, int, np.float64, np.float32, np.int64, np.int32])
_PLAIN = _NUMBERS | {str, np.str_, bool, np.bool_, type(None)}


@dataclass(frozen=True, slots=True)
class _Term:
    """`table[cell]` has a coefficient for each product of the numeric variables' columns."""

    factors: tuple[tuple[int, int], ...]  # a variable, and the step of the cell for its code
    numbers: tuple[int, ...]
    table: list[Any]


class RowPredictor:
    """Handles the regular case. Anything odd is left to the general way, which explains it."""

    def __init__(self, spec: Spec, beta: Floats) -> None:
        self._spec = spec
        self._intercept = float(beta[0]) if spec.intercept else 0.0
        self._learnt = dict(spec.learnt)
        codes = [*spec.layout.codes_by_level, *[{}] * len(spec.offsets)]
        # True equals 1, so a level is looked up together with whether it is a boolean.
        self._inputs = [
            (
                node.name if isinstance(node, Name) and node.text not in self._learnt else None,
                node,
                {(level, type(level) is bool): code for level, code in own.items()},
            )
            for node, own in zip(spec.expressions, codes, strict=True)
        ]
        self._terms = []
        for recipe in spec.layout.recipes:
            sizes = recipe.codings[0].sizes if recipe.factors else ()
            columns = [
                np.bincount(c.cells, c.weights * beta[c.columns], math.prod(sizes))
                for c in recipe.codings
            ]
            table = (
                np.array(columns).T if columns else beta[None, recipe.term.start : recipe.term.stop]
            )
            factors = tuple((k, math.prod(sizes[:j])) for j, k in enumerate(recipe.factors))
            is_basis = any(spec.variables[k].width for k in recipe.numbers)
            entries = list(table) if is_basis else table[:, 0].tolist()
            self._terms.append(_Term(factors, recipe.numbers, entries))

    def __call__(self, row: dict[Any, Any]) -> float:
        """NaN unless the row is complete and regular."""
        if not _PLAIN.issuperset(map(type, row.values())):
            return math.nan
        values, scope = [], None
        try:
            for name, node, codes in self._inputs:
                if name is None:
                    scope = scope or Scope(_OneRow(row), dict(self._learnt), is_replay=True)
                    value = _evaluate(node, scope)
                else:
                    value = row[name]
                if codes:
                    value = codes[value, type(value) is bool]
                elif type(value) is not np.ndarray:
                    value = float(value) if type(value) in _NUMBERS else math.nan
                values.append(value)
        except KeyError, OverflowError, GlmfastError:
            return math.nan
        eta = self._intercept + sum(values[len(self._spec.variables) :])
        for term in self._terms:
            cell = 0
            for k, step in term.factors:
                cell += step * values[k]
            value = term.table[cell]
            if type(value) is float:
                for k in term.numbers:
                    value *= values[k]
            else:
                with np.errstate(all="ignore"):
                    for k in term.numbers:
                        value = value.reshape(-1, np.size(values[k])) @ np.ravel(values[k])
            eta += float(value if type(value) is float else value[0])
        return float(eta)


class _OneRow(Table):
    def __init__(self, row: dict[Any, Any]) -> None:
        super().__init__(1)
        self._row = row

    @property
    def names(self) -> tuple[Any, ...]:
        return tuple(self._row)

    def _read(self, name: Any) -> Any:
        value = self._row[name]
        if isinstance(value, str) and is_blank(value):
            raise KeyError(name)  # a model of version 1 takes it for a level
        return np.array([value]) if type(value) is float else as_table({name: value}).column(name)


def _evaluate(node: Node, scope: Scope) -> Any:
    """A level, a number, or the columns of a basis."""
    column, encoding = evaluate_variable(node, scope)
    if isinstance(column, Factor):
        return column.levels[column.codes[0]] if column.codes[0] >= 0 else None
    if not math.isfinite(column[0] if column.ndim == 1 else column.sum()):
        return None
    if isinstance(encoding, Basis):
        with np.errstate(all="ignore"):
            return expand(encoding, column).ravel()
    return column.item()
