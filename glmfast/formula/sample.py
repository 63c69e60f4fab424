"""Statistics of a column, in which frequency weights count as repeated rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Array, Floats


@dataclass(frozen=True, slots=True)
class Sample:
    """At least one finite value, each with a positive frequency or all counted once."""

    values: Floats
    frequencies: Floats | None

    @property
    def size(self) -> float:
        return len(self.values) if self.frequencies is None else float(self.frequencies.sum())

    def total(self, terms: Floats) -> float:
        return float((terms if self.frequencies is None else terms * self.frequencies).sum())

    def mean(self) -> float:
        return self.total(self.values) / self.size

    def column_totals(self, function: Callable[[Floats], Floats]) -> Floats:
        """Of a function that gives a row for each value."""
        rows = function(self.values)
        return np.asarray(rows.sum(axis=0) if self.frequencies is None else self.frequencies @ rows)

    def spread(self, centre: float, ddof: int = 1) -> float:
        """The root mean square about `centre`, on `ddof` degrees of freedom less than the size."""
        return float(np.sqrt(np.divide(self.total((self.values - centre) ** 2), self.size - ddof)))

    def range(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    def quantiles(self, probabilities: Floats) -> Floats:
        """Interpolate linearly between order statistics, as R and NumPy do by default."""
        rank = max(self.size - 1, 0) * probabilities
        below = np.floor(rank)
        lower, upper = self.order_statistics(np.array([below, below + 1]))
        return np.asarray(lower + (rank - below) * (upper - lower))

    def order_statistics(self, ranks: Floats) -> Floats:
        """The values at these ranks, counted from 0; past the end, the largest."""
        if self.frequencies is None:
            values, rows = np.sort(self.values), ranks.astype(np.intp)
        else:
            order = np.argsort(self.values)
            values = self.values[order]
            rows = np.cumsum(self.frequencies[order]).searchsorted(ranks, "right")
        return values.take(rows, mode="clip")

    def has_distinct(self, count: int) -> bool:
        """Whether at least `count` values differ. The first few rows usually settle it."""
        return len(set(self.values[:64].tolist())) >= count or len(np.unique(self.values)) >= count

    def within(self, low: float, high: float) -> Sample | None:
        """The values in a closed interval, if there are any."""
        inside = (self.values >= low) & (self.values <= high)
        frequencies = None if self.frequencies is None else self.frequencies[inside]
        return Sample(self.values[inside], frequencies) if inside.any() else None


def sample_of(x: Array, frequencies: Array | None) -> Sample | None:
    """The values of x that are not missing, if there are any."""
    values = x.astype(np.float64, copy=False)
    usable = np.isfinite(values)
    if frequencies is not None:
        frequencies = frequencies.astype(np.float64, copy=False)
        usable &= np.isfinite(frequencies) & (frequencies > 0)
    count = np.count_nonzero(usable)
    if not count:
        return None
    if count == len(values):
        return Sample(values, frequencies)
    return Sample(values[usable], None if frequencies is None else frequencies[usable])
