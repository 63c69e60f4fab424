"""Limits of models with several predictors.

A row's likelihood depends on a few linear forms in the coefficients: the count and the zero
predictor, or the log odds of its class against each other one. Stacked, they make one matrix, in
which separation is what it is for a single predictor. Arrays of `sides` have a row for each form
and a column for each row of data, with 1 or -1 where the form goes to that infinity, else 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import spsolve

from glmfast.arrays import Floats, Indices, Mask, spans
from glmfast.design.blocks import Entries, ModelMatrix, Sparse, join_entries
from glmfast.families import Hurdle, Multinomial, ZeroInflated
from glmfast.fitting.aliasing import generic_combination, later_columns
from glmfast.fitting.estimate import Limit
from glmfast.fitting.part_limits import find_recession, with_recessions, without_part
from glmfast.fitting.parts import find_etas
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.rank import find_basis
from glmfast.fitting.recession import Recession
from glmfast.fitting.separation import describe_limit, separate

_FAR = 250.0  # stands for infinity, while the square of its exponential is still finite
_SAMPLE_ROWS = 2_000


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
        return np.asarray(np.where(self.kept, beta - self.null @ drift, 0))


@dataclass(frozen=True)
class Forms:
    """This base has none, and suits a likelihood that has no limits."""

    problem: Problem

    @cached_property
    def rising(self) -> Floats:
        """The side towards which the row's likelihood rises, whatever its other forms are."""
        return np.zeros((0, len(self.problem.y)))

    def shares(self, forms: Indices, rows: Indices) -> Floats:
        """The multiple of each predictor, as a row, in each of these forms of these rows."""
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

    def drifted(self, etas: Floats, distance: float = 3) -> Floats:
        """The sides of forms that have gone far the way their row rises."""
        return self.rising * (self.rising * self.values(etas) > distance)

    def suspects(self, etas: Floats, has_converged: bool) -> Iterator[Floats]:
        """Sides worth a look. Rounding can end a drift and pass for convergence."""
        yield self.drifted(etas, 20 if has_converged else 3)
        if not has_converged:
            yield self.rising

    def interior(self) -> Face:
        return Face(np.zeros_like(self.rising), np.ones(self._widths.sum(), np.bool_))

    def find_face(self, known: Face, suspects: Floats, etas: Floats) -> Face | None:
        """A face on which more forms are at their limit, if the suspects lead to one."""
        sides, active = np.where(known.sides, known.sides, suspects), ~self.idle(known.sides)
        if np.count_nonzero(sides[active]) == np.count_nonzero(known.sides):
            return None
        shown = self._spanning(active & (sides == 0)) | (active & (sides != 0))
        pool, matrix = self.problem.settings.pool, self._rows(shown)
        columns = known.kept
        if known.limit:
            columns = ~later_columns(find_basis(matrix, pool))
            matrix = matrix.select(columns)
        guess = self._guess(sides, etas)[shown]
        found = separate(matrix, sides[shown], sides[shown] != 0, guess, pool)
        if not found or found.limit.n_rows <= np.count_nonzero(known.sides):
            return None
        sides[~active] = 0
        sides[shown] *= found.rows
        finite, basis = found.finite, found.basis
        if known.limit or (self.idle(sides) & active).any():
            finite = self._rows(self._spanning(~self.idle(sides) & (sides == 0)))
            basis = find_basis(finite, pool)
        values, direction = np.zeros((2, len(columns)))
        values[columns], direction[columns] = found.limit.values, found.limit.direction
        values[(values == 0) & (abs(basis.null).sum(axis=1) > 0)] = np.nan
        limit = describe_limit(basis, finite, values, direction, int(sides.any(axis=0).sum()))
        recession = found.limit.moved(np.flatnonzero(columns), len(columns)).recession
        limit = replace(limit, recession=recession, has_idle_forms=True)
        if isinstance(self.problem.family, ZeroInflated):
            limit = replace(limit, empties_zero_part=float(np.mean(sides[1] < 0)))
        return Face(sides, ~later_columns(basis), basis.null, limit)

    def final_limit(self, face: Face) -> Limit | None:
        """With all the directions that lead to the face on which a fit has ended."""
        return face.limit

    def _guess(self, sides: Floats, etas: Floats) -> Floats:
        """What the forms may look like along a separating direction."""
        return self.values(etas)

    def _rows(self, flags: Mask) -> ModelMatrix:
        forms, rows = np.nonzero(flags)
        parts: list[Entries] = []
        firsts = self._widths.cumsum() - self._widths
        for part, shares, first in zip(
            self.problem.predictors, self.shares(forms, rows), firsts, strict=True
        ):
            used = np.flatnonzero(shares)
            places, columns, values = part.matrix.take(rows[used]).entries()
            parts.append((used[places], columns + first, values * shares[used][places]))
        places, columns, values = join_entries(parts)
        shape = len(rows), int(self._widths.sum())
        stacked = sparse.csr_array((values, (places, columns)), shape)
        return ModelMatrix(*shape, False, (Sparse(stacked, 0),))

    def _spanning(self, flags: Mask) -> Mask:
        """Few of the flagged forms, on which no combination vanishes unless it does on all."""
        problem = self.problem
        every = len(problem.y) // (_SAMPLE_ROWS + 10 * self._widths.sum())
        if every < 3:
            return flags
        sample: Mask = flags & (np.arange(len(problem.y)) % every == 0)
        bare = problem.with_predictors([Predictor(part.matrix) for part in problem.predictors])
        while True:
            probe = generic_combination(find_basis(self._rows(sample), problem.settings.pool))
            left = abs(self.values(find_etas(bare, probe)))
            missed = flags & (left > 2 * left[sample].max(initial=1e-15))
            if not missed.any():
                return sample
            sample |= missed

    @cached_property
    def _widths(self) -> Indices:
        return np.array([part.matrix.n_columns for part in self.problem.predictors])


class _HurdleForms(Forms):
    """The predictors themselves. Log theta, if there is one, always stays finite."""

    @cached_property
    def rising(self) -> Floats:
        y = self.problem.y
        return self._of_parts(np.where(y == 1, -1, 0), np.where(y > 0, 1, -1))

    def shares(self, forms: Indices, rows: Indices) -> Floats:
        return np.asarray(np.arange(len(self.rising))[:, None] == forms, np.float64)

    def idle(self, sides: Floats) -> Mask:
        return np.asarray(self._of_parts(self.problem.y == 0, 0) != 0)

    def pinned(self, etas: Floats, sides: Floats) -> Floats:
        """A logit can go much further out than a log, so that no step brings it back."""
        sides = np.where(self.idle(sides), self._of_parts(-1, 1), sides)
        return np.where(sides, _FAR * sides * self._of_parts(1, 1000), etas)

    def final_limit(self, face: Face) -> Limit | None:
        if not (limit := face.limit):
            return None
        sides, pool, active = face.sides, self.problem.settings.pool, ~self.idle(face.sides)

        def recession_of(flags: Mask) -> Recession | None:
            shown = self._spanning(flags & (sides == 0)) | (flags & (sides != 0))
            return find_recession(self._rows(shown), sides[shown], pool)

        both = (sides[0] < 0) & (sides[1] > 0) & (self.problem.y == 0)
        is_looser = (self.idle(sides) != self.idle(0 * sides)).any()
        recession = recession_of(active) if is_looser else None
        alone = recession_of(active & (self._of_parts(both, both) == 0)) if both.any() else None
        limit = with_recessions(limit, recession or limit.recession, alone)
        for k, span in enumerate(spans(self._widths[:2])):
            if len(ends := np.unique(sides[k][active[k]])) == 1 and ends[0]:
                limit = without_part(limit, span, self.problem.predictors[k].matrix, ends[0], pool)
        return limit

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

    def drifted(self, etas: Floats, distance: float = 3) -> Floats:
        """The two parts share the way to a certain zero."""
        is_certain = (self.problem.y == 0) & (etas[1] - etas[0] > distance)
        return np.where(is_certain, self.rising, super().drifted(etas, distance))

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

    def shares(self, forms: Indices, rows: Indices) -> Floats:
        return np.asarray(
            1.0 * self._own[1:, rows] - (np.arange(1, len(self._own))[:, None] == forms)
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
