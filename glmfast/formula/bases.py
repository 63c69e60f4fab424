"""Polynomial and spline bases: what is learnt from a sample, and the columns that it gives."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline, CubicSpline

from glmfast.arrays import Array, Floats
from glmfast.formula.sample import Sample


@dataclass(frozen=True, slots=True)
class Powers:
    """x, x^2, ..., x^width."""

    width: int

    def evaluate(self, x: Floats) -> Floats:
        return np.array([x**power for power in range(1, self.width + 1)]).T


@dataclass(frozen=True, slots=True)
class Polynomials:
    """Polynomials that are orthonormal over a sample, by their three-term recurrence.

    With z = x - centre and q[0] = 1 / norms[0],
    norms[k + 1] q[k + 1] = (z - shifts[k]) q[k] - norms[k] q[k - 1].
    """

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.shifts)

    @classmethod
    def learn(cls, sample: Sample, degree: int) -> Polynomials:
        centre = sample.mean()
        z = sample.values - centre
        shifts, norms = [], [math.sqrt(sample.size)]
        previous: Floats | float = 0.0
        current: Floats | float = 1 / norms[0]
        for _ in range(degree):
            shifts.append(sample.total(z * current * current))
            following = (z - shifts[-1]) * current - norms[-1] * previous
            norms.append(math.sqrt(sample.total(following * following)))
            previous, current = current, following / norms[-1]
        return cls(centre, tuple(shifts), tuple(map(float, norms)))

    def evaluate(self, x: Floats) -> Floats:
        z = x - self.centre
        columns = np.empty((self.width, len(x)))
        previous: Any = 0.0
        current: Any = 1 / self.norms[0]
        for k, shift in enumerate(self.shifts):
            following = (z - shift) * current - self.norms[k] * previous
            previous, current = current, np.divide(following, self.norms[k + 1], out=columns[k])
        return columns.T


@dataclass(frozen=True, slots=True)
class Splines:
    """B-splines, without the first unless `intercept`.

    Beyond the boundary a natural spline is a line, and any other continues its outermost piece.
    """

    boundary: tuple[float, float]
    knots: tuple[float, ...]
    degree: int
    intercept: bool
    natural: bool

    @property
    def width(self) -> int:
        return len(self.knots) + self.degree + self.intercept - 2 * self.natural

    def evaluate(self, x: Floats) -> Floats:
        low, high = self.boundary
        order = self.degree + 1
        knots = np.array((low,) * order + self.knots + (high,) * order)
        weights = np.eye(len(knots) - order)[:, 0 if self.intercept else 1 :].copy()
        splines = BSpline.construct_fast(knots, weights, self.degree)
        if not self.natural:
            return np.asarray(splines(x))
        # Keep the combinations with no curvature at either end. Householder's basis of that
        # null space gives the same coefficients as R.
        rotation = np.linalg.qr(splines(self.boundary, 2).T, mode="complete").Q
        splines = BSpline.construct_fast(knots, weights @ rotation[:, 2:], self.degree)
        inside = x.clip(low, high)
        columns: Floats = splines(inside)
        beyond = (x != inside).nonzero()[0]
        if len(beyond):
            columns[beyond] += (x - inside)[beyond, None] * splines(inside[beyond], 1)
        return columns


@dataclass(frozen=True, slots=True)
class Cardinal:
    """Natural or cyclic cubic splines, each 1 at its own knot and 0 at the others.

    Given the columns' `means`, only the combinations whose mean is zero are kept.
    """

    knots: tuple[float, ...]
    cyclic: bool
    means: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self.knots) - self.cyclic - bool(self.means)

    def evaluate(self, x: Floats) -> Floats:
        heights = np.eye(len(self.knots) - self.cyclic)
        if self.means:
            heights = np.linalg.qr(np.array(self.means)[:, None], mode="complete").Q[:, 1:]
        if self.cyclic:
            return np.asarray(CubicSpline(self.knots, [*heights, heights[0]], 0, "periodic")(x))
        splines = CubicSpline(self.knots, heights, 0, "natural")
        inside = x.clip(self.knots[0], self.knots[-1])
        return np.asarray(splines(inside) + (x - inside)[:, None] * splines(inside, 1))


@dataclass(frozen=True, slots=True)
class Products:
    """Of polynomials in each column of x, up to the total degree that each of them has."""

    bases: tuple[Powers | Polynomials, ...]

    @property
    def degrees(self) -> list[tuple[int, ...]]:
        """In each variable, for each product, the first varying fastest."""
        most = self.bases[0].width
        rows: list[tuple[int, ...]] = [()]
        for _ in self.bases:
            rows = [(*row, k) for k in range(most + 1) for row in rows if sum(row) + k <= most]
        return rows[1:]

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(".".join(map(str, row)) for row in self.degrees)

    def evaluate(self, x: Floats) -> Floats:
        tables = [basis.evaluate(column) for basis, column in zip(self.bases, x.T, strict=True)]
        columns = [
            math.prod(table[:, k - 1] for table, k in zip(tables, row, strict=True) if k)
            for row in self.degrees
        ]
        return np.array(columns).T


@dataclass(frozen=True, slots=True)
class Stacked:
    """The columns of x as they are."""

    tags: tuple[str, ...]

    def evaluate(self, x: Floats) -> Floats:
        return x


# A `type` alias could not go to isinstance.
Basis = Powers | Polynomials | Splines | Cardinal | Products | Stacked

_MIN_ROWS_TO_TABULATE = 2048


def expand(basis: Basis, x: Array) -> Floats:
    """The basis at each x. Integers such as ages repeat, so each is evaluated once."""
    if x.dtype.kind == "i" and len(x) >= _MIN_ROWS_TO_TABULATE:
        low, high = int(x.min()), int(x.max())
        if 4 * (high - low) < len(x):
            table = basis.evaluate(low + np.arange(high - low + 1, dtype=np.float64))
            return table.take(np.subtract(x, low, dtype=np.intp), axis=0)
    return basis.evaluate(x.astype(np.float64, copy=False))
