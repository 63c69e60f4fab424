"""Which combinations of null vectors move rows only towards their limit.

Most vectors belong to one level of a factor, whose rows fix their sign. Only the vectors that
rows tie together need their cone explored, and they fall into small independent parts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from glmfast.arrays import Floats, Indices, Mask
from glmfast.fitting.cone import Cone
from glmfast.fitting.recession import Recession


@dataclass(frozen=True, slots=True)
class Direction:
    """One of the separating directions, and the limit of each coefficient along them all."""

    values: Floats
    vector: Floats
    recession: Recession


def find_direction(rows: Any, sides: Floats, margins: Floats, null: Any) -> Direction | Mask:
    """A direction that moves every row to its side, or else the rows for which one may exist.

    `margins` are positive values that the moves may be near.
    """
    signed = rows.data * sides.repeat(np.diff(rows.indptr)), rows.indices, rows.indptr
    null, moves = _untangle(sparse.csr_array(signed, rows.shape), null)
    positive, signs, ties = _read_signs(moves)
    if not positive.all():
        return positive
    n_vectors, cones = len(signs), []
    combination = signs / np.sqrt(
        np.bincount(moves.indices, moves.data**2, n_vectors) + (signs == 0)
    )
    for vectors, members in _tied_parts(moves, ties, signs == 0):
        is_whole = (len(members), len(vectors)) == moves.shape
        cone = Cone.of((moves if is_whole else moves[members][:, vectors]).toarray())
        positive[members], interior = cone.find_interior(margins[members])
        combination[vectors] = interior / (abs(cone.triangle @ interior).max() or 1)
        cones.append((vectors, cone))
    if not positive.all():
        return positive
    values, pulls = np.zeros(null.shape[0]), null.data * signs.repeat(np.diff(null.indptr))
    _add_infinities(values, null.indices[pulls != 0], pulls[pulls != 0])
    hulls = tuple((vectors, cone.hull(combination[vectors])) for vectors, cone in cones)
    for vectors, hull in hulls:
        forms = null[:, vectors]
        columns = np.unique(forms.indices)
        _add_infinities(values, columns, hull.find_signs(forms[columns].toarray()))
    entries = null.indices, np.arange(n_vectors).repeat(np.diff(null.indptr)), null.data
    return Direction(values, null @ combination, Recession(entries, signs, hulls))


def find_free_direction(moves: Floats, margins: Floats) -> Direction | Mask:
    """Likewise where no row stays finite, for dense rows times their sides. None is zero."""
    cone = Cone.of(moves)
    positive, interior = cone.find_interior(margins)
    if not positive.all():
        return positive
    hull, each = cone.hull(interior), np.arange(len(interior))
    recession = Recession((each, each, np.ones(len(each))), np.zeros(len(each)), ((each, hull),))
    values = hull.find_signs(np.eye(len(each))) * np.inf
    return Direction(values, interior / abs(cone.triangle @ interior).max(), recession)


def _add_infinities(values: Floats, places: Indices, signs: Floats) -> None:
    with np.errstate(invalid="ignore"):  # opposite ones leave the sign open
        np.add.at(values, places, signs * np.inf)


def _read_signs(moves: Any) -> tuple[Mask, Floats, Mask]:
    """The rows that may move, each vector's sign or 0 if it is tied, and the rows that tie."""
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
    # Only a row in which some vector can pull the wrong way ties vectors together.
    signs, ties = 1.0 * up - down, np.zeros(len(counts), np.bool_)
    ties[row_of_entry[signs[moves.indices] * moves.data <= 0]] = True
    signs[moves.indices[ties[row_of_entry]]] = 0
    return positive, signs, ties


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
    if not products.nnz:
        return null, moves
    spans = ((own != 0).T @ hubs.power(2)).tocsr()[products.row, products.col]
    shares = products.data / squares[products.row]
    products.data = np.where(shares * products.data > (1 - 1e-12) * spans, shares, 0)
    own_vectors, hub_vectors = (null[:, np.flatnonzero(flags)] for flags in (is_own, ~is_own))
    simpler = sparse.hstack([own_vectors, hub_vectors - own_vectors @ products], format="csc")
    fewer = _exact_product(rows, simpler)
    return (simpler, fewer) if fewer.nnz < moves.nnz else (null, moves)


def _tied_parts(moves: Any, ties: Mask, is_tied: Mask) -> Iterator[tuple[Indices, Indices]]:
    """Each set of vectors that are tied together, with the rows that constrain it."""
    if not ties.any():
        return
    counts, first = np.diff(moves.indptr), moves.indices[moves.indptr[:-1]]
    if counts[ties].max() == np.count_nonzero(is_tied):  # one row ties them all
        part_of_vector = np.zeros(len(is_tied), np.intp)
    else:
        tying = ties.repeat(counts)
        links = first.repeat(counts)[tying], moves.indices[tying]
        graph = sparse.coo_array((np.ones(len(links[0])), links), (len(is_tied),) * 2)
        part_of_vector = connected_components(graph, directed=False)[1]
    rows = np.flatnonzero(ties | ((counts == 1) & is_tied[first]))
    vectors = np.flatnonzero(is_tied & (np.bincount(moves.indices, minlength=len(is_tied)) > 0))
    yield from zip(
        _group(vectors, part_of_vector[vectors]),
        _group(rows, part_of_vector[first[rows]]),
        strict=True,
    )


def _group(members: Indices, labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(labels[order])) + 1)
