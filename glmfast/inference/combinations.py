"""Linear combinations of the coefficients: their values and their variances."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Floats, Indices
from glmfast.design.blocks import ModelMatrix, Sparse
from glmfast.fitting.predictor import linear_predictor
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord

_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True, slots=True)
class Combinations:
    """The rows of `varying + outer(multiples, shared)`; the two use different columns.

    `varying` is a CSR array. A mean over a large factor has an entry for each of its levels, and
    `shared` holds those once for all the means.
    """

    varying: Any
    shared: Floats
    multiples: Floats

    @staticmethod
    def of(rows: Any) -> Combinations:
        return Combinations(
            sparse.csr_array(rows), np.zeros(rows.shape[1]), np.zeros(rows.shape[0])
        )

    def scaled(self, factors: Floats) -> Combinations:
        varying = sparse.csr_array(self.varying * factors[:, None])
        return replace(self, varying=varying, multiples=self.multiples * factors)

    def differences(self, first: Indices, second: Indices) -> Combinations:
        multiples = self.multiples[first] - self.multiples[second]
        return replace(
            self, varying=self.varying[first] - self.varying[second], multiples=multiples
        )

    def values(self, fit: FitRecord, offset: Floats) -> Floats:
        """Infinite or NaN where the fit leaves a combination so."""
        estimate, values = fit.estimate, np.empty(len(offset))
        if not (estimate.aliasing or estimate.limit or estimate.on_boundary):
            values[:] = self.varying @ estimate.beta + self.multiples * (
                self.shared @ estimate.beta
            )
            return values + offset
        shared = sparse.csr_array(self.shared[None])
        step = max(1, _ENTRIES_AT_ONCE // (shared.nnz + 1))
        for some in (slice(first, first + step) for first in range(0, len(offset), step)):
            rows = self.varying[some] + sparse.csr_array(self.multiples[some, None]) @ shared
            matrix = ModelMatrix(
                rows.shape[0], rows.shape[1], False, (Sparse(rows.sorted_indices(), 0),)
            )
            values[some] = linear_predictor(estimate, fit.fitted_family, matrix, offset[some])
        return values

    def times(self, matrix: Floats) -> Floats:
        return np.asarray(self.varying @ matrix + np.outer(self.multiples, self.shared @ matrix))

    def variances(self, covariance: Covariance) -> Floats:
        own = covariance.own
        return covariance.variances(
            self.times(covariance.root),
            self.varying.power(2) @ own + self.multiples**2 * (self.shared**2 @ own),
        )
