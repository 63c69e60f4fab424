"""The values of expressions, and the state that one evaluation of a formula shares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Array, Mask
from glmfast.data.ambiguity import as_numbers
from glmfast.data.factor import Column, Factor, Level
from glmfast.data.table import Table, UnknownColumnError
from glmfast.errors import FormulaError
from glmfast.formula.bases import Basis
from glmfast.formula.contrasts import Contrast
from glmfast.formula.hints import unknown_name
from glmfast.formula.sample import Sample
from glmfast.formula.syntax import Name, Node, unwrapped


@dataclass(frozen=True, slots=True)
class Encoded:
    """A column and how to turn it into several, which is put off until the limits are checked."""

    column: Column
    encoding: Basis | Contrast


@dataclass(frozen=True, slots=True)
class Levels:
    """Those of a factor in the training data, for a call that counts or renames them."""

    values: tuple[Level, ...]


type Value = Column | Encoded | Level | tuple[Level, ...] | None
type Learnt = Basis | Levels | float | tuple[float, ...] | None


@dataclass(slots=True)
class Scope:
    """`learnt` holds knots and centres by the text of their call; a replay starts with it full.

    `out_of_range` flags the rows that `cut` or `factor(levels=)` made missing on purpose.
    `sampler` gives an expression's values where they lie in partitions, and not in `table`;
    `collector` then gives a column with each of them once. `is_fitted` is that of the formula.
    `ordered` has the text of the calls that made an ordered factor, and `offsets` the expressions
    in offset().
    """

    table: Table
    learnt: dict[str, Learnt]
    is_replay: bool = False
    frequencies: Array | None = None
    out_of_range: Mask | None = None
    sampler: Callable[[Node], Sample | None] | None = None
    collector: Callable[[Node], Column] | None = None
    is_fitted: bool = False
    ordered: tuple[str, ...] = ()
    offsets: tuple[Node, ...] = ()

    @property
    def is_settled(self) -> bool:
        """Whether reference levels and contrasts are chosen elsewhere."""
        return self.is_replay or self.is_fitted

    def is_ordered(self, node: Node) -> bool:
        return unwrapped(node, ("I", "(", "droplevels", "addNA")).text in self.ordered

    def column(self, name: str) -> Column:
        try:
            return self.table.column(name)
        except UnknownColumnError:
            raise unknown_name(name, self.table.names) from None

    def numbers(self, value: Value, node: Node) -> Array | float:
        """The value of `node` as a numeric column or a number; True is 1."""
        if isinstance(value, np.ndarray):
            return value
        if isinstance(value, float | int):
            return float(value)
        if isinstance(value, Factor):
            return as_numbers(value, label(node), self.table)
        raise FormulaError(f"{node.text} stands where a number or a numeric column is needed")

    def allow_missing(self, rows: Mask) -> None:
        self.out_of_range = rows if self.out_of_range is None else self.out_of_range | rows


def label(node: Node) -> str:
    """What a message calls an expression."""
    return node.name if isinstance(node, Name) else node.text
