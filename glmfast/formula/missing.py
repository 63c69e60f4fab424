"""Tell missing values, which drop a row, from infinite and undefined ones, which are errors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import compress

import numpy as np

from glmfast.arrays import Array, Mask
from glmfast.data.factor import Column, Factor, level_label, missing_rows
from glmfast.data.table import Table
from glmfast.errors import DataError
from glmfast.formula.scope import Scope, label
from glmfast.formula.syntax import Name, Node, names_in
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool

_NO_EXPOSURE = (
    "a row with an exposure of 0 can have no events and says nothing about the rate, so leave "
    "these rows out, or give them a weight of 0"
)


def is_finite(values: Array) -> bool:
    return not _have_gaps([values.ravel("K")])[0]


def _have_gaps(columns: list[Column]) -> list[bool]:
    """Whether each has a row without a level or a finite number."""
    vectors = [
        column.codes if isinstance(column, Factor) else _numbers_to_search(column)
        for column in columns
    ]
    found: list[bool] = compiled.find_gaps(vectors, current_pool())
    return found


def _numbers_to_search(column: Array) -> Array | None:
    if column.dtype.kind != "f":
        return None
    return column if column.ndim == 1 else abs(column).max(axis=1)


def find_missing(
    scope: Scope, variables: Sequence[tuple[Node, Column]], extras: Mapping[str, Column]
) -> dict[str, Mask]:
    """The missing rows of each variable and extra vector that has any.

    An infinite value in the data is an error. So is a result such as log(0), unless its row is
    missing elsewhere.
    """
    missing, undefined = {}, []
    gaps = _have_gaps([*extras.values(), *[column for _, column in variables]])
    if True not in gaps:
        return {}
    for name, column in compress(extras.items(), gaps):
        if name == "offset" and (rows := np.asarray(column == -np.inf)).any():
            raise DataError(
                f"'offset' is infinite in {scope.table.describe_rows(rows)}; {_NO_EXPOSURE}"
            )
        missing[name] = _missing_in_data(column, name, scope.table)
    for node, column in compress(variables, gaps[len(extras) :]):
        if isinstance(node, Name):
            missing[node.name] = _missing_in_data(column, node.name, scope.table)
            continue
        if isinstance(column, Factor):
            unusable = missing_rows(column)
        else:
            unusable = ~np.isfinite(column if column.ndim == 1 else abs(column).max(axis=1))
        inputs = _inputs(scope, node).items()
        explained = [_missing_in_data(c, name, scope.table, unusable) for name, c in inputs]
        if scope.out_of_range is not None:
            explained.append(scope.out_of_range)
        rows = unusable & any_of(explained) if explained else np.zeros_like(unusable)
        if rows.any():
            missing[label(node)] = rows
        undefined.append((node, column, unusable))
    for node, column, rows in undefined:
        rows = rows & ~any_of(missing.values()) if missing else rows
        if rows.any():
            is_exposure = node in scope.offsets and np.all(column[rows] == -np.inf)
            raise _undefined(scope, node, rows, bool(is_exposure))
    return missing


def without_zero_exposure(offset: Array) -> Array:
    """In prediction an offset may be log(0). This has 0 there, so that the rest can be checked."""
    is_zero = offset == -np.inf
    return np.where(is_zero, 0, offset) if np.count_nonzero(is_zero) else offset


def any_of(masks: Iterable[Mask]) -> Mask:
    """The union of one or more masks."""
    return reduce(np.logical_or, masks)


def refuse_overflow(values: Array, name: str) -> None:
    """Raise if products or powers of finite numbers have left the range of float64."""
    if not is_finite(values):
        raise DataError(f"{name} overflows float64; rescale its columns")


def refuse_infinite(is_infinite: Mask, name: str, table: Table) -> None:
    if is_infinite.any():
        raise DataError(
            f"{name} is infinite in {table.describe_rows(is_infinite)}; "
            "remove these rows, or set them to NaN to have them dropped"
        )


def _missing_in_data(column: Column, name: str, table: Table, among: Mask | None = None) -> Mask:
    if isinstance(column, Factor):
        return missing_rows(column)
    by_row = column.reshape(len(column), -1)
    is_infinite = np.asarray(np.isinf(by_row).any(axis=1))
    refuse_infinite(is_infinite if among is None else is_infinite & among, repr(name), table)
    return np.asarray(np.isnan(by_row).any(axis=1))


def _inputs(scope: Scope, node: Node) -> dict[str, Column]:
    """The columns that an expression reads. Its other names are options or constants."""
    known = set(map(str, scope.table.names))
    return {n.name: scope.table.column(n.name) for n in names_in(node) if n.name in known}


def _undefined(scope: Scope, node: Node, rows: Mask, is_exposure: bool) -> DataError:
    row = int(rows.argmax())
    inputs = " and ".join(
        f"{name} is {level_label(column[row])}"
        for name, column in _inputs(scope, node).items()
        if not isinstance(column, Factor)
    )
    advice = "remove these rows or change the expression"
    advice += " (log needs positive values)" if "log" in node.text else ""
    return DataError(
        f"{node.text} is infinite or undefined in {scope.table.describe_rows(rows)}"
        f"{inputs and ', where '}{inputs}; {_NO_EXPOSURE if is_exposure else advice}"
    )
