"""A few sparse vectors, without the cost of SciPy's arrays, which exceeds that of a small fit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy import sparse

from glmfast.arrays import Floats, Indices

type Entries = tuple[Indices, Floats]  # the places and values of a vector that are not zero


@dataclass(frozen=True)
class SparseVectors:
    """The columns of a matrix: unit vectors, then others."""

    length: int
    units: Indices
    others: list[Entries]

    def __len__(self) -> int:
        return len(self.units) + len(self.others)

    def __matmul__(self, shares: Floats) -> Floats:
        result = np.zeros(self.length)
        result[self.units] = shares[: len(self.units)]
        for (rows, values), share in zip(self.others, shares[len(self.units) :], strict=True):
            result[rows] += share * values
        return result

    @cached_property
    def csc(self) -> Any:
        return stack_diagonally([self], np.arange(self.length), self.length)


def stack_diagonally(parts: list[SparseVectors], places: Indices, length: int) -> Any:
    """A CSC array with the parts along its diagonal, and their rows spread over `places`."""
    rows, values, counts, first = [], [], [[0]], 0
    for part in parts:
        rows += [part.units + first, *(own + first for own, _ in part.others)]
        values += [np.ones(len(part.units)), *(own for _, own in part.others)]
        counts += [[1] * len(part.units), [len(own) for own, _ in part.others]]
        first += part.length
    starts = np.cumsum([*chain(*counts)])
    entries = np.concatenate(values), places[np.concatenate(rows)], starts
    return sparse.csc_array(entries, (length, len(starts) - 1))


def entries_of(vector: Floats) -> Entries:
    rows = np.flatnonzero(vector)
    return rows, vector[rows]
