"""Functions that give several columns: polynomials, splines and cbind()."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.bases import Cardinal, Polynomials, Powers, Products, Splines, Stacked
from glmfast.formula.limits import MAX_DEGREE, MAX_SPLINE_COLUMNS, MAX_TERM_VARIABLES
from glmfast.formula.sample import Sample
from glmfast.formula.scope import Encoded, Value
from glmfast.formula.syntax import Call, Name

BASES = ("poly", "polym", "ns", "bs", "cr", "cc")  # those that learn
_POLY_LIMITS = f"the limits are {MAX_TERM_VARIABLES} variables and {MAX_SPLINE_COLUMNS} columns"


def stacked(call: Call) -> Stacked:
    """The columns of a call to cbind."""
    pairs = zip(call.keywords, call.operands, strict=True)
    return Stacked(tuple(keyword or operand.text for keyword, operand in pairs))


def _cbind(arguments: Arguments) -> Value:
    if not 0 < len(arguments.nodes) <= MAX_SPLINE_COLUMNS:
        raise arguments.error(f"there must be from 1 to {MAX_SPLINE_COLUMNS} columns")
    columns = list(map(arguments.numeric_column, arguments.nodes))
    return Encoded(_side_by_side(columns), stacked(arguments.call))


def _side_by_side(columns: list[Array]) -> Floats:
    return np.array(columns, np.float64).T


def _poly(arguments: Arguments) -> Value:
    names = _poly_variables(arguments)
    if len(names) > MAX_TERM_VARIABLES:
        raise arguments.error(_POLY_LIMITS)
    columns = list(map(arguments.numeric_column, names))

    def learn_one(name: str, x: Array, degree: int) -> Powers | Polynomials:
        if arguments.flag("raw", False):
            return Powers(degree)
        sample = arguments.sample(x, name)
        if not sample.has_distinct(degree + 1):
            raise arguments.data_error(
                f"{arguments.nodes[name].text} needs more than {degree} distinct values"
            )
        return Polynomials.learn(sample, degree)

    def learn() -> Powers | Polynomials | Products:
        degree, count = arguments.whole("degree", 1, MAX_DEGREE), len(names)
        if count == 1:
            return learn_one(names[0], columns[0], degree or 1)
        if degree is None:
            raise arguments.error(
                "the degree must be a constant; for a polynomial in several columns, add degree="
            )
        if math.comb(count + degree, count) - 1 > MAX_SPLINE_COLUMNS:
            raise arguments.error(_POLY_LIMITS)
        return Products(tuple(map(partial(learn_one, degree=degree), names, columns, strict=True)))

    return Encoded(
        columns[0] if len(names) == 1 else _side_by_side(columns), arguments.learn(learn)
    )


def _poly_variables(arguments: Arguments) -> list[str]:
    """The arguments that are columns. The constants after them become degree and raw."""
    nodes, others, names = arguments.nodes, arguments.unnamed, ["x"]
    first = nodes.get("x")
    if isinstance(first, Call) and first.function == "cbind" and first.operands:
        names = [f"column {k + 1}" for k in range(len(first.operands))]
        nodes.update(zip(names, first.operands, strict=True))
    while others and _is_column(arguments, others[0]):
        names.append(others.pop(0))
    free = [name for name in ("degree", "raw") if name not in nodes]
    if len(others) > len(free):
        raise arguments.error("there are too many arguments; poly takes columns, degree and raw")
    nodes.update(zip(free, map(nodes.pop, others), strict=False))
    return names


def _is_column(arguments: Arguments, name: str) -> bool:
    node = arguments.nodes[name]
    if isinstance(node, Name) and node.text in ("T", "F"):
        return node.name in arguments.scope.table.names and len(arguments.call.operands) > 2
    return not isinstance(arguments.value(name), float | bool | None)


def _spline(natural: bool, arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")
    return Encoded(x, arguments.learn(lambda: _learn_splines(natural, arguments, x)))


def _boundary(arguments: Arguments, sample: Sample) -> tuple[float, float, Sample]:
    """The two ends, and the values between them."""
    bounds = arguments.number("lower_bound"), arguments.number("upper_bound")
    boundary = arguments.floats("boundary_knots")
    if boundary is not None and (len(boundary) != 2 or bounds != (None, None)):
        raise arguments.error("Boundary.knots must be two numbers, and the only bounds given")
    if bounds != (None, None):
        low, high = (a if b is None else b for a, b in zip(sample.range(), bounds, strict=True))
    else:
        low, high = sorted(boundary or sample.range())
    inside = sample if (low, high) == sample.range() else sample.within(low, high)
    if inside is None or not 0 < high - low < math.inf:
        raise arguments.data_error(f"the column must vary between the ends {low:g} and {high:g}")
    return low, high, inside


def _given_knots(
    arguments: Arguments, low: float, high: float, least_df: int
) -> tuple[float, ...] | None:
    knots = arguments.floats("knots")
    if knots is None:
        return None
    if not all(low < knot < high for knot in knots):
        raise arguments.data_error(f"the knots must lie strictly between {low:g} and {high:g}")
    width = len(knots) + least_df
    if width > MAX_SPLINE_COLUMNS:
        raise arguments.error(f"there are more than {MAX_SPLINE_COLUMNS} columns")
    if arguments.option("df") not in (None, width):
        raise arguments.error(f"the knots give df={width}; leave out df or knots")
    return tuple(sorted(knots))


def _learn_splines(natural: bool, arguments: Arguments, x: Array) -> Splines:
    degree = arguments.whole("degree", 1, MAX_DEGREE) or 3
    low, high, inside = _boundary(arguments, arguments.sample(x))
    plain = Splines((low, high), (), degree, arguments.flag("intercept", False), natural)
    df = arguments.whole("df", plain.width, MAX_SPLINE_COLUMNS) or plain.width
    knots = _given_knots(arguments, low, high, plain.width)
    if knots is None:
        pieces = df - plain.width + 1
        knots = _move_inside(inside.quantiles(np.arange(1, pieces) / pieces).tolist(), low, high)
        if not all(low < knot < high for knot in knots):
            raise arguments.data_error(
                f"so many values equal {low:g} or {high:g} that the knots fall there; give knots="
            )
    return replace(plain, knots=tuple(sorted(knots)))


def _move_inside(knots: list[float], low: float, high: float) -> tuple[float, ...]:
    """Ties can put a quantile on the boundary. As in R, it goes 1/8 of the way to the next."""
    for end, nearest in ((low, min), (high, max)):
        others = [knot for knot in knots if knot != end]
        if others:
            moved = end + (nearest(others) - end) / 8
            knots = [moved if knot == end else knot for knot in knots]
    return tuple(knots)


def _cardinal(cyclic: bool, arguments: Arguments) -> Value:
    x = arguments.numeric_column("x")
    return Encoded(x, arguments.learn(lambda: _learn_cardinal(cyclic, arguments, x)))


def _learn_cardinal(cyclic: bool, arguments: Arguments, x: Array) -> Cardinal:
    """patsy's knots are quantiles of the distinct values."""
    if arguments.option("constraints") not in (None, "center"):
        raise arguments.error("constraints can only be 'center'")
    is_centred, sample = arguments.has("constraints"), arguments.sample(x)
    low, high, _ = _boundary(arguments, sample)
    least_df = 2 - cyclic - is_centred
    knots = _given_knots(arguments, low, high, least_df)
    if knots is None:
        df = arguments.whole("df", max(least_df, 1), MAX_SPLINE_COLUMNS)
        if df is None:
            raise arguments.error("give df or knots")
        values = np.unique(arguments.scope.numbers(arguments.distinct(x), arguments.nodes["x"]))
        values = values[(values >= low) & (values <= high)].astype(np.float64)
        knots = tuple(np.quantile(values, np.linspace(0, 1, df - least_df + 2)[1:-1]).tolist())
    basis = Cardinal((low, *knots, high), cyclic)
    if len(set(basis.knots)) < len(basis.knots) or not len(knots) + least_df:
        raise arguments.data_error("there are too few distinct knots")
    if not is_centred:
        return basis
    return replace(
        basis, means=tuple((sample.column_totals(basis.evaluate) / sample.size).tolist())
    )


_BOUNDS = ("lower_bound", "upper_bound")
FUNCTIONS = {
    "cbind": Function(_cbind, ("...", "**")),
    **dict.fromkeys(("poly", "polym"), Function(_poly, ("x", "...", "degree", "raw"))),
    "ns": Function(partial(_spline, True), ("x", "df", "knots", "intercept", "boundary_knots")),
    "bs": Function(
        partial(_spline, False),
        ("x", "df", "knots", "degree", "intercept", "boundary_knots", *_BOUNDS),
    ),
    "cr": Function(partial(_cardinal, False), ("x", "df", "knots", *_BOUNDS, "constraints")),
    "cc": Function(partial(_cardinal, True), ("x", "df", "knots", *_BOUNDS, "constraints")),
}
