"""The linear restrictions that take a model to a smaller one.

Without aliasing they set some coefficients to zero. With it, other columns may stand in for those
that leave, and only the combinations that the data determines are tested.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from glmfast.arrays import Array, Floats, Mask
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import column_spans
from glmfast.fitting.rank import find_basis
from glmfast.inference.margins import kept_margins
from glmfast.kernel.threads import thread_pool
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord
from glmfast.results.terms import ModelTerm, columns_of

type Restrictions = Array  # a matrix, or the positions of single coefficients

MOST_DENSE = 3_000  # restrictions that are handled as a dense matrix


def of_dropping(fit: FitRecord, dropped: Mask) -> Restrictions | None:
    """None if they cannot be found, which takes the rows where an aliased column may return."""
    aliasing = fit.estimate.aliasing
    if not aliasing:
        return np.flatnonzero(dropped)
    positions = np.flatnonzero(dropped & ~aliasing.columns)
    involved = positions[aliasing.probe[positions] != 0]
    if not len(involved) or not (aliasing.columns & ~dropped)[involved[0] :].any():
        return positions
    return _estimable_among(fit, dropped)


def of_terms(fit: FitRecord, terms: list[ModelTerm]) -> Restrictions | None:
    """Those that take the terms out, but not the margins that other terms rest on."""
    size, margins = len(fit.estimate.beta), kept_margins(fit, terms)
    dropped = columns_of(terms, size)
    found = of_dropping(fit, dropped)
    if found is None or not margins.size or not len(found):
        return found
    if fit.estimate.aliasing and found.ndim == 1:  # a margin may hold aliased columns too
        found = _estimable_among(fit, dropped)
    if found is None or len(found) > MOST_DENSE:
        return None
    matrix = as_matrix(found, size)
    matrix = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    left, sizes, _ = np.linalg.svd(matrix @ margins)
    return np.asarray(left[:, np.count_nonzero(sizes > 1e-9) :].T @ matrix)


def between(small: FitRecord, large: FitRecord) -> Restrictions | None:
    """For two nested fits. A formula's labels show it; columns of arrays need their rows."""
    inner, outer = set(small.model.labels), large.model.labels
    if small.model.formula and large.model.formula and inner.issubset(outer):
        return of_dropping(large, np.array([label not in inner for label in outer]))
    return by_rows(small, large)


def by_rows(small: FitRecord, large: FitRecord) -> Restrictions | None:
    if small.rows is None or large.rows is None:
        return None
    pairs = list(zip(_fitted_matrices(large), _fitted_matrices(small), strict=True))
    tested = [np.arange(a.n_columns + b.n_columns) < a.n_columns for a, b in pairs]
    found = _estimable([_side_by_side(*pair) for pair in pairs], tested)
    return None if found is None else found[:, np.concatenate(tested)]


def times(restrictions: Restrictions, values: Floats) -> Floats:
    return restrictions @ values if restrictions.ndim == 2 else values[restrictions]


def covariance_of(restrictions: Restrictions, covariance: Covariance) -> Covariance:
    return covariance.of(restrictions) if restrictions.ndim == 2 else covariance.take(restrictions)


def as_matrix(restrictions: Restrictions, size: int) -> Floats:
    if restrictions.ndim == 2:
        return restrictions
    return np.asarray(restrictions[:, None] == np.arange(size), np.float64)


def is_separated(fit: FitRecord, restrictions: Restrictions) -> bool:
    """Whether some of them have no finite estimate."""
    if not (limit := fit.estimate.limit):
        return False
    sizes = times(abs(restrictions), abs(limit.probe))
    return bool((abs(times(restrictions, limit.probe)) > limit.noise * sizes).any())


def _estimable_among(fit: FitRecord, tested: Mask) -> Floats | None:
    if fit.rows is None:
        return None
    matrices = _fitted_matrices(fit)
    return _estimable(matrices, [tested[span] for span in column_spans(matrices)])


def _fitted_matrices(fit: FitRecord) -> list[ModelMatrix]:
    assert fit.rows is not None
    first, *others = (part.matrix for part in fit.rows.predictors)
    if fit.estimate.aliasing and fit.estimate.aliasing.skips_zeros:
        first = first.take(np.flatnonzero(fit.rows.y))
    return [first, *others]


def _side_by_side(first: ModelMatrix, second: ModelMatrix) -> ModelMatrix:
    positions = first.n_columns + np.arange(second.n_columns)
    moved = [part for block in second.blocks for part in block.move(positions)]
    first = first.append([np.ones(first.n_rows)] * second.intercept)
    size = first.n_columns + second.n_columns - second.intercept
    return replace(first, n_columns=size, blocks=(*first.blocks, *moved))


def _estimable(matrices: Sequence[ModelMatrix], tested: Sequence[Mask]) -> Floats | None:
    """The combinations of the tested coefficients on which no null vector of X has any effect."""
    if sum(map(np.count_nonzero, tested)) > MOST_DENSE:
        return None
    blocks = []
    for matrix, own in zip(matrices, tested, strict=True):
        block = np.zeros((0, len(own)))
        if own.any():
            with thread_pool() as pool:
                basis = find_basis(matrix, pool)
            sizes = np.where(basis.sizes > 0, basis.sizes, 1)
            null = basis.null * sizes[:, None]
            null = (null / np.sqrt(null.power(2).sum(axis=0))).tocsr()[np.flatnonzero(own)]
            values, vectors = np.linalg.eigh((null @ null.T).toarray())
            free = vectors[:, values < 1e-13].T
            block = np.zeros((len(free), len(own)))
            block[:, own] = np.where(abs(free) > 1e-12, free, 0) * sizes[own]
        blocks.append(block)
    return np.asarray(linalg.block_diag(*blocks))
