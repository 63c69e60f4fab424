"""Every build of the kernel gives the same answers, and every thread count the same bits."""

import os
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fresh_process import output_of, run_python
from joint_models import JOINT_MODELS
from models import BY_NAME, MODELS, assert_same_fit, every_model
from numpy.testing import assert_array_equal
from scipy import sparse

import glmfast as gf
from glmfast import kernel

POISSON = BY_NAME["poisson-log"]

FIT_ALL = """
import os
import pickle, sys, pathlib
import glmfast as gf
path = pathlib.Path(sys.argv[1])
cases = pickle.loads(path.read_bytes())
fits = {name: gf.glm(*arguments, **options) for name, (arguments, options) in cases.items()}
path.write_bytes(pickle.dumps(fits))
print(gf.kernel.compiled.__name__)
"""


@cache
def large_cases():
    """Each has enough work to be cut into chunks."""
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(size=(60_001, 7)), rng.normal(size=(6_001, 130))
    thin = narrow * (abs(narrow) > 1)
    data = POISSON.data(60_001).assign(g=pd.Categorical(rng.integers(300, size=60_001)))
    data["h"], data["k"] = (pd.Categorical(rng.integers(n, size=60_001)) for n in (400, 3_000))
    cases = {
        "rows": (narrow, POISSON.response(narrow)),
        "float32 columns": (np.asfortranarray(narrow, np.float32), POISSON.response(narrow)),
        "wide": (wide, POISSON.response(wide)),
        "sparse": (sparse.csr_array(thin), POISSON.response(thin)),
        "factors": ("y ~ a * x + b + offset(o)", data),
        "eliminated factor": ("y ~ x + a + g", data),
        "two large factors": ("I(y + 1) ~ x + g + h", data),
        "two large factors, few pairs": ("I(y + 1) ~ x + g + k", data),
        "ill-conditioned": ("y ~ poly(x + 100, 3, raw=TRUE)", data),
    }
    return {name: (arguments, {"family": "poisson"}) for name, arguments in cases.items()}


@cache
def cases_and_fits():
    cases = large_cases() | {
        str(model): (("y ~ x + z + a", model.data()), {"family": model.family, "weights": "w"})
        for model in [*MODELS, *JOINT_MODELS]
    }
    return cases, {name: gf.glm(*given, **options) for name, (given, options) in cases.items()}


@pytest.mark.parametrize("level", kernel.LEVELS)
def test_cpu_levels_agree(level, tmp_path):
    cases, expected = cases_and_fits()
    path = tmp_path / "fits.pickle"
    path.write_bytes(pickle.dumps(cases))
    assert output_of("-c", FIT_ALL, path, GLMFAST_CPU_LEVEL=level).strip().endswith(level)
    fits = pickle.loads(path.read_bytes())
    for name in cases:
        assert_same_fit(fits[name], expected[name])
        # A result saved on one processor is known on another to be of the same rows.
        assert gf.lrtest(fits[name], expected[name]).df[1] == 0


def test_the_default_level_is_the_fastest():
    requested = os.environ.get("GLMFAST_CPU_LEVEL", "").replace("-", "_")
    assert kernel.compiled.__name__.endswith(requested or kernel.LEVELS[-1])


def test_an_unknown_level_is_refused_with_the_known_ones():
    message = run_python("-c", "import glmfast", GLMFAST_CPU_LEVEL="z80").stderr.splitlines()[-1]
    assert "'z80'" in message
    assert ", ".join(kernel.LEVELS) in message


def assert_threads_agree(arguments, options):
    serial, *others = (gf.glm(*arguments, **options, n_threads=k) for k in [1, 2, 5])
    for fit in others:
        for name in ["params", "cov", "deviance", "null_deviance", "loglik", "n_iter", "fitted"]:
            assert_array_equal(getattr(fit, name), getattr(serial, name), name)


@pytest.mark.parametrize("name", large_cases())
def test_thread_counts_agree_on_every_storage(name):
    assert_threads_agree(*large_cases()[name])


@every_model
def test_thread_counts_agree_on_every_model(model):
    X = large_cases()["rows"][0][0]
    assert_threads_agree((X, model.response(X)), {"family": model.family})


@pytest.mark.parametrize("model", JOINT_MODELS, ids=str)
def test_thread_counts_agree_on_every_joint_model(model):
    assert_threads_agree(("y ~ x + z + a", model.data(30_001)), {"family": model.family})
