"""From rows to linear predictors, means and probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, require_size
from glmfast.design.products import column_spans
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily, Multinomial
from glmfast.families.joint import CertainZeros, LimitingOdds, own_predictor
from glmfast.fitting.estimate import Estimate
from glmfast.fitting.predictor import leading_logits, linear_predictor
from glmfast.fitting.problem import Predictor
from glmfast.kernel import compiled

_MOST_COUNTS = 10_000


def linear_predictors(
    estimate: Estimate, family: Family, predictors: Sequence[Predictor]
) -> list[Floats]:
    """One vector for each part."""
    if len(predictors) == 1 and not isinstance(family, Multinomial):
        return [linear_predictor(estimate, family, predictors[0].matrix, predictors[0].offset)]
    etas = [
        linear_predictor(estimate.of_columns(span), family, part.matrix, part.offset)
        for part, span in zip(predictors, column_spans(p.matrix for p in predictors), strict=True)
    ]
    if estimate.limit and isinstance(family, Multinomial):
        return LimitingOdds(etas, leading_logits(estimate, family, predictors[0].matrix))
    if (limit := estimate.limit) and limit.alone:
        loose = replace(estimate, limit=replace(limit, recession=limit.alone, alone=None))
        alone = linear_predictors(loose, family, predictors)
        is_zero = (etas[0] == -np.inf) & (etas[1] == np.inf)
        return CertainZeros(list(np.where(is_zero, etas, alone)), alone)
    return etas


def on_scale(family: Family, etas: list[Floats], scale: str, part: Any) -> tuple[Floats, Any]:
    """The prediction that was asked for, and its column labels if it has several columns."""
    if scale not in ("response", "link"):
        raise DataError(f"scale must be 'response' or 'link', not {scale!r}")
    if not isinstance(family, JointFamily):
        if part is not None:
            raise DataError(f"a {family.name} model has no parts, so leave out part=")
        return family.link.inverse(etas[0]) if scale == "response" else etas[0], None
    is_multinomial = isinstance(family, Multinomial)
    labels = (
        family.classes if isinstance(family, Multinomial) and scale == "response" else family.parts
    )
    if part is not None and part not in labels:
        raise DataError(f"part must be one of {', '.join(map(repr, labels))}, not {part!r}")
    if is_multinomial:
        values = family.mean(etas) if scale == "response" else np.array(etas).T
        return (values, labels) if part is None else (values[:, labels.index(part)], None)
    if part is None:
        mean = family.mean(etas)
        if scale == "response":
            return mean, None
        return family.link(mean) if family.is_count else etas[0], None
    k = labels.index(part)
    eta = own_predictor(etas, k)
    return family.part_links[k].inverse(eta) if scale == "response" else eta, None


def is_discrete(family: Family) -> bool:
    return family.is_count or family.rows in ("binomial", "multinomial")


def probabilities(
    family: Family, etas: list[Floats], values: Any, largest: float
) -> tuple[Floats, Any]:
    """P(y = k) with a column for each k. `largest` is the largest count that was fitted."""
    if family.estimates_dispersion or not is_discrete(family):
        raise DataError(f"the {family.name} family gives no probabilities of single values")
    if isinstance(values, range):
        require_size(len(values), "listing these counts", "choose fewer")
    wanted = (
        None if values is None else list(values) if pd.api.types.is_list_like(values) else [values]
    )
    if not family.is_count:
        classes = family.classes if isinstance(family, Multinomial) else (0, 1)
        unknown = [value for value in wanted or () if value not in classes]
        if unknown:
            raise DataError(f"values must be among {list(classes)}, but include {unknown[0]!r}")
        if isinstance(family, Multinomial):
            table = family.mean(etas)
        else:
            table = np.array([_count_probability(family, k, etas) for k in classes]).T
        wanted = list(classes) if wanted is None else wanted
        return table[:, [classes.index(value) for value in wanted]], wanted
    if wanted is None:
        if largest > _MOST_COUNTS:
            raise DataError(f"the counts go up to {largest:,.0f}; say which you want with values=")
        wanted = list(range(int(largest) + 1))
    for value in wanted:
        if not (isinstance(value, Real) and float(value) >= 0 and float(value).is_integer()):
            raise DataError(f"values must be counts, but include {value!r}")
    what = f"a table of {len(etas[0]):,} rows and {len(wanted):,} counts"
    require_size(len(etas[0]) * len(wanted), what, "choose counts with values=, or pass fewer rows")
    columns = [_count_probability(family, k, etas) for k in wanted]
    return np.array(columns).reshape(len(wanted), len(etas[0])).T, wanted


def _count_probability(family: Any, k: float, etas: list[Floats]) -> Floats:
    y = np.full(len(etas[0]), float(k))
    if isinstance(family, JointFamily):
        return np.asarray(np.exp(family.log_probability(y, etas)))  # type: ignore[attr-defined]
    best = compiled.Response(family.likelihood(), y[:1], None, None, (None,), compiled.Pool())
    chances = np.exp(best.survey["constant"] - family.row_term("deviance", y, etas[0]) / 2)
    mu = family.link.inverse(etas[0])
    return np.asarray(np.where(family.supports(mu), chances, np.where(mu == np.inf, 0, np.nan)))
