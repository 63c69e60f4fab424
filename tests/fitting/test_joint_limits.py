"""Limits, edges and degenerate input of the models with several parts or an estimated shape."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from joint_models import draw_beta, draw_class, draw_counts, draw_tweedie, log_count
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import glmfast as gf

COUNTS = ["poisson", "negative_binomial"]
WITH_ZEROS = [kind(count) for kind in (gf.ZeroInflated, gf.Hurdle) for count in COUNTS]


def rows(draw, n=300):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, n)
    return pd.DataFrame({"y": draw(rng, x), "x": x, "g": np.resize(list("abc"), n)})


def underdispersed(rng, x):
    return rng.binomial(6, np.exp(x / 2) / 3)


def fit_limit(*arguments, match="no finite estimate", **options):
    with pytest.warns(gf.GlmfastWarning, match=match):
        return gf.glm(*arguments, **options)


def assert_same_table(table, expected):
    assert_allclose(table[["estimate", "std_error"]], expected[["estimate", "std_error"]], 1e-6)


@pytest.mark.parametrize("zero_part", ["1", "x", "g"])
@pytest.mark.parametrize("count", COUNTS)
def test_without_excess_zeros_the_count_part_is_the_plain_fit(count, zero_part):
    data = rows(underdispersed)
    data.loc[[data.x.idxmin(), data.x.idxmax()], "y"] = 2
    family = gf.ZeroInflated(count)
    fit = fit_limit(f"y ~ x | {zero_part}", data, family=family, match="no excess zeros")
    plain = gf.glm("y ~ x", data, family="poisson")
    assert fit.on_boundary
    assert fit.params["zero", "Intercept"] == -inf
    assert "The data has no excess zeros" in str(fit.summary())
    assert_same_table(fit.tidy().loc["count"], plain.tidy())
    assert_allclose(
        [fit.loglik, fit.deviance - fit.null_deviance],
        [plain.loglik, plain.deviance - plain.null_deviance],
    )
    new = {"x": [-9.0, 0.0, 9.0], "g": list("abc")}
    assert_allclose(fit.predict(new), plain.predict(new), rtol=1e-7)
    assert_allclose(fit.predict_proba(new), plain.predict_proba(new), rtol=1e-6, atol=1e-100)


def test_without_zeros_an_inflated_negative_binomial_is_the_plain_one():
    data = rows(draw_counts(2, 0)).eval("y = y + 1")
    family = gf.ZeroInflated("negative_binomial")
    fit = fit_limit("y ~ x", data, family=family, match="no excess zeros")
    plain = gf.glm("y ~ x", data, family="negative_binomial")
    assert_allclose([*fit.params["count"], fit.theta], [*plain.params, plain.theta], rtol=1e-7)


@pytest.mark.parametrize("family", [*WITH_ZEROS, gf.NegativeBinomial(), gf.Tweedie()], ids=str)
def test_a_level_of_zeros_leaves_the_fit_of_the_other_rows(family):
    data = rows(draw_tweedie if family == gf.Tweedie() else draw_counts(2, 1))
    data.loc[data.g == "b", "y"] = 0
    data["x"] = 1.7e9 + 1e4 * data.x  # a timestamp
    fit = fit_limit("y ~ x + g", data, family=family)
    rest = gf.glm("y ~ x + g", data[data.g != "b"], family=family)
    unusual = fit.params.index.difference(rest.params.index)
    assert sorted(fit.separated + fit.aliased) == sorted(unusual)
    assert_allclose(fit.params.drop(unusual), rest.params, rtol=1e-6)
    assert_allclose(
        fit.std_errors.drop(unusual) / fit.dispersion**0.5,
        rest.std_errors / rest.dispersion**0.5,
        1e-6,
    )
    assert_allclose(fit.loglik, rest.loglik, rtol=1e-10)
    assert_allclose(fit.predict(data), rest.fitted.reindex(data.index, fill_value=0), rtol=1e-6)
    small = gf.glm("y ~ x", data, family=family)
    assert_allclose(gf.lrtest(small, fit).statistic[1], 2 * (rest.loglik - small.loglik))


def test_a_hurdle_has_no_count_for_a_level_without_positive_rows():
    data = rows(draw_counts(0, 1))
    data.loc[data.g == "b", "y"] = 0
    fit = gf.glm("y ~ g | x", data, family=gf.Hurdle())
    assert fit.aliased == [("count", "g[T.b]")]
    assert_array_equal(fit.predict(part="count").isna(), data.g == "b")
    assert_same_table(
        fit.tidy().loc["zero"], gf.glm("I(y > 0) ~ x", data, family="binomial").tidy()
    )


@pytest.mark.parametrize("count", COUNTS)
def test_a_hurdle_of_zeros_and_ones_is_a_logistic_model(count):
    data = rows(draw_counts(0, 1)).eval("y = 1 * (y > 0)")
    fit = fit_limit("y ~ x", data, family=gf.Hurdle(count))
    logistic = gf.glm("y ~ x", data, family="binomial")
    assert_array_equal(fit.params["count"], [-inf, nan])
    assert_allclose(fit.loglik, logistic.loglik)
    assert_allclose(fit.fitted, logistic.fitted)


@pytest.mark.parametrize("kind", [gf.ZeroInflated, gf.Hurdle])
def test_an_infinite_theta_gives_the_poisson_version(kind):
    data = rows(lambda rng, x: underdispersed(rng, x) * (rng.random(len(x)) < 0.5))
    fit, poisson = (gf.glm("y ~ x | 1", data, family=kind(count)) for count in COUNTS[::-1])
    assert (fit.theta, fit.on_boundary, poisson.on_boundary) == (inf, True, False)
    assert_same_table(fit.tidy(), poisson.tidy())
    assert_allclose(fit.predict_proba(), poisson.predict_proba(), rtol=1e-6)
    assert gf.lrtest(poisson, fit).pvalue[1] == 1


def test_as_a_hurdles_theta_vanishes_its_counts_become_logarithmic():
    y = np.repeat([0, 1, 2, 30, 100], [50, 40, 6, 3, 1])
    fit = fit_limit("y ~ 1", {"y": y}, family=gf.Hurdle("negative_binomial"), match="go to 0")
    best = optimize.minimize_scalar(lambda t: -stats.logser.logpmf(y[50:], special.expit(t)).sum())
    assert (fit.on_boundary, fit.separated) == (True, [("count", "Intercept")])
    assert_allclose(fit.loglik, 100 * np.log(0.5) - best.fun, rtol=1e-9)
    assert_allclose(fit.fitted, y.mean(), rtol=1e-7)


@pytest.mark.parametrize("family", [*WITH_ZEROS, gf.Tweedie()], ids=str)
def test_a_response_of_zeros_is_refused(family):
    with pytest.raises(gf.DataError, match="zero in every row"):
        gf.glm("y ~ x", rows(lambda rng, x: 0 * x), family=family)


@pytest.mark.parametrize("reference", [0, 1, 2])
def test_a_class_that_a_level_lacks_leaves_the_others_their_shares(reference):
    data = rows(draw_class).query("not (g == 'b' and y == 0)")
    fit = fit_limit("y ~ g", data, family=gf.Multinomial(reference))
    counts = pd.crosstab(data.g, data.y)
    shares = counts.div(counts.sum(axis=1), axis=0)
    assert_allclose(fit.predict({"g": list("abc")}), shares, rtol=1e-9)
    assert_allclose(fit.loglik, special.xlogy(counts, shares).to_numpy().sum())
    for label in set(counts) - {reference}:
        odds = counts[label] / counts[reference]
        with np.errstate(divide="ignore"):
            assert_allclose(fit.params[label], np.log(odds / [1, odds.a, odds.a]), atol=1e-9)
        error = np.sqrt(1 / counts[label].a + 1 / counts[reference].a)
        assert_allclose(fit.std_errors[label, "Intercept"], error)


def test_classes_that_a_column_separates():
    data = rows(lambda rng, x: np.where(x < 0.2, 0, 1 + (rng.random(len(x)) < x)))
    fit = fit_limit("y ~ x", data, family="multinomial")
    rest = gf.glm("I(y == 2) ~ x", data[data.y > 0], family="binomial")
    assert_array_equal(fit.params, [-inf, inf, -inf, inf])
    assert_allclose(fit.loglik, rest.loglik)
    p = rest.predict({"x": 0.7})
    assert_allclose(fit.predict({"x": [-5, 0.7]}), [[1, 0, 0], [0, 1 - p, p]])
    assert_array_equal(fit.predict({"x": [-5, 0.7]}, scale="link"), [[-inf, -inf], [inf, inf]])


def test_a_class_of_one_row():
    data = rows(draw_class)
    data.loc[data.x.idxmax(), "y"] = 3
    fit = fit_limit("y ~ x", data, family="multinomial")
    assert fit.separated == [(3, "Intercept"), (3, "x")]
    assert_same_table(
        fit.tidy()[:4], gf.glm("y ~ x", data[data.y < 3], family="multinomial").tidy()
    )


def test_a_beta_response_that_is_fitted_exactly_is_refused():
    data = rows(draw_beta)
    with pytest.raises(gf.DataError, match="300 of the 300 rows exactly"):
        gf.glm("y ~ x", data.assign(y=0.3), family="beta")
    with pytest.raises(gf.DataError, match="100 of the 300 rows exactly"):
        gf.glm("y ~ g | g", data.assign(y=data.y.where(data.g != "b", 0.3)), family="beta")


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("beta", [0.2, 0, 0.5, 1], r"rows 1, 3\). Squeeze"),
        ("beta", [20, 30, 50, 10], "divide percentages"),
        ("multinomial", ["a"] * 4, "from 2 to"),
        ("multinomial", [0.5, 1, 2, 3], "whole numbers"),
        (gf.Multinomial("c"), list("abab"), "not a class"),
        (gf.Hurdle(), [0, 1, -1, 2], "zero or positive"),
        ("tweedie", [0, 1, -1, 2], "zero or positive"),
    ],
)
def test_a_response_that_does_not_suit_is_refused(family, y, message):
    with pytest.raises(gf.DataError, match=message):
        gf.glm("y ~ 1", {"y": y}, family=family)


@pytest.mark.parametrize(("theta", "mean"), [(0.01, 50), (5, 1e9), (0.05, 1e9)])
def test_extreme_negative_binomials_reach_the_maximum(theta, mean):
    data = rows(lambda rng, x: rng.poisson(mean * rng.gamma(theta, 1 / theta, len(x))), 900)
    fit = gf.glm("y ~ g", data, family="negative_binomial")
    means = data.groupby("g").y.transform("mean")
    best = optimize.minimize_scalar(lambda t: -log_count(data.y, np.log(means), t).sum(), (-2, 0))
    assert_allclose(fit.fitted, means, rtol=1e-9)
    assert_allclose(fit.theta, np.exp(best.x), rtol=1e-2)  # SciPy's density is noisy at 1e9
    assert_allclose(fit.loglik, -best.fun, rtol=1e-7)


@pytest.mark.parametrize("link", ["sqrt", "identity"])
def test_a_level_of_zeros_is_on_the_boundary_of_the_other_links(link):
    data = rows(draw_counts(2, 0))
    data.loc[data.g == "b", "y"] = 0
    fit = fit_limit("y ~ g", data, family=gf.NegativeBinomial(link), match="boundary")
    rest = gf.glm("y ~ g", data[data.g != "b"], family="negative_binomial")
    assert_allclose([fit.theta, fit.loglik], [rest.theta, rest.loglik], rtol=1e-7)


def test_poisson_against_negative_binomial_halves_the_p_value():
    fits = [gf.glm("y ~ x", rows(draw_counts(20, 0)), family=count) for count in COUNTS]
    test = gf.lrtest(*fits).iloc[1]
    assert "boundary mixture" in test.test
    assert_allclose(test.pvalue, stats.chi2.sf(2 * (fits[1].loglik - fits[0].loglik), 1) / 2)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_tweedie_power_does_not_depend_on_the_unit(unit):
    data = rows(draw_tweedie)
    plain, fit = (gf.glm("y ~ x", data.assign(y=data.y * k), family="tweedie") for k in (1, unit))
    assert_allclose([fit.power, fit.statistics.x], [plain.power, plain.statistics.x], rtol=1e-7)
    assert_allclose(fit.loglik, plain.loglik - np.log(unit) * (data.y > 0).sum())


@pytest.mark.parametrize(
    ("draw", "power"), [(draw_counts(0, 0), 1.01), (lambda rng, x: rng.wald(np.exp(x), 1), 1.99)]
)
def test_a_tweedie_power_at_an_end_of_its_range(draw, power):
    fit = gf.glm("y ~ x", rows(draw), family="tweedie")
    assert (fit.power, fit.on_boundary) == (power, True)


@pytest.mark.parametrize("power", [1.01, 1.3, 1.7, 1.99])
@pytest.mark.parametrize("y", [[0] * 30 + [2.5], [0.001, 1, 40], [9.0, 10, 11.5]], ids=len)
def test_the_tweedie_density_against_its_series(power, y):
    fit = gf.glm("y ~ 1", {"y": y}, family=gf.Tweedie(power=power))
    with mpmath.workdps(30):
        p, mu, phi = map(mpmath.mpf, (power, np.mean(y), fit.deviance / len(y)))
        rate, shape, scale = (
            mu ** (2 - p) / (phi * (2 - p)),
            (2 - p) / (p - 1),
            phi * (p - 1) * mu ** (p - 1),
        )

        def density(value):
            peak = float(value ** (2 - p) / (phi * (2 - p)))
            width = 10 * peak**0.5 + 30
            return (
                mpmath.fsum(
                    rate**j
                    / mpmath.factorial(j)
                    * (value / scale) ** (j * shape)
                    / mpmath.gamma(j * shape)
                    for j in range(max(1, int(peak - width)), int(peak + width))
                )
                * mpmath.exp(-value / scale)
                / value
            )

        expected = sum(mpmath.log(density(value)) for value in y if value) - rate * len(y)
    assert_allclose(fit.loglik, float(expected), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
def test_a_row_that_aliasing_leaves_open_has_no_probabilities_in_a_limit():
    data = pd.DataFrame({"g": list("aaabbbccc"), "y": [0, 1, 2, 0, 1, 2, 1, 2, 2]})
    fit = gf.glm("y ~ g + copy", data.assign(copy=1.0 * (data.g == "b")), family="multinomial")
    table = fit.predict_proba({"g": ["c", "c"], "copy": [0.0, 1.0]})
    assert_allclose(table, [[0, 1 / 3, 2 / 3], [nan] * 3], atol=1e-9)
