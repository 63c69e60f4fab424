"""The commonest separation: levels of a factor without events, or with nothing but events.

The response shows them, so no fit has to drift there first.
"""

from dataclasses import dataclass, replace

import numpy as np

from glmfast.arrays import Array, Floats, Mask
from glmfast.design.blocks import Factors, ModelMatrix
from glmfast.design.products import multiplier
from glmfast.fitting.estimate import EMPTY_SIZE, Aliasing, Estimate, Limit, generic_shares
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem
from glmfast.fitting.recession import Recession
from glmfast.kernel import compiled

_FEW_ROWS = 2_000
_ENDS = np.array([0.0, 1.0])


@dataclass(frozen=True, slots=True)
class Levels:
    """If each has a column to itself, `direction` has the sign with which that runs off."""

    rows: Mask
    direction: Floats | None


@dataclass(frozen=True, slots=True)
class _Cells:
    """The one-sided cells of a factor block."""

    block: Factors
    sides: Array  # of each cell
    cells: Array  # of each row
    rows: Mask


def is_worth_a_look(problem: Problem) -> bool:
    """Before a fit. On few rows the look would cost a good part of it, so it waits for trouble."""
    return problem.matrix.n_rows > _FEW_ROWS


def find_levels(problem: Problem) -> Levels | None:
    blocks = [b for b in problem.matrix.blocks if type(b) is Factors and b.values is None]
    if not blocks or problem.family.is_custom or not problem.response.likelihood.unit_free:
        return None
    ends = problem.family.limit_sides(_ENDS)

    def scan(skipped: Mask | None) -> list[_Cells]:
        found = []
        for block in blocks:
            codes, sizes = block.codes, block.coding.sizes
            sides = compiled.one_sided_cells(codes, sizes, problem.y, *ends, skipped)
            if sides is not None:
                cells = (
                    codes[0] if len(codes) == 1 else np.ravel_multi_index(codes, sizes, order="F")
                )
                found.append(_Cells(block, sides, cells, (sides != 0).take(cells)))
        return found

    if not (found := scan(None)):
        return None
    direction = _own_direction(found, problem.matrix.n_columns)
    rows = np.logical_or.reduce([part.rows for part in found])
    # Without those rows, a level of another factor can be left with one outcome too.
    while len(blocks) > 1 and ends.all() and (found := scan(rows)):
        rows, direction = np.logical_or.reduce([rows, *(part.rows for part in found)]), None
    return Levels(rows, direction)


def _own_direction(found: list[_Cells], n_columns: int) -> Floats | None:
    direction = np.zeros(n_columns)
    for part in found:
        coding, sides = part.block.coding, part.sides
        is_own = (np.bincount(coding.columns)[coding.columns] == 1) & (sides[coding.cells] != 0)
        if (np.bincount(coding.cells[is_own], minlength=len(sides)) != abs(sides)).any():
            return None
        # A level that has no row without another such level can go either way.
        others = [other.rows for other in found if other is not part]
        if others:
            alone = part.cells[part.rows & ~np.logical_or.reduce(others)]
            if len(np.unique(alone)) < np.count_nonzero(sides):
                return None
        direction[coding.columns[is_own]] = (sides[coding.cells] * np.sign(coding.weights))[is_own]
    return direction


def fit_without_levels(problem: Problem, levels: Levels) -> Estimate | None:
    """The limit, if their own columns are all that runs off and the rest is well-behaved."""
    if levels.direction is None or levels.rows.all():
        return None
    direction, columns = levels.direction, levels.direction != 0
    finite = problem.with_matrix(problem.matrix.select(~columns)).take(np.flatnonzero(~levels.rows))
    rest = run_newton(finite).interior_estimate
    held = problem.predictors[0].take(np.flatnonzero(levels.rows))
    # No pass has seen these rows, and a gap in them must not go unnoticed.
    eta = multiplier(held.matrix, problem.settings.pool)(direction, held.offset)
    if not rest or not np.isfinite(eta).all():
        return None
    values, probe = np.zeros((2, len(columns)))
    values[columns] = direction[columns] * np.inf
    probe[columns] = generic_shares(np.count_nonzero(columns)) / EMPTY_SIZE
    recession = Recession.of_columns(direction)
    limit = Limit(values, direction, probe, 1e-14, len(eta), recession=recession)
    return at_limit(problem, levels.rows, rest.with_aliased(Aliasing(columns, probe)), limit)


def take_response(problem: Problem, rows: Mask, matrix: ModelMatrix) -> Problem:
    """The problem on some rows, for which X has been taken already."""
    bare = problem.with_matrix(replace(problem.matrix, blocks=()))
    return bare.take(np.flatnonzero(rows)).with_matrix(matrix)


def at_limit(problem: Problem, rows: Mask, rest: Estimate, limit: Limit) -> Estimate:
    """The estimate for all rows, given that for the ones that are not separated."""
    deviance, pearson = rest.deviance, rest.pearson
    # Only the log link takes a row to a mean, 0, that need not be its response.
    if problem.family.link == "log" and problem.y[rows].any():
        held = take_response(problem, rows, ModelMatrix(int(rows.sum()), 0, False, ()))
        eta = np.full(len(held.y), -np.inf)
        deviance += float(held.row_term("deviance", eta).sum())
        pearson += float(held.row_term("pearson", eta).sum())
    return replace(rest, deviance=deviance, pearson=pearson, aliasing=None, limit=limit)
