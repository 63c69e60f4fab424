"""Rates: counts that were divided by their exposures, which are given as the weights."""

import numpy as np
lazy from scipy.special import gammaln, xlogy

from glmfast.families import Family
from glmfast.inputs.model import Rows
from glmfast.kernel import compiled

WHOLE = 1e-3  # how far rounding may leave a count from a whole number, as in the kernel


def has_rates(family: Family) -> bool:
    """Whether its fit of rates is that of their counts. An estimated theta would differ."""
    return family.name in ("poisson", "negative_binomial") and family.shape is not None


def count_broken_rates(rows: Rows) -> int:
    """The rows whose response is not a count over the row's weight."""
    counts = rows.y if rows.weights is None else rows.y * rows.weights
    return int(np.count_nonzero(abs(counts - np.round(counts)) > WHOLE))


def saturated_loglik(family: Family, rows: Rows) -> float:
    """Of the counts. A row of exposure w has w times the family's theta."""
    assert rows.weights is not None
    counts = np.round(rows.y * rows.weights)
    if family.shape:
        theta = family.shape * rows.weights
        logs = gammaln(counts + theta) - gammaln(theta) - gammaln(counts + 1)
        logs += xlogy(counts, counts / (counts + theta)) - theta * np.log1p(counts / theta)
    else:
        logs = compiled.count_log_probability(counts)
    return float((logs if rows.frequencies is None else logs * rows.frequencies).sum())
