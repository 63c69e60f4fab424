"""The forms that the arguments of `glm` may take, and the errors for those that they may not."""

import numpy as np
import pandas as pd
import pytest
from models import BY_NAME, assert_same_fit
from numpy.testing import assert_allclose
from scipy import sparse, stats

import glmfast as gf

LOGISTIC, POISSON = BY_NAME["binomial-logit"], BY_NAME["poisson-log"]
DATA = POISSON.data(60).set_axis(range(100, 160))
X, Y = DATA[["x", "z"]].to_numpy(), DATA.y.to_numpy()


def changed(values, value):
    """A copy with its fourth row set to the value."""
    values = values.astype(float).copy()
    getattr(values, "iloc", values)[3] = value
    return values


# Binomial responses

BINARY_FORMS = {
    "integers": (lambda y: y.astype("int8"), None),
    "booleans": (lambda y: y == 1, None),
    "nullable booleans": (lambda y: (y == 1).astype("boolean"), None),
    "text": (lambda y: y.map({0: "no", 1: "yes"}), "yes"),
    "objects": (lambda y: y.map({0: "no", 1: "yes"}).astype(object), "yes"),
    "categories": (lambda y: pd.Categorical.from_codes(y.astype(int), ["well", "ill"]), "ill"),
    "an unused category": (
        lambda y: pd.Categorical.from_codes(2 * y.astype(int), ["well", "unknown", "ill"]),
        "ill",
    ),
}


@pytest.mark.parametrize("form", BINARY_FORMS)
def test_binary_responses(form):
    data = LOGISTIC.data()
    convert, event = BINARY_FORMS[form]
    expected, y = LOGISTIC.fit("y ~ x", data), convert(data.y)
    for fit in [
        LOGISTIC.fit("y ~ x", data.assign(y=y)),
        LOGISTIC.fit(data.x.to_numpy(), y),
        LOGISTIC.fit(data[["x"]], y),
    ]:
        assert_same_fit(fit, expected)
        assert event is None or f"y is {event}" in str(fit.summary())


def test_a_comparison_is_a_binary_response():
    expected = LOGISTIC.fit(X, 1.0 * (Y > 4))
    assert_same_fit(LOGISTIC.fit("y > 4 ~ x + z", DATA), expected)
    assert_same_fit(LOGISTIC.fit("I(y > 4) ~ x + z", DATA), expected)


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 20, len(DATA))
    hits = rng.binomial(trials, 0.5 + 0.3 * DATA.x)
    return DATA.assign(hits=hits, misses=trials - hits, trials=trials, share=hits / trials)


def test_counts_in_every_form(counts):
    expected = LOGISTIC.fit("cbind(hits, misses) ~ x + z", counts)
    exact = stats.binom.logpmf(counts.hits, counts.trials, expected.fitted).sum()
    assert_allclose(expected.loglik, exact, rtol=1e-12)
    pairs = counts[["hits", "misses"]]
    for fit in [
        LOGISTIC.fit("cbind(hits, trials - hits) ~ x + z", counts),
        LOGISTIC.fit("share ~ x + z", counts, weights="trials"),
        LOGISTIC.fit("hits / trials ~ x + z", counts, weights=counts.trials),
        LOGISTIC.fit(X, counts.share, weights=counts.trials),
        LOGISTIC.fit(X, pairs),
        LOGISTIC.fit(X, pairs.to_numpy()),
        LOGISTIC.fit(X, pairs.to_numpy().tolist()),
        LOGISTIC.fit(counts[["x", "z"]], pairs[::-1]),
    ]:
        assert_same_fit(fit, expected)


def test_counts_have_the_estimates_of_single_trials(counts):
    trials = pd.concat([counts.assign(y=1, n=counts.hits), counts.assign(y=0, n=counts.misses)])
    fit = LOGISTIC.fit("y ~ x", trials, freq_weights="n")
    assert_same_fit(fit, LOGISTIC.fit("cbind(hits, misses) ~ x", counts), ["dispersion"])
    assert fit.nobs == counts.trials.sum()


def test_frequency_weights_repeat_counts(counts):
    formula, repeated = "cbind(hits, misses) ~ x", counts.loc[counts.index.repeat(counts.copies)]
    expected = LOGISTIC.fit(formula, repeated)
    assert_same_fit(LOGISTIC.fit(formula, counts, freq_weights="copies"), expected)
    assert_same_fit(
        LOGISTIC.fit("share ~ x", counts, weights="trials", freq_weights="copies"), expected
    )


def test_rows_without_trials_or_with_missing_counts_are_left_out(counts):
    formula = "cbind(hits, misses) ~ x"
    expected = LOGISTIC.fit(formula, counts[4:])
    counts.loc[:102, ["hits", "misses"]] = 0
    fit = LOGISTIC.fit(formula, counts.assign(misses=changed(counts.misses, np.nan)))
    assert_same_fit(fit, expected)
    assert fit.n_dropped == 1


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_fractions_warn_at_the_callers_line_unless_the_family_is_quasi(family):
    with pytest.warns(gf.GlmfastWarning, match=f"not a whole number.*quasi{family}") as caught:
        fit = gf.glm("plogis(z) ~ x", DATA, family=family)
    assert [warning.filename for warning in caught] == [__file__]
    assert_same_fit(gf.glm("plogis(z) ~ x", DATA, family=f"quasi{family}"), fit, ["deviance"])


# Missing values

CALLS = {
    "formula": lambda d: ("y ~ x + z", d),
    "dict": lambda d: ("y ~ x + z", d.to_dict("list")),
    "frame": lambda d: (d[["x", "z"]], d.y),
    "array": lambda d: (d[["x", "z"]].to_numpy(), d.y.to_numpy()),
    "masked": lambda d: (np.ma.masked_equal(d[["x", "z"]].fillna(9).to_numpy(), 9), d.y),
    "sparse": lambda d: (sparse.csc_array(d[["x", "z"]].to_numpy()), d.y),
}
every_call = pytest.mark.parametrize("call", CALLS)


def fit_with_vectors(call, data, **options):
    vectors = {"weights": data.w, "freq_weights": data.copies, "offset": data.o}
    vectors = {name: vector.to_numpy() for name, vector in vectors.items()}
    return POISSON.fit(*CALLS[call](data), **vectors, **options)


@every_call
@pytest.mark.parametrize("column", ["y", "x", "w", "copies", "o"])
def test_a_row_with_a_missing_value_is_dropped_or_refused(call, column):
    data = DATA.assign(**{column: changed(DATA[column], np.nan)}).reset_index(drop=True)
    fit, expected = fit_with_vectors(call, data), fit_with_vectors("formula", data.dropna())
    assert_same_fit(fit, expected)
    assert fit.n_dropped == 1
    pd.testing.assert_series_equal(fit.fitted, expected.fitted, check_index_type=False)
    with pytest.raises(gf.DataError, match=r"missing.*row 3"):
        fit_with_vectors(call, data, missing="raise")


@every_call
def test_one_mask_covers_every_input(call):
    data = DATA.astype({"copies": float})
    for row, column in zip([100, 101, 101, 130, 159], ["y", "x", "w", "o", "z"], strict=True):
        data.loc[row, column] = np.nan
    data.loc[140, "copies"] = 0
    fit = fit_with_vectors(call, data)
    assert_same_fit(fit, fit_with_vectors("formula", data.dropna().drop(140)))
    assert fit.n_dropped == 4


@pytest.mark.parametrize("model", ["gaussian-identity", "binomial-logit", "gamma-inverse"])
@pytest.mark.parametrize("row", [0, 12_345, 29_999])
def test_one_gap_in_a_large_array_is_found(model, row):
    model = BY_NAME[model]
    X = np.random.default_rng(0).normal(size=(30_000, 3))
    y = model.response(X)
    X[row, 1] = np.nan
    assert_same_fit(model.fit(X, y), model.fit(np.delete(X, row, 0), np.delete(y, row)))


def test_gaps_in_unused_columns_drop_nothing():
    assert POISSON.fit("y ~ x", DATA.assign(z=np.nan), missing="raise").nobs == len(DATA)


# Other forms


@pytest.mark.parametrize("call", ["formula", "frame", "sparse"])
def test_series_are_matched_by_index(call):
    other = DATA.sample(frac=1, random_state=0)
    first, second = CALLS[call](DATA)
    second = other.y if call == "frame" else second
    fit = POISSON.fit(first, second, weights=other.w, freq_weights=other.copies, offset=other.o)
    assert_same_fit(fit, fit_with_vectors("array", DATA))
    assert fit.fitted.index.equals(DATA.index)


def test_vectors_may_be_lists_columns_or_names():
    expected = POISSON.fit(X, Y, weights=DATA.w.to_numpy())
    for fit in [
        POISSON.fit(X, Y.tolist(), weights=DATA.w.tolist()),
        POISSON.fit(X, Y[:, None], weights=DATA[["w"]]),
        POISSON.fit(X, DATA[["y"]], weights=tuple(DATA.w)),
        POISSON.fit("y ~ x + z", data=DATA, weights="w"),
    ]:
        assert_same_fit(fit, expected)


def test_coefficients_are_named_after_the_columns():
    assert list(gf.glm(X, Y).params.index) == ["Intercept", "x0", "x1"]
    assert list(gf.glm(X, Y, intercept=False).params.index) == ["x0", "x1"]
    assert list(gf.glm(DATA.z, Y).params.index) == ["Intercept", "z"]
    assert list(gf.glm(DATA[["a", "x"]], Y).params.index) == ["Intercept", "a[T.q]", "a[T.r]", "x"]


def test_a_column_of_x_may_be_called_y():
    frame = pd.DataFrame(X, columns=["y", "weights"])
    assert_same_fit(POISSON.fit(frame, Y, weights=Y + 1), POISSON.fit(X, Y, weights=Y + 1))


def test_an_array_without_columns_fits_the_intercept():
    assert_same_fit(POISSON.fit(X[:, :0], Y), POISSON.fit("y ~ 1", DATA))


@pytest.mark.parametrize(
    "family", ["inverse_gaussian", "inverse.gaussian", gf.InverseGaussian, gf.InverseGaussian()]
)
def test_a_family_is_a_name_a_class_or_an_object(family):
    assert gf.glm(X, Y + 1, family=family).family == gf.InverseGaussian("inverse_squared")


def test_the_callers_data_is_left_as_it_was():
    data = DATA.assign(x=changed(DATA.x, np.nan))
    before = data.copy()
    POISSON.fit("y ~ scale(x) + a + offset(o)", data, weights="w", offset="o").predict(data)
    pd.testing.assert_frame_equal(data, before)


# Bad input


def on_frame(formula="y ~ x", data=DATA, **options):
    return lambda: gf.glm(formula, data, **options)


def on_arrays(x=X, y=Y, **options):
    return lambda: gf.glm(x, y, **options)


def with_y(value, family):
    return on_frame(data=DATA.assign(y=changed(Y * 0 + 1, value)), family=family)


BAD_INPUT = {
    "unknown column": (on_frame("y ~ depth"), "'depth'"),
    "broken formula": (on_frame("y ~ (x + "), r"y ~ \(x \+"),
    "no response": (on_frame("~ x"), "no response"),
    "two parts": (on_frame("y ~ x | z"), r"gaussian.*\|"),
    "no data": (on_frame(data=None), "formula and its data"),
    "data first": (on_frame(DATA, "y ~ x"), "formula comes first"),
    "an array as data": (on_frame(data=X), "(?i)frame"),
    "no rows": (on_frame(data=DATA[:0]), "no rows"),
    "no rows in X": (on_arrays(X[:0], Y[:0]), "no rows"),
    "no complete row": (on_frame(data=DATA.assign(x=np.nan)), "'x'"),
    "no complete row in X": (on_arrays(X * np.nan), "missing"),
    "unknown family": (on_frame(family="poison"), "'poison'.*poisson"),
    "no family": (on_frame(family=None), "family None"),
    "the base class": (on_frame(family=gf.Family), "(?i)family"),
    "unknown link": (lambda: gf.Poisson("logit"), "'logit'.*log, identity, sqrt"),
    "negative count": (with_y(-1, "poisson"), "zero or positive.*'y'.*row 103.*-1"),
    "zero for gamma": (with_y(0, "gamma"), "positive.*'y'.*row 103"),
    "zero for inverse Gaussian": (with_y(0, "inverse_gaussian"), "positive.*'y'.*row 103"),
    "count for binomial": (with_y(2, "binomial"), "0 to 1.*row 103.*cbind"),
    "infinite response": (with_y(np.inf, "gaussian"), "'y'.*infinite.*row 103"),
    "three levels": (on_frame("a ~ x", family="binomial"), "'a' has 3"),
    "one level": (on_frame("a ~ x", DATA.assign(a="p"), family="binomial"), "'a' has 1"),
    "text response": (on_frame("a ~ x"), "'a'"),
    "cbind for Poisson": (on_frame("cbind(y, y) ~ x", family="poisson"), "two columns"),
    "negative failures": (on_frame("cbind(y, 3 - y) ~ x", family="binomial"), "negative count"),
    "no trials": (on_frame("cbind(0 * y, 0 * y) ~ x", family="binomial"), "no trials"),
    "negative weights": (on_frame(weights=changed(DATA.w, -1)), "weights.*negative.*row 103"),
    "negative frequencies": (on_frame(freq_weights=-DATA.w), "freq_weights.*negative"),
    "infinite weights": (on_frame(weights=changed(DATA.w, np.inf)), "weights.*infinite.*row 103"),
    "zero weights": (on_frame(weights=0 * Y), "weight of zero"),
    "short weights": (on_frame(weights=Y[:9]), "weights.* 9 .* 60 "),
    "fractional frequencies": (on_frame(freq_weights=0.5), "freq_weights.*whole numbers"),
    "text weights": (on_frame(weights="a"), "'a'"),
    "unknown weights": (on_frame(weights="wt"), "'wt'"),
    "weights of other rows": (on_frame(weights=pd.Series(Y)), "index of 'weights'"),
    "named weights for an array": (on_arrays(weights="w"), "'w'.*vector"),
    "infinite offset": (on_frame(offset=changed(DATA.o, -np.inf)), "offset.*infinite.*row 103"),
    "a matrix as offset": (on_frame(offset=X), "offset"),
    "infinite X": (on_arrays(changed(X, np.inf)), "infinite.*row 3"),
    "infinite sparse X": (on_arrays(sparse.csr_array(changed(X, np.inf))), "infinite.*row 3"),
    "infinite y": (on_arrays(y=changed(Y, np.inf)), "'y'.*infinite.*row 3"),
    "text X": (on_arrays(DATA[["x", "a"]].to_numpy()), "X must hold numbers"),
    "complex X": (on_arrays(X + 1j), "complex"),
    "complex y": (on_arrays(y=Y + 1j), "'y'"),
    "ragged X": (on_arrays([[1, 2], [3]], [1, 2]), "X must"),
    "three dimensions": (on_arrays(X[None]), r"shape \(1, 60, 2\)"),
    "no X": (on_arrays(None), "X must"),
    "short y": (on_arrays(y=Y[:9]), "'y' has 9 .* 60 "),
    "sparse y": (on_arrays(y=sparse.csr_array(Y[:, None])), "'y'"),
    "three responses": (on_arrays(y=np.ones((60, 3))), "'y'"),
    "intercept with a formula": (on_frame(intercept=False), r"0 \+"),
    "missing": (on_frame(missing="omit"), "missing.*'omit'"),
    "short start": (on_frame(start=[0]), "start.* 2 "),
    "text start": (on_frame(start="ab"), "start"),
    "max_iter": (on_frame(max_iter=0), "max_iter"),
    "tol": (on_frame(tol=-1), "tol"),
    "n_threads": (on_frame(n_threads=1.5), "n_threads"),
    "firth for Gaussian": (on_frame(firth=True), "firth"),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_is_named(name):
    call, cause = BAD_INPUT[name]
    with pytest.raises(gf.GlmfastError, match=cause):
        call()


def test_a_fit_that_runs_out_of_steps_is_not_returned():
    with pytest.raises(gf.ConvergenceError, match="max_iter"):
        gf.glm(X, Y, family="poisson", start=[30, 0, 0], max_iter=1)
