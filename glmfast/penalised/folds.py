"""The `cv` argument, as pairs of training and held-out rows."""

from numbers import Integral
from typing import Any

import numpy as np

from glmfast.arrays import Indices
from glmfast.data import as_factor, read_aligned
from glmfast.errors import DataError
from glmfast.families import Family
from glmfast.inputs.model import Rows

type Split = tuple[Indices, Indices]


def read_splits(cv: Any, rows: Rows, family: Family, rng: Any) -> list[Split]:
    """Labels and splitters go by the user's rows, the dropped ones included."""
    if hasattr(cv, "get_n_splits"):
        splits = _ask_splitter(cv, rows)
    else:
        labels = _deal(cv, rows, family, rng) if isinstance(cv, Integral) else _read(cv, rows)
        splits = [
            (np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)
        ]
    if len(splits) < 2 or not all(len(part) for split in splits for part in split):
        raise DataError("cv needs at least two folds, each with rows to fit and rows to hold out")
    return splits


def _deal(count: Any, rows: Rows, family: Family, rng: Any) -> Indices:
    """At random, but with each class spread evenly."""
    n_rows = len(rows.y)
    if not 2 <= count <= n_rows:
        raise DataError(f"cv must be from 2 to the number of rows, {n_rows:,}, not {count!r}")
    try:
        order = np.random.default_rng(rng).permutation(n_rows)
    except TypeError, ValueError:
        raise DataError(f"rng must be a seed or a NumPy Generator, not {rng!r}") from None
    if family.rows in ("binomial", "multinomial"):
        order = order[np.argsort(rows.y[order], kind="stable")]
    labels = np.empty(n_rows, np.intp)
    labels[order] = np.arange(n_rows) % count
    return labels


def _read(cv: Any, rows: Rows) -> Indices:
    table, used = rows.table.origin()
    if isinstance(cv, str):
        if not table.names:
            raise DataError(f"cv={cv!r} names a column, but there is no frame; pass a vector")
        column = table.column(cv)
    elif hasattr(cv, "__len__"):
        column = read_aligned(cv, "cv", table.n_rows, table.index)
    else:
        raise DataError(
            f"cv must be a number of folds, a label for each row or a splitter, not {cv!r}"
        )
    labels: Indices = as_factor(column).codes[used]
    if (labels < 0).any():
        raise DataError(f"cv has no label in {rows.table.describe_rows(labels < 0)}")
    return labels


def _ask_splitter(splitter: Any, rows: Rows) -> list[Split]:
    table, used = rows.table.origin()
    position = np.full(table.n_rows, -1)
    position[used] = np.arange(len(used))
    try:
        pairs = [
            (position[train], position[test])
            for train, test in splitter.split(np.zeros((table.n_rows, 1)), rows.y[position])
        ]
    except (ValueError, IndexError) as error:
        raise DataError(
            f"cv cannot split the rows ({error}); for groups, pass a fold label for each row"
        ) from None
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]
