"""Gaussian fits that share X and the weights, and so share the inverse of X'WX too."""

import numpy as np

from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.design.columns import column_moments, left_product, written_out
from glmfast.families import Gaussian
from glmfast.fitting.newton import run_newton
from glmfast.fitting.problem import Problem, Settings
from glmfast.many.plan import Found, Plan

# Of the total sum of squares, for each unit of variance inflation. The residual sum is found as a
# difference, and above this share it keeps about ten digits.
_LEAST_RESIDUAL = 1e-6
_LEAST_SPREAD = 1e-5  # of a response's mean, for the same reason
_ORDINARY = 1e-90, 1e90  # spreads whose squares are safe
_FEW_VALUES = 2**20  # of X, which is written out if it has no more than these or than Y


def fit_least_squares(plan: Plan, settings: Settings, found: Found) -> None:
    """Fill in the fits for which that loses no digits, and leave the others."""
    y, weights, _, offset = plan.vectors
    matrix = plan.predictor.matrix
    n_rows, size = matrix.n_rows, matrix.n_columns
    is_shared = y.ndim == 2 and (weights is None or weights.ndim == 1)
    is_narrow = 0 < size < n_rows and size * n_rows <= max(y.size, _FEW_VALUES)
    if not (is_shared and is_narrow and plan.model.family == Gaussian()):
        return
    problem = Problem(matrix, Gaussian(), np.zeros(n_rows), weights, None, None, settings)
    attempt = run_newton(problem)
    if not attempt.estimate:
        return
    root, own, inflation = attempt.fit.covariance()
    total = problem.response.survey["weight"]
    shares = np.full(n_rows, 1 / total) if weights is None else weights / total
    with np.errstate(over="ignore", invalid="ignore"):
        y = y if offset is None else y - offset.reshape(n_rows, -1)
        responses = ModelMatrix(n_rows, y.shape[1], False, (Dense(y, 0),))
        means, spreads = column_moments(responses, shares)
        columns = written_out(matrix)
        if matrix.intercept:  # the slopes are then those of centred columns
            columns -= np.einsum("jn,n->j", columns, shares)[:, None]
            columns[0] = 0
        columns *= shares * total
        gradients = left_product(columns, responses)
        if matrix.intercept:  # what rounding has left of the columns' means
            gradients -= columns.sum(axis=1)[:, None] * means
        beta = root @ (root.T @ gradients) + own[:, None] * gradients
        squares = total * (spreads**2 + (not matrix.intercept) * means**2)
        residual = squares - np.einsum("jk,jk->k", beta, gradients)
        beta[0] += matrix.intercept * means
        is_sound = (residual > _LEAST_RESIDUAL * inflation * squares) & (plan.counts > 0)
        is_sound &= spreads > np.maximum(_LEAST_SPREAD * abs(means), _ORDINARY[0])
        is_sound &= spreads < _ORDINARY[1]
    np.copyto(found.beta, beta.T, where=is_sound[:, None])
    np.copyto(found.variances, np.square(root).sum(axis=1) + own, where=is_sound[:, None])
    np.copyto(found.sums[:, :2], residual[:, None], where=is_sound[:, None])
    found.done[:] = is_sound
