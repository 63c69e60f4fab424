"""What the calls in a formula learnt from the data: centres, breaks, knots and recurrences."""

import math

import numpy as np

from glmfast.formula import limits
from glmfast.formula.bases import Cardinal, Polynomials, Powers, Products, Splines, Stacked
from glmfast.formula.evaluate import NAMED_CONSTANTS
from glmfast.formula.functions.categorical import FACTOR_CALLS
from glmfast.formula.functions.conversions import NUMBER_CALLS
from glmfast.formula.scope import Learnt, Levels
from glmfast.formula.syntax import Call, Node
from glmfast.storage.values import Json, Section, write_array, write_level, write_number

_QUANTILES = ("quantile", "percentile")
_WITH_LEVELS = (*FACTOR_CALLS, *NUMBER_CALLS, "levels", "nlevels")


def write_learnt(learnt: Learnt) -> Json:
    match learnt:
        case Powers():
            return {"degree": learnt.width}
        case Polynomials():
            return {
                "centre": write_number(learnt.centre),
                "shifts": write_array(learnt.shifts),
                "norms": write_array(learnt.norms),
            }
        case Splines():
            return {
                "boundary": write_array(learnt.boundary),
                "knots": write_array(learnt.knots),
                "degree": learnt.degree,
                "intercept": learnt.intercept,
            }
        case Products():
            return {"bases": [write_learnt(basis) for basis in learnt.bases]}
        case Cardinal():
            return {"knots": write_array(learnt.knots), "means": write_array(learnt.means)}
        case Levels():
            return {"levels": [write_level(level) for level in learnt.values]}
        case tuple():
            return {"values": write_array(learnt)}
    assert not isinstance(learnt, Stacked)  # it learns nothing
    return {"value": None if learnt is None else write_number(learnt)}


def read_learnt(section: Section, call: Node) -> Learnt:
    """The function that is called says which fields there must be."""
    if call.text in NAMED_CONSTANTS:  # null if a column had that name
        return NAMED_CONSTANTS[call.text] if section.has("value") else None
    function = call.function if isinstance(call, Call) else ""
    if function in _WITH_LEVELS:
        return Levels(section.levels("levels"))
    if function in ("poly", "polym"):
        return _read_products(section) if "bases" in section else _read_polynomials(section)
    if function in ("cr", "cc"):
        return _read_cardinal(section, cyclic=function == "cc")
    if function in ("ns", "bs"):
        return _read_splines(section, natural=function == "ns")
    if function in ("scale", "center", "standardize"):
        centre, spread = section.vector("values", 2).tolist()
        section.require(spread, "values", "a centre, and a scale that is not zero")
        return centre, spread
    if function in ("cut", "range") or (function in _QUANTILES and "values" in section):
        values = section.vector("values", finite=False)
        section.require(
            2 <= len(values) <= limits.MAX_SEQUENCE_LENGTH + 1, "values", "a short list"
        )
        is_rising = (values[:-1] < values[1:]).all()
        section.require(function != "cut" or is_rising, "values", "rising")
        return tuple(values.tolist())
    return section.number("value")


def _read_polynomials(section: Section) -> Powers | Polynomials:
    if "degree" in section:
        return Powers(section.count("degree", 1, limits.MAX_DEGREE))
    shifts = section.vector("shifts")
    section.require(1 <= len(shifts) <= limits.MAX_DEGREE, "shifts", "one for each degree")
    norms = section.vector("norms", len(shifts) + 1)
    section.require((norms > 0).all(), "norms", "positive")
    centre = section.number("centre", finite=True)
    return Polynomials(centre, tuple(shifts.tolist()), tuple(norms.tolist()))


def _read_products(section: Section) -> Products:
    bases = tuple(map(_read_polynomials, section.sections("bases", limits.MAX_TERM_VARIABLES)))
    section.require(len({basis.width for basis in bases}) == 1, "bases", "of one degree")
    width = math.comb(len(bases) + bases[0].width, len(bases)) - 1
    section.require(width <= limits.MAX_SPLINE_COLUMNS, "bases", "within the limits of a formula")
    return Products(bases)


def _read_cardinal(section: Section, cyclic: bool) -> Cardinal:
    knots, means = section.vector("knots"), section.vector("means")
    basis = Cardinal(tuple(knots.tolist()), cyclic, tuple(means.tolist()))
    section.require(
        len(knots) > 1
        and 0 < basis.width <= limits.MAX_SPLINE_COLUMNS
        and np.diff(knots).min() > 0,
        "knots",
        "a short rising list",
    )
    section.require(len(means) in (0, len(knots) - cyclic), "means", "one for each spline")
    return basis


def _read_splines(section: Section, natural: bool) -> Splines:
    low, high = section.vector("boundary", 2).tolist()
    section.require(0 < high - low < math.inf, "boundary", "rising")
    knots = section.vector("knots")
    section.require(
        len(knots) <= limits.MAX_SPLINE_COLUMNS
        and np.all((low < knots) & (knots < high))
        and np.all(knots[:-1] <= knots[1:]),
        "knots",
        "a short sorted list within the boundary",
    )
    degree = section.count("degree", *((3, 3) if natural else (1, limits.MAX_DEGREE)))
    return Splines((low, high), tuple(knots.tolist()), degree, section.flag("intercept"), natural)
