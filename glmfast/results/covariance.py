"""A covariance matrix in a form that keeps digits, and stays small beside a very large factor."""

import math
from dataclasses import dataclass

import numpy as np

from glmfast.arrays import Floats, Indices
from glmfast.results.clusters import ClusterShares


@dataclass(frozen=True, slots=True)
class Covariance:
    """The matrix `root @ diag(signs) @ root.T + diag(own)`, where each sign is 1 or -1.

    `kind` is "model" or "HC0" to "HC3". The other fields belong to a fit's sandwich: the name and
    count of each clustering; the `trace` of its product with the information; the row of an
    estimated log theta below `root`; and for CR2, which is HC2 with clusters, their `shares`.
    """

    root: Floats
    signs: Floats
    own: Floats
    kind: str = "model"
    cluster_names: tuple[str, ...] = ()
    n_clusters: tuple[int, ...] = ()
    trace: float = math.nan
    theta: Floats | None = None
    shares: ClusterShares | None = None

    def matrix(self) -> Floats:
        matrix: Floats = (self.root * self.signs) @ self.root.T
        matrix[np.diag_indices_from(matrix)] += self.own
        return matrix

    def diagonal(self) -> Floats:
        return self.variances(self.root, self.own)

    def variances(self, along_root: Floats, own: Floats) -> Floats:
        """Of combinations L, from L @ root and L**2 @ own.

        Two-way clustering can make a variance negative; it is then NaN.
        """
        squares = np.square(along_root)
        variances: Floats = squares @ self.signs + own
        if (variances < 0).any():
            is_rounding = variances > -1e-12 * squares.sum(axis=1)
            return np.where(is_rounding, np.maximum(variances, 0), np.nan)
        return variances

    def take(self, positions: Indices) -> Covariance:
        """Of some of the coefficients."""
        return Covariance(self.root[positions], self.signs, self.own[positions])

    def of(self, combinations: Floats) -> Covariance:
        """Of `combinations @ beta`."""
        scaled, own_signs = combinations * np.sqrt(abs(self.own)), np.sign(self.own)
        counts = np.count_nonzero(scaled, axis=0)
        shared, alone = counts > 1, counts == 1
        return Covariance(
            np.hstack([combinations @ self.root, scaled[:, shared]]),
            np.append(self.signs, own_signs[shared]),
            np.square(scaled[:, alone]) @ own_signs[alone],
        )
