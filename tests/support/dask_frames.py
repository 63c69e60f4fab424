"""Data in awkward partitions, and the comparison of a Dask fit with the fit in memory."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

SCALARS = [
    *("deviance", "null_deviance", "loglik", "aic", "dispersion", "theta", "theta_se"),
    *("nobs", "n_dropped", "df_resid", "df_null"),
]


def make_data(n=900):
    """Sorted by `g`, so that every partition lacks some of its levels."""
    rng = np.random.default_rng(6)
    x, z = rng.normal(size=(2, n))
    g = np.sort(rng.choice(list("abcde"), n))[::-1]
    eta = 0.4 * x - 0.3 * z + 0.5 * (g == "b")
    mu, chance = np.exp(1 + eta), 1 / (1 + np.exp(-eta))
    trials = rng.integers(0, 6, n)
    hits = rng.binomial(trials, chance)
    spread = rng.negative_binomial(2, 2 / (2 + mu))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.gamma(2, size=n)),
            "year": rng.integers(1990, 2020, n),
            "g": g,
            "site": rng.integers(0, 40, n),
            "flag": rng.random(n) < 0.4,
            "w": rng.uniform(0.5, 2, n) * (rng.random(n) > 0.05),
            "f": rng.integers(0, 4, n),
            "exposure": rng.uniform(-0.5, 0.5, n),
            "normal": eta + rng.normal(size=n),
            "count": rng.poisson(mu),
            "spread": spread,
            "zeros": spread * (rng.random(n) > 0.3),
            "amount": rng.gamma(3, mu / 3),
            "share": rng.beta(10 * chance, 10 * (1 - chance)),
            "event": rng.random(n) < chance,
            "answer": np.where(rng.random(n) < chance, "yes", "no"),
            "hits": hits,
            "misses": trials - hits,
            "kind": np.where(g == "e", "p", rng.choice(list("pqr"), n)),
        },
        index=np.arange(n) * 2 + 5,
    )


def partitioned(data, cuts=(0, 0.002, 0.4, 0.4, 0.75)):
    """With two empty partitions and a tiny one."""
    ends = [0, *(round(cut * len(data)) for cut in cuts), len(data)]
    parts = [dask.delayed(data.iloc[a:b], traverse=False) for a, b in pairwise(ends)]
    return dd.from_delayed(parts, meta=data.iloc[:0])


def assert_same_fit(fit, expected, rtol=1e-8):
    assert list(fit.params.index) == list(expected.params.index)
    assert fit.aliased == expected.aliased
    assert_allclose(fit.params, expected.params, rtol=rtol, atol=1e-10)
    assert_allclose(fit.std_errors, expected.std_errors, rtol=10 * rtol)
    for name in SCALARS:
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=rtol, err_msg=name)
