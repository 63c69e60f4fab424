"""Where a theta's likelihood is computed, and where it is interpolated."""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from glmfast.arrays import Floats

_STENCIL = 6


class Grid(NamedTuple):
    """`n_parts` points in each unit of x = log(1 + scale / theta), and a knot at one in `every`.

    With the largest count as the scale, the log-likelihood is smooth in x right down to 0.
    """

    n_parts: int
    every: int

    @classmethod
    def for_rows(cls, nobs: float) -> Self:
        """A point for each standard error of x, and an error of interpolation well below that."""
        n_parts = int(np.clip(math.sqrt(nobs / 3), 8, 64))
        return cls(n_parts, round(n_parts * np.clip((200 / nobs) ** (1 / _STENCIL), 0.25, 1)))

    @property
    def gap(self) -> float:
        return self.every / self.n_parts

    def count_knots(self, most: float) -> int:
        """Enough to pass scale / theta = `most`."""
        return max(_STENCIL, 1 + math.ceil(math.log1p(min(most, 1e30)) / self.gap))

    def interpolate(self, curves: Floats) -> Floats:
        """From a row of values at the knots to a row at every point."""
        logs: Floats = curves @ _interpolation(self, curves.shape[1])
        return logs

    def peaks(self, logs: Floats) -> Floats:
        """The scale / theta at which each interpolated row is highest."""
        peaks: Floats = np.expm1(logs.argmax(axis=1) / self.n_parts)
        return peaks


@lru_cache(maxsize=32)
def _interpolation(grid: Grid, n_knots: int) -> Floats:
    """By the nearest six knots. It is exact for a x + b exp(-x), a variance's log-likelihood."""

    def basis(places: Floats) -> Floats:
        return np.vstack([np.vander(places, _STENCIL - 1).T, np.exp(-grid.gap * places)])

    points = np.arange((n_knots - 1) * grid.every + 1)
    firsts = np.clip(points // grid.every - 2, 0, n_knots - _STENCIL)
    shares = np.linalg.solve(basis(np.arange(float(_STENCIL))), basis(points / grid.every - firsts))
    matrix = np.zeros((n_knots, len(points)))
    matrix[firsts + np.arange(_STENCIL)[:, None], points] = shares
    return matrix
