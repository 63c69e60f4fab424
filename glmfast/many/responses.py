"""`glm_many(X, Y)`: one design, and a fit for each column of Y."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Array, Indices, require_size
from glmfast.data import align, as_table, read_vector
from glmfast.data.frames import is_frame
from glmfast.data.lazy import is_dask
from glmfast.errors import DataError, collect_warnings
from glmfast.families import Family
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.matrix import real_array
from glmfast.inputs.training import read_training
from glmfast.many.plan import VECTORS, Fitter, Plan
from glmfast.results.record import FitRecord

_MOST_MADE_DENSE = 2_000_000_000


def plan_responses(
    arguments: Arguments, reduced: Any, family: Family, fitter: Fitter
) -> list[Plan]:
    """The plan of the model, and of the reduced one if there is one."""
    if isinstance(reduced, str):
        raise DataError("with X and Y, reduced= is a smaller X; X[:, :0] leaves the intercept")
    if any(map(is_dask, (arguments.first, arguments.second, reduced))):
        raise DataError("glm_many needs its rows in memory; call .compute() on the Dask collection")
    x, given = arguments.first, arguments.second
    x = deepcopy(dict(x) if isinstance(x, Mapping) and is_frame(x) else x)  # `fits[key]` reads it
    index = next((labels for labels in map(_index, (x, given)) if labels is not None), None)
    y = _read_columns(given, "Y", index)
    keys = _names(given) if is_frame(given) else pd.RangeIndex(y.shape[1])
    if not keys.is_unique:
        raise DataError(f"Y has several columns named {keys[keys.duplicated()][0]!r}")
    table = as_table(x) if is_frame(x) else None
    vectors: dict[str, Any] = {}
    for name in VECTORS:
        value = getattr(arguments, name)
        if name != "freq_weights" and _is_matrix(value):
            if is_frame(value) and is_frame(given):
                if Counter(_names(value)) != Counter(keys):
                    raise DataError(f"a frame of {name} must have the columns of Y")
                value = _read_columns(value, name, index)[:, _names(value).get_indexer(keys)]
            else:
                value = _read_columns(value, name, index)
            value = value.astype(np.float64, copy=False)
            if value.shape != y.shape:
                raise DataError(f"a matrix of {name} must have Y's shape, {y.shape}")
        elif value is not None:
            value = read_vector(value, name, table, len(y), index).copy()
        vectors[name] = value
    arguments = replace(arguments, first=x, second=y, **vectors)
    full, used = _plan(arguments, keys, index, family, fitter)
    if reduced is None:
        return [full]
    if index is not None and (labels := _index(reduced)) is not None:
        rows = align(labels, index, "reduced")
        if rows is not None:
            reduced = (pd.DataFrame(reduced, labels) if is_frame(reduced) else reduced).iloc[rows]
    arguments = replace(arguments, first=reduced)
    if len(used) < len(y):  # it is fitted to the same rows
        counts = np.zeros(len(y))
        counts[used] = 1 if vectors["freq_weights"] is None else vectors["freq_weights"][used]
        arguments = replace(arguments, freq_weights=counts)
    with collect_warnings():
        smaller, its_rows = _plan(arguments, keys, index, family, fitter)
    if len(its_rows) != len(used):
        raise DataError("reduced= has missing values in rows where X has none")
    return [full, smaller]


def _index(value: Any) -> pd.Index | None:
    """A dict has that of its first Series."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.index
    return as_table(value).index if is_frame(value) else None


def _is_matrix(value: Any) -> bool:
    if isinstance(value, list | tuple):  # its rows may differ in length
        return len(value) > 0 and np.ndim(value[0]) == 1
    return is_frame(value) or np.ndim(value) == 2


def _names(frame: Any) -> pd.Index:
    return frame.columns if isinstance(frame, pd.DataFrame) else pd.Index(as_table(frame).names)


def _read_columns(values: Any, name: str, index: pd.Index | None) -> Array:
    """A copy, in the order of the index."""
    rows = None
    try:
        if isinstance(values, pd.DataFrame):
            rows = None if index is None else align(values.index, index, name)
            for label, dtype in values.dtypes.items():
                if dtype.kind in "mM":
                    raise DataError(f"{name} must hold numbers, but {label!r} holds times")
            is_real = all(dtype.kind in "fiub" for dtype in values.dtypes)
            values = values.to_numpy(np.float64 if is_real else object, na_value=np.nan)
        elif is_frame(values):
            table = as_table(values)
            if index is not None and table.index is not None:
                rows = align(table.index, index, name)
            size, names = table.n_rows, table.names
            columns = [read_vector(table.column(n), str(n), table, size, None) for n in names]
            values = np.column_stack(columns)
        elif hasattr(values, "toarray"):
            what, way_out = f"{name} as a dense matrix", "fit some of its columns at a time"
            require_size(math.prod(values.shape), what, way_out, _MOST_MADE_DENSE)
            values = values.toarray()
        array = np.array(real_array(values, name))
    except DataError:
        raise
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers ({error})") from None
    if array.ndim != 2 or not array.size:
        raise DataError(f"{name} must be a matrix of numbers with a column for each fit")
    return array if rows is None else array[rows]


def _plan(
    arguments: Arguments,
    keys: pd.Index,
    index: pd.Index | None,
    family: Family,
    fitter: Fitter,
) -> tuple[Plan, Indices]:
    """Also the rows used, but for those that a fit's own column leaves out."""
    y = arguments.second
    vectors = {name: getattr(arguments, name) for name in VECTORS}
    own = {name: value for name, value in vectors.items() if np.ndim(value) == 2}
    # Row numbers stand in for the response, and so show which rows are kept.
    without: dict[str, Any] = dict.fromkeys(own)
    shared = replace(arguments, second=np.arange(len(y)), **without)
    model, rows = read_training(shared, family, scan=True)
    used, (predictor,) = rows.y.astype(np.intp), rows.predictors
    kept = {n: v if len(used) == len(y) else v[used] for n, v in (own | {"y": y}).items()}
    weights, trials = rows.total_weights, kept.get("weights", rows.trials)
    complete = np.ones(len(keys), np.bool_)
    for name in own:
        complete &= np.isfinite(kept[name]).all(axis=0)
    if "weights" in own:
        complete &= (kept["weights"] > 0).all(axis=0)
        weights = trials if weights is None else kept["weights"] * weights[:, None]

    def fit_as(k: int, family: Family) -> FitRecord:
        columns: dict[str, Any] = {name: value[:, k].copy() for name, value in own.items()}
        response = y[:, k].copy()  # in a wide Y, every pass would read a cache line for each row
        labelled = response if index is None else pd.Series(response, index, name=keys[k])
        return fitter(replace(arguments, second=labelled, **columns), family)

    def identity(k: int) -> Hashable:
        """With an intercept, a response of zeros has one limit whatever the offset."""
        is_shared = not own or (predictor.matrix.intercept and family.link == "log")
        return "zeros" if is_shared and complete[k] and not y[:, k].any() else None

    return Plan(
        keys,
        model,
        predictor,
        (kept["y"], weights, trials, kept.get("offset", predictor.offset)),
        trials,
        np.zeros(len(keys), np.intp),
        complete * np.intp(len(used)),
        np.full(len(keys), len(used) if rows.frequencies is None else rows.frequencies.sum()),
        fit_as,
        identity,
    ), used
