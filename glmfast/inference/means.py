"""Marginal means on a reference grid, and contrasts between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmfast.arrays import Floats, Indices
from glmfast.data import level_label
from glmfast.errors import DataError, require_choice
from glmfast.families import Beta, CustomLink, Family, JointFamily, Link
from glmfast.inference.bands import band, wald_errors
from glmfast.inference.combinations import Combinations
from glmfast.inference.grid import Grid, reference_grid, reference_position
from glmfast.inference.multiplicity import ADJUSTMENTS, adjust_families
from glmfast.inference.targets import Target, delta_covariance, delta_parts, find_targets
from glmfast.results.distributions import quantile
from glmfast.results.prediction import linear_predictors
from glmfast.results.record import FitRecord
from glmfast.results.rows import typical_row
from glmfast.results.tables import wald_statistics, wald_table

type Names = str | Sequence[str]
_MOST_CONTRASTS = 100_000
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
    multiple = quantile(level, fit.df_test)
    grid = reference_grid(fit, [*_names(fit, by), *_names(fit, term)], at)
    means = _find_means(grid, scale, part)
    variances = means.gradients.variances(delta_covariance(fit))
    return band(means.target, wald_errors(fit, means.holds, variances), multiple, means.index)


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
    scale = scale or ("response" if is_joint and not exponentiate else "link")
    adjust = adjust or ("tukey" if method == "pairwise" else "sidak")
    require_choice("method", method, ("pairwise", "reference", "consecutive"))
    require_choice("adjust", adjust, ADJUSTMENTS)
    if adjust == "tukey" and method != "pairwise":
        raise DataError("Tukey's adjustment is for method='pairwise'")
    if exponentiate and scale != "link":
        raise DataError("exponentiate=True turns differences on the link scale into ratios")
    if exponentiate and not _has_ratios(fit.family, part):
        raise DataError(
            f"differences under the {fit.family.link} link are not logs of ratios; leave out "
            "exponentiate=True, or fit with a log or logit link"
        )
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
        values = means.target.value
        gradients = means.gradients.scaled(means.target.derivative).differences(first, second)
        with np.errstate(invalid="ignore"):
            estimates = values[first] - values[second]
            holds = means.holds[first] - means.holds[second]
    errors = wald_errors(fit, holds, gradients.variances(delta_covariance(fit)))
    statistics = wald_statistics(estimates, errors).reshape(len(starts), -1)
    pvalues, multiples = adjust_families(statistics, fit.df_test, level, adjust, n_means)
    ends = estimates - multiples * errors, estimates + multiples * errors
    pairs = _contrast_index(index, len(compared), first, second, " / " if exponentiate else " - ")
    return wald_table(pairs, estimates, errors, pvalues, ends, exponentiate=exponentiate)


def _has_ratios(family: Family, part: Any) -> bool:
    """Of means, odds or hazards. A Gaussian response may itself be a log, and a precision is."""
    if isinstance(family.link, CustomLink) or (isinstance(family, Beta) and part == "precision"):
        return True
    is_linear = family.rows == "gaussian" and family.link == "identity"
    return is_linear or family.link in ("log", "logit", "cloglog")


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
    predictors = grid.predictors([*grid.focal, *grid.averaged])
    averaging = grid.averaging()
    etas = linear_predictors(fit.estimate, family, predictors)
    matrices = [matrix.to_sparse() for matrix in delta_parts(family, predictors)]
    targets = find_targets(family, etas, scale, part)
    gradients = [
        [averaging @ (x * slope[:, None]) for x, slope in zip(matrices, t.gradients(), strict=True)]
        for t in targets.values()
    ]
    index = grid.index
    if None not in targets:
        cells = {label: pd.Series(0, index) for label in targets}
        index = pd.concat(cells, names=[fit.model.response_name]).index
    link = next(iter(targets.values())).link
    means = np.concatenate([_link_of_mean(averaging, target) for target in targets.values()])
    holds = np.concatenate([averaging @ target.eta for target in targets.values()])
    target = Target(link, means, ())
    slopes = np.where(target.derivative < _TINY, np.inf, target.derivative)
    rows = Combinations.of(sparse.block_array(gradients)).scaled(1 / slopes)
    return _Means(index, target, rows, holds)


def _link_of_mean(averaging: Any, target: Target) -> Floats:
    mean = averaging @ target.value
    if target.link == "logit":  # 1 - mean would lose its digits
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
