"""A few sparse vectors, without the cost of SciPy's arrays, which exceeds that of a small fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Indices

Entries = tuple[Indices, Floats]  # the places and values of a vector that are not zero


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
        from scipy import sparse

        rows, values = zip((self.units, np.ones(len(self.units))), *self.others, strict=True)
        starts = np.concatenate([np.arange(len(self.units)), np.cumsum([*map(len, rows)])])
        entries = np.concatenate(values), np.concatenate(rows), starts
        return sparse.csc_array(entries, (self.length, len(self)))


def entries_of(vector: Floats) -> Entries:
    rows = np.flatnonzero(vector)
    return rows, vector[rows]
