"""`glm_path`: from the caller's arguments to a path."""

from typing import Any, Literal

from glmfast.families import Family, as_family
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.keywords import with_hints
from glmfast.inputs.options import check_flag, read_threads
from glmfast.kernel.threads import thread_pool
from glmfast.penalised.options import read_options
from glmfast.penalised.recording import fit_path
from glmfast.penalised.result import GlmPath


@with_hints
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
    options = read_options(family, l1_ratio, standardize, alphas, penalty_factor)
    check_flag("intercept", intercept)
    arguments = Arguments(formula, data, weights, None, offset, missing, intercept)
    with thread_pool(read_threads(n_threads)) as pool:
        return GlmPath(fit_path(arguments, family, options, pool, cv, rng))
