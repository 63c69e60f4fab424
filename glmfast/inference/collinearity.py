"""Variance inflation factors."""

import numpy as np
import pandas as pd

from glmfast.arrays import Floats, Mask
from glmfast.errors import DataError
from glmfast.families import Multinomial
from glmfast.inference.training import require_interior
from glmfast.results.record import FitRecord
from glmfast.results.tables import label_index
from glmfast.results.terms import listed, model_terms


def vif(fit: FitRecord) -> pd.DataFrame:
    require_interior(fit, "variance to inflate")
    if isinstance(fit.family, Multinomial):
        raise DataError("a multinomial model has no variance inflation factors")
    if unestimated := [*fit.aliased, *fit.separated]:
        raise DataError(f"the variance of {listed(unestimated)} is infinite; simplify the model")
    estimate, terms = fit.estimate, model_terms(fit)
    size, logs, widths = len(estimate.beta), [], []
    for part in dict.fromkeys(term.part for term in terms):
        columns = np.array([term.columns(size) for term in terms if term.part == part])
        used = columns.any(axis=0)
        logs += _log_inflations(estimate.root[used], estimate.own[used], columns[:, used])
        widths += columns.sum(axis=1).tolist()
    with np.errstate(over="ignore"):
        table = {
            "vif": np.exp(logs),
            "df": widths,
            "se_factor": np.exp(np.divide(logs, widths) / 2),
        }
    return pd.DataFrame(table, label_index(tuple(term.label for term in terms)))


def _log_inflations(root: Floats, own: Floats, terms: Mask) -> list[float]:
    """log(det V[t, t] * det V[-t, -t] / det V) for each term t of the covariance V."""

    def log_det(rows: Mask) -> float:
        return log_determinant(root[rows], own[rows])

    coupled = own == 0
    inverse = np.linalg.inv(_split(root, own)[1])  # a root of the coupled block of V^-1
    return [
        log_det(term)
        + (
            _log_det(_triangle(inverse[term[coupled]].T))
            if coupled[term].all()
            else log_det(~term) - log_det(np.ones_like(term))
        )
        for term in terms
    ]


def log_determinant(root: Floats, own: Floats) -> float:
    """Of root root' + diag(own)."""
    of_factor, triangle = _split(root, own)
    return of_factor + _log_det(triangle)


def _split(root: Floats, own: Floats) -> tuple[float, Floats]:
    """The log determinant of the large factor's block, and a triangular root of what it leaves."""
    is_own, log_det = own > 0, 0.0
    rest = root[~is_own].T
    if is_own.any():
        stacked = np.vstack([root[is_own] / np.sqrt(own[is_own, None]), np.eye(root.shape[1])])
        inner = _triangle(stacked)
        log_det = np.log(own[is_own]).sum() + _log_det(inner)
        rest = np.asarray(np.linalg.solve(inner.T, rest))
    return log_det, _triangle(rest)


def _log_det(triangle: Floats) -> float:
    return 2 * float(np.log(abs(np.diag(triangle))).sum())


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
