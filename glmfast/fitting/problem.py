"""What is to be fitted, and how hard to try."""

from __future__ import annotations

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


@dataclass(slots=True)
class Problem:
    """`weights` multiply each row's log-likelihood. `trials` enter only its constant."""

    matrix: ModelMatrix
    family: Family
    y: Array
    weights: Floats | None
    trials: Floats | None
    offset: Floats | None
    settings: Settings
    response: Any = None  # the kernel's view of all but the matrix

    def __post_init__(self) -> None:
        if self.response is None:
            self.response = compiled.Response(
                self.family.likelihood(),
                self.y,
                self.weights,
                self.trials,
                (self.offset,),
                self.settings.pool,
            )

    def with_matrix(self, matrix: ModelMatrix) -> Problem:
        return replace(self, matrix=matrix)

    def with_offset(self, offset: Floats | None) -> Problem:
        return replace(self, offset=offset, response=None)

    def take(self, rows: Indices) -> Problem:
        weights, offset = (None if v is None else v[rows] for v in (self.weights, self.offset))
        matrix = self.matrix.take(rows)
        return Problem(matrix, self.family, self.y[rows], weights, None, offset, self.settings)

    def predictor(self, beta: Floats) -> Floats:
        eta: Floats = multiplier(self.matrix, self.settings.pool)(beta, self.offset, True)
        return eta

    def row_term(self, name: str, eta: Floats) -> Floats:
        """One of the family's row terms, times the weights."""
        terms = self.family.row_term(name, self.y, eta)
        with np.errstate(over="ignore"):
            return terms if self.weights is None else terms * self.weights
