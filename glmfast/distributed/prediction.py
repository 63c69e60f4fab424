"""Predictions for a Dask frame, which stay lazy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from glmfast.errors import DataError
from glmfast.results.result import GlmResult


def predict_lazily(
    method: Callable[..., Any], result: GlmResult, frame: Any, offset: Any, **options: Any
) -> Any:
    """`method` is one of GlmResult's that answers for each row of a pandas frame."""
    if not hasattr(frame, "columns"):
        raise DataError("with Dask, a prediction takes a Dask DataFrame")
    if not isinstance(offset, str | Real | None):
        raise DataError("with a Dask frame, offset= must be the name of one of its columns")
    without_rows = GlmResult(result._model, result._estimate, result._figures)
    predict = partial(method, without_rows, offset=offset, **options)
    return frame.map_partitions(predict, meta=predict(frame._meta))
