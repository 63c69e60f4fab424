"""What prior weights stand for: trials, exposures, or the shares of a weighted sample."""

import numpy as np

from glmfast.errors import CountWarning, warn
from glmfast.inference.batches import Batches
from glmfast.inputs.model import Rows
from glmfast.results.record import FitRecord

_OF_RATES = ("poisson", "negative_binomial")  # unless theta is estimated from the rates


def is_weighted_sample(fit: FitRecord, batches: Batches) -> bool:
    """Whether each row is one outcome, with weights that cannot be numbers of trials.

    The scale of such weights is arbitrary, so it must not change a standard error or a test.
    """
    kind = fit.family.rows
    if kind not in ("binomial", "multinomial"):
        return False
    if kind == "binomial" and batches.total(_count_proportions):
        return False
    return batches.total(count_fractional_weights) > 0


def count_fractional_weights(rows: Rows) -> int:
    weights = rows.weights
    if weights is None:
        return 0
    return int(np.count_nonzero(abs(weights - weights.round()) > 1e-9 * np.minimum(weights, 1)))


def count_broken_rates(rows: Rows) -> int:
    """The rows whose response is not a count over the row's weight."""
    counts = rows.y if rows.weights is None else rows.y * rows.weights
    return int(np.count_nonzero(abs(counts - np.round(counts)) > 1e-3))  # as the kernel allows


def warn_of_fractions(fit: FitRecord, n_rows: float, batches: Batches) -> None:
    """Of a response that is no count. Only the model's own standard errors assume one."""
    family, name = fit.family, fit.model.response_name
    if family.estimates_dispersion or fit.figures.robust:
        return
    if (
        family.name in _OF_RATES
        and family.shape is not None
        and not batches.total(count_broken_rates)
    ):
        return
    what, quasi = repr(name), "quasipoisson"
    if family.rows == "binomial":
        what, quasi = f"{name!r} times the weights", "quasibinomial"
    warn(
        CountWarning(
            f"{what} is not a whole number in {n_rows:,.0f} rows. The fit goes ahead, but its "
            f"standard errors assume counts; those of family={quasi!r} or cov='HC1' do not"
        )
    )


def _count_proportions(rows: Rows) -> int:
    return int(np.count_nonzero((rows.y != 0) & (rows.y != 1)))
