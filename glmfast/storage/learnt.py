"""What the calls in a formula learnt from the data: centres, breaks, knots and recurrences."""

from __future__ import annotations

import math

import numpy as np

from glmfast.formula import limits
from glmfast.formula.bases import Polynomials, Powers, Splines
from glmfast.formula.scope import Learnt
from glmfast.formula.syntax import Call, Node
from glmfast.storage.values import Json, Record, write_array, write_number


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


def read_learnt(record: Record, call: Node) -> Learnt:
    """The function that is called says which fields there must be."""
    if call.text == "pi":  # null if a column had that name
        return math.pi if record.has("value") else None
    function = call.function if isinstance(call, Call) else ""
    if function == "poly":
        return _read_polynomials(record)
    if function in ("ns", "bs"):
        return _read_splines(record, natural=function == "ns")
    if function == "scale":
        centre, spread = record.vector("values", 2).tolist()
        record.require(spread, "values", "a centre, and a scale that is not zero")
        return centre, spread
    if function == "cut" or (function == "quantile" and "values" in record):
        values = record.vector("values", finite=False)
        record.require(2 <= len(values) <= limits.MAX_SEQUENCE_LENGTH + 1, "values", "a short list")
        is_rising = (values[:-1] < values[1:]).all()
        record.require(function == "quantile" or is_rising, "values", "rising")
        return tuple(values.tolist())
    return record.number("value")


def _read_polynomials(record: Record) -> Powers | Polynomials:
    if "degree" in record:
        return Powers(record.count("degree", 1, limits.MAX_DEGREE))
    shifts = record.vector("shifts")
    record.require(1 <= len(shifts) <= limits.MAX_DEGREE, "shifts", "one for each degree")
    norms = record.vector("norms", len(shifts) + 1)
    record.require((norms > 0).all(), "norms", "positive")
    centre = record.number("centre", finite=True)
    return Polynomials(centre, tuple(shifts.tolist()), tuple(norms.tolist()))


def _read_splines(record: Record, natural: bool) -> Splines:
    low, high = record.vector("boundary", 2).tolist()
    record.require(0 < high - low < math.inf, "boundary", "rising")
    knots = record.vector("knots")
    record.require(
        len(knots) <= limits.MAX_SPLINE_COLUMNS
        and np.all((low < knots) & (knots < high))
        and np.all(knots[:-1] <= knots[1:]),
        "knots",
        "a short sorted list within the boundary",
    )
    degree = record.count("degree", *((3, 3) if natural else (1, limits.MAX_DEGREE)))
    return Splines((low, high), tuple(knots.tolist()), degree, record.flag("intercept"), natural)
