"""Fits can be interrupted, and run side by side in threads and processes."""

import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from fresh_process import output_of
from models import BY_NAME, MODELS
from numpy.testing import assert_array_equal

import glmfast as gf

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")

# The fit would take minutes: overlapping rows cost no memory, and they are read in place.
INTERRUPTED = """
import os, signal, sys, threading, time
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
import glmfast as gf

def count_threads():
    return len(os.listdir("/proc/self/task"))

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X = sliding_window_view(rng.normal(size=5_000_000), 3_000)
y = rng.normal(size=len(X))
before = count_threads()
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    gf.glm(X, y, n_threads=int(sys.argv[1]))
except KeyboardInterrupt:
    print("interrupted")
for _ in range(500):  # a thread that has finished takes a moment to leave the list
    if count_threads() > before:
        time.sleep(0.01)
print(count_threads() - before, gf.glm("y ~ 1", {"y": [1, 2, 6]}).params.iloc[0].round(9))
"""

FORKED = """
import multiprocessing, warnings
import numpy as np
import glmfast as gf

warnings.filterwarnings("ignore", ".*multi-threaded.*fork")  # OpenBLAS's own idle threads
rng = np.random.default_rng(0)
X, y = rng.normal(size=(20_000, 150)), rng.poisson(2, 20_000)

def fit(n_threads):
    return gf.glm(X, y, family="poisson", n_threads=n_threads)

parent = fit(2)
with multiprocessing.get_context("fork").Pool(2) as pool:
    children = pool.map_async(fit, [2, 3]).get(60)
print([child.cov.equals(parent.cov) and child.params.equals(parent.params) for child in children])
"""


@on_linux
@pytest.mark.parametrize("n_threads", [1, 3])
def test_ctrl_c_ends_a_long_fit_and_its_threads(n_threads):
    assert output_of("-c", INTERRUPTED, n_threads).split() == ["interrupted", "0", "3.0"]


@on_linux
def test_a_forked_child_fits_after_its_parent():
    assert output_of("-c", FORKED).strip() == "[True, True]"


def test_fits_from_many_threads_at_once():
    jobs = [(model, model.data(n)) for model in MODELS[::3] for n in [300, 30_000]]

    def answers(job):
        model, data = job
        fit = model.fit("y ~ poly(x, 2) + a * z", data, n_threads=2)
        return np.concatenate([fit.params, fit.std_errors, fit.predict(data[:50])])

    expected = list(map(answers, jobs))
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(answers, 3 * jobs)), 3 * expected)


def test_one_result_serves_many_threads():
    model = BY_NAME["poisson-log"]
    data = model.data(5_000)
    small, fit = model.fit("y ~ x", data), model.fit("y ~ ns(x, 3) + a", data)

    def answers(_):
        return np.concatenate([fit.fitted, fit.predict(data), gf.lrtest(small, fit).pvalue])

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(answers, range(16)))
    assert_array_equal(results, 16 * [answers(0)])


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib(backend):
    model = BY_NAME["binomial-logit"]
    X = np.random.default_rng(0).normal(size=(40_000, 5))  # loky passes it as a read-only memmap
    responses = [model.response(X, seed) for seed in range(3)]
    fits = joblib.Parallel(2, backend=backend)(
        joblib.delayed(gf.glm)(X, y, family=model.family) for y in responses
    )
    for fit, y in zip(fits, responses, strict=True):
        assert_array_equal(fit.predict(X), model.fit(X, y).predict(X))
