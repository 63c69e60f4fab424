"""`lrtest` judges nesting by span, and refuses only what is shown to be wrong."""

import pickle

import numpy as np
import pytest
from models import BY_NAME
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import glmfast as gf

POISSON = BY_NAME["poisson-log"]
DATA = POISSON.data()


def fit(terms, data=DATA, family="poisson", **options):
    return gf.glm(f"y ~ {terms}", data, family=family, **options)


def reloaded(fit):
    return pickle.loads(pickle.dumps(fit))


def assert_chi_squared(small, large, df):
    test = gf.lrtest(small, large).iloc[1]
    statistic = 2 * (large.loglik - small.loglik)
    assert test.df == df
    assert_allclose([test.statistic, test.pvalue], [statistic, stats.chi2.sf(statistic, df)], 1e-7)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ("1", "x", 1),
        ("0", "x", 2),
        ("0 + x", "x", 1),
        ("x", "poly(x, 2)", 1),
        ("x + I(x^2)", "poly(x, 3)", 1),
        ("scale(x)", "ns(x, 4)", 3),
        ("I(x + z)", "z + x", 1),
        ("I(1e9 * x)", "I(x + 2000) + I(1e-9 * z)", 1),
        ("a", "C(a, sum) + x", 1),
        ("C(a, helmert)", "relevel(a, 'r') * b", 9),
        ("I(a == 'q')", "a", 1),
        ("1", "0 + a", 2),
        ("a + b", "a:b", 6),
        ("x + I(2 * x)", "x + z + I(x - z)", 1),
        ("x + offset(o)", "x + o", 1),
        ("offset(o)", "x + offset(o + 2 * x + 1)", 1),
        ("1", "o + offset(o)", 1),
    ],
)
def test_nested_by_span(small, large, df):
    assert_chi_squared(fit(small), fit(large), df)


def test_arrays_nest_in_formulas_and_sparse_matrices():
    small = POISSON.fit(DATA.x.to_numpy(), DATA.y.astype("int16"))
    assert_chi_squared(small, fit("x + a"), 2)
    assert_chi_squared(small, POISSON.fit(sparse.csr_array(DATA[["z", "x"]]), DATA.y), 1)


def test_a_constant_nests_under_any_link():
    assert_chi_squared(fit("1"), fit("x", family=gf.Poisson("sqrt")), 1)


def test_weights_of_one_are_no_weights():
    assert_chi_squared(fit("1", weights=np.ones(len(DATA))), fit("x"), 1)


def test_a_negative_zero_is_the_same_response():
    assert (DATA.y == 0).any()
    assert_chi_squared(fit("1", DATA.assign(y=DATA.y.mask(DATA.y == 0, -0.0))), fit("x"), 1)


def test_an_offset_by_name_is_the_one_in_the_formula():
    assert_chi_squared(fit("1", offset="o"), fit("x + offset(o)"), 1)


def test_rows_dropped_by_hand_are_the_same_rows():
    data = DATA.assign(z=DATA.z.mask(DATA.x > 0.9))
    assert_chi_squared(fit("x", data.dropna()), fit("x + z", data), 1)


def test_a_large_factor_nests_its_groups():
    data = POISSON.data(30_000).assign(g=lambda d: d.index % 200)
    assert_chi_squared(fit("factor(g %/% 10) + x", data), fit("x + factor(g)", data), 180)


def test_f_tests_use_the_largest_models_dispersion():
    fits = [fit(terms, family="gaussian") for terms in ["1", "z", "z + b"]]
    squares = np.array([((DATA.y - each.fitted) ** 2).sum() for each in fits])
    df, df_resid = np.array([1, 3]), len(DATA) - 5
    statistics = -np.diff(squares) / df / (squares[-1] / df_resid)
    table = gf.lrtest(*fits)
    assert table.model.tolist() == ["y ~ 1", "y ~ z", "y ~ z + b"]
    assert table.loc[0, ["df", "statistic", "pvalue"]].isna().all()
    assert_allclose(table.statistic[1:], statistics, rtol=1e-9)
    assert_allclose(table.pvalue[1:], stats.f.sf(statistics, df, df_resid), rtol=1e-9)


def test_the_order_does_not_matter():
    fits, columns = [fit("x"), fit("x + a")], ["df", "statistic", "pvalue"]
    assert_frame_equal(gf.lrtest(*fits[::-1])[columns], gf.lrtest(*fits)[columns])


def test_the_same_model_twice_has_no_test():
    test = gf.lrtest(fit("a"), fit("0 + a")).iloc[1]
    assert test.df == 0
    assert np.isnan(test.pvalue)


def test_pickled_results_serve():
    small, large = fit("x"), fit("x + a")
    assert_chi_squared(reloaded(small), large, 2)
    assert_chi_squared(reloaded(small), reloaded(large), 2)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("x", "z"),
        ("z", "x + a"),
        ("b", "a * x"),
        ("1", "0 + x + z"),
        ("x + I(z + 1e-4 * w)", "x + z + a"),
        ("x + I(1e-9 * w)", "x + z + a"),
        ("I(w + 1e8)", "x + z"),
        ("x + offset(o)", "x + z"),
        ("x", "x + z + offset(o)"),
        ("x + offset(o)", "x + z + offset(2 * o)"),
    ],
)
def test_not_nested(small, large):
    with pytest.raises(gf.DataError, match="not nested"):
        gf.lrtest(fit(small), fit(large))


def test_one_changed_value_in_many_rows_is_not_nested():
    data = POISSON.data(30_000)
    with pytest.raises(gf.DataError, match="not nested"):
        gf.lrtest(fit("x", data.assign(x=data.x.mask(data.index == 7, 2))), fit("x + z", data))


def test_pickled_results_are_refused_if_the_larger_fits_worse():
    with pytest.raises(gf.DataError, match="not nested"):
        gf.lrtest(reloaded(fit("x")), reloaded(fit("b")))


@pytest.mark.parametrize(
    ("small", "family"),
    [("x", "quasipoisson"), ("x", gf.Poisson("sqrt")), ("offset(o)", gf.Poisson("sqrt"))],
)
def test_other_families_and_links_are_not_nested(small, family):
    with pytest.raises(gf.DataError, match=r"not nested.*Poisson"):
        gf.lrtest(fit(small), fit(f"{small} + z", family=family))


OTHER_ROWS = {
    "fewer": {"data": DATA[1:]},
    "reordered": {"data": DATA[::-1]},
    "another response": {"data": DATA.assign(y=DATA.y + (DATA.index == 7))},
    "weights": {"weights": "w"},
    "frequencies": {"freq_weights": "copies"},
}


@pytest.mark.parametrize("keep", [lambda fit: fit, reloaded], ids=["live", "pickled"])
@pytest.mark.parametrize("name", OTHER_ROWS)
def test_different_rows(name, keep):
    with pytest.raises(gf.DataError, match="different rows"):
        gf.lrtest(keep(fit("1")), keep(fit("x", **OTHER_ROWS[name])))


def test_rows_lost_to_missing_values_are_explained():
    data = DATA.assign(z=DATA.z.mask(DATA.index < 3))
    with pytest.raises(gf.DataError, match=r"400 and 397.*missing values"):
        gf.lrtest(fit("x", data), fit("x + z", data))


@pytest.mark.parametrize(
    "arrange", [lambda a, b: [a], lambda a, b: [[a, b]], lambda a, b: [a, "x"]]
)
def test_it_needs_two_results(arrange):
    with pytest.raises(gf.DataError, match="two or more results"):
        gf.lrtest(*arrange(fit("1"), fit("x")))
