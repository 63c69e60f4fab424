"""The forms that a response may take, and the complaints about one that does not suit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.data import Column, Factor, Table, level_label, refuse_ambiguous
from glmfast.data.ambiguity import as_numbers
from glmfast.errors import DataError, warn
from glmfast.families import Family


@dataclass(slots=True)
class Outcome:
    """`trials` are those of cbind(successes, failures); `event` is the level that counts as 1."""

    y: Array
    trials: Floats | None = None
    event: str | None = None


def read_outcome(column: Column, name: str, family: Family, table: Table) -> Outcome:
    is_binomial = family.rows == "binomial"
    if isinstance(column, Factor):
        if not is_binomial:
            return Outcome(as_numbers(column, name, table))
        refuse_ambiguous(column, name, table)
        if len(column.levels) != 2:
            listed = ", ".join(map(repr, column.levels[:8])) + ", ..." * (len(column.levels) > 8)
            raise DataError(
                f"a binomial response needs two levels, but {name!r} has {len(column.levels):,}: "
                f"{listed}; say which is the event, as in I({name} == {column.levels[-1]!r})"
            )
        return Outcome(column.codes, event=level_label(column.levels[1]))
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


def refuse_outside(y: Array, name: str, family: Family, table: Table) -> None:
    """Raise for a response that the kernel's survey found outside the family's range."""
    outside = ~family.supports(y)
    value = y[outside.argmax()]
    advice = ""
    if family.rows == "binomial" and value > 1:
        advice = "; for counts write cbind(successes, failures), or give proportions with weights"
    raise DataError(
        f"the response of the {family.name} family must be {family.support}, but {name!r} is not "
        f"in {table.describe_rows(outside)}, where it is {level_label(value)}{advice}"
    )


def warn_of_fractions(survey: Any, name: str, family: Family) -> None:
    if survey["n_fractional"] and not family.estimates_dispersion:
        what = f"{name!r} times the weights" if family.rows == "binomial" else repr(name)
        warn(
            f"{what} is not a whole number in {survey['n_fractional']:,.0f} rows. The fit goes "
            f"ahead, but its standard errors assume counts; family='quasi{family.name}' does not"
        )
