"""Dask's settings change no fit and no prediction."""

import dask
import dask.dataframe as dd
import pytest
from dask_frames import assert_same_fit, make_data
from distributed import Client
from fresh_process import output_of
from numpy.testing import assert_allclose

import glmfast as gf
from glmfast.distributed.partitions import Partition, Partitions
from glmfast.distributed.prediction import predict_lazily
from glmfast.kernel import threads

DATA = make_data(200)
DATA["text"] = DATA.g.astype(object).where(DATA.x < 1.5, None)


def check_fits_and_predictions():
    frame = dd.from_pandas(DATA, npartitions=2)
    formulas = ["count ~ poly(x, 2) + scale(z) + text", "spread ~ scale(x) + text"]
    fits = [gf.glm(formula, frame, family="poisson") for formula in formulas]
    predictions = dask.compute(*(fit.predict(frame) for fit in fits))
    for formula, fit, prediction in zip(formulas, fits, predictions, strict=True):
        expected = gf.glm(formula, DATA, family="poisson")
        assert_same_fit(fit, expected)
        assert_allclose(prediction, expected.predict(DATA))


@pytest.mark.parametrize(
    "settings",
    [
        {"delayed_pure": True, "tokenize.ensure-deterministic": True},
        {"dataframe.convert-string": False, "optimization.fuse.delayed": True},
    ],
    ids=" ".join,
)
def test_settings(settings):
    with dask.config.set(settings, scheduler="threads"):
        check_fits_and_predictions()


def test_a_client_that_remembers_pure_keys():
    """A result is held while the next pass runs, so a key that came again would be answered."""
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    partitions = Partitions((Partition(0, (3,), int),), iter(()))
    client = Client(n_workers=1, processes=False, **loopback)
    with client, dask.config.set(delayed_pure=True):
        held = client.compute(partitions.delay(lambda n: n + 1))
        assert client.gather(held) == [4]
        assert partitions.total(lambda n: 10 * n) == 30
        check_fits_and_predictions()


def test_arrays_with_query_planning():
    """Dask reads this setting on import."""
    code = """
import dask.dataframe as dd, glmfast as gf
from dask_frames import assert_same_fit, make_data
data = make_data(200)
assert_same_fit(*(gf.glm("normal ~ poly(x, 2)", rows) for rows in (dd.from_pandas(data, 2), data)))
"""
    output_of("-c", code, DASK_ARRAY__QUERY_PLANNING="True")


def test_a_task_starts_no_threads_of_its_own(monkeypatch):
    def count(*arguments, **keywords):
        with threads.thread_pool() as pool:
            return pool.n_threads

    monkeypatch.setattr(threads, "thread_count", lambda: 8)
    frame = dd.from_pandas(DATA[["x"]], npartitions=2)
    assert Partitions((Partition(0, (3,), int),), iter(())).total(count) == 1
    counts = predict_lazily(lambda part, offset: part.assign(x=count()), frame, None)
    assert set(counts.compute().x) == {1}
