"""What prior weights stand for: trials, exposures, or the shares of a weighted sample."""

import numpy as np

from glmfast.errors import CountWarning, warn
from glmfast.families import Family
from glmfast.inference.batches import Batches
from glmfast.inputs.model import Rows
from glmfast.results.rates import WHOLE, count_broken_rates, has_rates
from glmfast.results.record import FitRecord


def is_weighted_sample(family: Family, batches: Batches) -> bool:
    """Whether each row is one outcome, with weights that cannot be numbers of trials.

    The scale of such weights is arbitrary, so it must not change a standard error or a test.
    """
    if not may_be_sample(family):
        return False
    if family.rows != "multinomial" and batches.total(_count_proportions):
        return False
    if family.is_count and not batches.total(_count_events):
        return False  # rates of 0 alone
    return batches.total(count_fractional_weights) > 0


def may_be_sample(family: Family) -> bool:
    """A Poisson model of 0 and 1 is a common way to risk ratios."""
    return family.rows in ("binomial", "multinomial") or family.name in ("poisson", "quasipoisson")


def count_fractional_weights(rows: Rows) -> int:
    weights = rows.weights
    if weights is None:
        return 0
    return int(np.count_nonzero((abs(weights - weights.round()) > WHOLE) | (weights < 0.5)))


def warn_of_fractions(fit: FitRecord, n_rows: float, batches: Batches) -> None:
    """Of a response that is no count. Only the model's own standard errors assume one."""
    family, name = fit.family, fit.model.response_name
    if family.estimates_dispersion or fit.figures.robust:
        return
    if has_rates(family) and not batches.total(count_broken_rates):
        return
    what, quasi, more = repr(name), "quasipoisson", ""
    if family.shape is None:
        more = ". Theta and the likelihood need counts too; give exposures as an offset"
    if family.rows == "binomial":
        what, quasi = f"{name!r} times the weights", "quasibinomial"
    warn(
        CountWarning(
            f"{what} is not a whole number in {n_rows:,.0f} rows. The fit goes ahead, but its "
            f"standard errors assume counts; those of family={quasi!r} or cov='HC1' do not{more}"
        )
    )


def _count_events(rows: Rows) -> int:
    return int(np.count_nonzero(rows.y))


def _count_proportions(rows: Rows) -> int:
    return int(np.count_nonzero((rows.y != 0) & (rows.y != 1)))
