"""What every contender is asked to do, and how its answer is judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import betaln, gammaln, kl_div, xlogy

type Array = NDArray[np.floating]
type Rows = Array | sparse.csr_array | pd.DataFrame

TWEEDIE_POWER = 1.5


def _binomial(y: Array, mu: Array) -> Array:
    return -xlogy(y, mu) - xlogy(1 - y, 1 - mu)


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
    "gaussian": lambda y, mu: (y - mu) ** 2 / 2,
    "binomial": _binomial,
    "probit": _binomial,
    "poisson": kl_div,  # y log(y / mu) - (y - mu), also where mu is 0
    "gamma": lambda y, mu: y / mu - 1 - np.log(y / mu),
    "tweedie": _tweedie,
    "negative_binomial": _negative_binomial,
    "zero_inflated": _zero_inflated,
    "beta": _beta,
    "multinomial": lambda y, *shares: -np.log(np.choose(y.astype(int), shares)),
}


@dataclass(frozen=True)
class Problem:
    """A model with an intercept, on a matrix or on a frame's columns.

    The link is the logit or the log, except for "gaussian" and "probit". `incomplete` names the
    columns that have missing values, and `y` leaves those rows out.
    """

    family: str
    data: Rows
    y: Array
    response: str = "y"
    numeric: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    exposure: str | None = None
    incomplete: tuple[str, ...] = ()
    timed: Literal["fit", "predict-frame", "predict-row"] = "fit"

    @property
    def is_frame(self) -> bool:
        return isinstance(self.data, pd.DataFrame)

    @property
    def inputs(self) -> list[str]:
        return [*self.factors, *self.numeric, *([self.exposure] if self.exposure else [])]

    @property
    def terms(self) -> str:
        coded = [name for name in self.factors if self.data[name].dtype.kind == "i"]
        factors = [f"factor({name})" if name in coded else name for name in self.factors]
        offset = [f"offset(log({self.exposure}))"] if self.exposure else []
        return " + ".join([*factors, *self.numeric, *offset])

    @property
    def n_columns(self) -> int:
        """Of the model matrix, without the intercept."""
        if not self.is_frame:
            return self.data.shape[1]
        rows = self.complete_rows()
        return len(self.numeric) + sum(rows[name].nunique() - 1 for name in self.factors)

    def complete_rows(self) -> Rows:
        if not self.incomplete:
            return self.data
        return self.data[[*self.inputs, self.response]].dropna(subset=list(self.incomplete))

    def first_row(self) -> dict[str, object]:
        return self.data[self.inputs].head(1).to_dict("records")[0]

    def thinned(self, rows: int) -> Self:
        """With at least this many of its complete rows, evenly spaced."""
        every = slice(None, None, max(len(self.y) // rows, 1))
        data = self.complete_rows()[every].copy()
        return replace(self, data=data, y=self.y[every].copy(), incomplete=())

    def miniature(self, rows: int = 5_000, width: int = 10) -> Self:
        """A problem of the same kind that every library fits in a moment."""
        small = self.thinned(rows)
        if not self.is_frame:
            y = small.y if small.y.ndim == 1 else small.y[:, :width]
            return replace(small, data=small.data[:, :width].copy(), y=y)
        frame = small.data.reset_index(drop=True)
        for name in self.factors:
            codes, levels = frame[name].factorize()
            merged = np.asarray(levels)[codes % width]
            frame[name] = pd.Series(merged, dtype=frame[name].dtype.name)
        return replace(small, data=frame, numeric=self.numeric[:width])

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
