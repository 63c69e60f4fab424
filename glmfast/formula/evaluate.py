"""Compute the column that an expression stands for."""

import math

import numpy as np

from glmfast.arrays import Floats
from glmfast.data.factor import Column, Factor
from glmfast.errors import FormulaError
from glmfast.formula.arguments import Arguments
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast
from glmfast.formula.functions import FUNCTIONS
from glmfast.formula.hints import unknown_function
from glmfast.formula.operators import apply_operator
from glmfast.formula.scope import Encoded, Scope, Value
from glmfast.formula.syntax import Call, Constant, Name, Node

# A column of the same name hides each of these. T and F count only after == or !=, lest a
# missing column in I(x / F) pass for a number.
NAMED_CONSTANTS: dict[str, float] = {
    "pi": math.pi,
    "NA": math.nan,
    "NaN": math.nan,
    "T": 1.0,
    "F": 0.0,
}


def evaluate_variable(node: Node, scope: Scope) -> tuple[Column, Basis | Contrast | None]:
    """A variable's column, and the basis or contrast that the formula asks for."""
    if isinstance(node, Name):
        column = scope.column(node.name)
        if node.in_matrix and isinstance(column, Factor) and column.is_boolean:
            return np.asarray(scope.numbers(column, node)), None
        return column, None
    value = _evaluate_quietly(node, scope)
    if isinstance(value, np.ndarray | Factor):
        return value, None
    if isinstance(value, Encoded):
        return value.column, value.encoding
    raise FormulaError(f"{node.text} is a constant, where a column is needed")


def evaluate_numbers(node: Node, scope: Scope) -> Floats:
    """An offset or a count: one float64 for each row."""
    numbers = scope.numbers(_evaluate_quietly(node, scope), node)
    if isinstance(numbers, float):
        return np.full(scope.table.n_rows, numbers)
    return numbers.astype(np.float64, copy=False)


def _evaluate_quietly(node: Node, scope: Scope) -> Value:
    # Undefined results are reported afterwards, with their rows.
    with np.errstate(all="ignore"):
        return _evaluate(node, scope)


def _evaluate(node: Node, scope: Scope) -> Value:
    if isinstance(node, Name):
        if node.text in ("pi", "NA", "NaN"):
            return _column_or_constant(node, scope)
        return scope.column(node.name)
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Call):
        function = FUNCTIONS.get(node.function)
        if function is None:
            raise unknown_function(node.function, FUNCTIONS)
        return function.apply(Arguments(node, function.parameters, scope, _evaluate))
    left = node.operands[0]
    value = _evaluate(left, scope)
    for operator, right in zip(node.operators, node.operands[1:], strict=True):
        if right.text in ("T", "F") and operator in ("==", "!="):
            other = _column_or_constant(right, scope)
            if isinstance(other, float) and isinstance(value, Factor) and not value.is_boolean:
                raise FormulaError(f'in {node.text}, a level needs quotes: "{right.text}"')
        else:
            other = _evaluate(right, scope)
        value = apply_operator(scope, operator, value, other, (left, right))
        left = node
    return value


def _column_or_constant(node: Node, scope: Scope) -> Value:
    """The training data settles which for good."""
    name = node.text
    if name not in scope.learnt:
        scope.learnt[name] = None if name in scope.table.names else NAMED_CONSTANTS[name]
    if scope.learnt[name] is None:
        return scope.column(name)
    return NAMED_CONSTANTS[name]
