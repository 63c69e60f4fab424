"""One pass over a Dask frame: a function of each partition, combined in a fixed order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from dask.delayed import delayed

from glmfast.errors import GlmfastError
from glmfast.kernel.threads import thread_pool

_FAN_IN = 8
# Under Dask's setting `delayed_pure`, a key comes from the name and the arguments alone, and a
# pass would be handed the results of the one before.
_task = partial(delayed, pure=False)


@dataclass(frozen=True, slots=True)
class Partition:
    """`read(*frames)` runs on a worker, with the delayed frames computed."""

    number: int
    frames: tuple[Any, ...]
    read: Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Partitions:
    """`passes` is advanced once for each pass, which moves the progress bar."""

    members: tuple[Partition, ...]
    passes: Iterator[Any]

    def reading(self, read: Callable[..., Any]) -> Partitions:
        return replace(self, members=tuple(replace(part, read=read) for part in self.members))

    def delay(self, function: Callable[[Any], Any]) -> list[Any]:
        """The function of each partition, not yet computed."""
        # Inside a partial, Dask does not search our arguments for collections.
        return [
            _task(partial(_run, function, part.read, part.number), "glmfast")(*part.frames)
            for part in self.members
        ]

    def reduce[Value](
        self, function: Callable[[Any], Value], combine: Callable[[Value, Value], Value]
    ) -> Value:
        return self.fold(self.delay(function), combine)

    def fold[Value](self, values: list[Any], combine: Callable[[Value, Value], Value]) -> Value:
        """Compute delayed values in one pass, by a tree that no scheduler changes."""
        next(self.passes, None)
        gather = _task(partial(_gather, combine), "glmfast-sum")
        while len(values) > 1:
            values = [gather(*values[k : k + _FAN_IN]) for k in range(0, len(values), _FAN_IN)]
        result: Value = values[0].compute()
        return result

    def total[Value](self, function: Callable[[Any], Value]) -> Value:
        """The sum of numbers or arrays, or of tuples or dicts of them."""
        total: Value = self.reduce(function, _add)
        return total

    def each[Value](self, function: Callable[[Any], Value]) -> Sequence[Value]:
        """For small values, one from each partition."""
        values: list[Value] = self.total(lambda read: [function(read)])
        return values


def _run(function: Any, read: Any, number: int, *frames: Any) -> Any:
    try:
        with thread_pool(1):  # the scheduler decides how many partitions run at once
            return function(read(*frames))
    except GlmfastError as error:
        raise type(error)(f"in partition {number} of the Dask frame, {error}") from None


def _gather(combine: Any, *values: Any) -> Any:
    with np.errstate(all="ignore"):  # the driver knows an infeasible point by its sums
        return reduce(combine, values)


def _add(a: Any, b: Any) -> Any:
    if isinstance(a, tuple):
        return tuple(map(_add, a, b, strict=False))
    if isinstance(a, dict):
        return {key: a[key] + b[key] for key in a}
    return a + b
