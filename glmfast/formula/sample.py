"""Statistics of a column, in which frequency weights count as repeated rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Floats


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

    def spread(self, centre: float) -> float:
        """The root mean square about `centre`, on one degree of freedom less than the size."""
        return float(np.sqrt(np.divide(self.total((self.values - centre) ** 2), self.size - 1)))

    def range(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    def quantiles(self, probabilities: Floats) -> Floats:
        """Interpolate linearly between order statistics, as R and NumPy do by default."""
        rank = max(self.size - 1, 0) * probabilities
        below = np.floor(rank)
        if self.frequencies is None:
            values, rows = np.sort(self.values), np.array([below, below + 1], np.intp)
        else:
            order = np.argsort(self.values)
            values = self.values[order]
            rows = np.cumsum(self.frequencies[order]).searchsorted([below, below + 1], "right")
        lower, upper = values.take(rows, mode="clip")
        return np.asarray(lower + (rank - below) * (upper - lower))

    def has_distinct(self, count: int) -> bool:
        """Whether at least `count` values differ. The first few rows usually settle it."""
        return len(set(self.values[:64].tolist())) >= count or len(np.unique(self.values)) >= count

    def within(self, low: float, high: float) -> Sample | None:
        """The values in a closed interval, if there are any."""
        inside = (self.values >= low) & (self.values <= high)
        frequencies = None if self.frequencies is None else self.frequencies[inside]
        return Sample(self.values[inside], frequencies) if inside.any() else None
