"""Marginal means on a reference grid, and contrasts between them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats, Indices
from glmfast.data import level_label
from glmfast.errors import DataError, require_choice
from glmfast.families import Beta, CustomLink, Family, Hurdle, JointFamily, Link, ZeroInflated
from glmfast.inference.bands import band, wald_errors
from glmfast.inference.combinations import Combinations
from glmfast.inference.grid import Grid, reference_grid, reference_position
from glmfast.inference.multiplicity import ADJUSTMENTS, adjust_families
from glmfast.inference.targets import Target, delta_covariance, delta_parts, find_targets
from glmfast.results.distributions import quantile
from glmfast.results.noted import NotedFrame
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord
from glmfast.results.rows import typical_row
from glmfast.results.tables import LOG_ERRORS, wald_statistics, wald_table

type Names = str | Sequence[str]
_MOST_CONTRASTS = 100_000
_RATIOS = {"log": "Ratios of the means", "logit": "Odds ratios", "cloglog": "Hazard ratios"}
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True, slots=True)
class _Means:
    """`gradients` are those of `target.eta` in the parameters; a NaN in `holds` voids one."""

    index: pd.Index
    target: Target
    gradients: Combinations
    holds: Floats


def marginal_means(
    fit: FitRecord,
    term: Names,
    by: Names | None,
    at: Mapping[str, Any] | None,
    level: float,
    scale: str,
    part: Any,
) -> pd.DataFrame:
    grid = reference_grid(fit, [*_names(fit, by), *_names(fit, term)], at)
    means = _find_means(grid, scale, part)
    variances = means.gradients.variances(delta_covariance(fit))
    df = fit.df_of(means.gradients.times)
    errors = wald_errors(fit, means.holds, variances, df)
    table = band(means.target, errors, quantile(level, df), means.index)
    return NotedFrame(table, copy=False).noting(*grid.describe(), _note_lone(fit, df))


def contrasts(
    fit: FitRecord,
    term: Names,
    by: Names | None,
    at: Mapping[str, Any] | None,
    *,
    method: str,
    adjust: str | None,
    level: float,
    scale: str | None,
    part: Any,
    exponentiate: bool,
) -> pd.DataFrame:
    is_joint = isinstance(fit.family, JointFamily)
    if exponentiate and scale != "response":
        _require_ratios(fit, part, is_asked=scale == "link")
    # A model with several parts is averaged on the response scale, where its ratios must be too.
    is_logged = exponentiate and _link_of(fit.family, part) == "log"
    scale = scale or ("response" if is_joint and (is_logged or not exponentiate) else "link")
    adjust = adjust or ("tukey" if method == "pairwise" else "sidak")
    require_choice("method", method, ("pairwise", "reference", "consecutive"))
    require_choice("adjust", adjust, ADJUSTMENTS)
    if adjust == "tukey" and method != "pairwise":
        raise DataError("Tukey's adjustment is for method='pairwise'")
    compared = _names(fit, term)
    grid = reference_grid(fit, [*_names(fit, by), *compared], at)
    n_means = grid.size(grid.focal[len(grid.focal) - len(compared) :]) if compared else 0
    last = grid.focal[-1]
    base = reference_position(fit, last, grid.values[last]) if len(compared) == 1 else 0
    first, second = _pairs(method, n_means, base)
    index, means = grid.index, None
    if is_joint or scale != "link" or part is not None:
        means = _find_means(grid, scale, part)
        index = means.index
    starts = np.arange(0, len(index), n_means)
    first, second = (np.add.outer(starts, cells).ravel() for cells in (first, second))

    if means is None:  # a difference can be finite where the means are not
        rows, offset = grid.mean_rows()
        gradients = rows.differences(first, second)
        holds = estimates = gradients.values(fit, offset[first] - offset[second])
    else:
        values, slopes = means.target.value, means.target.derivative
        if exponentiate and scale == "response":
            values, slopes = _logs(means.target)
        gradients = means.gradients.scaled(slopes).differences(first, second)
        with np.errstate(invalid="ignore"):
            estimates = values[first] - values[second]
            holds = means.holds[first] - means.holds[second]
    df = fit.df_of(gradients.times)
    errors = wald_errors(fit, holds, gradients.variances(delta_covariance(fit)), df)
    statistics = wald_statistics(estimates, errors).reshape(len(starts), -1)
    pvalues, multiples = adjust_families(statistics, df, level, adjust, n_means)
    ends = estimates - multiples * errors, estimates + multiples * errors
    pairs = _contrast_index(index, len(compared), first, second, " / " if exponentiate else " - ")
    table = wald_table(pairs, estimates, errors, pvalues, ends, exponentiate=exponentiate)
    link = "log" if scale == "response" else _link_of(fit.family, part)
    what = _RATIOS.get(str(link), "Exponentials of differences") if exponentiate else "Differences"
    what += f" on the {scale} scale" * (not exponentiate)
    adjusted = f", with the {adjust} adjustment" * (adjust != "none" and statistics.shape[1] > 1)
    notes = [f"{what}{adjusted}.", *grid.describe(), _note_lone(fit, df)]
    return table.noting(*notes).noting(LOG_ERRORS * exponentiate, about="std_error")


def _link_of(family: Family, part: Any) -> Link | CustomLink:
    if isinstance(family, Beta | ZeroInflated | Hurdle) and part in family.parts:
        return family.part_links[family.parts.index(part)]
    return family.link


def _require_ratios(fit: FitRecord, part: Any, *, is_asked: bool) -> None:
    """A Gaussian response may be a log, which its formula shows or `scale="link"` says."""
    link, name = _link_of(fit.family, part), fit.model.response_name
    is_linear = fit.family.rows == "gaussian" and link == "identity"
    if isinstance(link, CustomLink) or link in _RATIOS:
        return
    if is_linear and (is_asked or re.fullmatch(r"(np\.)?log\([^,()]*\)", name)):
        return
    raise DataError(
        f"differences under the {link} link are not logs of ratios; pass scale='response' for the "
        "ratios of the means" + f", or scale='link' if {name!r} is a natural log" * is_linear
    )


def _logs(target: Target) -> tuple[Floats, Floats]:
    """The log of each mean, and its slope in eta."""
    if target.link == "log":
        return target.eta, np.ones(len(target.eta))
    values = target.value
    if (values < 0).any():
        raise DataError("some of the means are negative, so take differences and not ratios")
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(values), np.where(values > 0, target.derivative / values, 0)


def _note_lone(fit: FitRecord, df: Floats | float) -> str:
    is_lone = bool(fit.shares and np.isnan(df).any())
    return "There is no standard error where a single cluster decides." * is_lone


def _names(fit: FitRecord, names: Names | None) -> list[str]:
    if not isinstance(names, str):
        return [] if names is None else list(names) if np.iterable(names) else [names]
    is_column = any(column.name == names for column in typical_row(fit).columns)
    return [names] if is_column else [name.strip() for name in names.split(":")]


def _find_means(grid: Grid, scale: str, part: Any) -> _Means:
    """A model with one part is averaged on the link scale, and others on the scale asked for.

    Either way the target has the link of a single prediction, on which the band is formed.
    """
    fit, family = grid.fit, grid.fit.fitted_family
    if not isinstance(family, JointFamily):
        rows, offset = grid.mean_rows()
        eta = rows.values(fit, offset)
        return _Means(grid.index, find_targets(family, [eta], scale, part)[None], rows, eta)
    cells = grid.cells([*grid.focal, *grid.averaged])
    predictors, averaging = grid.predictors(cells), cells.averaging(grid.sizes(grid.focal))
    etas = linear_predictors(fit.estimate, family, predictors)
    matrices = [matrix.to_sparse() for matrix in delta_parts(family, predictors)]
    targets = find_targets(family, etas, scale, part)
    gradients = [
        [averaging @ (x * slope[:, None]) for x, slope in zip(matrices, t.gradients(), strict=True)]
        for t in targets.values()
    ]
    index = grid.index
    if None not in targets:
        by_class = {label: pd.Series(0, index) for label in targets}
        index = pd.concat(by_class, names=[fit.model.response_name]).index
    link = next(iter(targets.values())).link
    means = np.concatenate([_link_of_mean(averaging, target) for target in targets.values()])
    holds = np.concatenate([averaging @ target.eta for target in targets.values()])
    is_empty = np.tile(np.diff(averaging.indptr) == 0, len(targets))
    means[is_empty] = holds[is_empty] = np.nan
    target = Target(link, means, ())
    slopes = np.where(target.derivative < _TINY, np.inf, target.derivative)
    rows = Combinations.of(sparse.block_array(gradients)).scaled(1 / slopes)
    return _Means(index, target, rows, holds)


def _link_of_mean(averaging: Any, target: Target) -> Floats:
    mean = averaging @ target.value
    if target.link == "logit":  # 1 - mean would lose its digits
        with np.errstate(invalid="ignore"):
            return Link.LOG(mean) - Link.LOG(averaging @ target.link.inverse(-target.eta))
    return target.link(mean)


def _pairs(method: str, n_means: int, base: int) -> tuple[Indices, Indices]:
    if n_means < 2:
        raise DataError("there is only one mean; give the values to compare with at=")
    if method == "consecutive":
        return np.arange(1, n_means), np.arange(n_means - 1)
    if method == "reference":
        return np.delete(np.arange(n_means), base), np.full(n_means - 1, base)
    if n_means * (n_means - 1) > 2 * _MOST_CONTRASTS:
        raise DataError(
            f"{n_means:,} means make more than {_MOST_CONTRASTS:,} pairs; choose some with at=, "
            "or use method='reference'"
        )
    first, second = np.triu_indices(n_means, 1)
    return first, second


def _contrast_index(
    index: pd.Index, n_compared: int, first: Indices, second: Indices, sign: str
) -> pd.Index:
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    labels = [" ".join(map(level_label, cell)) for cell in zip(*levels[-n_compared:], strict=True)]
    names = [labels[a] + sign + labels[b] for a, b in zip(first, second, strict=True)]
    pairs: pd.Index = pd.Index(names, name="contrast")
    groups = [level[first] for level in levels[:-n_compared]]
    return pd.MultiIndex.from_arrays([*groups, pairs]) if groups else pairs
