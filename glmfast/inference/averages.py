"""Averages of predictions over the training rows, with some of their values changed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.data import Column, Table
from glmfast.design.products import transposed
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.syntax import column_names
from glmfast.inference.targets import delta_parts, find_targets
from glmfast.inference.training import Training
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord


@dataclass(frozen=True, slots=True)
class Average:
    """A weighted sum of the rows' predictions and its gradient, with a row for each target.

    `limits` counts the rows at each infinity; the delta method needs them to stay the same.
    """

    values: Floats
    gradients: Floats
    limits: Floats

    def __sub__(self, other: Average) -> Average:
        return Average(
            self.values - other.values, self.gradients - other.gradients, self.limits - other.limits
        )


class _Changed(Table):
    """A table with one column replaced."""

    def __init__(self, table: Table, name: str, column: Column) -> None:
        super().__init__(table.n_rows, table.index)
        self._table, self._name, self._column = table, name, column

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self._table.names

    def _read(self, name: Hashable) -> Column:
        return self._column if name == self._name else self._table.column(name)


@dataclass(frozen=True, slots=True)
class Averager:
    """`shares` add up to 1."""

    fit: FitRecord
    data: Training
    part: Any
    shares: Floats

    def at(self, predictors: Sequence[Predictor], etas: list[Floats], weights: Floats) -> Average:
        values, gradients, limits = [], [], []
        matrices = delta_parts(self.data.family, predictors)
        for target in find_targets(self.data.family, etas, "response", self.part).values():
            slopes = zip(matrices, target.gradients(), strict=True)
            values.append(weights @ target.value)
            gradients.append(np.hstack([transposed(x, weights * s) for x, s in slopes]))
            limits.append([np.count_nonzero(target.eta == end) for end in (np.inf, -np.inf)])
        return Average(np.array(values), np.array(gradients), np.array(limits, np.float64))

    def with_column(self, name: str, column: Column, weights: Floats) -> Average:
        return self.at(*self.replay(name, column), weights)

    def replay(self, name: str, column: Column) -> tuple[list[Predictor], list[Floats]]:
        rows, model = self.data.rows, self.fit.model
        table, predictors = _Changed(rows.table, name, column), list(rows.predictors)
        for k, spec in enumerate(model.specs):
            if not isinstance(spec, Spec):
                continue
            offset = predictors[k].offset
            if k and rows.predictors[k].matrix is rows.predictors[0].matrix:
                predictors[k] = Predictor(predictors[0].matrix, offset)
                continue
            matrix, changed, _ = spec.replay(table)
            if name in column_names(spec.offsets):  # what came as offset= stays
                offset = offset + (changed - spec.replay(rows.table)[1])  # type: ignore[operator]
            predictors[k] = Predictor(matrix, offset)
        return predictors, linear_predictors(self.fit.estimate, self.data.family, predictors)
