"""Inputs that other GLM software gets wrong, against 70-digit arithmetic and NIST's values."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmfast as gf
from glmfast.families import as_family

DATA = Path(__file__).parents[1] / "data"
CASES = json.loads((DATA / "hard" / "cases.json").read_text())
CERTIFIED = json.loads((DATA / "nist" / "certified.json").read_text())
# The correct digits of the worst coefficient from R's glm.
R_DIGITS = {
    "Filip": 8.4,
    "Longley": 12.9,
    "NoInt1": 14.5,
    "NoInt2": 14.8,
    "Norris": 12.3,
    "Pontius": 12.0,
    "Wampler1": 9.3,
    "Wampler2": 13.8,
    "Wampler3": 9.5,
    "Wampler4": 8.1,
    "Wampler5": 6.1,
}


def by_our_names(values):
    names = {"(Intercept)": "Intercept", "gb": "g[T.b]", "gc": "g[T.c]"}
    return pd.Series({names.get(k, k): float("nan" if v is None else v) for k, v in values.items()})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_hard_case(case, order):
    data = pd.read_csv(DATA / "hard" / f"{case['name']}.csv")
    expect, on_boundary = case["expect"], case["name"] == "logbin_boundary"
    separated = expect.get("separated", False)
    with pytest.warns(gf.GlmfastWarning) if separated or on_boundary else nullcontext():
        fit = gf.glm(
            case["formula"],
            data[::order],
            family=type(as_family(case["family"]))(case["link"]),
            weights=case.get("weights"),
            offset=case.get("offset"),
        )
    assert (bool(fit.separated), fit.on_boundary) == (separated, on_boundary or "theta" in expect)
    if "theta" in expect:
        assert fit.theta == float(expect["theta"])
    for name in ["deviance", "null_deviance", "loglik", "dispersion"]:
        if name in expect:
            assert getattr(fit, name) == pytest.approx(expect[name], rel=1e-8, abs=0)
    assert fit.df_resid == expect.get("df_residual", fit.nobs - len(fit.params))
    if "coef" not in expect:
        assert not np.isfinite(fit.params).any()
        return
    params = by_our_names(expect["coef"])[fit.params.index]
    if on_boundary:
        np.testing.assert_allclose(fit.params, params, rtol=1e-8)
        assert fit.fitted.max() == 1
        assert fit.std_errors.isna().all()
        return
    errors, finite = by_our_names(expect["se"])[params.index], np.isfinite(params)
    np.testing.assert_array_equal(fit.params[~finite], params[~finite])
    assert (abs(fit.params - params) < 1e-5 * errors)[finite].all()
    np.testing.assert_allclose(fit.std_errors, errors, rtol=1e-7)


def fit_nist(name):
    data = pd.read_csv(DATA / "nist" / f"{name}.csv")
    return gf.glm(CERTIFIED[name]["r_formula"], data)


def digits(values, certified):
    return -np.log10(max(abs(values / np.array(certified) - 1).max(), 1e-15))


@pytest.mark.parametrize("name", CERTIFIED)
def test_nist(name):
    fit, certified = fit_nist(name), CERTIFIED[name]
    assert fit.aliased == []
    assert digits(fit.params, certified["coef"]) >= min(R_DIGITS[name] - 1, 12)
    if certified["rss"]:
        assert digits(fit.std_errors, certified["se"]) >= 7
        assert fit.deviance == pytest.approx(certified["rss"], rel=1e-8)
