"""Carry out a plan: by the quickest way that suits each fit, and the last is that of `glm`."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Floats, Mask
from glmfast.errors import (
    BoundaryWarning,
    GlmfastError,
    GlmfastWarning,
    LevelWarning,
    SeparationWarning,
    collect_warnings,
)
from glmfast.fitting.problem import Settings
from glmfast.formula import Spec
from glmfast.inference.nested import lrtest
from glmfast.inference.weights import may_be_sample
from glmfast.many.batches import fit_in_kernel
from glmfast.many.coding import recoded_labels
from glmfast.many.least_squares import fit_least_squares
from glmfast.many.plan import Found, Plan
from glmfast.progress import progress
from glmfast.results.rates import WHOLE, has_rates
from glmfast.results.record import FitRecord
from glmfast.results.terms import listed

FIGURES = ("deviance", "dispersion", "loglik", "theta", "nobs", "df_resid", "df_test")


@dataclass(frozen=True, slots=True)
class Outcomes:
    """A row for each fit. `figures` has the columns FIGURES; `loglik` is for an estimated shape.

    `remarks` has a fit's first warning that its status does not cover. `tests` has the
    statistic and p-value of each likelihood-ratio test that follows a sandwich.
    """

    params: Floats
    std_errors: Floats
    figures: Floats
    status: list[str]
    remarks: dict[int, GlmfastWarning]
    tests: dict[int, tuple[float, float]]

    def figure(self, name: str) -> Floats:
        return self.figures[:, FIGURES.index(name)]


def run_plans(
    settings: Settings, plan: Plan, reduced: Plan | None = None
) -> tuple[Outcomes, Outcomes | None]:
    """Of a reduced model only the figures and the failures count."""
    plan = replace(plan, counts=plan.counts * ~_may_need_sandwich(plan))
    full = _run(plan, reduced, settings, "fits")
    if reduced is None:
        return full, None
    smaller = _run(reduced, None, settings, "reduced fits")
    for k, status in enumerate(smaller.status):
        if status.startswith("failed") and not full.status[k].startswith("failed"):
            full.status[k] = f"{full.status[k]}; reduced model {status}".removeprefix("ok; ")
    return full, smaller


def _may_need_sandwich(plan: Plan) -> Mask:
    """Rows of 0 and 1 with fractional weights."""
    y, weights = plan.vectors[0], plan.weights
    if weights is None or not may_be_sample(plan.model.family):
        return np.zeros(len(plan.keys), np.bool_)
    return plan.any_row(weights != weights.round()) & ~plan.any_row((y != 0) & (y != 1))


def _run(plan: Plan, reduced: Plan | None, settings: Settings, description: str) -> Outcomes:
    found = Found.empty(len(plan.keys), len(plan.model.labels))
    fit_least_squares(plan, settings, found)
    fit_in_kernel(plan, settings, found, f"batches of {description}")
    answers: dict[Hashable, _Answer] = {}
    left: dict[int, _Answer] = {}
    for k in progress(np.flatnonzero(found.done == 0).tolist(), description):
        identity = plan.identity(k)
        left[k] = answers.get(identity) or _ask_glm(plan, k, reduced)
        if identity is not None:
            answers[identity] = left[k]

    outcomes, done = _as_outcomes(plan, found), found.done > 0
    fractional = _without_counts(plan, (found.sums[:, 4] > 0) & done)
    if fractional and (remark := _ask_glm(plan, fractional[0], None).remark):
        outcomes.remarks.update(dict.fromkeys(fractional, remark))
    for k in np.flatnonzero(np.isnan(found.beta).any(axis=1) & done).tolist():
        outcomes.status[k] = _not_estimable(plan, np.isnan(found.beta[k]))
    for k, answer in left.items():
        outcomes.params[k], outcomes.std_errors[k] = answer.params, answer.std_errors
        outcomes.figures[k], outcomes.status[k] = answer.figures, answer.status
        if answer.remark:
            outcomes.remarks[k] = answer.remark
        if answer.test:
            outcomes.tests[k] = answer.test
    return outcomes


def _without_counts(plan: Plan, is_fractional: Mask) -> list[int]:
    """The fits whose fractions deserve a warning; a count over its weight does not."""
    family, y, weights = plan.model.family, plan.vectors[0], plan.weights
    if family.estimates_dispersion or not is_fractional.any():
        return []
    if weights is not None and (has_rates(family) or plan.shrunken):
        with np.errstate(invalid="ignore"):
            counts = (y.T * weights.T).T
            is_fractional &= plan.any_row(abs(counts - counts.round()) > WHOLE)
    return np.flatnonzero(is_fractional).tolist()


def _as_outcomes(plan: Plan, found: Found) -> Outcomes:
    beta, variances, sums, _ = found
    family, (deviance, pearson, loglik, theta, _) = plan.model.family, sums.T
    df_resid = plan.nobs - np.isfinite(beta).sum(axis=1)
    dispersion = np.ones(len(beta))
    if family.estimates_dispersion:
        dispersion = pearson / np.maximum(df_resid, 1)  # the kernel leaves saturated fits
    if family.is_count and family.shape:
        theta = np.full(len(beta), family.shape)
    df_test = df_resid if family.estimates_dispersion else np.full(len(beta), math.inf)
    if plan.shrunken:
        theta, df_test, _ = plan.shrunken
    figures = np.column_stack([deviance, dispersion, loglik, theta, plan.nobs, df_resid, df_test])
    return Outcomes(
        beta, np.sqrt(variances * dispersion[:, None]), figures, ["ok"] * len(beta), {}, {}
    )


@dataclass(frozen=True, slots=True)
class _Answer:
    status: str
    params: Floats | float = math.nan
    std_errors: Floats | float = math.nan
    figures: list[float] | float = math.nan
    remark: GlmfastWarning | None = None
    test: tuple[float, float] | None = None


def _ask_glm(plan: Plan, k: int, reduced: Plan | None) -> _Answer:
    try:
        with collect_warnings() as given:
            fit = plan.fit_one(k)
    except GlmfastError as error:
        return _Answer(f"failed: {error}")
    params, std_errors, recoded = _under_shared_labels(plan.model.spec, fit)
    notes = [f"separated: {listed(fit.separated)}"] if fit.separated else []
    if fit.estimate.on_boundary:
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
    # The status tells of the first two, and the levels were looked at in the whole data.
    remarks = (
        w for w in given if not isinstance(w, SeparationWarning | BoundaryWarning | LevelWarning)
    )
    test = _test_with_sandwich(reduced, k, fit) if reduced and fit.figures.robust else None
    return _Answer("; ".join(notes) or "ok", params, std_errors, figures, next(remarks, None), test)


def _test_with_sandwich(reduced: Plan, k: int, fit: FitRecord) -> tuple[float, float]:
    try:
        with collect_warnings():
            table = lrtest([reduced.fit_one(k), fit])
    except GlmfastError:
        return math.nan, math.nan
    return float(table["statistic"].iloc[1]), float(table["pvalue"].iloc[1])


def _under_shared_labels(shared: Any, fit: FitRecord) -> tuple[Floats, Floats, list[str]]:
    """Estimates and standard errors, and the labels left NaN for meaning something else."""
    own = fit.model.spec
    values = np.array([fit.params(), fit.std_errors()])
    if not isinstance(own, Spec) or own.layout is shared.layout:
        return values[0], values[1], []
    recoded = recoded_labels(shared, own)
    positions = {name: k for k, name in enumerate(own.names) if name not in recoded}
    values = np.append(values, [[np.nan], [np.nan]], axis=1)
    params, std_errors = values[:, [positions.get(name, -1) for name in shared.names]]
    return params, std_errors, [name for name in own.names if name in recoded]


def _not_estimable(plan: Plan, gaps: Any) -> str:
    return f"not estimable: {listed([plan.model.labels[k] for k in np.flatnonzero(gaps)])}"
