"""Which of some dependent columns to leave out, and the fit without them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from glmfast.arrays import Floats, Mask
from glmfast.fitting.estimate import EMPTY_SIZE, Aliasing, Estimate, generic_shares
from glmfast.fitting.problem import Problem
from glmfast.fitting.rank import Basis
from glmfast.fitting.vectors import Entries


def find_aliasing(basis: Basis) -> Aliasing:
    return Aliasing(later_columns(basis), generic_combination(basis))


def join_aliasing(parts: Sequence[Aliasing], skips_zeros: bool = False) -> Aliasing:
    """Of several predictors' coefficients, one after another."""
    columns, probes = [part.columns for part in parts], [part.probe for part in parts]
    return Aliasing(np.hstack(columns), np.hstack(probes), skips_zeros)


def later_columns(basis: Basis) -> Mask:
    """The columns that depend on those before them: the ones that R calls aliased.

    They are where the null vectors end, once no two of those end in the same place.
    """
    sizes = basis.sizes
    aliased: Mask = sizes == 0  # no other vector has a column of zeros
    ending_at: dict[int, Entries] = {}
    for columns, values in ((rows, own * sizes[rows]) for rows, own in basis.vanishing.others):
        while (last := int(columns.max())) in ending_at:
            mine, other = np.zeros((2, last + 1))
            mine[columns] = values
            other[ending_at[last][0]] = ending_at[last][1]
            other *= mine[last] / other[last]
            columns = np.flatnonzero(abs(mine - other) > 1e-8 * (abs(mine) + abs(other)))
            values = (mine - other)[columns]
        ending_at[last] = columns, values
    aliased[list(ending_at)] = True
    return aliased


def generic_combination(basis: Basis) -> Floats:
    """A null vector in which none cancels another, with terms of about 1 on a typical row."""
    null, typical = basis.vanishing, basis.sizes / np.sqrt(max(basis.matrix.n_rows, 1))
    terms = [abs(values) @ typical[rows] for rows, values in null.others]
    shares: Floats = generic_shares(len(null)) / np.append([EMPTY_SIZE] * len(null.units), terms)
    return null @ shares


def least_norm(betas: Floats, null: Any, weights: Floats) -> Floats:
    """Coefficients, along the last axis, moved along null vectors to the least weighted length."""
    rows = np.unique(null.indices)
    weighted = null[rows] * weights[rows, None]
    lengths = np.sqrt(weighted.power(2).sum(axis=0))
    weighted, flat = weighted * (1 / lengths), betas.reshape(-1, betas.shape[-1])
    # Least squares by the augmented system, which stays sparse and squares no condition number.
    blocks = [[1e-3 * sparse.eye_array(len(rows)), weighted], [weighted.T, None]]
    targets = np.hstack([flat[:, rows] * weights[rows], np.zeros((len(flat), len(lengths)))])
    shares = splu(sparse.block_array(blocks, format="csc")).solve(targets.T)[len(rows) :]
    return np.asarray(betas - (null @ (shares / lengths[:, None])).T.reshape(betas.shape))


def without_aliased(fit: Callable[[Problem], Estimate], problem: Problem, basis: Basis) -> Estimate:
    aliasing = find_aliasing(basis)
    return fit(problem.with_matrix(problem.matrix.select(~aliasing.columns))).with_aliased(aliasing)
