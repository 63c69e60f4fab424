"""Compute the column that an expression stands for."""

import difflib
import math

import numpy as np

from glmfast.arrays import Floats
from glmfast.data.factor import Column, Factor
from glmfast.errors import FormulaError
from glmfast.formula.arguments import Arguments
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast
from glmfast.formula.functions import FUNCTIONS
from glmfast.formula.operators import apply_operator
from glmfast.formula.scope import Encoded, Scope, Value
from glmfast.formula.syntax import Call, Constant, Name, Node

_PLACES = {
    "offset": "as a term of its own, as in y ~ x + offset(log(n))",
    "cbind": "as the response, as in cbind(successes, failures) ~ x",
}


def evaluate_variable(node: Node, scope: Scope) -> tuple[Column, Basis | Contrast | None]:
    """A variable's column, and the basis or contrast that the formula asks for."""
    if isinstance(node, Name):
        column = scope.table.column(node.name)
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
        if node.text == "pi" and _pi_is_constant(scope):
            return math.pi
        return scope.table.column(node.name)
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Call):
        function = FUNCTIONS.get(node.function)
        if function is None:
            raise _unknown_function(node.function)
        return function.apply(Arguments(node, function.parameters, scope, _evaluate))
    left = node.operands[0]
    value = _evaluate(left, scope)
    for operator, right in zip(node.operators, node.operands[1:], strict=True):
        value = apply_operator(scope, operator, value, _evaluate(right, scope), (left, right))
        left = node
    return value


def _pi_is_constant(scope: Scope) -> bool:
    """A column named pi hides the constant. The training data settles that for good."""
    if "pi" not in scope.learnt:
        scope.learnt["pi"] = None if "pi" in scope.table.names else math.pi
    return scope.learnt["pi"] is not None


def _unknown_function(name: str) -> FormulaError:
    if name in _PLACES:
        return FormulaError(f"{name}() can only be used {_PLACES[name]}")
    close = difflib.get_close_matches(name[:100], [*FUNCTIONS, *_PLACES], n=1)
    hint = f"did you mean {close[0]}?" if close else "compute the column in the data instead"
    return FormulaError(f"a formula cannot call {name!r}; {hint}")
