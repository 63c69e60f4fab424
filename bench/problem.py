"""What every contender is asked to do, and how its answer is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaln, gammaln, xlogy

Array = NDArray[np.floating]
Rows = Array | pd.DataFrame

TWEEDIE_POWER = 1.5


def _tweedie(y: Array, mu: Array) -> Array:
    a, b = 1 - TWEEDIE_POWER, 2 - TWEEDIE_POWER
    return y**b / (a * b) - y * mu**a / a + mu**b / b


def _negative_binomial(y: Array, mu: Array, theta: Array) -> Array:
    ways = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1)
    return theta * np.log1p(mu / theta) + y * np.log1p(theta / mu) - ways


def _zero_inflated(y: Array, mu: Array, zero: Array) -> Array:
    poisson = np.exp(xlogy(y, mu) - mu - gammaln(y + 1))
    return -np.log(zero * (y == 0) + (1 - zero) * poisson)


def _beta(y: Array, mu: Array, precision: Array) -> Array:
    a, b = mu * precision, (1 - mu) * precision
    return betaln(a, b) - (a - 1) * np.log(y) - (b - 1) * np.log1p(-y)


# Half the unit deviance, or minus the log-likelihood where a row has more parameters than its mean.
# The harness scores all fitted values itself, so that no library's own figure is trusted and the
# way it codes factors does not matter.
HALF_DEVIANCE: dict[str, Callable[..., Array]] = {
    "binomial": lambda y, mu: -xlogy(y, mu) - xlogy(1 - y, 1 - mu),
    "poisson": lambda y, mu: xlogy(y, y / mu) - (y - mu),
    "gamma": lambda y, mu: y / mu - 1 - np.log(y / mu),
    "tweedie": _tweedie,
    "negative_binomial": _negative_binomial,
    "zero_inflated": _zero_inflated,
    "beta": _beta,
    "multinomial": lambda y, *shares: -np.log(np.choose(y.astype(int), shares)),
}


@dataclass(frozen=True)
class Problem:
    """A model with an intercept and a logit or log link, on an array or on a frame's columns."""

    family: str
    data: Rows
    y: Array
    response: str = "y"
    numeric: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    exposure: str | None = None
    timed: Literal["fit", "predict-frame", "predict-row"] = "fit"
    predictors: int = 1

    @property
    def formula(self) -> str:
        offset = [f"offset(log({self.exposure}))"] if self.exposure else []
        return f"{self.response} ~ {' + '.join([*self.factors, *self.numeric, *offset])}"

    @property
    def n_coefficients(self) -> int:
        return self.predictors * self._n_columns

    @property
    def _n_columns(self) -> int:
        if isinstance(self.data, np.ndarray):
            return 1 + self.data.shape[1]
        return 1 + len(self.numeric) + sum(self.data[name].nunique() - 1 for name in self.factors)

    def first_row(self) -> dict[str, object]:
        names = [*self.factors, *self.numeric, *([self.exposure] if self.exposure else [])]
        return self.data[names].head(1).to_dict("records")[0]

    def answer(self, fitted: Array) -> Array:
        """What is compared: the deviance of the fitted values, or the predictions themselves."""
        fitted = np.asarray(fitted, dtype=float)
        if self.timed != "fit":
            return fitted.ravel()
        y = self.y.astype(float).ravel()  # of many fits, the total
        return np.array([2 * HALF_DEVIANCE[self.family](y, *fitted.reshape(len(y), -1).T).sum()])

    def gap(self, answer: Array, answers: list[Array]) -> float:
        """Relative distance from the lowest deviance, or from the median prediction."""
        best = np.nanmin(answers, axis=0) if self.timed == "fit" else np.nanmedian(answers, axis=0)
        return float(np.max(np.abs(answer / best - 1)))
