"""The arguments of a call in a formula: matched to parameters as R does, and checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from glmfast.arrays import Array
from glmfast.data.factor import Column, Factor, Level
from glmfast.errors import DataError, FormulaError
from glmfast.formula.missing import find_missing
from glmfast.formula.sample import Sample, sample_of
from glmfast.formula.scope import Encoded, Learnt, Scope, Value
from glmfast.formula.syntax import Call, Name, Node


@dataclass(frozen=True, slots=True)
class Function:
    """A function of the formula language. The parameter "..." takes any number of arguments."""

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

    def error(self, problem: str) -> FormulaError:
        return FormulaError(f"in {self.call.text}, {problem}")

    def data_error(self, problem: str) -> DataError:
        return DataError(f"in {self.call.text}, {problem}")

    def inner(self, call: Call, parameters: tuple[str, ...]) -> Arguments:
        """The arguments of a call that is itself an argument."""
        return Arguments(call, parameters, self.scope, self._evaluate)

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
        value = self.value(name)
        if isinstance(value, np.ndarray | Factor | Encoded):
            raise self.error(f"{name} must be a constant, not the column {node.text}")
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

    def sample(self, x: Array) -> Sample:
        """The values of x that are not missing, with their frequencies."""
        sampler = self.scope.sampler
        sample = sampler(self.nodes["x"]) if sampler else sample_of(x, self.scope.frequencies)
        if sample is None:
            raise self.data_error("every value is missing")
        return sample


def _match(call: Call, parameters: tuple[str, ...]) -> dict[str, Node]:
    """Named arguments first; the others fill the remaining parameters in order."""
    if parameters == ("...",):
        if any(call.keywords):
            raise FormulaError(f"in {call.text}, the arguments cannot have names")
        return {f"argument {k + 1}": operand for k, operand in enumerate(call.operands)}
    nodes, unnamed = {}, []
    for keyword, operand in zip(call.keywords, call.operands, strict=True):
        if not keyword:
            unnamed.append(operand)
            continue
        name = keyword.lower().replace(".", "_")
        if name not in parameters or name in nodes:
            raise FormulaError(
                f"in {call.text}, the argument {keyword} is unknown or repeated; "
                f"{call.function} takes {', '.join(parameters)}"
            )
        nodes[name] = operand
    free = [name for name in parameters if name not in nodes]
    if len(unnamed) > len(free):
        raise FormulaError(
            f"{call.text} has too many arguments; {call.function} takes {', '.join(parameters)}"
        )
    nodes.update(zip(free, unnamed, strict=False))
    return nodes
