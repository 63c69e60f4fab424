"""From labels to numbers and back, and factors that are put together from several columns."""

import math
from functools import partial

import numpy as np

from glmfast.arrays import Array
from glmfast.data.ambiguity import refuse_ambiguous
from glmfast.data.factor import Factor, Level, as_factor, level_label, missing_rows
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.functions.categorical import FACTOR_CALLS
from glmfast.formula.limits import MAX_LABEL_CHARACTERS, MAX_TERM_VARIABLES
from glmfast.formula.operators import calculate, elementwise, negate
from glmfast.formula.scope import Value, label
from glmfast.formula.syntax import Call, unwrapped

NUMBER_CALLS = ("as.numeric", "as.double", "as.integer")
_TO_INTEGERS = ("as.integer", "int", "int64")
_CHOICES = ("ifelse", "if_else", "where")
_TEXT_CALLS = (*_CHOICES, "as.character", "paste", "paste0")


def _as_numeric(arguments: Arguments) -> Value:
    """A factor gives the positions of its levels, and text the numbers that it spells."""
    scope, value, node = arguments.scope, arguments.value("x"), arguments.nodes["x"]
    # New data may hold a factor as text or numbers, so the training data decides which it is.
    is_factor = arguments.call.text in scope.learnt
    if isinstance(value, Factor) and (scope.collector or not scope.is_settled):
        function = inner.function if isinstance(inner := unwrapped(node), Call) else ""
        is_declared = value.source == "levels" and not value.is_boolean
        is_factor |= function in FACTOR_CALLS or (is_declared and function not in _TEXT_CALLS)
    if is_factor and isinstance(value, Factor | np.ndarray):
        codes = arguments.as_in_training(value).codes
        return np.where(codes < 0, np.nan, codes + 1.0)
    return _cast(arguments, value)


def _cast(arguments: Arguments, value: Value) -> Value:
    """As pandas' astype, which takes the numbers that even a Categorical's levels spell."""
    if isinstance(value, Factor) and not value.is_boolean and value.source != "time":
        value = _spelled_numbers(arguments, value)
    function = np.trunc if arguments.call.function in _TO_INTEGERS else np.positive
    return elementwise(function, arguments.scope, (value,), (arguments.nodes["x"],))


def _spelled_numbers(arguments: Arguments, text: Factor) -> Array:
    def number(level: Level) -> float:
        try:
            return float(level)
        except ValueError:
            return math.nan

    numbers = np.array([*map(number, text.levels), math.nan]).take(text.codes)
    unreadable = np.isnan(numbers) & ~missing_rows(text)
    if unreadable.any():
        raise arguments.data_error(
            f"the text is no number in {arguments.scope.table.describe_rows(unreadable)}, where it "
            f"is {text.levels[text.codes[unreadable.argmax()]]!r}; convert the column, or for the "
            "positions of its levels write as.numeric(factor(x))"
        )
    return numbers


def _as_logical(arguments: Arguments) -> Value:
    return negate(1 - np.abs(np.sign(calculate(np.positive, arguments.numbers("x")))))


def _ifelse(arguments: Arguments) -> Value:
    scope, test = arguments.scope, arguments.numbers("test")
    branches = {name: arguments.value(name) for name in ("yes", "no")}
    for taken, value in zip((np.not_equal, np.equal), branches.values(), strict=True):
        if isinstance(value, float) and math.isnan(value):  # NA is missing on purpose
            scope.allow_missing(np.broadcast_to(taken(test, 0), scope.table.n_rows))
    if _gives_labels(*branches.values()):
        return _choose_labels(arguments, test, branches)
    yes, no = (scope.numbers(value, arguments.nodes[name]) for name, value in branches.items())
    chosen = np.where(test, np.float64(yes), np.float64(no))
    return calculate(np.positive, np.where(np.isnan(test), np.nan, chosen))


def _gives_labels(*branches: Value) -> bool:
    """Beside numbers, a column of text is an error. One without any value suits both."""
    if any(isinstance(value, str) for value in branches):
        return True
    labelled = [value for value in branches if isinstance(value, Factor) and not value.is_boolean]
    if not labelled:
        return False
    present = [
        value
        for value in branches
        if not (isinstance(value, Factor | np.ndarray) and missing_rows(value).all())
        and not (isinstance(value, float) and math.isnan(value))
    ]
    return bool(present) and all(any(value is own for own in labelled) for value in present)


def _choose_labels(arguments: Arguments, test: Array | float, branches: dict[str, Value]) -> Factor:
    yes, no = (_as_labels(arguments, name, value) for name, value in branches.items())
    codes = np.where(test, yes.codes, no.codes.astype(np.intp) + len(yes.levels))
    codes[np.isnan(test) | np.where(test, missing_rows(yes), missing_rows(no))] = -1
    return _sorted_text(codes, list(map(level_label, yes.levels + no.levels)))


def _as_labels(arguments: Arguments, name: str, value: Value) -> Factor:
    """A column as a factor, or a constant as one with a single level."""
    if isinstance(value, str | float | bool):
        is_missing = isinstance(value, float) and math.isnan(value)
        return Factor(np.full(arguments.scope.table.n_rows, -is_missing, np.int8), (value,))
    if not isinstance(value, Factor | np.ndarray):
        raise arguments.error(f"{name} must be a column or a single value")
    scope = arguments.scope
    if isinstance(value, Factor) and arguments.call.function in _CHOICES and not scope.is_settled:
        refuse_ambiguous(value, label(arguments.nodes[name]), scope.table)
    return as_factor(value)


def _sorted_text(codes: Array, labels: list[str]) -> Factor:
    """The factor that text would give, where row i is `labels[codes[i]]`."""
    levels = tuple(sorted(set(labels)))
    position = {level: code for code, level in enumerate(levels)}
    positions = [position[text] for text in labels]
    return Factor(codes, tuple(labels)).recode(positions, levels).drop_unused()


def _cross(factors: list[Factor]) -> tuple[Array, list[tuple[str, ...]]]:
    """The codes and labels of the combinations that occur, the first factor varying fastest."""
    codes = factors[0].codes
    labels: list[tuple[str, ...]] = [(level_label(level),) for level in factors[0].levels]
    for slow in factors[1:]:
        width, present = len(labels), (codes >= 0) & (slow.codes >= 0)
        cells = as_factor((slow.codes.astype(np.int64) * width + codes)[present])
        codes = np.full(len(codes), -1, cells.codes.dtype)
        codes[present] = cells.codes
        pairs = (divmod(int(cell), width) for cell in cells.levels)
        labels = [(*labels[fast], level_label(slow.levels[code])) for code, fast in pairs]
    return codes, labels


def _factors(arguments: Arguments) -> list[Factor]:
    names = ("x", *arguments.unnamed)
    if len(names) > MAX_TERM_VARIABLES:
        raise arguments.error(f"there are more than {MAX_TERM_VARIABLES} columns")
    return [_as_labels(arguments, name, arguments.value(name)) for name in names]


def _joined(arguments: Arguments, labels: list[tuple[str, ...]], separator: str) -> list[str]:
    separator = arguments.text("sep", separator)
    size = sum(sum(map(len, parts)) + len(separator) * (len(parts) - 1) for parts in labels)
    if size > MAX_LABEL_CHARACTERS:
        raise arguments.error(f"the labels have more than {MAX_LABEL_CHARACTERS:,} characters")
    return list(map(separator.join, labels))


def _paste(separator: str, arguments: Arguments) -> Value:
    codes, labels = _cross(_factors(arguments))
    return _sorted_text(codes, _joined(arguments, labels, separator))


def _interaction(arguments: Arguments) -> Value:
    arguments.flag("drop", True)  # a model has no column for an unused level either way
    step = -1 if arguments.flag("lex_order", False) else 1
    codes, labels = _cross(_factors(arguments)[::step])
    levels = tuple(_joined(arguments, [parts[::step] for parts in labels], "."))
    if len(set(levels)) < len(levels):
        raise arguments.data_error("two combinations would have one label; choose another sep=")
    return Factor(codes, levels)


FUNCTIONS = {
    **dict.fromkeys(NUMBER_CALLS, Function(_as_numeric)),
    **dict.fromkeys(
        ("int", "int64", "float", "float64"),
        Function(lambda arguments: _cast(arguments, arguments.value("x"))),
    ),
    **dict.fromkeys(_CHOICES, Function(_ifelse, ("test", "yes", "no"))),
    "as.logical": Function(_as_logical),
    "as.character": Function(partial(_paste, "")),
    "paste": Function(partial(_paste, " "), ("x", "...", "sep")),
    "paste0": Function(partial(_paste, ""), ("x", "...")),
    "interaction": Function(_interaction, ("x", "...", "drop", "sep", "lex_order")),
}
