"""Penalised fits of some of the coefficients, with the others at zero."""

from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.columns import gather
from glmfast.design.products import kernel_design, multiplier
from glmfast.fitting.problem import Problem
from glmfast.formula.limits import MAX_OTHER_COLUMNS
from glmfast.kernel import compiled
from glmfast.penalised.likelihood import is_concave, row_term
from glmfast.penalised.penalty import Penalty
from glmfast.penalised.solution import Solution, Unfinished

_MOST_SUMS = 2 * 10**8  # in the curvature of all pairs of classes
# Of the deviance. The step that is this small is still taken, which gains another digit or more.
_DECREMENT = 1e-10
_BARRIERS = 0.1 ** np.arange(10)


class Subset:
    """Each fit starts from the one before."""

    def __init__(self, problem: Problem, response: Any, penalty: Penalty, chosen: Mask) -> None:
        self.problem, self.response, self.penalty = problem, response, penalty
        self.columns: Mask = chosen[0].copy() if len(chosen) == 1 else np.asarray(chosen.any(0))
        self.matrix = gather(problem.matrix, self.columns)
        self.is_bounded = len(chosen) == 1 and not response.likelihood.is_unbounded
        self._chosen = chosen.compress(self.columns, axis=1)
        self._predictor_of, own = self._chosen.nonzero()
        self.column_of = self.columns.nonzero()[0][own]  # in X, of each parameter
        self.parameters = compiled.Parameters(
            kernel_design(self.matrix, for_fitting=True),
            [row.nonzero()[0] for row in self._chosen],
        )
        self.n_coupled: int = compiled.count_coupled(self.parameters)
        n_pairs = len(chosen) * (len(chosen) + 1) // 2
        self.is_too_large = self.n_coupled > MAX_OTHER_COLUMNS or (
            n_pairs > 1 and n_pairs * self.matrix.n_columns**2 > _MOST_SUMS
        )
        self._interior: Floats | None = None

    def as_vector(self, solution: Solution) -> Floats:
        """Its coefficients as the kernel's parameters."""
        return np.asarray(solution.whole()[self._predictor_of, self.column_of])

    def as_table(self, parameters: Floats) -> Floats:
        beta = np.zeros(self._chosen.shape)
        beta[self._chosen] = parameters
        return beta

    def start_from(self, solution: Solution) -> None:
        if self.is_too_large:
            raise Unfinished(
                f"it would need {self._chosen.sum():,} coefficients at once, which is too many"
            )
        columns = self.column_of
        lasso, ridge = self.penalty.lasso[columns], self.penalty.ridge[columns]
        if len(self._chosen) > 1:  # only differences between classes count, so hold the first
            lasso[self.penalty.free[columns] & (self._predictor_of == 0)] = -1
        self._fit = compiled.PenalisedFit(
            self.parameters, self.response, lasso, ridge, is_concave(self.problem.family)
        )
        self._fit.start_from(self.as_vector(solution))
        self._deviance = abs(solution.deviance)  # a user's own may lack a constant

    def fit(self, alpha: float, looseness: float = 1) -> Solution:
        fit, barrier = self._fit, 0.0
        start = fit.coefficients if self.is_bounded else None
        fit.is_rough = looseness > 1
        share = _DECREMENT * min(max(self.n_coupled / 50, 1), 20)  # so many share the error
        decrement = looseness * share * self._deviance
        solved = self._interior is None and fit.run(alpha, decrement)
        if solved and not fit.is_rough and abs(fit.deviance) < 1e-3 * self._deviance:
            self._refine(alpha, share)
        if start is not None and (not solved or fit.is_near_bound):
            barrier = self._follow_barrier(alpha, start)
            solved = barrier > 0
        if not solved:
            raise Unfinished(
                "the fit does not converge, as happens when columns with little or no penalty "
                "separate the response, or when the link suits the data badly"
            )
        beta = self.as_table(fit.coefficients)
        deviance = 0.0 if -1e-9 * self._deviance < fit.deviance < 0 else fit.deviance
        self._deviance = max(abs(deviance), 1e-6 * self._deviance)
        return Solution(alpha, self.columns, beta, deviance, barrier, fit.n_steps)

    def scores(self, solutions: list[Solution]) -> Floats:
        """The weighted scores whose products with X are the gradient, by solution and predictor."""
        product = multiplier(self.matrix, self.problem.settings.pool)
        likelihood, result = self.response.likelihood, []
        for solution in solutions:
            etas = np.array([product(own, self.problem.offset) for own in solution.beta])
            scores = row_term("score", self.problem, etas)
            for bound in (likelihood.lower, likelihood.upper) if solution.barrier else ():
                scores = scores + solution.barrier / (etas - bound)
            result.append(scores)
        return np.concatenate(result)

    def _refine(self, alpha: float, share: float) -> None:
        """The tolerance came from a far larger deviance. If this fails, the fit stays as it is."""
        fit = self._fit
        if fit.deviance < 1e-6 * self._deviance:  # the sums of that point have too few digits left
            fit.start_from(fit.coefficients)
        fit.run(alpha, share * max(fit.deviance, 1e-14 * self._deviance))

    def _follow_barrier(self, alpha: float, start: Floats) -> float:
        """Approach a minimum on the edge of the means' range. Returns the last barrier, or 0."""
        likelihood, fit = self.response.likelihood, self._fit
        fit.start_from(start if self._interior is None else self._interior)
        first = 0.1 * self._deviance / self.matrix.n_rows
        try:
            for barrier in first * _BARRIERS:
                likelihood.barrier = barrier
                if not fit.run(alpha, 1e-4 * barrier, True):
                    return 0.0
                if barrier == first:
                    self._interior = fit.coefficients
        finally:
            likelihood.barrier = 0
        return float(barrier)
