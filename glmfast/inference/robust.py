"""Sandwich covariances, from the rows' scores and their sums in `meat`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
lazy from scipy.linalg.lapack import dpstrf

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.fitting.estimate import Estimate, whole_root
from glmfast.inference.batches import Batches
from glmfast.inference.meat import ClusterSums, RowMeat
from glmfast.inference.scores import sum_by_cluster, sum_by_row, with_theta
from glmfast.results.clusters import ClusterShares
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord

_MOST_ENTRIES = 200_000_000
_FEW_CLUSTERS = 50
# CR2 keeps a square matrix for each cluster: so many entries by default, and when asked for.
_USUAL_SHARES, _MOST_SHARES = 10_000_000, 50_000_000


def robust_covariance(
    fit: FitRecord, kind: str | None, names: tuple[str, ...], batches: Batches
) -> Covariance:
    """Of a fit whose rows need no check. `names` are those of the clusterings."""
    kind = _choose_for_clusters(fit, kind, batches) if len(names) == 1 else kind or "HC0"
    scale = (fit.nobs - bool(names)) / fit.df_resid if kind == "HC1" else 1.0
    fit, estimate, shares = fit.without_rows(), with_theta(fit), None
    sums: Sequence[RowMeat | ClusterSums]
    if names:
        sums = by_cluster = batches.by_cluster(partial(sum_by_cluster, fit, kind))
        counts = [len(part.coupled) for part in by_cluster]
        if 1 in counts:
            raise DataError(f"the rows used all have the same {names[counts.index(1)]!r}")
        # Two clusterings count their intersection twice, so it is taken off again.
        multiples = [s * scale * n / (n - 1) for s, n in zip((1, 1, -1), counts, strict=False)]
        if by_cluster[0].shares.size:
            shares, corrected = _correct_for_leverage(fit, estimate, by_cluster[0])
            sums, multiples = [corrected], [1.0]
    else:
        sums, multiples, counts = [batches.total(partial(sum_by_row, fit, kind))], [scale], []
    parts = [
        _of_rows(estimate, s) if isinstance(s, RowMeat) else _of_clusters(estimate, s) for s in sums
    ]
    total, size = _combine(list(zip(multiples, parts, strict=True))), len(fit.estimate.beta)
    return Covariance(
        total.root[:size],
        total.signs,
        total.own[:size],
        kind,
        names,
        tuple(counts[:2]),
        float(np.dot(multiples, [_trace(estimate, part) for part in sums])),
        total.root[size] if len(total.root) > size else None,
        shares,
    )


def _choose_for_clusters(fit: FitRecord, kind: str | None, batches: Batches) -> str:
    if kind not in (None, "HC2") or isinstance(fit.family, JointFamily):
        return kind or "HC0"
    count, size = batches.count_clusters(), len(fit.estimate.beta)
    if kind is None:
        return "HC2" if count < _FEW_CLUSTERS and count * size**2 <= _USUAL_SHARES else "HC0"
    if count * size**2 > _MOST_SHARES:
        raise DataError(
            f"HC2 needs {size:,} x {size:,} numbers for each of the {count:,} clusters, and the "
            f"limit is {_MOST_SHARES:,} in all; use HC0 or HC1"
        )
    return kind


def _correct_for_leverage(
    fit: FitRecord, estimate: Estimate, sums: ClusterSums
) -> tuple[ClusterShares, ClusterSums]:
    """CR2. Theta's column of `estimate`, if there is one, is its last and stays as it is."""
    root, width = whole_root(fit.estimate.root, fit.estimate.own), fit.estimate.root.shape[1]
    shares = sums.shares.reshape(-1, root.shape[1], root.shape[1])
    clusters = ClusterShares(root, (shares + shares.mT) / 2)
    spreads = np.sqrt(estimate.own[estimate.own != 0])
    whole = clusters.corrected(np.hstack([sums.coupled[:, :width], sums.own.toarray() * spreads]))
    coupled = np.hstack([whole[:, :width], sums.coupled[:, width:]])
    return clusters, replace(
        sums, coupled=coupled, own=sparse.csr_array(whole[:, width:] / spreads)
    )


def _trace(estimate: Estimate, sums: RowMeat | ClusterSums) -> float:
    """Of the inverse information times the meat."""
    variances = estimate.own[estimate.own != 0]
    if isinstance(sums, RowMeat):
        return float(np.trace(sums.coupled) + variances @ sums.own)
    return float(np.square(sums.coupled).sum() + variances @ sums.own.power(2).sum(axis=0))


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
