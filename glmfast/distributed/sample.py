"""Exact statistics of a column that lies in partitions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.distributed.partitions import Partitions
from glmfast.formula.sample import Sample

_SIGN = np.uint64(1 << 63)
_DIGITS = (11, 11, 11, 11, 10, 10)  # bits of an order statistic that each pass finds


@dataclass(frozen=True, slots=True)
class SpreadSample(Sample):
    """`values` and `frequencies` hold a delayed array for each partition, so arithmetic is lazy.

    Dask's own arrays would not do: its settings change how they are made and summed. Each of
    `partitions` reads as a Sample.
    """

    partitions: Partitions
    count: float
    ends: tuple[float, float]

    @property
    def size(self) -> float:
        return self.count

    def total(self, terms: Floats) -> float:
        parts = terms if self.frequencies is None else terms * self.frequencies
        return float(self.partitions.fold([part.sum() for part in parts], operator.add))

    def column_totals(self, function: Callable[[Floats], Floats]) -> Floats:
        return np.asarray(self.partitions.total(lambda sample: sample.column_totals(function)))

    def range(self) -> tuple[float, float]:
        return self.ends

    def order_statistics(self, ranks: Floats) -> Floats:
        """A radix selection: each pass counts the values under every choice of the next digit."""
        wanted = np.minimum(ranks, self.count - 1).ravel()
        found, n_open = np.zeros(len(wanted), np.uint64), 64
        for n_bits in _DIGITS if len(wanted) else ():
            n_open -= n_bits
            prefixes, which = np.unique(found, return_inverse=True)
            counts = self.partitions.total(partial(_count_below, prefixes, n_bits, n_open))
            digits = (counts[which] < wanted[:, None] + 0.5).sum(axis=1) - 1
            found |= digits.astype(np.uint64) << np.uint64(n_open)
        return np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64).reshape(ranks.shape)

    def has_distinct(self, count: int) -> bool:
        if count <= 2:
            return count < 2 or self.ends[0] < self.ends[1]
        least = self.partitions.reduce(
            lambda sample: np.unique(sample.values)[:count], lambda a, b: np.union1d(a, b)[:count]
        )
        return len(least) >= count

    def within(self, low: float, high: float) -> Sample | None:
        read = self.partitions.members[0].read
        return spread_sample(self.partitions.reading(lambda frame: read(frame).within(low, high)))


def spread_sample(partitions: Partitions) -> SpreadSample | None:
    """Of partitions that each read as a Sample, or as None if they have no value."""
    outlines = partitions.each(lambda s: s and (s.size, *s.range(), s.frequencies is not None))
    members = [part for part, found in zip(partitions.members, outlines, strict=True) if found]
    if not members:
        return None
    partitions = Partitions(tuple(members), partitions.passes)
    sizes, lows, highs, has_frequencies = zip(*filter(None, outlines), strict=True)

    def array(field: str) -> Any:
        return np.fromiter(partitions.delay(operator.attrgetter(field)), object)

    frequencies = array("frequencies") if has_frequencies[0] else None
    ends = (min(lows), max(highs))
    return SpreadSample(array("values"), frequencies, partitions, sum(sizes), ends)


def _count_below(prefixes: Array, n_bits: int, n_open: int, sample: Sample) -> Floats:
    bits = sample.values.view(np.uint64)
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN)  # these sort as the numbers do
    starts = prefixes[:, None] | np.arange(1 << n_bits, dtype=np.uint64) << np.uint64(n_open)
    if sample.frequencies is None:
        return np.asarray(np.sort(keys).searchsorted(starts), np.float64)
    order = np.argsort(keys)
    counts = np.append(0, sample.frequencies[order].cumsum())
    return np.asarray(counts[keys[order].searchsorted(starts)])
