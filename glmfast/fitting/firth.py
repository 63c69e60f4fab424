"""Firth's reduction of the mean bias, which also keeps separated estimates finite.

The adjusted score adds h mu'' / (2 mu') to each row's score, where h is its leverage. A few
fractional observations added to the row do the same, so the estimate is a fixed point of ordinary
fits to such data. For the logit link each of them raises the likelihood under Jeffreys' prior.
"""

from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import multiplier
from glmfast.errors import ConvergenceError
from glmfast.fitting.aliasing import without_aliased
from glmfast.fitting.careful import solve
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.newton import prepare_fit
from glmfast.fitting.peaks import find_highest
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis

_MEMORY = 6  # rounds that Anderson's extrapolation looks back
_ROUNDS_PER_ITERATION = 10  # of max_iter, because a round gains less than a Newton step


def fit_firth(problem: Problem) -> Estimate:
    if problem.matrix.intercept and not problem.matrix.blocks and problem.offset is None:
        return _fit_constant(problem)
    basis = find_basis(problem.matrix, problem.settings.pool)
    if basis.vanishing:
        return without_aliased(fit_firth, problem, basis)
    return _find_fixed_point(problem.with_matrix(basis.matrix)).in_basis(basis.change)


def _fit_constant(problem: Problem) -> Estimate:
    """Rows that share their eta act as one row with their mean and total weight."""
    survey = problem.response.survey
    y, weights = np.array([[survey["y"] / survey["weight"]], [survey["weight"]]])
    one = replace(problem.matrix, n_rows=1)
    estimate = _find_fixed_point(
        Problem(one, problem.family, y, weights, None, None, problem.settings)
    )
    eta = np.full(len(problem.y), estimate.beta[0])
    return replace(estimate, deviance=float(problem.row_term("deviance", eta).sum()))


def _find_fixed_point(problem: Problem) -> Estimate:
    n_rows, p = problem.matrix.n_rows, problem.matrix.n_columns
    weights = np.ones(n_rows) if problem.weights is None else problem.weights
    times, at_point = multiplier(problem.matrix, problem.settings.pool), prepare_fit(problem)
    tolerance = problem.settings.tolerance or 1e-9
    even = p * weights / weights.sum()
    first = with_added_rows(problem, weights, even, np.zeros(n_rows))
    beta = find_highest(first, solve(first)).beta  # of several roots, the one by the highest peak
    history: list[tuple[Floats, Floats]] = []
    for n_rounds in range(_ROUNDS_PER_ITERATION * problem.settings.max_iterations):
        eta = times(beta, problem.offset)
        if not at_point.evaluate(beta):
            if len(history) < 2:
                break
            beta, history = history[-1][0], []  # the extrapolation went too far
            continue
        root, own, _ = at_point.covariance()
        leverages = problem.row_term("expected", eta) * times.variances(root, own)
        refit = solve(with_added_rows(problem, weights, leverages, eta), beta).beta
        change = times(refit - beta)
        if np.all(abs(change) <= tolerance * np.maximum(1, abs(eta))):
            return Estimate(beta, root, own, at_point.totals["deviance"], np.nan, n_rounds + 1)
        if history and np.square(change).sum() > np.square(history[-1][1]).sum():
            beta, history = history[-1][0] if len(history) > 1 else refit, []
            continue
        history = [*history[-_MEMORY:], (refit, change)]
        beta = _extrapolate(history)
    raise ConvergenceError(
        f"the bias-reduced fit did not converge within max_iter={problem.settings.max_iterations}"
    )


def with_added_rows(problem: Problem, weights: Floats, leverages: Floats, eta: Floats) -> Problem:
    """Data whose ordinary score at eta is the adjusted score."""
    link, leverages = problem.family.link, leverages * problem.settings.row_weight
    if problem.family.rows == "poisson":
        return replace(problem, y=problem.y + leverages / (2 * weights), response=None)
    # A success has the score mu' / mu and a failure -mu' / (1 - mu).
    success, failure = (problem.family.row_term("score", np.full_like(eta, y), eta) for y in (1, 0))
    tilt = problem.family.row_term("turn", eta, eta) / (success - failure)
    trials = leverages * np.maximum(1, abs(tilt))
    events = weights * problem.y + trials * link.inverse(eta) + leverages * tilt / 2
    y = np.clip(events / (weights + trials), 0, 1)
    return replace(problem, y=y, weights=weights + trials, trials=None, response=None)


def _extrapolate(history: list[tuple[Floats, Floats]]) -> Floats:
    """Anderson's method: the mix of the last refits whose changes in eta cancel best."""
    refits, changes = (np.array(values) for values in zip(*history, strict=True))
    differences = changes[-1] - changes[:-1]
    gram = np.einsum("ik,jk->ij", differences, differences)
    shares = np.linalg.lstsq(gram, np.einsum("ik,k->i", differences, changes[-1]), rcond=1e-12)[0]
    mixed: Floats = refits[-1] - shares @ (refits[-1] - refits[:-1])
    return mixed
