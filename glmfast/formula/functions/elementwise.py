"""Functions of one row at a time, under R's names and NumPy's."""

from functools import partial, reduce

import numpy as np
lazy from scipy import special

from glmfast.data.factor import boolean_factor, missing_rows
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.operators import apply_operator, calculate, elementwise, negate
from glmfast.formula.scope import Value
from glmfast.formula.syntax import Node

_SAME_IN_NUMPY = (
    "abs absolute fabs sign sqrt cbrt square reciprocal negative exp exp2 expm1 log2 log10 log1p "
    "floor ceil trunc sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh "
    "deg2rad radians power pow add subtract multiply divide mod floor_divide arctan2 hypot"
)
_UFUNCS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _SAME_IN_NUMPY.split()}
_UFUNCS |= {name.replace("arc", "a"): function for name, function in _UFUNCS.items()}
_UFUNCS |= {"ceiling": np.ceil, "+": np.positive, "-": np.negative}
_IN_SCIPY = {
    **dict.fromkeys(("qlogis", "logit"), "logit"),
    **dict.fromkeys(("plogis", "expit"), "expit"),
    **dict.fromkeys(("lgamma", "gammaln"), "gammaln"),
    "qnorm": "ndtri",
    "pnorm": "ndtr",
}
_OPERATORS = {"logical_and": "&", "logical_or": "|", "isin": "%in%", "is.element": "%in%"}


def _operands(arguments: Arguments) -> tuple[tuple[Value, Value], tuple[Node, Node]]:
    values = arguments.value("x"), arguments.value("y")
    return values, (arguments.nodes["x"], arguments.nodes["y"])


def _elementwise(function: np.ufunc, arguments: Arguments) -> Value:
    if function.nin == 2:
        return elementwise(function, arguments.scope, *_operands(arguments))
    return elementwise(function, arguments.scope, (arguments.value("x"),), (arguments.nodes["x"],))


def _special(name: str, arguments: Arguments) -> Value:
    return _elementwise(getattr(special, name), arguments)


def _operator(operator: str, arguments: Arguments) -> Value:
    values, nodes = _operands(arguments)
    return apply_operator(arguments.scope, operator, *values, nodes)


def _log(arguments: Arguments) -> Value:
    logarithm = _elementwise(np.log, arguments)
    if not arguments.has("base"):
        return logarithm
    values = logarithm, calculate(np.log, arguments.numbers("base"))
    return elementwise(np.divide, arguments.scope, values, (arguments.call, arguments.call))


def _round(arguments: Arguments) -> Value:
    x, digits = _elementwise(np.positive, arguments), arguments.whole("digits", -15, 15) or 0
    rounded = np.round(np.asarray(x), digits)
    if isinstance(x, np.ndarray):
        return np.asarray(rounded)
    return tuple(rounded.tolist()) if isinstance(x, tuple) else float(rounded)


def _extreme(function: np.ufunc, skipping: np.ufunc, arguments: Arguments) -> Value:
    values = map(arguments.numbers, ("x", "y", *arguments.unnamed))
    chosen = skipping if arguments.flag("na_rm", False) else function
    return reduce(partial(calculate, chosen), values)


def _clip(arguments: Arguments) -> Value:
    x = arguments.numbers("x")
    for name, function in ("lower", np.maximum), ("upper", np.minimum):
        if arguments.has(name):
            x = calculate(function, x, arguments.numbers(name))
    return x


def _between(arguments: Arguments) -> Value:
    scope, x = arguments.scope, arguments.value("x")
    nodes = arguments.nodes["x"], arguments.call
    above = apply_operator(scope, ">=", x, arguments.value("left"), nodes)
    below = apply_operator(scope, "<=", x, arguments.value("right"), nodes)
    return apply_operator(scope, "&", above, below, nodes)


def _xor(arguments: Arguments) -> Value:
    x, y = (np.abs(np.sign(calculate(np.positive, arguments.numbers(name)))) for name in "xy")
    return negate(1 - np.abs(x - y))


_LEAST = Function(partial(_extreme, np.minimum, np.fmin), ("x", "y", "...", "na_rm"))
_GREATEST = Function(partial(_extreme, np.maximum, np.fmax), ("x", "y", "...", "na_rm"))
FUNCTIONS = {
    **{
        name: Function(partial(_elementwise, f), ("x", "y")[: f.nin]) for name, f in _UFUNCS.items()
    },
    **{name: Function(partial(_special, f)) for name, f in _IN_SCIPY.items()},
    **{name: Function(partial(_operator, op), ("x", "y")) for name, op in _OPERATORS.items()},
    **dict.fromkeys(("I", "("), Function(lambda arguments: arguments.value("x"))),
    **dict.fromkeys(
        ("!", "logical_not"), Function(lambda arguments: negate(arguments.numbers("x")))
    ),
    **dict.fromkeys(
        ("is.na", "isnan", "isna", "isnull"),
        Function(lambda arguments: boolean_factor(missing_rows(arguments.column("x")))),
    ),
    **dict.fromkeys(("xor", "logical_xor"), Function(_xor, ("x", "y"))),
    **dict.fromkeys(("log", "logb"), Function(_log, ("x", "base"))),
    **dict.fromkeys(("round", "around"), Function(_round, ("x", "digits"))),
    **dict.fromkeys(("pmin", "minimum"), _LEAST),
    **dict.fromkeys(("pmax", "maximum"), _GREATEST),
    "clip": Function(_clip, ("x", "lower", "upper")),
    "between": Function(_between, ("x", "left", "right")),
}
