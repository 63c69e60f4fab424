"""Numbers, arrays and levels as strict JSON, and a reader that checks each field that it gives."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from glmfast.arrays import Floats, Mask
from glmfast.data.factor import Level
from glmfast.errors import DataError

type Json = dict[str, Any]

_SPELLED = {"inf": math.inf, "-inf": -math.inf, "nan": math.nan}


def write_number(value: SupportsFloat) -> float | str:
    number = float(value)
    return number if math.isfinite(number) else str(number)


def write_array(values: ArrayLike) -> Any:
    """Nested lists. Python prints the shortest digits that give a float back exactly."""
    array = np.asarray(values, np.float64)
    if np.isfinite(array).all():
        return array.tolist()
    return [write_number(row) if array.ndim == 1 else write_array(row) for row in array]


def write_level(level: Level) -> Any:
    """An infinite level is wrapped, to keep it apart from the text "inf"."""
    is_spelled = isinstance(level, float) and not math.isfinite(level)
    return {"number": str(level)} if is_spelled else level


def write_hash(value: int) -> str:
    """As text, since many JSON readers keep only 53 bits of a number."""
    return f"{value:016x}"


class Section:
    """A JSON object from a file that is not trusted. `where` names it in messages.

    `version` is that of the file's format.
    """

    def __init__(self, fields: Any, where: str, version: int) -> None:
        if type(fields) is not dict:
            raise DataError(f"{where} must be an object")
        self._fields: Json = fields
        self._where = where
        self.version = version
        self._unread = set(fields)
        self._children: list[Section] = []

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def error(self, key: str, expected: str) -> DataError:
        return DataError(f"{self._where}.{key} must be {expected}")

    def require(self, holds: Any, key: str, expected: str) -> None:
        if not holds:
            raise self.error(key, expected)

    def finish(self) -> None:
        """A field that nothing read might have changed the model's meaning."""
        if self._unread:
            raise DataError(f"{self._where} has the unknown field {min(self._unread)[:60]!r}")
        for child in self._children:
            child.finish()

    def value(self, key: str, *types: type) -> Any:
        """A field of one of these exact types, or of any if none is given."""
        self.require(key in self._fields, key, "present")
        self._unread.discard(key)
        value = self._fields[key]
        if types and type(value) not in types:
            raise self.error(key, "of the type " + " or ".join(kind.__name__ for kind in types))
        return value

    def has(self, key: str) -> bool:
        """Whether a field, which must be present, is not null."""
        return self.value(key) is not None

    def text(self, key: str) -> str:
        return str(self.value(key, str))

    def flag(self, key: str) -> bool:
        return bool(self.value(key, bool))

    def choice(self, key: str, choices: Collection[str]) -> Any:
        self.require(self.text(key) in choices, key, f"one of {', '.join(choices)}")
        return self.text(key)

    def count(self, key: str, low: int = 0, high: int = 2**63) -> int:
        value: int = self.value(key, int)
        self.require(low <= value <= high, key, f"from {low:,} to {high:,}")
        return value

    def hash(self, key: str) -> int:
        self.require(re.fullmatch("[0-9a-f]{16}", self.text(key)), key, "16 hexadecimal digits")
        return int(self.text(key), 16)

    def number(self, key: str, *, finite: bool = False) -> float:
        return float(self._numbers(key, [self.value(key)], finite)[0])

    def vector(self, key: str, length: int | None = None, *, finite: bool = True) -> Floats:
        values = self.value(key, list)
        self.require(length in (None, len(values)), key, f"a list of {length} numbers")
        return self._numbers(key, values, finite)

    def matrix(self, key: str, n_rows: int, *, finite: bool = True) -> Floats:
        rows = self.value(key, list)
        self.require(
            len(rows) == n_rows and all(type(r) is list and len(r) == len(rows[0]) for r in rows),
            key,
            f"{n_rows} lists of equal length",
        )
        flat = self._numbers(key, [value for row in rows for value in row], finite)
        return flat.reshape(n_rows, len(rows[0]) if rows else 0)

    def positions(self, key: str, length: int) -> list[int]:
        return self._positions(key, self.value(key, list), length)

    def position_lists(self, key: str, length: int) -> list[list[int]]:
        return [self._positions(key, positions, length) for positions in self.value(key, list)]

    def mask(self, key: str, length: int) -> Mask:
        """From the positions that are flagged."""
        flags = np.zeros(length, np.bool_)
        flags[self.positions(key, length)] = True
        return flags

    def level(self, key: str) -> Level:
        return self._level(key, self.value(key))

    def levels(self, key: str) -> tuple[Level, ...]:
        levels = tuple([self._level(key, value) for value in self.value(key, list)])
        # By their spelling, since True equals 1.
        self.require(0 < len(levels) == len(set(map(repr, levels))), key, "distinct levels")
        return levels

    def section(self, key: str) -> Section:
        self._children.append(Section(self.value(key), f"{self._where}.{key}", self.version))
        return self._children[-1]

    def optional[Read](self, key: str, read: Callable[..., Read], *arguments: Any) -> Read | None:
        """What `read` makes of an object, or None for null."""
        return read(self.section(key), *arguments) if self.has(key) else None

    def sections(self, key: str, most: int = 2**63) -> list[Section]:
        values = self.value(key, list)
        self.require(len(values) <= most, key, f"a list of at most {most:,}")
        sections = [
            Section(value, f"{self._where}.{key}[{k}]", self.version)
            for k, value in enumerate(values)
        ]
        self._children += sections
        return sections

    def _numbers(self, key: str, values: list[Any], finite: bool) -> Floats:
        if not set(map(type, values)) <= {float}:
            values = [self._number(key, value) for value in values]
        array = np.array(values, np.float64)
        self.require(not finite or np.isfinite(array).all(), key, "finite")
        return array

    def _number(self, key: str, value: Any) -> float:
        if type(value) is float or (type(value) is int and abs(value) <= 2**53):
            return float(value)
        self.require(type(value) is str and value in _SPELLED, key, "made of numbers")
        return _SPELLED[value]

    def _positions(self, key: str, values: Any, length: int) -> list[int]:
        self.require(
            type(values) is list
            and all(type(k) is int and 0 <= k < length for k in values)
            and len(set(values)) == len(values),
            key,
            f"made of distinct positions below {length:,}",
        )
        return list(values)

    def _level(self, key: str, value: Any) -> Level:
        if type(value) is dict:
            return self._number(key, value.get("number") if len(value) == 1 else None)
        is_plain = type(value) in (str, float, bool) or (type(value) is int and abs(value) < 2**64)
        self.require(is_plain, key, "made of text, numbers or booleans")
        level: Level = value
        return level
