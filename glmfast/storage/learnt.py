"""What the calls in a formula learnt from the data: centres, breaks, knots and recurrences."""

import math

import numpy as np

from glmfast.formula import limits
from glmfast.formula.bases import Polynomials, Powers, Splines
from glmfast.formula.scope import Learnt
from glmfast.formula.syntax import Call, Node
from glmfast.storage.values import Json, Section, write_array, write_number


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
        case tuple():
            return {"values": write_array(learnt)}
    return {"value": None if learnt is None else write_number(learnt)}


def read_learnt(section: Section, call: Node) -> Learnt:
    """The function that is called says which fields there must be."""
    if call.text == "pi":  # null if a column had that name
        return math.pi if section.has("value") else None
    function = call.function if isinstance(call, Call) else ""
    if function == "poly":
        return _read_polynomials(section)
    if function in ("ns", "bs"):
        return _read_splines(section, natural=function == "ns")
    if function == "scale":
        centre, spread = section.vector("values", 2).tolist()
        section.require(spread, "values", "a centre, and a scale that is not zero")
        return centre, spread
    if function == "cut" or (function == "quantile" and "values" in section):
        values = section.vector("values", finite=False)
        section.require(
            2 <= len(values) <= limits.MAX_SEQUENCE_LENGTH + 1, "values", "a short list"
        )
        is_rising = (values[:-1] < values[1:]).all()
        section.require(function == "quantile" or is_rising, "values", "rising")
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
