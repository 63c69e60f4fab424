"""Rao and Scott's (1984) correction, which lets a likelihood-ratio test follow a sandwich.

The fall in deviance is then a sum of chi-squared variables, each times a design effect: an
eigenvalue of the sandwich of the restrictions against their covariance under the model.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.fitting.estimate import whole_root
from glmfast.inference.batches import OneBatch
from glmfast.inference.restrictions import (
    MOST_DENSE,
    Restrictions,
    covariance_of,
    is_separated,
    times,
)
from glmfast.inference.robust import robust_covariance
from glmfast.results.covariance import Covariance
from glmfast.results.record import FitRecord


@dataclass(frozen=True, slots=True)
class DesignEffects:
    """`values` are NaN where the sandwich cannot give them. `df` is that of their estimates."""

    values: Floats
    df: float

    def test(self, gain: float) -> tuple[float, float]:
        """The statistic and p-value, with Satterthwaite's degrees of freedom for the sum."""
        total = self.values.sum()
        ratio, count = max(gain, 0) / total, total**2 / np.square(self.values).sum()
        if self.df == math.inf:
            return ratio * len(self.values), float(special.chdtrc(count, count * ratio))
        return ratio, float(special.fdtrc(count, self.df, ratio))


def find_design_effects(
    small: FitRecord | None, large: FitRecord, restrictions: Restrictions, whole: FitRecord
) -> DesignEffects:
    """`small` and `large` may be refits of `whole`, whose kind of sandwich they then get."""
    count, df = len(restrictions), whole.df_test
    assert whole.figures.robust
    n_clusters = whole.figures.robust.n_clusters
    if not count:
        return DesignEffects(np.empty(0), df)
    if count > MOST_DENSE or (len(n_clusters) == 1 and count >= n_clusters[0]):
        return DesignEffects(np.full(count, math.nan), df)
    if large.estimate.on_boundary or is_separated(large, restrictions):
        # Such coefficients have no variance, so they take the smaller model's average effect.
        average = 0.0
        if (
            small
            and small.n_finite
            and small.deviance < math.inf
            and not small.estimate.on_boundary
        ):
            average = sandwich_like(small, whole).trace / small.n_finite
        return DesignEffects(np.full(count, average or math.nan), df)
    sandwich = sandwich_like(large, whole)
    model = large.inverse_information()
    values = _eigenvalues(*(covariance_of(restrictions, v) for v in (sandwich, model)))
    if large.family.shape is None:  # the gain is then one of log-likelihood
        values /= large.dispersion
    if sandwich.shares:
        df = sandwich.shares.joint_degrees(times(restrictions, sandwich.shares.root))
    is_singular = n_clusters and not values[0] > 1e-9 * values[-1]
    return DesignEffects(np.full(count, math.nan) if is_singular else values, df)


def of_theta(fit: FitRecord) -> float:
    """The design effect of an estimated theta; 1 at an end of its range."""
    shape = fit.figures.shape
    return (fit.theta_se / shape.std_error) ** 2 if shape and shape.std_error > 0 else 1.0


def sandwich_like(fit: FitRecord, whole: FitRecord) -> Covariance:
    if fit.figures.robust:
        return fit.figures.robust
    like, rows = whole.figures.robust, fit.rows
    assert like
    if rows is None or tuple(len(c.drop_unused().levels) for c in rows.clusters) != like.n_clusters:
        raise DataError(
            "this test needs the cluster of each row, which a saved result does not hold; fit the "
            "models again with cluster="
        )
    return robust_covariance(fit, like.kind, like.cluster_names, OneBatch(rows))


def _eigenvalues(sandwich: Covariance, model: Covariance) -> Floats:
    """In rising order. The roots keep digits that the matrices would lose."""
    root = whole_root(model.root, model.own)
    whiten = linalg.solve_triangular(np.linalg.qr(root.T, mode="r"), np.eye(len(root)), "T")
    return np.asarray(np.linalg.eigvalsh(sandwich.of(whiten).matrix()))
