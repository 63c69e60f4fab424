"""A dict of plain values has a path of its own, which must agree with that of a frame."""

import numpy as np
import pandas as pd
import pytest

import glmfast as gf

RNG = np.random.default_rng(5)
N = 400
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=N),
        "z": RNG.uniform(1, 2, N),
        "k": RNG.integers(0, 4, N),
        "a": RNG.choice(list("pqr"), N),
        "b": RNG.choice(list("uv"), N),
        "flag": RNG.random(N) < 0.5,
        "y": RNG.poisson(3, N),
    }
)
ROW = {"x": 0.3, "z": 1.5, "k": 2, "a": "q", "b": "v", "flag": True}


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "0 + x",
        "x * z * a",
        "a * b * flag + k",
        "0 + a:b + b:x",
        "factor(k) * b + offset(log(z)) + offset(x)",
        "C(a, sum) * C(k, helmert)",
        "poly(x, 2) * a + ns(z, 3)",
        "poly(x, 2):bs(z, 4):b + poly(k, 1)",
        "x:poly(z, 2) + scale(k)",
        "I(x > 0):z + cut(z, 3) + I(a == 'p') + sin(pi * x)",
    ],
)
@pytest.mark.parametrize("scale", ["response", "link"])
def test_a_dict_equals_a_frame(terms, scale):
    fit = gf.glm(f"y ~ {terms}", DATA, family="poisson")
    rows = DATA.head(12)
    expected = fit.predict(rows, scale)
    assert [fit.predict(row, scale) for row in rows.to_dict("records")] == pytest.approx(
        list(expected), rel=1e-11
    )
    assert np.isfinite(fit._row_predictor(ROW))


@pytest.fixture(scope="module")
def fit():
    return gf.glm("y ~ x + log(z) + a + factor(k) + flag", DATA, family="poisson")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("name", ["x", "z", "a", "k", "flag"])
def test_a_missing_value_gives_nan(fit, name, gap):
    assert np.isnan(fit.predict(ROW | {name: gap}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": np.inf}, "infinite"),
        ({"x": "0.3"}, "numbers"),
        ({"x": True}, "booleans"),
        ({"z": 0.0}, "log"),
        ({"a": "w"}, "did not see"),
        ({"k": 9}, "did not see"),
        ({"k": True}, "booleans"),
        ({"flag": 1}, "booleans"),
    ],
)
def test_an_odd_value_is_named(fit, change, cause):
    with pytest.raises(gf.DataError, match=cause):
        fit.predict(ROW | change)


def test_an_absent_column_is_named(fit):
    with pytest.raises(gf.DataError, match="no column 'z'"):
        fit.predict({name: value for name, value in ROW.items() if name != "z"})
