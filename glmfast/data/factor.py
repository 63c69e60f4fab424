"""Factors: an integer code for each row, and the levels that the codes stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Indices, Mask
from glmfast.data.integers import MOST_EXACT, LongIntegers

type Level = str | int | float | bool
type Source = Literal["levels", "fixed", "text", "spaced", "time"]

_SAMPLE_ROWS = 2048
# Counting every level costs about as much as searching for this many, one by one.
_LEVELS_WORTH_SEARCHING = 16


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """Row i has the level `levels[codes[i]]`, or is missing where its code is -1.

    `source` tells declared levels from text and times, which may not be meant as a factor.
    "spaced" is text in which some cells held only spaces. "fixed" levels are taken as they stand,
    so that the second is a binomial's event whatever it says.
    """

    codes: Array
    levels: tuple[Level, ...]
    source: Source = "levels"

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | Mask | slice) -> Factor:
        return Factor(self.codes[rows], self.levels, self.source)

    @property
    def is_boolean(self) -> bool:
        return len(self.levels) == 2 and self.levels[0] is False and self.levels[1] is True

    def recode(self, positions: Sequence[int], levels: tuple[Level, ...]) -> Factor:
        """Move the rows of level k to `levels[positions[k]]`, or make them missing with -1."""
        table = np.array([*positions, -1], code_type(len(levels)))
        return Factor(table.take(self.codes), levels, self.source)

    def drop_unused(self) -> Factor:
        """The same rows with only the levels that occur."""
        used = _used_codes(self.codes, len(self.levels))
        if len(used) == len(self.levels):
            return self
        levels = tuple(self.levels[code] for code in used.tolist())
        return Factor(_renumber(self.codes, used, len(self.levels)), levels, self.source)


type Column = Array | Factor


def code_type(n_levels: int) -> type[np.signedinteger[Any]]:
    """The narrowest type that holds the codes of so many levels."""
    return np.int8 if n_levels < 2**7 else np.int16 if n_levels < 2**15 else np.int32


def plain_level(value: object) -> Level:
    """A value as JSON can hold it. 2.0 becomes 2, so that storage does not change a label."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, float | np.floating):
        number = float(value)
        return int(number) if number.is_integer() and abs(number) <= MOST_EXACT else number
    if isinstance(value, int | np.integer):
        return int(value)
    return str(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


def level_label(value: object) -> str:
    """A level as it is spelled in a coefficient's name."""
    return value if type(value) is str else str(plain_level(value))


def boolean_factor(truth: Mask, missing: Mask | None = None) -> Factor:
    """A factor with the levels False and True."""
    codes = truth.view(np.int8)
    return Factor(codes if missing is None else np.where(missing, -1, codes), (False, True))


def as_factor(column: Column) -> Factor:
    """A column as a declared factor. Numbers are sorted by value, and NaN is missing."""
    if isinstance(column, Factor):
        return column if column.source == "fixed" else Factor(column.codes, column.levels)
    if isinstance(column, LongIntegers) and column.exact is not None:
        return _exact_factor(np.asarray(column), column.exact)
    if column.dtype.kind != "f" and len(column):
        low = column.min()
        span = int(column.max()) - int(low) + 1
        if span <= max(len(column), 1024):
            # Both operands may wrap around in the narrow type; their difference is still right.
            codes = np.subtract(column, low, dtype=code_type(span), casting="unsafe")
            used = _used_codes(codes, span)
            first = int(low)
            levels = tuple([first + code for code in used.tolist()])
            return Factor(codes if len(used) == span else _renumber(codes, used, span), levels)
    codes, values = pd.factorize(column, sort=True)
    numbers = values.tolist()
    plain = map(plain_level, numbers) if column.dtype.kind == "f" else numbers
    return Factor(codes.astype(code_type(len(numbers))), tuple(plain))


def _exact_factor(rounded: Array, exact: Array) -> Factor:
    present = ~np.isnan(rounded)
    if exact.dtype.kind == "O":  # of any type of number
        is_long = np.isfinite(rounded) & (abs(rounded) >= MOST_EXACT)
        exact, long = rounded.astype(object), exact[is_long]
        exact[is_long] = [int(value) for value in long]
    found, values = pd.factorize(exact[present], sort=True)
    codes = np.full(len(rounded), -1, code_type(len(values)))
    codes[present] = found
    return Factor(codes, tuple(map(plain_level, values.tolist())))


def missing_rows(column: Column) -> Mask:
    """Where a column has no value."""
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


def _renumber(codes: Array, kept: list[int] | Indices, n_levels: int) -> Array:
    """Codes in which the level `kept[k]` is k. No row may have another level."""
    table = np.empty(n_levels + 1, code_type(len(kept)))
    table[kept] = np.arange(len(kept))
    table[-1] = -1
    return table.take(codes)


def _used_codes(codes: Array, n_levels: int) -> Indices:
    """The codes that occur. A sample spread over the rows usually shows nearly all of them."""
    seen = np.zeros(n_levels + 1, np.bool_)  # the last entry takes the missing rows
    step = len(codes) // max(_SAMPLE_ROWS, 16 * n_levels) | 1
    seen[codes[::step].astype(np.intp)] = True
    if step > 1:
        unseen = np.flatnonzero(~seen[:-1])
        if len(unseen) > _LEVELS_WORTH_SEARCHING:
            seen[codes] = True
        else:
            seen[unseen] = [(codes == code).any() for code in unseen.tolist()]
    return seen[:-1].nonzero()[0]
