"""From the arguments of a path to its record."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError, DataError, PathWarning, warn
from glmfast.families import Family, Multinomial
from glmfast.fitting.problem import Settings
from glmfast.formula.limits import MAX_PATH_COEFFICIENTS
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.model import Model, Rows
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_outside
from glmfast.inputs.training import with_training
from glmfast.penalised.folds import read_splits
from glmfast.penalised.options import Options, read_factors
from glmfast.penalised.penalty import Penalty
from glmfast.penalised.solution import Solution, Unfinished
from glmfast.penalised.ties import break_ties
from glmfast.penalised.tracing import Tracer
from glmfast.penalised.validation import cross_validate
from glmfast.progress import progress
from glmfast.results.path import PathRecord

_N_ALPHAS = 100
_SATURATED = 0.999  # of the deviance explained, as in glmnet


def fit_path(
    arguments: Arguments, family: Family, options: Options, pool: Any, cv: Any = None, rng: Any = 0
) -> PathRecord:
    arguments = replace(arguments, most_columns=MAX_PATH_COEFFICIENTS)
    return with_training(arguments, family, partial(_fit, options, Settings(pool), cv, rng))


def _fit(
    options: Options, settings: Settings, cv: Any, rng: Any, model: Model, rows: Rows
) -> PathRecord:
    problem = as_problem(rows, model.family, settings)
    if problem.response.survey["n_outside"]:
        refuse_outside(rows.y, model.response_name, model.family, rows.table)
    n_columns = problem.matrix.n_columns
    factors = read_factors(options.factors, model, n_columns)
    trace = partial(Tracer, options=options, factors=factors)
    tracer, alphas = trace(problem), options.alphas
    splits = None if cv is None else read_splits(cv, rows, model.family, rng)
    if alphas is None:
        alphas = _default_alphas(tracer, len(rows.y) < n_columns - model.spec.intercept)
    solutions = _follow(tracer, alphas, stop_when_saturated=options.alphas is None)
    alphas = alphas[: len(solutions)]
    beta = np.zeros((len(solutions), len(solutions[0].beta), n_columns))
    for own, solution in zip(beta, solutions, strict=True):
        own[:, solution.columns] = solution.beta
    break_ties(beta, alphas, problem, tracer.penalty, options.standardize)
    if isinstance(model.family, Multinomial):
        beta = _centre_classes(beta, model.family, tracer.penalty)
    return PathRecord(
        model,
        alphas,
        beta,
        np.array([solution.deviance for solution in solutions]),
        cross_validate(problem, trace, alphas, splits) if splits else None,
        options.l1_ratio,
        tracer.null_deviance,
        len(rows.y),
        rows.n_dropped,
        sum(solution.n_steps for solution in solutions),
    )


def _follow(tracer: Tracer, alphas: Floats, *, stop_when_saturated: bool) -> list[Solution]:
    solutions: list[Solution] = []
    try:
        for solution in progress(tracer.solutions(alphas), "Fitting the path", len(alphas)):
            solutions.append(solution)
            is_saturated = 0 <= solution.deviance < (1 - _SATURATED) * tracer.null_deviance
            if stop_when_saturated and is_saturated:
                break
    except Unfinished as reason:
        where = f"at alpha = {alphas[len(solutions)]:.6g} {reason}"
        if not solutions:
            raise ConvergenceError(f"{where}; raise alpha or l1_ratio") from None
        warn(
            PathWarning(
                f"the path ends after {len(solutions)} of its {len(alphas)} alphas: {where}"
            )
        )
    return solutions


def _default_alphas(tracer: Tracer, is_wide: bool) -> Floats:
    if not tracer.largest_alpha > 0:
        raise DataError(
            "no penalised column varies with the response, so there is no path; give alphas="
        )
    return np.asarray(tracer.largest_alpha * np.geomspace(1, 1e-2 if is_wide else 1e-4, _N_ALPHAS))


def _centre_classes(beta: Floats, family: Multinomial, penalty: Penalty) -> Floats:
    """In the order of the classes. Of the solutions that fit equally well, this is glmnet's."""
    reference = family.classes.index(family.reference)
    beta = beta[:, [*range(1, reference + 1), 0, *range(reference + 1, beta.shape[1])]]
    beta -= beta.mean(axis=1, keepdims=True) * (penalty.free | (penalty.l1_ratio == 0))
    if penalty.l1_ratio == 1:
        used = beta.any(axis=(0, 1)) & ~penalty.free
        beta[:, :, used] -= np.median(beta[:, :, used], axis=1, keepdims=True)
    return beta
