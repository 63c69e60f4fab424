"""Wald tests of terms and of linear hypotheses."""

import math
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Floats
from glmfast.errors import DataError
from glmfast.inference.terms import as_names, coefficient_positions, model_terms
from glmfast.inference.training import require_interior
from glmfast.results.covariance import Covariance
from glmfast.results.distributions import deviance_test
from glmfast.results.record import FitRecord
from glmfast.results.tables import TEST_COLUMNS, label_index

_SINGULAR = 1e-11


def wald_test(fit: FitRecord, hypothesis: Any, value: Any) -> pd.DataFrame:
    require_interior(fit, "Wald test")
    covariance, size, aliasing = fit.covariance(), len(fit.estimate.beta), fit.estimate.aliasing
    estimated = ~aliasing.columns if aliasing else np.ones(size, np.bool_)
    hypotheses: list[Any]
    if hypothesis is None:
        terms = model_terms(fit)
        labels = [term.label for term in terms]
        hypotheses = [np.flatnonzero(term.columns(size) & estimated) for term in terms]
    elif _is_named(fit, hypothesis):
        names = as_names(fit, hypothesis)
        positions = coefficient_positions(fit, names)
        labels = [names[0] if len(names) == 1 else ", ".join(map(str, names))]
        hypotheses = [positions[estimated[positions]]]
    else:
        labels, hypotheses = ["hypothesis"], [_read_matrix(fit, hypothesis)]
    name, tests = "chi-squared" if fit.df_test == math.inf else "F", []
    for restrictions in hypotheses:
        square, objection = _square(fit, covariance, restrictions, value)
        if objection and hypothesis is not None:
            raise DataError(f"there is no Wald test of this hypothesis: {objection}")
        df = float(len(restrictions))
        tests.append((df, *deviance_test(square, df, 1, fit.df_test), name))
    return pd.DataFrame(tests, label_index(tuple(labels)), label_index(TEST_COLUMNS))


def _is_named(fit: FitRecord, hypothesis: Any) -> bool:
    if not isinstance(hypothesis, str | list | tuple | pd.Index):
        return False
    return all(
        isinstance(name[-1] if isinstance(name, tuple) and name else name, str)
        for name in as_names(fit, hypothesis)
    )


def _read_matrix(fit: FitRecord, hypothesis: Any) -> Floats:
    labels, columns = fit.model.labels, []
    if isinstance(hypothesis, dict | pd.Series | pd.DataFrame):
        given = dict(hypothesis.items())
        if unknown := [name for name in given if name not in labels]:
            raise DataError(f"{unknown[0]!r} is not a coefficient of this model")
        columns = [given.get(label, 0.0) for label in labels]
    try:
        if columns:
            hypothesis = np.array(np.broadcast_arrays(*columns)).T
        matrix = np.atleast_2d(np.asarray(hypothesis, np.float64))
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape[1:] != (len(labels),) or not np.isfinite(matrix).all():
        raise DataError(
            "a hypothesis is a list of terms, or a matrix of finite numbers with a column for "
            f"each of the {len(labels):,} coefficients"
        )
    return matrix


def _square(
    fit: FitRecord, covariance: Covariance, restrictions: Array, value: Any
) -> tuple[float, str]:
    """The chi-squared statistic, or NaN and the reason.

    `restrictions` is a matrix, or the positions of single coefficients.
    """
    estimate, n_rows, is_matrix = fit.estimate, len(restrictions), restrictions.ndim == 2

    def times(vector: Floats, matrix: Array = restrictions) -> Floats:
        return matrix @ vector if is_matrix else vector[matrix]

    values = np.asarray(value)
    is_finite = values.dtype.kind in "fiu" and np.isfinite(values).all()
    if not is_finite or values.shape not in ((), (n_rows,)):
        raise DataError(f"value must be one number, or one for each of {n_rows} restrictions")
    if not n_rows:
        return math.nan, "it has no coefficient that was estimated"
    if estimate.aliasing and is_matrix and restrictions[:, estimate.aliasing.columns].any():
        return math.nan, "it uses an aliased coefficient"
    if estimate.limit:
        probe = estimate.limit.probe
        if (abs(times(probe)) > estimate.limit.noise * times(abs(probe), abs(restrictions))).any():
            return math.nan, "it has no finite estimate under separation; use drop1 or lrtest"
    own = covariance.of(restrictions) if is_matrix else covariance.take(restrictions)
    square = _inverse_form(own, times(estimate.beta) - values)
    if math.isnan(square):
        cause = "there are too few clusters" if covariance.n_clusters else "the fit is exact"
        return square, f"its covariance is singular: its rows depend on each other, or {cause}"
    return square, ""


def _inverse_form(covariance: Covariance, gaps: Floats) -> float:
    """gaps' V^-1 gaps, or NaN unless V is positive definite."""
    root, signs, own = covariance.root, covariance.signs, covariance.own
    variances = covariance.diagonal()
    if not (variances > 0).all():
        return math.nan
    if len(gaps) == 1:
        return float(gaps[0] ** 2 / variances[0])
    if len(gaps) > root.shape[1] and (own > 1e-8 * variances).all():
        # Whitened by its diagonal, V differs from the identity only in the span of the root.
        basis, triangle = np.linalg.qr(root / np.sqrt(own[:, None]))
        gaps = gaps / np.sqrt(own)
        along = basis.T @ gaps
        outside = np.square(gaps - basis @ along).sum()
        middle = np.eye(len(along)) + (triangle * signs) @ triangle.T
    else:
        root = np.hstack([root, np.diag(np.sqrt(abs(own)))[:, own != 0]])
        sizes = np.linalg.norm(root, axis=1)
        left, singular, right = np.linalg.svd(root / sizes[:, None], full_matrices=False)
        if len(singular) < len(gaps) or singular[-1] < _SINGULAR * singular[0]:
            return math.nan
        along, outside = left.T @ (gaps / sizes) / singular, 0.0
        middle = (right * np.append(signs, np.sign(own[own != 0]))) @ right.T
    values, vectors = np.linalg.eigh(middle)
    if values.min(initial=1) < 1e-9:
        return math.nan
    return float(outside + (np.square(along @ vectors) / values).sum())
