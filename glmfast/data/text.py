"""Text and other labels to codes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmfast.arrays import Array
from glmfast.data.factor import Factor, Source, level_label, sorted_factor
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool

_KERNEL_FROM_ROWS = 20_000
_MOST_SEGMENTS = 64


def encode_labels(values: Any, source: Source) -> Factor:
    """An object array or a pandas text array as a factor with its levels sorted."""
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return encode_arrow(values.__arrow_array__())
    values = np.ascontiguousarray(values)
    if len(values) >= _KERNEL_FROM_ROWS and values.itemsize == 8:
        # Readers reuse one object for equal labels, so addresses usually tell them apart.
        factor = _encode_by_keys(values, values.take, source)
        if factor is not None:
            return factor
    return _encode_objects(values, source)


def _encode_objects(values: Array, source: Source) -> Factor:
    codes, distinct = pd.factorize(values)
    labels = distinct.tolist()
    if not set(map(type, labels)) <= {str}:  # 1 and "1" become the same level
        merged, distinct = pd.factorize(np.array([level_label(v) for v in labels], dtype=object))
        codes, labels = np.append(merged, -1).take(codes), distinct.tolist()
    return sorted_factor(codes, labels, source)


def encode_polars(text: Any) -> Factor:
    """A polars Series of text as a factor with its levels sorted."""
    if len(text) < _KERNEL_FROM_ROWS:
        return _encode_objects(text.to_numpy(), "text")
    # polars does not lend its text, and a sample usually has every label.
    pl, labels = sys.modules["polars"], text.gather_every(97).drop_nulls().unique()
    coded = text.cast(pl.Enum(labels), strict=False)
    if coded.null_count() > text.null_count():
        labels = pl.concat([labels, text.filter(coded.is_null()).drop_nulls().unique()])
        coded = text.cast(pl.Enum(labels))
    codes = coded.to_physical().cast(pl.Int32).fill_null(-1)
    return sorted_factor(codes.to_numpy(), labels.to_list(), "text")


def encode_arrow(text: Any) -> Factor:
    """An Arrow chunked array of text as a factor with its levels sorted."""
    kind = str(text.type)
    if len(text) >= _KERNEL_FROM_ROWS and kind in ("string", "large_string"):
        chunks = [chunk for chunk in text.chunks if len(chunk)]
        arrays = [(_buffers(c, kind == "large_string"), c.offset, len(c)) for c in chunks]

        def take(rows: list[int]) -> Array:
            return np.array([text[row].as_py() for row in rows], dtype=object)

        factor = _encode_in_kernel(arrays, take, "text") if len(arrays) <= _MOST_SEGMENTS else None
        if factor is not None:
            return factor
    if not len(text):  # older versions of Arrow cannot combine no chunks
        return sorted_factor(np.zeros(0, np.int8), [], "text")
    # Arrow's own 32-bit codes: pandas would widen them and wrap the values again.
    encoded = text.dictionary_encode()
    encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return sorted_factor(codes.to_numpy(), encoded.dictionary.to_pylist(), "text")


def _buffers(chunk: Any, wide: bool) -> tuple[Any, ...]:
    validity, offsets, data = chunk.buffers()
    text = (data.address, data.size) if data else (0, 0)
    return *text, offsets.address, wide, validity.address if chunk.null_count else 0


def _encode_by_keys(keys: Array, take: Callable[[Any], Array], source: Source) -> Factor | None:
    """Rows with the same 8 bytes in `keys` have the same label."""
    buffers = (keys.ctypes.data, keys.nbytes, 0, False, 0)
    return _encode_in_kernel([(buffers, 0, len(keys))], take, source)


def _encode_in_kernel(
    arrays: list[tuple[tuple[Any, ...], int, int]], take: Callable[[Any], Array], source: Source
) -> Factor | None:
    """`arrays` has each part's buffers, first item and length. None if labels are too many."""
    pool = current_pool()
    size = -(-sum(length for _, _, length in arrays) // min(pool.n_threads, 6))
    segments = [
        (*buffers, first + done, min(size, length - done))
        for buffers, first, length in arrays
        for done in range(0, length, size)
    ]
    encoder = compiled.Encoder(segments, pool)
    rows = encoder.first_rows()
    if rows is None:
        return None
    distinct = _encode_objects(take(rows), source)
    if distinct.codes.itemsize > 2:
        return None
    codes = encoder.codes(distinct.codes, distinct.codes.itemsize == 1)
    return Factor(codes, distinct.levels, source)
