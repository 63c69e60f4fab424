"""Text and other labels to codes."""

from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Indices
from glmfast.data.factor import Factor, Source, code_type, level_label
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool


def encode_text(text: Any) -> Factor:
    """An Arrow chunked array or a polars Series of text as a factor with its levels sorted."""
    encoder = compiled.Encoder(text, current_pool())
    return _sorted_factor(encoder, encoder.labels, "text")


def encode_objects(values: Any, source: Source) -> Factor:
    """An array of objects as a factor with its levels sorted. 1 and "1" become the same level."""
    encoder = compiled.Encoder(np.ascontiguousarray(values, object), current_pool())
    labels = encoder.labels
    if set(map(type, labels)) <= {str} and len(set(labels)) == len(labels):
        return _sorted_factor(encoder, labels, source)
    codes, distinct = pd.factorize(np.fromiter(labels, object, len(labels)))
    numbers: dict[str, int] = {}
    merged = [numbers.setdefault(level_label(value), len(numbers)) for value in distinct.tolist()]
    return _sorted_factor(encoder, list(numbers), source, np.array([*merged, -1])[codes])


def _sorted_factor(
    encoder: Any, labels: list[str], source: Source, numbers: Indices | None = None
) -> Factor:
    """`numbers` says which of the distinct `labels` each of the encoder's is; -1 is missing."""
    order = sorted(range(len(labels)), key=labels.__getitem__)
    positions = np.empty(len(order) + 1, np.intp)
    positions[order], positions[-1] = np.arange(len(order)), -1
    positions = positions[:-1] if numbers is None else positions[numbers]
    codes = encoder.encode(positions, code_type(len(order)))
    return Factor(codes, tuple([labels[k] for k in order]), source)
