"""A small, well-conditioned stand-in for a problem, on which many starts can be tried."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import Dense, Factors, ModelMatrix
from glmfast.design.products import multiplier
from glmfast.families import Gaussian
from glmfast.fitting.estimate import whole_root
from glmfast.fitting.newton import prepare_fit
from glmfast.fitting.parts import by_part
from glmfast.fitting.problem import Predictor, Problem, Settings
from glmfast.fitting.repeats import choose_rows

_MOST_COLUMNS = 60  # of a part; the others keep their coefficients
_LEAST_ROWS, _ROWS_PER_COLUMN = 1_000, 20


@dataclass(frozen=True, slots=True)
class Miniature:
    """Each part of `problem` has the orthogonal `columns`, with a mean square of 1.

    Its coefficients `origin` stand for the large problem's `beta`.
    """

    problem: Problem
    columns: list[Floats]
    origin: Floats
    beta: Floats
    changes: list[Floats]

    def enlarge(self, point: Floats) -> Floats:
        """The large problem's coefficients."""
        moves = zip(self.changes, by_part(self.problem, point - self.origin), strict=True)
        return self.beta + np.hstack([times(change, move) for change, move in moves])


def times(left: Floats, right: Floats) -> Floats:
    """The matrix product without BLAS, whose threads would spin beside the kernel's."""
    product: Floats = np.einsum("ij,j...->i...", left, right)
    return product


def sample_size(problem: Problem) -> int:
    n_columns = sum(min(part.matrix.n_columns, _MOST_COLUMNS) for part in problem.predictors)
    return max(_LEAST_ROWS, _ROWS_PER_COLUMN * n_columns)


def take_telling_rows(problem: Problem, size: int) -> Problem:
    """A sample of about `size` rows, weighted so that its likelihood estimates that of all.

    Outliers make the peaks, and an even sample would miss them. So a third of the draws go by
    leverage, and a third by the distance of the response from its mean.
    """
    n_rows, pool = len(problem.y), problem.settings.pool
    if n_rows <= 2 * size:
        return problem
    if problem.others:
        survey = problem.response.survey
        shares = np.subtract(problem.y, survey["y"] / survey["weight"], dtype=np.float64)
        shares *= shares
    else:
        constant = np.full(n_rows, problem.response.likelihood.constant_predictor)
        shares = abs(problem.family.row_term("deviance", problem.y, constant))
    if 0 < (mean := shares.mean()) < np.inf:
        shares *= 1 / mean
    else:
        shares[:] = 0
    shares += 1
    spare = None  # memory to use again, as new pages cost more than the sums
    matrices = {id(part.matrix): part.matrix for part in problem.predictors if part.matrix.blocks}
    for matrix in matrices.values():
        narrow = matrix.select(_moving_columns(matrix))
        if narrow.blocks:
            # A few rows show the spread of numbers, but not that of rare levels.
            is_dense = all(isinstance(block, Dense) for block in narrow.blocks)
            some = narrow.take(choose_rows(n_rows, 2 * size)) if is_dense and size > 500 else narrow
            leverages = multiplier(narrow, pool).variances(*_inverse_gram(some, pool))
            if 0 < (mean := leverages.mean()) < np.inf:
                leverages *= 1 / (mean * len(matrices))
                shares += leverages
            spare = leverages
    ends = np.cumsum(shares if problem.weights is None else shares * problem.weights, out=spare)
    draws = (np.arange(size) + np.random.default_rng(0).random(size)) * (ends[-1] / size)
    rows, counts = np.unique(ends[:-1].searchsorted(draws), return_counts=True)
    weights = counts / shares[rows] * (ends[-1] / size)
    return replace(problem.take(rows), weights=weights, response=None)


def shrink(problem: Problem, beta: Floats) -> Miniature:
    """`problem` has few rows."""
    pool, n_rows = problem.settings.pool, len(problem.y)
    bases: dict[int, tuple[Mask, ModelMatrix, Floats, Floats]] = {}
    parts, columns, origins, changes = [], [], [], []
    for part, own in zip(problem.predictors, by_part(problem, beta), strict=True):
        if id(part.matrix) not in bases:
            bases[id(part.matrix)] = _orthogonalise(part.matrix, pool)
        moving, matrix, basis, change = bases[id(part.matrix)]
        product = multiplier(part.matrix, pool)
        offset = part.offset if moving.all() else product(own * ~moving, part.offset)
        parts.append(Predictor(matrix, offset))
        origins.append(times(basis.T, product(own * moving, None, True)) / n_rows)
        columns.append(basis)
        changes.append(change)
    return Miniature(problem.with_predictors(parts), columns, np.hstack(origins), beta, changes)


def _moving_columns(matrix: ModelMatrix) -> Mask:
    moving = np.ones(matrix.n_columns, np.bool_)
    for block in matrix.blocks:
        if isinstance(block, Factors) and len(np.unique(block.coding.columns)) > _MOST_COLUMNS:
            moving[block.coding.columns] = False
    return moving & (moving.cumsum() <= _MOST_COLUMNS)


def _orthogonalise(matrix: ModelMatrix, pool: Any) -> tuple[Mask, ModelMatrix, Floats, Floats]:
    """The moving columns; their basis, as a model matrix and an array; and the change to it."""
    n_rows, moving = matrix.n_rows, _moving_columns(matrix)
    narrow = matrix.select(moving)
    if not narrow.blocks:
        return moving, narrow, np.ones((n_rows, narrow.n_columns)), np.eye(len(moving))[:, moving]
    root, own = _inverse_gram(narrow, pool)
    root = whole_root(root, own) * np.sqrt(n_rows)
    product = multiplier(narrow, pool)
    basis = np.array([product(column.copy()) for column in root.T])
    kept = np.einsum("ij,ij->i", basis, basis) > 0.9 * n_rows  # a dependence leaves next to nothing
    change = np.zeros((len(moving), kept.sum()))
    change[moving], basis = root[:, kept], basis[kept].T
    dense = ModelMatrix(n_rows, basis.shape[1], False, (Dense(basis, 0),) if kept.any() else ())
    return moving, dense, basis, change


def _inverse_gram(matrix: ModelMatrix, pool: Any) -> tuple[Floats, Floats]:
    """The inverse of X'X, as root root' + diag(own)."""
    zeros = np.zeros(matrix.n_rows, np.uint8)
    fit = prepare_fit(
        Problem(matrix, Gaussian(), zeros, None, None, None, Settings(pool)), patient=True
    )
    fit.evaluate(np.zeros(matrix.n_columns))
    root, own, _ = fit.covariance()
    return root, own
