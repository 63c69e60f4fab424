"""The fits along a path of penalties.

Few columns are all fitted together. Of many, a stretch of the path is fitted on a working set,
and one product with X then checks the optimality of all its fits on all the other columns.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.design.blocks import Factors
from glmfast.design.columns import left_product
from glmfast.errors import ConvergenceError
from glmfast.families import Gaussian
from glmfast.fitting.problem import Problem
from glmfast.penalised.likelihood import by_predictor, kernel_response
from glmfast.penalised.options import Options
from glmfast.penalised.penalty import learn_penalty
from glmfast.penalised.routes import Target, fits_of
from glmfast.penalised.row_space import suits_row_space, wide_ridge
from glmfast.penalised.solution import Solution, Unfinished, null_solution
from glmfast.penalised.subset import Subset

_FEW_COUPLED = 200  # parameters: up to here screening costs more than it saves
_PER_ALPHA, _MOST_LINEAR = 30, 3000
_LEAST_L1_RATIO = 1e-3  # as in glmnet, where it gives ridge regression a largest alpha
_STRETCH = 0.7  # the last alpha of a stretch over its first
_CANDIDATE = 0.98  # a column whose gradient is this share of its penalty may soon be needed
_VIOLATION = 1 + 1e-6
_ROUGH = 1e5  # how much less exact a fit may be that is not reported
_MANY = 500


class Tracer:
    """It begins with the null model, and then the fit of the columns that have no penalty."""

    def __init__(self, problem: Problem, options: Options, factors: Floats | None) -> None:
        self._problem, self._response = problem, kernel_response(problem)
        self.penalty = learn_penalty(problem, options, factors)
        self._first = null_solution(problem)
        self.null_deviance = self._first.deviance
        if self.null_deviance and np.count_nonzero(self.penalty.free) > problem.matrix.intercept:
            free = self._subset(self._by_predictor(self.penalty.free))
            try:
                free.start_from(self._first)
                self._first = free.fit(0.0, 1e-4)
            except Unfinished as reason:
                raise ConvergenceError(
                    f"the columns without a penalty cannot be fitted: {reason}"
                ) from None

    @property
    def largest_alpha(self) -> float:
        """The least at which the lasso leaves every penalised coefficient at zero."""
        return float(self._first_pulls.max()) / max(self.penalty.l1_ratio, _LEAST_L1_RATIO)

    def solutions(self, alphas: Floats) -> Iterator[Solution]:
        """For falling alphas. Raises `Unfinished` at the first that has no fit."""
        ratio = self.penalty.l1_ratio
        small = self._everything_if_small(len(alphas)) if ratio else None
        # Empty fits come first. For one alpha on few columns, the fit is as quick as that test.
        n_empty = 0 if self.null_deviance else len(alphas)
        if ratio and self.null_deviance and not (small and len(alphas) == 1):
            is_empty = alphas * ratio * (1 + 1e-12) >= self._first_pulls.max()
            n_empty = int(np.count_nonzero(is_empty & (alphas * ratio > 0)))
        yield from (replace(self._first, alpha=alpha) for alpha in alphas[:n_empty])
        rest = alphas[n_empty:].tolist()
        if not rest:
            return
        targets: list[Target] = [(alpha, 1) for alpha in rest]
        if suits_row_space(self._problem, self.penalty):
            yield from wide_ridge(self._problem, self._response, self.penalty, self._first, targets)
        elif small or not ratio:
            subset = small or self._subset(self._by_predictor(self.penalty.usable))
            yield from fits_of(subset, self._first, targets)
        else:
            yield from self._screened(rest)

    @cached_property
    def _first_pulls(self) -> Floats:
        free = self._subset(self._by_predictor(self.penalty.free))
        pulls: Floats = self._pulls(free, [self._first])[0] * (self.null_deviance != 0)
        return pulls

    def _everything_if_small(self, n_alphas: int) -> Subset | None:
        everything = self._by_predictor(self.penalty.usable)
        size, family = np.count_nonzero(everything), self._problem.family
        # A Gaussian path needs one curvature in all, but screening reads X for every alpha.
        is_linear = family == Gaussian() and size < len(self._problem.y)
        if size <= _FEW_COUPLED or (is_linear and size <= min(_PER_ALPHA * n_alphas, _MOST_LINEAR)):
            return self._subset(everything)
        matrix = self._problem.matrix
        if not any(isinstance(block, Factors) for block in matrix.blocks):
            return None
        subset = self._subset(everything)  # the levels of one large factor are not coupled
        return subset if subset.n_coupled <= _FEW_COUPLED else None

    def _screened(self, alphas: list[float]) -> Iterator[Solution]:
        last, chosen = self._first, self._by_predictor(self.penalty.free)
        urgency = self._first_pulls / max(self.penalty.l1_ratio * _STRETCH * alphas[0], 1e-200)
        while alphas:
            chosen, n_waiting = _with_most_urgent(chosen, urgency)
            subset = self._subset(chosen)
            stretch = [alpha for alpha in alphas if alpha >= _STRETCH * alphas[0]]
            later = alphas[len(stretch) :]
            # A large set that leaves out as many again is unlikely to be the last.
            is_trial = n_waiting > subset.parameters.size > _MANY
            targets: list[Target] = [(alpha, 1) for alpha in stretch]
            # A rough fit ahead shows what the next stretch will need.
            targets += [(alpha, _ROUGH) for alpha in later if alpha >= _STRETCH * later[0]][-1:]
            fits = _fit_while_possible(subset, last, [(alphas[0], _ROUGH)] if is_trial else targets)
            n_fits = min(len(fits), len(stretch))
            limits = self.penalty.l1_ratio * np.array([fit.alpha for fit in fits])
            ratios = self._pulls(subset, fits) / limits[:, None, None].clip(1e-200)
            violated = ((ratios[:n_fits] > _VIOLATION) & ~chosen).any(axis=(1, 2))
            n_good = 0 if is_trial else int(np.append(violated, True).argmax())
            yield from fits[:n_good]
            urgency = ratios[max(n_good - 1, 0) :].max(axis=0)
            last, alphas = fits[min(n_good, n_fits - 1)], alphas[n_good:]
            if n_good:  # otherwise the set only grows, so that this ends
                chosen &= (urgency > _CANDIDATE) | (last.whole() != 0) | self.penalty.free
            if n_good < n_fits:  # those that held the path up come first
                urgency = np.where(ratios[n_good] > _VIOLATION, 1e6 * ratios[n_good], urgency)

    def _pulls(self, subset: Subset, solutions: list[Solution]) -> Floats:
        """The lasso's alpha that just holds each penalised coefficient at zero, by solution."""
        penalty, scores = self.penalty, subset.scores(solutions)
        if self._problem.matrix.intercept:  # centred, so that large means amplify no error
            scores = scores - scores.mean(axis=1, keepdims=True)
        inverse = np.zeros(len(penalty.entry))
        np.divide(1, penalty.entry, out=inverse, where=penalty.usable & ~penalty.free)
        pulls: Floats = abs(left_product(scores, self._problem.matrix)) * inverse
        return pulls.reshape(len(solutions), len(self._first.beta), -1)

    def _subset(self, chosen: Mask) -> Subset:
        return Subset(self._problem, self._response, self.penalty, chosen)

    def _by_predictor(self, columns: Mask) -> Mask:
        return by_predictor(columns, self._problem.family)


def _with_most_urgent(chosen: Mask, urgency: Floats) -> tuple[Mask, int]:
    """At most doubles the set: many columns want in only because a few are missing.

    Also returns how many are left waiting.
    """
    candidates = np.flatnonzero((urgency > _CANDIDATE) & ~chosen)
    order = np.argsort(-urgency.ravel()[candidates], kind="stable")
    chosen = chosen.copy()
    n_added = max(100, int(chosen.sum()))
    chosen.flat[candidates[order[:n_added]]] = True
    return chosen, len(candidates) - n_added


def _fit_while_possible(subset: Subset, start: Solution, targets: list[Target]) -> list[Solution]:
    """Raises `Unfinished` only if there is no fit at all."""
    fits = []
    try:
        for fit in fits_of(subset, start, targets):
            fits.append(fit)
    except Unfinished:
        if not fits:
            raise
    return fits
