"""Fit a problem that has shown signs of trouble, by finding out which trouble it is."""

import numpy as np

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError
from glmfast.fitting.aliasing import without_aliased
from glmfast.fitting.boundary import approach_boundary, fit_on_boundary, pinned_rows, rows_on_bound
from glmfast.fitting.estimate import Estimate, Limit
from glmfast.fitting.failures import no_convergence, refuse_overflow, respect_max_iter
from glmfast.fitting.levels import (
    Levels,
    at_limit,
    find_levels,
    fit_without_levels,
    is_worth_a_look,
    take_response,
)
from glmfast.fitting.newton import Attempt, run_newton
from glmfast.fitting.persist import persist
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, find_basis
from glmfast.fitting.separation import (
    Separation,
    find_separation,
    likely_separated,
)
from glmfast.fitting.starts import feasible_start, finite_start


def solve(problem: Problem, start: Floats | None = None) -> Estimate:
    if is_worth_a_look(problem) and (estimate := solve_levels(problem, find_levels(problem))):
        return estimate
    attempt = run_newton(problem, start)
    return attempt.interior_estimate or solve_carefully(problem, attempt)


def solve_levels(problem: Problem, levels: Levels | None) -> Estimate | None:
    """The limit, if these levels are separated."""
    if not levels:
        return None
    if estimate := fit_without_levels(problem, levels):
        return estimate
    basis = find_basis(problem.matrix, problem.settings.pool)
    if basis.vanishing:
        return without_aliased(solve, problem, basis)
    separation = find_separation(problem, levels.rows, np.zeros(len(problem.y)))
    return _fit_limit(problem, separation) if separation else None


def solve_carefully(problem: Problem, first: Attempt) -> Estimate:
    is_unseen = first.status != "singular" and not is_worth_a_look(problem)
    if is_unseen and (estimate := solve_levels(problem, find_levels(problem))):
        return estimate
    basis = find_basis(problem.matrix, problem.settings.pool)
    if basis.vanishing:
        return without_aliased(solve, problem, basis)

    status, beta, likelihood = first.status, first.beta, problem.response.likelihood
    if status in ("singular", "infeasible"):
        attempt = run_newton(problem.with_matrix(basis.matrix))
        if attempt.estimate and likelihood.is_unbounded and not attempt.fit.is_near_bound:
            return attempt.estimate.in_basis(basis.change)
        status, beta = attempt.status, basis.change @ attempt.beta
    if status == "infeasible":
        pinned = pinned_rows(problem, basis)
        if pinned.any():  # they are fitted exactly, whatever the coefficients
            return solve(problem.take(np.flatnonzero(~pinned)))
        beta = finite_start(problem, basis) if likelihood.is_unbounded else feasible_start(problem)

    separation = _suspect_separation(problem, beta)
    if separation:
        return _fit_limit(problem, separation)
    respect_max_iter(problem, status)
    if problem.family.bound_sides(problem.y).any():
        return _fit_within_bounds(problem)
    return _fit_interior(problem, basis, beta)


def _fit_interior(problem: Problem, basis: Basis, start: Floats) -> Estimate:
    beta, estimate = persist(problem, start)
    if (problem.family.rows, problem.family.link) == ("gaussian", "inverse"):
        beta, estimate = _cross_infinity(problem, beta, estimate)
        if estimate is None:
            restart = persist(problem, finite_start(problem, basis))
            beta, estimate = _cross_infinity(problem, *restart)
    # Rounding can end a drift and pass for convergence, so look again either way.
    if (problem.family.rows, problem.family.link) == ("gaussian", "log"):
        separation = _given_up(problem, beta)
    else:
        separation = _suspect_separation(problem, beta, everywhere=estimate is None)
    if separation:
        return _fit_limit(problem, separation)
    if estimate is None and problem.family.rows in ("binomial", "poisson"):
        # The maximum is finite, but so far out in a tail that the likelihood is flat to the last
        # bit. Any point within 1e-7 standard errors of it will do.
        mean_deviance = problem.row_term("deviance", problem.predictor(beta)).mean()
        if np.isfinite(mean_deviance):
            estimate = persist(problem, start, 1e-14 * mean_deviance)[1]
    if estimate is None:
        refuse_overflow(problem, beta)
        raise no_convergence(problem)
    return estimate


def _cross_infinity(
    problem: Problem, beta: Floats, estimate: Estimate | None
) -> tuple[Floats, Estimate | None]:
    """Under the inverse link, a mean that falls to 0 goes on with eta of the other sign."""
    unit, pool = problem.response.likelihood.unit, problem.settings.pool
    offset = 0 if problem.offset is None else problem.offset
    for _ in range(len(beta) + 1):
        eta = problem.predictor(beta)
        far = abs(eta) > 1e8 * unit
        if (
            not far.any()
            or not find_basis(problem.matrix.take(np.flatnonzero(~far)), pool).vanishing
        ):
            return beta, estimate  # the other rows hold every coefficient
        eta[eta == 0] = unit  # huge coefficients can cancel to the pole
        target = np.where(far, eta * (-100 * unit / abs(eta[far]).min()), eta) - offset
        basis = find_basis(problem.matrix, pool, np.where(far, 1e-12, 1))
        beta, estimate = persist(problem, basis.coefficients(target))
    return beta, None


def _suspect_separation(
    problem: Problem, beta: Floats, *, everywhere: bool = False
) -> Separation | None:
    eta = problem.predictor(beta)
    if everywhere:
        return find_separation(problem, problem.family.limit_sides(problem.y) != 0, eta)
    return find_separation(problem, likely_separated(problem, eta), eta)


def _given_up(problem: Problem, beta: Floats) -> Separation | None:
    """Under the log link, negative responses can take positive ones with them to a mean of 0."""
    eta = problem.predictor(beta)
    suspects = (problem.y <= 0) | (problem.family.link.inverse(eta) < 1e-8 * problem.y)
    return find_separation(problem, suspects, eta) if problem.y.min() <= 0 else None


def _fit_limit(problem: Problem, separation: Separation) -> Estimate:
    """The rows that stay finite decide the finite part."""
    if separation.rows.all():
        zeros = np.zeros(problem.matrix.n_columns)
        rest = Estimate(zeros, np.zeros((len(zeros), 0)), zeros, 0.0, 0.0, 0)
    else:
        finite = take_response(problem, ~separation.rows, separation.finite)
        rest = without_aliased(solve, finite, separation.basis)
    if rest.limit:  # more rows were separated than had shown it
        return _fit_limit(problem, _widen(problem, separation, rest.limit))
    return at_limit(problem, separation.rows, rest, separation.limit)


def _widen(problem: Problem, known: Separation, of_rest: Limit) -> Separation:
    suspects = known.rows | of_rest.leaves_open(problem.matrix)
    separation = find_separation(problem, suspects, problem.predictor(known.limit.direction))
    if not separation or separation.limit.n_rows <= known.limit.n_rows:
        raise ConvergenceError("the data is separated, but too narrowly to tell in which rows")
    return separation


def _fit_within_bounds(problem: Problem) -> Estimate:
    start = feasible_start(problem)
    # A barrier has no minimum while some rows can run off to infinity.
    separation = _suspect_separation(problem, start, everywhere=True)
    if separation:
        return _fit_limit(problem, separation)
    beta, touching = approach_boundary(problem, start)
    if not touching.any():
        beta, estimate = persist(problem, beta)
        if estimate:
            return estimate
        touching = rows_on_bound(problem, beta)  # a level ridge of maxima ends there
        if not touching.any():
            raise no_convergence(problem)
    return fit_on_boundary(problem, beta, touching, solve)
