"""Separation: rows that a combination of columns fits perfectly, in the limit.

A direction d separates if X d is zero on some rows and, on the others, has the sign towards
which their likelihood rises. The rows that stay finite confine d to their null space, which is
usually small; `directions.py` looks there.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.fitting.aliasing import generic_combination
from glmfast.fitting.estimate import Limit, cancellation
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, find_basis
lazy from glmfast.fitting.directions import Direction, find_direction, find_free_direction


@dataclass(frozen=True, slots=True)
class Separation:
    """`finite` is X on the other rows, and `basis` is its basis."""

    rows: Mask
    limit: Limit
    finite: ModelMatrix
    basis: Basis


def likely_separated(problem: Problem, eta: Floats) -> Mask:
    """The rows that a drifting fit has brought near their limit."""
    sides = problem.family.limit_sides(problem.y)
    if not sides.any():
        return np.zeros(len(eta), np.bool_)
    curvature = problem.row_term("expected", eta)
    constant = np.full(len(eta), problem.response.likelihood.constant_predictor)
    suspects: Mask = (sides != 0) & ~(curvature > 0.01 * problem.row_term("expected", constant))
    return suspects


def find_separation(problem: Problem, suspects: Mask, eta: Floats) -> Separation | None:
    """The largest set among the suspects that is separated. X has full rank."""
    if not suspects.any():
        return None
    sides = np.where(problem.family.limit_sides(problem.y) > 0, 1.0, -1.0)
    return separate(problem.matrix, sides, suspects, eta, problem.settings.pool)


def separate(
    matrix: ModelMatrix, sides: Floats, suspects: Mask, eta: Floats, pool: Any
) -> Separation | None:
    """The most suspects that one direction takes to their sides, while the other rows stay."""
    blocks = sorted((b for b in matrix.blocks if isinstance(b, Dense)), key=lambda b: b.start)
    is_dense = matrix.intercept and len(blocks) == len(matrix.blocks)
    while suspects.any():
        finite = matrix.take(np.flatnonzero(~suspects))
        basis = find_basis(finite, pool)
        if not basis.vanishing:
            return None
        rows = np.flatnonzero(suspects)
        margins = np.clip(np.nan_to_num(sides[rows] * eta[rows]), 1e-3, 1e12)
        if is_dense and not finite.n_rows:
            columns = [np.atleast_2d(block.values.T) for block in blocks]
            moves = np.vstack([np.ones(len(rows)), *columns])
            found = find_free_direction(np.multiply(moves, sides, out=moves).T, margins)
        else:
            found = find_direction(matrix.take(rows).to_sparse(), sides[rows], margins, basis.null)
        if isinstance(found, Direction):
            limit = describe_limit(basis, finite, found.values, found.vector, len(rows))
            return Separation(suspects, replace(limit, recession=found.recession), finite, basis)
        # The rank of the rows that stay finite then confirms what the programme found.
        suspects = np.zeros_like(suspects)
        suspects[rows[found]] = True
    return None


def describe_limit(
    basis: Basis, finite: ModelMatrix, values: Floats, direction: Floats, n_rows: int
) -> Limit:
    """`basis` is that of the rows that stay finite."""
    probe = generic_combination(basis)
    used = (probe != 0) & (basis.sizes > 0)
    left = cancellation(finite.select(used), probe[used], 1).max(initial=0) if used.any() else 0
    return Limit(values, direction, probe, 1e-14 + 10 * left, n_rows)
