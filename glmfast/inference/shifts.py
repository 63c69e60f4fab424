"""Marginal effects of a factor whose every level adds the same to each row's linear predictor.

The average prediction and its gradient are then smooth functions of that shift. A few passes over
the rows, at chosen nodes, serve thousands of levels.
"""

from typing import Any

import numpy as np
lazy from scipy.interpolate import BarycentricInterpolator

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import transposed
from glmfast.families import CustomLink, Link
from glmfast.results.covariance import Covariance

# On a stretch of 2 in eta, 24 of Chebyshev's points give nine digits under the Cauchy link.
_STRETCH = 2.0
_NODES = (1 - np.cos(np.linspace(0, np.pi, 24))) / 2


def shifted_effects(
    link: Link | CustomLink,
    matrix: ModelMatrix,
    eta: Floats,
    shares: Floats,
    changes: Any,
    shifts: Floats,
    covariance: Covariance,
) -> tuple[Floats, Floats]:
    """By how much the mean, averaged with `shares`, moves under each change; and the variances.

    A row of the sparse `changes` is added to every row of X, and adds its shift to `eta`. The link
    must be the identity or have no unit. A shift that is not finite has the variance NaN.
    """
    root, own, is_finite = covariance.root, covariance.own, np.isfinite(shifts)
    squares = changes.power(2) @ own
    if link == "identity":
        return shifts, np.where(is_finite, covariance.variances(changes @ root, squares), np.nan)
    nodes, weights = _interpolate(link, np.append(0, np.where(is_finite, shifts, 0)))
    means, totals = np.empty((2, len(nodes)))
    sums = np.empty((len(nodes), len(own)))
    for k, node in enumerate(nodes):
        moved = eta + node
        slopes = shares * link.derivative(moved)
        means[k], totals[k] = shares @ link.inverse(moved), slopes.sum()
        sums[k] = transposed(matrix, slopes)
    # A gradient is gaps @ sums + slope * change. Thousands of them are never written out.
    gaps, slopes = weights[1:] - weights[0], weights[1:] @ totals
    along_root = gaps @ (sums @ root) + slopes[:, None] * (changes @ root)
    crossed = gaps @ (sums * own @ sums.T) + 2 * slopes[:, None] * (changes @ (sums * own).T)
    variances = covariance.variances(along_root, (crossed * gaps).sum(axis=1) + slopes**2 * squares)
    limits = link.inverse(shifts) - weights[0] @ means
    return np.where(is_finite, gaps @ means, limits), np.where(is_finite, variances, np.nan)


def _interpolate(link: Link | CustomLink, shifts: Floats) -> tuple[Floats, Floats]:
    """Nodes, and for each shift the weights that give its sums from theirs."""
    if link == "log":
        return np.zeros(1), np.exp(shifts)[:, None]
    stretches, positions = np.divmod(shifts / _STRETCH, 1)
    used, numbers = np.unique(stretches, return_inverse=True)
    if len(shifts) <= len(used) * len(_NODES):
        return shifts, np.eye(len(shifts))
    weights = np.zeros((len(shifts), len(used), len(_NODES)))
    lagrange = BarycentricInterpolator(_NODES, np.eye(len(_NODES)))
    weights[np.arange(len(shifts)), numbers] = lagrange(positions)
    return np.add.outer(used, _NODES).ravel() * _STRETCH, weights.reshape(len(shifts), -1)
