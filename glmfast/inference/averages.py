"""Averages of predictions over the training rows, with some of their values changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.data import Column, Table
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.inference.grid import column_names
from glmfast.inference.products import transposed
from glmfast.inference.targets import delta_parts, find_targets
from glmfast.inference.training import Training
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord

_N_NODES = 24  # on a stretch of 2 in eta, enough for nine digits under the Cauchy link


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
            limits.append([(target.eta == np.inf).sum(), (target.eta == -np.inf).sum()])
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


def by_shift(
    averager: Averager, predictor: Predictor, eta: Floats
) -> Callable[[float, Floats], Average]:
    """The average of a model with one part, after the same change to every row of X.

    It is a smooth function of the shift in eta, so a few passes over the rows serve thousands of
    shifts by interpolation. The link must be the identity or have no unit.
    """
    from scipy.interpolate import BarycentricInterpolator

    link, shares = averager.data.family.link, averager.shares
    width = float(np.ptp(eta) or 1) * 1e3 if link == "identity" else 2.0
    nodes = (1 - np.cos(np.linspace(0, np.pi, 2 if link == "identity" else _N_NODES))) / 2

    def exact(shift: float) -> Floats:
        slopes = shares * link.derivative(eta + shift)
        mean = shares @ link.inverse(eta + shift)
        return np.hstack([mean, slopes.sum(), transposed(predictor.matrix, slopes)])

    @cache
    def stretch(k: int) -> Any:
        return BarycentricInterpolator(nodes, [exact((k + node) * width) for node in nodes])

    def average(shift: float, change: Floats) -> Average:
        if not np.isfinite(shift):
            return Average(link.inverse([shift]), np.zeros((1, len(change))), np.ones((1, 2)))
        k, position = divmod(shift / width, 1)
        sums = stretch(int(k))(position)
        return Average(sums[:1], (sums[2:] + sums[1] * change)[None], np.zeros((1, 2)))

    return average
