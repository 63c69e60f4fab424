"""Arithmetic in float64, and comparisons and logic that keep missing values missing."""

import math
from collections.abc import Sequence

import numpy as np

from glmfast.arrays import Array, Mask
from glmfast.data.ambiguity import refuse_ambiguous
from glmfast.data.blanks import is_blank
from glmfast.data.factor import Factor, Level, boolean_factor, level_label, missing_rows
from glmfast.errors import DataError, FormulaError
from glmfast.formula.hints import warn_of_misspelt_levels
from glmfast.formula.limits import MAX_SEQUENCE_LENGTH
from glmfast.formula.scope import Scope, Value, label
from glmfast.formula.syntax import Node

_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def apply_operator(
    scope: Scope, operator: str, left: Value, right: Value, nodes: tuple[Node, Node]
) -> Value:
    """`left operator right`, where `nodes` name the two sides in messages."""
    if operator in _ARITHMETIC:
        if operator == "^" and isinstance(right, float) and right == 2:
            return elementwise(np.square, scope, (left,), nodes[:1])
        return elementwise(_ARITHMETIC[operator], scope, (left, right), nodes)
    if operator in ("%in%", "in", "not in"):
        among = _is_among(scope, left, right, nodes)
        return negate(scope.numbers(among, nodes[0])) if operator == "not in" else among
    if operator in ("==", "!=") and (_has_labels(left) or _has_labels(right)):
        equal = _equal_labels(scope, left, right, nodes)
        return equal if operator == "==" else negate(scope.numbers(equal, nodes[0]))
    a, b = scope.numbers(left, nodes[0]), scope.numbers(right, nodes[1])
    if operator == ":":
        return _sequence(a, b)
    missing = np.isnan(a) | np.isnan(b)
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    if operator in _COMPARISONS:
        return _logical(_COMPARISONS[operator](a, b), missing)
    # False & missing is False, and True | missing is True.
    if operator == "&":
        truth = np.logical_and(a, b)
        return _logical(truth, missing & truth)
    truth = (np.abs(a) > 0) | (np.abs(b) > 0)
    return _logical(truth, missing & ~truth)


def elementwise(
    function: np.ufunc, scope: Scope, values: Sequence[Value], nodes: Sequence[Node]
) -> Value:
    """A function of columns and numbers, or of lists of constants, as in 0:4 / 4."""
    if len(values) == 1 and type(values[0]) is np.ndarray:
        return calculate(function, values[0])
    if tuple not in map(type, values):
        return calculate(function, *map(scope.numbers, values, nodes, strict=True))
    lists = [value if isinstance(value, tuple) else (value,) for value in values]
    is_numeric = all(isinstance(number, float) for numbers in lists for number in numbers)
    if not is_numeric or len({len(numbers) for numbers in lists} - {1}) > 1:
        raise FormulaError(
            f"in {' with '.join(node.text for node in nodes)}, a list of numbers can only be "
            "combined with one number, or with a list that is as long"
        )
    return tuple(function(*lists).tolist())


def calculate(function: np.ufunc, *operands: Array | float) -> Array | float:
    """An elementwise function in float64, whatever the operands' types."""
    result = function(*operands, dtype=np.float64)
    return result if isinstance(result, np.ndarray) else float(result)


def negate(value: Array | float) -> Factor | bool:
    """Logical not."""
    return _logical(np.equal(value, 0), np.isnan(value))


def _logical(truth: Mask | np.bool_, missing: Mask | np.bool_) -> Factor | bool:
    if isinstance(truth, np.ndarray):
        return boolean_factor(truth, np.asarray(missing) if np.count_nonzero(missing) else None)
    return bool(truth)


def _has_labels(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and not value.is_boolean)


def _equal_labels(scope: Scope, left: Value, right: Value, nodes: tuple[Node, Node]) -> Value:
    if not isinstance(left, Factor | np.ndarray):
        return _is_among(scope, right, left, (nodes[1], nodes[0]))
    if not isinstance(right, Factor | np.ndarray):
        return _is_among(scope, left, right, nodes)
    if not (isinstance(left, Factor) and isinstance(right, Factor)):
        a, b = scope.numbers(left, nodes[0]), scope.numbers(right, nodes[1])
        return _logical(np.equal(a, b), np.isnan(a) | np.isnan(b))
    position = {level_label(level): code for code, level in enumerate(left.levels)}
    matched = right.recode([position.get(level_label(v), -1) for v in right.levels], left.levels)
    return _logical(left.codes == matched.codes, missing_rows(left) | missing_rows(right))


def _is_among(scope: Scope, column: Value, choices: Value, nodes: tuple[Node, Node]) -> Value:
    if isinstance(choices, str | float | int):
        choices = (choices,)
    if not (isinstance(choices, tuple) and isinstance(column, Factor | np.ndarray)):
        raise FormulaError(
            f"cannot look for {nodes[0].text} in {nodes[1].text}; compare a column with "
            'constants, as in a == "p" or a %in% c("p", "q")'
        )
    if not scope.is_settled and any(map(_is_missing, choices)):
        raise FormulaError(
            f"{nodes[0].text} is compared with {nodes[1].text[:60]}, but NA and blank text are "
            f"missing and match nothing; write is.na({nodes[0].text})"
        )
    has_text = any(isinstance(choice, str) for choice in choices)
    if isinstance(column, Factor) and (has_text or not column.is_boolean):
        if not has_text:
            refuse_ambiguous(column, label(nodes[0]), scope.table)
        labels = set(map(level_label, choices))
        truth = [int(level_label(level) in labels) for level in column.levels]
        if sum(truth) < len(labels) and not scope.is_settled:
            warn_of_misspelt_levels(labels, column.levels, label(nodes[0]))
        return Factor(column.recode(truth, (False, True)).codes, (False, True))
    numbers = np.asarray(scope.numbers(column, nodes[0]), np.float64)
    missing = np.isnan(numbers)
    if has_text and not missing.all():
        raise DataError(f"{nodes[0].text} holds numbers, but is compared with {nodes[1].text}")
    return _logical(missing if has_text else np.isin(numbers, choices), missing)


def _is_missing(value: Level) -> bool:
    return math.isnan(value) if isinstance(value, float) else is_blank(value)


def _sequence(first: Array | float, last: Array | float) -> tuple[float, ...]:
    if not (isinstance(first, float) and isinstance(last, float)):
        raise FormulaError("inside a function ':' makes a range such as 1:5; multiply with *")
    if not abs(last - first) < MAX_SEQUENCE_LENGTH:
        raise FormulaError(f"a range has more than {MAX_SEQUENCE_LENGTH:,} values")
    step = 1 if last >= first else -1
    return tuple(first + step * k for k in range(int(abs(last - first)) + 1))
