"""All the columns of a model matrix at once: their spread, and products with many vectors."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from glmfast.arrays import Array, Floats, Mask
from glmfast.design.blocks import Block, Dense, Factors, ModelMatrix, Sparse
from glmfast.design.products import kernel_design, multiplier
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool, thread_pool

_CONVERTED_VALUES = 2**22
_ROUNDING = 1e-12  # of a mean: a smaller spread about it is none


def column_moments(matrix: ModelMatrix, shares: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, under positive weights that sum to 1.

    Both are 0 for the intercept. A column with NaN or an overflowing square has no finite spread.
    """
    means, variances = moments = np.zeros((2, matrix.n_columns))
    origin = shares.argmax()
    with np.errstate(over="ignore", invalid="ignore"):
        for block in matrix.blocks:
            if isinstance(block, Factors):
                moments += _factor_moments(block, shares, matrix.n_columns)
                continue
            values, own = _table(block)
            if isinstance(block, Dense):
                moments[:, own] = compiled.dense_moments(values, shares, origin)
            else:
                arrays = map(np.ascontiguousarray, (values.data, values.indices, values.indptr))
                moments[:, own] = compiled.sparse_moments(*arrays, shares, values.shape[1])
        spreads = np.sqrt(np.maximum(variances, 0))
        spreads[spreads < _ROUNDING * abs(means)] = 0
    return means, spreads


def left_product(vectors: Floats, matrix: ModelMatrix) -> Floats:
    """`vectors @ X`, but 0 for the intercept."""
    result = np.zeros((len(vectors), matrix.n_columns))
    for block in matrix.blocks:
        if isinstance(block, Factors):
            cells, coding = block.cells().astype(np.intp, copy=False), block.coding
            for out, vector in zip(result, vectors, strict=True):
                terms = vector if block.values is None else vector * block.values
                sums = np.bincount(cells, terms, math.prod(coding.sizes))
                out += np.bincount(coding.columns, coding.weights * sums[coding.cells], len(out))
            continue
        values, own = _table(block)
        if isinstance(block, Sparse):
            result[:, own] = vectors @ values
        elif values.dtype == np.float64 and values.flags.forc and values.flags.aligned:
            result[:, own] = compiled.WideProduct()(vectors, values, current_pool())
        else:
            for rows, columns in _tiles(values):
                tile = values[rows, columns].astype(np.float64)
                product = compiled.WideProduct()(vectors[:, rows], tile, current_pool())
                result[:, own][:, columns] += product
    return result


def right_products(matrix: ModelMatrix, betas: Floats, offset: Array | None = None) -> Floats:
    """X beta + offset, in a row for each row of `betas`."""
    with thread_pool() as pool:
        product = multiplier(matrix, pool)
        products = [product(beta, offset) for beta in betas]
    return np.array(products) if len(products) > 1 else np.asarray(products[0][None])


def row_products(matrix: ModelMatrix, scales: Floats, centres: Floats) -> Floats:
    """S S' for the columns times `scales`. Dense columns first lose their `centres`."""
    result = np.zeros((matrix.n_rows, matrix.n_rows))
    if (scattered := _scattered(matrix)) is not None:
        scaled = scattered.multiply(scales).tocsr()
        result += (scaled @ scaled.T).toarray()
    for values, own in (_table(block) for block in matrix.blocks if isinstance(block, Dense)):
        step = max(_CONVERTED_VALUES // len(values), len(values))
        for first in range(0, values.shape[1], step):
            part = slice(first, first + step)
            turned = (values[:, part] - centres[own][part]).T
            transposed = ModelMatrix(len(turned), matrix.n_rows, False, (Dense(turned, 0),))
            design = kernel_design(transposed, for_fitting=False)
            result += compiled.ColumnSums(design, current_pool()).gram(scales[own][part] ** 2)[1]
    return result


def written_out(matrix: ModelMatrix) -> Floats:
    """X' as an array."""
    scattered = _scattered(matrix)
    shape = matrix.n_columns, matrix.n_rows
    result: Floats = np.zeros(shape) if scattered is None else scattered.T.toarray(order="C")
    result[: int(matrix.intercept)] = 1
    for values, own in (_table(block) for block in matrix.blocks if isinstance(block, Dense)):
        result[own] = values.T
    return result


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


def _table(block: Dense | Sparse) -> tuple[Any, slice]:
    """The values as a matrix, and the columns of X that they are."""
    values = block.values.reshape(-1, 1) if block.values.ndim == 1 else block.values
    return values, slice(block.start, block.start + values.shape[1])


def _scattered(matrix: ModelMatrix) -> Any:
    """A CSR array of all but the dense columns, or None if there are no others."""
    rest = tuple(block for block in matrix.blocks if not isinstance(block, Dense))
    return replace(matrix, intercept=False, blocks=rest).to_sparse() if rest else None


def _tiles(values: Array) -> Iterator[tuple[slice, slice]]:
    """Rows and columns that lie together in memory, and are few enough to convert."""
    by_row = abs(values.strides[0]) >= abs(values.strides[1])
    count, length = values.shape if by_row else values.shape[::-1]
    step = max(_CONVERTED_VALUES // length, 1)
    for first in range(0, count, step):
        part = slice(first, first + step)
        yield (part, slice(None)) if by_row else (slice(None), part)


def _factor_moments(block: Factors, shares: Floats, width: int) -> tuple[Array, Array]:
    """A variance is that within the cells plus that between them."""
    cells = block.cells().astype(np.intp, copy=False)
    coding, size = block.coding, math.prod(block.coding.sizes)
    masses = np.bincount(cells, shares, size)
    entries, within = coding.weights, np.zeros(len(coding.cells))
    if block.values is not None:
        centres = np.bincount(cells, shares * block.values, size) / np.where(masses, masses, 1)
        squares = np.bincount(cells, shares * (block.values - centres[cells]) ** 2, size)
        entries, within = entries * centres[coding.cells], entries**2 * squares[coding.cells]

    def by_column(terms: Array) -> Array:
        return np.bincount(coding.columns, terms, width)

    own = masses[coding.cells]
    means = by_column(own * entries)
    has_zeros = by_column(own > 0) < np.count_nonzero(masses)
    listed = by_column(within + own * (entries - means[coding.columns]) ** 2)
    return means, listed + has_zeros * (1 - by_column(own)) * means**2
