"""Sandwich covariances in one more pass. A cluster may have rows in several partitions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.data import Factor, level_label
from glmfast.distributed.learning import SpreadRows
from glmfast.distributed.reading import Piece
from glmfast.inference.meat import ClusterSums, RowMeat, membership
from glmfast.inference.robust import cluster_sums, clusterings, row_meat, sandwich
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord

# The sums of some clusters, and a frame with the labels of each: one, or two for an intersection.
_Labelled = tuple[pd.DataFrame, ClusterSums]


def robust_covariance(
    fit: FitRecord, rows: SpreadRows, kind: str, cluster_names: tuple[str, ...]
) -> Covariance:
    """`fit` is sent to the workers, so it must hold no rows."""
    if not cluster_names:
        return sandwich(fit, kind, (), rows.partitions.total(partial(_sum_rows, fit, kind)))
    labelled = rows.partitions.reduce(
        partial(_sum_clusters, fit, kind), lambda a, b: list(map(_join, a, b, strict=False))
    )
    return sandwich(fit, kind, cluster_names, [sums for _, sums in labelled])


def _sum_rows(fit: FitRecord, kind: str, piece: Piece) -> RowMeat:
    return row_meat(fit, piece.rows, kind)


def _sum_clusters(fit: FitRecord, kind: str, piece: Piece) -> list[_Labelled]:
    given = piece.rows.clusters
    clusters, labels = clusterings(given), []
    for cluster, factors in zip(clusters, [*zip(given), given], strict=False):
        firsts = np.unique(cluster.codes, return_index=True)[1]
        labels.append(
            pd.DataFrame({k: _labels(factor[firsts]) for k, factor in enumerate(factors)})
        )
    return list(zip(labels, cluster_sums(fit, piece.rows, kind, clusters), strict=True))


def _labels(factor: Factor) -> Any:
    return np.array([*map(level_label, factor.levels)], object)[factor.codes]


def _join(a: _Labelled, b: _Labelled) -> _Labelled:
    labels = pd.concat([a[0], b[0]], ignore_index=True)
    codes = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    labels = labels.drop_duplicates()
    add = membership(codes, len(labels))
    own = sparse.csr_array(add @ sparse.vstack([a[1].own, b[1].own], format="csr"))
    return labels, ClusterSums(add @ np.vstack([a[1].coupled, b[1].coupled]), own)
