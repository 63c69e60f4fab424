"""The cells of a reference grid that can occur, and their weights in a mean.

Factors are crossed, unless one is nested in another, as drugs are in the routes by which they are
given. A mean is then taken over the routes, and within each route over its own drugs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats, Indices
from glmfast.errors import DataError
from glmfast.results.typical import Typical

_MOST_CELLS = 2_000_000


@dataclass(frozen=True, slots=True)
class Cells:
    """`codes` has, for each column, the position of each cell's value among the grid's."""

    codes: dict[str, Indices]
    weights: Floats

    @staticmethod
    def of(name: str, size: int) -> Cells:
        return Cells({name: np.arange(size)}, np.ones(size))

    def numbers(self, sizes: Mapping[str, int]) -> Indices:
        """Each cell's place in the crossing of some of its columns, the last varying fastest."""
        numbers = np.zeros(len(self.weights), np.intp)
        for name, size in sizes.items():
            numbers = numbers * size + self.codes[name]
        return numbers

    def shares(self, numbers: Indices) -> Floats:
        """Each cell's weight in the mean of the cells with its number."""
        return self.weights / np.bincount(numbers, self.weights)[numbers]

    def averaging(self, sizes: Mapping[str, int]) -> Any:
        """The matrix that gives a mean for each cell of those columns that can occur."""
        numbers, shape = self.numbers(sizes), (math.prod(sizes.values()), len(self.weights))
        return sparse.csr_array((self.shares(numbers), (numbers, np.arange(shape[1]))), shape)


def cross(axes: Sequence[Cells]) -> Cells:
    """The last varies fastest."""
    sizes = [len(axis.weights) for axis in axes]
    _check_size(math.prod(sizes), [name for axis in axes for name in axis.codes])
    places = np.indices(sizes).reshape(len(sizes), math.prod(sizes))
    codes, weights = dict[str, Indices](), np.ones(math.prod(sizes))
    for axis, own in zip(axes, places, strict=True):
        codes |= {name: values[own] for name, values in axis.codes.items()}
        weights *= axis.weights[own]
    return Cells(codes, weights)


def find_nests(columns: Sequence[Typical], values: Mapping[str, Sequence[Any]]) -> list[Cells]:
    """For each set of factors that nesting ties together, the cells that occur among `values`."""
    by_name, frames = {column.name: column for column in columns}, list[pd.DataFrame]()
    for inner in columns:
        for name, parents in inner.within:
            own, outer = (_positions(c, values[c.name]) for c in (inner, by_name[name]))
            if own is None or outer is None:
                continue
            frame = pd.DataFrame({name: outer[list(parents)], inner.name: own})
            frame = frame[(frame >= 0).all(axis=1)]
            tied = [other for other in frames if frame.columns.isin(other.columns).any()]
            frames = [other for other in frames if not any(other is one for one in tied)]
            for other in tied:
                shared = [key for key in frame if key in other]
                sizes = [part.groupby(shared).size() for part in (frame, other)]
                _check_size(sizes[0].mul(sizes[1]).sum(), [*frame, *other])
                frame = frame.merge(other)
            frames.append(frame)
    return [_weigh(frame, by_name) for frame in frames]


def _positions(column: Typical, values: Sequence[Any]) -> Indices | None:
    """Of each level among the values, or -1; None unless the values are distinct levels."""
    places = {value: k for k, value in enumerate(values)}
    positions = np.array([places.get(level, -1) for level in column.levels], np.intp)
    return positions if np.count_nonzero(positions >= 0) == len(values) else None


def _weigh(frame: pd.DataFrame, columns: Mapping[str, Typical]) -> Cells:
    """The levels of each factor count alike within a cell of the coarser ones."""
    names = sorted(map(str, frame), key=lambda name: len(columns[name].levels))
    if frame.empty:
        raise DataError(f"the chosen values of {', '.join(names)} never occur together")
    weights = np.ones(len(frame))
    for k in range(1, len(names)):
        weights /= frame.groupby(names[:k])[names[k]].transform("nunique").to_numpy()
    return Cells({name: frame[name].to_numpy() for name in names}, weights)


def _check_size(size: float, names: Sequence[Any]) -> None:
    if size > _MOST_CELLS:
        raise DataError(
            f"the grid of {', '.join(dict.fromkeys(names))} has {size:,.0f} cells, and the limit "
            f"is {_MOST_CELLS:,}; hold some of them at a few values with at="
        )
