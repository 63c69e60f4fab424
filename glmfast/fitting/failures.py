"""What a fit that does not converge tells its caller."""

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError
from glmfast.fitting.problem import Problem

# Running out of this many steps is a sign of trouble, and running out of fewer the caller's wish.
_ENOUGH_ITERATIONS = 100
FARTHEST_ETA = 300  # a little further, the square of exp(eta) overflows


def no_convergence(problem: Problem) -> ConvergenceError:
    return ConvergenceError(
        f"the {problem.family.name} fit with the {problem.family.link} link did not converge "
        f"within max_iter={problem.settings.max_iterations}; raise max_iter, give start values, "
        "or simplify the model"
    )


def refuse_overflow(problem: Problem, beta: Floats) -> None:
    """For a fit that has stalled at `beta`: more steps will not help if float64 ends there."""
    farthest = abs(problem.predictor(beta[: problem.matrix.n_columns])).max()
    if problem.response.likelihood.unit_free and farthest > FARTHEST_ETA:
        raise ConvergenceError(
            f"the {problem.family.name} fit did not converge, as one row's linear predictor has "
            f"grown to a size of {farthest:,.0f}; look for an extreme value in the predictors or "
            "the offset, such as a code for a missing value"
        )


def respect_max_iter(problem: Problem, status: str) -> None:
    if status == "exhausted" and problem.settings.max_iterations < _ENOUGH_ITERATIONS:
        raise no_convergence(problem)
