"""`glm_many`: from the caller's arguments to a table of fits."""

from collections import Counter
from functools import partial
from typing import Any, Literal

from glmfast.arrays import require_size
from glmfast.errors import DataError, FailedFitWarning, warn
from glmfast.families import Family, JointFamily, as_family
from glmfast.fitting.problem import Settings
from glmfast.inference.nested import reproduces
from glmfast.inference.recording import fit_in_memory
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.keywords import with_hints
from glmfast.inputs.options import check_flag, read_limits, read_threads
from glmfast.kernel.threads import thread_pool
from glmfast.many.groups import plan_groups
from glmfast.many.plan import Plan
from glmfast.many.responses import plan_responses
from glmfast.many.result import ManyResult
from glmfast.many.run import Outcomes, run_plans
from glmfast.many.shrinkage import with_shrunken_thetas
from glmfast.results.record import FitRecord


@with_hints
def glm_many(
    formula: Any,
    data: Any = None,
    *,
    by: str | list[str] | None = None,
    family: str | Family | type[Family] = "gaussian",
    reduced: Any = None,
    shrink: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    intercept: bool = True,
    max_iter: int = 100,
    tol: float | None = None,
    n_threads: int | None = None,
) -> ManyResult:
    """Fit one model many times, as `glm_many(formula, data, by=...)` or as `glm_many(X, Y)`.

    Each fit is what `glm` gives for that group's rows, or for that column of Y, but for `shrink`.
    A fit that fails stops no other, and `status` says why it did. Arguments not listed here are
    those of `glm`.

    Parameters
    ----------
    formula : str, array, sparse matrix or DataFrame
        A formula, or the predictors X.
    data : DataFrame, dict or matrix
        The columns that the formula names, or Y with a column for each fit.
    by : str or list of str
        With a formula, the columns whose values make the groups.
    family : str, Family class or Family
        Any family with one linear predictor. Each fit estimates its own theta or power.
    reduced : str or matrix, optional
        A smaller formula or X, which is fitted to the same rows for the result's `lrtest`.
    shrink : bool
        With X, Y and a negative binomial, whether the columns share what they say about their
        thetas. The tests are then t and F, and keep their level on few rows.
    weights, offset : str, vector or matrix, optional
        With X and Y, either may be a matrix of Y's shape.

    Examples
    --------
    >>> import glmfast as gf
    >>> data = {"site": list("aaabbb"), "x": [0, 1, 2] * 2, "y": [1, 2, 4, 9, 3, 1]}
    >>> gf.glm_many("y ~ x", data, by="site", family="poisson").params["x"].round(3).to_dict()
    {'a': 0.693, 'b': -1.099}
    """
    family = as_family(family)
    if isinstance(family, JointFamily):
        raise DataError(f"glm_many takes families with one linear predictor, not {family.name}")
    check_flag("intercept", intercept)
    check_flag("shrink", shrink)
    limits, n_threads = read_limits(tol, max_iter), read_threads(n_threads)
    if data is None:
        raise DataError("glm_many needs a formula and its data, or X and Y")
    arguments = Arguments(formula, data, weights, freq_weights, offset, missing, intercept)
    fitter = partial(_fit_alone, limits, n_threads)
    if isinstance(formula, str):
        plans = plan_groups(arguments, by, reduced, family, fitter)
    elif by is None:
        plans = plan_responses(arguments, reduced, family, fitter)
    else:
        raise DataError("by= goes with a formula; with X and Y each column of Y is a fit")
    plan = plans[0]
    n_fits, size = len(plan.keys), len(plan.model.labels)
    require_size(
        n_fits * size,
        f"a table of {n_fits:,} fits and {size:,} coefficients",
        "fit fewer at a time",
    )
    with thread_pool(n_threads) as pool:
        if reduced is not None and not reproduces(plan.predictor, plans[1].predictor, pool):
            raise DataError(
                "reduced= is not nested in the model, which cannot reproduce its columns and offset"
            )
        settings = Settings(pool, *limits)
        if shrink and by is None and family.is_count and family.shape is None:
            plans = with_shrunken_thetas(plans, settings)
        full, smaller = run_plans(settings, *plans)
    _warn_once(plan, full)
    return ManyResult(family, plan.keys, plan.model.labels, full, smaller, plans[0].fit_one)


def _fit_alone(
    limits: tuple[float | None, int], n_threads: int | None, arguments: Arguments, family: Family
) -> FitRecord:
    with thread_pool(n_threads) as pool:
        return fit_in_memory(arguments, family, Settings(pool, *limits))


def _warn_once(plan: Plan, outcomes: Outcomes) -> None:
    kinds = Counter(status.partition(":")[0] for status in outcomes.status if status != "ok")
    del kinds["not estimable"]  # where glm warns of aliased columns, there is a remark
    if kinds:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        warn(
            FailedFitWarning(
                f"some of the {len(plan.keys):,} fits are unusual ({counts}); `status` says why"
            )
        )
    by_class: dict[type, list[int]] = {}
    for k in sorted(outcomes.remarks):
        by_class.setdefault(type(outcomes.remarks[k]), []).append(k)
    for kind, (first, *others) in by_class.items():
        key, remark = plan.keys[first : first + 1].tolist()[0], outcomes.remarks[first]
        warn(kind(f"in {1 + len(others):,} of the fits, such as {key!r}: {remark}"))
