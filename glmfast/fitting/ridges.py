"""A level ridge of maxima, on which the data does not choose.

The log-likelihood of a zero count under the identity link, or of an event under the log link, is
straight in eta. In a balanced design, such rows' gains and losses can cancel exactly.
"""

from dataclasses import replace

import numpy as np
lazy from scipy import sparse

from glmfast.arrays import Mask
from glmfast.design.blocks import ModelMatrix, Sparse
from glmfast.design.products import transposed
from glmfast.fitting.aliasing import generic_combination, later_columns
from glmfast.fitting.estimate import Aliasing, Estimate
from glmfast.fitting.predictor import linear_predictor
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis, find_basis
from glmfast.fitting.separation import separate

_STRAIGHT = ("poisson", "identity"), ("binomial", "log")
_SAMPLE_ROWS = 2_000


def mark_ridge(problem: Problem, estimate: Estimate) -> Estimate:
    """With a probe for the combinations that change along a ridge, if there is one."""
    family = problem.family
    if (family.rows, family.link) not in _STRAIGHT or family.is_custom or estimate.limit:
        return estimate
    kept = ~estimate.aliasing.columns if estimate.aliasing else np.ones(len(estimate.beta), bool)
    basis = _find_ridge(problem, estimate, kept)
    if not (basis and basis.vanishing):
        return estimate
    probe = np.zeros(len(kept))
    probe[kept] = generic_combination(basis)
    probe += estimate.aliasing.probe if estimate.aliasing else 0
    # A ridge ends on the boundary, and no Wald test holds along it.
    margin = estimate.bound_margin or 0.0
    return replace(estimate, aliasing=Aliasing(~kept, probe), bound_margin=margin)


def _find_ridge(problem: Problem, estimate: Estimate, kept: Mask) -> Basis | None:
    """The basis of the forms that are the same at every maximum."""
    matrix, pool = problem.matrix.select(kept), problem.settings.pool
    outward = problem.family.bound_sides(problem.y)
    curved = np.flatnonzero(outward == 0)
    every = len(curved) // (_SAMPLE_ROWS + 10 * matrix.n_columns)
    samples = [curved[::every], curved] if every > 1 else [curved]
    if len(curved) == len(outward) or any(
        not find_basis(matrix.take(rows), pool).vanishing for rows in samples
    ):
        return None
    shares = abs(outward) * (1.0 if problem.weights is None else problem.weights)
    total, size = (transposed(x, shares / shares.sum()) for x in (matrix, matrix.absolute()))
    total[abs(total) < 1e-13 * size] = 0
    likelihood = problem.response.likelihood
    eta = linear_predictor(estimate, problem.family, problem.matrix, problem.offset)
    touching = np.flatnonzero((eta == likelihood.lower) | (eta == likelihood.upper))
    rows = np.append(curved, touching)
    stacked = sparse.vstack([matrix.take(rows).to_sparse(), total[None]], format="csr")
    forms = ModelMatrix(len(rows) + 1, matrix.n_columns, False, (Sparse(stacked, 0),))
    # Of the rows on a bound, those that can leave it together hold nothing in place.
    basis, inward = find_basis(forms, pool), np.append(-outward[rows], 0.0)
    found = separate(forms.select(~later_columns(basis)), inward, inward != 0, inward, pool)
    return find_basis(forms.take(np.flatnonzero(~found.rows)), pool) if found else basis
