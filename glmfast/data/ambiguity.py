"""Catch text that was meant as numbers, dates or times, and levels that were meant as one."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from glmfast.arrays import Array, Mask
from glmfast.data.factor import Factor, Level
from glmfast.data.lookalikes import describe_lookalikes
from glmfast.data.table import Table
from glmfast.errors import DataError, LevelWarning, warn

# The patterns are compiled on first use, which keeps the import quick.
# As spreadsheets show them: 1,5  1 234.50  12%  $4  (7)  1E+05  0.8-
_SIGN = r"[-+\u2212]?"
_DIGITS = r"(?:\d+(?:[.,'\u2019\s]\d{3}|,\d\d(?=,))*(?:[.,]\d*)?|[.,]\d+)"
_CURRENCY = r"[$¢£¥\u20a0-\u20c0]"
_NUMBER = (
    rf"(?i)[(']?\s?{_SIGN}{_CURRENCY}?\s?{_SIGN}{_DIGITS}(e[-+]?\d+)?\s?([%‰]|{_CURRENCY})?\)?"
    r"|\d+[.,]\d+-"
)
# 1.7 mg  12kg  5 km/h  21 °C  40 m2  5 ft 11 in  5'11"  USD 12  ~5, but not 21st, 007A or 2020Q1
_UNIT = (
    rf"(?!(?:st|nd|rd|th)$)(?:[^\W\d_]|[°%/'\"\u2032\u2033]|{_CURRENCY})"
    r"(?:[^\d_]{0,15}?(?:(?<=m)[23]|(?<=[^\W\d]/)(?:1000?|24|1\.73)\s?[^\W\d_]{1,2}[2²]?)?)"
)
# What else follows a measured value: 1.2 ± 0.3  4.5 x10^9/L  3 days 04:00:00
_TRAILER = r"(?:±|\+/-)\s?[\d.,]+\D{0,8}|[x\u00d7*]\s?10\^?\d\d?\D{0,8}|days?,? \+?[\d:.]+"
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN"
_AMOUNT = rf"(?P<amount>{_SIGN}(?!0\d){_DIGITS}(?<![.,])(?:[eE][-+]?\d+)?)"
_MEASURE = (
    rf"(?P<before>(?:{_CODES}|[A-Z]{{0,2}}{_CURRENCY}|Rs\.?|[kK]r\.?|[~≈<>≤≥\"]|ca\.|pH)\s*)?{_AMOUNT}"
    rf"(?P<unit>\s*(?:{_UNIT}(?:\d\d?\s?{_UNIT})?|{_TRAILER}))?"
    r"(?(before)|(?(unit)|(?!)))"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([T ]\d\d?:\d\d.*)?"
)
_BLEND = r"[1-9]?\d-[1-9]?\d-[1-9]\d"  # 5-10-15 may be a date or a fertiliser
_SUFFIX = r"\s?([ap]\.?m\.?|z|utc|[-+]\d\d:?\d\d)?"
_CLOCK = rf"(?i)\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?{_SUFFIX}"
_QUARTER_HOUR = rf"(?i)\d+:(00|15|30|45)(:00)?([.,]0+)?{_SUFFIX}"
_PLAIN_NUMBER = r"(?i)[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?"
_WHOLE_NUMBER = r"[-+]?\d+"
_SLIP = (  # about 2  2?  two, but not 3+  <1  5-9  4 or more
    r"(?i)(?![-+\d\s\u2013]+$|[<>≤≥]|.*(more|less|fewer|over|under)).*\d.*"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten"
)
_STAND_IN = (  # for a number: -  n/a  #DIV/0!
    r"(?i)[-?.*\u2013\u2014]*|n[./]?[ad]\.?|nan|null|missing|<na>|#.*"
)
_BOUND = r"(?i)none|[<>≤≥].*"  # a stand-in too, or else a label

# Whole numbers, times and doses with no more levels than this are taken for group labels.
_MAX_NUMBERED_GROUPS = 20
_MAX_FRACTIONAL_DOSES = 8
_MAX_UNITS = 4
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
        f"is {'text' if factor.source in ('text', 'spaced') else 'a factor'} "
        f"(row {table.row_label(row)!r} is {factor.levels[codes[row]]!r})"
    )
    raise DataError(f"column {name!r} {finding}; numbers are needed here, so convert it")


def warn_of_similar_levels(levels: tuple[Level, ...], name: str) -> None:
    if listed := describe_lookalikes(levels):
        warn(
            LevelWarning(
                f"{name!r} has levels that differ only by case, spaces or characters that print "
                f"alike: {listed}. They are kept apart; if they are one level, spell it one way, "
                "as with .str.strip().str.lower() or .replace()"
            )
        )


def _diagnose(factor: Factor, table: Table) -> str | None:
    """What is suspect about a column, as the rest of a sentence that starts with its name."""
    if factor.source not in ("text", "spaced"):
        return "holds dates or times" if factor.source == "time" else None
    if not _any_quantity(factor.levels[:: len(factor.levels) // _SAMPLE_LEVELS + 1]):
        return None
    texts = [str(level).strip() for level in factor.levels]
    # A cell of spaces is enough for a CSV reader to leave a column of numbers as text.
    is_spaced = factor.source == "spaced" and len(texts) > 2
    is_few = len(texts) <= _MAX_NUMBERED_GROUPS
    if is_few and not is_spaced and _are_labels(tuple(texts)) and not _has_slip(factor, texts):
        return None
    counts = np.bincount(factor.codes[factor.codes >= 0], minlength=len(texts))
    neutral = _matching(_STAND_IN, texts) | _matching(_BOUND, texts)
    for kind, matching in _kinds(texts):
        count, n_distinct = counts[matching].sum(), np.count_nonzero(counts[matching])
        is_many = 2 * n_distinct > max(len(texts), 2 * _MAX_NUMBERED_GROUPS)
        if 2 * count > counts[~neutral].sum() or is_many:
            # The best example is a value that kept the column from being read as numbers.
            odd = ~_matching(_PLAIN_NUMBER, texts) & (counts > 0) if kind == "numbers" else matching
            row = int(np.append(odd if odd.any() else matching, False).take(factor.codes).argmax())
            return (
                f"is text, but {count:,} of its {counts.sum():,} values are {kind} "
                f"(row {table.row_label(row)!r} is {factor.levels[factor.codes[row]]!r}"
                f"{', and some cells hold only spaces' * is_spaced})"
            )
    return None


@lru_cache(maxsize=256)
def _are_labels(texts: tuple[str, ...]) -> bool:
    """Whole numbers, perhaps beside words such as "3+" or "more", but no n/a and no 1,5."""
    others = [t for t in texts if not (re.fullmatch(_WHOLE_NUMBER, t) or re.fullmatch(_BLEND, t))]
    is_odd = any(re.fullmatch(p, text) for text in others for p in (_NUMBER, _DATE, _STAND_IN))
    return not (is_odd or _are_measurements(others))


def _has_slip(factor: Factor, texts: list[str]) -> bool:
    """Whether a word such as "about 2" stands in just one row, among numbers that repeat."""
    words = [code for code, text in enumerate(texts) if re.fullmatch(_SLIP, text)]
    is_long = len(factor) > 4 * len(texts)
    return is_long and bool(words) and all((factor.codes == code).sum() == 1 for code in words)


def _kinds(texts: list[str]) -> Iterator[tuple[str, Mask]]:
    """What the levels might be, and which of them are so."""
    yield "dates", _matching(_DATE, texts)
    yield "numbers", (numbers := _matching(_NUMBER, texts))
    clocks = [text for text in texts if re.fullmatch(_CLOCK, text)]
    if len(clocks) > _MAX_NUMBERED_GROUPS and not _matching(_QUARTER_HOUR, clocks).all():
        yield "times", _matching(_CLOCK, texts)  # and not the slots of a timetable
    if _are_measurements(texts):
        yield "numbers with a unit", _matching(_MEASURE, texts) | numbers


def _are_measurements(texts: list[str]) -> bool:
    """Many amounts in a few units. Seasons (2020 fall) repeat the amounts; 12A and 3B are tags."""
    measures = [match for match in map(re.compile(_MEASURE).fullmatch, texts) if match]
    amounts = {re.sub(r"[^\d.,-]", "", match[0]) for match in measures}
    units = {re.sub(r"[-+\u2212\d.,\s]", "", match[0]).casefold() for match in measures}
    n_fractions = sum(not re.fullmatch(_WHOLE_NUMBER, match["amount"]) for match in measures)
    is_many = len(amounts) > _MAX_NUMBERED_GROUPS or n_fractions > _MAX_FRACTIONAL_DOSES
    are_tags = len(units) > 1 and not n_fractions and all(len(unit) == 1 for unit in units)
    return (
        is_many and not are_tags and len(units) <= _MAX_UNITS and len(amounts) > 0.6 * len(measures)
    )


def _matching(pattern: str, texts: list[str]) -> Mask:
    return np.array([*map(bool, map(re.compile(pattern).fullmatch, texts))], np.bool_)


@lru_cache(maxsize=256)
def _any_quantity(levels: tuple[Level, ...]) -> bool:
    texts = [str(level).strip() for level in levels if any(map(str.isdigit, str(level)))]
    is_plain = any(re.fullmatch(p, text) for text in texts for p in (_NUMBER, _DATE, _CLOCK))
    return is_plain or (bool(texts) and _are_measurements(texts))
