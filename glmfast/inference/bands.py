"""Standard errors of predictions, and intervals formed on the scale of the link."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix
from glmfast.design.products import column_spans, multiplier
from glmfast.inference.products import weighted_products
from glmfast.inference.targets import Target, delta_covariance, delta_parts, find_targets
from glmfast.kernel.threads import thread_pool
from glmfast.results.covariance import Covariance
from glmfast.results.distributions import quantile
from glmfast.results.record import FitRecord
from glmfast.results.rows import rows_and_predictors
from glmfast.results.tables import labelled_frame

_COLUMNS = ("fit", "se", "lower", "upper")


def predict_ci(
    fit: FitRecord, data: Any, level: float, scale: str, part: Any, offset: Any
) -> pd.DataFrame:
    multiple: Floats | float = quantile(level, fit.df_test)
    family, covariance = fit.fitted_family, delta_covariance(fit)
    with thread_pool():
        rows, etas = rows_and_predictors(fit, data, offset)
        matrices = delta_parts(family, rows.predictors)
        targets = find_targets(family, etas, scale, part)
        values = np.empty((len(_COLUMNS), len(targets), len(etas[0])))
        for k, target in enumerate(targets.values()):
            df = _row_degrees(fit, matrices, target.slopes)
            multiple = quantile(level, df) if fit.shares else multiple
            variances = _row_variances(covariance, matrices, target.slopes)
            errors = wald_errors(fit, target.eta, variances, df)
            if (shift := rows.predictors[0].offset) is not None and target.link == "log":
                errors[(shift == -np.inf) & (target.eta == -np.inf)] = 0  # no exposure, no doubt
            _fill_band(values[:, k], target, errors, multiple)
    if rows.missing is not None:
        values[:, :, rows.missing] = np.nan
    table, index = values.reshape(len(_COLUMNS) * len(targets), -1).T, rows.table.row_labels()
    if None in targets:
        return labelled_frame(table, index, _COLUMNS)
    columns = pd.MultiIndex.from_tuples(list(itertools.product(_COLUMNS, targets)))
    return pd.DataFrame(table, index, columns, copy=False)


def wald_errors(fit: FitRecord, values: Floats, variances: Floats, df: Floats | float) -> Floats:
    """NaN where the value is a limit or is open, on a boundary, and without degrees of freedom."""
    errors = np.sqrt(variances)
    errors[~np.isfinite(values) | (np.isnan(df) | fit.estimate.on_boundary)] = np.nan
    return errors


def band(target: Target, errors: Floats, multiple: Floats | float, index: Any) -> pd.DataFrame:
    """From the standard errors of `target.eta`."""
    values = np.empty((len(_COLUMNS), len(errors)))
    _fill_band(values, target, errors, multiple)
    return labelled_frame(values.T, index, _COLUMNS)


def _fill_band(out: Floats, target: Target, errors: Floats, multiple: Floats | float) -> None:
    """The ends stay in the range of the mean. A value that has itself left it has no band."""
    lower, upper = target.bounds
    if target.link == "inverse" and lower == -np.inf:  # the mean changes sign through infinity
        floor, ceiling = np.where(target.eta > 0, 0, lower), np.where(target.eta > 0, upper, -0.0)
    else:
        floor, ceiling = np.array(lower), np.array(upper or -0.0)
    margins = multiple * errors
    margins[(target.eta < floor) | (target.eta > ceiling)] = np.nan
    low, high = target.eta - margins, target.eta + margins
    np.copyto(low, floor, where=low <= floor)
    np.copyto(high, ceiling, where=high >= ceiling)
    low, high = target.link.inverse(low), target.link.inverse(high)
    out[0] = target.value
    np.multiply(abs(target.derivative), errors, out=out[1])
    np.minimum(low, high, out=out[2])
    np.maximum(low, high, out=out[3])


def _row_degrees(
    fit: FitRecord, matrices: Sequence[ModelMatrix], slopes: Sequence[Floats]
) -> Floats | float:
    if not fit.shares:
        return fit.df_test
    degrees = np.empty(matrices[0].n_rows)
    for rows, along_root in weighted_products(matrices, slopes, fit.shares.root):
        degrees[rows] = fit.shares.degrees(along_root)
    return degrees


def _row_variances(
    covariance: Covariance, matrices: Sequence[ModelMatrix], slopes: Sequence[Floats]
) -> Floats:
    """Of the sum over parts of slope times linear predictor."""
    root, own = covariance.root, covariance.own
    parts = zip(matrices, column_spans(matrices), slopes, strict=True)
    used = [(matrix, span, slope) for matrix, span, slope in parts if slope.any()]
    by_kernel = len(used) <= 1 and covariance.signs.min(initial=1) > 0 and own.min(initial=0) >= 0
    with thread_pool() as pool:
        if by_kernel and len(matrices) == 1:  # the slope is 1 or -1
            return np.asarray(multiplier(matrices[0], pool).variances(root, own))
        variances = np.zeros(matrices[0].n_rows)
        for matrix, span, slope in used:
            own_root = root[span] if by_kernel else root[span, :0]
            variances += np.square(slope) * multiplier(matrix, pool).variances(own_root, own[span])
    if not by_kernel:
        for rows, along_root in weighted_products(matrices, slopes, root):
            variances[rows] = covariance.variances(along_root, variances[rows])
    return variances
