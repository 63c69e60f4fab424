"""Separation: rows that a combination of columns fits perfectly, in the limit.

A direction d separates if X d is zero on some rows and, on the others, has the sign towards
which their likelihood rises. The rows that stay finite confine d to their null space, which is
usually small and falls into independent parts; only there is linear programming needed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Floats, Indices, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.fitting.cone import Cone
from glmfast.fitting.estimate import Limit, cancellation
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, find_basis, generic_combination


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
    while suspects.any():
        finite = matrix.take(np.flatnonzero(~suspects))
        basis = find_basis(finite, pool)
        if not basis.vanishing:
            return None
        rows = np.flatnonzero(suspects)
        signed = sparse.diags_array(sides[rows]) @ matrix.take(rows).to_sparse()
        margins = np.clip(np.nan_to_num(sides[rows] * eta[rows]), 1e-3, 1e12)
        null, moves = _untangle(signed, basis.null)
        positive, found = _explore(moves, margins, null)
        if found:
            limit = describe_limit(basis, finite, *found, len(rows))
            return Separation(suspects, limit, finite, basis)
        # The rank of the rows that stay finite then confirms what the programme found.
        suspects = np.zeros_like(suspects)
        suspects[rows[positive]] = True
    return None


def describe_limit(
    basis: Basis, finite: ModelMatrix, values: Floats, direction: Floats, n_rows: int
) -> Limit:
    """`basis` is that of the rows that stay finite."""
    probe = generic_combination(basis)
    used = (probe != 0) & (basis.sizes > 0)
    left = cancellation(finite.select(used), probe[used], 1).max(initial=0) if used.any() else 0
    return Limit(values, direction, probe, 1e-14 + 10 * left, n_rows)


def _exact_product(left: Any, right: Any) -> Any:
    """With zeros where terms cancel to rounding noise."""
    product = left @ right
    result = sparse.csr_array(product.multiply(abs(product) > 3e-14 * (abs(left) @ abs(right))))
    result.eliminate_zeros()
    return result


def _untangle(rows: Any, null: Any) -> tuple[Any, Any]:
    """Null vectors that move few rows each, and what they do to the rows.

    The vector of a separated reference level moves all other separated levels too. Their own
    columns undo that, and then each level is a part of its own.
    """
    is_own = np.diff(null.indptr) == 1
    moves = rows @ null if is_own.all() else _exact_product(rows, null)
    if is_own.all() or not is_own.any():
        return null, moves
    own, hubs = (moves[:, np.flatnonzero(flags)] for flags in (is_own, ~is_own))
    # A hub is a multiple of a column on that column's rows if Cauchy's inequality is tight there.
    products, squares = (own.T @ hubs).tocoo(), own.power(2).sum(axis=0)
    spans = ((own != 0).T @ hubs.power(2)).tocsr()[products.row, products.col]
    shares = products.data / squares[products.row]
    products.data = np.where(shares * products.data > (1 - 1e-12) * spans, shares, 0)
    own_vectors, hub_vectors = (null[:, np.flatnonzero(flags)] for flags in (is_own, ~is_own))
    simpler = sparse.hstack([own_vectors, hub_vectors - own_vectors @ products], format="csc")
    fewer = _exact_product(rows, simpler)
    return (simpler, fewer) if fewer.nnz < moves.nnz else (null, moves)


def _explore(moves: Any, margins: Floats, null: Any) -> tuple[Mask, tuple[Floats, Floats] | None]:
    """The rows that may be separated. If all are, each coefficient's limit and a direction."""
    counts, n_vectors = np.diff(moves.indptr), moves.shape[1]
    row_of_entry = np.arange(len(counts)).repeat(counts)
    # A row that one vector alone moves fixes that vector's sign, or with another such row stops it.
    alone = counts[row_of_entry] == 1
    up, down = (
        np.bincount(moves.indices[alone & (side * moves.data > 0)], minlength=n_vectors) > 0
        for side in (1, -1)
    )
    positive = counts > 0
    positive[row_of_entry[alone & (up & down)[moves.indices]]] = False
    if not positive.all():
        return positive, None
    # Only a row in which some vector can pull the wrong way ties vectors together.
    signs, ties = 1.0 * up - down, np.zeros(len(counts), np.bool_)
    ties[row_of_entry[signs[moves.indices] * moves.data <= 0]] = True
    is_tied = np.bincount(moves.indices[ties[row_of_entry]], minlength=n_vectors) > 0
    signs[is_tied] = 0
    combination = signs / np.sqrt(np.bincount(moves.indices, moves.data**2, n_vectors) + is_tied)
    values, pulls = np.zeros(null.shape[0]), null.data * signs.repeat(np.diff(null.indptr))
    with np.errstate(invalid="ignore"):  # opposite infinities leave the sign open
        np.add.at(values, null.indices[pulls != 0], pulls[pulls != 0] * np.inf)
    cones = []
    for vectors, members in _tied_parts(moves, ties, is_tied):
        is_whole = (len(members), len(vectors)) == moves.shape
        cone = Cone.of((moves if is_whole else moves[members][:, vectors]).toarray())
        positive[members], interior = cone.find_interior(margins[members])
        combination[vectors] = interior / (abs(cone.triangle @ interior).max() or 1)
        cones.append((vectors, cone))
    if not positive.all():
        return positive, None
    for vectors, cone in cones:
        forms = null[:, vectors]
        columns = np.unique(forms.indices)
        signs = cone.find_signs(forms[columns].toarray(), combination[vectors])
        with np.errstate(invalid="ignore"):
            values[columns] += signs * np.inf
    return positive, (values, null @ combination)


def _tied_parts(moves: Any, ties: Mask, is_tied: Mask) -> Iterator[tuple[Indices, Indices]]:
    """Each set of vectors that are tied together, with the rows that constrain it."""
    if not ties.any():
        return
    from scipy.sparse.csgraph import connected_components

    counts, first = np.diff(moves.indptr), moves.indices[moves.indptr[:-1]]
    if counts[ties].max() == np.count_nonzero(is_tied):  # one row ties them all
        part_of_vector = np.zeros(len(is_tied), np.intp)
    else:
        tying = ties.repeat(counts)
        links = first.repeat(counts)[tying], moves.indices[tying]
        graph = sparse.coo_array((np.ones(len(links[0])), links), (len(is_tied),) * 2)
        part_of_vector = connected_components(graph, directed=False)[1]
    rows = np.flatnonzero(ties | ((counts == 1) & is_tied[first]))
    vectors = np.flatnonzero(is_tied)
    yield from zip(
        _group(vectors, part_of_vector[vectors]),
        _group(rows, part_of_vector[first[rows]]),
        strict=True,
    )


def _group(members: Indices, labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(labels[order])) + 1)
