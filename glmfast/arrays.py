"""Names for the array types used in annotations, and slices of an array."""

import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def spans(lengths: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after another."""
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]
