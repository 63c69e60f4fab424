"""The figures of a fit that come from its rows, worked out once so that the rows can go."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsFloat

import numpy as np

from glmfast.arrays import Floats
from glmfast.families import Family, Totals, Tweedie
from glmfast.fitting.fitted import Fitted, Shape
from glmfast.fitting.shapes import tweedie_loglik
from glmfast.inputs.model import Rows
from glmfast.results.covariance import Covariance
from glmfast.results.rates import count_broken_rates, has_rates, saturated_loglik
from glmfast.results.sketch import Sketch
from glmfast.results.typical import TypicalRow


@dataclass(slots=True)
class Figures:
    """`fingerprint` identifies the response and weights, and `checksum` X and the offsets.

    `typical` and `sketch` are filled in when first needed, by `results.rows`. `df_test` replaces
    the family's own degrees of freedom for t and F. `mean_weight` is given where the rows are a
    weighted sample, whose weights have no natural scale.
    """

    nobs: int
    n_dropped: int
    null_deviance: float
    loglik: SupportsFloat
    shape: Shape | None
    largest_count: float
    fingerprint: int
    checksum: int
    firth: bool
    robust: Covariance | None = None
    typical: TypicalRow | None = None
    sketch: Sketch | None = None
    df_test: float | None = None
    mean_weight: float | None = None


@dataclass(frozen=True)
class _TweedieLoglik:
    """Its series costs more than the fit, so it waits, with its own copy of the response."""

    y: Floats
    weights: Floats | None
    power: float
    deviance: float

    @cached_property
    def _value(self) -> float:
        return tweedie_loglik(self.y, self.weights, self.power, self.deviance)

    def __float__(self) -> float:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (self._value,)


def find_figures(rows: Rows, family: Family, fitted: Fitted, survey: Any, firth: bool) -> Figures:
    loglik = _loglik(rows, family, fitted, survey, rows.nobs)
    return collect_figures(family, fitted, survey, rows.nobs, rows.n_dropped, loglik, firth)


def collect_figures(
    family: Family,
    fitted: Fitted,
    survey: Any,
    nobs: int,
    n_dropped: int,
    loglik: SupportsFloat,
    firth: bool = False,
) -> Figures:
    return Figures(
        nobs,
        n_dropped,
        fitted.null_deviance,
        loglik,
        fitted.shape,
        survey["largest"] if family.is_count else 0.0,
        survey["fingerprint"],
        fitted.checksum,
        firth,
    )


def _loglik(rows: Rows, family: Family, fitted: Fitted, survey: Any, nobs: int) -> SupportsFloat:
    deviance = fitted.estimate.deviance
    if fitted.loglik is not None:
        return fitted.loglik
    if isinstance(family, Tweedie) and family.power:
        weights = None if rows.total_weights is None else rows.total_weights.copy()
        return _TweedieLoglik(rows.y.astype(np.float64), weights, family.power, deviance)
    if survey["n_fractional"] and has_rates(family) and not count_broken_rates(rows):
        return saturated_loglik(family, rows) - deviance / 2
    log_weights = sum_log_weights(rows) if family.rows == "gaussian" else 0.0
    return family.loglik(Totals(deviance, survey["constant"], survey["weight"], nobs, log_weights))


def sum_log_weights(rows: Rows) -> float:
    if rows.weights is None:
        return 0.0
    logs = np.log(rows.weights)
    return float((logs if rows.frequencies is None else logs * rows.frequencies).sum())
