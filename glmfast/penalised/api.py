"""`glm_path`: from the caller's arguments to a path."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.errors import ConvergenceError, DataError, warn
from glmfast.families import Family, JointFamily, Multinomial, as_family
from glmfast.fitting.problem import Settings
from glmfast.formula.limits import MAX_PATH_COEFFICIENTS
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_outside
from glmfast.inputs.training import Arguments, Model, read_training
from glmfast.kernel.threads import thread_pool
from glmfast.penalised.folds import read_splits
from glmfast.penalised.penalty import Options, Penalty
from glmfast.penalised.result import GlmPath
from glmfast.penalised.subset import Solution, Unfinished
from glmfast.penalised.tracing import Tracer
from glmfast.penalised.validation import cross_validate
from glmfast.progress import progress
from glmfast.results.path import PathRecord

_N_ALPHAS = 100
_SATURATED = 0.999  # of the deviance explained, as in glmnet


def glm_path(
    formula: Any,
    data: Any = None,
    *,
    family: str | Family | type[Family] = "gaussian",
    weights: Any = None,
    offset: Any = None,
    l1_ratio: float = 1.0,
    alphas: Any = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    cv: Any = None,
    rng: Any = 0,
    missing: Literal["drop", "raise"] = "drop",
    intercept: bool = True,
    n_threads: int | None = None,
) -> GlmPath:
    """Fit a lasso, ridge or elastic-net path, as `glm_path(formula, data)` or `glm_path(X, y)`.

    At each alpha it minimises glmnet's objective, in which the intercept has no penalty::

        deviance / (2 sum(weights)) + alpha sum(factor (l1_ratio |b| + (1 - l1_ratio) b^2 / 2))

    Parameters
    ----------
    formula, data, weights, offset, missing, intercept, n_threads
        As for `glm`.
    family : str, Family class or Family
        One with a single linear predictor and any theta or power given, or the multinomial.
    l1_ratio : float
        From 0, ridge regression, to 1, the lasso.
    alphas : float or vector, optional
        glmnet's lambdas. By default, 100 from the least that keeps every coefficient at zero; that
        path ends early once it explains 99.9% of the deviance.
    penalty_factor : vector or dict, optional
        One number for each column but the intercept, or numbers by term or column name with 1 for
        the rest. 0 frees a column and infinity leaves it out. They are rescaled to a mean of 1.
    standardize : bool
        Whether b in the penalty is per standard deviation of its column. Coefficients are always
        reported on the scale of the data.
    cv : int, vector, str or scikit-learn splitter, optional
        Cross-validate, with this many random folds or with a fold label for each row.
    rng : int or numpy.random.Generator
        What deals the rows into random folds.

    Raises
    ------
    FormulaError, DataError, ConvergenceError

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"x": [-1, -1, 1, 1], "z": [-1, 1, -1, 1], "y": [0, 2, 4, 6]}
    >>> gf.glm_path("y ~ x + z", data, alphas=[1.5, 0.5]).params.round(6).values.tolist()
    [[3.0, 0.5, 0.0], [3.0, 1.5, 0.5]]
    """
    family = as_family(family)
    n_threads = None if n_threads == -1 else n_threads
    _check_options(family, l1_ratio, standardize, intercept, n_threads)
    given = None if alphas is None else _read_alphas(alphas)
    arguments = Arguments(
        formula, data, weights, None, offset, missing, intercept, most_columns=MAX_PATH_COEFFICIENTS
    )
    with thread_pool(n_threads) as pool:
        model, rows = read_training(arguments, family, scan=True)
        problem = as_problem(rows, model.family, Settings(pool))
        if problem.response.survey["n_outside"]:
            refuse_outside(rows.y, model.response_name, family, rows.table)
        factors = _read_factors(penalty_factor, model, problem.matrix.n_columns)
        options = Options(float(l1_ratio), factors, bool(standardize))
        splits = None if cv is None else read_splits(cv, rows, family, rng)
        tracer = Tracer(problem, options)
        wanted = given
        if wanted is None:
            wanted = _default_alphas(
                tracer, len(rows.y) < problem.matrix.n_columns - model.spec.intercept
            )
        solutions = _follow(tracer, wanted, stop_when_saturated=given is None)
        reached = wanted[: len(solutions)]
        validation = cross_validate(problem, options, reached, splits) if splits else None
    beta = np.zeros((len(solutions), len(solutions[0].beta), problem.matrix.n_columns))
    for own, solution in zip(beta, solutions, strict=True):
        own[:, solution.columns] = solution.beta
    if isinstance(model.family, Multinomial):
        beta = _centre_classes(beta, model.family, tracer.penalty)
    record = PathRecord(
        model,
        reached,
        beta,
        np.array([solution.deviance for solution in solutions]),
        validation,
        options.l1_ratio,
        tracer.null_deviance,
        len(rows.y),
        rows.n_dropped,
        sum(solution.n_steps for solution in solutions),
    )
    return GlmPath(record)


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
        warn(f"the path ends after {len(solutions)} of its {len(alphas)} alphas: {where}")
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
    beta = np.insert(beta[:, 1:], reference, beta[:, 0], axis=1)
    beta[:, :, penalty.free] -= beta[:, :, penalty.free].mean(axis=1, keepdims=True)
    if penalty.l1_ratio == 1:
        used = beta.any(axis=(0, 1)) & ~penalty.free
        beta[:, :, used] -= np.median(beta[:, :, used], axis=1, keepdims=True)
    return beta


def _check_options(
    family: Family, l1_ratio: Any, standardize: Any, intercept: Any, n_threads: Any
) -> None:
    if isinstance(family, JointFamily) and not isinstance(family, Multinomial):
        raise DataError(
            f"the {family.name} family has several parts; a path takes a family with one linear "
            "predictor, or the multinomial"
        )
    if family.shape is None:
        raise DataError(
            "a path does not estimate a theta or a power; give it, as in "
            "NegativeBinomial(theta=2) or Tweedie(power=1.5)"
        )
    if not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise DataError(f"l1_ratio must be a number from 0 to 1, not {l1_ratio!r}")
    for name, flag in [("standardize", standardize), ("intercept", intercept)]:
        if flag not in (True, False):
            raise DataError(f"{name} must be True or False, not {flag!r}")
    if n_threads is not None and not (isinstance(n_threads, Integral) and int(n_threads) >= 1):
        raise DataError(f"n_threads must be a whole number of at least 1, not {n_threads!r}")


def _as_numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if numbers.ndim != 1 or not (numbers >= 0).all():
        raise DataError(f"{name} must be a vector of numbers that are not negative or missing")
    return numbers


def _read_alphas(alphas: Any) -> Floats:
    values = _as_numbers(alphas, "alphas")
    if not len(values) or values.max() > 1e100:
        raise DataError("alphas must have at least one value, and none above 1e100")
    return np.unique(values)[::-1].copy()


def _read_factors(given: Any, model: Model, n_columns: int) -> Floats | None:
    spec = model.spec
    first = int(spec.intercept)
    if n_columns == first:
        raise DataError("the model has no columns to penalise")
    if given is None:
        return None
    factors = np.ones(n_columns)
    if isinstance(given, Mapping) or (
        isinstance(given, pd.Series) and given.index.inferred_type == "string"
    ):
        places = {name: slice(k, k + 1) for k, name in enumerate(spec.names) if k >= first}
        places |= {term.label: slice(term.start, term.stop) for term in spec.terms}
        named = dict(given.items())
        for name, value in zip(
            named, _as_numbers([*named.values()], "penalty_factor"), strict=True
        ):
            if name not in places:
                raise DataError(f"penalty_factor names {name!r}, which is no term or column")
            factors[places[name]] = value
    else:
        values = _as_numbers(given, "penalty_factor")
        if len(values) != len(factors) - first:
            raise DataError(
                f"penalty_factor has {len(values):,} values, but the model has "
                f"{len(factors) - first:,} columns besides any intercept"
            )
        factors[first:] = values
    if not factors[first:].any():
        raise DataError("penalty_factor is zero for every column; for that fit use glm")
    return factors[first:]
