"""The forms that a response may take, and the complaints about one that does not suit."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.data import Column, Factor, Table, as_factor, level_label, refuse_ambiguous
from glmfast.data.ambiguity import as_numbers, warn_of_similar_levels
from glmfast.data.lookalikes import printed_form
from glmfast.errors import DataError, quoted
from glmfast.families import Family, Hurdle, Multinomial

MOST_CLASSES = 200
_YES = {"yes": "no", "y": "n", "true": "false", "1": "0"}
_ANSWERS = {word: yes for yes, no in _YES.items() for word in (yes, no)}
_MOST_SPELLINGS = 100
_MOST_SIZE = 1e75  # some links take the mean to the fourth power


@dataclass(slots=True)
class Outcome:
    """`trials` are those of cbind(successes, failures); `event` is the level that counts as 1."""

    y: Array
    trials: Floats | None = None
    event: str | None = None
    family: Family | None = None  # a multinomial that knows its classes


def read_outcome(
    column: Column, name: str, family: Family, table: Table, weights: Floats | None
) -> Outcome:
    if isinstance(family, Multinomial) and getattr(column, "ndim", 1) == 1:
        return _read_classes(column, name, family, weights)
    is_binomial = family.rows == "binomial"
    if isinstance(column, Factor):
        if not is_binomial:
            return Outcome(as_numbers(column, name, table))
        return _read_events(column, name, table)
    if column.ndim == 1:
        return Outcome(column)
    if not is_binomial:
        raise DataError(
            f"the response {name!r} has two columns, which only the binomial families take"
        )
    negative = np.asarray((column < 0).any(axis=1))
    if negative.any():
        raise DataError(
            f"the response {name!r} has a negative count in {table.describe_rows(negative)}; "
            "its columns are successes and failures"
        )
    trials = column[:, 0] + column[:, 1]
    return Outcome(column[:, 0] / np.where(trials > 0, trials, 1), trials)


def _read_events(factor: Factor, name: str, table: Table) -> Outcome:
    levels = factor.levels
    if factor.is_boolean:
        return Outcome(factor.codes, event="True")
    if factor.source != "fixed" and len(levels) <= _MOST_SPELLINGS:
        event = _find_yes(tuple(map(level_label, levels)))
        if event is not None:
            return Outcome(event_codes(factor, event), event=event)
    refuse_ambiguous(factor, name, table)
    if len(levels) != 2:
        raise DataError(
            f"a binomial response needs two levels, but {name!r} has {len(levels):,}: "
            f"{quoted(levels)}; say which is the event, as in "
            f"I({name} == {levels[-1]!r}), or use family='multinomial'"
        )
    warn_of_similar_levels(levels, name)
    return Outcome(factor.codes, event=level_label(levels[1]))


def event_codes(factor: Factor, event: str) -> Array:
    """1 for the rows of the event, and 0 for the others."""
    labels = map(level_label, factor.levels)
    truth = tuple([int(_is_event(label, event)) for label in labels])
    return factor.codes if truth == (0, 1) else factor.recode(truth, (False, True)).codes


@lru_cache(maxsize=64)
def _is_event(label: str, event: str) -> bool:
    """If the event is a yes, any other way to say yes counts too."""
    return label == event or (printed_form(label) in _YES and printed_form(event) in _YES)


@lru_cache(maxsize=64)
def _find_yes(labels: tuple[str, ...]) -> str | None:
    """How yes is spelled, if every label is a yes or a no."""
    words = [printed_form(label) for label in labels]
    if not _ANSWERS.keys() >= set(words):
        return None
    spelled = (label for label, word in zip(labels, words, strict=True) if word in _YES)
    return next(spelled, _ANSWERS[words[0]])


def _read_classes(
    column: Column, name: str, family: Multinomial, weights: Floats | None
) -> Outcome:
    """The reference becomes class 0."""
    factor = as_factor(column).drop_unused()
    classes = factor.levels
    if any(isinstance(level, float) for level in classes) or not 2 <= len(classes) <= MOST_CLASSES:
        raise DataError(
            f"a multinomial response needs from 2 to {MOST_CLASSES} classes, as text or whole "
            f"numbers, but {name!r} has {len(classes):,} values: {quoted(classes)}"
        )
    if family.reference is not None and family.reference not in classes:
        raise DataError(
            f"the reference {family.reference!r} is not a class of {name!r}: {quoted(classes)}"
        )
    warn_of_similar_levels(classes, name)
    reference = 0 if family.reference is None else classes.index(family.reference)
    codes = factor.codes
    if reference:
        positions = [*range(1, reference + 1), 0, *range(reference + 1, len(classes))]
        codes = factor.recode(positions, classes).codes
    return Outcome(
        codes, family=family.for_classes(classes, reference, np.bincount(codes, weights))
    )


def refuse_outside(y: Array, name: str, family: Family, table: Table) -> None:
    """Raise for a response that the kernel's survey found outside the family's range."""
    outside = ~family.supports(y)
    value = y[outside.argmax()]
    advice = ""
    if family.rows == "binomial" and value > 1:
        advice = "; for counts write cbind(successes, failures), or give proportions with weights"
        advice += f"; if 2 is the event write I({name} == 2)" * bool(np.isin(y, (1, 2)).all())
    elif family.rows == "beta" and value in (0, 1):
        rows = ", ".join(
            repr(table.row_label(row)) for row in np.flatnonzero(outside)[:10].tolist()
        )
        advice = (
            f" (rows {rows}{', ...' * bool(outside.sum() > 10)}). Squeeze it to "
            "(y * (n - 1) + 0.5) / n, model the exact 0s and 1s apart, or use quasibinomial"
        )
    elif family.rows == "beta" and 1 < value <= 100:
        advice = "; divide percentages by 100"
    raise DataError(
        f"the response of the {family.name} family must be {family.support}, but {name!r} is not "
        f"in {table.describe_rows(outside)}, where it is {level_label(value)}{advice}"
    )


def refuse_unfit(survey: Any, y: Array, name: str, family: Family, table: Table) -> None:
    """Raise for a response that is outside the family's range, or cannot be fitted within it."""
    if survey["n_outside"]:
        refuse_outside(y, name, family, table)
    size = survey["y_size"] / survey["weight"]
    is_multiplied = family.link == "log" and family.rows != "gaussian"
    if size and not is_multiplied and not 1 / _MOST_SIZE < size < _MOST_SIZE:
        raise DataError(
            f"the response {name!r} is about {size:.0e}, too {'large' if size > 1 else 'small'} "
            "to compute with; rescale it"
        )
    if isinstance(family, Hurdle) and survey["n_fractional"] and (under := (y > 0) & (y < 1)).any():
        raise DataError(
            f"the counts of a hurdle model start at 1, but {name!r} is between 0 and 1 in "
            f"{table.describe_rows(under)}; for amounts with exact zeros use family='tweedie'"
        )
