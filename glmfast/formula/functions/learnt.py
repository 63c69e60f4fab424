"""Functions that learn from the training data, and reuse what they learnt in prediction."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from glmfast.arrays import Array
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.bases import Polynomials, Powers, Splines
from glmfast.formula.limits import MAX_DEGREE, MAX_SPLINE_COLUMNS
from glmfast.formula.sample import Sample
from glmfast.formula.scope import Encoded, Value

_STATISTICS: dict[str, Callable[[Sample], float]] = {
    "mean": Sample.mean,
    "sd": lambda sample: sample.spread(sample.mean()),
    "median": lambda sample: float(sample.quantiles(np.array([0.5]))[0]),
    "min": lambda sample: sample.range()[0],
    "max": lambda sample: sample.range()[1],
}


def _statistic(statistic: Callable[[Sample], float], arguments: Arguments) -> Value:
    arguments.flag("na_rm", True)  # accepted for R's sake; missing values are always left out
    return arguments.learn(lambda: statistic(arguments.sample(arguments.numeric_column("x"))))


def _quantile(arguments: Arguments) -> Value:
    def learn() -> float | tuple[float, ...]:
        probabilities = arguments.floats("probs") or (0, 0.25, 0.5, 0.75, 1)
        if not all(0 <= probability <= 1 for probability in probabilities):
            raise arguments.error("probs must be between 0 and 1")
        sample = arguments.sample(arguments.numeric_column("x"))
        values = tuple(sample.quantiles(np.array(probabilities)).tolist())
        return values if len(values) > 1 else values[0]

    return arguments.learn(learn)


def _scale(arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")

    def setting(name: str, estimate: Callable[[], float], neutral: float) -> float:
        given = arguments.option(name)
        if isinstance(given, float):
            return given
        return estimate() if arguments.flag(name, True) else neutral

    def learn() -> tuple[float, float]:
        sample = arguments.sample(x)
        centre = setting("center", sample.mean, 0.0)
        # A constant column's mean may be off by rounding, which would pass for a spread.
        is_constant = not sample.has_distinct(2) and math.isclose(centre, sample.range()[0])
        spread = setting("scale", lambda: 0.0 if is_constant else sample.spread(centre), 1.0)
        if not 0 < abs(spread) < math.inf:
            raise arguments.data_error(f"the scale is {spread:g}; the column must vary")
        return centre, spread

    centre, spread = arguments.learn(learn)
    scaled: Array = np.subtract(x, centre, dtype=np.float64)
    scaled /= spread
    return scaled


def _poly(arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")

    def learn() -> Powers | Polynomials:
        degree = arguments.whole("degree", 1, MAX_DEGREE) or 1
        if arguments.flag("raw", False):
            return Powers(degree)
        sample = arguments.sample(x)
        if not sample.has_distinct(degree + 1):
            raise arguments.data_error(f"the column needs more than {degree} distinct values")
        return Polynomials.learn(sample, degree)

    return Encoded(x, arguments.learn(learn))


def _spline(natural: bool, arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")
    return Encoded(x, arguments.learn(lambda: _learn_splines(natural, arguments, x)))


def _learn_splines(natural: bool, arguments: Arguments, x: Array) -> Splines:
    sample = arguments.sample(x)
    degree = arguments.whole("degree", 1, MAX_DEGREE) or 3
    intercept = arguments.flag("intercept", False)
    boundary = arguments.floats("boundary_knots")
    if boundary is not None and len(boundary) != 2:
        raise arguments.error("Boundary.knots must be two numbers")
    low, high = sorted(boundary or sample.range())
    inside = sample.within(low, high) if boundary else sample
    if inside is None or not 0 < high - low < math.inf:
        raise arguments.data_error(f"the column must vary between the ends {low:g} and {high:g}")

    least_df = Splines((low, high), (), degree, intercept, natural).width
    df = arguments.whole("df", least_df, MAX_SPLINE_COLUMNS) or least_df
    knots = arguments.floats("knots")
    if knots is None:
        pieces = df - least_df + 1
        knots = _move_inside(inside.quantiles(np.arange(1, pieces) / pieces).tolist(), low, high)
        if not all(low < knot < high for knot in knots):
            raise arguments.data_error(
                f"so many values equal {low:g} or {high:g} that the knots fall there; give knots="
            )
    elif not all(low < knot < high for knot in knots):
        raise arguments.data_error(f"the knots must lie strictly between {low:g} and {high:g}")
    elif len(knots) + least_df > MAX_SPLINE_COLUMNS:
        raise arguments.error(f"there are more than {MAX_SPLINE_COLUMNS} columns")
    return Splines((low, high), tuple(sorted(knots)), degree, intercept, natural)


def _move_inside(knots: list[float], low: float, high: float) -> tuple[float, ...]:
    """Ties can put a quantile on the boundary. As in R, it goes 1/8 of the way to the next."""
    for end, nearest in ((low, min), (high, max)):
        others = [knot for knot in knots if knot != end]
        if others:
            moved = end + (nearest(others) - end) / 8
            knots = [moved if knot == end else knot for knot in knots]
    return tuple(knots)


FUNCTIONS = {
    **{name: Function(partial(_statistic, f), ("x", "na_rm")) for name, f in _STATISTICS.items()},
    "quantile": Function(_quantile, ("x", "probs", "na_rm")),
    "scale": Function(_scale, ("x", "center", "scale")),
    "poly": Function(_poly, ("x", "degree", "raw")),
    "ns": Function(partial(_spline, True), ("x", "df", "knots", "intercept", "boundary_knots")),
    "bs": Function(
        partial(_spline, False), ("x", "df", "knots", "degree", "intercept", "boundary_knots")
    ),
}
