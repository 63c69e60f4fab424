"""One run of the kernel's Newton driver."""

import math
from dataclasses import dataclass
from typing import Any

from glmfast.arrays import Floats
from glmfast.design.products import kernel_parameters
from glmfast.families import Family
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.problem import Problem, Settings
from glmfast.kernel import compiled
lazy from glmfast.fitting.rank import find_basis

# Sums over rows are good to about 1e-14, so standard errors keep seven digits up to here.
MOST_INFLATION = 1e7


@dataclass(slots=True)
class Attempt:
    """Where the driver stopped. `estimate` is there if that is a maximum with accurate errors."""

    fit: Any
    status: str
    estimate: Estimate | None

    @property
    def beta(self) -> Floats:
        beta: Floats = self.fit.coefficients
        return beta

    @property
    def interior_estimate(self) -> Estimate | None:
        """Next to a bound the curvature can be so large that any step looks small."""
        return None if self.fit.is_near_bound else self.estimate


def choose_tolerance(settings: Settings, n_rows: int) -> float:
    # The last step, which is under the tolerance, is still taken; only the standard errors come
    # from before it. On few rows, one more pass to make them exact costs nothing.
    return settings.tolerance or (3e-7 if n_rows > 20_000 else 1e-10)


def prepare_fit(problem: Problem, *, patient: bool = False, tolerance: float | None = None) -> Any:
    settings = problem.settings
    tolerance = tolerance or choose_tolerance(settings, len(problem.y))
    parameters = kernel_parameters([problem.matrix, *[other.matrix for other in problem.others]])
    return compiled.Fit(parameters, problem.response, tolerance, settings.max_iterations, patient)


def run_newton(
    problem: Problem,
    start: Floats | None = None,
    *,
    patient: bool = False,
    tolerance: float | None = None,
    constant_deviance: float = math.inf,
    decrement: float = 0,
) -> Attempt:
    """With `decrement`, any point whose Newton decrement is smaller counts as the maximum."""
    if start is None and problem.near is not None and problem.matrix.n_columns:
        target = problem.near if problem.offset is None else problem.near - problem.offset
        start = find_basis(problem.matrix, problem.settings.pool).coefficients(target)
    fit = prepare_fit(problem, patient=patient, tolerance=tolerance)
    status = fit.approach(start, decrement) if decrement else fit.run(start, constant_deviance)
    if status == "converged" and decrement and not fit.evaluate(fit.coefficients):
        status = "singular"  # that stop had left the observed curvature
    return conclude(fit, status, len(problem.y), bool(problem.others), problem.family)


def stand_at(problem: Problem, beta: Floats) -> Estimate | None:
    """In one pass, for coefficients that are known to be the maximum."""
    fit = prepare_fit(problem)
    status = "converged" if fit.evaluate(beta) else "singular"
    attempt = conclude(fit, status, len(problem.y), bool(problem.others), problem.family)
    return attempt.interior_estimate


def conclude(fit: Any, status: str, n_rows: int, is_joint: bool, family: Family) -> Attempt:
    if status != "converged":
        return Attempt(fit, status, None)
    root, own, inflation = fit.covariance()
    if not inflation < MOST_INFLATION:
        return Attempt(fit, "singular", None)
    totals = fit.totals
    deviance = totals["deviance"]  # a hurdle's can be negative, and so can one that a user gives
    if not is_joint:
        floor = -math.inf if family.rows == "quasi" else 0.0
        # With as many independent columns as rows, what is left of the deviance is rounding.
        deviance = max(deviance, floor) if len(own) < n_rows else 0.0
    estimate = Estimate(fit.coefficients, root, own, deviance, totals["pearson"], fit.n_iterations)
    estimate.remainder = totals["remainder"]
    return Attempt(fit, status, estimate)


def objective_of(fit: Any) -> float:
    """Minus twice the log-likelihood where a kernel's fit stands, less the survey's constant."""
    totals = fit.totals
    return float(totals["deviance"] + totals["remainder"])


def joint_loglik(problem: Problem, estimate: Estimate) -> float:
    """For a likelihood in which no dispersion is left to estimate."""
    return float(problem.response.survey["constant"] - (estimate.deviance + estimate.remainder) / 2)
