"""Average marginal effects, with standard errors by the delta method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.data import Column, Factor, level_label
from glmfast.data.columns import read_column
from glmfast.data.factor import code_type
from glmfast.errors import DataError
from glmfast.families import JointFamily
from glmfast.families.joint import LimitingOdds
from glmfast.formula import Spec
from glmfast.inference.averages import Average, Averager
from glmfast.inference.bands import wald_errors
from glmfast.inference.combinations import Combinations
from glmfast.inference.grid import reference_grid, reference_position, typical
from glmfast.inference.shifts import shifted_effects
from glmfast.inference.targets import delta_covariance, find_targets
from glmfast.inference.training import training_on
from glmfast.inference.usage import has_jumps, only_in_offsets, plain_columns, stands_alone
from glmfast.kernel.threads import thread_pool
from glmfast.progress import progress
from glmfast.results.covariance import Covariance
from glmfast.results.distributions import quantile, two_sided
from glmfast.results.record import FitRecord
from glmfast.results.rows import checked_columns, typical_row
from glmfast.results.tables import label_index, wald_statistics, wald_table
from glmfast.results.terms import as_names
from glmfast.results.typical import Typical

# The fixed costs of averaging at one level, and of setting up `shifted_effects`, in rows.
_ROWS_IN_A_CALL = 3_000
_ROWS_IN_A_GRID = 50_000
_STEP = 1e-5  # about the cube root of the rounding error, which suits a central difference


@dataclass(frozen=True, slots=True)
class _Effects:
    """The arrays have a row for each label and a column for each target."""

    labels: list[str]
    values: Floats
    variances: Floats
    degrees: Floats


def marginal_effects(
    fit: FitRecord, terms: str | Sequence[str] | None, level: float, part: Any
) -> pd.DataFrame:
    quantile(level, fit.df_test)  # checks the level before the work
    with thread_pool():
        data = training_on(fit, checked_columns(fit))
        counts = data.frequencies * (data.weights if data.family.rows == "binomial" else 1)
        averager = Averager(fit, data, part, counts / counts.sum())
        classes = list(find_targets(data.family, [np.ones(1) for _ in data.etas], "response", part))
        if terms is None:
            left_out = only_in_offsets(fit.model)
            columns = [c for c in typical_row(fit).columns if c.name not in left_out]
        else:
            columns = [typical(fit, name) for name in as_names(fit, terms)]
        effects = list(progress(_effects(averager, columns), "Marginal effects"))
    labels = [label for effect in effects for label in effect.labels]
    none = np.empty((0, len(classes)))
    values = np.vstack([none, *(effect.values for effect in effects)]).T.ravel()
    variances = np.vstack([none, *(effect.variances for effect in effects)]).T.ravel()
    df = np.vstack([none, *(effect.degrees for effect in effects)]).T.ravel()
    errors, multiple = wald_errors(fit, values, variances, df), quantile(level, df)
    if classes == [None]:
        index = label_index(tuple(labels))
    else:
        index = pd.MultiIndex.from_product([classes, labels], names=["part", "term"])
    pvalues = two_sided(wald_statistics(values, errors), df)
    ends = values - multiple * errors, values + multiple * errors
    return wald_table(index, values, errors, pvalues, ends)


def _effects(averager: Averager, columns: list[Typical]) -> Iterator[_Effects]:
    fit, by_part = averager.fit, None
    plain, covariance = plain_columns(fit.model), delta_covariance(fit)
    for column in columns:
        if column.levels:
            yield from _differences(averager, column, covariance)
            continue
        if column.name in plain:
            by_part = by_part or _predictor_slopes(averager)
            slope = _plain_slope(fit, by_part, plain[column.name])
        elif has_jumps(fit.model, column.name):
            slope = _undefined(averager)
        else:
            slope = _slope(averager, column)
        yield _by_delta_method(fit, column.name, slope, covariance)


def _by_delta_method(
    fit: FitRecord, label: str, effect: Average, covariance: Covariance
) -> _Effects:
    gradients = effect.gradients
    variances = covariance.variances(gradients @ covariance.root, gradients**2 @ covariance.own)
    variances[effect.limits.any(axis=1)] = np.nan
    degrees = np.full(len(variances), fit.df_of(lambda root: gradients @ root))
    return _Effects([label], effect.values[None], variances[None], degrees[None])


def _differences(averager: Averager, column: Typical, covariance: Covariance) -> Iterator[_Effects]:
    fit, name, levels, shares = averager.fit, column.name, column.levels, averager.shares
    is_factor = isinstance(averager.data.rows.table.column(name), Factor) and np.isnan(column.mean)
    first = reference_position(fit, name, levels)
    others = [code for code in range(len(levels)) if code != first]
    is_indicator = not np.isnan(column.mean) and levels == (0, 1)
    labels = [name if is_indicator else f"{name}[T.{level_label(levels[k])}]" for k in others]

    def filled(code: int) -> Column:
        if is_factor:
            return Factor(np.full(len(shares), code, code_type(len(levels))), levels)
        return read_column([levels[code]], name)[np.zeros(len(shares), np.intp)]

    predictors, etas = averager.replay(name, filled(first))
    is_costly = len(others) > 1 and len(others) * (len(shares) + _ROWS_IN_A_CALL) > _ROWS_IN_A_GRID
    if is_costly and _only_shifts(averager, name) and np.isfinite(etas[0]).all():
        grid = reference_grid(fit, [name], None)
        rows = grid.predictors(grid.crossed([name]))[0].matrix.to_sparse()
        changes = rows[others] - rows[np.full(len(others), first)]
        shifts = Combinations.of(changes).values(fit, np.zeros(len(others)))
        link, matrix = averager.data.family.link, predictors[0].matrix
        values, variances = shifted_effects(
            link, matrix, etas[0], shares, changes, shifts, covariance
        )
        degrees = np.full((len(values), 1), fit.df_test)
        yield _Effects(labels, values[:, None], variances[:, None], degrees)
        return
    base = averager.at(predictors, etas, shares)
    for code, label in zip(others, labels, strict=True):
        difference = averager.with_column(name, filled(code), shares) - base
        yield _by_delta_method(fit, label, difference, covariance)


def _only_shifts(averager: Averager, name: str) -> bool:
    """Whether `shifted_effects` applies to the column."""
    family, spec = averager.data.family, averager.fit.model.spec
    if isinstance(family, JointFamily) or not isinstance(spec, Spec) or averager.fit.shares:
        return False
    is_smooth = family.link == "identity" or family.likelihood().unit_free
    return bool(is_smooth) and stands_alone(spec, name)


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
