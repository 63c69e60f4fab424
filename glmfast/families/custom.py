"""Links written in Python, and the row terms of a family that has such code in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from glmfast.arrays import Array, Floats
from glmfast.errors import DataError
from glmfast.families.links import Link

TERMS = ("deviance", "score", "expected", "observed", "pearson")


def call_on_arrays(function: Callable[..., ArrayLike], role: str, *values: ArrayLike) -> Floats:
    """A user's function, on flat copies of arrays of one shape. NaN marks what it cannot take."""
    shape = np.shape(values[0])
    with np.errstate(all="ignore"):
        result = np.asarray(function(*[np.array(v, np.float64).ravel() for v in values]))
    if result.dtype.kind not in "fiub" or result.shape not in ((), (math.prod(shape),)):
        raise DataError(f"the {role} must return one real number for each that it is given")
    return np.full(math.prod(shape), result, np.float64).reshape(shape)[()]


class CustomLink:
    """A link of your own, for any family with one linear predictor and no shape to estimate.

    Parameters
    ----------
    name : str
        What summaries call it.
    function, inverse, derivative : callable
        From an array of mu to eta, from eta to mu, and from eta to d mu / d eta. `inverse` returns
        NaN for an eta that is not allowed.

    Examples
    --------
    >>> import numpy as np, glmfast as gf
    >>> cube_root = gf.CustomLink("cube root", np.cbrt, lambda eta: eta**3, lambda eta: 3 * eta**2)
    >>> gf.glm([0, 0, 1, 1], [6, 10, 24, 30], family=gf.Poisson(cube_root)).params.round(6).tolist()
    [2.0, 1.0]
    """

    def __init__(
        self,
        name: str,
        function: Callable[[Floats], ArrayLike],
        inverse: Callable[[Floats], ArrayLike],
        derivative: Callable[[Floats], ArrayLike],
    ) -> None:
        if not (isinstance(name, str) and all(map(callable, (function, inverse, derivative)))):
            raise DataError("CustomLink takes a name, then the link, its inverse and d mu / d eta")
        if name in tuple(Link):
            raise DataError(f"{name!r} is a built-in link; give yours another name")
        self._name, self._functions = name, (function, inverse, derivative)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"CustomLink({self._name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomLink) and self._functions == other._functions

    def __hash__(self) -> int:
        return hash(CustomLink)

    def __call__(self, mu: ArrayLike) -> Floats:
        return call_on_arrays(self._functions[0], "link", mu)

    def inverse(self, eta: ArrayLike) -> Floats:
        return call_on_arrays(self._functions[1], "inverse link", eta)

    def derivative(self, eta: ArrayLike) -> Floats:
        return call_on_arrays(self._functions[2], "link's derivative", eta)


@dataclass(slots=True)
class RowFunctions:
    """What the kernel's CustomLikelihood calls. `unit` is the size of an ordinary eta."""

    family: Any
    mean: float = math.nan
    unit: float = 1.0

    def count_outside(self, y: Floats) -> int:
        return int(np.count_nonzero(~self.family.supports(y)))

    @np.errstate(all="ignore")
    def start_at(self, mean: float) -> tuple[float, float]:
        """The eta of the mean and the unit, once the functions are seen to belong together."""
        if self.family.rows == "quasi":
            self.family.check_deviance(mean)
        link = self.family.link
        eta = link(mean)
        slope = link.derivative(eta)
        self.mean, unit = mean, abs(eta) + abs(mean / slope)
        if 0 < unit < math.inf:
            self.unit, step = float(unit), 1e-6 * unit
            if not abs(link.inverse(eta) - mean) <= 1e-6 * abs(unit * slope):
                raise DataError(f"the inverse of the {link} link does not undo it at mu={mean:g}")
            for point in (eta, eta + 0.05 * unit, eta - 0.05 * unit):
                change = (link.inverse(point + step) - link.inverse(point - step)) / (2 * step)
                if abs(change - link.derivative(point)) > 1e-4 * max(abs(change), abs(slope)):
                    raise DataError(f"the derivative of the {link} link is not d mu / d eta")
        return float(eta), self.unit

    @np.errstate(all="ignore")
    def terms(self, y: Array, eta: Floats) -> Floats:
        """A row for each of TERMS. The observed curvature, which only steers, is a difference."""
        link, step = self.family.link, 1e-6 * (abs(eta) + 0.01 * self.unit)
        etas = np.array([eta, eta - step, eta + step])
        mu, slope = link.inverse(etas), link.derivative(etas)
        variance = self.family.variance(mu)
        at_limit = (mu == y) & (variance == 0)
        if np.isinf(eta).any():
            at_limit |= np.isinf(eta) & (link(y) == eta)
        variance = np.where(variance > 0, variance, np.nan)
        score = np.where(at_limit, 0, (y - mu) * (slope / variance))
        terms = [
            self.family.unit_deviance(y, mu[0]),
            score[0],
            slope[0] * (slope[0] / variance[0]),
            (score[1] - score[2]) / (2 * step),
            (y - mu[0]) ** 2 / variance[0],
        ]
        return np.where(at_limit[0], 0, terms)

    def solver_terms(self, y: Floats, eta: Floats) -> Floats:
        """A row within a difference of the edge is infeasible: Wald errors would not hold there."""
        terms = self.terms(y, eta)
        terms[0, ~np.isfinite(terms).all(axis=0)] = np.inf
        return terms

    @np.errstate(all="ignore")
    def working_terms(self, y: Floats, eta: Floats) -> Floats:
        """Those of least squares on the link of y, drawn halfway to its mean."""
        guess = self.family.link((y + self.mean) / 2)
        terms = self.terms(y, guess)
        terms[1] += terms[2] * (guess - eta)
        return np.where(np.isfinite(terms).all(axis=0), terms, 0)
