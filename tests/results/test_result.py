"""A result predicts, cannot be changed, pickles without its rows and notices edited data."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from models import BY_NAME, assert_same_fit, dummies, with_intercept
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse, stats

import glmfast as gf

POISSON = BY_NAME["poisson-log"]
DATA = POISSON.data()
NEW = POISSON.data(12, seed=1).set_axis(list("abcdefghijkk"))
X, Y = DATA[["x", "z"]].to_numpy(), DATA.y.to_numpy()


@pytest.fixture
def fit():
    return POISSON.fit("y ~ x + a", DATA)


def means(fit, offset=0.0):
    return np.exp(with_intercept(NEW.x, dummies(NEW.a)) @ fit.params + np.asarray(offset))


def reloaded(fit):
    return pickle.loads(pickle.dumps(fit))


# Tables


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_tidy_uses_z_or_t(family):
    fit = gf.glm("y ~ x + a", DATA[:30], family=family)
    law = stats.norm() if family == "poisson" else stats.t(26)
    statistic, margin = fit.params / fit.std_errors, law.ppf(0.95) * fit.std_errors
    expected = {
        "estimate": fit.params,
        "std_error": fit.std_errors,
        "statistic": statistic,
        "pvalue": 2 * law.sf(abs(statistic)),
        "lower": fit.params - margin,
        "upper": fit.params + margin,
    }
    assert_frame_equal(fit.tidy(level=0.9), pd.DataFrame(expected), rtol=1e-9, atol=0)
    assert_frame_equal(fit.conf_int(0.9), fit.tidy(level=0.9)[["lower", "upper"]])


def test_exponentiate_changes_only_estimates_and_intervals(fit):
    expected, ratios = fit.tidy(), ["estimate", "lower", "upper"]
    expected[ratios] = np.exp(expected[ratios])
    assert_frame_equal(fit.tidy(exponentiate=True), expected)


def test_a_fit_without_residual_degrees_of_freedom_has_no_dispersion():
    fit = gf.glm("y ~ x", {"x": [0, 1], "y": [1, 3]})
    assert_allclose(fit.params, [1, 2])
    assert np.isnan([fit.dispersion, *fit.std_errors, *fit.pvalues]).all()


# Prediction


def test_a_frame_gives_a_series_with_its_index(fit):
    assert_series_equal(fit.predict(NEW), pd.Series(means(fit), NEW.index), rtol=1e-13)
    assert_allclose(fit.predict(NEW[["a", "x"]], scale="link"), np.log(means(fit)), rtol=1e-13)
    assert fit.predict(NEW[:0]).empty


def test_without_data_the_training_rows_are_predicted(fit):
    assert_series_equal(fit.predict(), fit.fitted)
    assert_allclose(fit.predict(scale="link"), np.log(fit.fitted), rtol=1e-13)


def test_a_dict_gives_a_float_or_an_array(fit):
    intercept, slope, _, r = fit.params
    one = fit.predict({"x": 2, "a": "r"})
    assert type(one) is float
    assert_allclose(one, np.exp(intercept + 2 * slope + r))
    several = fit.predict({"x": [0, 1], "a": "p"})
    assert_allclose(several, np.exp([intercept, intercept + slope]), strict=True)


def test_a_fit_of_a_series_as_x_predicts_a_series():
    fit = POISSON.fit(DATA.x, Y)
    assert_allclose(fit.predict(DATA.x), fit.fitted, rtol=1e-13)


def test_levels_are_matched_by_value(fit):
    assert_allclose(fit.predict(NEW.assign(a=pd.Categorical(NEW.a, list("zrqp")))), means(fit))


@pytest.mark.parametrize("store", [np.asarray, np.ndarray.tolist, sparse.coo_array])
def test_an_array_gives_an_array(store):
    fit = POISSON.fit(X, Y)
    expected = np.exp(with_intercept(X[:5]) @ fit.params.to_numpy())
    predicted = fit.predict(store(X[:5]))
    assert type(predicted) is np.ndarray
    assert_allclose(predicted, expected, rtol=1e-13, strict=True)
    assert_allclose(fit.predict(store(X[0])), expected[:1], rtol=1e-13)


def test_a_fit_of_a_frame_as_x_takes_columns_by_name_or_an_array():
    fit = POISSON.fit(DATA[["x", "z"]], Y)
    assert_allclose(fit.predict(DATA[["z", "w", "x"]]), fit.fitted, rtol=1e-13)
    assert_allclose(fit.predict(X), fit.fitted, rtol=1e-13)
    assert_allclose(fit.predict(X[0]), fit.fitted[:1], rtol=1e-13)


def test_learnt_terms_keep_their_training_values():
    fit = POISSON.fit("y ~ poly(x, 2) + ns(z, 3) + scale(w)", DATA)
    assert_allclose(fit.predict(DATA[7:9]), fit.fitted[7:9], rtol=1e-12)


def test_offsets_in_prediction():
    named = POISSON.fit("y ~ x + a", DATA, offset="o")
    vector = POISSON.fit("y ~ x + a", DATA, offset=DATA.o)
    expected = means(named, NEW.o)
    assert_allclose(POISSON.fit("y ~ x + a + offset(o)", DATA).predict(NEW), expected)
    assert_allclose(named.predict(NEW), expected)
    assert_allclose(named.predict(NEW[["x", "a"]], offset=0), means(named))
    for offset in ["o", NEW.o, NEW.o.tolist()]:
        assert_allclose(vector.predict(NEW, offset=offset), expected)
    assert_allclose(vector.predict(DATA, offset=DATA.o[::-1]), vector.fitted)


@pytest.mark.parametrize("column", ["x", "a", "o"])
def test_a_missing_value_gives_nan_in_its_row(column):
    fit, gap = POISSON.fit("y ~ x + a", DATA, offset="o"), NEW.index == "c"
    predicted = fit.predict(NEW.assign(**{column: NEW[column].mask(gap)}))
    assert_allclose(predicted, np.where(gap, np.nan, means(fit, NEW.o)))
    assert np.isnan(fit.predict({"x": 0, "a": "p", "o": 0} | {column: None}))


@pytest.mark.parametrize("link", gf.Binomial.links[:4])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_gap_in_an_array_gives_nan_in_its_row(link, store):
    fit = gf.glm(X, Y > 4, family=gf.Binomial(link))
    assert np.isnan(fit.predict(store([[0, 1], [np.nan, 0]]))).tolist() == [False, True]


BY_FORMULA = {"formula": "y ~ x + a", "data": DATA}
BY_ARRAY = {"formula": X, "data": Y}
BAD_PREDICTIONS = {
    "unseen level": (BY_FORMULA, {"data": NEW.assign(a="s")}, "'a'.*'s'|'s'.*'a'"),
    "absent column": (BY_FORMULA, {"data": NEW[["x"]]}, "'a'"),
    "text for numbers": (BY_FORMULA, {"data": NEW.assign(x="high")}, "'x'"),
    "infinite value": (BY_FORMULA, {"data": NEW.assign(x=np.inf)}, "'x'.*infinite"),
    "an array for a formula": (BY_FORMULA, {"data": X}, "(?i)frame"),
    "scale": (BY_FORMULA, {"data": NEW, "scale": "terms"}, "'terms'"),
    "unexpected offset": (BY_FORMULA, {"data": NEW, "offset": 1}, "no offset"),
    "offset without data": (BY_FORMULA | {"offset": "o"}, {"offset": 1}, "needs the data"),
    "absent offset column": (BY_FORMULA | {"offset": "o"}, {"data": NEW[["x", "a"]]}, "'o'"),
    "absent offset": (BY_ARRAY | {"offset": DATA.o}, {"data": X}, "offset="),
    "short offset": (BY_ARRAY | {"offset": DATA.o}, {"data": X, "offset": [1, 2]}, "2 values"),
    "width": (BY_ARRAY, {"data": X[:, :1]}, "1 columns?, but the fit had 2"),
    "infinite array": (BY_ARRAY, {"data": [[0, np.inf]]}, "infinite"),
    "ragged lists": (BY_ARRAY, {"data": [[0, 1], [2]]}, "X must"),
}


@pytest.mark.parametrize("name", BAD_PREDICTIONS)
def test_a_bad_prediction_is_named(name):
    model, request, cause = BAD_PREDICTIONS[name]
    fit = gf.glm(**model)
    with pytest.raises(gf.GlmfastError, match=cause):
        fit.predict(**request)


@pytest.mark.parametrize(
    ("options", "cause"), [({"level": 95}, "0.95"), ({"method": "exact"}, "'exact'")]
)
def test_a_bad_interval_is_named(fit, options, cause):
    with pytest.raises(gf.DataError, match=cause):
        fit.conf_int(**options)


# Immutability


@pytest.mark.parametrize("name", ["params", "deviance", "family", "anything"])
def test_attributes_cannot_be_set(fit, name):
    with pytest.raises(AttributeError):
        setattr(fit, name, 0)


@pytest.mark.parametrize("name", ["params", "std_errors", "pvalues", "cov", "fitted"])
def test_editing_a_table_leaves_the_result_as_it_was(fit, name):
    table = getattr(fit, name)
    before = table.copy()
    table.iloc[:] = 0
    table.index.name = "edited"
    assert getattr(fit, name).equals(before)
    assert getattr(fit, name).index.name is None
    assert DATA.index.name is None


def test_copies_keep_their_rows(fit):
    for duplicate in [copy.copy(fit), copy.deepcopy(fit)]:
        assert_series_equal(duplicate.fitted, fit.fitted)


# Pickles


@pytest.mark.parametrize(
    "arguments",
    [
        lambda d: ("y ~ poly(x, 2) + ns(z, 3) + a * b + cut(w, 3) + offset(o)", d),
        lambda d: (d[["x", "a"]], d.y),
        lambda d: (d[["x", "z"]].to_numpy(), d.y),
    ],
    ids=["formula", "frame", "array"],
)
def test_a_pickle_is_small_and_still_serves(arguments):
    first, second = arguments(POISSON.data(20_000))
    fit = POISSON.fit(first, second, weights=np.linspace(1, 2, 20_000))
    assert len(pickle.dumps(fit)) < 15_000
    loaded, rows = reloaded(reloaded(fit)), (second if isinstance(first, str) else first)[:9]
    assert_same_fit(loaded, fit)
    assert str(loaded.summary()) == str(fit.summary())
    assert_array_equal(loaded.predict(rows), fit.predict(rows))
    with pytest.raises(gf.DataError, match="no training rows"):
        loaded.predict()


# Data that is changed after the fit


def swap(values):
    order = np.argsort(values.reshape(len(values), -1)[:, 0])[[0, -1]]
    values[order] = values[order[::-1]]


def nudge(values):
    values[-1] = np.nextafter(values[-1], 99)


EDITS = {
    "swap": swap,
    "nudge": nudge,
    "double": lambda values: np.multiply(values, 2, out=values),
    "negate": lambda values: np.negative(values, out=values),
    "blank": lambda values: values[:1].fill(np.nan),
}


def assert_unchanged_or_refused(fit, before):
    try:
        assert_series_equal(fit.fitted, before, check_exact=True)
    except gf.DataError as error:
        assert "changed in place" in str(error)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", ["formula", "data", "weights", "freq_weights", "offset"])
def test_an_edited_array_is_noticed(name, edit):
    given = BY_ARRAY | ({} if name in BY_ARRAY else {name: 1.0 + np.arange(len(Y)) % 3})
    given = {key: np.array(values) for key, values in given.items()}
    fit = gf.glm(**given, family="poisson")
    table = fit.tidy()
    EDITS[edit](given[name])
    with pytest.raises(gf.DataError, match="changed in place"):
        fit.predict()
    assert_frame_equal(fit.tidy(), table)


@pytest.mark.parametrize("part", ["data", "indices"])
def test_an_edited_sparse_matrix_changes_nothing_silently(part):
    matrix = sparse.csr_array(X * (np.arange(len(X))[:, None] % 2 == [0, 1]))
    fit = POISSON.fit(matrix, Y)
    before = fit.fitted
    getattr(matrix, part)[0] = 1
    assert_unchanged_or_refused(fit, before)


FRAME_EDITS = {
    "number": lambda d: d.loc.__setitem__((0, "x"), 5.0),
    "level": lambda d: d.loc.__setitem__((slice(0, 9), "a"), "q"),
    "missing level": lambda d: d.loc.__setitem__((0, "a"), None),
    "multiplier": lambda d: d.loc.__setitem__((slice(0, 9), "z"), 5.0),
    "column": lambda d: d.__setitem__("x", d.z),
    "deleted column": lambda d: d.pop("x"),
    "index": lambda d: setattr(d, "index", d.index[::-1]),
}


@pytest.mark.parametrize("edit", FRAME_EDITS)
def test_an_edited_frame_changes_nothing_silently(edit):
    data = DATA.astype({"a": "category"}).copy()
    fit = POISSON.fit("y ~ x + a + b:z", data)
    before = fit.fitted
    FRAME_EDITS[edit](data)
    assert_unchanged_or_refused(fit, before)
