"""Fits on worker processes, one of which dies."""

import os
import signal

import pytest
from dask_frames import assert_same_fit, make_data, partitioned
from distributed import Client, LocalCluster

import glmfast as gf
from glmfast.distributed import recording

DATA = make_data()
FORMULA = "count ~ scale(x) + gappy + g + offset(exposure)"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        local_directory=tmp_path_factory.mktemp("dask"),
    )
    with cluster, Client(cluster) as client:
        yield client


def test_a_worker_is_killed_in_mid_fit(client, monkeypatch):
    frame = partitioned(DATA).persist()  # so that the worker takes partitions with it
    undisturbed = gf.glm(FORMULA, frame, family="poisson")
    pid = min(client.run(os.getpid).values())

    def kill_after_some(passes, description):
        for number in passes:
            if number == 8:
                os.kill(pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            yield number

    monkeypatch.setattr(recording, "progress", kill_after_some)
    fit = gf.glm(FORMULA, frame, family="poisson")
    client.wait_for_workers(2)  # so that the cluster does not close in mid-restart
    assert pid not in client.run(os.getpid).values()
    assert fit.tidy().equals(undisturbed.tidy())
    assert_same_fit(fit, gf.glm(FORMULA, DATA, family="poisson"))
