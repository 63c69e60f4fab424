"""What is done with a fit of a very large factor needs no matrix of all levels by all levels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import glmfast as gf

N_LEVELS = 10_000
FORMULA = "y ~ x + kind + site"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 4 * N_LEVELS
    x, site = rng.normal(size=n), pd.Categorical(np.arange(n) % N_LEVELS)
    y = rng.gamma(3, np.exp(0.2 * x))
    return pd.DataFrame({"x": x, "kind": rng.choice(list("abc"), n), "site": site, "y": y})


def fit_to(data, **options):
    return gf.glm(FORMULA, data, family=gf.Gamma("log"), **options)


def clustered_beside_separated_levels(fit, data):
    counts = np.where(data["site"].cat.codes % 20 == 1, 0, np.ceil(data["y"]))
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        return gf.glm(FORMULA, data.assign(y=counts), family="poisson", cluster="site")


USES = {
    "tidy": lambda fit, data: fit.tidy(),
    "summary": lambda fit, data: fit.summary(),
    "predict_ci": lambda fit, data: fit.predict_ci(data),
    "cooks_distance": lambda fit, data: fit.cooks_distance,
    "wald_test": lambda fit, data: gf.wald_test(fit),
    "vif": lambda fit, data: gf.vif(fit),
    "marginal_effects": lambda fit, data: fit.marginal_effects(),
    "marginal_means": lambda fit, data: fit.marginal_means("x", at={"x": np.linspace(0, 1, 1000)}),
    "contrasts": lambda fit, data: fit.contrasts("site", method="reference"),
    "save": lambda fit, data: fit.save("model.json"),
    "HC3": lambda fit, data: fit_to(data, cov="HC3").std_errors,
    "cluster": lambda fit, data: fit_to(data, cluster="site").std_errors,
    "separated": clustered_beside_separated_levels,
}


@pytest.mark.parametrize("name", USES)
def test_memory_is_linear_in_the_levels(name, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fit_to(data)
    tracemalloc.start()
    try:
        USES[name](fit, data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4000 * N_LEVELS  # the square would take 80,000 bytes for each level
