"""Ridge regression with more columns than rows.

The scaled coefficients lie in the span of the rows, and a rotation leaves their penalty as it is.
So the fit is one on the columns of L, where L L' = X X', and there are no more of those than rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.linalg.lapack import dpstrf

from glmfast.design.blocks import Dense
from glmfast.design.columns import column_moments, gather, left_product, row_products
from glmfast.fitting.problem import Problem
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.penalised.likelihood import by_predictor
from glmfast.penalised.penalty import Penalty, row_shares
from glmfast.penalised.routes import (
    USUAL_PASSES,
    Target,
    by_gradients,
    count_newton_passes,
    fits_of,
    likely_passes,
)
from glmfast.penalised.solution import Solution
from glmfast.penalised.subset import Subset

_NOISE = 1e-13  # of the trace of X X'


def suits_row_space(problem: Problem, penalty: Penalty) -> bool:
    n_penalised = int(np.count_nonzero(penalty.usable & ~penalty.free))
    return penalty.l1_ratio == 0 and len(problem.y) < min(n_penalised, MAX_OTHER_COLUMNS)


def wide_ridge(
    problem: Problem, response: Any, penalty: Penalty, first: Solution, targets: list[Target]
) -> Iterator[Solution]:
    """With very many rows, gradients in all the columns may be cheaper than X X'."""
    n_passes = likely_passes(problem.matrix)
    if len(problem.y) > 10 * n_passes:
        subset = Subset(problem, response, penalty, by_predictor(penalty.usable, problem.family))
        budget = partial(_cost, subset, len(targets))
        targets = (yield from by_gradients(subset, first, targets, n_passes, budget))[1]
    if targets:
        yield from _in_row_space(problem, response, penalty, first, targets)


def _cost(subset: Subset, n_fits: int, fit: Any) -> float:
    """In processor cycles, roughly."""
    n_rows, n_predictors = len(subset.problem.y), subset.parameters.n_predictors
    rotation = n_rows * fit.pass_cost / n_predictors / 6 + n_rows**3 / 10
    per_sum = count_newton_passes(subset, n_fits)[0] * (40 + n_rows / 40) + 10 * n_fits
    return float(rotation + per_sum * (n_rows * n_predictors) ** 2)


def _in_row_space(
    problem: Problem, response: Any, penalty: Penalty, first: Solution, targets: list[Target]
) -> Iterator[Solution]:
    matrix, free = problem.matrix, penalty.free
    inverse = np.zeros(matrix.n_columns)
    np.divide(1, penalty.ridge, out=inverse, where=penalty.usable & ~free)
    shares, means = row_shares(problem), penalty.means * matrix.intercept
    products = row_products(matrix, np.sqrt(inverse), means)
    if matrix.intercept:
        products -= shares @ products
        products -= (products @ shares)[:, None]
    lower, order, rank, _ = dpstrf(products, _NOISE * products.trace(), lower=True)
    lower, order = np.tril(lower[:, :rank]), order - 1

    own = gather(matrix, free)
    n_free, width = own.n_columns, own.n_columns + rank
    reduced = replace(
        own, n_columns=width, blocks=(*own.blocks, Dense(lower[order.argsort()], n_free))
    )
    ridge = (np.arange(width) >= n_free).astype(np.float64)
    moments = column_moments(reduced, shares)
    subset = Subset(
        problem.with_matrix(reduced),
        response,
        Penalty(0 * ridge, ridge, ridge, ridge >= 0, ridge == 0, 0.0, *moments),
        by_predictor(ridge >= 0, problem.family),
    )
    start = replace(first, columns=ridge == 0, beta=first.whole()[:, free])
    square = np.asfortranarray(lower[:rank])
    for solution in fits_of(subset, start, targets, USUAL_PASSES):
        by_row = np.zeros((len(solution.beta), matrix.n_rows))
        by_row[:, order[:rank]] = solve_triangular(square, solution.beta[:, n_free:].T, "T", True).T
        by_row -= matrix.intercept * by_row.sum(axis=1, keepdims=True) * shares
        beta = left_product(by_row, matrix) * inverse
        moved = beta @ means
        beta[:, free] = solution.beta[:, :n_free]
        beta[:, 0] -= moved
        yield replace(solution, columns=np.ones(matrix.n_columns, np.bool_), beta=beta)
