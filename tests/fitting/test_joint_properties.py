"""Identities that hold for every model with several parts or an estimated shape."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joint_models import every_joint_model
from models import assert_same_fit, dummies, with_intercept
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, stats

import glmfast as gf

pytestmark = every_joint_model
FORMULA = "y ~ x + z + a"


@pytest.fixture
def data(model):
    return model.data()


def model_matrix(data):
    return with_intercept(data.x, data.z, dummies(data.a))


def test_scores_and_curvatures_are_derivatives_of_the_density(model, data):
    fit, y = model.fit("y ~ 1", data), data.y.to_numpy(float)
    parts = fit.params.to_numpy()[:, None] + [data.x / 2, data.z / 2][: len(fit.params)]
    etas = np.vstack([parts, *(np.full(len(y), shape) for shape in model.shapes)])
    k, likelihood = len(etas), fit.family.likelihood()
    terms = likelihood.row_terms(y, etas)

    def derivative(function, a):
        step = 1e-5 * np.eye(k)[a][:, None]
        return (function(etas + step) - function(etas - step)) / 2e-5

    for a in range(k):
        score = derivative(lambda at: model.log_density(y, *at), a)
        assert_allclose(terms[2 + a], score, rtol=1e-6, atol=1e-7)
        curvatures = -derivative(lambda at: likelihood.row_terms(y, at)[2 : 2 + k], a)
        assert_allclose(terms[2 + k + a * (a + 1) // 2 :][: a + 1], curvatures[: a + 1], 1e-6, 1e-7)


@pytest.mark.parametrize("n", [400, 26_000], ids=["small", "started from a sample"])
def test_the_estimate_maximises_an_independent_likelihood(model, n):
    rows = model.data()
    fit = model.fit(FORMULA, rows.loc[rows.index.repeat(n // 400)])
    X, y, beta = model_matrix(rows), rows.y.to_numpy(float), fit.params.to_numpy()

    def loglik(values):
        parts = np.split(values[: len(beta)], range(5, len(beta), 5))
        etas = [X[:, : len(part)] @ part for part in parts]
        return model.log_density(y, *etas, *values[len(beta) :]).sum()

    values = np.append(beta, np.log([fit.theta][: len(model.shapes)]))
    if fit.power > 0:
        best = optimize.minimize_scalar(lambda t: -loglik([*beta, t, fit.power]), (-0.2, 0.2))
        values = np.append(beta, [best.x, fit.power])
    assert_allclose(fit.loglik, loglik(values) * n / 400, rtol=1e-10)
    slopes = [loglik(values + step) - loglik(values - step) for step in 1e-5 * np.eye(len(values))]
    assert_allclose(np.array(slopes) / 2e-5, 0, atol=1e-4)


def test_weights_equal_repeated_rows(model, data):
    expected = model.fit(FORMULA, data.loc[data.index.repeat(data.copies)])
    assert_same_fit(model.fit(FORMULA, data, freq_weights="copies"), expected)
    fit = model.fit(FORMULA, data, weights="copies")
    assert_same_fit(fit, expected, ["deviance", "null_deviance", "loglik"])


def test_zero_weights_and_missing_values_equal_dropped_rows(model, data):
    data.loc[::5, ["copies", "y", "a", "x"]] = [0, -1, "unused", 1e6]
    data.loc[1::7, "z"] = np.nan
    fit = model.fit(FORMULA, data, weights="copies")
    expected = model.fit(FORMULA, data[data.copies > 0].dropna(), weights="copies")
    assert_same_fit(fit, expected)
    assert fit.fitted.index.equals(expected.fitted.index)


def test_arrays_equal_the_formula(model, data):
    X, expected = model_matrix(data)[:, 1:], model.fit(FORMULA, data)
    for matrix in [X, sparse.csr_array(X)]:
        fit = model.fit(matrix, data.y)
        assert_same_fit(fit, expected)
        assert_allclose(fit.predict(matrix), expected.fitted, rtol=1e-7)


def test_the_start_and_the_order_of_rows_do_not_matter(model, data):
    expected = model.fit(FORMULA, data)
    assert_same_fit(model.fit(FORMULA, data.sort_values("y")), expected)
    for start in [expected.params, np.zeros(len(expected.params)), 0 * expected.params - 30]:
        assert_same_fit(model.fit(FORMULA, data, start=start), expected)


def test_an_aliased_column_changes_nothing(model, data):
    expected = model.fit(FORMULA, data)
    fit = model.fit("y ~ x + z + v + a", data.assign(v=data.x - data.z))
    is_aliased = fit.params.index.get_level_values(-1) == "v"
    assert fit.aliased == list(fit.params.index[is_aliased])
    assert_allclose(fit.tidy()[~is_aliased], expected.tidy(), rtol=1e-6, atol=1e-9)
    assert_allclose([fit.aic, fit.df_resid], [expected.aic, expected.df_resid], rtol=1e-12)
    new = data[:2].assign(v=(data.x - data.z)[:2] + np.arange(2))
    assert_allclose(fit.predict(new).iloc[0], expected.fitted.iloc[0], rtol=1e-7)
    assert np.isnan(fit.predict(new).iloc[1]).all()


def test_powers_of_calendar_years_fit_at_full_rank(model, data):
    data["t"], formula = (10 * data.x).round(), "y ~ t + I(t^2) + I(t^3)"
    fit, expected = model.fit(formula, data.assign(t=data.t + 2010)), model.fit(formula, data)
    assert_allclose(fit.loglik, expected.loglik, rtol=1e-11)
    cubic = fit.params.index.get_level_values(-1) == "I(t^3)"
    assert_allclose(fit.tidy()[cubic], expected.tidy()[cubic], rtol=1e-6)


def test_a_pickle_predicts_from_every_form_of_input(model, data):
    fit = model.fit(FORMULA, data)
    loaded = pickle.loads(pickle.dumps(fit))
    assert str(loaded.summary()) == str(fit.summary())
    assert f"{fit.loglik:,.7g}" in loaded.summary()._repr_html_()
    assert_array_equal(loaded.predict(data), fit.fitted)
    assert_array_equal(loaded.predict(data.to_dict("list")), fit.fitted)
    assert_allclose(loaded.predict(data.iloc[3].to_dict()), fit.fitted.iloc[3], rtol=1e-13)
    assert pd.DataFrame(loaded.predict(data.assign(x=np.nan))).isna().all(axis=None)


def test_lrtest_compares_log_likelihoods(model, data):
    small, large = model.fit("y ~ x + z", data), model.fit(FORMULA, data)
    test, df = gf.lrtest(small, large).iloc[1], len(large.params) - len(small.params)
    gain = 2 * (large.loglik - small.loglik)
    assert_allclose([test.df, test.statistic, test.pvalue], [df, gain, stats.chi2.sf(gain, df)])
    with pytest.raises(gf.DataError, match="not nested"):
        gf.lrtest(small, model.fit("y ~ x + a", data))
    with pytest.raises(gf.DataError, match="different rows"):
        gf.lrtest(small, model.fit(FORMULA, data[1:]))


def test_too_few_iterations_raise(model, data):
    with pytest.raises(gf.ConvergenceError, match="max_iter=1"):
        model.fit(FORMULA, data, max_iter=1)
