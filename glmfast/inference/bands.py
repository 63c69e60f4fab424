"""Standard errors of predictions, and intervals formed on the scale of the link."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import multiplier
from glmfast.inference.products import spans, weighted_products
from glmfast.inference.targets import Target, delta_covariance, delta_parts, find_targets
from glmfast.kernel.threads import thread_pool
from glmfast.results.covariance import Covariance
from glmfast.results.distributions import quantile
from glmfast.results.record import FitRecord
from glmfast.results.rows import rows_and_predictors

COLUMNS = ("fit", "se", "lower", "upper")


def predict_ci(
    fit: FitRecord, data: Any, level: float, scale: str, part: Any, offset: Any
) -> pd.DataFrame:
    multiple = quantile(level, fit.df_test)
    rows, etas = rows_and_predictors(fit, data, offset)
    matrices = delta_parts(fit.fitted_family, rows.predictors)
    tables = {}
    for label, target in find_targets(fit.fitted_family, etas, scale, part).items():
        variances = row_variances(delta_covariance(fit), matrices, target.slopes)
        errors = wald_errors(fit, target.eta, variances)
        tables[label] = band(target, errors, multiple, rows.table.row_labels())
        if rows.missing is not None:
            tables[label].loc[rows.missing] = np.nan
    if None in tables:
        return tables[None]
    columns = {(name, k): table[name].to_numpy() for name in COLUMNS for k, table in tables.items()}
    return pd.DataFrame(columns, rows.table.row_labels())


def wald_errors(fit: FitRecord, values: Floats, variances: Floats) -> Floats:
    """NaN where the value is a limit or is open, and on a boundary."""
    holds = np.isfinite(values) & (not fit.estimate.on_boundary)
    return np.where(holds, np.sqrt(variances), np.nan)


def band(target: Target, errors: Floats, multiple: float, index: Any) -> pd.DataFrame:
    """From the standard errors of `target.eta`. The ends stay in the range of the mean.

    A value that has itself left that range has no band.
    """
    lower, upper = target.bounds
    if target.link == "inverse" and lower == -np.inf:  # the mean changes sign through infinity
        floor, ceiling = np.where(target.eta > 0, 0, lower), np.where(target.eta > 0, upper, -0.0)
    else:
        floor, ceiling = np.array(lower), np.array(upper or -0.0)
    margins = np.where((target.eta < floor) | (target.eta > ceiling), np.nan, multiple * errors)
    low, high = target.eta - margins, target.eta + margins
    ends = [
        target.link.inverse(np.where(low <= floor, floor, low)),
        target.link.inverse(np.where(high >= ceiling, ceiling, high)),
    ]
    columns = target.value, abs(target.derivative) * errors, np.minimum(*ends), np.maximum(*ends)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), index, copy=False)


def row_variances(
    covariance: Covariance, matrices: Sequence[ModelMatrix], slopes: Sequence[Floats]
) -> Floats:
    """Of the sum over parts of slope times linear predictor."""
    root, own = covariance.root, covariance.own
    parts = zip(matrices, spans([matrix.n_columns for matrix in matrices]), slopes, strict=True)
    used = [(matrix, span, slope) for matrix, span, slope in parts if slope.any()]
    by_kernel = len(used) <= 1 and covariance.signs.min(initial=1) > 0 and own.min(initial=0) >= 0
    variances = np.zeros(matrices[0].n_rows)
    with thread_pool() as pool:
        for matrix, span, slope in used:
            own_root = root[span] if by_kernel else root[span, :0]
            variances += np.square(slope) * multiplier(matrix, pool).variances(own_root, own[span])
    if not by_kernel:
        for rows, along_root in weighted_products(matrices, slopes, root):
            variances[rows] = covariance.variances(along_root, variances[rows])
    return variances


def combination_variances(covariance: Covariance, combinations: Any) -> Floats:
    """Of each row of a sparse matrix times the coefficients."""
    own = combinations.power(2) @ covariance.own
    return covariance.variances(combinations @ covariance.root, own)
