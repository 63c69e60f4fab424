"""Text and other labels to codes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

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
    if not set(map(type, labels)) <= {str}:
        codes, distinct = pd.factorize(np.fromiter(labels, object, len(labels)))
        spelled = [*map(level_label, distinct.tolist()), None]
        labels = [spelled[code] for code in codes.tolist()]
    return _sorted_factor(encoder, labels, source)


def _sorted_factor(encoder: Any, labels: list[Any], source: Source) -> Factor:
    """`labels` spells each of the encoder's, with None for a missing value."""
    levels = sorted(set(labels) - {None})
    positions = {level: code for code, level in enumerate(levels)}
    codes = encoder.encode([positions.get(label, -1) for label in labels], code_type(len(levels)))
    return Factor(codes, tuple(levels), source)
