"""All that fitting finds out about a model."""

import math
from dataclasses import dataclass

from glmfast.fitting.estimate import Estimate


@dataclass(frozen=True, slots=True)
class Shape:
    """An estimated theta or power, which `at_edge` lies at an end of its range.

    Where theta moves with the coefficients, `root` is the row of its log in the estimate's root.
    """

    value: float
    std_error: float = math.nan
    at_edge: bool = False
    root: tuple[float, ...] = ()


@dataclass(slots=True)
class Fitted:
    """`estimate` has the coefficients alone, without a shape. `checksum` is of X and the offsets.

    `loglik` is None where it follows from the deviance.
    """

    estimate: Estimate
    null_deviance: float
    checksum: int
    loglik: float | None = None
    shape: Shape | None = None
