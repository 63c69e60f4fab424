"""The middle of a sandwich, as sums over rows that partitions of the data can add up.

The inverse information is R R' + D, where D is diagonal and belongs to a large factor. A row
whose score is s moves the estimate by R a + D f, with a = R' s, and f the factor's part of s.
Summing products of a, and not of s, keeps the digits when columns are nearly dependent.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Array, Floats, Indices
from glmfast.design.blocks import Factors, ModelMatrix, Sparse
from glmfast.design.products import column_spans, kernel_design, transposed
from glmfast.fitting.estimate import Estimate, whole_root
from glmfast.inference.products import weighted_products
from glmfast.kernel import compiled
from glmfast.kernel.threads import thread_pool

# By how much the rounding errors of X'WX may grow in R' X'WX R. The fit allows ten times more.
_MOST_GROWTH = 1e6
_WORK_OF_A_CALL = 100_000  # the products that NumPy makes while one cluster is handed to the kernel


@dataclass(frozen=True, slots=True)
class RowMeat:
    """The sums of a a', f a' and f squared."""

    coupled: Floats
    crossed: Floats
    own: Floats

    def __add__(self, other: RowMeat) -> RowMeat:
        return RowMeat(
            self.coupled + other.coupled, self.crossed + other.crossed, self.own + other.own
        )


@dataclass(frozen=True, slots=True)
class ClusterSums:
    """The sums of a and, as a sparse matrix, of f, with a row for each cluster.

    `shares` has each cluster's share of the information, flattened, or else no column.
    """

    coupled: Floats
    own: Any
    shares: Floats


def sum_rows(estimate: Estimate, matrices: Sequence[ModelMatrix], scores: list[Floats]) -> RowMeat:
    first, *others = matrices
    if len(others) <= 1 and not any(matrix.blocks or not matrix.intercept for matrix in others):
        of_first = estimate.of_columns(slice(first.n_columns))
        if meat := _from_gram(of_first, first, scores[0]):
            return (
                _with_constant(meat, of_first, first, scores, estimate.root[-1]) if others else meat
            )
    n_rows, width = len(scores[0]), estimate.root.shape[1]
    own = _own_sums(estimate, matrices, scores, np.arange(n_rows), n_rows)
    coupled, crossed = np.zeros((width, width)), np.zeros((own.shape[1], width))
    for rows, influence in weighted_products(matrices, scores, estimate.root):
        coupled += influence.T @ influence
        if own.nnz:
            crossed += own[rows].T @ influence
    return RowMeat(coupled, crossed, own.power(2).sum(axis=0))


def sum_clusters(
    estimate: Estimate,
    matrices: Sequence[ModelMatrix],
    scores: list[Floats],
    codes: Array,
    n_clusters: int,
) -> ClusterSums:
    """`codes` number the clusters from 0. Nothing is squared yet, so R may come last."""
    codes, is_own = codes.astype(np.intp), estimate.own != 0
    own = _own_sums(estimate, matrices, scores, codes, n_clusters)
    coupled = own @ estimate.root[is_own]
    for matrix, span, score in zip(matrices, column_spans(matrices), scores, strict=True):
        root = estimate.root[span]
        rest = ~is_own[span] & root.any(axis=1)  # thousands of levels may have no estimate
        coupled += _column_sums(matrix.select(rest), score, codes, n_clusters).T @ root[rest]
    return ClusterSums(coupled, own, np.empty((n_clusters, 0)))


def sum_shares(
    estimate: Estimate, matrix: ModelMatrix, weights: Floats, codes: Array, n_clusters: int
) -> Floats:
    """Each cluster's X'WX in the coordinates of `whole_root`, flattened."""
    root, roots = whole_root(estimate.root, estimate.own), np.sqrt(weights)
    size = root.shape[1]
    shares = np.zeros((n_clusters, size, size))
    if len(codes) * size**2 < _WORK_OF_A_CALL * n_clusters:
        for rows, columns in weighted_products([matrix], [roots], root):
            present, own = np.unique(codes[rows], return_inverse=True)
            add = membership(own, len(present))
            for k in range(size):
                shares[present, k] += add @ (columns * columns[:, k, None])
        return shares.reshape(n_clusters, -1)
    width, spreads = estimate.root.shape[1], np.sqrt(estimate.own[estimate.own != 0])
    members = np.split(codes.argsort(stable=True), np.bincount(codes).cumsum()[:-1])
    for share, some in zip(shares, members, strict=True):
        meat = sum_rows(estimate, [matrix.take(some)], [roots[some]])
        share[:width, :width], share[width:, width:] = meat.coupled, np.diag(meat.own * spreads**2)
        share[width:, :width] = meat.crossed * spreads[:, None]
        share[:width, width:] = share[width:, :width].T
    return shares.reshape(n_clusters, -1)


def membership(codes: Array, n_clusters: int, weights: Floats | None = None) -> Any:
    """The sparse matrix that adds up the rows of each cluster."""
    values = np.ones(len(codes)) if weights is None else weights
    layout = values, codes.astype(np.intp, copy=False), np.arange(len(codes) + 1)
    return sparse.csc_array(layout, shape=(n_clusters, len(codes)))


def _from_gram(estimate: Estimate, matrix: ModelMatrix, score: Floats) -> RowMeat | None:
    """By one pass of the kernel for the sum of s s'; None where that would lose digits."""
    with thread_pool() as pool:
        sums = compiled.ColumnSums(kernel_design(matrix, for_fitting=True), pool)
        is_coupled, columns, diagonal = sums.gram(np.square(score))
    root = estimate.root.copy()
    root[: int(matrix.intercept)] += sums.shifts @ estimate.root
    along, rest = columns @ root[is_coupled], ~is_coupled
    along[is_coupled] += columns[rest].T @ root[rest]
    along[rest] += diagonal[rest, None] * root[rest]
    coupled, is_own = root.T @ along, estimate.own != 0
    sizes = np.square(np.sqrt(diagonal[is_coupled]) @ abs(root[is_coupled]))
    sizes += diagonal[rest] @ np.square(root[rest])
    if not sizes.max(initial=0) * len(sizes) <= _MOST_GROWTH * np.trace(coupled):
        return None
    return RowMeat((coupled + coupled.T) / 2, along[is_own], diagonal[is_own])


def _with_constant(
    meat: RowMeat, estimate: Estimate, matrix: ModelMatrix, scores: list[Floats], row: Floats
) -> RowMeat:
    """With a second predictor that is one constant, such as log theta, whose root is `row`."""
    products = transposed(matrix, scores[0] * scores[1])
    half = np.outer(products @ estimate.root + row * np.square(scores[1]).sum() / 2, row)
    crossed = meat.crossed + np.outer(products[estimate.own != 0], row)
    return RowMeat(meat.coupled + half + half.T, crossed, meat.own)


def _column_sums(matrix: ModelMatrix, score: Floats, codes: Array, n_clusters: int) -> Floats:
    """Of score times column, with a row for each column and a column for each cluster."""
    sums = np.zeros((matrix.n_columns, n_clusters))
    if matrix.intercept:
        sums[0] = np.bincount(codes, score, n_clusters)
    for block in matrix.blocks:
        if isinstance(block, Factors):
            _add_factor_sums(sums, block, score, codes)
            continue
        values = block.values[:, None] if block.values.ndim == 1 else block.values
        own = sums[block.start : block.start + values.shape[1]]
        if isinstance(block, Sparse):
            own += (membership(codes, n_clusters, score) @ values).toarray().T
        elif len(own) > 1 and values.flags.c_contiguous and values.dtype == np.float64:
            own += (membership(codes, n_clusters, score) @ values).T
        else:  # SciPy would copy them all
            for total, column in zip(own, values.T, strict=True):
                total += np.bincount(codes, score * column, n_clusters)
    return sums


def _add_factor_sums(sums: Floats, block: Factors, score: Floats, codes: Indices) -> None:
    coding, n_clusters = block.coding, sums.shape[1]
    listed, entries = np.unique(coding.cells, return_inverse=True)
    starts = np.full(math.prod(coding.sizes), len(listed) * n_clusters)  # the others go last
    starts[listed] = np.arange(len(listed)) * n_clusters
    pairs = starts.take(block.cells()) + codes
    by_cell = np.bincount(pairs, _weighted(block, score), (len(listed) + 1) * n_clusters)
    shape = len(sums), len(listed) + 1
    table = sparse.coo_array((coding.weights, (coding.columns, entries)), shape)
    sums += table @ by_cell.reshape(-1, n_clusters)


def _own_sums(
    estimate: Estimate,
    matrices: Sequence[ModelMatrix],
    scores: list[Floats],
    codes: Array,
    n_clusters: int,
) -> Any:
    """The sums of f, as a sparse matrix with a row for each cluster."""
    parts = []
    for matrix, span, score in zip(matrices, column_spans(matrices), scores, strict=True):
        if (kept := estimate.own[span] != 0).any():
            sums = sparse.csr_array((n_clusters, kept.sum()))
            for block in matrix.select(kept).blocks:
                assert isinstance(block, Factors)
                table = block.coding.table(int(kept.sum()))
                entries = _weighted(block, score), (codes, block.cells())
                sums += sparse.csr_array(entries, (n_clusters, table.shape[0])) @ table
            parts.append(sums)
    return sparse.hstack(parts, format="csr") if parts else sparse.csr_array((n_clusters, 0))


def _weighted(block: Factors, score: Floats) -> Floats:
    return score if block.values is None else score * block.values
