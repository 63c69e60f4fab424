"""Starts, boundaries, units and tails. `outcome` verifies each fit independently."""

import numpy as np
import pandas as pd
import pytest
from cases import dummies, outcome
from exact_rows import inverse_link
from random_problems import FAMILIES

import glmfast as gf

MODELS = [kind(link) for kind in [*FAMILIES, gf.Exponential] for link in kind.links]
CONTINUOUS = [family for family in MODELS if family.rows not in ("binomial", "poisson")]
POSITIVE = [family for family in CONTINUOUS if family.rows != "gaussian"]


def ordinary(family, n=120):
    rng = np.random.default_rng(1)
    columns = [rng.random(n), rng.random(n)]
    mu = 2 + columns[0] + 0.5 * columns[1]
    if family.rows == "binomial":
        return columns, 1.0 * (rng.random(n) < mu / 7)
    return columns, rng.poisson(mu) if family.rows == "poisson" else rng.gamma(8, mu / 8)


@pytest.mark.parametrize("family", MODELS, ids=str)
@pytest.mark.parametrize("start", [[0, 0, 0], [-5, 3, 9], [1e3, 0, 0], [1e15, 1, 1], [1e300] * 3])
def test_a_bad_start_does_not_change_the_answer(family, start):
    columns, y = ordinary(family)
    plain, started = (
        gf.glm(np.transpose(columns), y, family=family, start=s) for s in (None, start)
    )
    assert (abs(started.params - plain.params) < 1e-6 * plain.std_errors).all()


@pytest.mark.parametrize("family", CONTINUOUS, ids=str)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_of_the_response(family, unit):
    columns, y = ordinary(family)
    plain, scaled = (gf.glm(np.transpose(columns), y * u, family=family) for u in (1, unit))
    np.testing.assert_allclose(scaled.fitted, plain.fitted * unit, rtol=1e-8)
    np.testing.assert_allclose(scaled.statistics[1:], plain.statistics[1:], rtol=1e-7)


@pytest.mark.parametrize("family", MODELS, ids=str)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_of_columns_and_weights(family, unit):
    columns, y = ordinary(family)
    weights = np.full(len(y), unit)
    assert outcome(family, columns, y, scales=[unit, 1 / unit], weights=weights) == "interior"


@pytest.mark.parametrize("family", POSITIVE, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails(family, seed):
    rng = np.random.default_rng(seed)
    columns = [rng.lognormal(0, 1.5, 80), rng.standard_t(2, 80)]
    assert outcome(family, columns, rng.lognormal(0, 3, 80)) in ("interior", "boundary")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_probability_of_one(link, seed):
    rng = np.random.default_rng(seed)
    x = np.arange(60.0)
    y = (rng.random(60) < np.exp((x - 50) / 25)) | (x > 45)
    assert outcome(gf.Binomial(link), [x], y, shifts=1.7e9) == "boundary"


@pytest.mark.parametrize("link", ["identity", "sqrt"])
@pytest.mark.parametrize("empty", [0, 2])
def test_a_level_of_zeros_is_on_the_boundary(link, empty):
    data = pd.DataFrame({"g": np.repeat([0, 1, 2, 3], 4), "y": np.arange(16.0)})
    data.loc[data.g == empty, "y"] = 0
    with pytest.warns(gf.GlmfastWarning, match="boundary"):
        fit = gf.glm("y ~ factor(g)", data, family=gf.Poisson(link))
    assert fit.on_boundary and not fit.separated
    np.testing.assert_allclose(fit.fitted, data.groupby("g").y.transform("mean"), rtol=1e-9)
    assert fit.tidy().drop(columns="estimate").isna().all(axis=None)


@pytest.mark.parametrize("link", ["identity", "sqrt"])
@pytest.mark.parametrize("first", [[0, 1, 0], [0, 0, 0]])
def test_small_counts_beside_huge_ones(link, first):
    y = np.array([*first, 1e9, 1e9 + 3e4, 1e9 - 1e4, 0, 2, 0])
    kind = outcome(gf.Poisson(link), dummies(np.repeat([0, 1, 2], 3)), y)
    assert kind == ("interior" if any(first) else "boundary")


def test_trials_near_a_billion():
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=30), np.full(30, 1e9)
    for link in ["logit", "probit", "cloglog", "cauchit"]:
        y = rng.binomial(10**9, inverse_link(link, 3 * x - 1)) / trials
        assert outcome(gf.Binomial(link), [x], y, weights=trials) == "interior"


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("far", [-1000, -30, 30, 1000])
@pytest.mark.parametrize("event", [0, 1])
def test_one_row_far_in_a_tail(link, far, event):
    x = np.linspace(-2, 2, 21)
    y = np.append(np.round(1e4 * inverse_link(link, x)) / 1e4, event)
    weights = np.append(np.full(21, 1e4), 1)
    assert outcome(gf.Binomial(link), [np.append(x, far)], y, weights=weights) == "interior"


@pytest.mark.parametrize("family", MODELS, ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_offsets_that_put_the_usual_start_out_of_range(family, intercept):
    columns, y = ordinary(family)
    offset = np.linspace(-0.3, 0.3, len(y)) - 3 * columns[0]
    kind = outcome(family, columns, y, offset=offset, intercept=intercept)
    assert kind != "refused" or not intercept


@pytest.mark.parametrize("family", [gf.Poisson(), gf.Gamma("log"), gf.Binomial()], ids=str)
@pytest.mark.parametrize("size", [30, 300])
def test_an_exposure_whose_logarithm_was_forgotten(family, size):
    columns, y = ordinary(family)
    assert outcome(family, columns, y, offset=np.linspace(0, size, len(y))) == "interior"


@pytest.mark.parametrize(
    "family", [gf.Gamma(), gf.Poisson("identity"), gf.Binomial("log")], ids=str
)
def test_no_feasible_coefficients(family):
    with pytest.raises(gf.DataError, match="add an intercept"):
        gf.glm("y ~ 0 + x", {"x": [-1, 1, 2], "y": [1, 1, 1]}, family=family)


def test_a_mean_changes_sign_under_the_inverse_link():
    data = {"g": list("aaabbbccc"), "y": [1, 2, 3, 0.1, 0.1, -0.5, 9, -1, 1]}
    fit = gf.glm("y ~ g", data, family=gf.Gaussian("inverse"))
    np.testing.assert_allclose(fit.fitted, np.repeat([2, -0.1, 3], 3), rtol=1e-8)


def test_a_negative_mean_is_out_of_reach_of_the_log_link():
    data = {"g": list("aaabbb"), "y": [1, 2, 3, 0.1, 0.1, -0.5]}
    with pytest.warns(gf.GlmfastWarning, match="3 rows"):
        fit = gf.glm("y ~ g", data, family=gf.Gaussian("log"))
    np.testing.assert_allclose(fit.params, [np.log(2), -np.inf])
    assert fit.deviance == pytest.approx(2 + 0.27)


def test_too_few_iterations():
    columns, y = ordinary(gf.Poisson())
    with pytest.raises(gf.ConvergenceError, match="max_iter=1"):
        gf.glm(np.transpose(columns), y, family="poisson", max_iter=1)


@pytest.mark.parametrize("family", [gf.Gamma("log"), gf.InverseGaussian("log")], ids=str)
def test_a_fitted_mean_beyond_the_largest_float(family):
    x, y = np.append(np.ones(500), 100), np.linspace(1e9, 2e9, 501)
    assert outcome(family, [x], y, intercept=False) == "interior"


def test_a_mean_changes_sign_after_its_coefficients_have_cancelled():
    data = {"a": [1, 0], "y": [20.371215153474274, -0.07134063971377863]}
    weights = [2610572297.3631034, 2278454166.965744]
    fit = gf.glm("y ~ a", data, family=gf.Gaussian("inverse"), weights=weights)
    assert list(fit.fitted) == pytest.approx(data["y"], rel=1e-9)
