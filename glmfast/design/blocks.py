"""A model matrix as blocks, none of which expands a factor or copies a column."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import sparse

from glmfast.arrays import Array, Floats, Indices, Mask

type Entries = tuple[Indices, Indices, Floats]  # rows, columns and values


@dataclass(frozen=True, slots=True)
class Dense:
    """Columns `start`, `start + 1`, ... held in a vector or matrix of any real dtype and order."""

    values: Array
    start: int

    def take(self, rows: Indices | Mask | slice) -> Dense:
        return Dense(self.values[rows], self.start)

    def entries(self) -> Entries:
        values = self.values[:, None] if self.values.ndim == 1 else self.values
        rows, columns = np.nonzero(values)
        return rows, columns + self.start, values[rows, columns]

    def move(self, positions: Indices) -> list[Block]:
        if self.values.ndim == 1:
            target = positions[self.start]
            return [Dense(self.values, int(target))] if target >= 0 else []
        targets = positions[self.start : self.start + self.values.shape[1]]
        edges = np.flatnonzero(np.diff(targets >= 0, prepend=False, append=False)).reshape(-1, 2)
        return [Dense(self.values[:, first:end], int(targets[first])) for first, end in edges]


@dataclass(frozen=True, slots=True)
class Coding:
    """What each cell of one or more crossed factors puts in the model matrix.

    Cells are numbered with the first factor varying fastest. A row in cell `cells[k]` has
    `weights[k]` in column `columns[k]`. A cell that is not listed, such as a reference level,
    adds nothing; under sum, Helmert or polynomial contrasts a cell is listed several times.
    """

    sizes: tuple[int, ...]
    cells: Indices
    columns: Indices
    weights: Floats

    def table(self, n_columns: int) -> Any:
        """The row of the model matrix that each cell gives, as a CSR array."""
        shape = int(np.prod(self.sizes)), n_columns
        return sparse.csr_array((self.weights, (self.cells, self.columns)), shape=shape)


@dataclass(frozen=True, slots=True)
class Factors:
    """Columns given by crossed factors, each row optionally times a number.

    `codes[f]` holds signed integers from 0 to `coding.sizes[f] - 1`.
    """

    codes: tuple[Array, ...]
    coding: Coding
    values: Array | None = None

    def cells(self) -> Array:
        """The cell of each row."""
        if len(self.codes) == 1:
            return self.codes[0]
        return np.asarray(np.ravel_multi_index(self.codes, self.coding.sizes, order="F"))

    def take(self, rows: Indices | Mask | slice) -> Factors:
        values = None if self.values is None else self.values[rows]
        return Factors(tuple(codes[rows] for codes in self.codes), self.coding, values)

    def entries(self) -> Entries:
        coding, cells = self.coding, self.cells()
        sizes = np.bincount(coding.cells, minlength=math.prod(coding.sizes))
        counts = sizes[cells]
        rows = np.arange(len(cells)).repeat(counts)
        places = np.arange(len(rows)) + (sizes.cumsum()[cells] - counts.cumsum())[rows]
        listed = coding.cells.argsort(kind="stable")[places]
        scales = 1 if self.values is None else self.values[rows]
        return rows, coding.columns[listed], coding.weights[listed] * scales

    def move(self, positions: Indices) -> list[Block]:
        old = self.coding
        targets = positions[old.columns]
        kept = targets >= 0
        coding = Coding(old.sizes, old.cells[kept], targets[kept], old.weights[kept])
        return [Factors(self.codes, coding, self.values)] if kept.any() else []


@dataclass(frozen=True, slots=True)
class Sparse:
    """Columns `start`, `start + 1`, ... held in a canonical float64 SciPy CSR array."""

    values: Any
    start: int

    def take(self, rows: Indices | Mask | slice) -> Sparse:
        return Sparse(self.values[rows], self.start)

    def entries(self) -> Entries:
        values = self.values
        rows = np.arange(values.shape[0]).repeat(np.diff(values.indptr))
        return rows, values.indices + self.start, values.data

    def move(self, positions: Indices) -> list[Block]:
        targets = positions[self.start : self.start + self.values.shape[1]]
        kept = np.flatnonzero(targets >= 0)
        return [Sparse(self.values[:, kept], int(targets[kept[0]]))] if len(kept) else []


type Block = Dense | Factors | Sparse


@dataclass(frozen=True, slots=True)
class ModelMatrix:
    """The matrix X. With `intercept`, column 0 is constant and belongs to no block."""

    n_rows: int
    n_columns: int
    intercept: bool
    blocks: tuple[Block, ...]

    def take(self, rows: Indices) -> ModelMatrix:
        """The same columns on the given rows."""
        blocks = tuple(block.take(rows) for block in self.blocks)
        return replace(self, n_rows=len(rows), blocks=blocks)

    def select(self, kept: Mask) -> ModelMatrix:
        """The flagged columns, in their order."""
        positions = np.where(kept, np.cumsum(kept) - 1, -1)
        blocks = tuple(moved for block in self.blocks for moved in block.move(positions))
        return ModelMatrix(self.n_rows, int(kept.sum()), self.intercept and bool(kept[0]), blocks)

    def append(self, columns: list[Floats]) -> ModelMatrix:
        """With more dense columns at the end."""
        added = (Dense(column, self.n_columns + k) for k, column in enumerate(columns))
        return replace(self, n_columns=self.n_columns + len(columns), blocks=(*self.blocks, *added))

    def absolute(self) -> ModelMatrix:
        """The size of every entry, which bounds the rounding error of a product."""
        blocks: list[Block] = []
        for block in self.blocks:
            if block.values is not None:
                block = replace(block, values=abs(block.values.astype(np.float64, copy=False)))
            if isinstance(block, Factors):
                coding = replace(block.coding, weights=abs(block.coding.weights))
                block = replace(block, coding=coding)
            blocks.append(block)
        return replace(self, blocks=tuple(blocks))

    def entries(self) -> Entries:
        """All but those that are zero by their place, in no order."""
        constant = Dense(np.ones(self.n_rows * self.intercept), 0)
        return join_entries(block.entries() for block in (constant, *self.blocks))

    def to_sparse(self) -> Any:
        """Every entry written out as a CSR array, for the few steps that need single rows."""
        rows, columns, values = self.entries()
        return sparse.csr_array((values, (rows, columns)), (self.n_rows, self.n_columns))


def join_entries(parts: Iterable[Entries]) -> Entries:
    rows, columns, values = zip(*parts, strict=True)
    return np.concatenate(rows), np.concatenate(columns), np.concatenate(values, dtype=np.float64)
