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

# As spreadsheets show them: 1,5  1 234.50  12%  $4  (7)  1E+05
_SIGN = r"[-+\u2212]?"
_DIGITS = r"(?:\d+(?:[.,'\u2019\s]\d{3}|,\d\d(?=,))*(?:[.,]\d*)?|[.,]\d+)"
_CURRENCY = r"[$¢£¥\u20a0-\u20c0]"
_NUMBER = re.compile(
    rf"[(']?\s?{_SIGN}{_CURRENCY}?\s?{_SIGN}{_DIGITS}(e[-+]?\d+)?\s?([%‰-]|{_CURRENCY})?\)?",
    re.IGNORECASE,
)
# 1.7 mg  12kg  5 km/h  21 °C  40 m2  5 ft 11 in  5'11"  USD 12  ~5, but not 21st, 007A or 2020Q1
_UNIT = (
    rf"(?!(?:st|nd|rd|th)$)(?:[^\W\d_]|[°%/'\"\u2032\u2033]|{_CURRENCY})"
    r"(?:[^\d_]{0,15}?(?:(?<=m)[23])?)"
)
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN"
_AMOUNT = rf"(?P<amount>{_SIGN}(?!0\d){_DIGITS}(?:[eE][-+]?\d+)?)"
_MEASURE = re.compile(
    rf"(?P<before>(?:{_CODES}|[A-Z]{{0,2}}{_CURRENCY}|Rs\.?|[kK]r\.?|[~≈]|ca\.)\s*)?{_AMOUNT}"
    rf"(?P<unit>\s*{_UNIT}(?:\d\d?\s?{_UNIT})?)?(?(before)|(?(unit)|(?!)))"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_BLEND = re.compile(r"[1-9]?\d-[1-9]?\d-[1-9]\d")  # 5-10-15 may be a date or a fertiliser
_SUFFIX = r"\s?([ap]\.?m\.?|z|utc|[-+]\d\d:?\d\d)?"
_CLOCK = re.compile(rf"\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?{_SUFFIX}", re.IGNORECASE)
_QUARTER_HOUR = re.compile(rf"\d+:(00|15|30|45)(:00)?([.,]0+)?{_SUFFIX}", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")
_CLASS = re.compile(  # 2  3+  <1  5-9  4 or more
    r"[-+\d\s\u2013]+|[<>≤≥].*|none|.*(more|less|fewer|over|under).*", re.IGNORECASE
)
_STAND_IN = re.compile(  # for a number: -  n/a  #DIV/0!
    r"[-?.*\u2013\u2014]*|n[./]?[ad]\.?|nan|null|missing|<na>|#.*", re.IGNORECASE
)
_BOUND = re.compile(r"none|[<>≤≥].*", re.IGNORECASE)  # a stand-in too, or else a label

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
    others = [t for t in texts if not (_WHOLE_NUMBER.fullmatch(t) or _BLEND.fullmatch(t))]
    is_odd = any(p.fullmatch(text) for text in others for p in (_NUMBER, _DATE, _STAND_IN))
    return not (is_odd or _are_measurements(others))


def _has_slip(factor: Factor, texts: list[str]) -> bool:
    """Whether a word such as "about 2" stands in just one row, among numbers that repeat."""
    words = [code for code, text in enumerate(texts) if not _CLASS.fullmatch(text)]
    is_long = len(factor) > 4 * len(texts)
    return is_long and bool(words) and all((factor.codes == code).sum() == 1 for code in words)


def _kinds(texts: list[str]) -> Iterator[tuple[str, Mask]]:
    """What the levels might be, and which of them are so."""
    yield "dates", _matching(_DATE, texts)
    yield "numbers", (numbers := _matching(_NUMBER, texts))
    clocks = [text for text in texts if _CLOCK.fullmatch(text)]
    if len(clocks) > _MAX_NUMBERED_GROUPS and not all(map(_QUARTER_HOUR.fullmatch, clocks)):
        yield "times", _matching(_CLOCK, texts)  # and not the slots of a timetable
    if _are_measurements(texts):
        yield "numbers with a unit", _matching(_MEASURE, texts) | numbers


def _are_measurements(texts: list[str]) -> bool:
    """Many amounts in a few units. Seats (12A, 12B) and seasons (2020 fall) repeat the amounts."""
    measures = [match for match in map(_MEASURE.fullmatch, texts) if match]
    amounts = {re.sub(r"[^\d.,-]", "", match[0]) for match in measures}
    units = {re.sub(r"[-+\u2212\d.,\s]", "", match[0]).casefold() for match in measures}
    n_fractions = sum(not _WHOLE_NUMBER.fullmatch(match["amount"]) for match in measures)
    is_many = len(amounts) > _MAX_NUMBERED_GROUPS or n_fractions > _MAX_FRACTIONAL_DOSES
    return is_many and len(units) <= _MAX_UNITS and len(amounts) > 0.6 * len(measures)


def _matching(pattern: re.Pattern[str], texts: list[str]) -> Mask:
    return np.array([pattern.fullmatch(text) is not None for text in texts], np.bool_)


@lru_cache(maxsize=256)
def _any_quantity(levels: tuple[Level, ...]) -> bool:
    texts = [str(level).strip() for level in levels]
    is_plain = any(p.fullmatch(text) for text in texts for p in (_NUMBER, _DATE, _CLOCK))
    return is_plain or _are_measurements(texts)
