"""Lists of constants, for knots, breaks and levels."""

import math

import numpy as np

from glmfast.data.factor import Level
from glmfast.formula.arguments import Arguments, Function
from glmfast.formula.limits import MAX_SEQUENCE_LENGTH
from glmfast.formula.scope import Value

_FUZZ = 1e-10  # of a step, so that rounding does not cost seq(0, 0.3, 0.1) its end


def _check_length(arguments: Arguments, length: float) -> None:
    if not length <= MAX_SEQUENCE_LENGTH:
        raise arguments.error(f"there are more than {MAX_SEQUENCE_LENGTH:,} values")


def _list(arguments: Arguments) -> tuple[Level, ...]:
    if not arguments.has("x"):
        raise arguments.error("the argument x is missing")
    return arguments.constants("x") or ()


def _combine(arguments: Arguments) -> Value:
    values: list[Level] = []
    for name in arguments.nodes:
        values += arguments.constants(name) or ()
        _check_length(arguments, len(values))
    return tuple(values)


def _seq(arguments: Arguments) -> Value:
    first, last, step = map(arguments.number, ("from", "to", "by"))
    count = arguments.whole("length_out", 1, MAX_SEQUENCE_LENGTH)
    if count is not None:
        if first is not None and last is not None:
            if step is not None:
                raise arguments.error("give only three of from, to, by and length.out")
            return tuple(np.linspace(first, last, count).tolist())
        steps = np.arange(count) * (1.0 if step is None else step)
        start = last - steps[-1] if last is not None else 1.0 if first is None else first
        return tuple((start + steps).tolist())
    if last is None:
        if first is None or step is not None:
            raise arguments.error("the argument to is missing")
        first, last = 1.0, first
    first = 1.0 if first is None else first
    step = math.copysign(1, last - first) if step is None else step
    n_steps = _count_steps(arguments, first, last, step)
    values = first + step * np.arange(int(n_steps + _FUZZ) + 1)
    return tuple(values.clip(min(first, last), max(first, last)).tolist())


def _arange(arguments: Arguments) -> Value:
    start, stop, step = map(arguments.number, ("start", "stop", "step"))
    if stop is None:
        start, stop = 0.0, start
    if stop is None:
        raise arguments.error("the argument stop is missing")
    start, step = start or 0.0, 1.0 if step is None else step
    _count_steps(arguments, start, stop, step)
    return tuple(np.arange(start, stop, step).tolist())


def _count_steps(arguments: Arguments, first: float, last: float, step: float) -> float:
    if not step or (last - first) / step < 0:
        raise arguments.error(f"steps of {step:g} never lead from {first:g} to {last:g}")
    _check_length(arguments, (last - first) / step + 1)
    return (last - first) / step


def _linspace(arguments: Arguments) -> Value:
    start, stop = map(arguments.number, ("start", "stop"))
    if start is None or stop is None:
        raise arguments.error("start and stop must be numbers")
    count = arguments.whole("num", 1, MAX_SEQUENCE_LENGTH) or 50
    return tuple(np.linspace(start, stop, count, arguments.flag("endpoint", True)).tolist())


def _rep(arguments: Arguments) -> Value:
    values, each = _list(arguments), arguments.whole("each", 1, MAX_SEQUENCE_LENGTH) or 1
    _check_length(arguments, len(values) * each)
    values = tuple(value for value in values for _ in range(each))
    times = arguments.floats("times") or (1.0,)
    if len(times) not in (1, len(values)) or not all(k >= 0 and k.is_integer() for k in times):
        raise arguments.error("times must be a count, or one for each value")
    _check_length(arguments, sum(times) if len(times) > 1 else times[0] * max(len(values), 1))
    if len(times) == 1:
        return values * int(times[0])
    return tuple(value for value, k in zip(values, times, strict=True) for _ in range(int(k)))


FUNCTIONS = {
    "c": Function(_combine, ("...",)),
    **dict.fromkeys(("array", "asarray", "list"), Function(_list)),
    **dict.fromkeys(("seq", "seq.int"), Function(_seq, ("from", "to", "by", "length_out"))),
    "seq_len": Function(_seq, ("length_out",)),
    "arange": Function(_arange, ("start", "stop", "step")),
    "linspace": Function(_linspace, ("start", "stop", "num", "endpoint")),
    "rep": Function(_rep, ("x", "times", "each")),
    "rev": Function(lambda arguments: _list(arguments)[::-1]),
}
