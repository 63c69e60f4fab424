"""Yardsticks: work that a fit with standard errors can hardly avoid, on data prepared for it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import machine
import numpy as np
import pyarrow as pa
from contender import Contender
from problem import Problem
from scipy import sparse

# Below this, waking a thread takes longer than reading.
BYTES_WORTH_THREADS = 4e6


class ReadOnce(Contender):
    """The largest byte of the input, which NumPy finds at the speed of memory."""

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        buffers = [np.frombuffer(buffer, np.uint8) for buffer in _buffers(problem)]
        count = machine.threads() if sum(map(len, buffers)) > BYTES_WORTH_THREADS else 1
        self.shares = list(zip(*(np.array_split(part, count) for part in buffers), strict=True))
        self.pool = ThreadPoolExecutor(count)

    def fit(self) -> None:
        others = [self.pool.submit(_read, share) for share in self.shares[1:]]
        _read(self.shares[0])
        for other in others:
            other.result()


class CrossProduct(Contender):
    """One X'WX, without the intercept."""

    def __init__(self, problem: Problem, tolerance: float | None) -> None:
        import tabmat  # only the peers' Python has it

        X = problem.complete_rows()
        weights = np.random.default_rng(0).uniform(0.5, 1, problem.y.shape)
        if problem.factors:
            X = X[[*problem.factors, *problem.numeric]]
            X = X.astype(dict.fromkeys(problem.factors, "category"))
            self.fit = partial(tabmat.from_df(X, drop_first=True).sandwich, weights)
        elif sparse.issparse(X):
            self.fit = partial(tabmat.SparseMatrix(X.tocsc()).sandwich, weights.astype(X.dtype))
        elif weights.ndim == 2:  # one for each response, all in one product
            first, second = np.triu_indices(X.shape[1])
            self.fit = partial(np.matmul, weights.T, X[:, first] * X[:, second])
        else:
            X = X[list(problem.numeric)].to_numpy() if problem.is_frame else X
            scaled = X * np.sqrt(weights, dtype=X.dtype)[:, None]
            self.fit = partial(np.matmul, scaled.T, scaled)  # NumPy calls syrk for this


def _read(buffers: tuple[np.ndarray, ...]) -> None:
    for buffer in buffers:
        buffer.max(initial=0)


def _buffers(problem: Problem) -> list:
    """Text counts as Arrow holds it: characters and offsets."""
    data = problem.data
    if problem.is_frame:
        table = pa.table(data[[*problem.inputs, problem.response]].reset_index(drop=True))
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        return [buffer for chunk in chunks for buffer in chunk.buffers() if buffer]
    arrays = [data.data, data.indices, data.indptr] if sparse.issparse(data) else [data]
    return [array.ravel(order="K") for array in [*arrays, problem.y]]
