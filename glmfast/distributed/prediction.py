"""Predictions for a Dask frame, which stay lazy."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from glmfast.errors import DataError
from glmfast.kernel.threads import thread_pool


def predict_lazily(method: Callable[..., Any], frame: Any, offset: Any) -> Any:
    """`method` answers for each row of a pandas frame. It is sent to the workers."""
    if not hasattr(frame, "columns"):
        raise DataError("with Dask, a prediction takes a Dask DataFrame")
    if not isinstance(offset, str | Real | None):
        raise DataError("with a Dask frame, offset= must be the name of one of its columns")
    predict = partial(_predict, method, offset)
    return frame.map_partitions(predict, meta=predict(frame._meta))


def _predict(method: Callable[..., Any], offset: Any, partition: Any) -> Any:
    with thread_pool(1):  # the scheduler decides how many partitions run at once
        return method(partition, offset=offset)
