"""Fit a problem in partitions: runs of the driver, and a diagnosis where a run is not enough.

Dependent and ill-conditioned columns are dealt with as in memory. Limits and boundaries need
single rows, so those fits are refused.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Floats, Mask
from glmfast.distributed.gathering import gather_sample
from glmfast.distributed.problem import SpreadProblem, View, prepare_fit, run_newton
from glmfast.distributed.rank import condense
from glmfast.errors import ConvergenceError, quoted
from glmfast.families import JointFamily
from glmfast.fitting.aliasing import find_aliasing, join_aliasing
from glmfast.fitting.estimate import Aliasing, Estimate
from glmfast.fitting.newton import Attempt, objective_of
from glmfast.fitting.parts import STEPS_AT_A_TIME, translate
from glmfast.fitting.peaks import has_several_peaks
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import find_basis
from glmfast.fitting.rivals import find_rivals_by
from glmfast.fitting.separation import likely_separated

_STRONG_SHARE = 0.01  # of its square that a column keeps, which leaves room for uneven weights
IN_MEMORY = "fit in memory, with .compute()"


def solve(
    problem: SpreadProblem,
    start: Floats | None,
    labels: tuple[Any, ...],
    null_deviance: float = math.inf,
) -> tuple[Estimate, Attempt]:
    """The estimate, and the run that found it."""
    example = problem.example
    is_constant_start = example.matrix.intercept and example.offset is None and null_deviance > 0
    constant_deviance = null_deviance if is_constant_start else math.inf
    attempt = run_newton(problem, start, constant_deviance=constant_deviance)
    estimate = interior_of(problem, attempt)
    if start is not None and (not estimate or has_several_peaks(example)):
        usual = run_newton(problem, constant_deviance=constant_deviance)
        if not estimate or (interior_of(problem, usual) and _is_higher(usual, attempt)):
            attempt, estimate = usual, interior_of(problem, usual)
        else:
            start = None  # it has led to the higher peak
    if not estimate and attempt.status in ("singular", "infeasible"):
        return _solve_in_basis(problem, start, labels, null_deviance)
    return _find_highest(problem, attempt, start, labels)


def _is_higher(one: Attempt, other: Attempt) -> bool:
    known = objective_of(other.fit)
    return one.status != "infeasible" and objective_of(one.fit) < known - 1e-9 * abs(known)


def _find_highest(
    problem: SpreadProblem, first: Attempt, start: Floats | None, labels: tuple[Any, ...]
) -> tuple[Estimate, Attempt]:
    """The peak above the first run, unless `start` or a search on a sample leads higher."""

    def finish(attempt: Attempt) -> tuple[Estimate, Attempt]:
        estimate = interior_of(problem, attempt)
        return (estimate, attempt) if estimate else _persevere(problem, attempt, labels)

    if not has_several_peaks(problem.example):
        return finish(first)
    best, starts = first, []
    if first.status != "infeasible":
        brief = replace(problem, settings=replace(problem.settings, max_iterations=STEPS_AT_A_TIME))
        prepare, height = partial(prepare_fit, brief, patient=True), objective_of(first.fit)
        sample, n_rows = gather_sample(problem), problem.rows.n_rows
        starts = find_rivals_by(sample, n_rows, prepare, first.beta, height)[:1]
    for point in starts if start is None else [start, *starts]:
        if _is_higher(attempt := run_newton(problem, point), best):
            best = attempt
    return finish(best)


def interior_of(problem: SpreadProblem, attempt: Attempt) -> Estimate | None:
    is_joint = isinstance(problem.view.family, JointFamily)
    return attempt.estimate if is_joint else attempt.interior_estimate


def _solve_in_basis(
    problem: SpreadProblem, start: Floats | None, labels: tuple[Any, ...], null_deviance: float
) -> tuple[Estimate, Attempt]:
    example, n_parts = problem.example, len(problem.rows.example.predictors)
    keys = [id(part.matrix) for part in example.predictors[:n_parts]]
    matrices = {key: condense(problem, keys.index(key)) for key in dict.fromkeys(keys)}
    pool = problem.settings.pool
    bases = {key: find_basis(matrix, pool, share=_STRONG_SHARE) for key, matrix in matrices.items()}
    n_shapes = len(example.predictors) - n_parts
    old = [matrices[key] for key in keys]
    if any(basis.null.shape[1] for basis in bases.values()):
        found = {key: find_aliasing(basis) for key, basis in bases.items()}
        kept = {key: selection(~own.columns) for key, own in found.items()}
        of_shapes = Aliasing(np.zeros(n_shapes, np.bool_), np.zeros(n_shapes))
        aliasing = join_aliasing([*(found[key] for key in keys), of_shapes])
        labels = tuple(label for k, label in enumerate(labels) if not aliasing.columns[k])
        reduced = problem.with_changes([kept[key] for key in keys])
        if start is not None:
            new = [matrices[key].select(~found[key].columns) for key in keys]
            start = translate(example, start, old, new)
        estimate, attempt = solve(reduced, start, labels, null_deviance)
        return estimate.with_aliased(aliasing), attempt
    changes = [bases[key].change for key in keys]
    change = sparse.csc_array(sparse.block_diag([*changes, *[sparse.eye_array(1)] * n_shapes]))
    names = tuple(
        labels[rows[0]] if len(rows) == 1 else " with ".join(str(labels[k]) for k in rows)
        for rows in np.split(change.indices, change.indptr[1:-1])[: len(labels)]
    )
    if start is not None:
        start = translate(example, start, old, [bases[key].matrix for key in keys])
    problem = problem.with_changes(changes)
    estimate, attempt = _find_highest(problem, run_from_feasible(problem), start, names)
    return estimate.in_basis(change), attempt


def run_from_feasible(problem: SpreadProblem, tolerance: float | None = None) -> Attempt:
    """Where an offset takes the usual start past a bound, the intercept can make up for it."""
    attempt, example = run_newton(problem, tolerance=tolerance), problem.example
    if attempt.status != "infeasible" or example.offset is None:
        return attempt
    if example.others or not example.matrix.intercept:
        return attempt
    ends = problem.rows.partitions.each(
        lambda piece: np.quantile(piece.rows.predictors[0].offset, [0, 1])
    )
    centre = problem.view.join(example)[1].likelihood.constant_predictor
    for end in (np.min(ends), np.max(ends)):
        start = np.eye(1, example.matrix.n_columns)[0] * (centre - end)
        attempt = run_newton(problem, start, tolerance=tolerance)
        if attempt.status != "infeasible":
            break
    return attempt


def selection(kept: Mask) -> Any:
    return sparse.eye_array(len(kept), format="csc")[:, np.flatnonzero(kept)]


def _persevere(
    problem: SpreadProblem, first: Attempt, labels: tuple[Any, ...]
) -> tuple[Estimate, Attempt]:
    """The driver gives up at the first sign of drift, which a finite maximum can show too."""
    family, example = problem.view.family, problem.example
    if example.others:
        raise no_joint_maximum(problem)
    attempt = first
    if first.status != "infeasible":
        _refuse_separation(problem, first.beta, labels)
        # Gaussian means under a curved link have limits that the curvature does not show.
        if (
            first.status != "exhausted"
            and family.rows != "gaussian"
            and not first.fit.is_near_bound
        ):
            attempt = run_newton(problem, first.beta, patient=True)
        if estimate := attempt.interior_estimate:
            _refuse_separation(problem, estimate.beta, labels)
            return replace(
                estimate, n_iterations=first.fit.n_iterations + estimate.n_iterations
            ), attempt
    is_bounded = not example.response.likelihood.is_unbounded
    if attempt.status == "infeasible":
        raise ConvergenceError(
            f"no start was found that gives every row a valid mean under the {family.link} link; "
            f"give start=, or {IN_MEMORY}"
        )
    if attempt.fit.is_near_bound or (is_bounded and attempt.status == "blocked"):
        raise ConvergenceError(
            f"the fit has run into the boundary of the means that the {family.link} link allows. "
            f"With a Dask frame that is not worked out; use another link, or {IN_MEMORY}"
        )
    raise ConvergenceError(
        f"the {family.name} fit with the {family.link} link did not converge within "
        f"max_iter={problem.settings.max_iterations}; raise max_iter, give start values, or "
        f"{IN_MEMORY}"
    )


def no_joint_maximum(problem: SpreadProblem) -> ConvergenceError:
    return ConvergenceError(
        f"the {problem.view.family.name} fit found no clear, finite maximum within max_iter="
        f"{problem.settings.max_iterations}: a part is separated or hardly determined, or theta or "
        "the share of extra zeros is at its edge. With a Dask frame that is not worked out; "
        f"simplify the model, or {IN_MEMORY}"
    )


def _refuse_separation(problem: SpreadProblem, beta: Floats, labels: tuple[Any, ...]) -> None:
    """There is none if the rows that are far from their limit determine every coefficient."""
    if not problem.view.family.limit_sides(np.array([0.0, 1.0])).any():
        return
    finite = condense(problem, 0, partial(_far_from_limit, problem.view, beta))
    columns = np.unique(find_basis(finite, problem.settings.pool).null.indices)
    if len(columns):
        listed = quoted([labels[k] for k in columns])
        raise ConvergenceError(
            f"the data is separated, or very nearly: only rows that are fitted almost perfectly "
            f"determine {listed}. With a Dask frame the limit is not worked out; merge or drop "
            f"these levels or terms, or {IN_MEMORY}"
        )


def _far_from_limit(view: View, beta: Floats, problem: Problem) -> Mask:
    view.join(problem)
    return ~likely_separated(problem, problem.predictor(beta))
