"""Names for the array types used in annotations, and slices of an array."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type FloatSeries = pd.Series[float]  # only the stubs can subscript it, and an alias is lazy


def spans(lengths: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after another."""
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]
