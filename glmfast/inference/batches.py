"""The training rows as a sandwich needs them: something to sum over, in memory or in partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from glmfast.data import Factor, as_factor
from glmfast.inputs.model import Rows
lazy from glmfast.inference.meat import ClusterSums

type ClusterSummer = Callable[[Rows, list[Factor]], list[ClusterSums]]


class Batches(Protocol):
    def total[Value](self, function: Callable[[Rows], Value]) -> Value:
        """The sum of its values over the batches."""

    def by_cluster(self, function: ClusterSummer) -> list[ClusterSums]:
        """It gets a batch with its `clusterings`. A cluster may have rows in several batches."""

    def count_clusters(self) -> int:
        """Of the first clustering."""


@dataclass(frozen=True, slots=True)
class OneBatch:
    rows: Rows

    def total[Value](self, function: Callable[[Rows], Value]) -> Value:
        return function(self.rows)

    def by_cluster(self, function: ClusterSummer) -> list[ClusterSums]:
        return function(self.rows, clusterings(self.rows))

    def count_clusters(self) -> int:
        return len(self.rows.clusters[0].drop_unused().levels)


def clusterings(rows: Rows) -> list[Factor]:
    """The one or two that were given and, of two, their intersection."""
    clusters = [cluster.drop_unused() for cluster in rows.clusters]
    if len(clusters) == 2:
        first, second = clusters
        clusters.append(as_factor(first.codes.astype("i8") * len(second.levels) + second.codes))
    return clusters
