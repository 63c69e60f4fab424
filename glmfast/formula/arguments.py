"""The arguments of a call in a formula: matched to parameters as R does, and checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from glmfast.arrays import Array
from glmfast.data.factor import Column, Factor, Level, as_factor, level_label
from glmfast.data.table import UnknownColumnError
from glmfast.errors import DataError, FormulaError, quoted
from glmfast.formula.missing import find_missing
from glmfast.formula.sample import Sample, sample_of
from glmfast.formula.scope import Encoded, Learnt, Levels, Scope, Value
from glmfast.formula.syntax import Call, Constant, Name, Node

# Other libraries' names for a parameter.
_SYNONYMS = {
    **dict.fromkeys(("object", "data"), "x"),
    **dict.fromkeys(("reference", "omit"), "ref"),
    "contrast": "contr",
    "include_intercept": "intercept",
    "rescale": "scale",
    "decimals": "digits",
    "q": "probs",
    "condition": "test",
    "true": "yes",
    "false": "no",
    "ordered_result": "ordered",
    **dict.fromkeys(("a_min", "min"), "lower"),
    **dict.fromkeys(("a_max", "max"), "upper"),
}
# R takes any beginning of a name; a shorter one is more likely a column before a mistyped ==.
_SHORTEST_ABBREVIATION = 3


@dataclass(frozen=True, slots=True)
class Function:
    """A function of the formula language.

    The parameter "..." takes any number of arguments, and those after it need their names.
    With "**" as the last, the arguments' names are only labels.
    """

    apply: Callable[[Arguments], Value]
    parameters: tuple[str, ...] = ("x",)


class Arguments:
    """Arguments by parameter name, each evaluated only when asked for."""

    def __init__(
        self,
        call: Call,
        parameters: tuple[str, ...],
        scope: Scope,
        evaluate: Callable[[Node, Scope], Value],
    ) -> None:
        self.call = call
        self.scope = scope
        self.nodes = _match(call, parameters)
        self._evaluate = evaluate
        # Reading an option twice would double the work at each depth of nesting.
        self._options: dict[str, Level | tuple[Level, ...] | None] = {}

    def error(self, problem: str) -> FormulaError:
        return FormulaError(f"in {self.call.text}, {problem}")

    def data_error(self, problem: str) -> DataError:
        return DataError(f"in {self.call.text}, {problem}")

    def inner(self, call: Call, parameters: tuple[str, ...]) -> Arguments:
        """The arguments of a call that is itself an argument."""
        return Arguments(call, parameters, self.scope, self._evaluate)

    def has(self, name: str) -> bool:
        """Whether it is given, and not as NULL."""
        node = self.nodes.get(name)
        return node is not None and not (isinstance(node, Constant) and node.value is None)

    @property
    def unnamed(self) -> list[str]:
        """The names here of the arguments that "..." took."""
        return [name for name in self.nodes if name.startswith("argument ")]

    def value(self, name: str) -> Value:
        if name not in self.nodes:
            raise self.error(f"the argument {name} is missing")
        return self._evaluate(self.nodes[name], self.scope)

    def option(self, name: str) -> Level | tuple[Level, ...] | None:
        """A constant, or None if it is not given."""
        node = self.nodes.get(name)
        if node is None:
            return None
        if isinstance(node, Name) and node.text in ("T", "F"):
            return node.text == "T"
        if node.text in self._options:
            return self._options[node.text]
        try:
            value = self.value(name)
        except UnknownColumnError as error:
            raise UnknownColumnError(
                f"in {self.call.text}, {error}. A formula cannot see your variables: write the "
                "value itself, with an f-string, and put text in quotes"
            ) from None
        if isinstance(value, np.ndarray | Factor | Encoded):
            if self.call.function == "c":
                raise self.error(f"{node.text} is a column; join columns with cbind()")
            raise self.error(f"{name} must be a constant, not the column {node.text}")
        self._options[node.text] = value
        return value

    def numbers(self, name: str) -> Array | float:
        return self.scope.numbers(self.value(name), self.nodes[name])

    def column(self, name: str) -> Column:
        """A column with no infinite or undefined values."""
        value = self.value(name)
        if not isinstance(value, np.ndarray | Factor):
            raise self.error(f"{name} must be a single column")
        if isinstance(value, np.ndarray):
            find_missing(self.scope, [(self.nodes[name], value)], {})
        return value

    def numeric_column(self, name: str) -> Array:
        return np.asarray(self.scope.numbers(self.column(name), self.nodes[name]))

    def flag(self, name: str, default: bool) -> bool:
        value = self.option(name)
        if value not in (None, True, False):
            raise self.error(f"{name} must be TRUE or FALSE")
        return default if value is None else bool(value)

    def whole(self, name: str, low: int, high: int) -> int | None:
        value = self.option(name)
        if value is None:
            return None
        if not (isinstance(value, float) and value.is_integer() and low <= value <= high):
            raise self.error(f"{name} must be a whole number from {low} to {high:,}")
        return int(value)

    def number(self, name: str) -> float | None:
        value = self.option(name)
        if not (value is None or (isinstance(value, float) and math.isfinite(value))):
            raise self.error(f"{name} must be one finite number")
        return value

    def text(self, name: str, default: str) -> str:
        value = self.option(name)
        if not isinstance(value, str | None):
            raise self.error(f"{name} must be text in quotes")
        return default if value is None else value

    def constants(self, name: str) -> tuple[Level, ...] | None:
        value = self.option(name)
        return value if value is None or isinstance(value, tuple) else (value,)

    def floats(self, name: str) -> tuple[float, ...] | None:
        values = self.constants(name)
        if values and not all(isinstance(v, float) and not math.isnan(v) for v in values):
            raise self.error(f"{name} must be numbers, as in c(1, 2.5)")
        return cast("tuple[float, ...] | None", values)

    def learn[State: Learnt](self, learn: Callable[[], State]) -> State:
        """What this call learnt from the training data; `learn` runs only if that is now."""
        learnt, text = self.scope.learnt, self.call.text
        if text not in learnt:
            learnt[text] = learn()
        return cast("State", learnt[text])

    def sample(self, x: Array, name: str = "x") -> Sample:
        """The values of x that are not missing, with their frequencies."""
        sampler = self.scope.sampler
        sample = sampler(self.nodes[name]) if sampler else sample_of(x, self.scope.frequencies)
        if sample is None:
            raise self.data_error("every value is missing")
        return sample

    def distinct(self, x: Column) -> Column:
        """A column that has every value of x."""
        return self.scope.collector(self.nodes["x"]) if self.scope.collector else x

    def training_levels(self, x: Column) -> tuple[Level, ...]:
        def learn() -> Levels:
            levels = as_factor(self.distinct(x)).levels
            if not levels:
                raise self.data_error("every value is missing")
            return Levels(levels)

        return self.learn(learn).values

    def as_in_training(self, x: Column) -> Factor:
        """x with the levels and codes that it had in the training data."""
        levels, factor = self.training_levels(x), as_factor(x)
        codes = {level_label(level): code for code, level in enumerate(levels)}
        matched = factor.recode([codes.get(level_label(v), -1) for v in factor.levels], levels)
        unseen = (matched.codes < 0) & (factor.codes >= 0)
        if unseen.any():
            raise self.data_error(
                f"a level that the fit did not see is in {self.scope.table.describe_rows(unseen)}: "
                f"{quoted(factor[unseen].drop_unused().levels)}; the fit's are {quoted(levels)}"
            )
        return matched


def _match(call: Call, parameters: tuple[str, ...]) -> dict[str, Node]:
    """Named arguments first; the others fill the remaining parameters in order."""
    if call.keywords == ("",) and parameters[0] != "...":  # most calls, and quick
        return {parameters[0]: call.operands[0]}
    nodes, unnamed = {}, []
    for keyword, operand in zip(call.keywords, call.operands, strict=True):
        if not keyword or parameters[-1] == "**":
            unnamed.append(operand)
            continue
        name = _find_parameter(keyword, parameters)
        if name is None or name in nodes:
            is_test = call.function == "I" or parameters[0] == "test"
            raise FormulaError(
                f"in {call.text}, the argument {keyword} is {'repeated' if name else 'unknown'}; "
                f"{call.function} takes {', '.join(parameters)}"
                + "; to compare, write =="
                * (is_test and not name)
            )
        nodes[name] = operand
    free = [name for name in parameters if name not in nodes]
    if "..." in free:
        free[free.index("...") :] = [f"argument {k + 1}" for k in range(len(unnamed))]
    if len(unnamed) > len(free):
        raise FormulaError(
            f"{call.text} has too many arguments; {call.function} takes {', '.join(parameters)}"
        )
    nodes.update(zip(free, unnamed, strict=False))
    return nodes


def _find_parameter(keyword: str, parameters: tuple[str, ...]) -> str | None:
    name = keyword.lower().replace(".", "_")
    if name in parameters:
        return name
    if _SYNONYMS.get(name) in parameters:
        return _SYNONYMS[name]
    longer = [parameter for parameter in parameters if parameter.startswith(name)]
    return longer[0] if len(longer) == 1 and len(name) >= _SHORTEST_ABBREVIATION else None
