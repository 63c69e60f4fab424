"""No exposure means no events: a prediction of zero, and nothing to fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glmfast as gf

DATA = pd.DataFrame(
    {
        "y": [0, 9, 1, 0, 14, 3, 0, 25, 2, 6, 0, 11],
        "a": list("pq") * 6,
        "t": [1.0, 2, 3, 1, 2, 3] * 2,
    }
)
NEW = pd.DataFrame({"a": ["p", "q", None, "q"], "t": [0, 2, 0, np.nan]})
with np.errstate(divide="ignore"):
    LOGS = np.log(NEW.t)
FAMILIES = ["poisson", "negative_binomial", gf.Tweedie(power=1.5), gf.ZeroInflated()]


def expected(fit, **options):
    return [0, fit.predict({"a": "q", "t": 2, "o": np.log(2)}, **options), np.nan, np.nan]


@pytest.mark.parametrize("family", FAMILIES, ids=str)
@pytest.mark.parametrize(
    "offsets", ["offset(log(t))", "offset(o)", "offset(o/2) + offset(log(t)/2)"]
)
def test_in_the_formula(family, offsets):
    fit = gf.glm(f"y ~ a + {offsets}", DATA.assign(o=np.log(DATA.t)), family=family)
    assert_allclose(fit.predict(NEW.assign(o=LOGS)), expected(fit))
    row = {"a": "p", "t": 0, "o": -np.inf}
    assert (fit.predict(row), fit.predict(row, scale="link")) == (0, -np.inf)
    assert_array_equal(fit.predict_ci(row), 0)
    if not fit.family.estimates_dispersion:
        assert_allclose(fit.predict_proba(row, values=[0, 1]), [1, 0], atol=1e-290)


def test_as_an_argument():
    fit = gf.glm("y ~ a", DATA, family="poisson", offset=np.log(DATA.t))
    assert_allclose(fit.predict(NEW, offset=LOGS), expected(fit, offset=np.log(2)))
    x = (DATA.a == "q").to_numpy(float)
    fit = gf.glm(x, DATA.y, family="poisson", offset=np.log(DATA.t))
    assert_array_equal(fit.predict(x[:2], offset=-np.inf), 0)


def test_on_a_path():
    path = gf.glm_path("y ~ a + offset(log(t))", DATA, family="poisson", alphas=[0.1])
    assert_array_equal(np.ravel(path.predict(NEW[:1], alpha=0.1)), 0)


@pytest.mark.parametrize("t", [-1, np.inf])
def test_other_exposures_stay_errors(t):
    with pytest.raises(gf.DataError, match="infinite"):
        gf.glm("y ~ offset(log(t))", DATA, family="poisson").predict({"t": t})


def test_in_a_fit():
    data = DATA.assign(t=[0, *DATA.t[1:]], o=[-np.inf, *np.log(DATA.t[1:])])
    rest = gf.glm("y ~ a + offset(log(t))", data[1:], family="poisson")
    for formula, options in ("y ~ a + offset(log(t))", {}), ("y ~ a", {"offset": "o"}):
        with pytest.raises(gf.DataError, match=r"first in row 0.*exposure of 0.*weight of 0"):
            gf.glm(formula, data, family="poisson", **options)
        fit = gf.glm(formula, data, family="poisson", weights=data.t > 0, **options)
        assert_allclose(fit.params, rest.params)
