"""All the directions along which a separated likelihood reaches its supremum: its recession cone.

A linear form of the coefficients has a limit only if they all take it to the same infinity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from glmfast.arrays import Floats, Indices
from glmfast.design.blocks import Entries, ModelMatrix
from glmfast.fitting.hull import Directions, Hull, fingerprints

_ROWS_AT_ONCE = 200_000
_CANCELLED = 3e-14  # of the size of its terms, as for the rows that were fitted


@dataclass(frozen=True, slots=True)
class Recession:
    """Each direction is a combination of vectors, whose `entries` go by coefficient and vector.

    `signs` has the sign of each vector's multiple, which is NaN if any will do. It is 0 for the
    vectors of `ties`, whose multiples together must make each row of a hull positive.
    """

    entries: Entries
    signs: Floats
    ties: tuple[tuple[Indices, Hull | Directions], ...] = ()

    @staticmethod
    def of_columns(signs: Floats) -> Recession:
        """Each coefficient with a sign runs off by itself."""
        own = np.flatnonzero(signs)
        return Recession((own, np.arange(len(own)), np.ones(len(own))), signs[own])

    @property
    def is_ray(self) -> bool:
        return len(self.signs) == 1 and not np.isnan(self.signs[0])

    def moved(self, positions: Indices) -> Recession:
        """With each coefficient at a new position, or left out if that is negative."""
        places, vectors, values = self.entries
        kept = positions[places] >= 0
        is_left = np.bincount(vectors[kept], minlength=len(self.signs)) > 0
        ties = tuple(tie for tie in self.ties if is_left[tie[0]].any())
        return Recession((positions[places[kept]], vectors[kept], values[kept]), self.signs, ties)

    def with_vector(self, vector: Floats, sign: float) -> Recession:
        (places, vectors, values), own = self.entries, np.flatnonzero(vector)
        vectors = np.append(vectors, np.full(len(own), len(self.signs)))
        entries = np.append(places, own), vectors, np.append(values, vector[own])
        return Recession(entries, np.append(self.signs, sign), self.ties)

    def widest_direction(self, sizes: Floats) -> Floats:
        """One well inside the cone, for columns of these sizes."""
        places, vectors, values = self.entries
        terms = np.bincount(vectors, abs(values) * sizes[places], len(self.signs))
        multiples = self.signs / terms
        for own, hull in self.ties:
            multiples[own] = hull.widest_direction()
        return np.bincount(places, values * multiples[vectors], len(sizes))

    def find_ends(self, matrix: ModelMatrix, noise: float) -> Floats:
        """For each row 0 if it stays, its infinity if all directions agree, else NaN.

        A product under the share `noise` of the size of its terms is zero.
        """
        places, vectors, values = self.entries
        is_used = np.bincount(places, minlength=matrix.n_columns) > 0
        shape = np.count_nonzero(is_used), len(self.signs)
        null = sparse.csr_array((values, (is_used.cumsum()[places] - 1, vectors)), shape)
        matrix, ends = matrix.select(is_used), np.zeros(matrix.n_rows)
        for first in range(0, len(ends), _ROWS_AT_ONCE):
            some = np.arange(first, min(first + _ROWS_AT_ONCE, len(ends)))
            rows = (matrix if len(some) == len(ends) else matrix.take(some)).to_sparse()
            moves, errors = rows @ null, abs(rows) @ abs(null) * max(noise, _CANCELLED)
            ends[some] = self._ends_of(sparse.csr_array(moves * (abs(moves) > errors)), errors)
        return ends

    def _ends_of(self, moves: Any, errors: Any) -> Floats:
        moves.eliminate_zeros()
        n_rows = moves.shape[0]
        pulls = np.sign(moves.data) * self.signs[moves.indices]
        rows = np.arange(n_rows).repeat(np.diff(moves.indptr))
        up, down = (np.bincount(rows, ~(side * pulls <= 0), n_rows) > 0 for side in (1, -1))
        if self.ties:
            is_moved = np.bincount(moves.indices, minlength=len(self.signs)) > 0
            moves, errors = moves.tocsc(), errors.tocsc()
        for vectors, hull in self.ties:
            if is_moved[vectors].any():
                rows = np.flatnonzero(np.bincount(moves[:, vectors].indices))
                forms, bounds = (part[:, vectors].tocsr()[rows] for part in (moves, errors))
                firsts, copies = _find_copies(forms)
                signs = hull.find_signs(forms[firsts].toarray(), bounds[firsts].toarray())[copies]
                up[rows] |= ~(signs < 0)
                down[rows] |= ~(signs > 0)
        return np.select([up & down, up, down], [np.nan, np.inf, -np.inf])


def _find_copies(forms: Any) -> tuple[Indices, Indices]:
    """The first of each set of equal rows, and each row's set."""
    _, firsts, sets = np.unique(fingerprints(forms), return_index=True, return_inverse=True)
    differs = np.diff((forms != forms[firsts[sets]]).indptr) > 0
    return np.unique(np.where(differs, np.arange(len(sets)), firsts[sets]), return_inverse=True)
