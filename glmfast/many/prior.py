"""Empirical Bayes for the variances of like columns, from each one's likelihood on a grid.

The grid is of x = log(1 + scale / theta). For large counts that is a log variance, whose usual
prior is an inverse gamma; but it ends at 0, the Poisson. Every prior on a list is weighted by how
well it explains the columns, so what few columns leave unknown of the prior is in the posterior.
"""

from functools import lru_cache

import numpy as np

from glmfast.arrays import Floats

_PRIOR_DFS = (1, 2, 3, 4.5, 7, 11, 18, 32, 70, 400)
_OUTLIER_SHARES = np.array([0.001, 0.03, 0.2])  # of columns whose x may be anywhere
_HOPELESS = 15  # a log-likelihood ratio from which the true prior recovers but once in exp(15)
_SLOPES = (0.0, 0.5, 1.0)  # within a class, theta may rise as one of these powers of the mean


def _density(logs: Floats) -> Floats:
    density: Floats = np.exp(logs - np.logaddexp.reduce(logs))
    return np.where(density > 1e-100, density, 0)  # products with subnormal numbers are slow


@lru_cache(maxsize=8)
def _priors(n_points: int, n_parts: int) -> tuple[Floats, Floats]:
    """A row of probabilities for each prior, and the logarithm of its weight before any data."""
    rows, weights = [], []
    x = np.arange(-n_points - n_parts, n_points + n_parts) / n_parts
    cluster = _density(-0.5 * (x - 2.5) ** 2)
    for df in _PRIOR_DFS:
        spread = np.sqrt(2 / df + 2 / df**2)
        every = max(1, int(n_parts * max(spread / 2.5, 0.05)))
        centres = np.arange(-every, n_points, every)
        gamma, normal = _density(-df / 2 * (x + np.exp(-x))), _density(-0.5 * (x / spread) ** 2)
        # Where the two are alike, a cluster of larger variances is the better second shape.
        for density in gamma, normal if df < 15 else 0.95 * gamma + 0.05 * cluster:
            places = n_points + n_parts - centres
            row = density[places[:, None] + np.arange(n_points)]
            row[:, 0] = density.cumsum()[places]  # no variance is below the Poisson's
            rows.append(row)
            weights.append(np.full(len(centres), np.log(every)))
    return np.concatenate(rows), np.concatenate(weights)


def posterior_moments(logs: Floats, means: Floats, n_parts: int) -> tuple[Floats, Floats]:
    """The mean and variance of each column's log(1 + mean / theta).

    `logs` has a row of log-likelihoods for each. The means ascend, in units of the grid's scale.
    """
    logs = logs - logs.max(axis=1, keepdims=True)
    alphas = np.expm1(np.arange(logs.shape[1]) / n_parts)
    moments, evidences = [], []
    for slope in _SLOPES if means[-1] > 2 * means[0] else _SLOPES[:1]:
        trend = (means[-1] / means[:, None]) ** slope
        moved = _at(logs, np.log1p(trend * alphas) * n_parts) if slope else logs
        posterior, evidence = _posteriors(moved, n_parts)
        u = np.log(1 + means[:, None] * trend * alphas)
        posterior *= u
        moments.append([posterior.sum(axis=1), np.vecdot(posterior, u)])
        evidences.append(evidence)
    shares = np.exp(np.array(evidences) - max(evidences))
    centres, squares = np.einsum("s,smk->mk", shares / shares.sum(), moments)
    return centres, squares - centres**2


def _at(values: Floats, places: Floats) -> Floats:
    """Each row of `values` at its own fractional places, along straight lines."""
    places = np.minimum(places, values.shape[1] - 1 - 1e-9)
    below = places.astype(np.intp)
    shares = places - below
    below += np.arange(len(values))[:, None] * values.shape[1]
    found: Floats = (1 - shares) * values.take(below) + shares * values.take(below + 1)
    return found


def _posteriors(logs: Floats, n_parts: int) -> tuple[Floats, float]:
    """From log-likelihoods; also the log of the evidence for this grid.

    Both matrices have a row for each column of Y, and `n_parts` points in each unit of x.
    """
    priors, scores = _priors(logs.shape[1], n_parts)
    likelihoods = np.exp(np.maximum(logs, -200))
    anywhere = likelihoods.mean(axis=1, keepdims=True)
    ratios, shares = likelihoods / anywhere, _OUTLIER_SHARES[:, None, None]
    scores = np.tile(scores, (len(shares), 1))
    for batch in np.split(ratios, [end for end in (8, 32, 128) if end < len(ratios)]):
        scores += np.log((1 - shares) * (batch @ priors.T) + shares).sum(axis=1)
        has_hope = scores.max(axis=0) > scores.max() - _HOPELESS
        priors, scores = priors[has_hope], scores[:, has_hope]
    # A column's own likelihood is taken out of the weights, as it is put back in below.
    weights = np.exp(scores - scores.max())[:, None] / ((1 - shares) * (ratios @ priors.T) + shares)
    prior = ((1 - shares) * weights).sum(axis=0) @ priors
    prior += (shares * weights).sum(axis=(0, 2))[:, None] / likelihoods.shape[1]
    posterior: Floats = prior * likelihoods
    evidence = np.log(anywhere).sum() + np.logaddexp.reduce(scores, axis=None)
    return posterior / posterior.sum(axis=1, keepdims=True), float(evidence)
