"""Ridge fits, which use every column, by the cheapest of three routes.

Newton's method needs the curvature of all coefficients. With more columns than rows it can work
on as many combinations as there are rows. Gradients alone are enough where the columns are many
and not too strongly correlated; they get the time that Newton's method would take.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import Dense
from glmfast.design.columns import column_moments, gather, left_product, row_products
from glmfast.families import Multinomial
from glmfast.fitting.problem import Problem
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.kernel import compiled
from glmfast.penalised.penalty import Penalty, row_shares
from glmfast.penalised.subset import Solution, Subset, Unfinished, by_predictor, is_concave

_NOISE = 1e-13  # of the trace of X X'
_FEW = 100  # coefficients: up to here Newton's method always wins
_USUAL_PASSES = 30  # of a fit by gradients
_DENSE_PASSES = 300  # of one on many dense columns, which tend to be correlated
_LEFT_TO_GAIN = 1e-9  # of the objective, at most; the truth is far below this bound
_MOST_PASSES = 20_000


def ridge_solutions(
    problem: Problem, response: Any, penalty: Penalty, first: Solution, alphas: list[float]
) -> Iterator[Solution]:
    """For falling alphas, from the fit of the free columns."""
    n_rows, n_dense = len(problem.y), _count_dense(problem)
    is_wide = n_rows < min(np.count_nonzero(penalty.usable & ~penalty.free), MAX_OTHER_COLUMNS)
    n_passes = _DENSE_PASSES if n_dense > _FEW else _USUAL_PASSES
    if not is_wide:
        yield from _on_columns(problem, response, penalty, first, alphas, n_passes)
        return
    if n_rows > 10 * n_passes:
        subset = Subset(problem, response, penalty, by_predictor(penalty.usable, problem.family))
        alphas = (yield from _by_gradients(subset, first, alphas, n_passes, is_wide))[1]
    if alphas:
        yield from _in_row_space(problem, response, penalty, first, alphas)


def _count_dense(problem: Problem) -> int:
    sizes = (block.values.size for block in problem.matrix.blocks if isinstance(block, Dense))
    return sum(sizes) // len(problem.y)


def _on_columns(
    problem: Problem,
    response: Any,
    penalty: Penalty,
    first: Solution,
    alphas: list[float],
    n_passes: int,
) -> Iterator[Solution]:
    subset = Subset(problem, response, penalty, by_predictor(penalty.usable, problem.family))
    last, alphas = yield from _by_gradients(subset, first, alphas, n_passes, False)
    if alphas:
        subset.start_from(last)
        yield from map(subset.fit, alphas)


def _suits_gradients(subset: Subset) -> bool:
    """Only a convex objective with a penalty on every column shows when such a fit is done."""
    penalty, problem = subset.penalty, subset.problem
    return (
        np.count_nonzero(penalty.free) == problem.matrix.intercept
        and (is_concave(problem.family) or compiled.is_canonical(subset.response.likelihood))
        and not subset.is_bounded
    )


def _by_gradients(
    subset: Subset, first: Solution, alphas: list[float], n_passes: int, is_wide: bool
) -> Generator[Solution, None, tuple[Solution, list[float]]]:
    """Returns the last point reached, and the alphas that are left. A fit may need `n_passes`."""
    if subset.parameters.size <= _FEW or not _suits_gradients(subset):
        return first, alphas
    penalty, columns = subset.penalty, subset.columns
    start = first.whole()[:, columns]
    fit = compiled.RidgeFit(
        subset.parameters,
        subset.response,
        penalty.ridge[columns],
        penalty.means[columns],
        _curvatures(subset, start),
        start,
    )
    is_only_way = subset.is_too_large and not is_wide
    budget = _newton_cost(subset, fit, len(alphas), is_wide) / fit.pass_cost
    last = first
    for k, alpha in enumerate(alphas):
        n_left = len(alphas) - k
        if alpha == 0 or (budget < n_passes * n_left and not is_only_way):
            return last, alphas[k:]
        allowed = _MOST_PASSES if is_only_way else min(_MOST_PASSES, 2 * budget / (n_left + 1))
        solved = fit.run(alpha, _LEFT_TO_GAIN, int(allowed))
        beta = fit.coefficients.reshape(start.shape)
        last = Solution(alpha, columns, beta, fit.deviance, 0.0, fit.n_steps)
        if not solved and is_only_way:
            raise Unfinished(f"the fit of {beta.size:,} coefficients converges too slowly")
        if not solved:
            return last, alphas[k:]
        budget -= fit.n_steps
        yield last
    return last, []


def _curvatures(subset: Subset, start: Floats) -> Floats:
    """About the diagonal of half the deviance's curvature, for centred columns."""
    problem, penalty, columns = subset.problem, subset.penalty, subset.columns
    has_intercept = problem.matrix.intercept
    if isinstance(problem.family, Multinomial):
        total = problem.response.survey["weight"] / len(start)
    else:
        eta = np.full(len(problem.y), start[0, 0] * has_intercept)
        eta += 0 if problem.offset is None else problem.offset
        total = problem.row_term("expected", eta).sum()
    squares = penalty.spreads[columns] ** 2 + (not has_intercept) * penalty.means[columns] ** 2
    squares[: int(has_intercept)] = 1
    return np.asarray(total * squares)


def _newton_cost(subset: Subset, fit: Any, n_alphas: int, is_wide: bool) -> float:
    """In processor cycles, roughly."""
    n_rows, n_predictors = len(subset.problem.y), subset.parameters.n_predictors
    is_linear = subset.problem.family.rows == "gaussian"
    n_curvatures, n_passes = (1, 1) if is_linear else (2 + n_alphas / 5, 4 + 3 * n_alphas)
    if is_wide:
        rotation = n_rows * fit.pass_cost / n_predictors / 6 + n_rows**3
        n_sums = (n_rows * n_predictors) ** 2
        return float(rotation + n_sums * (n_curvatures * (20 + n_rows / 40) + 10 * n_alphas))
    n_sums = subset.parameters.size * subset.n_coupled
    passes = fit.pass_cost * (n_curvatures * fit.curvature_cost + n_passes)
    return float(passes + n_sums * (40 * n_curvatures + 5 * n_alphas))


def _in_row_space(
    problem: Problem, response: Any, penalty: Penalty, first: Solution, alphas: list[float]
) -> Iterator[Solution]:
    """The scaled coefficients lie in the span of the rows, and a rotation keeps their penalty.

    So the fit is one on the columns of L, where L L' = X X' for the scaled X.
    """
    from scipy.linalg import solve_triangular
    from scipy.linalg.lapack import dpstrf

    matrix, free = problem.matrix, penalty.free
    inverse = np.zeros(matrix.n_columns)
    np.divide(1, penalty.ridge, out=inverse, where=penalty.usable & ~free)
    means = left_product(np.full((1, matrix.n_rows), matrix.intercept / matrix.n_rows), matrix)[0]
    products = row_products(matrix, np.sqrt(inverse), means)
    for axis in (0, 1) if matrix.intercept else ():
        products -= products.mean(axis=axis, keepdims=True)
    lower, order, rank, _ = dpstrf(products, _NOISE * products.trace(), lower=True)
    lower, order = np.tril(lower[:, :rank]), order - 1

    own = gather(matrix, free)
    n_free, width = own.n_columns, own.n_columns + rank
    reduced = replace(
        own, n_columns=width, blocks=(*own.blocks, Dense(lower[order.argsort()], n_free))
    )
    ridge = (np.arange(width) >= n_free).astype(np.float64)
    moments = column_moments(reduced, row_shares(problem))
    solutions = _on_columns(
        problem.with_matrix(reduced),
        response,
        Penalty(0 * ridge, ridge, ridge, ridge >= 0, ridge == 0, 0.0, *moments),
        replace(first, columns=ridge == 0, beta=first.whole()[:, free]),
        alphas,
        _USUAL_PASSES,
    )
    square = np.asfortranarray(lower[:rank])
    for solution in solutions:
        shares = np.zeros((len(solution.beta), matrix.n_rows))
        shares[:, order[:rank]] = solve_triangular(square, solution.beta[:, n_free:].T, "T", True).T
        shares -= matrix.intercept * shares.mean(axis=1, keepdims=True)
        beta = left_product(shares, matrix) * inverse
        moved = beta @ means
        beta[:, free] = solution.beta[:, :n_free]
        beta[:, 0] -= moved
        yield replace(solution, columns=np.ones(matrix.n_columns, np.bool_), beta=beta)
