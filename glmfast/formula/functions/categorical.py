"""Functions that make a factor from one column, or reorder its levels."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from glmfast.arrays import Array
from glmfast.data.factor import (
    Factor,
    Level,
    as_factor,
    code_type,
    level_label,
    missing_rows,
    plain_level,
)
from glmfast.errors import DataError, FormulaError, LevelWarning, quoted, warn
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.contrasts import Contrast
from glmfast.formula.hints import warn_of_misspelt_levels
from glmfast.formula.limits import MAX_SEQUENCE_LENGTH
from glmfast.formula.scope import Encoded, Value

FACTOR_CALLS = ("factor", "as.factor", "ordered", "as.ordered")
_MISSING_LEVEL = "<NA>"
# Up to here, a vectorised comparison with each break beats a binary search.
_MAX_BREAKS_TO_COMPARE = 32


class UnknownLevelError(FormulaError, DataError):
    """A reference is not among the levels, which may be the fault of the formula or of the data."""


def _factor(arguments: Arguments) -> Value:
    scope, function = arguments.scope, arguments.call.function
    factor = with_levels(arguments)
    # Two levels stay, as they say which is the event of a response even if only one occurs.
    is_pruned = function in ("factor", "ordered") and len(factor.levels) > 2
    if is_pruned and not (scope.is_replay or arguments.has("levels")):
        factor = factor.drop_unused()
    if "exclude" in arguments.nodes:
        factor = _exclude(arguments, factor)
    if arguments.has("labels"):
        factor = _rename(arguments, factor)
    if scope.is_settled:
        return factor
    by_default = function.endswith("ordered") or scope.is_ordered(arguments.nodes["x"])
    if is_ordered := arguments.flag("ordered", by_default):
        scope.ordered += (arguments.call.text,)
    if not arguments.has("ref"):
        return factor
    if is_ordered:
        raise arguments.error("an ordered factor has polynomial contrasts, and no reference level")
    reference = factor.levels[find_level(arguments, factor, arguments.option("ref"))]
    return Encoded(factor, Contrast("treatment", reference))


def _exclude(arguments: Arguments, factor: Factor) -> Factor:
    """The given levels become missing. With NULL, as in R, not even a missing value does."""
    if arguments.has("labels") and not arguments.has("levels"):
        raise arguments.error("with exclude=, labels need levels=")
    if not arguments.has("exclude"):
        return _with_missing_level(factor)
    excluded = set(map(level_label, arguments.constants("exclude") or ()))
    levels = tuple(level for level in factor.levels if level_label(level) not in excluded)
    if not arguments.scope.is_settled:
        warn_of_misspelt_levels(excluded, factor.levels, arguments.nodes["x"].text)
    return _restrict(arguments, factor, levels)


def _with_missing_level(factor: Factor) -> Factor:
    missing, n_levels = missing_rows(factor), len(factor.levels)
    if not missing.any():
        return factor
    codes = factor.codes.astype(code_type(n_levels + 1))
    codes[missing] = n_levels
    return Factor(codes, (*factor.levels, _MISSING_LEVEL))


def _rename(arguments: Arguments, factor: Factor) -> Factor:
    """Levels that get the same label are merged."""
    if not arguments.has("levels"):
        factor = arguments.as_in_training(factor)
    labels = list(map(level_label, arguments.constants("labels") or ()))
    if len(labels) != len(factor.levels):
        raise arguments.error(
            f"labels must be {len(factor.levels)} names, for {quoted(factor.levels)}"
        )
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return factor.recode([codes[label] for label in labels], tuple(codes))


def _relevel(arguments: Arguments) -> Value:
    factor = as_factor(arguments.column("x"))
    if arguments.scope.is_replay:  # new data is matched to the training levels afterwards
        return factor
    levels, reference = factor.levels, arguments.option("ref")
    if isinstance(reference, float) and reference.is_integer() and 1 <= reference <= len(levels):
        code = int(reference) - 1
        meant, counted = level_label(reference), level_label(levels[code])
        if meant != counted and meant in map(level_label, levels):
            raise arguments.error(
                f'{meant} may be a level or, as in R, a position; write ref="{meant}" '
                f'or ref="{counted}"'
            )
    else:
        code = find_level(arguments, factor, reference)
    positions = [*range(1, code + 1), 0, *range(code + 1, len(levels))]
    return factor.recode(positions, (levels[code], *levels[:code], *levels[code + 1 :]))


def find_level(arguments: Arguments, factor: Factor, level: object) -> int:
    if level is None:
        raise arguments.error("the reference level is missing")
    labels = [level_label(known) for known in factor.levels]
    if factor.is_boolean and level in ("FALSE", "TRUE"):  # R's names for them
        return int(level == "TRUE")
    if level_label(level) not in labels:
        raise UnknownLevelError(
            f"in {arguments.call.text}, {level_label(level)!r} is not a level; "
            f"the levels are {quoted(labels)}"
        )
    return labels.index(level_label(level))


def with_levels(arguments: Arguments) -> Factor:
    """The argument x as a factor. Values that `levels` leaves out become missing, as in R."""
    factor = as_factor(arguments.column("x"))
    levels = arguments.constants("levels")
    if levels is None:
        return factor
    labels = set(map(level_label, levels))
    if len(labels) < len(levels):
        raise arguments.error("a level is repeated")
    if not arguments.scope.is_settled:
        absent = labels - set(map(level_label, factor.levels))
        if absent and (others := set(map(level_label, factor.drop_unused().levels)) - labels):
            warn(
                LevelWarning(
                    f"in {arguments.call.text}, the data has no {quoted(sorted(absent))}, "
                    f"and its rows of {quoted(sorted(others))} become missing; "
                    "check the spelling"
                )
            )
    return _restrict(arguments, factor, tuple(map(plain_level, levels)))


def _restrict(arguments: Arguments, factor: Factor, levels: tuple[Level, ...]) -> Factor:
    position = {level_label(level): code for code, level in enumerate(levels)}
    factor = factor.recode([position.get(level_label(v), -1) for v in factor.levels], levels)
    arguments.scope.allow_missing(missing_rows(factor))
    return factor


def _labels(arguments: Arguments, count: int) -> tuple[Level, ...]:
    labels = tuple(map(level_label, arguments.constants("labels") or ()))
    if not len(labels) == len(set(labels)) == count:
        raise arguments.error(f"labels must be {count} different names")
    return labels


def _cut(arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")
    breaks = arguments.learn(lambda: _learn_breaks(arguments, x))
    right, closed = arguments.flag("right", True), arguments.flag("include_lowest", False)
    count = len(breaks) - 1
    is_numbered = arguments.option("labels") is False
    if arguments.has("labels") and not is_numbered:
        levels = _labels(arguments, count)
    else:
        levels = _interval_labels(breaks, right, closed, arguments.whole("dig_lab", 1, 17) or 3)
    x = x.astype(np.float64, copy=False)
    codes = _find_intervals(x, breaks, right)
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else count - 1
    arguments.scope.allow_missing(codes < 0)
    if arguments.flag("ordered", False) and not is_numbered:
        arguments.scope.ordered += (arguments.call.text,)
    return np.where(codes < 0, np.nan, codes + 1.0) if is_numbered else Factor(codes, levels)


def _find_interval(arguments: Arguments) -> Value:
    """How many of the points are at or below x."""
    x, points = arguments.numeric_column("x"), arguments.floats("vec")
    if not points or sorted(points) != list(points):
        raise arguments.error("the cut points must be rising numbers, as in c(0, 10)")
    return np.where(np.isnan(x), np.nan, np.searchsorted(points, x, "right"))


def _find_intervals(x: Array, breaks: tuple[float, ...], right: bool) -> Array:
    """The interval that each x is in, or -1."""
    codes = np.full(len(x), -1, code_type(len(breaks)))
    if len(breaks) <= _MAX_BREAKS_TO_COMPARE:
        for point in breaks:
            codes += (x > point if right else x >= point).view(np.int8)
    else:  # NaN sorts last, so it lands beyond the last interval
        codes += np.searchsorted(breaks, x, "left" if right else "right")
    codes[codes == len(breaks) - 1] = -1
    return codes


def _learn_breaks(arguments: Arguments, x: Array) -> tuple[float, ...]:
    breaks = sorted(arguments.floats("breaks") or ())
    if len(breaks) == 1:
        count = arguments.whole("breaks", 2, MAX_SEQUENCE_LENGTH) or 2
        low, high = arguments.sample(x).range()
        if not 0 < high - low < math.inf:
            raise arguments.data_error("the column must vary")
        margin = (high - low) / 1000  # R's, so that both extremes fall inside
        breaks = [low - margin, *np.linspace(low, high, count + 1)[1:-1].tolist(), high + margin]
    if not breaks or len(set(breaks)) < len(breaks):
        raise arguments.error("breaks must be a number of intervals, or distinct cut points")
    return tuple(breaks)


@lru_cache(maxsize=64)
def _interval_labels(
    breaks: tuple[float, ...], right: bool, closed: bool, least_digits: int
) -> tuple[Level, ...]:
    for digits in range(least_digits, 18):
        ends = [f"{value + 0.0:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closed:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return tuple(labels)


FUNCTIONS = {
    **dict.fromkeys(
        FACTOR_CALLS, Function(_factor, ("x", "levels", "labels", "ordered", "ref", "exclude"))
    ),
    "relevel": Function(_relevel, ("x", "ref")),
    "droplevels": Function(lambda arguments: as_factor(arguments.column("x")).drop_unused()),
    "addNA": Function(lambda arguments: _with_missing_level(as_factor(arguments.column("x")))),
    "levels": Function(lambda arguments: arguments.training_levels(arguments.column("x"))),
    "nlevels": Function(
        lambda arguments: float(len(arguments.training_levels(arguments.column("x"))))
    ),
    "cut": Function(
        _cut, ("x", "breaks", "labels", "include_lowest", "right", "dig_lab", "ordered")
    ),
    **dict.fromkeys(("findInterval", "digitize"), Function(_find_interval, ("x", "vec"))),
}
