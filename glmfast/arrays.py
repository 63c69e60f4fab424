"""Names for the array types used in annotations, a limit on their size, and slices."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glmfast.errors import DataError

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type FloatSeries = pd.Series[float]  # only the stubs can subscript it, and an alias is lazy

MOST_VALUES = 250_000_000


def require_size(n_values: float, what: str, way_out: str, most: int = MOST_VALUES) -> None:
    """Refuse an answer that would take gigabytes, before any of it is allocated."""
    if n_values > most:
        raise DataError(
            f"{what} needs {n_values:,.0f} numbers, and the limit is {most:,}; {way_out}"
        )


def spans(lengths: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after another."""
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]
