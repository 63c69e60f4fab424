"""How a fit's information is spread over its clusters: the CR2 correction and its df.

With R R' the inverse information, cluster g has the share A = R' X'WX R of it, summed over the
cluster's rows. The shares add up to the identity. The methods are those of Bell and McCaffrey
(2002) and, for several restrictions, Pustejovsky and Tipton (2018), written in these sums.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmfast.arrays import Floats

# A direction that one cluster determines to within this has no residual, and adds no variance.
_FULL_SHARE = 1 - 1e-6
# A combination needs residuals for this part of its variance; a 5% test then errs in under 5.7%.
_LEAST_COVERED = 0.95
_ENTRIES_AT_ONCE = 2**18


@dataclass(frozen=True)
class ClusterShares:
    """`root` is R, and `shares` has a matrix for each cluster. A combination L comes as L @ R."""

    root: Floats
    shares: Floats

    def __reduce__(self) -> tuple[type, tuple[Floats, Floats]]:
        return ClusterShares, (self.root, self.shares)

    def corrected(self, sums: Floats) -> Floats:
        """Each cluster's sum of R' score, times (I - A)^(-1/2), which makes up for its leverage."""
        _, vectors, stretches = self._spectra
        return np.asarray(np.matvec(vectors, stretches * np.vecmat(sums, vectors)))

    @cached_property
    def of_coefficients(self) -> Floats:
        return self.degrees(self.root)

    def degrees(self, combinations: Floats) -> Floats:
        """Of the t test of each row. NaN for one that rests on what a single cluster says."""
        covered = np.vecdot(combinations @ self._covered, combinations)
        degrees = np.where(combinations.any(axis=1), np.nan, len(self.shares) - 1)
        rows = np.flatnonzero(covered > _LEAST_COVERED * np.vecdot(combinations, combinations))
        step = max(1, _ENTRIES_AT_ONCE // (self.shares[:, :1].size or 1))
        for first in range(0, len(rows), step):
            some = rows[first : first + step]
            standard = combinations[some] / np.sqrt(covered[some, None])
            degrees[some] = 2 / self._total_variance(standard[:, None])
        return np.asarray(degrees)

    def joint_degrees(self, combinations: Floats) -> float:
        """Of the Wishart distribution that is as variable as these rows' estimated covariance."""
        basis, count = np.linalg.qr(combinations.T)[0].T, len(combinations)
        covered, turn = np.linalg.eigh(basis @ self._covered @ basis.T)
        if count >= len(self.shares) or not covered[0] > _LEAST_COVERED:
            return math.nan
        standard = (turn / np.sqrt(covered)).T @ basis
        return count * (count + 1) / float(self._total_variance(standard[None])[0])

    @cached_property
    def _spectra(self) -> tuple[Floats, Floats, Floats]:
        """Eigenvalues a, eigenvectors, and (1 - a)^(-1/2); both are 0 without a residual."""
        values, vectors = np.linalg.eigh(self.shares)
        has_residual = values < _FULL_SHARE
        values = values * has_residual
        return values, vectors, has_residual / np.sqrt(1 - values)

    @cached_property
    def _operators(self) -> Floats:
        """A and A (I - A)^(-1/2) of each cluster, where it has residuals."""
        values, vectors, stretches = self._spectra
        return np.array([(vectors * v[:, None]) @ vectors.mT for v in (values, values * stretches)])

    @cached_property
    def _covered(self) -> Floats:
        return np.asarray(self._operators[0].sum(axis=0))

    def _total_variance(self, sets: Floats) -> Floats:
        """Of all entries of the estimated covariance of each set of rows, whose mean is I.

        Under normal errors the estimate is a quadratic form. Its block for a cluster with itself is
        L A L', and for two clusters it is minus the product of their L A (I - A)^(-1/2).
        """
        n_sets, count, size = sets.shape
        products = sets.reshape(-1, size) @ self._operators.reshape(-1, size).T
        own, moved = products.reshape(n_sets, count, 2, -1, size).transpose(2, 0, 3, 1, 4)
        total = _moments(own @ sets.mT[:, None]) - _moments(moved @ moved.mT)
        # All pairs of clusters, through the smaller of two Gram matrices.
        by_cluster = len(self.shares) <= size
        moved = moved if by_cluster else moved.swapaxes(1, 3)
        flat = moved.reshape(n_sets, moved.shape[1] * count, -1)
        gram = (flat @ flat.mT).reshape(n_sets, -1, count, moved.shape[1], count)
        traced = np.einsum("nasbs->nab", gram) if by_cluster else gram
        traced = traced.reshape(n_sets, -1)
        total += np.einsum("nasbt,natbs->n", gram, gram) + np.vecdot(traced, traced)
        return total


def _moments(blocks: Floats) -> Floats:
    """Over the clusters of each set, the squares of a block's entries and of its trace."""
    traces = np.einsum("ngss->ng", blocks)
    return np.asarray(np.einsum("ngst,ngst->n", blocks, blocks) + np.vecdot(traces, traces))
