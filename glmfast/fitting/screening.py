"""A quick test of many points at once against a wide conic hull, which settles most of them.

Douglas and Rachford's method looks for multiples of some rows that are not negative and sum to
the point. Where there are none, its steps tend to a direction that parts the point from the rows.
"""

import numpy as np

from glmfast.arrays import Floats, Indices, Mask

_ROUNDS, _STEPS = 40, 8
_POINTS_AT_ONCE, _PRODUCTS_AT_ONCE = 256, 4_000_000


class Screen:
    """`margins` are the positive products of the rows with `centre`. The `near` ones are summed."""

    def __init__(self, rows: Floats, centre: Floats, margins: Floats, near: Indices) -> None:
        self._centre, self._rows, self._margins = centre, rows, margins
        self._near, self._near_margins = rows[near], margins[near]
        self._terms = self._near / np.sqrt(self._near_margins)[:, None]  # converges soonest
        self._inverse = np.linalg.pinv(self._terms)
        self._gram_inverse = self._inverse @ self._inverse.T

    def sides(self, points: Floats, slack: Floats) -> Floats:
        """1 for a point within its slack of the hull, -1 for one that is not, and 0 if unsure."""
        size = np.clip(_PRODUCTS_AT_ONCE // len(self._rows), 1, _POINTS_AT_ONCE)
        blocks = (slice(first, first + size) for first in range(0, len(points), size))
        return np.hstack([self._settle(points[block], slack[block]) for block in blocks])

    def _settle(self, points: Floats, slack: Floats) -> Floats:
        sides, pending = np.zeros(len(points)), np.arange(len(points))
        state = np.zeros((len(points), len(self._terms)))
        for _ in range(_ROUNDS):
            for _ in range(_STEPS):
                excess = abs(state) @ self._terms - points
                shares = abs(state) - excess @ self._inverse
                state = state.clip(max=0) + shares
            is_inside = np.linalg.norm(shares.clip(0) @ self._terms - points, axis=1) < slack
            steps = excess @ self._gram_inverse
            seems_out = self._parts(points, slack, steps, self._near, self._near_margins)
            out = np.flatnonzero(seems_out)
            out = out[self._parts(points[out], slack[out], steps[out], self._rows, self._margins)]
            sides[pending[out]] = -1
            sides[pending[is_inside]] = 1
            # More steps would not satisfy rows that take no part.
            goes_on = ~(is_inside | seems_out)
            pending, points, slack, state = (v[goes_on] for v in (pending, points, slack, state))
            if not len(pending):
                break
        return sides

    def _parts(
        self, points: Floats, slack: Floats, steps: Floats, rows: Floats, margins: Floats
    ) -> Mask:
        """Whether each point is negative along its step, once no row is: the centre is added."""
        directions = steps - np.outer((steps @ rows.T / margins).min(axis=1), self._centre)
        products = np.vecdot(points, directions)
        return np.asarray(products < -slack * np.linalg.norm(directions, axis=1))
