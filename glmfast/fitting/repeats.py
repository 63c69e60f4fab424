"""Few rows that stand for many: a sample, or the distinct rows with their total weights."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from glmfast.arrays import Array, Indices
from glmfast.design.blocks import Factors, Sparse
from glmfast.fitting.estimate import generic_shares
from glmfast.fitting.problem import Problem


def take_sample(problem: Problem, size: int = 2_000) -> Problem:
    n_rows = len(problem.y)
    return problem if n_rows <= size else problem.take(choose_rows(n_rows, size))


@lru_cache(maxsize=4)
def choose_rows(n_rows: int, size: int) -> Indices:
    """At random, as even steps can fall in with a period of the data."""
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def count_copies(problem: Problem, sample: Problem) -> tuple[float, bool]:
    """About how many times over most rows count, and whether that is because they recur."""
    totals = _find_distinct(sample)[1]
    recur = len(totals) < 0.9 * len(sample.y)
    typical = float(np.sort(totals)[len(totals) // 4])
    return max(typical * (len(problem.y) / len(sample.y) if recur else 1), 1), recur


def merge_repeats(problem: Problem) -> Problem:
    """The same likelihood, on fewer rows if many recur."""
    if not count_copies(problem, take_sample(problem))[1]:
        return problem
    rows, totals = _find_distinct(problem)
    return replace(problem.take(rows), weights=totals, response=None)


def merge_counts(problem: Problem) -> Problem:
    """A row for each count, which serves a model that ignores the columns. It needs no sort."""
    survey, n_rows = problem.response.survey, len(problem.y)
    if n_rows <= 2_000 or survey["largest"] > n_rows:
        return problem
    counts = problem.y.astype(np.intp)
    if (counts != problem.y).any():
        return problem
    totals = np.bincount(counts, problem.weights).astype(np.float64)
    (values,) = totals.nonzero()
    some = problem.take(np.arange(len(values)))
    return replace(some, y=values.astype(np.float64), weights=totals[values], response=None)


def _find_distinct(problem: Problem) -> tuple[Indices, Array]:
    """One of each set of equal rows, and the weight of the set."""
    hashes = np.zeros(len(problem.y), np.uint64)
    for column in _columns(problem):
        hashes ^= column.astype(np.float64, copy=False).view(np.uint64)
        hashes ^= hashes >> 32  # round numbers differ only in their high bits
        hashes *= 0x9E3779B97F4A7C15
    order = hashes.argsort()
    hashes = hashes[order]
    firsts = np.append(0, np.flatnonzero(hashes[1:] != hashes[:-1]) + 1)
    weights = np.ones(len(order)) if problem.weights is None else problem.weights[order]
    return order[firsts], np.add.reduceat(weights, firsts)


def _columns(problem: Problem) -> Iterator[Array]:
    """All that a row's likelihood depends on."""
    yield problem.y
    for part in problem.predictors:
        if part.offset is not None:
            yield part.offset
        for block in part.matrix.blocks:
            if isinstance(block, Factors):
                yield from block.codes
            if isinstance(block, Sparse):
                scales = abs(block.values).max(axis=0).toarray().ravel()
                yield block.values @ (generic_shares(len(scales)) / np.where(scales, scales, 1))
            elif block.values is not None:
                yield from np.atleast_2d(block.values.T)
