"""Predictions for a Dask frame, which stay lazy."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from glmfast.errors import DataError


def predict_lazily(method: Callable[..., Any], frame: Any, offset: Any) -> Any:
    """`method` answers for each row of a pandas frame. It is sent to the workers."""
    if not hasattr(frame, "columns"):
        raise DataError("with Dask, a prediction takes a Dask DataFrame")
    if not isinstance(offset, str | Real | None):
        raise DataError("with a Dask frame, offset= must be the name of one of its columns")
    predict = partial(method, offset=offset)
    return frame.map_partitions(predict, meta=predict(frame._meta))
