"""X, y and the other vectors as scikit-learn passes them."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import assert_all_finite, column_or_1d

from glmfast.arrays import Array, Floats
from glmfast.data import Column, Table, as_table, read_aligned, read_vector
from glmfast.data.columns import unmasked
from glmfast.errors import FormulaError


def as_formula(terms: str | None, X: Any, y: Any, intercept: bool) -> tuple[Any, Any]:
    """The whole formula and its data, or without terms X and y as they are."""
    if terms is None:
        return X, y
    if not isinstance(terms, str) or "~" in terms.lstrip()[1:]:
        raise FormulaError(f"formula must be a right-hand side alone, not {terms!r}")
    table, terms = _WithResponse(as_table(X), y, terms), terms.lstrip().removeprefix("~")
    return f"{table.response_name} ~ {terms}{'' if intercept else ' - 1'}", table


def read_target(y: Any) -> Array:
    """A vector without NaN or infinity."""
    values = y.to_numpy() if type(y) is pd.Series and isinstance(y.dtype, np.dtype) else y
    if not (is_plain(values, ndim=1) and np.isfinite(values).all()):
        values = column_or_1d(with_gaps(y), warn=True)
        assert_all_finite(values, input_name="y")
    return np.asarray(values)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    return read_vector(sample_weight, "sample_weight", None, n_rows, None)


def is_plain(values: Any, ndim: int = 2) -> bool:
    """Whether it is an array of numbers that scikit-learn's slow checks would leave as it is."""
    is_array = type(values) is np.ndarray and values.ndim == ndim
    return is_array and values.dtype.kind in "fiub" and values.size > 0


def with_gaps(values: Any) -> Any:
    """scikit-learn's checks would read what a mask hides."""
    return unmasked(values) if isinstance(values, np.ma.MaskedArray) else values


def by_position(vector: Any) -> Any:
    """scikit-learn never matches rows by their index."""
    return vector.to_numpy() if isinstance(vector, pd.Series | pd.DataFrame) else vector


class _WithResponse(Table):
    """X with y as one more column, by a name that no term can reach."""

    def __init__(self, features: Table, y: Any, terms: str) -> None:
        super().__init__(features.n_rows, features.index)
        self._features = features
        self.response_name = "y"
        while self.response_name in (*features.names, *re.findall(r"\w+", terms)):
            self.response_name += "_"
        self._columns[self.response_name] = read_aligned(y, "y", self.n_rows, None)

    @property
    def names(self) -> tuple[Hashable, ...]:
        return (*self._features.names, self.response_name)

    def _read(self, name: Hashable) -> Column:
        return self._features.column(name)
