"""Whether points are sums of positive multiples of some rows: their conic hull.

By Farkas' lemma those are the linear forms that no separating direction makes negative. One
projection settles one point, and what it finds usually settles many more.
"""

import math
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
lazy from scipy.optimize import linprog, nnls

from glmfast.arrays import Floats, Indices, Mask
from glmfast.errors import ConvergenceError
from glmfast.fitting.screening import Screen

# Distances from a point of length 1.
_TOLERANCE = 1e-8
_EXACT = 1e-11
_FIRST_ROWS = 100
_TRIAL = 64  # the points on which a proof is tried before it is tried on all
_MOST_PRUNING = 1e9  # multiplications, with a projection counting as 2e5 at least
_FEW_COLUMNS = 3  # the gap of an intercept and two predictors has only a few corners
_FEW_VALUES, _FEW_ENTRIES = 12, 4
_SAVED_DIRECTIONS = 256
_SCREENED_COLUMNS = 24  # with fewer, one projection settles many points


@dataclass(frozen=True)
class Hull:
    """A form is the point `form @ turn`.

    `rows` span the space, have length 1, have a positive product with `centre`, and are in the
    order of their fingerprints. A pickle or a file keeps only what is `saved`.
    """

    turn: Floats
    rows: Floats
    centre: Floats
    is_pruned: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self.saved), astuple(self.saved)

    def __deepcopy__(self, memo: object) -> Hull:
        return self

    @staticmethod
    def of(turn: Floats, rows: Floats, centre: Floats) -> Hull:
        """Without repeated rows."""
        distinct = rows[np.unique(fingerprints(rows).round(14), return_index=True)[1]]
        return Hull(turn, distinct, centre / np.linalg.norm(centre))

    def find_signs(self, forms: Floats, errors: Floats | None = None) -> Floats:
        """1 for a form in the hull, -1 for one whose negative is, else NaN. None is zero."""
        sizes = abs(forms).max(axis=1, keepdims=True)  # lest a square overflow
        points = forms / sizes @ self.turn
        lengths = _lengths(points)
        signs: Floats = np.where(points @ self.centre < 0, -1.0, 1.0)
        points *= (signs / lengths)[:, None]
        slack = np.full(len(points), _TOLERANCE)
        if errors is not None:
            slack += _lengths(errors / sizes @ abs(self.turn)) / lengths
        signs[~self._contains(points, slack)] = np.nan
        return signs

    def widest_direction(self) -> Floats:
        """The one whose least product with a row is largest. No order of the rows changes it."""
        used, width = np.zeros(len(self.rows), np.bool_), len(self.centre)
        missed = _least(self._margins, _FIRST_ROWS + 2 * width)
        while len(missed):
            used[missed] = True
            # It points to the nearest point of their convex hull.
            lifted = np.vstack([self.rows[used].T, np.ones(used.sum())])
            shares = nnls(lifted, np.eye(width + 1)[-1], maxiter=30 * lifted.shape[1])[0]
            direction = shares @ self.rows[used]
            products = self.rows @ direction
            missed = np.flatnonzero(products < products[used].min())
            missed = missed[_least(products[missed], _FIRST_ROWS)]
        direction = direction / np.linalg.norm(direction) if products.min() > 0 else self.centre
        return np.asarray(self.turn @ direction)

    @cached_property
    def saved(self) -> Hull | Directions:
        """What a file or a pickle keeps: the edges, unless they would give away training rows."""
        if self.is_pruned:
            return self
        width = len(self.centre)
        if width <= _FEW_COLUMNS or _are_cells(self.rows, self.turn):
            return Hull(self.turn, self.edges, self.centre, is_pruned=True)
        # Each goes from the centre nearly to the edge, by a share that only the rows can tell.
        rng = np.random.default_rng(np.frombuffer(sha256(self.rows.tobytes()).digest(), np.uint32))
        scaled = self.rows / self._margins[:, None]
        triangle = np.linalg.qr(scaled, mode="r")  # evens out the cone's thin and wide axes
        steps = np.linalg.solve(triangle, rng.normal(size=(width, _SAVED_DIRECTIONS))).T
        reaches = np.array([-(scaled @ step).min() for step in steps]).clip(0)
        found = np.outer(reaches / rng.uniform(0.9, 0.99, len(steps)), self.centre) + steps
        return Directions(self.turn, found / _lengths(found)[:, None])

    @cached_property
    def edges(self) -> Floats:
        """The rows that are not sums of others, and any that it would take too long to tell."""
        n_rows, width = self.rows.shape
        if n_rows == width or self.is_pruned:
            return self.rows
        used = np.zeros(n_rows, np.bool_)
        used[self._margins.argmin()] = True
        inside = self._sort_out(self.rows, np.full(n_rows, _EXACT), used, 1, _MOST_PRUNING)
        return np.asarray(self.rows[used | ~inside])

    @cached_property
    def _margins(self) -> Floats:
        return np.asarray(np.maximum(self.rows @ self.centre, 1e-9))

    @cached_property
    def _screen(self) -> Screen:
        near = _least(self._margins, _FIRST_ROWS + 8 * len(self.centre))
        return Screen(self.rows, self.centre, self._margins, near)

    def _contains(self, points: Floats, slack: Floats) -> Mask:
        n_rows, width = self.rows.shape
        if n_rows == width:
            normals = np.linalg.pinv(self.rows)
            return np.asarray((points @ (normals / _lengths(normals.T))).min(axis=1) > -slack)
        places = fingerprints(self.rows).searchsorted(fingerprints(points) - 1e-13)
        inside: Mask = _lengths(points - self.rows[places.clip(max=n_rows - 1)]) < slack
        others = np.flatnonzero(~inside)
        if len(others) and width >= _SCREENED_COLUMNS:
            sides = self._screen.sides(points[others], slack[others])
            inside[others], others = sides > 0, others[sides == 0]
        if len(others):
            used, batch = np.zeros(n_rows, np.bool_), _FIRST_ROWS + 2 * width
            used[_least(self._margins, batch)] = True
            inside[others] = self._sort_out(points[others], slack[others], used, width, math.inf)
        return inside

    def _sort_out(
        self, points: Floats, slack: Floats, used: Mask, batch: int, budget: float
    ) -> Mask:
        """Project on the `used` rows, to which a batch is added whenever they fall short."""
        inside, pending = np.zeros(len(points), np.bool_), np.arange(len(points))
        known, margins = self.rows[used], self._margins[used]
        while len(pending) and budget > 0:
            first, trial = pending[0], pending[1:_TRIAL]
            proof = _project(known, margins, points[first], slack[first])
            budget -= 2e5 + known.size * known.shape[1]
            if proof.direction is not None:
                products = np.where(used, 0, self.rows @ proof.direction)
                budget -= self.rows.size
                if len(missed := np.flatnonzero(products < -_EXACT)):
                    used[missed[_least(products[missed] / self._margins[missed], batch)]] = True
                    known, margins = self.rows[used], self._margins[used]
                    continue
            inside[first], pending = proof.direction is None, pending[1:]
            if len(trial) and proof.settles(points[trial], slack[trial]).any():
                settled = proof.settles(points[pending], slack[pending])
                budget -= len(pending) * points.shape[1] ** 2
                inside[pending[settled]], pending = proof.direction is None, pending[~settled]
        return inside


@dataclass(frozen=True)
class Directions:
    """A sample of the separating directions, `turn @ row`, which stands in for a saved hull.

    It agrees with the hull on every form that has a limit, but can agree by chance on another.
    """

    turn: Floats
    rows: Floats

    @property
    def saved(self) -> Directions:
        return self

    def find_signs(self, forms: Floats, errors: Floats | None = None) -> Floats:
        points = forms / abs(forms).max(axis=1, keepdims=True) @ self.turn
        signs: Floats = np.sign(points @ self.rows[0])
        for block in np.array_split(self.rows, max(1, len(self.rows) // 16)):
            signs[(points @ block.T * signs[:, None] <= 0).any(axis=1)] = np.nan
        return signs

    def widest_direction(self) -> Floats:
        return np.asarray(self.turn @ self.rows.mean(axis=0))


@dataclass(frozen=True)
class _Proof:
    """A few rows whose hull holds a point, or else a direction that parts it from them."""

    rows: Floats
    direction: Floats | None

    def settles(self, points: Floats, slack: Floats) -> Mask:
        if self.direction is not None:
            return np.asarray(points @ self.direction < -slack)
        return _lengths((points @ self._inverse).clip(0) @ self.rows - points) < slack

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self.rows)


def _are_cells(rows: Floats, turn: Floats) -> bool:
    """Whether the forms are those of a few crossed factors: no measurement, and few entries.

    Many answers of yes or no have few values too, but together they tell who gave them.
    """
    forms = abs(np.linalg.solve(turn.T, rows.T).T)
    shares = (forms / forms.max(axis=1, keepdims=True)).round(6)
    is_short = np.median(np.count_nonzero(shares, axis=1)) <= _FEW_ENTRIES
    return bool(is_short) and len(np.unique(shares)) <= _FEW_VALUES


def fingerprints(rows: Any) -> Floats:
    """A number for each row, which no simple change of it leaves the same."""
    return np.asarray(rows @ np.cos(np.arange(1, rows.shape[1] + 1)))


def maximise_in_cube(rows: Floats, form: Floats) -> Floats:
    """The z in the unit cube, with `rows @ z` nowhere negative, at which the form is largest."""
    options = {"primal_feasibility_tolerance": 1e-10, "presolve": False}
    result = linprog(-form, -rows, np.zeros(len(rows)), bounds=(-1, 1), options=options)
    if not result.success:
        raise ConvergenceError(f"the check for separation failed: {result.message}")
    vertex: Floats = result.x
    return vertex


def _project(rows: Floats, margins: Floats, point: Floats, slack: float) -> _Proof:
    """SciPy's projection can go wrong where rows tie. Then a linear programme decides."""
    with suppress(RuntimeError):
        # Divided by their margins, far rows enter first, and those span most points.
        shares = nnls(rows.T / margins, point)[0] / margins
        face, residual = rows[shares > 0], shares @ rows - point
        if np.linalg.norm(residual) < slack:
            return _Proof(face, None)
        basis = np.linalg.qr(face.T)[0]  # large shares leave an error along the face
        residual -= basis @ (residual @ basis)
        direction = residual / (np.linalg.norm(residual) or 1)
        if point @ direction < -slack and (rows @ direction).min() > -10 * _EXACT:
            return _Proof(face, direction)
    vertex = maximise_in_cube(rows, -point)
    direction = vertex / max(float(np.linalg.norm(vertex)), 1)
    return _Proof(point[None], direction if point @ direction < -slack else None)


def _least(values: Floats, count: int) -> Indices:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))
