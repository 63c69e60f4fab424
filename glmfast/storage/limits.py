"""What a fit leaves undetermined: aliased columns, and the limit under separation."""

import numpy as np

from glmfast.fitting.estimate import Aliasing, Limit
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
    }


def read_limit(section: Section, n: int) -> Limit:
    values = section.vector("limits", n, finite=False)
    section.require(not values[np.isfinite(values)].any(), "limits", "0, inf, -inf or nan")
    return Limit(
        values=values,
        direction=section.vector("direction", n),
        probe=section.vector("probe", n),
        noise=section.number("noise", finite=True),
        n_rows=section.count("n_rows"),
        empties_zero_part=section.number("empties_zero_part", finite=True),
    )
