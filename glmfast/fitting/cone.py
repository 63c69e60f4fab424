"""The cone of directions z with A z >= 0, explored by projections and linear programmes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular
lazy from scipy.optimize import nnls

from glmfast.arrays import Floats, Mask
from glmfast.fitting.hull import Hull, maximise_in_cube

# For rows of length 1 and z in the unit cube.
_TOLERANCE = 1e-9
_ROWS_AT_A_TIME = 250


@dataclass(frozen=True, slots=True)
class Cone:
    """`rows` is A in orthonormal coordinates w = triangle @ z, each row scaled to length 1."""

    rows: Floats
    lengths: Floats
    triangle: Floats

    @staticmethod
    def of(rows: Floats) -> Cone:
        """A has full column rank and no zero row."""
        triangle = qr(rows, mode="raw", check_finite=False)[1]
        turned = solve_triangular(triangle, rows.T, trans="T", check_finite=False).T
        lengths = np.sqrt(np.einsum("ij,ij->i", turned, turned))
        turned /= lengths[:, None]
        return Cone(turned, lengths, triangle)

    def find_interior(self, margins: Floats) -> tuple[Mask, Floats]:
        """The rows that some direction makes positive, and one direction that serves them all.

        `margins` are positive values that A z may be near; often they show a direction at once.
        """
        direction = (self.lengths * margins) @ self.rows
        positive = self.rows @ direction > _TOLERANCE * abs(direction).max()
        if not positive.all():
            near = self._nearest(direction)
            positive, direction = np.zeros_like(positive), np.zeros_like(direction)
            while not positive.all():
                vertex = self._maximise(~positive @ self.rows, near)
                gained = ~positive & (self.rows @ vertex > 10 * _TOLERANCE)
                if not gained.any():
                    break
                positive, direction = positive | gained, direction + vertex
        return positive, solve_triangular(self.triangle, direction)

    def hull(self, interior: Floats) -> Hull:
        """Of the rows, given a direction that makes them all positive."""
        turn = solve_triangular(self.triangle, np.eye(len(interior)))
        return Hull.of(turn, self.rows, self.triangle @ interior)

    def _nearest(self, direction: Floats) -> Mask:
        """The rows most likely to bound the cone around a direction, and a spread of the others."""
        near = np.zeros(len(self.rows), np.bool_)
        near[:: len(near) // _ROWS_AT_A_TIME + 1] = True
        if len(near) > _ROWS_AT_A_TIME:
            near[(self.rows @ direction).argpartition(_ROWS_AT_A_TIME)[:_ROWS_AT_A_TIME]] = True
        return near

    def _maximise(self, form: Floats, first: Mask) -> Floats:
        """Over the cone near the origin, adding rows to the first only as they are violated."""
        active = first.copy()
        form = form / (abs(form).max() or 1)
        while True:
            rows = self.rows[active]
            point = _maximise_in_ball(rows, form)
            if point is None:
                point = maximise_in_cube(rows, form)
            slack = np.where(active, 0, self.rows @ point)
            violated = np.flatnonzero(slack < -_TOLERANCE)
            if not len(violated):
                return point
            if len(violated) > _ROWS_AT_A_TIME:
                violated = violated[slack[violated].argpartition(_ROWS_AT_A_TIME)[:_ROWS_AT_A_TIME]]
            active[violated] = True


def _maximise_in_ball(rows: Floats, form: Floats) -> Floats | None:
    """By projecting the form on the cone, which is quick. None where rounding blurs the answer."""
    try:
        point: Floats = form + nnls(rows.T, -form)[0] @ rows
    except RuntimeError, np.linalg.LinAlgError:
        return None
    length = float(np.linalg.norm(point))
    if length < _TOLERANCE / 100:  # the form is minus a sum of rows, so positive nowhere
        return np.zeros_like(point)
    is_clear = length > 1e-4 and (rows @ point).min() > -_TOLERANCE / 100 * length
    return point / length if is_clear and form @ point > length**2 / 2 else None
