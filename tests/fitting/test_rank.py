"""Dependent columns are found exactly, and nearly dependent ones keep their digits."""

import numpy as np
import pandas as pd
import pytest
from cases import dummies, outcome
from scipy import sparse
from verifier import independent_columns

import glmfast as gf

FAMILIES = ["gaussian", "poisson"]


def frame(n=600, n_levels=12):
    rng = np.random.default_rng(5)
    g = rng.permutation(n) % n_levels
    numbers = {name: rng.normal(size=n) for name in "xz"}
    factors = {"g": pd.Categorical(g), "h": pd.Categorical(g // 4), "u": np.sqrt(g)}
    return pd.DataFrame(numbers | factors | {"y": rng.poisson(6, n), "one": 7.3, "zero": 0.0})


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n_levels", [12, 48])
@pytest.mark.parametrize("terms", ["h g x", "g h x", "u g", "g u", "one x zero g", "u h z g"])
@pytest.mark.filterwarnings("ignore::glmfast.AliasingWarning")
def test_the_later_column_is_aliased(family, n_levels, terms):
    data = frame(n_levels=n_levels)
    fit = gf.glm("y ~ " + " + ".join(terms.split()), data, family=family)
    parts = [dummies(data[t].to_numpy()) if t in "gh" else [data[t]] for t in terms.split()]
    matrix = np.column_stack([np.ones(len(data)), *(c for part in parts for c in part)])
    kept = independent_columns(matrix)
    assert fit.aliased == list(fit.params.index[~kept])
    reduced = gf.glm(matrix[:, kept][:, 1:], data.y, family=family)
    np.testing.assert_allclose(fit.params[kept], reduced.params, atol=1e-8)
    np.testing.assert_allclose(fit.std_errors[kept], reduced.std_errors, rtol=1e-7)
    np.testing.assert_allclose(fit.predict(data), reduced.fitted, rtol=1e-9)
    assert fit.df_resid == len(data) - kept.sum()


@pytest.mark.parametrize("seed", range(20))
def test_a_rounded_combination_before_timestamps(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([5, 8, 200])
    x, z, t, w = rng.integers(-999, 999, (4, n)) / 64
    columns, shifts = [x, z, 0.3 * x - 1.7 * z, t, w], [0, 0, 0, 1.7e9, 2000]
    y = rng.normal(size=n)
    assert (
        outcome(gf.Gaussian(), columns, y, shifts=shifts, scales=[1e-9, 3, 1, 1, 1]) == "interior"
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows(storage):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 150)), rng.normal(size=60)
    fit = gf.glm(storage(x), y)
    assert fit.aliased == [f"x{k}" for k in range(59, 150)]
    assert (fit.deviance, fit.df_resid) == (0, 0)
    np.testing.assert_allclose(fit.params[:60], np.linalg.solve(np.c_[y**0, x[:, :59]], y), 1e-8)
    new = np.array([x[0], (x[1] + x[2]) / 2, rng.normal(size=150)])
    np.testing.assert_allclose(fit.predict(storage(new)), [y[0], (y[1] + y[2]) / 2, np.nan], 1e-8)


def test_an_empty_cell_has_no_prediction():
    data = {"a": list("ppqqrr") * 2, "b": list("uvuvuu") * 2, "y": np.arange(12)}
    fit = gf.glm("y ~ a * b", data, family="poisson")
    assert fit.aliased == ["a[T.r]:b[T.v]"]
    new = pd.DataFrame({"a": list("rrq"), "b": list("vuv")})
    np.testing.assert_allclose(fit.predict(new), [np.nan, 7.5, 6])


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_predictions_off_a_dependence_are_not_estimable(unit):
    data = frame().eval(f"total = (x + z) * {unit}")
    fit = gf.glm("y ~ x + z + total + zero", data)
    new = pd.DataFrame({"x": 50.0, "z": 0.1, "total": np.array([50.1, 50.2, 50.1]) * unit})
    expected = gf.glm("y ~ x + z", data).predict({"x": 50, "z": 0.1})
    np.testing.assert_allclose(
        fit.predict(new.assign(zero=[0, 0, unit])), [expected, np.nan, np.nan]
    )


@pytest.mark.parametrize("family", [*FAMILIES, gf.Poisson("sqrt")], ids=str)
@pytest.mark.parametrize(
    ("terms", "origin", "width"),
    [
        ("s + I(s^2)", 2010, 5),
        ("s + I(s^2) + I(s^3)", 2010, 10),
        ("s + I(s^2) + I(s^3) + I(s^4)", 2010, 10),
        ("s + I(s^2) + I(s^3) + I(s^4)", 1975, 45),
        ("s * t + I(s^2) + I(t^2)", 5_400_000, 500),
        ("s + t", 1.7e12, 1000),
        ("h * s", 1.7e9, 3600),
        ("g * s", 1.7e12, 10**8),
        ("0 + g + s", 1.7e9, 60),
    ],
)
def test_an_origin_far_away_changes_no_fitted_value(family, terms, origin, width):
    data, rng = frame(n_levels=40), np.random.default_rng(2)
    data["s"], data["t"] = rng.integers(-width, width + 1, (2, len(data))).astype(float)
    near = gf.glm(f"y ~ {terms}", data, family=family)
    far = gf.glm(f"y ~ {terms}", data.assign(s=data.s + origin, t=data.t + origin), family=family)
    assert far.aliased == []
    assert far.deviance == pytest.approx(near.deviance, rel=1e-9)
    assert far.statistics.iloc[-1] == pytest.approx(near.statistics.iloc[-1], rel=1e-6)
    # The terms of a fourth power cancel to a part in 1e10.
    np.testing.assert_allclose(far.fitted, near.fitted, rtol=1e-5)
