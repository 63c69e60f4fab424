"""Integers that float64 would round, such as long identifiers beside a missing value."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats

MOST_EXACT = 2**53


class LongIntegers(np.ndarray[Any, Any]):
    """Floats with NaN for arithmetic, which keep their `exact` values for use as labels.

    Only indexing passes those on.
    """

    exact: Array | None = None

    def __getitem__(self, rows: Any) -> Any:
        taken = super().__getitem__(rows)
        if self.exact is not None and isinstance(taken, LongIntegers):
            taken.exact = self.exact[rows]
        return taken

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain


def keeping_exact(numbers: Floats, exact: Callable[[], Array]) -> Floats:
    """`exact` gives the same rows unrounded, and anything where they are missing."""
    if not np.fmax.reduce(abs(numbers), axis=None, initial=0) >= MOST_EXACT:
        return numbers
    column = numbers.view(LongIntegers)
    column.exact = exact()
    return column
