"""Functions of one row at a time, under R's names and NumPy's."""

from functools import partial

import numpy as np
lazy from scipy import special

from glmfast.data.factor import Level, boolean_factor, missing_rows
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.limits import MAX_SEQUENCE_LENGTH
from glmfast.formula.operators import calculate, negate
from glmfast.formula.scope import Value

_SAME_IN_NUMPY = (
    "abs sign sqrt square exp expm1 log2 log10 log1p floor ceil trunc sin cos tan sinh cosh tanh "
    "arcsin arccos arctan arcsinh arccosh arctanh"
)
_UNARY: dict[str, np.ufunc] = {name: getattr(np, name) for name in _SAME_IN_NUMPY.split()}
_UNARY |= {name.replace("arc", "a"): function for name, function in _UNARY.items()}
_UNARY |= {"ceiling": np.ceil, "as.numeric": np.positive, "+": np.positive, "-": np.negative}
_BINARY: dict[str, np.ufunc] = {
    "pmin": np.minimum,
    "pmax": np.maximum,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "power": np.power,
}


def _elementwise(function: np.ufunc, arguments: Arguments) -> Value:
    return calculate(function, *map(arguments.numbers, "xy"[: function.nin]))


def _special(name: str, arguments: Arguments) -> Value:
    return _elementwise(getattr(special, name), arguments)


def _log(arguments: Arguments) -> Value:
    logarithm = calculate(np.log, arguments.numbers("x"))
    if "base" not in arguments.nodes:
        return logarithm
    return calculate(np.divide, logarithm, calculate(np.log, arguments.numbers("base")))


def _round(arguments: Arguments) -> Value:
    x = calculate(np.positive, arguments.numbers("x"))
    rounded = np.round(x, arguments.whole("digits", -15, 15) or 0)
    return rounded if isinstance(rounded, np.ndarray) else float(rounded)


def _ifelse(arguments: Arguments) -> Value:
    test, yes, no = map(arguments.numbers, ("test", "yes", "no"))
    chosen = np.where(test, np.float64(yes), np.float64(no))
    return calculate(np.positive, np.where(np.isnan(test), np.nan, chosen))


def _combine(arguments: Arguments) -> Value:
    values: list[Level] = []
    for name in arguments.nodes:
        values += arguments.constants(name) or ()
        if len(values) > MAX_SEQUENCE_LENGTH:
            raise arguments.error(f"there are more than {MAX_SEQUENCE_LENGTH:,} values")
    return tuple(values)


FUNCTIONS = {
    **{name: Function(partial(_elementwise, f)) for name, f in _UNARY.items()},
    **{name: Function(partial(_elementwise, f), ("x", "y")) for name, f in _BINARY.items()},
    **dict.fromkeys(("I", "("), Function(lambda arguments: arguments.value("x"))),
    **dict.fromkeys(("ifelse", "where"), Function(_ifelse, ("test", "yes", "no"))),
    "!": Function(lambda arguments: negate(arguments.numbers("x"))),
    "is.na": Function(lambda arguments: boolean_factor(missing_rows(arguments.column("x")))),
    "log": Function(_log, ("x", "base")),
    "round": Function(_round, ("x", "digits")),
    "qlogis": Function(partial(_special, "logit")),
    "plogis": Function(partial(_special, "expit")),
    "c": Function(_combine, ("...",)),
}
