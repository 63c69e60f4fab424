"""Wald tests of terms and of linear hypotheses."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from glmfast.arrays import Floats, require_size
from glmfast.errors import DataError
from glmfast.fitting.estimate import whole_root
from glmfast.inference.restrictions import (
    MOST_DENSE,
    Restrictions,
    as_matrix,
    covariance_of,
    is_separated,
    of_terms,
    times,
)
from glmfast.inference.training import require_interior
from glmfast.results.covariance import Covariance
from glmfast.results.distributions import deviance_test
from glmfast.results.noted import NotedFrame
from glmfast.results.record import FitRecord
from glmfast.results.tables import TEST_COLUMNS, label_index
from glmfast.results.terms import (
    ModelTerm,
    as_names,
    coefficient_positions,
    containing,
    listed,
    match_terms,
    model_terms,
    note_type_two,
)

_SINGULAR = 1e-11
_SEPARATED = "it has no finite estimate under separation; use drop1 or lrtest"


class _NoTest(Exception):
    """Says why, for a hypothesis of so many restrictions."""

    def __init__(self, count: float, reason: str) -> None:
        super().__init__(reason)
        self.count = count


def wald_test(fit: FitRecord, hypothesis: Any, value: Any) -> pd.DataFrame:
    require_interior(fit, "Wald test")
    covariance, every = fit.covariance(), model_terms(fit)
    larger = [term for term in every if len(term.variables) > 1]
    name, tests = "chi-squared" if fit.df_test == math.inf else "F", []
    hypotheses = _read_hypotheses(fit, every, hypothesis, value)
    inner, notes = [], dict[str, list[Any]]()
    for label, tested in hypotheses.items():
        try:
            if isinstance(tested, list):
                outer = containing(larger, tested)
                inner += tested if outer else []
                count, square, df = _test_terms(fit, covariance, tested, outer)
            else:
                count, (square, df) = len(tested), _square(fit, covariance, tested, value)
            tests.append((float(count), *deviance_test(square, count, 1, df), name))
        except _NoTest as reason:
            if hypothesis is not None:
                raise DataError(f"there is no Wald test of this hypothesis: {reason}") from None
            tests.append((float(reason.count), math.nan, math.nan, name))
            notes.setdefault(str(reason), []).append(label)
    table = NotedFrame(tests, label_index(tuple(hypotheses)), label_index(TEST_COLUMNS))
    reasons = (f"No test of {listed(labels)}: {reason}." for reason, labels in notes.items())
    return table.noting(note_type_two(inner), *reasons)


def _read_hypotheses(
    fit: FitRecord, terms: list[ModelTerm], hypothesis: Any, value: Any
) -> dict[Any, list[ModelTerm] | Restrictions]:
    """By their labels. Terms against a value other than 0 stand for their coefficients."""
    values = np.asarray(value)
    if not (values.dtype.kind in "fiu" and np.isfinite(values).all()):
        raise DataError("value must be one number, or one for each of the restrictions")
    is_zero, aliasing = not (values.ndim or values), fit.estimate.aliasing

    def estimated(names: list[Any]) -> Restrictions:
        positions = coefficient_positions(fit, names)
        return positions[~aliasing.columns[positions]] if aliasing else positions

    if hypothesis is None:
        return {term.label: [term] if is_zero else estimated([term.label]) for term in terms}
    if not _is_named(fit, hypothesis):
        return {"hypothesis": _read_matrix(fit, hypothesis)}
    names = as_names(fit, hypothesis)
    label = names[0] if len(names) == 1 else ", ".join(map(str, names))
    found = [match_terms(terms, name) for name in names]
    if is_zero and all(found):
        return {label: [term for matches in found for term in matches]}
    return {label: estimated(names)}


def _test_terms(
    fit: FitRecord, covariance: Covariance, terms: list[ModelTerm], outer: list[ModelTerm]
) -> tuple[int, float, float]:
    """The number of restrictions, and `_square` of them given that the `outer` terms are zero."""
    both, given = (of_terms(fit, some) for some in (terms + outer, outer))
    if both is None or given is None:
        raise _NoTest(
            math.nan, "it shares columns with other terms; use drop1, which needs the rows"
        )
    count = len(both) - len(given)
    if not count:
        raise _NoTest(0, "it has no coefficient that the other terms leave to be estimated")
    try:
        if not len(given):
            return count, *_square(fit, covariance, both, 0)
        if covariance.n_clusters:
            return count, *_square(fit, covariance, _uncorrelated(fit, both, given), 0)
        whole, part = (_square(fit, covariance, some, 0)[0] for some in (both, given))
    except _NoTest as reason:
        raise _NoTest(count, str(reason)) from None
    return count, whole - part, fit.df_test


def _uncorrelated(fit: FitRecord, both: Restrictions, given: Restrictions) -> Floats:
    """The combinations of `both` that under the model are uncorrelated with those `given`.

    A few clusters cannot estimate those correlations themselves.
    """
    size = len(fit.estimate.beta)
    if is_separated(fit, both):
        raise _NoTest(0, _SEPARATED)
    if len(both) > MOST_DENSE:
        raise _NoTest(0, f"with its interactions it has over {MOST_DENSE:,} coefficients")
    both, given = as_matrix(both, size), as_matrix(given, size)
    model = fit.inverse_information()
    stacked = model.of(np.vstack([both, given]))
    root = whole_root(stacked.root, stacked.own)
    basis, triangle = np.linalg.qr(root[: len(both)].T)
    rest = np.linalg.qr(basis.T @ root[len(both) :].T, mode="complete")[0][:, len(given) :]
    return np.asarray(linalg.solve_triangular(triangle, rest).T @ both)


def _is_named(fit: FitRecord, hypothesis: Any) -> bool:
    if not isinstance(hypothesis, str | list | tuple | pd.Index):
        return False
    return all(
        isinstance(name[-1] if isinstance(name, tuple) and name else name, str)
        for name in as_names(fit, hypothesis)
    )


def _read_matrix(fit: FitRecord, hypothesis: Any) -> Floats:
    labels, columns = fit.model.labels, []
    if isinstance(hypothesis, Mapping | pd.Series | pd.DataFrame):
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
    aliasing = fit.estimate.aliasing
    if aliasing and matrix[:, aliasing.columns].any():
        raise DataError("there is no Wald test of this hypothesis: it uses an aliased coefficient")
    return matrix


def _square(
    fit: FitRecord, covariance: Covariance, restrictions: Restrictions, value: Any
) -> tuple[float, float]:
    """The statistic on the scale of chi-squared, and the degrees of freedom of its variance."""
    count, df, n_clusters = len(restrictions), fit.df_test, covariance.n_clusters
    if np.shape(value) not in ((), (count,)):
        raise DataError(f"value must be one number, or one for each of {count} restrictions")
    if not count:
        raise _NoTest(0, "it has no coefficient that was estimated")
    if is_separated(fit, restrictions):
        raise _NoTest(count, _SEPARATED)
    if len(n_clusters) == 1 and count >= n_clusters[0]:
        reason = (
            f"there are too few clusters; {n_clusters[0]} can test {df:.0f} restrictions at once"
        )
        raise _NoTest(count, reason)
    own = covariance_of(restrictions, covariance)
    square = _inverse_form(own, times(restrictions, fit.estimate.beta) - value)
    if math.isnan(square):
        cause = "there are too few clusters" if n_clusters else "the fit is exact"
        raise _NoTest(
            count, f"its covariance is singular: its rows depend on each other, or {cause}"
        )
    if not fit.shares:
        return square, df
    wishart = fit.shares.joint_degrees(times(restrictions, fit.shares.root))
    df = wishart - count + 1  # as in Hotelling's test
    if not df > 0:
        raise _NoTest(count, "too few clusters bear on it to estimate its covariance")
    return square * df / wishart, df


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
        require_size(len(gaps) ** 2, f"this test of {len(gaps):,} coefficients", "test fewer")
        root = whole_root(root, abs(own))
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
