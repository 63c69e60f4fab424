"""Carry out a plan: in the kernel, and by `glm` for each fit that the kernel leaves."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfast.arrays import Floats
from glmfast.design.products import kernel_parameters
from glmfast.errors import GlmfastError, collect_warnings
from glmfast.families import Family
from glmfast.fitting.newton import MOST_INFLATION
from glmfast.fitting.problem import Predictor, Settings
from glmfast.fitting.shapes import FEW_ROWS, LOG_THETAS
from glmfast.formula import Spec
from glmfast.interface.result import GlmResult
from glmfast.kernel import compiled
from glmfast.many.coding import recoded_labels
from glmfast.many.plan import Plan
from glmfast.progress import progress
from glmfast.results.summary import listed, unusual_maximum

FIGURES = ("deviance", "dispersion", "loglik", "theta", "nobs", "df_resid")
_BATCH_ENTRIES = 4_000_000  # of X, in the fits between two updates of the progress bar


@dataclass(frozen=True, slots=True)
class Outcomes:
    """A row for each fit. `figures` has the columns FIGURES; `loglik` is for an estimated shape.

    `remarks` has a fit's first warning that its status does not cover.
    """

    params: Floats
    std_errors: Floats
    figures: Floats
    status: list[str]
    remarks: dict[int, str]

    def figure(self, name: str) -> Floats:
        return self.figures[:, FIGURES.index(name)]


def run_plan(plan: Plan, settings: Settings, description: str) -> Outcomes:
    n_fits, size = len(plan.keys), len(plan.model.labels)
    beta, variances = np.full((2, n_fits, size), np.nan)
    sums, done = np.full((n_fits, 5), np.nan), np.zeros(n_fits, np.uint8)
    # A fit of many rows has threads of its own, and no overhead to speak of.
    counts = np.where(plan.counts <= FEW_ROWS, plan.counts, 0)
    batch, most_rows = None, int(counts.max())
    if most_rows and size and _suits_kernel(plan.model.family):
        pool = settings.pool
        workers = [_worker(plan, most_rows, settings) for _ in range(pool.n_threads)]
        batch = compiled.Batch(
            workers, pool, plan.vectors, plan.firsts, counts, beta, variances, sums, done
        )
    batch_size = max(4 * settings.pool.n_threads, _BATCH_ENTRIES // (most_rows * size + 1000))
    answers: dict[Hashable, _Answer] = {}
    left: dict[int, _Answer] = {}
    for k in progress(range(n_fits), description):
        if batch and k % batch_size == 0:
            batch.run(k, k + batch_size)
        if not done[k]:
            identity = plan.identity(k)
            left[k] = answers.get(identity) or _ask_glm(plan, k)
            if identity is not None:
                answers[identity] = left[k]

    outcomes = _from_kernel(plan, beta, variances, sums)
    if not plan.model.family.estimates_dispersion:
        fractional = np.flatnonzero((sums[:, 4] > 0) & (done > 0)).tolist()
        if fractional and (remark := _ask_glm(plan, fractional[0]).remark):
            outcomes.remarks.update(dict.fromkeys(fractional, remark))
    for k in np.flatnonzero(np.isnan(beta).any(axis=1) & (done > 0)).tolist():
        outcomes.status[k] = _not_estimable(plan, np.isnan(beta[k]))
    for k, answer in left.items():
        outcomes.params[k], outcomes.std_errors[k] = answer.params, answer.std_errors
        outcomes.figures[k], outcomes.status[k] = answer.figures, answer.status
        if answer.remark:
            outcomes.remarks[k] = answer.remark
    return outcomes


def _suits_kernel(family: Family) -> bool:
    return not family.is_custom and (family.shape is not None or family.is_count)


def _worker(plan: Plan, most_rows: int, settings: Settings) -> Any:
    family, matrix = plan.model.family, plan.predictor.matrix
    limits = most_rows, settings.tolerance or 1e-10, settings.max_iterations, MOST_INFLATION

    def refit(family: Family, *others: Predictor) -> Any:
        parameters = kernel_parameters([matrix, *[other.matrix for other in others]])
        return compiled.Refit(parameters, family.likelihood(), *limits)

    if family.shape is not None:
        return compiled.Worker(most_rows, refit(family))
    poisson, fixed = refit(family.with_shape(math.inf)), refit(family.with_shape(1))
    joint = refit(family, Predictor.constant(matrix.n_rows))
    return compiled.Worker(most_rows, poisson, joint, fixed, LOG_THETAS)


def _from_kernel(plan: Plan, beta: Floats, variances: Floats, sums: Floats) -> Outcomes:
    family, (deviance, pearson, loglik, theta, _) = plan.model.family, sums.T
    df_resid = plan.nobs - np.isfinite(beta).sum(axis=1)
    dispersion = np.ones(len(beta))
    if family.estimates_dispersion:
        dispersion = pearson / np.maximum(df_resid, 1)  # the kernel leaves saturated fits
    if family.is_count and family.shape:
        theta = np.full(len(beta), family.shape)
    figures = np.column_stack([deviance, dispersion, loglik, theta, plan.nobs, df_resid])
    return Outcomes(beta, np.sqrt(variances * dispersion[:, None]), figures, ["ok"] * len(beta), {})


@dataclass(frozen=True, slots=True)
class _Answer:
    status: str
    params: Floats | float = math.nan
    std_errors: Floats | float = math.nan
    figures: list[float] | float = math.nan
    remark: str | None = None


def _ask_glm(plan: Plan, k: int) -> _Answer:
    try:
        with collect_warnings() as messages:
            fit = plan.fit_one(k)
    except GlmfastError as error:
        return _Answer(f"failed: {error}")
    params, std_errors, recoded = under_shared_labels(plan.model.spec, fit)
    notes = [f"separated: {listed(fit.separated)}"] if fit.separated else []
    if fit.record.estimate.on_boundary:
        notes.append("boundary: some means are at the edge of their range")
    if recoded:
        notes.append(f"recoded: a missing level changes the meaning of {listed(recoded)}")
    explained = {*fit.separated, *recoded}
    gaps = np.isnan(params) & np.array([name not in explained for name in plan.model.labels], bool)
    if gaps.any():
        notes.append(_not_estimable(plan, gaps))
    figures = [
        getattr(fit, name) if name != "loglik" or fit.family.shape is None else math.nan
        for name in FIGURES
    ]
    remarks = (message for message in messages if message not in unusual_maximum(fit.record))
    return _Answer("; ".join(notes) or "ok", params, std_errors, figures, next(remarks, None))


def under_shared_labels(shared: Any, fit: GlmResult) -> tuple[Floats, Floats, list[str]]:
    """Estimates and standard errors, and the labels left NaN for meaning something else."""
    own = fit.record.model.spec
    values = np.array([fit.record.params(), fit.record.std_errors()])
    if not isinstance(own, Spec) or own.layout is shared.layout:
        return values[0], values[1], []
    recoded = recoded_labels(shared, own)
    positions = {name: k for k, name in enumerate(own.names) if name not in recoded}
    values = np.append(values, [[np.nan], [np.nan]], axis=1)
    params, std_errors = values[:, [positions.get(name, -1) for name in shared.names]]
    return params, std_errors, [name for name in own.names if name in recoded]


def _not_estimable(plan: Plan, gaps: Any) -> str:
    return f"not estimable: {listed([plan.model.labels[k] for k in np.flatnonzero(gaps)])}"
