"""Limits of models with several predictors.

A row's likelihood depends on a few linear forms in the coefficients: the count and the zero
predictor, or the log odds of its class against each other one. Stacked, they make one matrix, in
which separation is what it is for a single predictor. Arrays of `sides` have a row for each form
and a column for each row of data, with 1 or -1 where the form goes to that infinity, else 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import spsolve

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import ModelMatrix, Sparse
from glmfast.families import Hurdle, Multinomial, ZeroInflated
from glmfast.fitting.estimate import Limit
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis, later_columns
from glmfast.fitting.separation import describe_limit, separate

_FAR = 250.0  # stands for infinity, while the square of its exponential is still finite


@dataclass(frozen=True, slots=True)
class Face:
    """Some forms at their limit. The others determine the `kept` coefficients, given the rest."""

    sides: Floats
    kept: Mask
    null: Any = None
    limit: Limit | None = None

    def finite_part(self, beta: Floats) -> Floats:
        """Coefficients with the same finite forms, and 0 where not kept."""
        drift = np.atleast_1d(spsolve(self.null[~self.kept], beta[~self.kept]))
        return np.where(self.kept, beta - self.null @ drift, 0)


@dataclass(frozen=True)
class Forms:
    """This base has none, and suits a likelihood that has no limits."""

    problem: Problem

    @cached_property
    def rising(self) -> Floats:
        """The side towards which the row's likelihood rises, whatever its other forms are."""
        return np.zeros((0, len(self.problem.y)))

    def stack(self) -> Any:
        """Each form's coefficients, as a sparse matrix with the rows of `sides` end to end."""
        raise NotImplementedError

    def values(self, etas: Floats) -> Floats:
        return etas[: len(self.rising)]

    def idle(self, sides: Floats) -> Mask:
        """The forms that no longer affect their row."""
        return np.zeros(sides.shape, np.bool_)

    def pinned(self, etas: Floats, sides: Floats) -> Floats:
        """The predictors with these forms at their limit."""
        return etas

    def are_far(self, etas: Floats, face: Face) -> bool:
        return bool(((face.sides * self.values(etas))[face.sides != 0] > _FAR / 2).all())

    def suspects(self, etas: Floats, has_converged: bool) -> Iterator[Floats]:
        """Sides worth a look. Rounding can end a drift and pass for convergence."""
        yield self.rising * (self.rising * self.values(etas) > (20 if has_converged else 3))
        if not has_converged:
            yield self.rising

    def interior(self, n_coefficients: int) -> Face:
        return Face(np.zeros_like(self.rising), np.ones(n_coefficients, np.bool_))

    def find_face(self, known: Face, suspects: Floats, etas: Floats) -> Face | None:
        """A face on which more forms are at their limit, if the suspects lead to one."""
        sides, active = np.where(known.sides, known.sides, suspects), ~self.idle(known.sides)
        if np.count_nonzero(sides[active]) == np.count_nonzero(known.sides):
            return None
        pool, matrix = self.problem.settings.pool, self._rows(active)
        columns = ~later_columns(find_basis(matrix, pool)) if known.limit else known.kept
        guess = self._guess(sides, etas)[active]
        found = separate(matrix.select(columns), sides[active], sides[active] != 0, guess, pool)
        if not found or found.limit.n_rows <= np.count_nonzero(known.sides):
            return None
        sides[~active] = 0
        sides[active] *= found.rows
        finite = self._rows(~self.idle(sides) & (sides == 0))
        basis = find_basis(finite, pool)
        values, direction = np.zeros((2, len(columns)))
        values[columns], direction[columns] = found.limit.values, found.limit.direction
        values[(values == 0) & (abs(basis.null).sum(axis=1) > 0)] = np.nan
        limit = describe_limit(basis, finite, values, direction, int(sides.any(axis=0).sum()))
        if isinstance(self.problem.family, ZeroInflated):
            limit = replace(limit, empties_zero_part=float(np.mean(sides[1] < 0)))
        return Face(sides, ~later_columns(basis), basis.null, limit)

    def _guess(self, sides: Floats, etas: Floats) -> Floats:
        """What the forms may look like along a separating direction."""
        return self.values(etas)

    @cached_property
    def _stacked(self) -> Any:
        return sparse.csr_array(self.stack()).sorted_indices()

    def _rows(self, flags: Mask) -> ModelMatrix:
        rows = self._stacked[np.flatnonzero(flags)]
        return ModelMatrix(rows.shape[0], rows.shape[1], False, (Sparse(rows, 0),))


class _HurdleForms(Forms):
    """The predictors themselves. Log theta, if there is one, always stays finite."""

    @cached_property
    def rising(self) -> Floats:
        y = self.problem.y
        return self._of_parts(np.where(y == 1, -1, 0), np.where(y > 0, 1, -1))

    def stack(self) -> Any:
        return sparse.block_diag([part.matrix.to_sparse() for part in self.problem.predictors])

    def idle(self, sides: Floats) -> Mask:
        return np.asarray(self._of_parts(self.problem.y == 0, 0) != 0)

    def pinned(self, etas: Floats, sides: Floats) -> Floats:
        """A logit can go much further out than a log, so that no step brings it back."""
        sides = np.where(self.idle(sides), self._of_parts(-1, 1), sides)
        return np.where(sides, _FAR * sides * self._of_parts(1, 1000), etas)

    def _of_parts(self, count: ArrayLike, zero: ArrayLike) -> Floats:
        table = np.zeros((len(self.problem.predictors), len(self.problem.y)))
        table[0], table[1] = count, zero
        return table


class _InflatedForms(_HurdleForms):
    @cached_property
    def rising(self) -> Floats:
        is_zero = self.problem.y == 0
        return self._of_parts(np.where(is_zero, -1, 0), np.where(is_zero, 1, -1))

    def idle(self, sides: Floats) -> Mask:
        """Either part alone can make a zero certain."""
        return np.asarray((self._of_parts(sides[1] > 0, sides[0] < 0) != 0) & (sides == 0))

    def suspects(self, etas: Floats, has_converged: bool) -> Iterator[Floats]:
        """One part may give up a zero to the other, if that serves other rows."""
        if not has_converged:  # all at once, as only one part of a certain zero need drift
            yield self.rising
        sides = self._of_parts(*np.sign(etas[:2]))
        sides *= (sides == self.rising) | (self.problem.y == 0)
        for distance in (20,) if has_converged else (6, 20):
            yield sides * (abs(etas) > distance)

    def _guess(self, sides: Floats, etas: Floats) -> Floats:
        """A level direction, where there is one, keeps new rows free of excess zeros too."""
        return sides


class _ClassForms(Forms):
    """The form of a row's own class is zero, and idle."""

    @cached_property
    def _own(self) -> Mask:
        return np.asarray(np.arange(len(self.problem.predictors) + 1)[:, None] == self.problem.y)

    @cached_property
    def rising(self) -> Floats:
        return np.where(self._own, 0, 1.0)

    def stack(self) -> Any:
        own = self._own.astype(np.float64)
        parts = [(a, part.matrix.to_sparse()) for a, part in enumerate(self.problem.predictors, 1)]
        return sparse.block_array(
            [
                [
                    sparse.diags_array(own[a] - (a == k), format="csr") @ matrix
                    for a, matrix in parts
                ]
                for k in range(len(own))
            ],
            format="csr",
        )

    def values(self, etas: Floats) -> Floats:
        logits = np.insert(etas, 0, 0, axis=0)
        return np.asarray((logits * self._own).sum(axis=0) - logits)

    def idle(self, sides: Floats) -> Mask:
        return self._own

    def pinned(self, etas: Floats, sides: Floats) -> Floats:
        values = np.where(sides, _FAR, self.values(etas))
        return np.asarray(values[0] - values[1:])


def forms_of(problem: Problem) -> Forms:
    kinds: dict[type, type[Forms]] = {
        Hurdle: _HurdleForms,
        ZeroInflated: _InflatedForms,
        Multinomial: _ClassForms,
    }
    return kinds.get(type(problem.family), Forms)(problem)
