"""Fits of a subset by the cheaper of two routes.

Newton's method needs the curvature of all coefficients. Gradients alone are enough where the
columns are many and not too strongly correlated; they get the time that Newton's method would take.
"""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.families import Multinomial
from glmfast.kernel import compiled
from glmfast.penalised.likelihood import is_concave
from glmfast.penalised.solution import Solution, Unfinished
from glmfast.penalised.subset import Subset

# An alpha, and by what factor its fit may be less exact than usual.
type Target = tuple[float, float]

_FEW = 100  # coefficients: up to here Newton's method always wins
USUAL_PASSES = 30  # that a fit by gradients is likely to need
_DENSE_PASSES = 300  # many dense columns tend to be correlated
_MOST_PASSES = 20_000
_LEFT_TO_GAIN = 1e-9  # of the objective: a bound for ridge regression, an estimate for the lasso


def fits_of(
    subset: Subset, start: Solution, targets: list[Target], n_passes: int | None = None
) -> Iterator[Solution]:
    """Each from the one before. Raises `Unfinished` at the first that has no fit."""
    if subset.parameters.size > _FEW:
        n_passes = n_passes or likely_passes(subset.matrix)
        budget = partial(_newton_cost, subset, len(targets))
        start, targets = yield from by_gradients(subset, start, targets, n_passes, budget)
    if targets:
        subset.start_from(start)
        yield from (subset.fit(*target) for target in targets)


def likely_passes(matrix: ModelMatrix) -> int:
    n_dense = sum(block.values.size for block in matrix.blocks if isinstance(block, Dense))
    return _DENSE_PASSES if n_dense > _FEW * matrix.n_rows else USUAL_PASSES


def by_gradients(
    subset: Subset,
    start: Solution,
    targets: list[Target],
    n_passes: int,
    budget: Callable[[Any], float],
) -> Generator[Solution, None, tuple[Solution, list[Target]]]:
    """Returns the last point reached, and the targets that are left.

    `budget` gives the processor cycles that another route would take, from the kernel's fit.
    """
    if not _suits_gradients(subset):
        return start, targets
    penalty, columns = subset.penalty, subset.column_of
    fit = compiled.GradientFit(
        subset.parameters,
        subset.response,
        penalty.lasso[columns],
        penalty.ridge[columns],
        penalty.means[columns],
        _curvatures(subset, start)[columns],
        subset.as_vector(start),
    )
    passes_left, last = budget(fit) / fit.pass_cost, start
    for k, (alpha, looseness) in enumerate(targets):
        n_left = len(targets) - k
        if alpha == 0 or passes_left < n_passes * n_left:
            return last, targets[k:]
        allowed = int(min(_MOST_PASSES, 2 * passes_left / (n_left + 1)))
        solved = fit.run(alpha, looseness * _LEFT_TO_GAIN, allowed)
        beta = subset.as_table(fit.coefficients)
        last = Solution(alpha, subset.columns, beta, fit.deviance, 0.0, fit.n_steps)
        if not solved and passes_left == np.inf:
            raise Unfinished(f"the fit of {len(columns):,} coefficients converges too slowly")
        if not solved:
            return last, targets[k:]
        passes_left -= fit.n_steps
        yield last
    return last, []


def count_newton_passes(subset: Subset, n_fits: int) -> tuple[float, float]:
    """About how many find a curvature, and how many do not."""
    if subset.problem.family.rows == "gaussian":
        return 1, 1
    return 2 + n_fits / 5, 4 + 3 * n_fits


def _newton_cost(subset: Subset, n_fits: int, fit: Any) -> float:
    if subset.is_too_large:
        return np.inf
    n_curvatures, n_others = count_newton_passes(subset, n_fits)
    passes = fit.pass_cost * (n_curvatures * fit.curvature_cost + n_others)
    n_sums = subset.parameters.size * subset.n_coupled
    return float(passes + n_sums * (40 * n_curvatures + 5 * n_fits))


def _suits_gradients(subset: Subset) -> bool:
    """With a convex deviance and a penalty on every column, a small gradient means a minimum."""
    penalty, has_intercept = subset.penalty, subset.matrix.intercept
    # Large means that no intercept takes up would make the lasso's guess of a curvature too high.
    if penalty.l1_ratio and not has_intercept and (abs(penalty.means) > 3 * penalty.spreads).any():
        return False
    return (
        np.count_nonzero(penalty.free) == has_intercept
        and (is_concave(subset.problem.family) or compiled.is_canonical(subset.response.likelihood))
        and not subset.is_bounded
    )


def _curvatures(subset: Subset, start: Solution) -> Floats:
    """About the diagonal of half the deviance's curvature, for centred columns."""
    problem, penalty = subset.problem, subset.penalty
    has_intercept = problem.matrix.intercept
    if isinstance(problem.family, Multinomial):
        total = problem.response.survey["weight"] / len(start.beta)
    else:
        beta = start.whole()[0]  # its mean eta stands in for each row's
        eta = np.full(len(problem.y), has_intercept * beta[0] + (beta * penalty.means).sum())
        eta += 0 if problem.offset is None else problem.offset
        total = problem.row_term("expected", eta).sum()
    squares = penalty.spreads**2 + (not has_intercept) * penalty.means**2
    squares[: int(has_intercept)] = 1
    return np.asarray(total * squares)
