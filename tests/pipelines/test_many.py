"""Every row of `glm_many` is what `glm` gives for that fit alone."""

import pickle
import warnings
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, dok_array

import glmfast as gf
import glmfast.many.run
from glmfast.fitting.peaks import is_concave

UNUSUAL = pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
FAMILIES = [
    gf.Gaussian(),
    gf.Gaussian("log"),
    gf.Binomial(),
    gf.QuasiBinomial("probit"),
    gf.Poisson(),
    gf.Poisson("identity"),
    gf.QuasiPoisson(),
    gf.Gamma(),
    gf.Gamma("log"),
    gf.InverseGaussian("log"),
    gf.NegativeBinomial(),
    gf.NegativeBinomial("sqrt"),
    gf.NegativeBinomial(theta=3),
    gf.Tweedie(power=1.4),
]


@pytest.fixture
def left_to_glm(monkeypatch):
    """The positions of the fits that the kernel did not do."""
    positions, ask = [], glmfast.many.run._ask_glm
    monkeypatch.setattr(
        glmfast.many.run,
        "_ask_glm",
        lambda plan, k, *more: positions.append(k) or ask(plan, k, *more),
    )
    return positions


def draw(family, rng, eta):
    if family.rows == "binomial":
        return rng.binomial(1, 1 / (1 + np.exp(-eta))).astype(float)
    if family.is_count or family.rows == "tweedie":
        return rng.poisson(4 * np.exp(eta) * rng.gamma(12, 1 / 12, eta.shape)).astype(float)
    return rng.gamma(5, np.exp(eta))


def sites(family, n_sites=8):
    rng = np.random.default_rng(1)
    site = rng.permutation(np.repeat(np.arange(n_sites), rng.integers(60, 300, n_sites)))
    n = len(site)
    data = pd.DataFrame({"site": site, "x": rng.normal(size=n), "w": rng.integers(0, 4, n)})
    data["f"], data["g"] = rng.choice(list("abcd"), n), rng.choice(list("pq"), n)
    data["y"] = draw(family, rng, 0.2 * data["x"].to_numpy())
    return data.set_axis(rng.permutation(n))


def assert_row(fits, key, fit):
    for table in ["params", "std_errors", "statistics", "pvalues"]:
        expected = getattr(fit, table).reindex(fits.params.columns)
        assert_allclose(getattr(fits, table).loc[key], expected, 1e-6, 1e-9, err_msg=table)
    for figure in ["deviance", "dispersion", "theta", "nobs", "df_resid"]:
        assert_allclose(getattr(fits, figure)[key], getattr(fit, figure), 1e-6, err_msg=figure)
    assert_allclose(fits[key].params, fit.params, 1e-12)


def assert_test(fits, key, small, large):
    expected = gf.lrtest(small, large).loc[1, ["df", "statistic", "pvalue"]].astype(float)
    assert_allclose(fits.lrtest.loc[key], expected, 1e-6, 1e-9)


@UNUSUAL
@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_groups(family, left_to_glm):
    data = sites(family)
    data = data[(data["site"] != 2) | (data["f"] != "c")].copy()
    data.loc[data.index[::17], "x"] = np.nan
    formula, options = "y ~ x * g + f", {"family": family, "freq_weights": "w"}
    fits = gf.glm_many(formula, data, by="site", reduced="~ g", **options)
    assert len(left_to_glm) <= 2 if is_concave(family) else set(left_to_glm) == set(range(8))
    assert fits.status[2] == "not estimable: f[T.c]"
    for key, rows in data.groupby("site"):
        fit = gf.glm(formula, rows, **options)
        assert_row(fits, key, fit)
        assert_test(fits, key, gf.glm("y ~ g", rows.dropna(), **options), fit)
        assert fits[key].fitted.index.equals(fit.fitted.index)


@UNUSUAL
@pytest.mark.parametrize("family", FAMILIES, ids=str)
@pytest.mark.parametrize("per_fit", [False, True])
def test_responses(family, per_fit, left_to_glm):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(90, 3))
    Y = draw(family, rng, 0.2 * X[:, :1] + np.zeros(10))
    X[5, 2], Y[7, 3] = np.nan, np.nan
    shape = Y.shape if per_fit else 90
    weights, offset = rng.integers(1, 4, shape), rng.uniform(0, 0.01, shape)
    fits = gf.glm_many(
        X, Y, family=family, weights=weights, offset=offset, reduced=X[:, :1], shrink=False
    )
    assert 3 in left_to_glm
    assert len(left_to_glm) <= 4 if is_concave(family) else set(left_to_glm) == set(range(10))
    for k in range(10):
        own = (slice(None), k) if per_fit else slice(None)
        options = {"family": family, "weights": weights[own], "offset": offset[own]}
        fit = gf.glm(X, Y[:, k], **options)
        assert_row(fits, k, fit)
        assert_test(fits, k, gf.glm(X[:, :1] + 0 * X[:, 2:], Y[:, k], **options), fit)


def test_infinite_theta_and_zeros_do_not_each_need_glm(left_to_glm):
    rng = np.random.default_rng(3)
    X, Y = rng.normal(size=(60, 2)), rng.poisson(5, (60, 40))
    Y[:, 30:] = 0
    with pytest.warns(gf.GlmfastWarning, match="10 separated") as caught:
        fits = gf.glm_many(X, Y, family="negative_binomial", shrink=False)
    assert len(caught) == 1 and len(left_to_glm) <= 4 and np.isinf(fits.theta[:30]).sum() > 5
    with warnings.catch_warnings(action="ignore"):
        for k in [*range(31), 39]:
            assert_row(fits, k, gf.glm(X, Y[:, k], family="negative_binomial"))


@UNUSUAL
@pytest.mark.parametrize(
    ("formula", "kept"),
    [
        ("y ~ x + g + f", ["x", "g[T.q]"]),
        ("y ~ x * f + g", ["g[T.q]"]),
        ("y ~ 0 + g + f + x", ["x"]),
        ("y ~ x + C(f, 'sum')", ["x"]),
        ("y ~ 0 + f + x", ["f[b]", "f[c]", "f[d]", "x"]),
    ],
)
def test_no_coefficient_changes_its_meaning(formula, kept):
    data = sites(gf.Gaussian(), 3).query("site != 1 or f != 'a'")
    fits = gf.glm_many(formula, data, by="site")
    row, fit = fits.params.loc[1].dropna(), gf.glm(formula, data.query("site == 1"))
    assert list(row.index) == kept and fits.status[1] != "ok"
    assert_allclose(row, fit.params[kept])
    assert_allclose(fits[1].params, fit.params)


@UNUSUAL
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(x, 3) + scale(w)",
        "y ~ .",
        "y ~ 1",
        "y ~ x + I(2 * x)",
        "y ~ x + factor(many) + offset(x)",
        "y ~ 0 + x + x:f",
        "y ~ x + I(x > 0)",
    ],
)
def test_formulas(formula):
    data = sites(gf.Poisson(), 4)
    data["many"] = data.groupby("site").cumcount() % 40
    data = data.query("site != 1 or many != 7")
    fits = gf.glm_many(formula, data, by="site", family="poisson")
    for key, rows in data.groupby("site"):
        assert_row(fits, key, gf.glm(formula, rows.drop(columns="site"), family="poisson"))


def test_trials_and_two_keys():
    data = sites(gf.Poisson(), 3)
    formula = "cbind(y, w) ~ x"
    fits = gf.glm_many(formula, data, by=["site", "g"], family="binomial", offset=data["x"][::-1])
    assert len(fits) == 6
    for key, rows in data.groupby(["site", "g"]):
        assert_row(fits, key, gf.glm(formula, rows, family="binomial", offset="x"))


def test_failures_stop_no_other_fit():
    data = sites(gf.Poisson(), 6).assign(z=lambda data: np.exp(data["x"]))
    for site, column, value in [(0, "y", -1), (1, "z", 0), (2, "y", np.nan), (3, "y", 0.5)]:
        data.loc[data["site"] == site, column] = value
    with pytest.warns(gf.GlmfastWarning) as caught:
        fits = gf.glm_many("y ~ log(z)", data, by="site", family="poisson", reduced="~ 1")
    assert len(caught) == 2 and "whole number" in str(caught[1].message)
    for site, reason in enumerate(["zero or positive", "log needs", "no row is left"]):
        assert fits.status[site].startswith("failed") and reason in fits.status[site]
        assert fits.params.loc[site].isna().all() and fits.lrtest.loc[site].isna().all()
        with pytest.raises(gf.DataError, match=reason):
            fits[site]
    assert_row(fits, 5, gf.glm("y ~ log(z)", data.query("site == 5"), family="poisson"))


@UNUSUAL
def test_threads_and_neighbours_change_no_bit():
    rng = np.random.default_rng(4)
    X, Y = rng.normal(size=(30, 3)), rng.poisson(rng.gamma(1, 2, (30, 300))).astype(float)
    Y[0, ::50] = 1e200
    one = gf.glm_many(X, Y, family="poisson", n_threads=1).std_errors.to_numpy()
    three = gf.glm_many(X, Y[:, ::-1], family="poisson", n_threads=3).std_errors.to_numpy()
    np.testing.assert_array_equal(one, three[::-1])


def test_frames_are_matched_by_label_and_copied():
    data = sites(gf.Poisson(), 2)
    X, Y = data[["x", "f"]].copy(), data[["y", "w"]]
    offsets = pd.DataFrame({"w": 0.1 * data["x"], "y": 0.0})
    fits = gf.glm_many(X, Y[::-1], family="poisson", offset=offsets, reduced=X[["x"]][::-1])
    fit, small = (gf.glm(x, Y["w"], family="poisson", offset=offsets["w"]) for x in (X, X[["x"]]))
    assert_test(fits, "w", small, fit)
    X.iloc[0, 0] = 100.0
    assert_row(fits, "w", fit)
    loaded = pickle.loads(pickle.dumps(fits))
    assert loaded.lrtest.equals(fits.lrtest)
    with pytest.raises(gf.DataError, match="pickled"):
        loaded["w"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_frames(convert):
    data = sites(gf.Poisson(), 2).reset_index(drop=True)
    fits = gf.glm_many("y ~ x + f", convert(data), by="site")
    assert_row(fits, 1, gf.glm("y ~ x + f", data.query("site == 1")))
    fits = gf.glm_many(convert(data[["x", "f"]]), convert(data[["y", "w"]]), offset="x")
    assert_row(fits, "w", gf.glm("w ~ x + f", data, offset="x"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "by="),
        ({"by": "place"}, "no column"),
        ({"family": "beta"}, "one linear predictor"),
        ({"reduced": "~ f"}, "not nested"),
        ({"reduced": "w ~ 1"}, "response"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gf.GlmfastError, match=message):
        gf.glm_many("y ~ x", sites(gf.Poisson(), 2), **{"by": "site"} | options)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negative_binomial"])
def test_a_model_without_coefficients(family):
    data = sites(gf.Poisson(), 2)
    fits = gf.glm_many("y ~ 0", data, by="site", family=family)
    tested = gf.glm_many("y ~ x", data, by="site", family=family, reduced="~ 0")
    for key, rows in data.groupby("site"):
        empty = gf.glm("y ~ 0", rows, family=family)
        assert_row(fits, key, empty)
        assert_test(tested, key, empty, gf.glm("y ~ x", rows, family=family))


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_responses_in_any_frame(frame):
    x, columns = [0, 0, 1, 1], {"a": [1, 3, 5, None], "b": [True, False, True, True]}
    assert_allclose(gf.glm_many(x, frame(columns)).params.loc[["a", "b"]], [[2, 3], [0.5, 0.5]])
    with pytest.raises(gf.DataError, match="day"):
        gf.glm_many(x, frame({"a": x, "day": np.arange(4).astype("datetime64[ms]")}))


def test_responses_in_a_dict_are_aligned():
    x = pd.DataFrame({"x": [0, 0, 1, 1]})
    y = pd.Series([1, 3, 5, 7])
    assert_allclose(gf.glm_many(x, {"a": y[::-1], "b": y}).params, [[2, 4], [2, 4]])


def test_predictors_in_a_dict_are_aligned():
    rows = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]})
    fits = gf.glm_many({"x": rows.x[::-1]}, rows[["y"]], reduced={"x": rows.x[[0, 2, 1, 3]]})
    assert_allclose(fits.params, [[2, 4]])
    assert_allclose(fits["y"].params, [2, 4])
    assert fits.lrtest["df"].tolist() == [0]


def test_ragged_weights_are_refused():
    with pytest.raises(gf.DataError, match="weights"):
        gf.glm_many([0, 1], [[1, 2], [3, 4]], weights=[[1, 2], [3]])


def test_dask_responses_are_refused():
    dd = pytest.importorskip("dask.dataframe")
    with pytest.raises(gf.DataError, match="compute"):
        gf.glm_many([0, 1, 2], dd.from_pandas(pd.DataFrame({"a": [1, 2, 4]})))


def test_a_sparse_matrix_of_keys_is_no_frame():
    x, y = dok_array([[0], [0], [1], [1]]), dok_array([[1, 0], [3, 2], [5, 0], [7, 4]])
    assert_allclose(gf.glm_many(x, y).params, [[2, 4], [1, 1]])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("storage", ["array", "factors"])
def test_gaussian_responses_that_share_an_inverse_keep_their_digits(intercept, storage):
    rng = np.random.default_rng(20)
    X = pd.DataFrame({"year": 2000.0 + rng.integers(0, 20, 400), "x": rng.normal(size=400)})
    X = X.assign(f=pd.Categorical(np.arange(400) % 40)) if storage == "factors" else X.to_numpy()
    signal = np.asarray(X)[:, 1].astype(float)
    noise = rng.normal(size=(400, 6)) * [1, 1e-2, 1e-7, 1, 1, 1e-60]
    Y = noise + signal[:, None] * [0, 1, 1, 1, 1, 0] + [0, 0, 0, 1e4, 1e9, 0]
    options = {"intercept": intercept, "weights": rng.uniform(0.1, 5, 400)}
    fits = gf.glm_many(X, Y, **options)
    for k in range(6):
        fit = gf.glm(X, Y[:, k], **options)
        assert_allclose(fits.std_errors.loc[k], fit.std_errors, 1e-7)
        assert (abs(fits.params.loc[k] - fit.params) < 1e-5 * fit.std_errors).all()


@UNUSUAL
@pytest.mark.parametrize("family", ["binomial", "quasibinomial"])
def test_fractional_weights_of_groups_get_the_sandwich_of_glm(family, left_to_glm):
    data = sites(gf.Binomial(), 4)
    data["w"] = (data["w"] + 1) * np.where(data["site"] == 0, 1, 0.37)
    data.loc[data["site"] == 1, "y"] /= 2
    data.loc[data.index[::17], "f"] = None
    options = {"family": family, "weights": "w"}
    fits = gf.glm_many("y ~ x + f", data, by="site", reduced="~ x", **options)
    assert set(left_to_glm) - {1} == {2, 3}
    for key, rows in data.groupby("site"):
        fit = gf.glm("y ~ x + f", rows, **options)
        assert_row(fits, key, fit)
        assert_test(fits, key, gf.glm("y ~ x", rows.dropna(), **options), fit)


@pytest.mark.parametrize("shape", [80, (80, 5)])
def test_the_scale_of_fractional_weights_buys_no_precision(shape):
    rng = np.random.default_rng(5)
    X, Y, weights = rng.normal(size=(80, 3)), rng.integers(0, 2, (80, 5)), rng.lognormal(size=shape)
    X[0, 2] = np.nan
    small, large = (
        gf.glm_many(X, Y, family="binomial", weights=scale * weights, reduced=X[:, :1])
        for scale in (1, 1000)
    )
    assert_allclose(small.std_errors, large.std_errors, 1e-7)
    assert_allclose(small.lrtest["pvalue"], large.lrtest["pvalue"], 1e-7, equal_nan=False)
    assert_allclose(large.std_errors.loc[3], large[3].std_errors)


def test_only_rates_that_are_no_counts_are_warned_of():
    rng = np.random.default_rng(6)
    x, exposures = rng.normal(size=30), rng.uniform(1, 9, 30)
    rates = rng.poisson(5, (30, 4)) / exposures[:, None]
    gf.glm_many(x, rates, family="poisson", weights=exposures)
    rates[0, 2] += 0.01
    with pytest.warns(gf.CountWarning, match="in 1 of the fits, such as 2"):
        gf.glm_many(x, rates, family="poisson", weights=exposures)


def test_each_class_of_warning_comes_once_with_its_own_count():
    data = sites(gf.Poisson(), 5).assign(z=lambda data: data["x"] ** 2)
    data.loc[data["site"] < 2, "z"] = 1.0 * (data["f"] == "b")
    data.loc[data["site"] == 4, "y"] += 0.5
    with pytest.warns(gf.GlmfastWarning) as caught:
        gf.glm_many("y ~ z + f", data, by="site", family="poisson")
    assert [(w.category, str(w.message)[:4]) for w in caught] == [
        (gf.AliasingWarning, "in 2"),
        (gf.CountWarning, "in 1"),
    ]


def test_groups_that_are_spelt_alike_are_warned_of():
    data = {"site": ["north", "North "] * 3, "y": [1, 2, 3, 5, 8, 13]}
    with pytest.warns(gf.LevelWarning, match="site"):
        gf.glm_many("y ~ 1", data, by="site")


def test_a_read_only_mapping_and_odd_cells():
    x = MappingProxyType({"x": [0, 0, 1, 1, 1]})
    Y = np.array([[1], [3], [5], [7], [""]], object)
    assert_allclose(gf.glm_many(x, Y).params, [[2, 4]])


def test_a_pandas_y_reads_blanks_as_missing_and_refuses_complex_numbers():
    x, y = np.arange(5.0), [1, 3, 2, 6, 5]
    fits = gf.glm_many(x, pd.DataFrame({"a": [" ", *y[1:]], "b": y}))
    assert_allclose(fits.params.loc["a"], gf.glm(x[1:], y[1:]).params)
    with pytest.raises(gf.DataError, match="must hold numbers"):
        gf.glm_many(x, pd.DataFrame({"a": np.add(y, 1j)}))


def test_tables_too_large_to_hold_are_refused():
    with pytest.raises(gf.DataError, match="Y as a dense matrix"):
        gf.glm_many(np.arange(1e5), csr_array((10**5, 10**6)))
    rows = np.arange(52_000)
    with pytest.raises(gf.DataError, match="26,000 fits and 26,000 coefficients"):
        gf.glm_many("y ~ factor(g)", {"y": rows, "g": rows % 26_000, "k": rows // 2}, by="k")
