"""The figures of a fit that come from its rows, worked out once so that the rows can go."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.families import Family, Totals
from glmfast.fitting.estimate import Estimate
from glmfast.inputs.training import Rows


@dataclass(slots=True)
class Figures:
    """`fingerprint` identifies the response and weights, and `checksum` X and the offset."""

    nobs: int
    n_dropped: int
    null_deviance: float
    loglik: float
    fingerprint: int
    checksum: int
    firth: bool


def find_figures(
    rows: Rows,
    family: Family,
    estimate: Estimate,
    survey: Any,
    null_deviance: float,
    checksum: int,
    firth: bool,
) -> Figures:
    nobs = len(rows.y)
    if rows.frequencies is not None:
        nobs = round(rows.frequencies.sum())
    log_weights = 0.0
    if rows.weights is not None and family.rows == "gaussian":
        logs = np.log(rows.weights)
        log_weights = float((logs if rows.frequencies is None else logs * rows.frequencies).sum())
    totals = Totals(estimate.deviance, survey["constant"], survey["weight"], nobs, log_weights)
    loglik = family.loglik(totals)
    return Figures(
        nobs, rows.n_dropped, null_deviance, loglik, survey["fingerprint"], checksum, firth
    )
