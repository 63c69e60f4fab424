"""Coefficients at which every row has a likelihood, for when the driver's own start has none."""

import numpy as np
lazy from scipy import sparse
lazy from scipy.optimize import linprog

from glmfast.arrays import Floats
from glmfast.errors import DataError
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis


def finite_start(problem: Problem, basis: Basis) -> Floats:
    """Where the usual starts overflow, or leave a row at the pole of the inverse link."""
    likelihood, pool = problem.response.likelihood, problem.settings.pool
    offset = np.zeros(len(problem.y)) if problem.offset is None else problem.offset
    centre = likelihood.constant_predictor
    targets = [np.full(len(offset), centre - end) for end in (offset.max(), offset.min())]
    targets += [centre - offset, likelihood.unit * basis.generic_column(pool)]
    starts = [basis.coefficients(target) for target in targets]
    with np.errstate(over="ignore"):
        deviances = [problem.row_term("deviance", problem.predictor(b)).sum() for b in starts]
    if not np.isfinite(deviances).any():
        raise DataError(
            f"no coefficients give every row a finite mean with the {problem.family.link} link; "
            + ("check the offset" if problem.matrix.intercept else "add an intercept")
        )
    start: Floats = starts[np.nanargmin(deviances)]
    return start


def feasible_start(problem: Problem) -> Floats:
    """Coefficients that put every eta well inside its bounds."""
    likelihood, matrix = problem.response.likelihood, problem.matrix
    bounds = [(b, s) for b, s in [(likelihood.lower, 1), (likelihood.upper, -1)] if np.isfinite(b)]
    unit = likelihood.unit
    offset = np.zeros(matrix.n_rows) if problem.offset is None else problem.offset
    if matrix.intercept and len(bounds) == 1:
        ((bound, side),) = bounds
        beta = np.zeros(matrix.n_columns)
        beta[0] = bound + side * (unit - (side * offset).min())
        return beta
    # Maximise the least distance from a bound, up to one unit.
    rows = matrix.to_sparse()
    scales = abs(rows).max(axis=0).toarray().ravel() if matrix.n_columns else np.ones(0)
    rows = rows @ sparse.diags_array(1 / scales)
    ones = np.ones((matrix.n_rows, 1))
    result = linprog(
        np.append(np.zeros(matrix.n_columns), -1),
        A_ub=sparse.vstack([sparse.hstack([-side * rows, ones]) for _, side in bounds]),
        b_ub=np.concatenate([side * (offset - bound) / unit for bound, side in bounds]),
        bounds=[(None, None)] * matrix.n_columns + [(None, 1)],
    )
    if not result.success or result.x[-1] < 1e-7:
        family = problem.family
        raise DataError(
            f"no coefficients give every row a mean inside the range of the {family.name} family "
            f"with the {family.link} link; "
            + ("check the offset" if matrix.intercept else "add an intercept")
            + " or choose another link"
        )
    start: Floats = result.x[:-1] * unit / scales
    return start
