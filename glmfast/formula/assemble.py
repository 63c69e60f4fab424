"""Fill a layout with rows, as blocks that copy no plain column and expand no factor."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from glmfast.arrays import Array, Floats
from glmfast.design.blocks import Block, Dense, Factors, ModelMatrix
from glmfast.formula.bases import Basis, expand
from glmfast.formula.layout import Layout
from glmfast.formula.missing import is_finite, refuse_overflow, without_zero_exposure


def assemble(
    layout: Layout, n_rows: int, columns: list[Array], bases: dict[int, Basis]
) -> ModelMatrix:
    """`columns` has each variable's numbers or codes, and `bases` those still to be expanded."""
    for k, basis in bases.items():
        with np.errstate(all="ignore"):
            columns[k] = expand(basis, columns[k])
        refuse_overflow(columns[k], layout.variables[k].label)
    blocks: list[Block] = []
    for recipe in layout.recipes:
        values = columns[recipe.numbers[0]] if recipe.numbers else None
        if len(recipe.numbers) > 1:
            with np.errstate(all="ignore"):
                values = reduce(_multiply, [columns[k] for k in recipe.numbers])
            refuse_overflow(values, recipe.term.label)
        if values is not None and not recipe.factors:
            blocks.append(Dense(values, recipe.term.start))
            continue
        codes = tuple([columns[k] for k in recipe.factors])
        if values is None or values.ndim == 1:
            blocks.append(Factors(codes, recipe.codings[0], values))
        else:
            blocks += [Factors(codes, c, values[:, j]) for j, c in enumerate(recipe.codings)]
    return ModelMatrix(n_rows, layout.n_columns, layout.intercept, tuple(blocks))


def total_offset(offsets: Sequence[Array]) -> Floats | None:
    """The sum of a part's offsets, if it has any."""
    if len(offsets) < 2:
        return offsets[0] if offsets else None
    with np.errstate(all="ignore"):
        total: Floats = reduce(np.add, offsets)
        if not is_finite(total):
            sum_of_others = reduce(np.add, map(without_zero_exposure, offsets))
            refuse_overflow(sum_of_others, "the sum of the offsets")
    return total


def _multiply(fast: Array, slow: Array) -> Array:
    """Every column of one times every column of the other, the first varying fastest."""
    if fast.ndim == slow.ndim == 1:
        return np.asarray(np.multiply(fast, slow, dtype=np.float64))
    a, b = np.atleast_2d(fast.T), np.atleast_2d(slow.T)
    product: Array = np.multiply(a[None, :], b[:, None], dtype=np.float64)
    return product.reshape(len(a) * len(b), len(fast)).T
