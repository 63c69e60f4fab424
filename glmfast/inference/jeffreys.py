"""The profile of the penalised likelihood that Firth's fit maximises under a canonical link."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.products import multiplier
from glmfast.errors import ConvergenceError, DataError
from glmfast.fitting.careful import solve
from glmfast.fitting.firth import with_added_rows
from glmfast.fitting.newton import prepare_fit
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis
from glmfast.inference.collinearity import log_determinant
from glmfast.results.record import FitRecord

_MOST_ROUNDS = 2000


def penalised_loss(fit: FitRecord, problem: Problem) -> Callable[[Mask, Floats], float]:
    """A function of the free coefficients and the held values: the rise in penalised deviance.

    The penalty stays that of the whole design, as in Heinze and Schemper's intervals.
    """
    if fit.family.link not in ("logit", "log"):
        raise DataError(
            f"a bias-reduced fit with the {fit.family.link} link maximises no penalised "
            "likelihood, so it has no profile; use Wald intervals, or the logit link"
        )
    pool, unit = problem.settings.pool, fit.figures.mean_weight or 1.0
    problem = replace(problem, settings=replace(problem.settings, row_weight=unit))
    basis = find_basis(problem.matrix, pool)
    times, in_basis = multiplier(problem.matrix, pool), multiplier(basis.matrix, pool)
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights

    def evaluate(eta: Floats) -> tuple[float, Floats]:
        """The penalised deviance and the leverages."""
        point = prepare_fit(problem.with_matrix(basis.matrix).with_offset(eta), patient=True)
        if not point.evaluate(np.zeros(basis.matrix.n_columns)):
            raise ConvergenceError("the profile of the bias-reduced fit has lost its information")
        root, own, _ = point.covariance()
        leverages = problem.row_term("expected", eta) * in_basis.variances(root, own)
        return point.totals["deviance"] + unit * log_determinant(root, own), leverages

    fitted = times(fit.estimate.beta, problem.offset)
    least, fitted_leverages = evaluate(fitted)

    def loss(free: Mask, held: Floats) -> float:
        smaller = problem.with_matrix(problem.matrix.select(free))
        smaller = smaller.with_offset(times(held, problem.offset))
        eta, leverages, beta, last = fitted, fitted_leverages, None, math.inf
        for _ in range(_MOST_ROUNDS):
            beta = solve(with_added_rows(smaller, weights, leverages, eta), beta).beta
            eta = smaller.predictor(beta)
            objective, leverages = evaluate(eta)
            if abs(last - objective) < 1e-11 * unit + 1e-14 * abs(objective):
                return objective - least
            last = objective
        raise ConvergenceError("the profile of the bias-reduced fit did not converge")

    return loss
