"""Catch text that was meant as numbers, dates or times, and levels that were meant as one."""

import re
from functools import lru_cache

import numpy as np

from glmfast.arrays import Array, Mask
from glmfast.data.factor import Factor, Level
from glmfast.data.table import Table
from glmfast.errors import DataError, LevelWarning, warn

# As spreadsheets show them: 1,5  1 234.50  12%  $4  (7)  1E+05
_SIGN = r"[-+\u2212]?"
_NUMBER = re.compile(
    rf"[(']?\s?{_SIGN}[$€£¥]?\s?{_SIGN}(\d+([.,'\u2019\s]\d+)*[.,]?|[.,]\d+)(e[-+]?\d+)?"
    r"\s?[%$€£]?\)?",
    re.IGNORECASE,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_SUFFIX = r"\s?([ap]\.?m\.?|z|utc|[-+]\d\d:?\d\d)?"
_CLOCK = re.compile(rf"\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?{_SUFFIX}", re.IGNORECASE)
_QUARTER_HOUR = re.compile(rf"\d+:(00|15|30|45)(:00)?([.,]0+)?{_SUFFIX}", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# Stand-ins for a number count neither way: -  n/a  #DIV/0!  <0.01
_BLANK = re.compile(
    r"[-?.*\u2013\u2014]*|n[./]?[ad]\.?|nan|null|none|missing|[#<>].*", re.IGNORECASE
)

# Whole numbers or times with no more levels than this are taken for group labels.
_MAX_NUMBERED_GROUPS = 20
_SAMPLE_LEVELS = 100


def refuse_ambiguous(factor: Factor, name: str, table: Table) -> None:
    """Raise if a column that is about to serve as a factor holds times, dates or numbers."""
    finding = _diagnose(factor, table)
    if finding:
        quoted = name if name.isidentifier() else f"`{name}`"
        raise DataError(
            f"column {name!r} {finding}; convert it to numbers, or write factor({quoted})"
        )


def as_numbers(factor: Factor, name: str, table: Table) -> Array:
    """A boolean column as 0, 1 and NaN. Any other factor is an error."""
    codes = factor.codes
    if factor.is_boolean or codes.max(initial=-1) < 0:
        return np.where(codes < 0, np.nan, codes) if codes.min(initial=0) < 0 else codes
    row = int((codes >= 0).argmax())
    finding = _diagnose(factor, table) or (
        f"is {'text' if factor.source == 'text' else 'a factor'} "
        f"(row {table.row_label(row)!r} is {factor.levels[codes[row]]!r})"
    )
    raise DataError(f"column {name!r} {finding}; numbers are needed here, so convert it")


def warn_of_similar_levels(levels: tuple[Level, ...], name: str) -> None:
    """Warn of levels that differ only by case or outer spaces."""
    find = _similar_levels if len(levels) <= _SAMPLE_LEVELS else _similar_levels.__wrapped__
    groups = find(levels)
    if groups:
        listed = "; ".join(" and ".join(map(repr, group)) for group in groups[:10])
        warn(
            LevelWarning(
                f"{name!r} has levels that differ only by case or outer spaces: {listed}"
                f"{' and more' if len(groups) > 10 else ''}. They are kept apart; "
                ".str.strip().str.lower() would merge them"
            )
        )


@lru_cache(maxsize=256)
def _similar_levels(levels: tuple[Level, ...]) -> list[list[str]]:
    texts = [level for level in levels if isinstance(level, str)]
    keys = [text.strip().casefold() for text in texts]
    if len(set(keys)) == len(keys):
        return []
    groups: dict[str, list[str]] = {}
    for key, text in zip(keys, texts, strict=True):
        groups.setdefault(key, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def _diagnose(factor: Factor, table: Table) -> str | None:
    """What is suspect about a column, as the rest of a sentence that starts with its name."""
    if factor.source != "text":
        return "holds dates or times" if factor.source == "time" else None
    if not _any_quantity(factor.levels[:: len(factor.levels) // _SAMPLE_LEVELS + 1]):
        return None
    texts = [str(level).strip() for level in factor.levels]
    if len(texts) <= _MAX_NUMBERED_GROUPS and all(text.isdecimal() for text in texts):
        return None

    def rows_matching(pattern: re.Pattern[str]) -> Mask:
        matches = [pattern.fullmatch(text) is not None for text in texts]
        return np.array([*matches, False]).take(factor.codes)

    present = factor.codes >= 0
    n_filled = np.count_nonzero(present & ~rows_matching(_BLANK))
    kinds = {"dates": _DATE, "numbers": _NUMBER}
    clocks = [text for text in texts if _CLOCK.fullmatch(text)]
    if len(clocks) > _MAX_NUMBERED_GROUPS and not all(map(_QUARTER_HOUR.fullmatch, clocks)):
        kinds["times"] = _CLOCK  # and not the slots of a timetable
    for kind, pattern in kinds.items():
        matching = rows_matching(pattern)
        count = np.count_nonzero(matching)
        if 2 * count > n_filled:
            # The best example is a value that kept the column from being read as numbers.
            odd = present & ~rows_matching(_PLAIN_NUMBER) if kind == "numbers" else matching
            row = int((odd if odd.any() else matching).argmax())
            return (
                f"is text, but {count:,} of its {np.count_nonzero(present):,} values are {kind} "
                f"(row {table.row_label(row)!r} is {factor.levels[factor.codes[row]]!r})"
            )
    return None


@lru_cache(maxsize=256)
def _any_quantity(levels: tuple[Level, ...]) -> bool:
    texts = (str(level).strip() for level in levels)
    return any(pattern.fullmatch(text) for text in texts for pattern in (_NUMBER, _DATE, _CLOCK))
