"""The saturated model of a designed experiment with missing cells and many zeros."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import glmfast as gf


@pytest.fixture(params=range(3))
def experiment(request):
    rng = np.random.default_rng(request.param)
    levels = [list("abcde"), list("abcde"), list("abcd"), list("abcd")]
    data = pd.MultiIndex.from_product(levels, names=list("vsdr")).to_frame(index=False)
    data = data.sample(frac=0.9, random_state=rng)
    data["n"] = rng.integers(20, 50, len(data))
    return data.assign(y=rng.poisson(0.02 * data.n))


@pytest.mark.parametrize("cross", [":", "*"])
def test_against_the_model_without_devices(experiment, cross):
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        full, pooled = (
            gf.glm(f"y ~ {cross.join(factors)} + offset(log(n))", experiment, family="poisson")
            for factors in ("vsdr", "vsr")
        )
    assert (full.deviance, full.df_resid) == (0, 0)
    np.testing.assert_allclose(full.fitted, experiment.y, rtol=1e-9)
    np.testing.assert_allclose(full.predict(experiment), experiment.y, rtol=1e-9)

    y, groups = experiment.y, experiment.groupby(list("vsr"))
    mu = experiment.n * groups.y.transform("sum") / groups.n.transform("sum")
    test = gf.lrtest(pooled, full).iloc[1]
    assert test["statistic"] == pytest.approx(2 * (xlogy(y, y) - xlogy(y, mu)).sum(), rel=1e-9)
    assert test["df"] == len(experiment) - groups.ngroups
