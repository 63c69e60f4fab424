"""What a path needs of a family. A multinomial has coefficients for every class here."""

from typing import Any, Literal

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.families import Family, Multinomial
from glmfast.fitting.problem import Problem
from glmfast.kernel import compiled

# The kernel's multinomial has a reference class without coefficients. So that every real class
# has its own, the reference is an empty class, and this offset makes it e^512 times less likely.
_ABOVE_EMPTY_CLASS = 512.0
_CONCAVE_LINKS = {
    "binomial": ("probit", "cloglog", "log", "identity"),
    "poisson": ("identity", "sqrt"),
    "gamma": ("log",),
    "inverse_gaussian": ("inverse",),
    "negative_binomial": ("log",),
    "tweedie": ("log",),
}


def _count_predictors(family: Family) -> int:
    return len(family.classes) if isinstance(family, Multinomial) else 1


def by_predictor(columns: Mask, family: Family) -> Mask:
    return columns[None].repeat(_count_predictors(family), axis=0)


def kernel_response(problem: Problem) -> Any:
    if not isinstance(problem.family, Multinomial):
        return problem.response
    n_classes = _count_predictors(problem.family)
    offsets = (np.broadcast_to(_ABOVE_EMPTY_CLASS, len(problem.y)),) * n_classes
    likelihood = compiled.MultinomialLikelihood(np.zeros(n_classes))
    return compiled.Response(
        likelihood, problem.y + 1.0, problem.weights, None, offsets, problem.settings.pool
    )


def row_term(name: Literal["deviance", "score"], problem: Problem, etas: Floats) -> Floats:
    """Times the weights. `etas` has a row for each predictor, and so have the scores."""
    family, y = problem.family, problem.y
    if not isinstance(family, Multinomial):
        return problem.row_term(name, etas[0])[None]
    likelihood, others = family.likelihood(), etas[1:] - etas[0]
    step = max(2**22 // len(etas) ** 2, 1)  # the kernel also gives every pair's curvature
    terms = np.hstack(
        [
            likelihood.row_terms(y[k : k + step], others[:, k : k + step])[: len(etas) + 1].copy()
            for k in range(0, len(y), step)
        ]
    )
    terms[1] = -terms[2:].sum(axis=0)
    terms = terms[:1] if name == "deviance" else terms[1:]
    return terms if problem.weights is None else terms * problem.weights


def is_concave(family: Family) -> bool:
    """Whether no row's observed curvature is negative, so that it can serve for steps."""
    return family.link in _CONCAVE_LINKS.get(family.rows, ())
