"""Separation: rows that a combination of columns fits perfectly, in the limit.

A direction d separates if X d is zero on some rows and, on the others, has the sign towards
which their likelihood rises. The rows that stay finite confine d to their null space, which is
usually small and falls into independent parts; only there is linear programming needed.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from glmfast.arrays import Floats, Indices, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.fitting.cone import Cone
from glmfast.fitting.estimate import Limit, cancellation
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, find_basis, generic_combination


@dataclass(frozen=True, slots=True)
class Separation:
    rows: Mask
    limit: Limit


@dataclass(frozen=True, slots=True)
class _Part:
    """Null vectors that share no row with the others, and a direction among them."""

    vectors: Indices
    cone: Cone
    interior: Floats


def likely_separated(problem: Problem, eta: Floats) -> Mask:
    """The rows that a drifting fit has brought near their limit."""
    sides = problem.family.limit_sides(problem.y)
    if not sides.any():
        return np.zeros(len(eta), np.bool_)
    curvature = problem.row_term("expected", eta)
    constant = np.full(len(eta), problem.response.likelihood.constant_predictor)
    suspects: Mask = (sides != 0) & ~(curvature > 0.01 * problem.row_term("expected", constant))
    return suspects


def sides_of_separated(problem: Problem) -> Floats:
    """The infinity that each row's eta goes to, if it goes to one."""
    return np.where(problem.family.limit_sides(problem.y) > 0, 1.0, -1.0)


def find_separation(problem: Problem, suspects: Mask, eta: Floats) -> Separation | None:
    """The largest set among the suspects that is separated. X has full rank."""
    sides = sides_of_separated(problem)
    return separate(problem.matrix, sides, suspects, eta, problem.settings.pool)


def separate(
    matrix: ModelMatrix, sides: Floats, suspects: Mask, eta: Floats, pool: Any
) -> Separation | None:
    """The most suspects that one direction takes to their sides, while the other rows stay."""
    while suspects.any():
        finite = matrix.take(np.flatnonzero(~suspects))
        basis = find_basis(finite, pool)
        if not basis.null.shape[1]:
            return None
        rows = np.flatnonzero(suspects)
        signed = sparse.diags_array(sides[rows]) @ matrix.take(rows).to_sparse()
        margins = np.clip(np.nan_to_num(sides[rows] * eta[rows]), 1e-3, 1e12)
        null = _untangle(signed, basis.null)
        positive, parts = _explore(_exact_product(signed, null), margins)
        if positive.all():
            values, direction = _describe(parts, null)
            return Separation(suspects, describe_limit(basis, finite, values, direction, len(rows)))
        # The rank of the rows that stay finite then confirms what the programme found.
        suspects = np.zeros_like(suspects)
        suspects[rows[positive]] = True
    return None


def describe_limit(
    basis: Basis, finite: ModelMatrix, values: Floats, direction: Floats, n_rows: int
) -> Limit:
    """`basis` is that of the rows that stay finite."""
    probe = generic_combination(basis, finite)
    noise = 1e-14 + 10 * cancellation(finite, probe, 1).max(initial=0)
    return Limit(values, direction, probe, noise, n_rows)


def _exact_product(left: Any, right: Any) -> Any:
    """With zeros where terms cancel to rounding noise."""
    product = left @ right
    result = sparse.csr_array(product.multiply(abs(product) > 3e-14 * (abs(left) @ abs(right))))
    result.eliminate_zeros()
    return result


def _untangle(rows: Any, null: Any) -> Any:
    """A separated reference level has a null vector that moves all other separated levels too.

    Their own vectors undo that, and then each level is a part of its own.
    """
    moves = _exact_product(rows, null).tocsc()
    counts = np.diff(moves.indptr)
    hub = counts.argmax()
    squares = moves.multiply(moves).sum(axis=0)
    shares = -(moves.T @ moves[:, [hub]]).toarray().ravel() / np.where(squares > 0, squares, 1)
    shares[hub] = 1
    vector = _exact_product(null, sparse.csc_array(shares[:, None]))
    if _exact_product(rows, vector).nnz >= counts[hub]:
        return null
    return sparse.hstack([null[:, :hub], vector.tocsc(), null[:, hub + 1 :]], format="csc")


def _explore(rows: Any, margins: Floats) -> tuple[Mask, list[_Part]]:
    touches = (rows != 0).astype(np.float64)
    n_parts, part_of_vector = connected_components(touches.T @ touches, directed=False)
    moving = np.flatnonzero(np.diff(rows.indptr))
    part_of_row = part_of_vector[rows.indices[rows.indptr[moving]]]
    positive, parts = np.zeros(rows.shape[0], np.bool_), []
    for vectors, members in zip(
        _group(part_of_vector, n_parts), _group(part_of_row, n_parts), strict=True
    ):
        members = moving[members]
        cone = Cone.of(rows[members][:, vectors].toarray())
        positive[members], interior = cone.find_interior(margins[members])
        parts.append(_Part(vectors, cone, interior / (abs(cone.triangle @ interior).max() or 1)))
    return positive, parts


def _group(labels: Indices, n_labels: int) -> list[Indices]:
    ends = np.bincount(labels, minlength=n_labels).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _describe(parts: list[_Part], null: Any) -> tuple[Floats, Floats]:
    """The limit of each coefficient, and a direction that leads there."""
    values, combination = np.zeros(null.shape[0]), np.zeros(null.shape[1])
    for part in parts:
        forms = null[:, part.vectors]
        columns = np.unique(forms.indices)
        signs = part.cone.find_signs(forms[columns].toarray(), part.interior)
        with np.errstate(invalid="ignore"):  # opposite infinities leave the sign open
            values[columns] += signs * np.inf
        combination[part.vectors] = part.interior
    return values, null @ combination
