"""Identities that hold for every family and link."""

import numpy as np
import pandas as pd
import pytest
from models import (
    SCALARS,
    assert_is_maximum,
    assert_same_fit,
    dummies,
    every_model,
    indicators,
    with_intercept,
)
from numpy.testing import assert_allclose

import glmfast as gf

pytestmark = every_model
FORMULA = "y ~ x + z + a"


@pytest.fixture
def data(model):
    return model.data()


def model_matrix(data):
    return with_intercept(data.x, data.z, dummies(data.a))


def repeated(data):
    return data.loc[data.index.repeat(data.copies)]


def test_the_score_is_zero_at_the_estimate(model, data):
    assert_is_maximum(model.fit(FORMULA, data), model, model_matrix(data), data.y)


def test_the_score_is_zero_with_weights_and_an_offset(model, data):
    fit = model.fit(FORMULA, data, weights="w", offset="o", cov="model")
    assert_is_maximum(fit, model, model_matrix(data), data.y, data.w, data.o)


def test_frequency_weights_equal_repeated_rows(model, data):
    options = {"weights": "w", "offset": "o"}
    fit = model.fit(FORMULA, data, freq_weights="copies", **options)
    assert_same_fit(fit, model.fit(FORMULA, repeated(data), **options), (*SCALARS, "df_null"))


def test_prior_weights_equal_repeated_rows_but_for_the_degrees_of_freedom(model, data):
    fit, expected = model.fit(FORMULA, data, weights="copies"), model.fit(FORMULA, repeated(data))
    assert_same_fit(fit, expected, ["deviance", "null_deviance"])
    assert_allclose(fit.cov / fit.dispersion, expected.cov / expected.dispersion, rtol=1e-6)
    assert fit.nobs == len(data)


@pytest.mark.parametrize("kind", ["weights", "freq_weights"])
def test_zero_weights_equal_dropped_rows(model, data, kind):
    data.loc[::5, ["copies", "y", "a", "x"]] = [0, -1.0, "unused", 1e6]
    fit = model.fit(FORMULA, data, **{kind: "copies"})
    expected = model.fit(FORMULA, data[data.copies > 0], **{kind: "copies"})
    assert_same_fit(fit, expected)
    pd.testing.assert_series_equal(fit.fitted, expected.fitted)


def test_offsets_by_formula_name_and_vector_agree_and_add(model, data):
    expected = model.fit(FORMULA, data, offset="o")
    assert_same_fit(model.fit(f"{FORMULA} + offset(o)", data), expected)
    assert_same_fit(model.fit(FORMULA, data, offset=data.o.to_numpy()), expected)
    assert_same_fit(model.fit(f"{FORMULA} + offset(o / 4)", data, offset=0.75 * data.o), expected)


def test_an_offset_along_a_column_moves_only_its_coefficient(model, data):
    plain = model.fit("y ~ x + o", data)
    fit = model.fit("y ~ x + o + offset(3 * o)", data)
    assert_allclose(
        plain.params - fit.params, [0, 0, 3], atol=1e-7 * plain.std_errors.min(), rtol=1e-9
    )
    assert_allclose(fit.deviance, plain.deviance, rtol=1e-12)


@pytest.mark.parametrize("offset", [None, "o"])
def test_the_null_model_keeps_weights_and_offset(model, data, offset):
    fit, null = (
        model.fit(f, data, weights="w", offset=offset, cov="model") for f in [FORMULA, "y ~ 1"]
    )
    assert_is_maximum(null, model, np.ones((len(data), 1)), data.y, data.w, data.get(offset, 0))
    assert_allclose(fit.null_deviance, null.deviance, rtol=1e-10)
    assert fit.df_null == null.df_resid


def test_without_an_intercept_the_null_model_is_the_offset(model, data):
    offset = data.o + model.predictor(0)
    fit = model.fit("y ~ 0 + x", data, offset=offset)
    assert_is_maximum(fit, model, data[["x"]].to_numpy(), data.y, offset=offset)
    null = model.distribution.unit_deviance(data.y, model.link.mean(offset)).sum()
    assert_allclose(fit.null_deviance, null, rtol=1e-12)
    assert fit.df_null == len(data)
    empty = model.fit("y ~ 0", data, offset=offset)
    assert_allclose(empty.deviance, null, rtol=1e-12)


def test_one_factor_fits_the_group_means(model, data):
    fit = model.fit("y ~ 0 + a", data)
    assert_is_maximum(fit, model, indicators(data.a), data.y)
    assert_allclose(model.link.mean(fit.params), data.groupby("a").y.mean(), rtol=1e-9)


def test_the_order_of_rows_does_not_matter(model, data):
    assert_same_fit(model.fit(FORMULA, data.sort_values("y")), model.fit(FORMULA, data))


def test_the_units_of_a_column_do_not_matter(model, data):
    plain = model.fit(FORMULA, data)
    fit = model.fit(FORMULA, data.assign(x=1e6 * data.x + 1e9, z=1e-9 * data.z))
    assert_allclose(fit.statistics[1:], plain.statistics[1:], atol=1e-7)
    assert_allclose(fit.fitted, plain.fitted, rtol=1e-9)


def test_the_start_does_not_matter(model, data):
    expected = model.fit(FORMULA, data)
    for start in [expected.params[::-1], [model.predictor(0.9), 0, 0, 0, 0], np.zeros(5)]:
        assert_same_fit(model.fit(FORMULA, data, start=start), expected)


def test_arrays_equal_the_formula(model, data):
    X, expected = model_matrix(data), model.fit(FORMULA, data)
    assert_same_fit(model.fit(X[:, 1:], data.y), expected)
    assert_same_fit(model.fit(data[["x", "z", "a"]], data.y), expected)
    assert_same_fit(model.fit(X, data.y, intercept=False), expected, ["deviance", "dispersion"])


def test_predictions_of_the_training_rows_are_the_fitted_values(model, data):
    fit = model.fit(FORMULA, data, offset="o")
    eta = model_matrix(data) @ fit.params + data.o
    assert_allclose(fit.predict(data, scale="link"), eta, atol=1e-13)
    assert_allclose(fit.predict(data), fit.fitted, rtol=1e-13)


def test_lrtest_is_the_scaled_fall_in_deviance(model, data):
    small, large = model.fit("y ~ x + z", data), model.fit(FORMULA, data)
    test = gf.lrtest(small, large).iloc[1]
    scale = 2 * large.dispersion if model.has_dispersion else 1
    assert test.df == 2
    assert_allclose(test.statistic, (small.deviance - large.deviance) / scale, rtol=1e-12)
