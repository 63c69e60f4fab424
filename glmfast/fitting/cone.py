"""The cone of directions z with A z >= 0, explored by projections and linear programmes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular
lazy from scipy.optimize import linprog, nnls

from glmfast.arrays import Floats, Mask
from glmfast.errors import ConvergenceError
from glmfast.fitting.estimate import generic_shares

# For rows of length 1 and z in the unit cube. HiGHS is asked for a tenth of this.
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

    def find_signs(self, forms: Floats, interior: Floats) -> Floats:
        """For each linear form, its sign if that is the same all over the cone, else NaN."""
        forms = solve_triangular(self.triangle, forms.T, trans="T").T
        forms = forms / np.linalg.norm(forms, axis=1)[:, None]
        signs: Floats = np.where(forms @ (self.triangle @ interior) < 0, -1.0, 1.0)
        forms *= signs[:, None]
        distinct = _distinct_rows(self.rows[: 4 * len(interior)])
        if len(distinct) <= len(interior):
            distinct = _distinct_rows(self.rows)
        if len(distinct) == len(interior):  # the edges of such a cone are known
            edges = np.linalg.inv(distinct)
            signs[(forms @ (edges / abs(edges).max(axis=0)) < -10 * _TOLERANCE).any(axis=1)] = (
                np.nan
            )
            return signs
        near = self._nearest(self.triangle @ interior)
        for k, form in enumerate(forms):
            if not np.isnan(signs[k]):
                signs[forms @ self._maximise(-form, near) < -10 * _TOLERANCE] = np.nan
        return signs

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
                point = _maximise_in_cube(rows, form)
            slack = np.where(active, 0, self.rows @ point)
            violated = np.flatnonzero(slack < -_TOLERANCE)
            if not len(violated):
                return point
            if len(violated) > _ROWS_AT_A_TIME:
                violated = violated[slack[violated].argpartition(_ROWS_AT_A_TIME)[:_ROWS_AT_A_TIME]]
            active[violated] = True


def _distinct_rows(rows: Floats) -> Floats:
    key = rows @ generic_shares(rows.shape[1])
    return rows[np.unique(key.round(12), return_index=True)[1]]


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


def _maximise_in_cube(rows: Floats, form: Floats) -> Floats:
    options = {"primal_feasibility_tolerance": _TOLERANCE / 10, "presolve": False}
    result = linprog(-form, -rows, np.zeros(len(rows)), bounds=(-1, 1), options=options)
    if not result.success:
        raise ConvergenceError(f"the check for separation failed: {result.message}")
    vertex: Floats = result.x
    return vertex
