"""The columns of Y as counts, with their weights and offsets."""

import math
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Array, Floats, Indices
from glmfast.many.plan import Plan


@dataclass(frozen=True, slots=True)
class Counts:
    """Each field is a vector for all columns or a matrix. A gap is a count of 0 without weight.

    `weights` are the `precisions` times the frequencies.
    """

    y: Array
    weights: Floats | None
    precisions: Floats | None
    offset: Floats | None

    def spread(self, vector: Floats | None, default: float) -> Floats:
        values = default if vector is None else vector.reshape(len(self.y), -1)
        return np.broadcast_to(values, self.y.shape)

    def totals(self) -> Floats:
        totals: Floats = self.spread(self.weights, 1.0).sum(axis=0)
        return totals

    def means(self) -> Floats:
        sums = np.einsum("nk,nk->k", self.y, self.spread(self.weights, 1.0))
        means: Floats = sums / np.where(sums > 0, self.totals(), 1)
        return means

    def nobs(self) -> Floats:
        weights = self.spread(self.weights, 1.0)
        nobs: Floats = (weights / np.where(weights > 0, self.spread(self.precisions, 1.0), 1)).sum(
            0
        )
        return nobs

    def take(self, columns: Indices) -> Counts:
        weights, precisions, offset = (
            vector if vector is None or vector.ndim == 1 else vector[:, columns]
            for vector in (self.weights, self.precisions, self.offset)
        )
        return Counts(self.y[:, columns], weights, precisions, offset)


def read_counts(plan: Plan) -> Counts:
    """A column that `glm` will refuse becomes zeros."""
    given = Counts(*plan.vectors)
    y = given.y
    if np.all(plan.counts) and y.min() >= 0 and y.max() < math.inf:
        return given
    weights, offset = given.spread(given.weights, 1.0), given.spread(given.offset, 0.0)
    is_gap = np.isnan(y) | np.isnan(weights) | np.isnan(offset) | (weights == 0)
    is_kept = np.isfinite(y) & np.isfinite(weights) & np.isfinite(offset) & (y >= 0) & (weights > 0)
    is_kept &= (is_kept | is_gap).all(axis=0)
    y, weights, offset = (np.where(is_kept, vector, 0) for vector in (y, weights, offset))
    return Counts(y, weights, given.precisions, offset)
