"""Average marginal effects, with standard errors by the delta method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data import Column, Factor, level_label
from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.families.joint import LimitingOdds
from glmfast.formula import Spec
from glmfast.formula.syntax import COMPARISONS, Call, Chain, Name, Node
from glmfast.inference.averages import Average, Averager, by_shift
from glmfast.inference.bands import wald_errors
from glmfast.inference.grid import (
    column_names,
    reference_grid,
    reference_position,
    typical,
)
from glmfast.inference.means import linear_combinations
from glmfast.inference.products import spans
from glmfast.inference.targets import delta_covariance, find_targets
from glmfast.inference.terms import as_names
from glmfast.inference.training import training_of
from glmfast.progress import progress
from glmfast.results.distributions import quantile, two_sided
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_columns, reference_of
from glmfast.results.typical import Typical, nodes_of

_MANY_LEVELS = 50
_STEP = 1e-5  # about the cube root of the rounding error, which suits a central difference
_JUMPS = {
    *COMPARISONS,
    "%in%",
    "%%",
    "%/%",
    "cut",
    "floor",
    "ceiling",
    "ceil",
    "round",
    "trunc",
    "sign",
}


def marginal_effects(
    fit: FitRecord, terms: str | Sequence[str] | None, level: float, part: Any
) -> pd.DataFrame:
    multiple = quantile(level, fit.df_test)
    checked_columns(fit)
    data = training_of(fit)
    counts = data.frequencies * (data.weights if data.family.rows == "binomial" else 1)
    averager = Averager(fit, data, part, counts / counts.sum())
    classes = list(find_targets(data.family, [np.ones(1) for _ in data.etas], "response", part))
    if terms is None:
        columns = _predictor_columns(fit)
    else:
        columns = [typical(fit, name) for name in as_names(fit, terms)]
    total = sum(max(len(column.levels) - 1, 1) for column in columns)
    labels, estimates, errors = [], [], []
    covariance = delta_covariance(fit)
    for label, effect in progress(_effects(averager, columns), "Marginal effects", total):
        gradients = effect.gradients
        variances = covariance.variances(gradients @ covariance.root, gradients**2 @ covariance.own)
        holds = np.where(effect.limits.any(axis=1), np.nan, effect.values)
        labels.append(label)
        estimates.append(effect.values)
        errors.append(wald_errors(fit, holds, variances))
    estimate, error = np.array(estimates).T.ravel(), np.array(errors).T.ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / error
    index: pd.Index[Any] = pd.Index(labels, dtype=str)
    if classes != [None]:
        index = pd.MultiIndex.from_product([classes, labels], names=["part", "term"])
    table = {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "pvalue": two_sided(statistic, fit.df_test),
        "lower": estimate - multiple * error,
        "upper": estimate + multiple * error,
    }
    return pd.DataFrame(table, index)


def _predictor_columns(fit: FitRecord) -> list[Typical]:
    """All but those that only an offset reads."""
    columns = list(reference_of(fit).columns)
    if not isinstance(fit.model.spec, Spec):
        return columns
    specs = [spec for spec in fit.model.specs if isinstance(spec, Spec)]
    used = column_names([variable.expression for spec in specs for variable in spec.variables])
    return [column for column in columns if column.name in used]


def _effects(averager: Averager, columns: list[Typical]) -> Iterator[tuple[str, Average]]:
    fit, by_part = averager.fit, None
    nodes = [node for spec in fit.model.specs if isinstance(spec, Spec) for node in nodes_of(spec)]
    plain = _plain_columns(fit)
    for column in columns:
        if column.levels:
            yield from _differences(averager, column)
        elif column.name in plain:
            by_part = by_part or _predictor_slopes(averager)
            yield column.name, _plain_slope(fit, by_part, plain[column.name])
        else:
            has_jumps = any(_jumps(node, column.name) for node in nodes)
            yield column.name, _undefined(averager) if has_jumps else _slope(averager, column)


def _differences(averager: Averager, column: Typical) -> Iterator[tuple[str, Average]]:
    n_rows, levels = len(averager.shares), column.levels
    stored = averager.data.rows.table.column(column.name)
    is_factor = isinstance(stored, Factor) and np.isnan(column.mean)
    first = reference_position(averager.fit, column.name, levels)

    def filled(code: int) -> Column:
        values = np.full(n_rows, code if is_factor else levels[code])
        return Factor(values, levels) if is_factor else values.astype(np.float64)

    predictors, etas = averager.replay(column.name, filled(first))
    base, others = (
        averager.at(predictors, etas, averager.shares),
        np.delete(range(len(levels)), first),
    )
    if (
        len(levels) > _MANY_LEVELS
        and _only_shifts(averager, column.name)
        and np.isfinite(etas).all()
    ):
        grid = reference_grid(averager.fit, [column.name], None)
        rows = grid.predictors([column.name])[0].matrix.to_sparse()
        changes = rows[others] - rows[np.full(len(others), first)]
        shifts = linear_combinations(averager.fit, changes, np.zeros(len(others)))
        shifted = by_shift(averager, predictors[0], etas[0])
        averages = (shifted(shift, changes[[k]].toarray()[0]) for k, shift in enumerate(shifts))
    else:
        averages = (averager.with_column(column.name, filled(k), averager.shares) for k in others)
    is_indicator = not np.isnan(column.mean) and levels == (0, 1)
    for code, average in zip(others, averages, strict=True):
        tag = "" if is_indicator else f"[T.{level_label(levels[code])}]"
        yield column.name + tag, average - base


def _only_shifts(averager: Averager, name: str) -> bool:
    """Whether a level of the column adds the same to every row's eta, as `by_shift` needs."""
    family, spec = averager.data.family, averager.fit.model.spec
    if isinstance(family, JointFamily) or not isinstance(spec, Spec):
        return False
    nodes = {variable.label: variable.expression for variable in spec.variables}
    inputs = [column_names(nodes[label] for label in term.variables) for term in spec.terms]
    is_alone = all(names == {name} for names in inputs if name in names)
    is_smooth = family.link == "identity" or family.likelihood().unit_free
    return bool(is_alone and is_smooth and name not in column_names(spec.offsets))


def _slope(averager: Averager, column: Typical) -> Average:
    x = np.asarray(averager.data.rows.table.column(column.name), np.float64)
    width = column.high - column.low or abs(column.mean) or 1
    step = np.full(len(x), _STEP * width)
    if column.low > 0:  # it may be under a logarithm or a root
        step = np.minimum(_STEP * np.clip(x, 1e-6 * width, width), x / 100)
    weights = averager.shares / ((x + step) - (x - step))
    try:
        above, below = (averager.with_column(column.name, v, weights) for v in (x + step, x - step))
    except DataError:  # some row is at the edge of an expression's domain, as 0 is for sqrt
        return _undefined(averager)
    return above - below


def _undefined(averager: Averager) -> Average:
    data = averager.data
    return averager.at(data.rows.predictors, data.etas, np.full_like(averager.shares, np.nan))


def _plain_columns(fit: FitRecord) -> dict[str, dict[int, int]]:
    """The numbers that enter only as themselves, with their coefficient's position in each part."""
    specs = fit.model.specs
    positions: dict[str, dict[int, int]] = {}
    others: set[str] = set()
    for k, (spec, span) in enumerate(zip(specs, spans([len(s.names) for s in specs]), strict=True)):
        nodes: dict[str, Node] = {}
        if isinstance(spec, Spec):
            nodes = {variable.label: variable.expression for variable in spec.variables}
            others.update(column_names(spec.offsets))
        for term in spec.terms:
            members = [nodes.get(label) or Name(label, label) for label in term.variables]
            if len(members) == 1 and isinstance(members[0], Name):
                positions.setdefault(members[0].name, {})[k] = span.start + term.start
            else:
                others.update(column_names(members))
    return {name: own for name, own in positions.items() if name not in others}


def _predictor_slopes(averager: Averager) -> list[Average]:
    """The average derivative in each linear predictor. One pass serves all plain columns."""
    data, slopes = averager.data, []
    targets = find_targets(data.family, data.etas, "response", averager.part).values()
    exact = np.array([[averager.shares @ s for s in target.gradients()] for target in targets])
    for k, eta in enumerate(data.etas):
        has_unit = not data.family.likelihood().unit_free
        step = _STEP * np.where(has_unit & np.isfinite(eta) & (eta != 0), abs(eta), 1)
        above, below = (
            averager.at(
                data.rows.predictors, _moved(data.etas, k, by), averager.shares / (2 * step)
            )
            for by in (step, -step)
        )
        change = above - below
        is_linear = len(data.etas) == 1 and data.family.link == "identity"
        slopes.append(Average(exact[:, k], change.gradients * (not is_linear), change.limits))
    return slopes


def _moved(etas: list[Floats], k: int, step: Floats) -> list[Floats]:
    moved = [*etas[:k], etas[k] + step, *etas[k + 1 :]]
    if not isinstance(etas, LimitingOdds):
        return moved
    logits = etas.logits.copy()
    logits[k + 1] += step
    return LimitingOdds(moved, logits)


def _plain_slope(fit: FitRecord, by_part: list[Average], positions: dict[int, int]) -> Average:
    estimate = fit.estimate
    values, gradients = np.zeros_like(by_part[0].values), np.zeros_like(by_part[0].gradients)
    limit = estimate.limit
    for k, position in positions.items():
        if k == 1 and limit and limit.empties_zero_part == 1:  # that part has no say in any row
            continue
        values += estimate.beta[position] * by_part[k].values
        gradients += estimate.beta[position] * by_part[k].gradients
        gradients[:, position] += by_part[k].values
        for gap in (estimate.aliasing, limit):
            if gap and gap.probe[position]:
                values[:] = np.nan
    return Average(values, gradients, by_part[0].limits)


def _jumps(node: Node, name: str) -> bool:
    """Whether an expression is a step function of the column, which then has no slope."""
    if not isinstance(node, Call | Chain):
        return False
    own = node.operators if isinstance(node, Chain) else [node.function.removeprefix("np.")]
    if _JUMPS.intersection(own) and name in column_names([node]):
        return True
    return any(_jumps(operand, name) for operand in node.operands)
