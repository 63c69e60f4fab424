"""Crossed and nested factors with levels that lack an outcome, on few rows and on many."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import problem
from cases import dummies
from numpy.testing import assert_allclose
from random_problems import Case
from scipy.special import expit
from verifier import judge

import glmfast as gf

FAMILIES = [gf.Binomial(), gf.Binomial(), gf.Binomial("probit"), gf.Poisson(), gf.Gaussian("log")]
FORMULAS = [
    "a + x",
    "a + b",
    "a + b + x",
    "nest + a + x",
    "a + b + nest",
    "a + b + a:x",
    "0 + a + b",
]


def sparse_case(seed, n_rows):
    rng = np.random.default_rng(seed)
    family, formula = FAMILIES[seed % len(FAMILIES)], FORMULAS[seed % len(FORMULAS)]
    a, b = (
        rng.choice(k, n_rows, p=shares / shares.sum())
        for k in rng.integers(4, 12, 2)
        for shares in [np.exp(rng.normal(size=k) * np.log(n_rows) / 3)]
    )
    x = rng.integers(-8, 9, n_rows) / 8
    eta = x / 2 + rng.choice([0, 0, 0, -9, 9], 12)[a] + rng.choice([0, 0, 0, 0, -18], 12)[b]
    y = 1.0 * (rng.random(n_rows) < expit(eta))
    if family.rows != "binomial":
        y *= rng.integers(0, 4, n_rows)
    factors = {"a": a, "b": b, "nest": a // 3}
    columns = {name: dummies(codes) for name, codes in factors.items()}
    columns |= {"x": [x], "a:x": [x * (a == level) for level in np.unique(a)], "0": []}
    first = a == a.min() if "0" in formula else np.ones(n_rows)
    plain = np.column_stack([first, *(c for term in formula.split(" + ") for c in columns[term])])
    data = pd.DataFrame({name: pd.Categorical(codes) for name, codes in factors.items()})
    inputs = f"y ~ {formula}", data.assign(x=x, y=y)
    return Case(family, inputs, {}, 1.0 * plain, np.eye(plain.shape[1]), y)


@pytest.mark.parametrize(("n_rows", "seeds"), [(120, range(20)), (2500, range(20, 35))])
def test_the_verifier_confirms_rows_and_signs(n_rows, seeds):
    outcomes = [judge(sparse_case(seed, n_rows)) for seed in seeds]
    assert outcomes.count("limit") > len(seeds) / 2


def test_a_gap_in_a_level_without_events_is_noticed():
    rng = np.random.default_rng(0)
    g = np.resize(list("abc"), 3000)
    X = pd.DataFrame({"g": pd.Categorical(g), "x": rng.normal(size=3000)})
    y = rng.poisson(2.0 * (g != "b"))
    X.loc[1, "x"] = np.nan
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        assert gf.glm(X, y, family="poisson").nobs == 2999


def test_a_factor_that_is_all_but_nested_is_not_aliased():
    rng = np.random.default_rng(0)
    town = np.resize(np.arange(400), 40_000)
    region = town // 50
    data = {"town": town, "region": region, "y": rng.normal(size=len(town))}
    formula = "y ~ factor(town) + factor(region)"
    assert len(gf.glm(formula, data).aliased) == 7
    region[0] = 3
    fit = gf.glm(formula, data)
    assert len(fit.aliased) == 6
    assert fit.fitted[0] == pytest.approx(data["y"][0])


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("negative_binomial", "negative_binomial"),
        ("inflated_poisson", gf.ZeroInflated()),
        ("hurdle_poisson", gf.Hurdle()),
        ("hurdle_negative_binomial", gf.Hurdle("negative_binomial")),
        ("multinomial", "multinomial"),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + I(2 * x) + g"])
@pytest.mark.parametrize("level", ["a", "c"])
def test_many_rows_have_the_limit_of_their_counts(kind, family, formula, level):
    data = max((problem(kind, seed)[1] for seed in range(4)), key=len)
    data.loc[data.g == level, "y"] = 0
    formula += " | 1" * kind.startswith("inflated")  # with more, there are several peaks
    copies = np.where(data.g == "c", 1, 30_000 // len(data))  # a sample misses a rare level
    few = gf.glm(formula, data, family=family, freq_weights=copies)
    many = gf.glm(formula, data.loc[data.index.repeat(copies)], family=family)
    assert many.separated == few.separated != []
    assert_allclose(many.params, few.params, rtol=1e-6, atol=1e-8)
    assert_allclose(many.std_errors, few.std_errors, rtol=1e-5)
    assert many.loglik == pytest.approx(few.loglik, rel=1e-10)
    assert_allclose(many.predict(data), few.predict(data), rtol=1e-6)
