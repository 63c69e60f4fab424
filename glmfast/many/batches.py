"""Small fits in the kernel, across threads."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from glmfast.design.products import kernel_parameters
from glmfast.families import Family
from glmfast.fitting.newton import MOST_INFLATION, choose_tolerance
from glmfast.fitting.problem import Predictor, Settings
from glmfast.fitting.shapes import FEW_ROWS, LOG_THETAS
from glmfast.kernel import compiled
from glmfast.many.plan import Found, Plan
from glmfast.progress import progress

_BATCH_ENTRIES = 4_000_000  # of X, in the fits between two updates of the progress bar


def left_by_kernel(plan: Plan, settings: Settings, found: Found, description: str) -> Iterator[int]:
    """Fill in the fits that are not done yet, and yield each that the kernel leaves."""
    pool, family, size = settings.pool, plan.model.family, len(plan.model.labels)
    # A fit of many rows has threads of its own, and no overhead to speak of.
    counts = np.where((plan.counts <= FEW_ROWS) & (found.done == 0), plan.counts, 0)
    batch, most_rows = None, int(counts.max())
    if most_rows and size and _suits_kernel(family):
        workers = [_worker(plan, most_rows, settings) for _ in range(pool.n_threads)]
        batch = compiled.Batch(workers, pool, plan.vectors, plan.firsts, counts, *found)
    batch_size = max(4 * pool.n_threads, _BATCH_ENTRIES // (most_rows * size + 1000))
    positions = np.flatnonzero(found.done == 0).tolist()
    for count, k in enumerate(progress(positions, description)):
        if batch and count % batch_size == 0:
            batch.run(k, positions[min(count + batch_size, len(positions)) - 1] + 1)
        if not found.done[k]:
            yield k


def _suits_kernel(family: Family) -> bool:
    return not family.is_custom and (family.shape is not None or family.is_count)


def _worker(plan: Plan, most_rows: int, settings: Settings) -> Any:
    family, matrix = plan.model.family, plan.predictor.matrix
    limits = (
        most_rows,
        choose_tolerance(settings, most_rows),
        settings.max_iterations,
        MOST_INFLATION,
    )

    def refit(family: Family, *others: Predictor) -> Any:
        parameters = kernel_parameters([matrix, *[other.matrix for other in others]])
        return compiled.Refit(parameters, family.likelihood(), *limits)

    if family.shape is not None:
        return compiled.Worker(most_rows, refit(family))
    poisson, fixed = refit(family.with_shape(math.inf)), refit(family.with_shape(1))
    joint = refit(family, Predictor.constant(matrix.n_rows))
    return compiled.Worker(most_rows, poisson, joint, fixed, LOG_THETAS)
