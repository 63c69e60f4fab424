"""A separate package, compiled against the installed glmfast, calls it without the GIL."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glmfast as gf

SETUP = f"""
from Cython.Build import cythonize
from setuptools import Extension, setup

extension = Extension("downstream", ["downstream.pyx"], extra_compile_args=["-O0", "-g0"])
setup(ext_modules=cythonize([extension], include_path=[{str(Path(gf.__file__).parents[1])!r}]))
"""
KINDS = [gf.Gaussian, gf.Binomial, gf.Poisson, gf.Gamma, gf.InverseGaussian]
FAMILIES = [kind(link) for kind in KINDS for link in kind.links]
FAMILIES += [gf.NegativeBinomial(theta=2), gf.Tweedie(power=1.5), gf.Exponential()]


@pytest.fixture(scope="module")
def downstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    shutil.copy(Path(__file__).parent / "downstream" / "downstream.pyx", folder)
    (folder / "setup.py").write_text(SETUP, encoding="utf-8")
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    build = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("downstream")


def codes(downstream, family):
    return downstream.FAMILIES[family.rows], downstream.LINKS[family.link], family.shape


@pytest.mark.filterwarnings("ignore:.*whole number")
@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_it_agrees_with_python(downstream, family):
    rng = np.random.default_rng(0)
    X, (y, mu) = rng.normal(size=(300, 2)), rng.uniform(0.2, 0.8, (2, 300))
    weights, offset = rng.integers(0, 3, 300), rng.uniform(0, 0.01, 300)
    outcome, beta, covariance, deviance, pearson = downstream.fit(
        *codes(downstream, family), X, y, weights, offset
    )
    fit = gf.glm(X, y, family=family, weights=weights, offset=offset)
    assert outcome == "ok"
    assert_allclose([*beta, deviance], [*fit.params, fit.deviance], 1e-7)
    assert_allclose(covariance * fit.dispersion, fit.cov, 1e-7)
    squares = (y[weights > 0] - fit.fitted) ** 2 / family.variance(fit.fitted)
    assert_allclose(pearson, squares @ weights[weights > 0], 1e-7)

    eta = family.link(mu)
    assert_allclose(
        downstream.row_functions(*codes(downstream, family), y, mu),
        [eta, mu, family.link.derivative(eta), family.variance(mu), family.unit_deviance(y, mu)],
    )


def test_outcomes_on_several_threads(downstream):
    x = np.arange(4.0)[:, None]
    logistic = codes(downstream, gf.Binomial())
    cases = [
        ("ok", *logistic, x, [0, 1, 0, 1]),
        ("no maximum", *logistic, x, [0, 0, 1, 1]),
        ("no maximum", *logistic, np.hstack([x, x]), [0, 1, 0, 1]),
        ("invalid", *logistic, x, [0, 2, 0, 1]),
        ("invalid", *logistic, x * np.nan, [0, 1, 0, 1]),
        ("invalid", *logistic, x, [0, 1, 0, 1], [1, -1, 1, 1]),
        ("invalid", logistic[0], downstream.LINKS["sqrt"], 0, x, [0, 1, 0, 1]),
        ("invalid", *codes(downstream, gf.Tweedie())[:2], 3, x, [0, 1, 0, 1]),
    ] * 5
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(lambda case: downstream.fit(*case[1:])[0], cases)
    assert list(outcomes) == [case[0] for case in cases]
