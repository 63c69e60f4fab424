"""Limits of separated fits. `outcome` checks rows and signs by linear programmes of its own."""

import numpy as np
import pandas as pd
import pytest
from cases import dummies, outcome
from scipy.special import xlogy

import glmfast as gf

LINKS = ["logit", "probit", "cloglog", "cauchit"]
BINOMIALS = [*map(gf.Binomial, LINKS), gf.QuasiBinomial()]
WITH_ZEROS = [*BINOMIALS, gf.Binomial("log"), gf.Poisson(), gf.QuasiPoisson(), gf.Gaussian("log")]


def fit_separated(*arguments, **options):
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        return gf.glm(*arguments, **options)


def grouped(empty, n=200, n_levels=4):
    rng = np.random.default_rng(3)
    g, x = rng.integers(0, n_levels, n), rng.random(n)
    y = (rng.random(n) < 0.2 + 0.2 * x) & ~np.isin(g, empty)
    return pd.DataFrame({"g": g, "x": x, "y": 1.0 * y})


@pytest.mark.parametrize("family", BINOMIALS, ids=str)
@pytest.mark.parametrize(("n", "p"), [(2, 1), (40, 2), (600, 5), (10, 25)])
def test_complete(family, n, p):
    x = np.random.default_rng(n).normal(size=(p, n))
    assert outcome(family, x, x.sum(axis=0) > np.median(x.sum(axis=0))) == "limit"


@pytest.mark.parametrize("family", WITH_ZEROS, ids=str)
@pytest.mark.parametrize("empty", [[2], [0], [0, 3], [0, 1, 2, 3]])
def test_levels_without_events(family, empty):
    g, x, y = grouped(empty).to_numpy().T
    columns = [x, *dummies(g), 2 * x, *(x * d for d in dummies(g))]
    assert outcome(family, columns, y, offset=-x / 4, weights=1 + g) == "limit"


@pytest.mark.parametrize("family", WITH_ZEROS, ids=str)
def test_the_limit_is_the_fit_without_the_level(family):
    data = grouped([2])
    fit = fit_separated("y ~ x + factor(g)", data, family=family)
    rest = gf.glm("y ~ x + factor(g)", data[data.g != 2], family=family)
    assert fit.separated == ["factor(g)[T.2]"]
    assert fit.params["factor(g)[T.2]"] == -np.inf
    assert fit.df_resid == len(data) - 5
    np.testing.assert_allclose(fit.params[rest.params.index], rest.params, atol=1e-8)
    assert fit.deviance == pytest.approx(rest.deviance, rel=1e-10)
    new = pd.DataFrame({"g": [0, 3, 2], "x": [0.5, 0.1, 1e3]})
    np.testing.assert_allclose(fit.predict(new), [*rest.predict(new[:2]), 0], rtol=1e-8)


def test_the_reference_level():
    data = {"g": list("aabbcc"), "y": [0, 0, 1, 3, 4, 6]}
    fit = fit_separated("y ~ g", data, family="poisson")
    assert fit.params.tolist() == [-np.inf, np.inf, np.inf]
    assert fit.pvalues.isna().all()
    np.testing.assert_allclose(fit.fitted, [0, 0, 2, 2, 5, 5], rtol=1e-10)
    test = gf.lrtest(gf.glm("y ~ 1", data, family="poisson"), fit).iloc[1]
    assert test["df"] == 2
    assert test["statistic"] == pytest.approx(2 * xlogy([4, 10], np.array([6, 15]) / 7).sum())


@pytest.mark.parametrize("event", [0, 1])
def test_a_constant_response_leaves_the_slope_open(event):
    fit = fit_separated("y ~ x", {"x": [-1, 0, 2], "y": [event] * 3}, family="binomial")
    np.testing.assert_array_equal(fit.params, [np.inf if event else -np.inf, np.nan])
    assert (fit.fitted == event).all()
    assert fit.deviance == fit.null_deviance == 0


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("origin", "step"), [(2000, 1), (1.7e9, 1), (1.7e12, 1), (0, 1e-12)])
@pytest.mark.parametrize("tied", [False, True])
def test_a_moment_that_separates(link, origin, step, tied):
    moments = np.array([-9000, -40, -1, 0, 0, 0, 1, 70, 8000]) + 9001
    expected = np.array([0, 0, 0, *[2 / 3 if tied else 1] * 3, 1, 1, 1])
    data = {"t": origin + step * moments, "y": [0, 0, 0, int(not tied), 1, 1, 1, 1, 1]}
    fit = fit_separated("y ~ t", data, family=gf.Binomial(link))
    assert fit.params.tolist() == [-np.inf, np.inf]
    np.testing.assert_allclose(fit.fitted, expected, rtol=1e-9)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("overlap", [1, 1e-3, 1e-6])
def test_the_least_overlap_is_not_separation(link, overlap):
    x = np.array([*range(-20, 0), overlap, -overlap, *range(1, 21)])
    assert outcome(gf.Binomial(link), [x], np.arange(42) > 20) == "interior"


@pytest.mark.parametrize("link", LINKS)
def test_one_event_in_a_large_level_is_not_separation(link):
    data = {"g": list("aabb"), "y": [0, 1, 0, 1], "n": [5, 5, 1e9, 1]}
    fit = gf.glm("y ~ g", data, family=gf.Binomial(link), freq_weights="n")
    np.testing.assert_allclose(fit.fitted, np.repeat([0.5, 1 / (1e9 + 1)], 2), rtol=1e-8)


@pytest.mark.parametrize("first", [0, 5])
def test_many_levels(first):
    empty = np.arange(first, 500, 20)
    data = grouped(empty, n=60_000, n_levels=500)
    fit = fit_separated("y ~ factor(g)", data, family="poisson")
    np.testing.assert_allclose(fit.fitted, data.groupby("g").y.transform("mean"), rtol=1e-7)
    if first:
        assert fit.separated == [f"factor(g)[T.{level}]" for level in empty]
    else:  # against a reference at minus infinity, another empty level can go either way
        signs = np.where(np.isin(np.arange(500), empty), np.nan, np.inf)
        np.testing.assert_array_equal(fit.params, [-np.inf, *signs[1:]])


def test_a_rare_level_in_many_rows():
    data = grouped([], n=100_000)
    data.loc[50_000:50_002, ["g", "y"]] = [9, 1]
    fit = fit_separated("y ~ x + factor(g)", data, family="binomial")
    rest = gf.glm("y ~ x + factor(g)", data[data.g != 9], family="binomial")
    np.testing.assert_allclose(fit.params, [*rest.params, np.inf], atol=1e-7)


@pytest.mark.parametrize("link", LINKS[:3])
@pytest.mark.parametrize("gap", [20, 200, 5000])
@pytest.mark.parametrize("level", ["a", "z"])
def test_a_level_that_another_slope_fits_all_but_perfectly(link, gap, level):
    data = grouped([]).assign(g="m", x=lambda d: d.x + d.y / 2)
    both = pd.concat([data, pd.DataFrame({"g": level, "x": [-gap, gap], "y": [0.0, 1.0]})])
    fit, rest = (
        gf.glm(f, d, family=gf.Binomial(link)) for f, d in [("y~x+g", both), ("y~x", data)]
    )
    assert fit.separated == []
    np.testing.assert_allclose(fit.fitted, [*rest.fitted, 0, 1], atol=1e-8)
    assert fit.std_errors["x"] == pytest.approx(rest.std_errors["x"], rel=1e-6)
    assert fit.std_errors.iloc[-1] > 1e4


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("level", "ab")
def test_a_level_of_zeros_under_the_gaussian_inverse_link(level, sign):
    data = pd.DataFrame({"g": list("abc") * 4, "x": np.cos(np.arange(12)), "y": np.arange(3.0, 15)})
    data["y"] *= sign * (data.g != level)
    fit = fit_separated("y ~ g + x", data, family=gf.Gaussian("inverse"))
    rest = gf.glm("y ~ g + x", data[data.g != level], family=gf.Gaussian("inverse"))
    assert fit.deviance == pytest.approx(rest.deviance)
    assert fit.params["x"] == pytest.approx(rest.params["x"])
    assert not fit.fitted[data.g == level].any()
