"""Log-likelihoods in plain NumPy and a many-start optimiser, which share no code with glmfast."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import nbinom, poisson

# From y and eta to a row's deviance.
DEVIANCES = {
    "cauchit": lambda y, eta: -2 * np.log(np.arctan2(1, (1 - 2 * y) * eta) / np.pi),
    "gaussian log": lambda y, eta: (y - np.exp(eta)) ** 2,
    "gaussian inverse": lambda y, eta: (y - 1 / eta) ** 2,
    "gamma identity": lambda y, eta: 2 * (y / eta - 1 - np.log(y / eta)),
    "inverse_gaussian log": lambda y, eta: (y * np.exp(-eta) - 1) ** 2 / y,
    "inverse_gaussian identity": lambda y, eta: np.where(eta > 0, (y / eta - 1) ** 2 / y, np.inf),
}


@np.errstate(all="ignore")
def least_deviance(kind, x, y):
    """Of a line: the best of a dense grid of lines through two values of eta, then polished."""

    def deviances(intercepts, slopes):
        etas = intercepts[:, None] + slopes[:, None] * x
        return np.nan_to_num(DEVIANCES[kind](y, etas).sum(axis=1), nan=np.inf, posinf=np.inf)

    sizes = np.geomspace(0.01, 300, 30)
    lows, highs = (grid.ravel() for grid in np.meshgrid(*[np.append(-sizes, sizes)] * 2))
    slopes = (highs - lows) / np.ptp(x)
    lines = np.array([lows - slopes * x.min(), slopes])
    starts = lines.T[deviances(*lines).argsort()[:3]]
    options = {"xatol": 1e-7, "fatol": 1e-9}
    return min(
        minimize(
            lambda b: deviances(*b[:, None])[0], start, method="Nelder-Mead", options=options
        ).fun
        for start in starts
    )


def inflated_loglik(x, y, beta, theta=np.inf):
    """Both parts have the columns `x`."""
    mu, structural = np.exp(x @ beta[: x.shape[1]]), expit(x @ beta[x.shape[1] :])
    counts = poisson.pmf(y, mu) if theta == np.inf else nbinom.pmf(y, theta, theta / (theta + mu))
    return np.log(structural * (y == 0) + (1 - structural) * counts).sum()
