"""The model matrix, for peers that take no factors."""

import numpy as np
import pandas as pd
from problem import Array, Problem, Rows
from scipy import sparse


class Encoder:
    """A frame as a matrix of dummies and standardised numbers, made straight from factor codes.

    This beats OneHotEncoder and formula libraries, and L-BFGS needs the common scale.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.levels: dict[str, pd.Index] = {}
        self.moments: tuple[Array, Array] | None = None

    def __call__(self, rows: Rows) -> Array | sparse.csr_array:
        if not self.problem.is_frame:
            return rows
        numbers = rows[list(self.problem.numeric)].to_numpy(float if self.problem.factors else None)
        if not self.problem.factors:
            return numbers
        self.moments = self.moments or (numbers.mean(axis=0), numbers.std(axis=0))
        n, width = numbers.shape
        values = np.empty((n, width + len(self.problem.factors)))
        columns = np.empty(values.shape, dtype=np.int32)
        values[:, :width] = (numbers - self.moments[0]) / self.moments[1]
        columns[:, :width] = np.arange(width)
        for slot, name in enumerate(self.problem.factors, start=width):
            codes, seen = rows[name].factorize()
            levels = self.levels.setdefault(name, seen)
            codes = levels.get_indexer(seen)[codes]
            values[:, slot], columns[:, slot] = codes > 0, width + np.maximum(codes - 1, 0)
            width += len(levels) - 1
        starts = np.arange(n + 1, dtype=np.int32) * values.shape[1]
        matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, width))
        matrix.eliminate_zeros()
        return matrix
