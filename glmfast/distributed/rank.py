"""A few made-up rows with the cross products of all, on which the rank analysis runs in memory.

They come from a QR factorisation, block by block, which loses no digits to squaring.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.design.products import column_spans
from glmfast.distributed.problem import SpreadProblem, View
from glmfast.distributed.reading import Piece
from glmfast.errors import ConvergenceError
from glmfast.fitting.problem import Problem

_MOST_COLUMNS = 3_000
_BLOCK_ENTRIES = 2**19


def condense(
    problem: SpreadProblem, part: int, choose: Callable[[Problem], Mask] | None = None
) -> ModelMatrix:
    """Stands in for one part's matrix, or for the rows of it that `choose` flags."""
    matrices = [predictor.matrix for predictor in problem.example.predictors]
    p = matrices[part].n_columns
    if p > _MOST_COLUMNS:
        raise ConvergenceError(
            "the model has dependent columns, or is separated, and with a Dask frame that can be "
            f"worked out for at most {_MOST_COLUMNS:,} columns, not {p:,}; remove nested factors, "
            "merge rare levels, or fit in memory"
        )
    assert problem.view.whole
    shifts = problem.view.whole[0][column_spans(matrices)[part]]
    triangle = problem.rows.partitions.reduce(
        partial(_triangle, problem.view, part, shifts, choose), _stack
    )
    rows = np.zeros((p + 1, p))
    rows[: len(triangle)] = triangle
    if not matrices[part].intercept or not rows.any():
        return ModelMatrix(p + 1, p, False, (Dense(rows, 0),))
    # A reflection spreads the intercept's one entry evenly, and so makes its column constant.
    normal = np.eye(1, p + 1)[0] - 1 / np.sqrt(p + 1)
    rows *= np.sqrt(p + 1) / rows[0, 0]
    rows -= np.outer(normal, normal @ rows / normal[0])
    return ModelMatrix(p + 1, p, True, (Dense((rows + shifts)[:, 1:], 1),) if p > 1 else ())


def _triangle(
    view: View, part: int, shifts: Floats, choose: Callable[[Problem], Mask] | None, piece: Piece
) -> Floats:
    problem = view.problem(piece.rows)
    matrix, p = problem.predictors[part].matrix, len(shifts)
    rows = np.flatnonzero(choose(problem)) if choose else np.arange(matrix.n_rows)
    triangle, size = np.zeros((0, p)), max(2 * p, _BLOCK_ENTRIES // p)
    for first in range(0, len(rows), size):
        block = matrix.take(rows[first : first + size]).to_sparse().toarray()
        triangle = _stack(triangle, block - shifts)
    return triangle


def _stack(upper: Floats, lower: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack([upper, lower]), mode="r"))
