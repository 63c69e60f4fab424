"""Finite coefficients that stand in for a maximum that is at infinity, or is not unique.

They depend on the order of neither the rows nor the columns.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.design.blocks import Sparse
from glmfast.design.columns import right_products
from glmfast.design.products import column_spans, multiplier, transposed
from glmfast.errors import ConvergenceError
from glmfast.families import Family
from glmfast.fitting.aliasing import least_norm
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.models import fit_problem
from glmfast.fitting.newton import run_newton
from glmfast.fitting.parts import select_columns
from glmfast.fitting.problem import Predictor, Problem
from glmfast.fitting.rank import find_basis
from glmfast.results.prediction import linear_predictors, on_scale
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_problem

# Separated means stop about this far from their limit. With less, the coefficients that are held
# only by the doubt would have too few digits.
_DOUBT = 1e-7
_MOST_COST = 1e-4  # of the doubt, in deviance per row; under thin-tailed links it can be large
_MOST_DOUBLINGS = 100
_FEW_STEPS, _MANY_STEPS = 20, 300
_FLAT = 100  # times the variance that the doubt alone would leave
_SHRINK = 1e-3
_FAINT = 1e-3  # the weight in the norm of a column that only separated rows have


def finite_coefficients(fit: FitRecord) -> Floats:
    """Coefficients whose means on the training rows are those of the fit, or of its limit."""
    estimate, family = fit.estimate, fit.fitted_family
    if not (estimate.limit or fit.aliased):
        return estimate.beta.copy()
    with checked_problem(fit) as problem:
        problem = problem.with_predictors(problem.predictors[: len(fit.model.specs)], family)
        beta, matrix = estimate.beta, problem.matrix
        weights = np.ones(matrix.n_columns)
        if estimate.limit:
            along_one = replace(
                estimate, aliasing=None, limit=replace(estimate.limit, recession=None)
            )
            etas = linear_predictors(along_one, family, problem.predictors)
            is_finite = np.isfinite(np.array(etas)).all(axis=0)
            beta = _near_limit(problem, estimate, _means(family, etas), np.flatnonzero(~is_finite))
        if not fit.aliased:
            return beta
        if estimate.limit:  # the size of a coefficient that stands for infinity means nothing
            weights[transposed(matrix.absolute(), 1.0 * is_finite) == 0] = _FAINT
        weights[: int(matrix.intercept)] = 0
        null = find_basis(matrix, problem.settings.pool).null
        return least_norm(beta.reshape(-1, matrix.n_columns), null, weights).ravel()


def _near_limit(problem: Problem, estimate: Estimate, limits: Floats, separated: Indices) -> Floats:
    assert estimate.limit
    direction, recession = estimate.limit.direction, estimate.limit.recession
    if recession and recession.ties:
        sizes = transposed(problem.matrix.absolute(), np.ones(len(problem.y)))
        direction = recession.widest_direction(np.resize(sizes, len(direction)))
    beta = _go_along(problem, estimate.beta, direction, limits)
    family, kept = problem.family, np.ones(len(beta), np.bool_)
    if family.rows in ("binomial", "multinomial"):
        responses = np.arange(len(problem.predictors) + 1.0)
    elif family.link == "log" and problem.y.min() == 0:
        responses = np.array([limits.mean() or 1.0])
    else:
        return beta
    if estimate.aliasing:
        kept = ~estimate.aliasing.columns
        problem = select_columns(problem, kept)
    # With most rows separated the border is still far off.
    start = beta[kept] if 2 * len(separated) < len(problem.y) else None
    with suppress(ConvergenceError):
        doubted = _fit_with_doubt(problem, separated, responses, start)
        cost = doubted.deviance - estimate.deviance
        if not doubted.limit and cost < _MOST_COST * problem.response.survey["weight"]:
            beta[kept] = doubted.beta
    return beta


def _means(family: Family, etas: list[Floats]) -> Floats:
    return on_scale(family, etas, "response", None)[0]


def _fit_with_doubt(
    problem: Problem, separated: Indices, responses: Floats, start: Floats | None
) -> Estimate:
    """Fit again with a very light copy of each separated row for each of the responses.

    Many directions separate the rows, and they draw different borders between classes. This
    maximum depends neither on the order of the rows nor on the coding of the columns.
    """
    n_rows, n_copies = len(problem.y), len(responses) * len(separated)
    doubted = _with_copies(problem, np.tile(separated, len(responses)), _DOUBT / len(responses))
    doubted.y[n_rows:] = responses.repeat(len(separated))
    estimate = _refit(doubted, start)
    if problem.family.link != "logit" or not (estimate.limit or _is_flat(problem, estimate)):
        return estimate
    # Far from the border a copy's logistic loss is straight. A shrunken copy's bends there still.
    wider = _with_copies(doubted, np.arange(n_rows, n_rows + n_copies), 1 / _SHRINK)
    scales = np.repeat([1, _SHRINK], [n_rows + n_copies, n_copies])
    shrunk = Sparse((wider.matrix.to_sparse() * scales[:, None]).tocsr(), 0)
    matrix = replace(wider.matrix, intercept=False, blocks=(shrunk,))
    parts = [Predictor(matrix, None if wider.offset is None else wider.offset * scales)]
    with suppress(ConvergenceError):
        bent = _refit(wider.with_predictors(parts * len(wider.predictors)), estimate.beta)
        return replace(bent, deviance=estimate.deviance)
    return estimate


def _with_copies(problem: Problem, rows: Indices, weight: float) -> Problem:
    longer = problem.take(np.append(np.arange(len(problem.y)), rows))
    longer.weights = np.ones(len(longer.y)) if longer.weights is None else longer.weights
    longer.weights[len(problem.y) :] *= weight
    return longer


def _refit(problem: Problem, start: Floats | None) -> Estimate:
    parts = [replace(part, matrix=problem.matrix) for part in problem.predictors]
    problem = problem.with_predictors(parts)
    problem.settings = replace(problem.settings, with_null=False)
    # Unless it is patient, the driver mistakes the last steps for a drift.
    steps = _MANY_STEPS if start is None else _FEW_STEPS
    brief = replace(problem, settings=replace(problem.settings, max_iterations=steps))
    if estimate := run_newton(brief, start, patient=True).interior_estimate:
        return estimate
    return fit_problem(problem).estimate


def _is_flat(problem: Problem, estimate: Estimate) -> bool:
    """Whether some row's linear predictor is held far less firmly than by the doubt."""
    product = multiplier(problem.matrix, problem.settings.pool)
    mean_weight = problem.response.survey["weight"] / len(problem.y)
    return any(
        (
            product.variances(estimate.root[span], estimate.own[span]) * (mean_weight * _DOUBT)
            > _FLAT * (1 + product(estimate.beta[span], problem.offset) ** 2)
        ).any()
        for span in column_spans(part.matrix for part in problem.predictors)
    )


def _go_along(problem: Problem, beta: Floats, direction: Floats, limits: Floats) -> Floats:
    """Go along the direction until every mean is within the doubt of its limit."""
    family, matrix, margin = problem.family, problem.matrix, _DOUBT * (limits.max() or 1)
    starts = right_products(matrix, beta.reshape(-1, matrix.n_columns), problem.offset)
    speeds = right_products(matrix, direction.reshape(-1, matrix.n_columns))
    distances, errors = 2.0 ** np.arange(_MOST_DOUBLINGS) / abs(speeds).max(), []
    for distance in distances:
        errors.append(abs(_means(family, list(starts + distance * speeds)) - limits).max())
        if errors[-1] <= margin:
            break
    return np.asarray(beta + direction * distances[np.nanargmin(errors)])
