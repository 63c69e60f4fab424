"""Sandwich covariances, as sums over rows that partitions of the data can add up.

The inverse information is R R' + D, where D is diagonal and belongs to a large factor. A row
whose score is s moves the estimate by R a + D f, with a = R' s, and f the factor's part of s.
Summing products of a, and not of s, keeps the digits when columns are nearly dependent.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Array, Floats
from glmfast.data import Factor, as_factor
from glmfast.design.blocks import ModelMatrix
from glmfast.errors import DataError
from glmfast.families import JointFamily, Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.inference.products import spans, weighted_products
from glmfast.inference.residuals import find_leverage, response_residuals, room_left
from glmfast.inference.training import Training, training_of
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord

_MOST_ENTRIES = 200_000_000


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
    """The sums of a and, as a sparse matrix, of f, with a row for each cluster."""

    coupled: Floats
    own: Any

    def __add__(self, other: ClusterSums) -> ClusterSums:
        return ClusterSums(self.coupled + other.coupled, self.own + other.own)


def robust_covariance(fit: FitRecord, kind: str, cluster_names: tuple[str, ...]) -> Covariance:
    estimate, data = fit.estimate, training_of(fit)
    matrices = [predictor.matrix for predictor in data.rows.predictors]
    scores = corrected_scores(fit, data, kind)
    if not data.rows.clusters:
        meat = sum_rows(estimate, matrices, [s * np.sqrt(data.frequencies) for s in scores])
        return sandwich(fit, kind, (), meat)
    scores = [s * data.frequencies for s in scores]
    sums = [
        sum_clusters(estimate, matrices, scores, cluster.codes, len(cluster.levels))
        for cluster in clusterings(data.rows.clusters)
    ]
    return sandwich(fit, kind, cluster_names, sums)


def corrected_scores(fit: FitRecord, data: Training, kind: str) -> list[Floats]:
    scores = row_scores(data)
    if kind in ("HC2", "HC3") and not fit.estimate.on_boundary:
        room = room_left(find_leverage(fit, data)) ** (0.5 if kind == "HC2" else 1)
        scores = [np.where(np.isnan(room), 0, scores[0] / room)]  # such a row has no residual
    return scores


def sandwich(
    fit: FitRecord, kind: str, cluster_names: tuple[str, ...], sums: RowMeat | list[ClusterSums]
) -> Covariance:
    """From the sums over all rows, or those for each of the `clusterings`."""
    estimate, n_rows, n_columns = fit.estimate, fit.nobs, fit.estimate.rank
    if n_rows <= n_columns:
        raise DataError("a sandwich is made of residuals, and a saturated model leaves none")
    scale = (n_rows - bool(cluster_names)) / (n_rows - n_columns) if kind == "HC1" else 1.0
    if isinstance(sums, RowMeat):
        counts, shares = [], [(1.0, of_rows(estimate, sums))]
    else:
        counts = [len(part.coupled) for part in sums]
        if 1 in counts:
            raise DataError(f"the rows used all have the same {cluster_names[counts.index(1)]!r}")
        # Two clusterings count their intersection twice, so it is taken off again.
        shares = [
            (sign * count / (count - 1), of_clusters(estimate, part))
            for sign, count, part in zip((1, 1, -1), counts, sums, strict=False)
        ]
    total = combine([(scale * share, part) for share, part in shares])
    return replace(total, kind=kind, cluster_names=cluster_names, n_clusters=tuple(counts[:2]))


def row_scores(data: Training) -> list[Floats]:
    """The derivative of one copy's log-likelihood in each predictor; 0 for a separated one."""
    family = data.family
    if isinstance(family, Multinomial):  # its means, unlike its log odds, are never open
        own = [family.classes.index(label) for label in family.parts]
        return list(data.weights * response_residuals(data).T[own])
    if isinstance(family, JointFamily):
        theta = [np.full(len(data.y), math.log(family.shape))] if family.shape else []
        etas = np.clip(np.nan_to_num([*data.etas, *theta]), -340, 340)
        likelihood = (type(family)("negative_binomial") if theta else family).likelihood()
        scores = data.weights * likelihood.row_terms(data.y, etas)[2 : 2 + len(data.etas)]
    else:
        scores = data.term("score")[None]
    return [np.where(np.isfinite(e), s, 0) for e, s in zip(data.etas, scores, strict=True)]


def sum_rows(estimate: Estimate, matrices: Sequence[ModelMatrix], scores: list[Floats]) -> RowMeat:
    own, width = _own_scores(estimate, matrices, scores), estimate.root.shape[1]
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
    """`codes` number the clusters from 0."""
    coupled = np.zeros((n_clusters, estimate.root.shape[1]))
    for rows, influence in weighted_products(matrices, scores, estimate.root):
        present, local = np.unique(codes[rows], return_inverse=True)
        coupled[present] += membership(local, len(present)) @ influence
    own = membership(codes, n_clusters) @ _own_scores(estimate, matrices, scores)
    return ClusterSums(coupled, sparse.csr_array(own))


def of_rows(estimate: Estimate, meat: RowMeat) -> Covariance:
    root, columns = estimate.root, np.flatnonzero(estimate.own)
    own, variances = np.zeros(len(root)), estimate.own[columns]
    if not len(columns):
        return _spectral(root, meat.coupled)
    own[columns] = variances**2 * meat.own
    # The rest is R H' + H R', a difference of two squares once R and H are alike in size.
    half = root @ meat.coupled / 2
    half[columns] += variances[:, None] * meat.crossed
    size = math.sqrt(np.trace(meat.coupled) / (2 * len(meat.coupled) or 1)) or 1
    roots = np.hstack([size * root + half / size, size * root - half / size]) / math.sqrt(2)
    return Covariance(roots, np.repeat([1.0, -1.0], root.shape[1]), own)


def of_clusters(estimate: Estimate, sums: ClusterSums) -> Covariance:
    root, own, columns = estimate.root, sums.own, np.flatnonzero(estimate.own)
    (n_clusters, width), size = sums.coupled.shape, len(root)
    if n_clusters > width and np.diff(own.indptr).max() <= 1:  # each lies within one level
        squares = own.power(2).sum(axis=0)
        nested = RowMeat(sums.coupled.T @ sums.coupled, own.T @ sums.coupled, squares)
        return of_rows(estimate, nested)
    if size * min(size, n_clusters) > _MOST_ENTRIES:
        raise DataError(
            f"{n_clusters:,} clusters that cut across {size:,} coefficients need too large a "
            "covariance; cluster by the large factor or within it"
        )
    variances = estimate.own[columns]
    if n_clusters <= size:
        influence = root @ sums.coupled.T
        influence[columns] += variances[:, None] * own.T.toarray()
        return Covariance(influence, np.ones(n_clusters), np.zeros(size))
    own = sparse.csr_array(own * np.sqrt(variances))
    crossed, basis = own.T @ sums.coupled, np.zeros((size, len(columns)))
    basis[columns, np.arange(len(columns))] = np.sqrt(variances)
    meat = np.block(
        [[sums.coupled.T @ sums.coupled, crossed.T], [crossed, (own.T @ own).toarray()]]
    )
    return _spectral(np.hstack([root, basis]), meat)


def combine(shares: Sequence[tuple[float, Covariance]]) -> Covariance:
    """The sum of each multiple times its covariance."""
    return Covariance(
        np.hstack([math.sqrt(abs(share)) * part.root for share, part in shares]),
        np.concatenate([math.copysign(1, share) * part.signs for share, part in shares]),
        np.sum([share * part.own for share, part in shares], axis=0),
    )


def clusterings(given: Sequence[Factor]) -> list[Factor]:
    """The one or two that were given and, of two, their intersection."""
    clusters = [cluster.drop_unused() for cluster in given]
    return clusters + [
        as_factor(a.codes.astype(np.int64) * len(b.levels) + b.codes)
        for a, b in itertools.combinations(clusters, 2)
    ]


def _spectral(basis: Floats, meat: Floats) -> Covariance:
    """basis @ meat @ basis.T, without the directions that only rounding has filled."""
    values, vectors = np.linalg.eigh(meat)
    kept = values > 1e-15 * values.max(initial=0)
    root = basis @ (vectors[:, kept] * np.sqrt(values[kept]))
    return Covariance(root, np.ones(root.shape[1]), np.zeros(len(root)))


def _own_scores(estimate: Estimate, matrices: Sequence[ModelMatrix], scores: list[Floats]) -> Any:
    parts = [sparse.csr_array((len(scores[0]), 0))]
    widths = [matrix.n_columns for matrix in matrices]
    for matrix, span, score in zip(matrices, spans(widths), scores, strict=True):
        if (kept := estimate.own[span] != 0).any():
            parts.append(matrix.select(kept).to_sparse() * score[:, None])
    return sparse.hstack(parts, format="csr")


def membership(codes: Array, n_clusters: int) -> Any:
    layout = np.ones(len(codes)), codes.astype(np.intp), np.arange(len(codes) + 1)
    return sparse.csc_array(layout, shape=(n_clusters, len(codes)))
