"""The arguments `cov=` and `cluster=`."""

from typing import Any

import numpy as np
import pandas as pd

from glmfast.data import Column, Table, read_aligned
from glmfast.data.columnar import column_at, is_columnar_frame
from glmfast.errors import DataError
from glmfast.families import Family, JointFamily

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")
VECTOR_NAMES = ("cluster", "second cluster")


def covariance_kind(cov: Any, cluster: Any, family: Family) -> str | None:
    """None leaves the choice to the fit."""
    if cov is None:
        return None
    if not isinstance(cov, str) or cov not in KINDS:
        raise DataError(
            f"cov must be one of {', '.join(map(repr, KINDS))} or None, not {cov!r}; for clusters, "
            "pass cluster="
        )
    if cov in ("HC2", "HC3") and isinstance(family, JointFamily):
        raise DataError(
            f"{cov} corrects rows by their leverage; with the {family.name} family use HC0 or HC1"
        )
    if cov == "HC3" and cluster is not None:
        raise DataError("HC3 is for single rows; with clusters use HC0 or HC1, or HC2 for CR2")
    if cov == "HC2" and len(split_clusters(cluster)) > 1:
        raise DataError("HC2 corrects for one column of clusters; with two use HC0 or HC1")
    return None if cov == "model" and cluster is not None else cov


def split_clusters(cluster: Any) -> list[Any]:
    """One column name or vector for each clustering."""
    if cluster is None:
        return []
    parts = [cluster]
    if isinstance(cluster, pd.DataFrame) or is_columnar_frame(cluster):
        parts = [column_at(cluster, k) for k in range(cluster.shape[1])]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        parts = list(cluster.T)
    elif isinstance(cluster, list | tuple) and len(cluster) <= 3:
        is_several = all(isinstance(part, str) or np.ndim(part) == 1 for part in cluster)
        parts = list(cluster) if is_several else parts
    if not 1 <= len(parts) <= 2:
        raise DataError(f"cluster takes one or two columns, not {len(parts):,}")
    return parts


def cluster_names(cluster: Any) -> tuple[str, ...]:
    return tuple(
        part if isinstance(part, str) else str(getattr(part, "name", None) or default)
        for part, default in zip(split_clusters(cluster), VECTOR_NAMES, strict=False)
    )


def read_clusters(cluster: Any, table: Table, *, has_columns: bool) -> dict[str, Column]:
    columns = {}
    for role, part in zip(VECTOR_NAMES, split_clusters(cluster), strict=False):
        if not isinstance(part, str):
            columns[role] = read_aligned(part, role, table.n_rows, table.index)
        elif has_columns:
            columns[role] = table.column(part)
        else:
            raise DataError(
                f"cluster={part!r} names a column, but there is no frame; pass a vector"
            )
    return columns
