"""A weighted sample of the rows of all partitions, as a problem in memory."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from glmfast.arrays import Array, Floats
from glmfast.design.blocks import Block, Factors, Sparse
from glmfast.distributed.problem import SpreadProblem, View
from glmfast.distributed.reading import Piece
from glmfast.fitting.miniature import sample_size, take_telling_rows
from glmfast.fitting.problem import Predictor, Problem

type _Drawn = tuple[tuple[Predictor, ...], Array, Floats]  # with y and the weights


def gather_sample(problem: SpreadProblem) -> Problem:
    """Of all rows, if they are as few as a search in memory would take whole."""
    share = sample_size(problem.example) / problem.rows.n_rows
    drawn = problem.rows.partitions.reduce(partial(_draw, problem.view, share), _join)
    (first, *others), y, weights = drawn
    family, settings = problem.view.family, problem.settings
    return Problem(first.matrix, family, y, weights, None, first.offset, settings, (*others,))


def _draw(view: View, share: float, piece: Piece) -> _Drawn:
    problem = view.problem(piece.rows)
    sample = take_telling_rows(problem, math.ceil(share * len(problem.y)))
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    return sample.predictors, sample.y, weights


def _join(a: _Drawn, b: _Drawn) -> _Drawn:
    parts = []
    for one, other in zip(a[0], b[0], strict=True):
        blocks = tuple(map(_join_blocks, one.matrix.blocks, other.matrix.blocks, strict=True))
        matrix = replace(one.matrix, n_rows=len(a[1]) + len(b[1]), blocks=blocks)
        parts.append(Predictor(matrix, _stack(one.offset, other.offset)))
    return tuple(parts), np.append(a[1], b[1]), np.append(a[2], b[2])


def _join_blocks(a: Block, b: Block) -> Block:
    if isinstance(a, Sparse):
        return replace(a, values=sparse.vstack([a.values, b.values], format="csr"))
    if isinstance(a, Factors) and isinstance(b, Factors):
        codes = tuple(map(np.append, a.codes, b.codes, strict=True))
        return Factors(codes, a.coding, _stack(a.values, b.values))
    return replace(a, values=np.concatenate([a.values, b.values]))  # type: ignore[list-item]


def _stack(a: Array | None, b: Array | None) -> Array | None:
    return None if a is None or b is None else np.concatenate([a, b])
