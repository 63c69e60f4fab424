"""What a path needs of all the columns at once: their spread, and X'V for many vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Mask
from glmfast.design.blocks import Block, Dense, ModelMatrix, Sparse
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool

_CACHED_VALUES = 2**16
_CONVERTED_VALUES = 2**22
_ROUNDING = 1e-12  # of a mean: a smaller spread about it is none


@dataclass(frozen=True, slots=True)
class Columns:
    """A model matrix as dense tables, each with its first column, and a CSR array of the rest."""

    width: int
    dense: tuple[tuple[Array, int], ...]
    sparse: Any

    @staticmethod
    def of(matrix: ModelMatrix) -> Columns:
        """The intercept is left out, as if it were zero."""
        dense = tuple(
            (block.values.reshape(matrix.n_rows, -1), block.start)
            for block in matrix.blocks
            if isinstance(block, Dense)
        )
        rest = tuple(block for block in matrix.blocks if not isinstance(block, Dense))
        sparse = replace(matrix, intercept=False, blocks=rest).to_sparse() if rest else None
        return Columns(matrix.n_columns, dense, sparse)

    def moments(self, shares: Floats) -> tuple[Floats, Floats]:
        """Each column's mean and standard deviation, under weights that sum to 1."""
        means, variances = np.zeros(self.width), np.zeros(self.width)
        if self.sparse is not None:
            means, variances = _sparse_moments(self.sparse, shares)
        for values, start in self.dense:
            origin = values[shares.argmax()].astype(np.float64)
            first, second = np.zeros_like(origin), np.zeros_like(origin)
            for rows, columns in _tiles(values, _CACHED_VALUES):
                tile = values[rows, columns] - origin[columns]
                first[columns] += np.einsum("i,ij->j", shares[rows], tile)
                second[columns] += np.einsum("i,ij->j", shares[rows], np.square(tile, out=tile))
            own = slice(start, start + len(origin))
            means[own], variances[own] = origin + first, second - first**2
        spreads = np.sqrt(variances.clip(0))
        return means, np.where(spreads <= _ROUNDING * abs(means), 0.0, spreads)

    def products(self, vectors: Floats) -> Floats:
        """`vectors @ X`."""
        result: Floats = (
            np.zeros((len(vectors), self.width)) if self.sparse is None else vectors @ self.sparse
        )
        for values, start in self.dense:
            own = result[:, start : start + values.shape[1]]
            in_place = values.dtype == np.float64 and values.flags.forc and values.flags.aligned
            for rows, columns in _tiles(values, values.size if in_place else _CONVERTED_VALUES):
                tile = values if in_place else values[rows, columns].astype(np.float64)
                own[:, columns] += compiled.WideProduct()(vectors[:, rows], tile, current_pool())
        return result

    def row_products(self, scales: Floats, centres: Floats) -> Floats:
        """S S' for the columns times `scales`. Dense columns first lose their `centres`."""
        result: Any = 0.0
        if self.sparse is not None:
            scaled = self.sparse.multiply(scales).tocsr()
            result = (scaled @ scaled.T).toarray()
        for values, start in self.dense:
            step = max(_CONVERTED_VALUES // len(values), 256)
            for first in range(0, values.shape[1], step):
                part = values[:, first : first + step]
                own = slice(start + first, start + first + part.shape[1])
                scaled = (part - centres[own]) * scales[own]
                result += scaled @ scaled.T
        return np.asarray(result)


def gather(matrix: ModelMatrix, kept: Mask) -> ModelMatrix:
    """Like `matrix.select`, but with scattered dense columns copied side by side."""
    if kept.all():
        return matrix
    positions = np.where(kept, np.cumsum(kept) - 1, -1)
    blocks: list[Block] = []
    for block in matrix.blocks:
        moved: list[Block] = []
        if not (isinstance(block, Dense) and block.values.ndim == 2):
            moved = block.move(positions)
        elif len(own := np.flatnonzero(kept[block.start : block.start + block.values.shape[1]])):
            if 2 * len(own) > block.values.shape[1]:
                moved = block.move(positions)
            else:
                values = block.values  # each way of indexing is the faster for its order
                values = values.take(own, axis=1) if values.flags.c_contiguous else values[:, own]
                moved = [Dense(values, int(positions[block.start + own[0]]))]
        blocks += [
            Sparse(part.values.sorted_indices(), part.start) if isinstance(part, Sparse) else part
            for part in moved
        ]
    return ModelMatrix(
        matrix.n_rows, int(kept.sum()), matrix.intercept and bool(kept[0]), (*blocks,)
    )


def _tiles(values: Array, size: int) -> Iterator[tuple[slice, slice]]:
    """Rows and columns of about `size` values that lie together in memory."""
    by_row = abs(values.strides[0]) >= abs(values.strides[1])
    count, length = values.shape if by_row else values.shape[::-1]
    step = max(size // length, 1)
    for first in range(0, count, step):
        part = slice(first, first + step)
        yield (part, slice(None)) if by_row else (slice(None), part)


def _sparse_moments(rows: Any, shares: Floats) -> tuple[Floats, Floats]:
    n_rows, width = rows.shape
    columns, weights = rows.indices, np.repeat(shares, np.diff(rows.indptr))
    means: Any = np.bincount(columns, weights * rows.data, width).astype(np.float64)
    stored = np.bincount(columns, weights * (rows.data - means[columns]) ** 2, width)
    has_zeros = np.bincount(columns, minlength=width) < n_rows
    return means, stored + has_zeros * (1 - np.bincount(columns, weights, width)) * means**2
