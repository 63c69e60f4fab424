"""The kernel's text encoder against pandas.factorize."""

import gc
import weakref
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from glmfast.data.columns import read_as_version_1 as read_column  # which keeps blank labels
from glmfast.kernel import compiled
from glmfast.kernel.threads import current_pool, thread_pool

N = 16_001
LABELS = {
    "one": ["a"],
    "only empty": [""],
    "only missing": [None],
    "empty and missing": ["", None, " ", "\x01"],
    **{f"prefixes to {n}": ["x" * k for k in range(n + 1)] for n in (8, 9, 16, 17, 32, 33, 41)},
    "one byte apart": ["x" * k + "y" + "x" * (n - k) for n in range(34) for k in range(n + 1)],
    "not ASCII": ["é", "e\u0301", "日本語のとても長いラベル", "🙂", "ß", None],
    **{
        f"{count} labels": [None, *(f"id {k}" for k in range(count))]
        for count in (15, 16, 127, 128, 15_000)
    },
}


def in_chunks(values, edges):
    whole = pa.array(values, pa.string())
    return pa.chunked_array([whole[a:b] for a, b in pairwise([0, *edges, N])])


def padded(values):
    return ["before"] * 3 + list(values) + ["after"]


STORAGES = {
    "objects": lambda values: values,
    "strided objects": lambda values: values.repeat(2)[::2],
    "distinct objects": lambda values: np.array([v and (v + ".")[:-1] for v in values], object),
    "pandas python": lambda values: pd.Series(values, dtype="string[python]"),
    "pandas arrow": lambda values: pd.Series(padded(values), dtype="string[pyarrow]").iloc[3:-1],
    "string": lambda values: pa.array(values, pa.string()),
    "views": lambda values: pa.array(padded(values), pa.string_view())[3:-1],
    "slice": lambda values: pa.array(padded(values), pa.large_string())[3:-1],
    "chunks": lambda values: in_chunks(values, [0, 5, 5, 9_999, N - 1]),
    "many chunks": lambda values: in_chunks(values, range(0, N, 301)),
    "polars": lambda values: pl.Series(padded(values))[3:-1],
    "polars chunks": lambda values: pl.Series(list(values[:5]), dtype=pl.String).append(
        pl.Series(list(values[5:]), dtype=pl.String)
    ),
}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("labels", LABELS)
def test_codes_equal_those_of_pandas(labels, storage):
    order = np.random.default_rng(0).permutation(N)
    values = np.array(LABELS[labels], object)[order % len(LABELS[labels])]
    codes, levels = pd.factorize(values, sort=True)
    column = STORAGES[storage](values)
    found = read_column(column, "a")
    if isinstance(found, np.ndarray):  # objects that are all None have no type
        assert not len(levels)
        assert np.isnan(found).all()
    else:
        assert found.levels == tuple(levels)
        assert_array_equal(found.codes, codes)


def test_a_null_hides_the_bytes_under_it():
    text = pa.array(["a", "b"] * N)
    valid = pa.array(np.arange(2 * N) % 4 == 0).buffers()[1]
    hidden = pa.Array.from_buffers(pa.string(), 2 * N, [valid, *text.buffers()[1:]])
    factor = read_column(hidden, "a")
    assert factor.levels == ("a",)
    assert_array_equal(factor.codes, np.resize([0, -1, -1, -1], 2 * N))


def test_objects_that_print_alike_are_one_level():
    factor = read_column(np.array(["1", 1, "a", np.nan, pd.NA] * N, object), "a")
    assert factor.levels == ("1", "a")
    assert_array_equal(factor.codes, [0, 0, 1, -1, -1] * N)


@pytest.mark.parametrize("storage", ["objects", "string", "views", "polars"])
@pytest.mark.parametrize("n_labels", [3, 50_000])
@pytest.mark.parametrize("prefix", ["", "thirteen long", "the same beginning, over 32 bytes long"])
def test_threads_that_meet_different_labels(storage, n_labels, prefix):
    numbers = np.arange(150_001) * n_labels // 150_001
    levels = [f"{prefix}{k:05}" for k in range(n_labels)]
    column = STORAGES[storage](np.array(levels, object)[numbers[::-1]])
    with thread_pool(3):
        found = read_column(column, "a")
    assert found.levels == tuple(levels)
    assert_array_equal(found.codes, numbers[::-1])


@pytest.mark.parametrize("storage", ["objects", "string", "views", "polars"])
@pytest.mark.parametrize("repeats", [1, 100])
def test_zero_bytes_belong_to_a_label(storage, repeats):
    levels = ["", "\0", "\0\0", "a", "a\0", "a\0b"]
    found = read_column(STORAGES[storage](np.array(levels * repeats, object)), "a")
    assert found.levels == tuple(levels)
    assert found.codes.tolist() == [*range(6)] * repeats


def test_an_encoder_that_the_garbage_collector_frees():
    """As after an error whose traceback is kept. The sanitizer sees any use of freed memory."""
    column = pa.chunked_array([["a", "b"]])
    cycle = [compiled.Encoder(column, current_pool()), np.zeros(1)]
    cycle.append(cycle)
    witness = weakref.ref(cycle[1])
    del cycle
    gc.collect()
    assert witness() is None
