"""The separating directions of a model with a count part and a zero part."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from glmfast.arrays import Floats
from glmfast.design.blocks import ModelMatrix, Sparse
from glmfast.fitting.aliasing import generic_combination, later_columns
from glmfast.fitting.estimate import Limit
from glmfast.fitting.rank import find_basis, unexplained_share
from glmfast.fitting.recession import Recession
from glmfast.fitting.separation import separate


def find_recession(forms: ModelMatrix, sides: Floats, pool: Any) -> Recession | None:
    """Of the directions that take these forms to their sides, and leave those with none in place.

    The forms need not determine every coefficient.
    """
    basis = find_basis(forms, pool)
    kept = ~later_columns(basis)
    if not sides.any():
        return Recession.of_columns(np.zeros(0)).with_vector(generic_combination(basis), np.nan)
    found = separate(forms.select(kept), sides, sides != 0, sides, pool)
    if not (found and found.limit.recession and found.rows.sum() == np.count_nonzero(sides)):
        return None
    recession = found.limit.recession.moved(np.flatnonzero(kept))
    return recession if kept.all() else recession.with_vector(generic_combination(basis), np.nan)


def with_recessions(limit: Limit, recession: Recession | None, alone: Recession | None) -> Limit:
    """The coefficients' own limits follow from them."""
    if not recession:
        return limit
    n = len(limit.values)
    coefficients = ModelMatrix(n, n, False, (Sparse(sparse.eye_array(n, format="csr"), 0),))
    ends = (alone or recession).find_ends(coefficients, limit.noise)
    values = np.where(limit.values == 0, 0, np.where(ends == 0, np.nan, ends))
    return replace(limit, values=values, recession=recession, alone=alone)


def without_part(limit: Limit, span: slice, matrix: ModelMatrix, side: float, pool: Any) -> Limit:
    """A part at one limit in every row drops out of the model, so new rows are there too."""
    if matrix.intercept:
        level = np.eye(1, matrix.n_columns)[0]
    else:
        basis, ones = find_basis(matrix, pool), np.ones(matrix.n_rows)
        if unexplained_share(basis, ones, pool) > 1e-10:
            return limit
        level = basis.coefficients(ones)
    positions, vector = np.arange(len(limit.values)), np.zeros(len(limit.values))
    positions[span], vector[span] = -1, level
    recession, alone = (
        known and known.moved(positions).with_vector(vector, side)
        for known in (limit.recession, limit.alone)
    )
    direction = np.where(positions < 0, side * vector, limit.direction)
    return replace(limit, direction=direction, recession=recession, alone=alone)
