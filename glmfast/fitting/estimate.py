"""The outcome of a fit, as numbers that need no training rows."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Indices, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiply
from glmfast.fitting.recession import Recession

# Stands for the size of a column of zeros, in which any other value must show, whatever its unit.
EMPTY_SIZE = 1e-100


@lru_cache(maxsize=16)  # a new generator costs a tenth of a small fit
def generic_shares(count: int) -> Floats:
    """Numbers from 1 to 2, always the same, of which no simple combination cancels."""
    shares = np.random.default_rng(0).uniform(1, 2, count)
    shares.flags.writeable = False
    return shares


def whole_root(root: Floats, own: Floats) -> Floats:
    """A root of root @ root.T + diag(own), with a column for each level of a large factor."""
    columns = np.flatnonzero(own)
    of_factor = np.zeros((len(own), len(columns)))
    of_factor[columns, np.arange(len(columns))] = np.sqrt(own[columns])
    return np.hstack([root, of_factor])


def cancellation(matrix: ModelMatrix, vector: Floats, floor: float = 1e-300) -> Floats:
    """Each row's product with the vector, over the size of its terms plus the floor."""
    if not matrix.n_rows:
        return np.zeros(0)
    return abs(multiply(matrix, vector)) / (multiply(matrix.absolute(), abs(vector)) + floor)


@dataclass(frozen=True, slots=True)
class Aliasing:
    """`probe` is a generic combination of columns that vanished on every training row.

    A row on which it does not vanish has no estimable prediction.
    """

    columns: Mask
    probe: Floats
    skips_zeros: bool = False  # a hurdle's count part was fitted to the positive rows alone


@dataclass(frozen=True, slots=True)
class Limit:
    """The likelihood approaches its supremum as the coefficients go along `direction`.

    `values` has 0 for a coefficient with a finite estimate, else its infinity, or NaN where the
    sign is open. `probe` is a generic combination that vanishes on the rows that stay finite,
    to within the share `noise` of the size of its terms. `recession` has all such directions;
    without it, the one decides where a row goes.

    Where both parts of a zero-inflated model make some zeros certain, either would do. `alone`
    then has the directions in which a part need not, and they decide that part's own limits.
    """

    values: Floats
    direction: Floats
    probe: Floats
    noise: float
    n_rows: int
    empties_zero_part: float = 0.0  # the share of rows in which structural zeros die out
    recession: Recession | None = None
    alone: Recession | None = None
    has_idle_forms: bool = False  # then a training row's own predictors can be open

    def moved(self, positions: Indices, length: int) -> Limit:
        """With each coefficient at a new position, or left out if that is negative."""
        vectors, kept = np.zeros((3, length)), positions >= 0
        vectors[:, positions[kept]] = self.values[kept], self.direction[kept], self.probe[kept]
        values, direction, probe = vectors
        return replace(
            self,
            values=values,
            direction=direction,
            probe=probe,
            recession=self.recession and self.recession.moved(positions),
            alone=self.alone and self.alone.moved(positions),
        )

    def leaves_open(self, matrix: ModelMatrix) -> Mask:
        """The rows whose eta the finite part does not determine."""
        return cancellation(matrix, self.probe, 1) > self.noise


@dataclass(slots=True)
class Estimate:
    """`beta` is always finite, and 0 where aliased.

    The inverse information is `root @ root.T + diag(own)`. That form keeps the digits of
    variances of combinations, and is small for a factor with very many levels.
    """

    beta: Floats
    root: Floats
    own: Floats
    deviance: float
    pearson: float
    n_iterations: int
    bound_margin: float | None = None  # on a boundary, how far rounding leaves eta from its bound
    aliasing: Aliasing | None = None
    limit: Limit | None = None
    remainder: float = 0.0  # of minus twice a joint log-likelihood, beside the deviance

    @property
    def on_boundary(self) -> bool:
        return self.bound_margin is not None

    @property
    def rank(self) -> int:
        return len(self.beta) - (int(self.aliasing.columns.sum()) if self.aliasing else 0)

    def of_training_rows(self) -> Estimate:
        """Those that a part was fitted to are estimable, and all directions agree on them."""
        aliasing, limit = self.aliasing, self.limit
        if limit and not limit.has_idle_forms:
            limit = replace(limit, recession=None)
        return replace(
            self, aliasing=aliasing if aliasing and aliasing.skips_zeros else None, limit=limit
        )

    def of_columns(self, columns: slice) -> Estimate:
        """The same fit, for one predictor's coefficients alone."""
        aliasing, limit = self.aliasing, self.limit
        if limit:
            positions, width = np.full(len(self.beta), -1), len(self.beta[columns])
            positions[columns] = np.arange(width)
            limit = limit.moved(positions, width)
        return replace(
            self,
            beta=self.beta[columns],
            root=self.root[columns],
            own=self.own[columns],
            aliasing=aliasing
            and replace(aliasing, columns=aliasing.columns[columns], probe=aliasing.probe[columns]),
            limit=limit,
        )

    def in_basis(self, basis: Any) -> Estimate:
        """For columns X, given this estimate for the columns X @ basis.

        Only a factor's own columns have an `own` variance, and a basis never mixes those.
        """
        own = basis.multiply(basis) @ self.own if self.own.any() else np.zeros(basis.shape[0])
        return replace(self, beta=basis @ self.beta, root=basis @ self.root, own=own)

    def with_aliased(self, aliasing: Aliasing) -> Estimate:
        """For all columns, given this estimate for those that are not aliased."""

        def spread(values: Array) -> Floats:
            result = np.zeros((len(aliasing.columns), *values.shape[1:]))
            result[~aliasing.columns] = values
            return result

        kept = np.flatnonzero(~aliasing.columns)
        limit = self.limit and self.limit.moved(kept, len(aliasing.columns))
        if more := self.aliasing:  # a dependence at the edge of rounding can show late
            columns = aliasing.columns | (spread(more.columns) != 0)
            aliasing_of_all = Aliasing(columns, aliasing.probe + spread(more.probe))
        else:
            aliasing_of_all = aliasing
        return replace(
            self,
            beta=spread(self.beta),
            root=spread(self.root),
            own=spread(self.own),
            aliasing=aliasing_of_all,
            limit=limit,
        )
