"""What is to be fitted, and how hard to try."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Indices
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiplier
from glmfast.families import Family
from glmfast.kernel import compiled


@dataclass(slots=True)
class Settings:
    """`pool` is the kernel's thread pool, open for as long as the fit lasts."""

    pool: Any
    tolerance: float | None = None
    max_iterations: int = 100
    with_null: bool = True  # a refit has no use for the null deviance
    row_weight: float = 1.0  # what one observation weighs, and so the rows that Firth's method adds


@dataclass(frozen=True, slots=True)
class Predictor:
    """A linear predictor: `matrix` times its coefficients, plus `offset`."""

    matrix: ModelMatrix
    offset: Floats | None = None

    @staticmethod
    def constant(n_rows: int, offset: Floats | None = None) -> Predictor:
        return Predictor(ModelMatrix(n_rows, 1, True, ()), offset)

    @staticmethod
    def held(n_rows: int, values: Floats | float) -> Predictor:
        """One without coefficients."""
        return Predictor(ModelMatrix(n_rows, 0, False, ()), np.broadcast_to(values, n_rows))

    def take(self, rows: Indices) -> Predictor:
        return Predictor(self.matrix.take(rows), None if self.offset is None else self.offset[rows])


@dataclass(slots=True)
class Problem:
    """`weights` multiply each row's log-likelihood. `trials` enter only its constant.

    `matrix` and `offset` make the first linear predictor. Coefficients go by predictor.
    """

    matrix: ModelMatrix
    family: Family
    y: Array
    weights: Floats | None
    trials: Floats | None
    offset: Floats | None
    settings: Settings
    others: tuple[Predictor, ...] = ()
    response: Any = None  # the kernel's view of all but the matrices
    near: Floats | None = None  # a linear predictor to start from, whatever becomes of the columns

    def __post_init__(self) -> None:
        if self.response is None:
            self.response = compiled.Response(
                self.family.likelihood(),
                self.y,
                self.weights,
                self.trials,
                (self.offset, *[other.offset for other in self.others]),
                self.settings.pool,
            )

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor(self.matrix, self.offset), *self.others)

    def with_predictors(
        self, predictors: Sequence[Predictor], family: Family | None = None
    ) -> Problem:
        first, *others = predictors
        return replace(
            self,
            matrix=first.matrix,
            offset=first.offset,
            others=tuple(others),
            family=family or self.family,
            response=None,
        )

    def with_matrix(self, matrix: ModelMatrix) -> Problem:
        return replace(self, matrix=matrix)

    def with_offset(self, offset: Floats | None) -> Problem:
        return replace(self, offset=offset, response=None)

    def take(self, rows: Indices) -> Problem:
        first, *others = (predictor.take(rows) for predictor in self.predictors)
        weights = None if self.weights is None else self.weights[rows]
        near = None if self.near is None else self.near[rows]
        y, settings, rest = self.y[rows], self.settings, (*others,)
        return Problem(
            first.matrix, self.family, y, weights, None, first.offset, settings, rest, near=near
        )

    def predictor(self, beta: Floats) -> Floats:
        eta: Floats = multiplier(self.matrix, self.settings.pool)(beta, self.offset, True)
        return eta

    def row_term(self, name: str, eta: Floats) -> Floats:
        """One of the family's row terms, times the weights."""
        terms = self.family.row_term(name, self.y, eta)
        with np.errstate(over="ignore"):
            return terms if self.weights is None else terms * self.weights
