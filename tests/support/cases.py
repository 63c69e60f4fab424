"""Hand a problem of one's own to the verifier."""

import numpy as np
from random_problems import Case
from verifier import judge


def outcome(family, columns, y, *, intercept=True, shifts=0.0, scales=1.0, **options):
    """Fit X = (columns + shifts) * scales, verify the result, and say of what kind it is."""
    plain = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    units = np.diag(np.append(1, np.broadcast_to(scales, len(columns))))
    units[0, 1:] = np.multiply(shifts, scales)
    if not intercept:
        plain, units = plain[:, 1:], units[1:, 1:]
    inputs = ((plain @ units)[:, int(intercept) :], np.asarray(y, float))
    return judge(Case(family, inputs, options | {"intercept": intercept}, plain, units, inputs[1]))


def dummies(codes):
    return [codes == level for level in np.unique(codes)[1:]]
