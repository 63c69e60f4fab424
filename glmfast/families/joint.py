"""Families with several linear predictors, which the result calls parts."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import softmax

from glmfast.arrays import Array, Floats, Mask
from glmfast.errors import DataError
from glmfast.families.base import Family
from glmfast.families.exponential import NegativeBinomial, Poisson
from glmfast.families.links import Link
from glmfast.kernel import compiled


class LimitingOdds(list[Floats]):
    """A separated multinomial's log odds, some of them infinite.

    They cannot tell how the classes that beat the reference share a row. `logits` can: it has a
    vector for the reference and then each part, finite for the classes that lead and else -inf.
    """

    def __init__(self, etas: Sequence[Floats], logits: Floats) -> None:
        super().__init__(etas)
        self.logits = logits


class CertainZeros(list[Floats]):
    """A zero-inflated model's predictors, both at their limit where either would make a zero sure.

    That gives the right mean. `alone` has each part's own values, which are NaN there.
    """

    def __init__(self, etas: Sequence[Floats], alone: list[Floats]) -> None:
        super().__init__(etas)
        self.alone = alone


def own_predictor(etas: Sequence[Floats], k: int) -> Floats:
    """That of one part, taken by itself."""
    return etas.alone[k] if isinstance(etas, CertainZeros) else etas[k]


class JointFamily(Family):
    """`etas` always has one vector for each part."""

    link: Link
    parts: ClassVar[tuple[str, ...]]

    @property
    def part_links(self) -> tuple[Link, ...]:
        raise NotImplementedError

    def mean(self, etas: Sequence[Floats]) -> Floats:
        return self.link.inverse(etas[0])

    def _known_shape(self) -> float:
        raise DataError(f"the variance and deviance of {self} depend on more than the mean")


class Beta(JointFamily):
    """Proportions strictly between 0 and 1. `y ~ x | z` models the log of the precision by z.

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("cover ~ 1", {"cover": [0.2, 0.4, 0.6, 0.8]}, family=gf.Beta())
    >>> round(float(fit.fitted[0]), 3)
    0.5
    """

    name, rows, support = "beta", "beta", "strictly between 0 and 1"
    links = ("logit", "probit", "cloglog")
    parts = ("mean", "precision")

    @property
    def part_links(self) -> tuple[Link, ...]:
        return self.link, Link.LOG

    def supports(self, y: ArrayLike) -> Mask:
        values = np.asarray(y)
        return np.asarray((values > 0) & (values < 1))

    def likelihood(self) -> Any:
        return compiled.BetaLikelihood(str(self.link))


@dataclass(frozen=True, init=False)
class _WithZeros(JointFamily):
    link: Link = field(repr=False)
    count: Family

    rows, support = "poisson", "zero or positive"
    links = ("log",)
    parts = ("count", "zero")
    is_count = True
    zeros: ClassVar[str]  # the kernel's word

    def __init__(self, count: str | Family | type[Family] = "poisson") -> None:
        super().__init__()
        for known in (Poisson(), NegativeBinomial()):
            if count in (known.name, known, type(known)):
                object.__setattr__(self, "count", known)
                return
        raise DataError(f"count must be 'poisson' or 'negative_binomial', not {count!r}")

    @property
    def shape(self) -> float | None:
        return self.count.shape

    @property
    def part_links(self) -> tuple[Link, ...]:
        return Link.LOG, Link.LOGIT

    def likelihood(self) -> Any:
        return compiled.CountLikelihood("log", self.zeros, self.shape is None)

    def with_shape(self, shape: float) -> Family:
        fitted = type(self)()
        object.__setattr__(fitted, "count", self.count.with_shape(shape))
        return fitted

    def knowing(self, estimate: float | None) -> Family:
        if self.shape is not None:
            return self
        family = copy(self)
        vars(family).update(count=self.count.knowing(estimate))
        return family

    def log_probability(self, y: Array, etas: Sequence[Floats]) -> Floats:
        """For a family whose theta, if any, is known."""
        theta = [np.full(len(y), math.log(self.shape))] if self.shape else []
        likelihood = compiled.CountLikelihood("log", self.zeros, bool(theta))
        # The limits of separated predictors, as far out as the mean's square stays finite.
        clipped = np.clip([*self._filled(etas), *theta], -340, 340)
        deviance, remainder, *_ = likelihood.row_terms(y, clipped)
        return np.asarray(compiled.count_log_probability(y) - (deviance + remainder) / 2)

    def counted_share(self, etas: Sequence[Floats]) -> Floats:
        """The factor by which the zero part multiplies each positive count's probability."""
        raise NotImplementedError

    def mean(self, etas: Sequence[Floats]) -> Floats:
        """NaN where it depends on a part that the data leaves open."""
        etas = self._filled(etas)
        share = self.counted_share(etas)
        with np.errstate(invalid="ignore"):
            return np.where(share == 0, 0, share * self.link.inverse(etas[0]))

    def _filled(self, etas: Sequence[Floats]) -> list[Floats]:
        """Where one part makes a zero certain, any value of the other will do."""
        raise NotImplementedError


class ZeroInflated(_WithZeros):
    """Counts mixed with structural zeros. `y ~ x | z` models their probability by z.

    Parameters
    ----------
    count : {"poisson", "negative_binomial"}

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"fish": [0, 0, 0, 0, 19, 20, 20, 21]}
    >>> fit = gf.glm("fish ~ 1", data, family=gf.ZeroInflated("poisson"))
    >>> [round(float(fit.predict(part=part)[0]), 3) for part in ["count", "zero"]]
    [20.0, 0.5]
    """

    name, zeros = "zero_inflated", "inflated"

    def counted_share(self, etas: Sequence[Floats]) -> Floats:
        return Link.LOGIT.inverse(-etas[1])

    def _filled(self, etas: Sequence[Floats]) -> list[Floats]:
        is_zero = (etas[0] == -np.inf) | (etas[1] == np.inf)
        return [np.where(is_zero, -np.inf, etas[0]), np.where(is_zero, np.inf, etas[1])]


class Hurdle(_WithZeros):
    """A logistic model of y > 0, by z in `y ~ x | z`, and a truncated count for those rows.

    Parameters
    ----------
    count : {"poisson", "negative_binomial"}

    Examples
    --------
    >>> import glmfast as gf
    >>> fit = gf.glm("fish ~ 1", {"fish": [0, 2, 3, 7]}, family=gf.Hurdle("poisson"))
    >>> round(float(fit.predict(part="zero")[0]), 3)  # P(y > 0)
    0.75
    """

    name, zeros = "hurdle", "hurdle"

    def counted_share(self, etas: Sequence[Floats]) -> Floats:
        log_zero = -self.count.row_term("deviance", np.zeros(len(etas[0])), etas[0]) / 2
        crossing = Link.LOGIT.inverse(etas[1])
        return np.where(crossing == 0, 0, crossing / -np.expm1(log_zero))

    def _filled(self, etas: Sequence[Floats]) -> list[Floats]:
        # A truncated count tends to 1 as its mean vanishes.
        return [np.where(etas[1] == -np.inf, 0, np.maximum(etas[0], -340)), etas[1]]


@dataclass(frozen=True, init=False)
class Multinomial(JointFamily):
    """Unordered classes, each with its log odds against a reference class.

    Parameters
    ----------
    reference : optional
        A value of the response; by default its first level.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"travel": ["bus", "car", "car", "car", "car", "foot", "foot"]}
    >>> fit = gf.glm("travel ~ 1", data, family=gf.Multinomial(reference="car"))
    >>> fit.tidy(exponentiate=True)["estimate"].round(3).to_dict()
    {('bus', 'Intercept'): 0.25, ('foot', 'Intercept'): 0.5}
    """

    link: Link = field(repr=False)
    reference: Any
    # Of a fit: the classes in the response's order, and the log odds of all but the reference.
    classes: tuple[Any, ...] = field(repr=False, compare=False)
    log_odds: tuple[float, ...] = field(repr=False, compare=False)

    name, rows, support = "multinomial", "multinomial", "a class"
    links = ("logit",)

    def __init__(self, reference: Any = None) -> None:
        super().__init__()
        vars(self).update(reference=reference, classes=(), log_odds=())

    def for_classes(self, classes: tuple[Any, ...], reference: int, totals: Array) -> Multinomial:
        """`totals` has the weight of the reference class, then of the others."""
        fitted = Multinomial(classes[reference])
        vars(fitted).update(
            classes=classes, log_odds=tuple(np.log(totals[1:] / totals[0]).tolist())
        )
        return fitted

    @property
    def parts(self) -> tuple[Any, ...]:  # type: ignore[override]
        position = self.classes.index(self.reference)
        return self.classes[:position] + self.classes[position + 1 :]

    def likelihood(self) -> Any:
        return compiled.MultinomialLikelihood(self.log_odds)

    def mean(self, etas: Sequence[Floats]) -> Floats:
        """The probabilities: a column for each class."""
        logits = etas.logits if isinstance(etas, LimitingOdds) else np.insert(etas, 0, 0, axis=0)
        log_odds = np.insert(logits[1:], self.classes.index(self.reference), logits[0], axis=0)
        chances: Floats = softmax(log_odds, axis=0)
        if isinstance(etas, LimitingOdds):  # a beaten class has none, even where the rest are open
            chances[log_odds == -np.inf] = 0
        return chances.T
