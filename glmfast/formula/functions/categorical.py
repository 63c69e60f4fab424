"""Functions that make a factor, or choose its order and coding."""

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
from glmfast.errors import quoted
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.contrasts import Contrast, Scheme
from glmfast.formula.limits import MAX_SEQUENCE_LENGTH
from glmfast.formula.scope import Encoded, Value
from glmfast.formula.syntax import Call

_SCHEMES: tuple[Scheme, ...] = ("treatment", "sum", "helmert", "poly")
# Up to here, a vectorised comparison with each break beats a binary search.
_MAX_BREAKS_TO_COMPARE = 32


def _factor(arguments: Arguments) -> Value:
    factor = _with_levels(arguments)
    arguments.flag("ordered", False)  # accepted for R's sake; the coding stays the same
    if "labels" in arguments.nodes:
        if "levels" not in arguments.nodes:
            raise arguments.error("labels need levels=, to say which value gets which label")
        factor = Factor(factor.codes, _labels(arguments, len(factor.levels)))
    return _choose_reference(arguments, factor, "treatment", arguments)


def _contrast(arguments: Arguments) -> Value:
    """R's `C(a, sum)` and `C(a, base=2)`, and patsy's `C(a, Treatment("q"))`."""
    factor = _with_levels(arguments)
    node = arguments.nodes.get("contr")
    spelled = (
        "treatment" if node is None else node.function if isinstance(node, Call) else node.text
    )
    name = spelled.strip("\"'").lower().removeprefix("contr.")
    scheme = next((scheme for scheme in _SCHEMES if scheme == name), None)
    if scheme is None:
        raise arguments.error(
            f"the coding must be one of {', '.join(_SCHEMES)}; a reference level goes in ref="
        )
    options = arguments
    if isinstance(node, Call) and node.operands:
        is_patsy = node.function == "Treatment"
        options = arguments.inner(node, ("reference",) if is_patsy else ("n", "base"))
    return _choose_reference(arguments, factor, scheme, options)


def _choose_reference(
    arguments: Arguments, factor: Factor, scheme: Scheme, options: Arguments
) -> Value:
    given = [name for name in ("ref", "reference", "base") if name in options.nodes]
    if arguments.scope.is_replay or (scheme == "treatment" and not given):
        return factor
    if not given:
        return Encoded(factor, Contrast(scheme))
    if scheme != "treatment" or len(given) > 1:
        raise arguments.error("only treatment coding has a reference level, and only one")
    if given == ["base"]:
        code = (options.whole("base", 1, len(factor.levels)) or 1) - 1
    else:
        code = _find_level(arguments, factor, options.option(given[0]))
    return Encoded(factor, Contrast(scheme, factor.levels[code]))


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
        code = _find_level(arguments, factor, reference)
    positions = [*range(1, code + 1), 0, *range(code + 1, len(levels))]
    return factor.recode(positions, (levels[code], *levels[:code], *levels[code + 1 :]))


def _find_level(arguments: Arguments, factor: Factor, level: object) -> int:
    if level is None:
        raise arguments.error("the reference level is missing")
    labels = [level_label(known) for known in factor.levels]
    if level_label(level) not in labels:
        raise arguments.data_error(
            f"{level_label(level)!r} is not a level; the levels are {quoted(labels)}"
        )
    return labels.index(level_label(level))


def _with_levels(arguments: Arguments) -> Factor:
    """The argument x as a factor. Values that `levels` leaves out become missing, as in R."""
    factor = as_factor(arguments.column("x"))
    levels = arguments.constants("levels")
    if levels is None:
        return factor
    position = {level_label(level): code for code, level in enumerate(levels)}
    if len(position) < len(levels):
        raise arguments.error("a level is repeated")
    positions = [position.get(level_label(level), -1) for level in factor.levels]
    factor = factor.recode(positions, tuple(map(plain_level, levels)))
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
    if "labels" in arguments.nodes:
        levels = _labels(arguments, count)
    else:
        levels = _interval_labels(breaks, right, closed, arguments.whole("dig_lab", 1, 17) or 3)
    x = x.astype(np.float64, copy=False)
    codes = _find_intervals(x, breaks, right)
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else count - 1
    arguments.scope.allow_missing(codes < 0)
    return Factor(codes, levels)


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
        ("factor", "as.factor"), Function(_factor, ("x", "levels", "labels", "ordered", "ref"))
    ),
    "C": Function(_contrast, ("x", "contr", "ref", "reference", "base", "levels")),
    "relevel": Function(_relevel, ("x", "ref")),
    "cut": Function(_cut, ("x", "breaks", "labels", "include_lowest", "right", "dig_lab")),
}
