"""What every contender is asked to do, and how its answer is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

Array = NDArray[np.floating]
Rows = Array | pd.DataFrame

# Half the unit deviance. The harness scores all fitted means itself, so that no library's own
# figure is trusted and the way it codes factors does not matter.
HALF_DEVIANCE: dict[str, Callable[[Array, Array], Array]] = {
    "binomial": lambda y, mu: -xlogy(y, mu) - xlogy(1 - y, 1 - mu),
    "poisson": lambda y, mu: xlogy(y, y / mu) - (y - mu),
    "gamma": lambda y, mu: y / mu - 1 - np.log(y / mu),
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

    @property
    def formula(self) -> str:
        offset = [f"offset(log({self.exposure}))"] if self.exposure else []
        return f"{self.response} ~ {' + '.join([*self.factors, *self.numeric, *offset])}"

    @property
    def n_coefficients(self) -> int:
        if isinstance(self.data, np.ndarray):
            return 1 + self.data.shape[1]
        return 1 + len(self.numeric) + sum(self.data[name].nunique() - 1 for name in self.factors)

    def first_row(self) -> dict[str, object]:
        names = [*self.factors, *self.numeric, *([self.exposure] if self.exposure else [])]
        return self.data[names].head(1).to_dict("records")[0]

    def answer(self, means: Array) -> Array:
        """What is compared: the deviance of a fit's means, or the predictions themselves."""
        means = np.asarray(means, dtype=float).ravel()
        if self.timed != "fit":
            return means
        return np.array([2 * HALF_DEVIANCE[self.family](self.y.astype(float), means).sum()])

    def gap(self, answer: Array, answers: list[Array]) -> float:
        """Relative distance from the lowest deviance, or from the median prediction."""
        best = np.nanmin(answers, axis=0) if self.timed == "fit" else np.nanmedian(answers, axis=0)
        return float(np.max(np.abs(answer / best - 1)))
