"""Statistics of a column, which are learnt from the training data and reused in prediction."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from glmfast.arrays import Array
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.sample import Sample
from glmfast.formula.scope import Value

_STATISTICS: dict[str, Callable[[Sample], float | tuple[float, ...]]] = {
    "mean": Sample.mean,
    "sum": lambda sample: sample.total(sample.values),
    "median": lambda sample: float(sample.quantiles(np.array([0.5]))[0]),
    "min": lambda sample: sample.range()[0],
    "max": lambda sample: sample.range()[1],
    "range": lambda sample: sample.range(),
}
# The power of the standard deviation, and the degrees of freedom that the mean takes by default.
_SPREADS = {"sd": (1, 1), "var": (2, 1), "std": (1, 0), "np.var": (2, 0), "numpy.var": (2, 0)}


def _sample(arguments: Arguments) -> Sample:
    call = arguments.call
    n_named = sum(map(bool, call.keywords))
    if len(call.operands) - n_named > 1 + ("probs" in arguments.nodes):
        advice = f"; for each row's, write p{call.function}" * (call.function in ("min", "max"))
        raise arguments.error(f"{call.function} is a statistic of one whole column{advice}")
    if not arguments.flag("na_rm", True):
        raise arguments.error("na.rm cannot be FALSE, as missing values are always left out")
    return arguments.sample(arguments.numeric_column("x"))


def _statistic(
    statistic: Callable[[Sample], float | tuple[float, ...]], arguments: Arguments
) -> Value:
    return arguments.learn(lambda: statistic(_sample(arguments)))


def _spread(power: int, ddof: int, arguments: Arguments) -> Value:
    def of(sample: Sample) -> float:
        return sample.spread(sample.mean(), _ddof(arguments, ddof)) ** power

    return _statistic(of, arguments)


def _ddof(arguments: Arguments, default: int) -> int:
    given = arguments.whole("ddof", 0, 1)
    return default if given is None else given


def _quantile(whole: int, arguments: Arguments) -> Value:
    def learn() -> float | tuple[float, ...]:
        given = arguments.floats("probs")
        if given is None and whole == 1:
            given = (0, 0.25, 0.5, 0.75, 1)
        if not given or not all(0 <= probability <= whole for probability in given):
            raise arguments.error(f"probs must be between 0 and {whole}")
        values = tuple(_sample(arguments).quantiles(np.array(given) / whole).tolist())
        return values if len(values) > 1 else values[0]

    return arguments.learn(learn)


def _scale(arguments: Arguments) -> Value:
    x, function = arguments.numeric_column("x"), arguments.call.function

    def setting(name: str, estimate: Callable[[], float], neutral: float) -> float:
        given = arguments.option(name)
        if isinstance(given, float) and function == "scale":
            return given
        return estimate() if arguments.flag(name, True) else neutral

    def learn() -> tuple[float, float]:
        sample = arguments.sample(x)
        centre = setting("center", sample.mean, 0.0)
        if function == "center":
            return centre, 1.0
        # patsy's spread is about the mean and divides by n; R's is about the centre.
        about, ddof = (centre, 1) if function == "scale" else (sample.mean(), 0)
        ddof = _ddof(arguments, ddof)
        # A constant column's mean may be off by rounding, which would pass for a spread.
        is_constant = not sample.has_distinct(2) and math.isclose(about, sample.range()[0])
        spread = setting("scale", lambda: 0.0 if is_constant else sample.spread(about, ddof), 1.0)
        if not 0 < abs(spread) < math.inf:
            raise arguments.data_error(f"the scale is {spread:g}; the column must vary")
        return centre, spread

    centre, spread = arguments.learn(learn)
    scaled: Array = np.subtract(x, centre, dtype=np.float64)
    scaled /= spread
    return scaled


FUNCTIONS = {
    **{name: Function(partial(_statistic, f), ("x", "na_rm")) for name, f in _STATISTICS.items()},
    **{
        name: Function(partial(_spread, *kind), ("x", "na_rm", "ddof"))
        for name, kind in _SPREADS.items()
    },
    "quantile": Function(partial(_quantile, 1), ("x", "probs", "na_rm")),
    "percentile": Function(partial(_quantile, 100), ("x", "probs")),
    "center": Function(_scale),
    **dict.fromkeys(("scale", "standardize"), Function(_scale, ("x", "center", "scale", "ddof"))),
}
