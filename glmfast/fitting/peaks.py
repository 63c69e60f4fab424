"""Which likelihoods can have several peaks, and the highest peak of one with a single predictor."""

from contextlib import suppress
from dataclasses import replace

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError
from glmfast.families import Family, ZeroInflated
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.problem import Problem
lazy from glmfast.fitting.careful import solve
lazy from glmfast.fitting.rivals import find_rivals

# Under these links a row's loss grows ever more slowly as its fit gets worse, so that it can pay
# to give some rows up.
_NOT_CONCAVE = {
    "binomial": ("cauchit",),
    "gaussian": ("log", "inverse"),
    "gamma": ("identity",),
    "inverse_gaussian": ("log", "identity"),
    "negative_binomial": ("identity", "sqrt"),
}


def is_concave(family: Family) -> bool:
    """Whether the log-likelihood is known to be so in the mean's coefficients, at a fixed shape."""
    is_suspect = family.is_custom or isinstance(family, ZeroInflated)
    return not is_suspect and family.link not in _NOT_CONCAVE.get(family.rows, ())


def has_several_peaks(problem: Problem) -> bool:
    """Whether it may, and a search is due."""
    parts = problem.predictors
    is_constant = not any(part.matrix.blocks or part.offset is not None for part in parts)
    return not is_constant and not is_concave(problem.family)


def solve_from(problem: Problem, start: Floats) -> Estimate:
    """The peak, limit or boundary above `start`."""
    return solve(replace(problem, near=problem.predictor(start)), start)


def find_highest(problem: Problem, known: Estimate, start: Floats | None = None) -> Estimate:
    """`known`, unless `start` or a search leads higher."""
    if not has_several_peaks(problem):
        return known
    for rival in find_rivals(problem, known.beta, known.deviance):
        if (reached := _higher(problem, known, rival)) is not known:
            known = reached
            break
    return known if start is None else _higher(problem, known, start)


def _higher(problem: Problem, known: Estimate, start: Floats) -> Estimate:
    with suppress(ConvergenceError):
        reached = solve_from(problem, start)
        if reached.deviance < known.deviance - 1e-10 * abs(known.deviance):
            return reached
    return known
