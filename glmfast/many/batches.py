"""Small fits in the kernel, across threads."""

import math
from functools import partial
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Indices
from glmfast.design.products import kernel_parameters
from glmfast.families import Family
from glmfast.fitting.newton import MOST_INFLATION, choose_tolerance
from glmfast.fitting.peaks import is_concave
from glmfast.fitting.problem import Predictor, Settings
from glmfast.fitting.shapes import FEW_ROWS, LOG_THETAS
from glmfast.kernel import compiled
from glmfast.many.counts import Counts
from glmfast.many.plan import Found, Plan
from glmfast.progress import progress

_BATCH_ENTRIES = 4_000_000  # of X, in the fits between two updates of the progress bar


def fit_in_kernel(plan: Plan, settings: Settings, found: Found, description: str) -> None:
    """Fill in the fits that are not done yet, but for those that show trouble."""
    # A fit of many rows has threads of its own, and no overhead to speak of.
    counts = np.where((plan.counts <= FEW_ROWS) & (found.done == 0), plan.counts, 0)
    if plan.shrunken:
        counts[np.isnan(plan.shrunken.thetas)] = 0
    pool, most_rows = settings.pool, int(counts.max())
    if most_rows and plan.model.labels and _suits_kernel(plan.model.family):
        workers = [_worker(plan, most_rows, settings) for _ in range(pool.n_threads)]
        _run(workers, pool, plan.vectors, plan.firsts, counts, found, description)


def profile_curves(
    plan: Plan, settings: Settings, gap: float, counts: Counts, scales: Floats, n_knots: Indices
) -> tuple[Floats, Floats]:
    """Each column's Cox-Reid log-likelihood at log(1 + scale / theta) = 0, gap, 2 gap, ...

    One that cannot be found is 0 throughout. Also starts for the fits at a theta nearby.
    """
    pool, (n_rows, n_fits) = settings.pool, counts.y.shape
    curves, found = np.zeros((n_fits, n_knots.max())), Found.empty(n_fits, len(plan.model.labels))
    refit = partial(_refit, plan, n_rows, settings, plan.model.family.with_shape(1))
    workers = [
        compiled.Profiler(n_rows, refit()).prepare(gap, scales, n_knots, curves)
        for _ in range(pool.n_threads)
    ]
    vectors = counts.y, counts.weights, counts.precisions, counts.offset
    firsts = np.zeros(n_fits, np.intp)
    _run(workers, pool, vectors, firsts, firsts + n_rows, found, "batches of thetas")
    curves[found.done == 0] = 0
    return curves, found.beta


def _run(
    workers: list[Any],
    pool: Any,
    vectors: tuple[Array | None, ...],
    firsts: Indices,
    counts: Indices,
    found: Found,
    description: str,
) -> None:
    batch = compiled.Batch(workers, pool, vectors, firsts, counts, *found)
    n_entries = int(counts.max()) * found.beta.shape[1]
    batch_size = max(4 * pool.n_threads, _BATCH_ENTRIES // (n_entries + 1000))
    for first in progress(range(0, len(counts), batch_size), description):
        batch.run(first, first + batch_size)


def _suits_kernel(family: Family) -> bool:
    """It tries one start, and calls no Python."""
    return is_concave(family) and (family.shape is not None or family.is_count)


def _refit(
    plan: Plan, most_rows: int, settings: Settings, family: Family, *others: Predictor
) -> Any:
    parameters = kernel_parameters([each.matrix for each in (plan.predictor, *others)])
    limits = choose_tolerance(settings, most_rows), settings.max_iterations, MOST_INFLATION
    return compiled.Refit(parameters, family.likelihood(), most_rows, *limits)


def _worker(plan: Plan, most_rows: int, settings: Settings) -> Any:
    family, refit = plan.model.family, partial(_refit, plan, most_rows, settings)
    if plan.shrunken:
        thetas, _, starts = plan.shrunken
        return compiled.Worker(most_rows, refit(family.with_shape(1)), thetas=thetas, starts=starts)
    if family.shape is not None:
        return compiled.Worker(most_rows, refit(family))
    poisson, fixed = refit(family.with_shape(math.inf)), refit(family.with_shape(1))
    joint = refit(family, Predictor.constant(plan.predictor.matrix.n_rows))
    return compiled.Worker(most_rows, poisson, joint, fixed, LOG_THETAS)
