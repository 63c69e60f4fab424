"""Sandwich covariances, from the rows' scores and their sums in `meat`."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
lazy from scipy.linalg.lapack import dpstrf

from glmfast.arrays import Floats
from glmfast.data import Factor, as_factor
from glmfast.errors import DataError
from glmfast.families import JointFamily, Multinomial
from glmfast.fitting.estimate import Estimate
from glmfast.inference.meat import ClusterSums, RowMeat, sum_clusters, sum_rows
from glmfast.inference.residuals import find_leverage, response_residuals, room_left
from glmfast.inference.training import Training, training_on
from glmfast.inputs.model import Rows
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord

_MOST_ENTRIES = 200_000_000


def robust_covariance(fit: FitRecord, kind: str, cluster_names: tuple[str, ...]) -> Covariance:
    """Of a fit that has just been made, whose rows therefore need no check."""
    assert fit.rows is not None
    if not fit.rows.clusters:
        return sandwich(fit, kind, (), row_meat(fit, fit.rows, kind))
    sums = cluster_sums(fit, fit.rows, kind, clusterings(fit.rows.clusters))
    return sandwich(fit, kind, cluster_names, sums)


def row_meat(fit: FitRecord, rows: Rows, kind: str) -> RowMeat:
    scores = _corrected_scores(fit, rows, kind)
    if rows.frequencies is not None:
        scores = [score * np.sqrt(rows.frequencies) for score in scores]
    return sum_rows(fit.estimate, [part.matrix for part in rows.predictors], scores)


def cluster_sums(fit: FitRecord, rows: Rows, kind: str, by: list[Factor]) -> list[ClusterSums]:
    scores, matrices = _corrected_scores(fit, rows, kind), [part.matrix for part in rows.predictors]
    if rows.frequencies is not None:
        scores = [score * rows.frequencies for score in scores]
    return [sum_clusters(fit.estimate, matrices, scores, c.codes, len(c.levels)) for c in by]


def _corrected_scores(fit: FitRecord, rows: Rows, kind: str) -> list[Floats]:
    data = training_on(fit, rows)
    scores = _row_scores(data)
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
        counts, shares = [], [(1.0, _of_rows(estimate, sums))]
    else:
        counts = [len(part.coupled) for part in sums]
        if 1 in counts:
            raise DataError(f"the rows used all have the same {cluster_names[counts.index(1)]!r}")
        # Two clusterings count their intersection twice, so it is taken off again.
        shares = [
            (sign * count / (count - 1), _of_clusters(estimate, part))
            for sign, count, part in zip((1, 1, -1), counts, sums, strict=False)
        ]
    total = _combine([(scale * share, part) for share, part in shares])
    return replace(total, kind=kind, cluster_names=cluster_names, n_clusters=tuple(counts[:2]))


def _row_scores(data: Training) -> list[Floats]:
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
    for eta, score in zip(data.etas, scores, strict=True):
        score[~np.isfinite(eta)] = 0
    return list(scores)


def _of_rows(estimate: Estimate, meat: RowMeat) -> Covariance:
    root, columns = estimate.root, np.flatnonzero(estimate.own)
    own, variances = np.zeros(len(root)), estimate.own[columns]
    if not len(columns):
        return _spectral(root, meat.coupled)
    own[columns] = variances**2 * meat.own
    # The rest is R H' + H R', a difference of two squares once R and H are alike in size.
    size = math.sqrt(np.trace(meat.coupled) / (len(meat.coupled) or 1)) or 1
    half = root @ (meat.coupled / (2 * size))
    half[columns] += variances[:, None] / size * meat.crossed
    roots = np.empty((len(root), 2, root.shape[1]))  # in place: it can be most of the memory
    np.multiply(root, size / 2, out=roots[:, 1])
    np.add(roots[:, 1], half, out=roots[:, 0])
    roots[:, 1] -= half
    return Covariance(roots.reshape(len(root), -1), np.repeat([1.0, -1.0], root.shape[1]), own)


def _of_clusters(estimate: Estimate, sums: ClusterSums) -> Covariance:
    root, own, columns = estimate.root, sums.own, np.flatnonzero(estimate.own)
    (n_clusters, width), size = sums.coupled.shape, len(root)
    if n_clusters > width and np.diff(own.indptr).max() <= 1:  # each lies within one level
        squares = own.power(2).sum(axis=0)
        nested = RowMeat(sums.coupled.T @ sums.coupled, own.T @ sums.coupled, squares)
        return _of_rows(estimate, nested)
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
    crossed = own.T @ sums.coupled
    lower = _pivoted_root(
        np.block([[sums.coupled.T @ sums.coupled, crossed.T], [crossed, (own.T @ own).toarray()]])
    )
    influence = root @ lower[:width]
    influence[columns] += np.sqrt(variances[:, None]) * lower[width:]
    return Covariance(influence, np.ones(influence.shape[1]), np.zeros(size))


def _combine(shares: Sequence[tuple[float, Covariance]]) -> Covariance:
    """The sum of each multiple times its covariance, whose root is overwritten."""
    roots = [np.multiply(part.root, math.sqrt(abs(share)), out=part.root) for share, part in shares]
    return Covariance(
        np.hstack(roots) if len(roots) > 1 else roots[0],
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


def _pivoted_root(meat: Floats) -> Floats:
    """L with L L' = meat, and as many columns as its rank. Eigenvectors cost ten times more."""
    factor, pivots, rank, _ = dpstrf(meat, lower=True)
    return np.asarray(np.tril(factor)[np.argsort(pivots), :rank])
