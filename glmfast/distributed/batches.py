"""The partitions as batches for a sandwich. A cluster may have rows in several of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.data import Factor, level_label
from glmfast.distributed.partitions import Partitions
from glmfast.distributed.reading import Piece
from glmfast.inference.batches import ClusterSummer, clusterings
from glmfast.inference.meat import ClusterSums, membership
from glmfast.inputs.model import Rows

# The sums of some clusters, and a frame with the labels of each: one, or two for an intersection.
type _Labelled = tuple[pd.DataFrame, ClusterSums]


@dataclass(frozen=True, slots=True)
class PartitionBatches:
    """The functions are sent to the workers, so they must hold no rows."""

    partitions: Partitions

    def total[Value](self, function: Callable[[Rows], Value]) -> Value:
        return self.partitions.total(lambda piece: function(piece.rows))

    def by_cluster(self, function: ClusterSummer) -> list[ClusterSums]:
        labelled = self.partitions.reduce(
            partial(_sum_clusters, function), lambda a, b: list(map(_join, a, b, strict=True))
        )
        return [sums for _, sums in labelled]

    def count_clusters(self) -> int:
        labels: set[str] = self.partitions.reduce(_first_labels, lambda a, b: a | b)
        return len(labels)


def _first_labels(piece: Piece) -> set[str]:
    return set(map(level_label, piece.rows.clusters[0].drop_unused().levels))


def _sum_clusters(function: ClusterSummer, piece: Piece) -> list[_Labelled]:
    given = piece.rows.clusters
    clusters, labels = clusterings(piece.rows), []
    for cluster, factors in zip(clusters, [*zip(given), given], strict=False):
        firsts = np.unique(cluster.codes, return_index=True)[1]
        labels.append(
            pd.DataFrame({k: _labels(factor[firsts]) for k, factor in enumerate(factors)})
        )
    return list(zip(labels, function(piece.rows, clusters), strict=True))


def _labels(factor: Factor) -> Any:
    return np.array([*map(level_label, factor.levels)], object)[factor.codes]


def _join(a: _Labelled, b: _Labelled) -> _Labelled:
    labels = pd.concat([a[0], b[0]], ignore_index=True)
    codes = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    labels = labels.drop_duplicates()
    add, first, second = membership(codes, len(labels)), a[1], b[1]
    return labels, ClusterSums(
        add @ np.vstack([first.coupled, second.coupled]),
        sparse.csr_array(add @ sparse.vstack([first.own, second.own], format="csr")),
        add @ np.vstack([first.shares, second.shares]),
    )
