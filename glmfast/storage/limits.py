"""What a fit leaves undetermined: aliased columns, and the limit under separation."""

from dataclasses import replace
from itertools import chain

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.fitting.estimate import Aliasing, Limit
from glmfast.fitting.hull import Directions, Hull
from glmfast.fitting.recession import Recession
from glmfast.storage.values import Json, Section, write_array, write_number


def write_aliasing(aliasing: Aliasing) -> Json:
    return {
        "positions": np.flatnonzero(aliasing.columns).tolist(),
        "probe": write_array(aliasing.probe),
        "skips_zeros": bool(aliasing.skips_zeros),
    }


def read_aliasing(section: Section, n: int) -> Aliasing:
    return Aliasing(
        section.mask("positions", n), section.vector("probe", n), section.flag("skips_zeros")
    )


def write_limit(limit: Limit) -> Json:
    return {
        "limits": write_array(limit.values),
        "direction": write_array(limit.direction),
        "probe": write_array(limit.probe),
        "noise": write_number(limit.noise),
        "n_rows": int(limit.n_rows),
        "empties_zero_part": write_number(limit.empties_zero_part),
        "directions": limit.recession and _write_recession(limit.recession),
        "directions_of_parts": limit.alone and _write_recession(limit.alone),
        "has_idle_forms": limit.has_idle_forms,
    }


def read_limit(section: Section, n: int) -> Limit:
    values = section.vector("limits", n, finite=False)
    section.require(not values[np.isfinite(values)].any(), "limits", "0, inf, -inf or nan")
    limit = Limit(
        values=values,
        direction=section.vector("direction", n),
        probe=section.vector("probe", n),
        noise=section.number("noise", finite=True),
        n_rows=section.count("n_rows"),
        empties_zero_part=section.number("empties_zero_part", finite=True),
    )
    if section.version == 1:
        return limit
    return replace(
        limit,
        recession=section.optional("directions", _read_recession, n),
        alone=section.optional("directions_of_parts", _read_recession, n),
        has_idle_forms=section.flag("has_idle_forms"),
    )


def _write_recession(recession: Recession) -> Json:
    places, vectors, values = recession.entries
    order = np.lexsort((places, vectors))
    cuts = np.bincount(vectors, minlength=len(recession.signs)).cumsum()[:-1]
    return {
        "positions": [own.tolist() for own in np.split(places[order], cuts)],
        "values": write_array(values[order]),
        "signs": write_array(recession.signs),
        "ties": [_write_tie(own, hull.saved) for own, hull in recession.ties],
    }


def _write_tie(vectors: Indices, hull: Hull | Directions) -> Json:
    return {
        "vectors": vectors.tolist(),
        "turn": write_array(hull.turn),
        "centre": write_array(hull.centre) if isinstance(hull, Hull) else None,
        "rows": write_array(hull.rows),
    }


def _read_recession(section: Section, n: int) -> Recession:
    positions = section.position_lists("positions", n)
    section.require(any(positions), "positions", "a list for each vector")
    signs = section.vector("signs", len(positions), finite=False)
    section.require((np.isin(signs, (-1, 0, 1)) | np.isnan(signs)).all(), "signs", "signs or nan")
    places = np.fromiter(chain.from_iterable(positions), np.intp)
    vectors = np.arange(len(positions)).repeat([len(own) for own in positions])
    ties = tuple(_read_tie(tie, len(signs)) for tie in section.sections("ties", len(signs)))
    return Recession((places, vectors, section.vector("values", len(places))), signs, ties)


def _read_tie(section: Section, n_vectors: int) -> tuple[Indices, Hull | Directions]:
    vectors = np.array(section.positions("vectors", n_vectors), np.intp)
    width = len(vectors)
    turn = section.matrix("turn", width)
    is_regular = 0 < width == turn.shape[1] and turn.diagonal().all()
    section.require(is_regular and not np.tril(turn, -1).any(), "turn", "a regular triangle")
    rows = section.matrix("rows", len(section.value("rows", list)))
    section.require(rows.shape[1] == width and _are_units(rows), "rows", "of length 1")
    if not section.has("centre"):
        return vectors, Directions(turn, rows)
    centre = section.vector("centre", width)
    section.require(width <= len(rows), "rows", "square or tall")
    section.require(_are_units(centre), "centre", "of length 1")
    return vectors, Hull(turn, rows, centre, is_pruned=True)


def _are_units(rows: Floats) -> bool:
    return bool(np.allclose(np.hypot.reduce(abs(rows), -1), 1))
