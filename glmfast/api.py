"""`glm`: from the caller's arguments to a result."""

from typing import Any, Literal

from glmfast.data.lazy import is_dask
from glmfast.families import Family, as_family
from glmfast.fitting.problem import Settings
from glmfast.inference.recording import fit_in_memory
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.clusters import covariance_kind
from glmfast.inputs.keywords import with_hints
from glmfast.inputs.options import check_firth, check_flag, read_limits, read_threads
from glmfast.interface.result import GlmResult
from glmfast.kernel.threads import thread_pool
lazy from glmfast.distributed.recording import fit_frame


@with_hints
def glm(
    formula: Any,
    data: Any = None,
    *,
    family: str | Family | type[Family] = "gaussian",
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    cov: Literal["model", "HC0", "HC1", "HC2", "HC3"] | None = None,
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
    cov : {"model", "HC0", "HC1", "HC2", "HC3"}, optional
        The covariance behind every standard error and test: the model's own, or a sandwich. By
        default the model's, but HC0 for rows of 0 and 1 with fractional weights; see `cluster`.
    cluster : str, vector, or a list of two, optional
        Labels of rows that may be correlated. Tests then count clusters, not rows. The default
        is CR2 (`cov="HC2"`) for one column of under 50 clusters, else HC0 times G / (G - 1).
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
        By default, the cores that the process may use, within its CPU quota, `OMP_NUM_THREADS`
        and the limit of threadpoolctl.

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
    check_firth(firth, family)
    check_flag("intercept", intercept)
    limits, kind = read_limits(tol, max_iter), covariance_kind(cov, cluster, family)
    arguments = Arguments(
        formula, data, weights, freq_weights, offset, missing, intercept, cluster, cov=kind
    )
    with thread_pool(read_threads(n_threads)) as pool:
        fit = fit_frame if is_dask(data) or is_dask(formula) else fit_in_memory
        return GlmResult(fit(arguments, family, Settings(pool, *limits), start, firth))
