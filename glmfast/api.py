"""`glm`: from the caller's arguments to a result."""

from __future__ import annotations

from functools import partial
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data.lazy import is_dask
from glmfast.errors import DataError, warn
from glmfast.families import Family, as_family
from glmfast.fitting.models import fit_problem
from glmfast.fitting.problem import Settings
from glmfast.inputs.clusters import cluster_names, covariance_kind
from glmfast.inputs.problem import as_problem
from glmfast.inputs.response import refuse_outside, refuse_unfit, warn_of_fractions
from glmfast.inputs.training import Arguments, Model, Rows, has_gaps, read_training
from glmfast.interface.result import GlmResult
from glmfast.kernel.threads import thread_pool
from glmfast.results.figures import find_figures
from glmfast.results.record import FitRecord
from glmfast.results.summary import unusual_maximum


def glm(
    formula: Any,
    data: Any = None,
    *,
    family: str | Family | type[Family] = "gaussian",
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    cov: Literal["model", "HC0", "HC1", "HC2", "HC3"] = "model",
    cluster: Any = None,
    firth: bool = False,
    intercept: bool = True,
    start: Any = None,
    max_iter: int = 100,
    tol: float | None = None,
    n_threads: int | None = None,
) -> GlmResult:
    """Fit a generalized linear model, as `glm(formula, data)` or as `glm(X, y)`.

    Parameters
    ----------
    formula : str, array, sparse matrix or DataFrame
        A formula in R's language, or the predictors X.
    data : DataFrame, dict or vector
        The columns that the formula names, or the response y. A Dask frame is fitted partition
        by partition.
    family : str, Family class or Family
        A name or class gives the default link; `Gamma("log")` chooses one.
    weights : str or vector, optional
        R's prior weights: precisions, or the trials behind a proportion.
    freq_weights : str or vector, optional
        How many times each row occurred.
    offset : str or vector, optional
        Added to the linear predictor, together with any `offset()` in the formula.
    missing : {"drop", "raise"}
        What to do about rows with a missing value.
    cov : {"model", "HC0", "HC1", "HC2", "HC3"}
        The covariance behind every standard error: the model's own, or a sandwich estimate.
    cluster : str, vector, or a list of two, optional
        Labels of rows that may be correlated. Alone it means HC0 times G / (G - 1).
    firth : bool
        Reduce the bias of a binomial or Poisson fit, which keeps it finite under separation.
    intercept : bool
        Whether to put a constant column before X. A formula says so itself.
    start : vector, optional
        Coefficients to start from.
    max_iter : int
        The most Newton steps in one run of the solver.
    tol : float, optional
        Stop once a step moves the linear predictor by less: by default 1e-10, and 3e-7 beyond
        20,000 rows. For a link with a unit, it is the step's size in standard errors.
    n_threads : int, optional
        By default, all the cores that the process may use, within `OMP_NUM_THREADS`.

    Raises
    ------
    FormulaError, DataError, ConvergenceError

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"dose": [1, 2, 3, 4], "dead": [2, 5, 11, 17], "alive": [18, 15, 9, 3]}
    >>> fit = gf.glm("cbind(dead, alive) ~ dose", data, family="binomial")
    >>> fit.params.round(2).to_dict()
    {'Intercept': -3.69, 'dose': 1.32}
    """
    family = as_family(family)
    n_threads = None if n_threads == -1 else n_threads  # joblib's word for all
    check_options(family, firth, intercept, max_iter, tol, n_threads)
    kind = covariance_kind(cov, cluster, family)
    arguments = Arguments(formula, data, weights, freq_weights, offset, missing, intercept, cluster)
    with thread_pool(n_threads) as pool:
        settings = Settings(pool, tol, min(max_iter, 10**9))
        if is_dask(data) or is_dask(formula):
            from glmfast.distributed.result import fit_frame

            read_start = partial(_read_start, start)
            return GlmResult(fit_frame(arguments, family, settings, read_start, firth, kind))
        model, rows = read_training(arguments, family, scan=False)
        try:
            record = _fit(model, rows, settings, start, firth)
        except DataError:
            if not has_gaps(arguments):
                raise
            record = _fit(*read_training(arguments, family, scan=True), settings, start, firth)
        if kind != "model":
            from glmfast.inference.robust import robust_covariance  # loads scipy.sparse

            record.figures.robust = robust_covariance(record, kind, cluster_names(cluster))
    return GlmResult(record)


def _fit(model: Model, rows: Rows, settings: Settings, start: Any, firth: bool) -> FitRecord:
    family = model.family
    problem = as_problem(rows, family, settings)
    survey = problem.response.survey
    if survey["n_outside"]:
        refuse_outside(rows.y, model.response_name, family, rows.table)
    refuse_unfit(survey, rows.y, model.response_name, family, rows.table)
    fitted = fit_problem(problem, _read_start(start, model.labels), firth)
    figures = find_figures(rows, family, fitted, survey, firth)
    record = FitRecord(model, fitted.estimate, figures, rows)
    warn_of_fractions(survey, model.response_name, family)
    for note in unusual_maximum(record):
        warn(note)
    return record


def check_options(
    family: Family, firth: Any, intercept: Any, max_iter: Any, tol: Any, n_threads: Any
) -> None:
    for name, count in [
        ("max_iter", max_iter),
        ("n_threads", 1 if n_threads is None else n_threads),
    ]:
        if not (isinstance(count, int | Integral) and int(count) >= 1):
            raise DataError(f"{name} must be a whole number of at least 1, not {count!r}")
    for name, flag in [("firth", firth), ("intercept", intercept)]:
        if flag not in (True, False):
            raise DataError(f"{name} must be True or False, not {flag!r}")
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise DataError(f"tol must lie between 0 and 1, not {tol!r}")
    if firth and not family.has_bias_reduction:
        raise DataError(
            "firth=True needs the Poisson family with the log link, or the binomial family with "
            f"the logit, probit, cloglog or cauchit link, not {family}"
        )


def _read_start(start: Any, names: tuple[Any, ...]) -> Floats | None:
    if start is None:
        return None
    if isinstance(start, pd.Series) and set(start.index) == set(names):
        start = start[list(names)]
    try:
        values = np.asarray(start, np.float64)
    except (TypeError, ValueError):
        values = np.empty(())
    if values.shape != (len(names),):
        raise DataError(f"start needs one number for each of the {len(names)} coefficients")
    return np.where(np.isfinite(values), values, 0)  # an earlier fit's params may have gaps
