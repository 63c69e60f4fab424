"""Ridge regression with more columns than rows.

The scaled coefficients lie in the span of the rows, and a rotation leaves their penalty as it is.
So the fit is one on the principal components, of which there are no more than rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.design.blocks import Dense
from glmfast.fitting.problem import Problem
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.penalised.columns import Columns, gather
from glmfast.penalised.penalty import Penalty
from glmfast.penalised.subset import Solution, Subset

_NOISE = 1e-13  # of the largest eigenvalue


def suits_row_space(problem: Problem, penalty: Penalty) -> bool:
    n_penalised = int((penalty.usable & ~penalty.free).sum())
    return penalty.l1_ratio == 0 and len(problem.y) < min(n_penalised, MAX_OTHER_COLUMNS)


def ridge_in_row_space(
    problem: Problem,
    response: Any,
    columns: Columns,
    penalty: Penalty,
    first: Solution,
    alphas: list[float],
) -> Iterator[Solution]:
    matrix, free = problem.matrix, penalty.free
    inverse = np.zeros(matrix.n_columns)
    np.divide(1, penalty.ridge, out=inverse, where=penalty.usable & ~free)
    means = columns.products(np.full((1, matrix.n_rows), matrix.intercept / matrix.n_rows))[0]
    products = columns.row_products(np.sqrt(inverse), means)
    for axis in (0, 1) if matrix.intercept else ():
        products -= products.mean(axis=axis, keepdims=True)
    values, vectors = np.linalg.eigh(products)
    kept = values > _NOISE * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]

    own = gather(matrix, free)
    n_free, width = own.n_columns, own.n_columns + len(roots)
    reduced = replace(own, n_columns=width, blocks=(*own.blocks, Dense(vectors * roots, n_free)))
    ridge = (np.arange(width) >= n_free).astype(np.float64)
    subset = Subset(
        problem.with_matrix(reduced),
        response,
        Penalty(0 * ridge, ridge, ridge, ridge >= 0, ridge == 0, 0.0),
        np.ones((len(first.beta), width), np.bool_),
    )
    subset.start_from(replace(first, columns=ridge == 0, beta=first.whole()[:, free]))
    for alpha in alphas:
        solution = subset.fit(alpha)
        beta = columns.products(solution.beta[:, n_free:] / roots @ vectors.T) * inverse
        moved = beta @ means
        beta[:, free] = solution.beta[:, :n_free]
        beta[:, 0] -= moved
        yield replace(solution, columns=np.ones(matrix.n_columns, np.bool_), beta=beta)
