"""What the race needs from a library."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from problem import Array, Problem, Rows


class Unsupported(Exception):
    """The library cannot do this problem."""


class Withdrawn(Exception):
    """The contender gives no result; the message says why."""


class Skipped(Withdrawn):
    """It is not installed, or lacks the model."""


class Stopped(Withdrawn):
    """It ran out of time."""


class Contender:
    """`fit`, `predict` and `predict_row` are timed, and nothing else is."""

    tolerance_keyword = "tol"
    clock = staticmethod(time.perf_counter)

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        self.problem = problem
        self.model: Any = None
        self.settings = {self.tolerance_keyword: tolerance} if tolerance else {}

    def convert(self, rows: Rows) -> Any:
        """The rows in the form that this library is given."""
        return rows

    def fit(self) -> None:
        raise NotImplementedError

    def predict(self, rows: Any) -> Any:
        raise NotImplementedError

    def predict_row(self, row: dict[str, object]) -> Any:
        return self.predict(pd.DataFrame([row]))

    def fitted(self) -> Any:
        """The means, or a column for each parameter that `HALF_DEVIANCE` takes."""
        return self.predict(self.convert(self.problem.complete_rows()))

    def for_family(self, **choices: Any) -> Any:
        if self.problem.family not in choices:
            raise Unsupported(f"no {self.problem.family} family")
        return choices[self.problem.family]

    def exposure(self, rows: Rows) -> Array | None:
        return rows[self.problem.exposure].to_numpy() if self.problem.exposure else None

    def offset(self, rows: Rows) -> Array | None:
        return np.log(self.exposure(rows)) if self.problem.exposure else None


type Make = Callable[[Problem, float | None], Contender]


@dataclass(frozen=True)
class Entrant:
    """A contender and the settings of its process. A yardstick is timed, but has no answer.

    `python` is this one by default. `modules` are imported in it once, for all later races too.
    """

    name: str
    make: Make
    role: Literal["glmfast", "peer", "yardstick"]
    python: str | None = None
    modules: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    blas_threads: int | None = None


class Loop(Contender):
    """A peer, once for each column of y."""

    def __init__(self, make: Make, problem: Problem, tolerance: float | None) -> None:
        columns = np.ascontiguousarray(problem.y.T)
        self.members = [make(replace(problem, y=y), tolerance) for y in columns]

    def fit(self) -> None:
        for member in self.members:
            member.fit()

    def fitted(self) -> Array:
        return np.column_stack([member.fitted() for member in self.members])


def side_by_side(*parameters: Any) -> Array:
    return np.column_stack(np.broadcast_arrays(*parameters))
