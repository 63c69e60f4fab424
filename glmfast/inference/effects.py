"""Average marginal effects, with standard errors by the delta method."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data import Column, Factor, Table, level_label
from glmfast.fitting.problem import Predictor
from glmfast.formula import Spec
from glmfast.formula.syntax import COMPARISONS, Call, Chain, Name, Node
from glmfast.inference.bands import wald_errors
from glmfast.inference.grid import column_names, reference_of, typical
from glmfast.inference.products import spans, transposed
from glmfast.inference.targets import find_targets
from glmfast.inference.training import Training, training_of
from glmfast.progress import progress
from glmfast.results.distributions import quantile, two_sided
from glmfast.results.prediction import linear_predictors
from glmfast.results.result import GlmResult
from glmfast.results.typical import Typical, nodes_of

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


@dataclass(frozen=True, slots=True)
class _Average:
    """A weighted sum of the rows' predictions and its gradient, with a row for each target.

    `limits` counts the rows at each infinity; the delta method needs them to stay the same.
    """

    values: Floats
    gradients: Floats
    limits: Floats

    def __sub__(self, other: _Average) -> _Average:
        return _Average(
            self.values - other.values, self.gradients - other.gradients, self.limits - other.limits
        )


class _Changed(Table):
    """A table with one column replaced."""

    def __init__(self, table: Table, name: str, column: Column) -> None:
        super().__init__(table.n_rows, table.index)
        self._table, self._name, self._column = table, name, column

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self._table.names

    def _read(self, name: Hashable) -> Column:
        return self._column if name == self._name else self._table.column(name)


@dataclass(frozen=True, slots=True)
class _Averager:
    """`shares` add up to 1."""

    fit: GlmResult
    data: Training
    part: Any
    shares: Floats

    def at(self, predictors: Sequence[Predictor], etas: list[Floats], weights: Floats) -> _Average:
        values, gradients, limits = [], [], []
        for target in find_targets(self.data.family, etas, "response", self.part).values():
            slopes = zip(predictors, target.gradients(), strict=True)
            values.append(weights @ target.value)
            gradients.append(np.hstack([transposed(p.matrix, weights * s) for p, s in slopes]))
            limits.append([(target.eta == np.inf).sum(), (target.eta == -np.inf).sum()])
        return _Average(np.array(values), np.array(gradients), np.array(limits, np.float64))

    def with_column(self, name: str, column: Column, weights: Floats) -> _Average:
        rows, model = self.data.rows, self.fit._model
        table, predictors = _Changed(rows.table, name, column), list(rows.predictors)
        for k, spec in enumerate(model.specs):
            if not isinstance(spec, Spec):
                continue
            offset = predictors[k].offset
            if k and rows.predictors[k].matrix is rows.predictors[0].matrix:
                predictors[k] = Predictor(predictors[0].matrix, offset)
                continue
            matrix, changed, _ = spec.replay(table)
            if name in column_names(spec.offsets):  # what came as offset= stays
                offset = offset + (changed - spec.replay(rows.table)[1])  # type: ignore[operator]
            predictors[k] = Predictor(matrix, offset)
        etas = linear_predictors(self.fit._estimate, self.data.family, predictors)
        return self.at(predictors, etas, weights)


def marginal_effects(
    fit: GlmResult, terms: str | Sequence[str] | None, level: float, part: Any
) -> pd.DataFrame:
    multiple = quantile(level, fit._test_df)
    fit._checked_columns()
    data = training_of(fit)
    counts = data.frequencies * (data.weights if data.family.rows == "binomial" else 1)
    averager = _Averager(fit, data, part, counts / counts.sum())
    classes = list(find_targets(data.family, [eta[:1] for eta in data.etas], "response", part))
    if terms is None:
        columns = _predictor_columns(fit)
    else:
        columns = [typical(fit, name) for name in ([terms] if isinstance(terms, str) else terms)]
    total = sum(max(len(column.levels) - 1, 1) for column in columns)
    labels, estimates, errors = [], [], []
    covariance = fit._covariance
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
        "pvalue": two_sided(statistic, fit._test_df),
        "lower": estimate - multiple * error,
        "upper": estimate + multiple * error,
    }
    return pd.DataFrame(table, index)


def _predictor_columns(fit: GlmResult) -> list[Typical]:
    """All but those that only an offset reads."""
    columns = list(reference_of(fit).columns)
    if not isinstance(fit._model.spec, Spec):
        return columns
    specs = [spec for spec in fit._model.specs if isinstance(spec, Spec)]
    used = column_names([variable.expression for spec in specs for variable in spec.variables])
    return [column for column in columns if column.name in used]


def _effects(averager: _Averager, columns: list[Typical]) -> Iterator[tuple[str, _Average]]:
    fit, by_part = averager.fit, None
    nodes = [node for spec in fit._model.specs if isinstance(spec, Spec) for node in nodes_of(spec)]
    plain = _plain_columns(fit)
    for column in columns:
        if column.levels:
            yield from _differences(averager, column)
        elif column.name in plain:
            by_part = by_part or _predictor_slopes(averager)
            yield column.name, _plain_slope(fit, by_part, plain[column.name])
        else:
            slope = _slope(averager, column)
            if any(_jumps(node, column.name) for node in nodes):
                slope.values[:] = np.nan
            yield column.name, slope


def _differences(averager: _Averager, column: Typical) -> Iterator[tuple[str, _Average]]:
    n_rows, levels = len(averager.shares), column.levels
    is_factor = isinstance(averager.data.rows.table.column(column.name), Factor)
    specs = averager.fit._model.specs
    reference = next(
        (s.references[column.name] for s in specs if column.name in s.references), None
    )
    first = 0 if reference is None else levels.index(reference)

    def at(code: int) -> _Average:
        values = np.full(n_rows, code if is_factor else levels[code])
        changed = Factor(values, levels) if is_factor else values.astype(np.float64)
        return averager.with_column(column.name, changed, averager.shares)

    base = at(first)
    for code, level in enumerate(levels):
        if code != first:
            is_number = not np.isnan(column.mean) and levels == (0, 1)
            label = column.name if is_number else f"{column.name}[T.{level_label(level)}]"
            yield label, at(code) - base


def _slope(averager: _Averager, column: Typical) -> _Average:
    x = np.asarray(averager.data.rows.table.column(column.name), np.float64)
    width = column.high - column.low or abs(column.mean) or 1
    step = np.full(len(x), _STEP * width)
    if column.low > 0:  # it may be under a logarithm or a root
        step = np.minimum(_STEP * np.clip(x, 1e-6 * width, width), x / 100)
    weights = averager.shares / ((x + step) - (x - step))
    above, below = (averager.with_column(column.name, v, weights) for v in (x + step, x - step))
    return above - below


def _plain_columns(fit: GlmResult) -> dict[str, dict[int, int]]:
    """The numbers that enter only as themselves, with their coefficient's position in each part."""
    specs = fit._model.specs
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


def _predictor_slopes(averager: _Averager) -> list[_Average]:
    """The average derivative in each linear predictor. One pass serves all plain columns."""
    data, slopes = averager.data, []
    targets = find_targets(data.family, data.etas, "response", averager.part).values()
    exact = np.array([[averager.shares @ s for s in target.gradients()] for target in targets])
    for k, eta in enumerate(data.etas):
        has_unit = not data.family.likelihood().unit_free
        step = _STEP * np.where(has_unit & np.isfinite(eta) & (eta != 0), abs(eta), 1)
        above, below = (
            averager.at(
                data.rows.predictors,
                [*data.etas[:k], moved, *data.etas[k + 1 :]],
                averager.shares / (2 * step),
            )
            for moved in (eta + step, eta - step)
        )
        change = above - below
        is_linear = len(data.etas) == 1 and data.family.link == "identity"
        slopes.append(_Average(exact[:, k], change.gradients * (not is_linear), change.limits))
    return slopes


def _plain_slope(fit: GlmResult, by_part: list[_Average], positions: dict[int, int]) -> _Average:
    estimate = fit._estimate
    values, gradients = np.zeros_like(by_part[0].values), np.zeros_like(by_part[0].gradients)
    for k, position in positions.items():
        values += estimate.beta[position] * by_part[k].values
        gradients += estimate.beta[position] * by_part[k].gradients
        gradients[:, position] += by_part[k].values
        for gap in (estimate.aliasing, estimate.limit):
            if gap and gap.probe[position]:
                values[:] = np.nan
    return _Average(values, gradients, by_part[0].limits)


def _jumps(node: Node, name: str) -> bool:
    """Whether an expression is a step function of the column, which then has no slope."""
    if not isinstance(node, Call | Chain):
        return False
    own = node.operators if isinstance(node, Chain) else [node.function.removeprefix("np.")]
    if _JUMPS.intersection(own) and name in column_names([node]):
        return True
    return any(_jumps(operand, name) for operand in node.operands)
