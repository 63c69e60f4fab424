"""What can be predicted, as a function of the linear predictors with its first derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.families import (
    CustomLink,
    Family,
    Hurdle,
    JointFamily,
    Link,
    Multinomial,
    ZeroInflated,
)
from glmfast.families.joint import own_predictor
from glmfast.fitting.problem import Predictor
from glmfast.results.covariance import Covariance
from glmfast.results.prediction import on_scale
from glmfast.results.record import FitRecord


@dataclass(frozen=True, slots=True)
class Target:
    """The quantity `link.inverse(eta)`. `slopes` has d eta / d predictor for each part.

    Where the mean depends on theta, its log is one more part: see `delta_parts`.
    """

    link: Link | CustomLink
    eta: Floats
    slopes: Sequence[Floats]
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def value(self) -> Floats:
        return self.link.inverse(self.eta)

    @property
    def derivative(self) -> Floats:
        """d value / d eta, which is 0 where the value has reached a limit."""
        derivative = self.link.derivative(self.eta)
        is_limit = np.isinf(self.eta)
        return np.where(is_limit, 0, derivative) if is_limit.any() else derivative

    def gradients(self) -> list[Floats]:
        """d value / d predictor for each part."""
        derivative = self.derivative
        gradients = [derivative * slope for slope in self.slopes]
        for gradient in gradients:
            gradient[derivative == 0] = 0
        return gradients


def delta_parts(family: Family, predictors: Sequence[Predictor]) -> list[ModelMatrix]:
    """The matrix of each part in which a target has a slope."""
    theta = [Predictor.constant(predictors[0].matrix.n_rows)] if _mean_has_theta(family) else []
    return [predictor.matrix for predictor in [*predictors, *theta]]


def delta_covariance(fit: FitRecord) -> Covariance:
    """Of the coefficients of `delta_parts`."""
    covariance, shape = fit.covariance(), fit.figures.shape
    if not (shape and _mean_has_theta(fit.fitted_family)):
        return covariance
    row = covariance.theta if fit.figures.robust else np.array(shape.root)
    if row is None or not len(row):  # theta is at an end of its range
        row = np.zeros(len(covariance.signs))
    root, own = np.vstack([covariance.root, row]), np.append(covariance.own, 0)
    return replace(covariance, root=root, own=own)


def _mean_has_theta(family: Family) -> bool:
    return isinstance(family, Hurdle) and bool(family.shape)


def find_targets(family: Family, etas: list[Floats], scale: str, part: Any) -> dict[Any, Target]:
    """As `predict` chooses them: one for each class of a multinomial, else one under None."""
    _, labels = on_scale(family, [eta[:0] for eta in etas], scale, part)  # checks the arguments
    if isinstance(family, Multinomial):
        wanted = {None: part} if labels is None else dict(zip(labels, labels, strict=True))
        if scale == "link":
            index = family.parts.index
            return {key: _of_part(Link.IDENTITY, etas, index(c)) for key, c in wanted.items()}
        chances = family.mean(etas)
        return {key: _of_class(family, chances, c) for key, c in wanted.items()}
    if isinstance(family, ZeroInflated | Hurdle) and part is None:
        values = on_scale(family, etas, scale, part)[0]
        eta = values if scale == "link" else Link.LOG(values)
        link = Link.IDENTITY if scale == "link" else Link.LOG
        return {None: Target(link, eta, _log_mean_slopes(family, etas))}
    if isinstance(family, JointFamily):
        k = 0 if part is None else family.parts.index(part)
        link = Link.IDENTITY if scale == "link" else family.part_links[k]
        return {None: _of_part(link, etas, k, _mean_has_theta(family))}
    if scale == "link":
        return {None: _of_part(Link.IDENTITY, etas, 0)}
    likelihood = family.likelihood()
    bounds = likelihood.lower, likelihood.upper
    return {None: Target(family.link, etas[0], [np.broadcast_to(1.0, len(etas[0]))], bounds)}


def _of_part(link: Link, etas: list[Floats], k: int, has_theta: bool = False) -> Target:
    slopes = [np.broadcast_to(float(j == k), len(etas[0])) for j in range(len(etas) + has_theta)]
    return Target(link, own_predictor(etas, k), slopes)


def _of_class(family: Multinomial, chances: Floats, label: Any) -> Target:
    """The log odds of one class against all the others."""
    own = family.classes.index(label)
    rest = np.delete(chances, own, axis=1).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = [
            np.ones(len(rest)) if k == own else -chances[:, k] / rest
            for k in map(family.classes.index, family.parts)
        ]
        return Target(Link.LOGIT, np.log(chances[:, own]) - np.log(rest), slopes)


def _log_mean_slopes(family: ZeroInflated | Hurdle, etas: list[Floats]) -> list[Floats]:
    if isinstance(family, ZeroInflated):
        return [np.ones(len(etas[0])), -Link.LOGIT.inverse(etas[1])]
    zeros, eta = np.zeros(len(etas[0])), np.clip(etas[0], -340, 340)
    minus_log_zero = family.count.row_term("deviance", zeros, eta) / 2
    score = family.count.row_term("score", zeros, eta)
    with np.errstate(over="ignore"):
        odds = np.expm1(minus_log_zero)
    # log P(0) has the slope `score` in eta, and log P(0) - score in log theta.
    in_theta = [-(minus_log_zero + score) / odds] if family.shape else []
    return [1 + score / odds, Link.LOGIT.inverse(-etas[1]), *in_theta]
