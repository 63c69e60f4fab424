"""Each row's deviance and its derivatives from the textbook formulas, without glmfast."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

_POWERS = {"identity": 1, "sqrt": 2, "inverse": -1, "inverse_squared": -0.5}
_DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
_VARIANCE_POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2, "inverse_gaussian": 3}


def inverse_link(link, eta):
    with np.errstate(all="ignore"):
        if link in _POWERS:
            return eta ** float(_POWERS[link])
        if link == "negative_inverse":
            return -1 / eta
        return np.exp(eta if link == "log" else _log_probabilities(link, eta)[0])


def _log_probabilities(link, eta):
    """The logs of mu, of 1 - mu and of d mu / d eta."""
    if link == "identity":
        return np.log(eta), np.log1p(-eta), 0 * eta
    if link == "log":
        return eta, np.log(-np.expm1(eta)), eta
    if link == "cauchit":
        below, above = np.arctan2(1, -eta) / np.pi, np.arctan2(1, eta) / np.pi
        return np.log(below), np.log(above), -np.log(np.pi * (1 + eta**2))
    law = _DISTRIBUTIONS[link]
    below = np.where(eta < -700, eta, law.logcdf(eta)) if link == "cloglog" else law.logcdf(eta)
    return below, law.logsf(eta), law.logpdf(eta)


def _times(count, value):
    return np.where(count > 0, count * value, 0)


@dataclass
class Rows:
    """Callers silence NumPy's warnings: branches that are not taken overflow."""

    kind: str
    link: str
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows):
        return Rows(self.kind, self.link, self.y[rows], self.weights[rows])

    @property
    def bounds(self):
        if self.link == "negative_inverse" or (self.kind, self.link) == ("binomial", "log"):
            return -np.inf, 0.0
        if self.kind != "gaussian" and self.link in _POWERS:
            return 0.0, 1.0 if self.kind == "binomial" else np.inf
        return -np.inf, np.inf

    @property
    def sides(self):
        """The infinity towards which a row's likelihood rises all the way, or 0."""
        if self.link == "log":
            return -1.0 * (self.y <= 0)
        if self.kind == "binomial" and self.link != "identity":
            return 1.0 * (self.y == 1) - (self.y == 0)
        return np.zeros(len(self.y))

    def room(self, eta):
        return np.minimum(eta - self.bounds[0], self.bounds[1] - eta)

    def deviance(self, eta):
        y, mu = self.y, inverse_link(self.link, eta)
        if self.kind == "binomial":
            log_mu, log_rest, _ = _log_probabilities(self.link, eta.astype(float))
            half = _half_poisson(y, log_mu) + _half_poisson(1 - y, log_rest)
        elif self.kind == "poisson":
            half = _half_poisson(y, eta if self.link == "log" else np.log(mu))
        elif self.kind == "gamma":
            half = y / mu - 1 - np.where(mu < np.inf, np.log(y / mu), np.log(y) - eta)
        else:
            half = (y - mu) ** 2 / 2 if self.kind == "gaussian" else (y / mu - 1) ** 2 / y / 2
        return 2 * self.weights * half

    def derivatives(self, eta):
        """The score and the expected information."""
        y = self.y
        if self.kind == "binomial":
            log_mu, log_rest, log_slope = _log_probabilities(self.link, eta)
            up, down = np.exp(log_slope - log_mu), np.exp(log_slope - log_rest)
            if self.link == "cloglog":
                down = np.exp(eta)
            score, information = _times(y, up) - _times(1 - y, down), _times(up, down)
        elif (self.kind, self.link) == ("gaussian", "identity"):
            score, information = y - eta, 1
        else:
            mu, power = inverse_link(self.link, eta), _VARIANCE_POWERS[self.kind]
            rate = 1 if self.link == "log" else _POWERS.get(self.link, -1) / eta
            score = rate * (np.where(y != 0, y * mu ** (1.0 - power), 0) - mu ** (2.0 - power))
            information = rate**2 * mu ** (2.0 - power)
        return self.weights * score, self.weights * information

    def observed(self, eta):
        size = abs(eta) if self.link in (*_POWERS, "negative_inverse") else 1
        if (self.kind, self.link) == ("gaussian", "identity"):
            return self.weights
        above, below = (eta + s * 1e-5 * np.minimum(size, self.room(eta)) for s in (1, -1))
        return (self.derivatives(below)[0] - self.derivatives(above)[0]) / (above - below)

    def pearson(self, eta):
        if self.kind == "gaussian":
            return self.deviance(eta)
        score, information = self.derivatives(eta)
        return np.where(
            information > 0, score * (score / information), np.where(abs(score) > 1e-300, np.inf, 0)
        )


def _half_poisson(y, log_mu):
    """y log(y / mu) - y + mu, in a form that does not cancel."""
    gap = log_mu - np.log(y)
    return np.where(y > 0, y * (special.expm1(gap) - gap), np.exp(log_mu))
