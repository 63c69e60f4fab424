"""Gross outliers, values at the ends of float64, and rows that no coefficient can move."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, gammaln, log_expit

import glmfast as gf


def with_outlier(n, slope, size):
    """Row 101 is a failure with a huge x, as a code for a missing value would give."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    y = 1.0 * (rng.random(n) < expit(slope * x))
    x[101], y[101] = size, 0
    return x, y


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("size", [1e8, 1e12])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_an_outlier_that_agrees_with_the_slope_changes_nothing(n, size, link):
    x, y = with_outlier(n, -0.5, size)
    fit = gf.glm(x, y, family=gf.Binomial(link))
    without = gf.glm(np.delete(x, 101), np.delete(y, 101), family=gf.Binomial(link))
    np.testing.assert_allclose(fit.params, without.params, rtol=1e-6)
    np.testing.assert_allclose(fit.std_errors, without.std_errors, rtol=1e-6)


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("size", [1e6, 1e12])
def test_an_outlier_against_the_slope_is_fitted_to_the_end(n, size):
    x, y = with_outlier(n, 0.5, size)
    fit = gf.glm(x, y, family="binomial")
    columns = np.column_stack([np.ones(n), x])
    mean = expit(columns @ fit.params.to_numpy())
    cov = np.linalg.inv(columns.T @ (columns * (mean * (1 - mean))[:, None]))
    np.testing.assert_allclose(fit.params + cov @ columns.T @ (y - mean), fit.params, rtol=1e-6)
    np.testing.assert_allclose(fit.std_errors, np.sqrt(np.diag(cov)), rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "gamma", gf.QuasiPoisson("identity")], ids=str)
@pytest.mark.parametrize(("unit", "word"), [(1e-200, "small"), (1e200, "large")])
def test_a_response_at_the_end_of_float64_is_refused(family, unit, word):
    with pytest.raises(gf.DataError, match=f"too {word} to compute with"):
        gf.glm([1, 2, 3, 4], np.array([1, 3, 2, 5]) * unit, family=family)


def test_a_tiny_predictor_does_not_pass_for_zeros():
    with pytest.raises(gf.DataError, match="too small to square"):
        gf.glm(np.array([1, 2, 3, 4]) * 1e-200, [1, 3, 2, 5])


def test_a_dose_of_zero_under_the_identity_link():
    data = {"dose": [0, 0, 1, 2, 3, 4], "y": [0, 0, 2, 3, 7, 8]}
    fit = gf.glm("y ~ 0 + dose", data, family=gf.Poisson("identity"))
    # The estimate is sum(y) / sum(dose), and its variance sum(y) / sum(dose)^2.
    assert fit.params["dose"] == pytest.approx(2)
    assert fit.std_errors["dose"] == pytest.approx(np.sqrt(0.2))
    assert fit.fitted.tolist() == pytest.approx([0, 0, 2, 4, 6, 8])
    assert fit.df_resid == 5
    with pytest.raises(gf.DataError, match="add an intercept"):
        gf.glm("y ~ 0 + dose", data | {"y": [0, 1, 2, 3, 7, 8]}, family=gf.Poisson("identity"))


def test_a_hurdle_has_no_counts_under_one():
    with pytest.raises(gf.DataError, match="between 0 and 1 in 2 of 5 rows"):
        gf.glm("y ~ 1", {"y": [0, 0.2, 0.5, 1, 0]}, family=gf.Hurdle())


def test_a_response_coded_one_and_two_gets_fitting_advice():
    with pytest.raises(gf.DataError, match=r"I\(sex == 2\)"):
        gf.glm("sex ~ 1", {"sex": [1, 2, 2]}, family="binomial")


def test_the_array_of_a_nullable_frame_has_missing_values():
    x = np.array([[1], [2], [pd.NA], [4]], dtype=object)
    fit = gf.glm(x, [3, 5, 0, 9])
    assert fit.n_dropped == 1
    assert fit.params.tolist() == pytest.approx([1, 2])


def negative_binomial_loglik(y, eta, log_theta):
    theta, log_sum = np.exp(log_theta), np.logaddexp(eta, log_theta)
    ways = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1)
    return np.sum(ways + y * (eta - log_sum) + theta * (log_theta - log_sum))


def beta_loglik(y, eta, log_precision):
    total = len(y) * gammaln(np.exp(log_precision))
    for value, log_shape in [(y, log_expit(eta)), (1 - y, log_expit(-eta))]:
        shape = np.exp(log_shape + log_precision)
        total += np.sum(
            (shape - 1) * np.log(value) - gammaln(shape + 1) + log_shape + log_precision
        )
    return total


@pytest.mark.parametrize("size", [-9999, 999, 9999])
@pytest.mark.parametrize("family", ["negative_binomial", "beta"])
def test_an_outlier_whose_mean_overflows_is_fitted(family, size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=70_000)
    y = rng.poisson(rng.gamma(2, np.exp(x) / 2))
    x[101], y[101] = size, 1
    if family == "beta":
        y, loglik = (y + 0.5) / (y + 2), beta_loglik
    else:
        loglik = negative_binomial_loglik
    fit = gf.glm(x, y, family=family)
    best = np.append(fit.params, [] if family == "beta" else np.log(fit.theta))

    def at(point):
        return loglik(y, point[0] + point[1] * x, point[2])

    assert abs(best[1] * size) > 400
    assert fit.loglik == pytest.approx(at(best), rel=1e-11)
    for step in 1e-4 * np.eye(3):  # each side falls as far as the other
        assert at(best) - at(best + step) == pytest.approx(at(best) - at(best - step), rel=0.01)


def test_a_hurdle_whose_mean_underflows_is_fitted():
    """A count of 1 is then certain, and says nothing about the count part."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = rng.poisson(np.exp(x))
    x[101], y[101] = -9999, 1
    fit, without = (
        gf.glm("y ~ x | 1", {"x": x[rows], "y": y[rows]}, family="hurdle")
        for rows in (slice(None), x > -9999)
    )
    np.testing.assert_allclose(fit.params["count"], without.params["count"], rtol=1e-7)


@pytest.mark.parametrize(("n", "seed"), [(60, 0), (30_000, 3)])
def test_errors_beside_a_pole_do_not_depend_on_order_or_tolerance(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, 2))
    y = rng.wald(np.exp(0.3 * x[:, 0]), 5)
    y[0] = 1e12
    one = gf.glm(x, y, family="inverse_gaussian", tol=1e-12)
    other = gf.glm(x[::-1], y[::-1], family="inverse_gaussian", tol=1e-7)
    np.testing.assert_allclose(one.std_errors, other.std_errors, rtol=1e-7)


def test_thousands_of_separated_levels_with_the_reference_among_them():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"firm": np.repeat(np.arange(4000), 3), "x": rng.normal(size=12_000)})
    data["y"] = rng.poisson(0.15, 12_000) * (data.firm > 0)
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        gf.glm("y ~ factor(firm)", data.head(90), family="poisson")  # loads SciPy's modules
    tracemalloc.start()
    try:
        with pytest.warns(gf.GlmfastWarning, match="Separation"):
            fit = gf.glm("y ~ x + factor(firm)", data, family="poisson")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6  # a dense matrix of the separated rows and levels takes 150 MB
    has_events = data.groupby("firm").y.transform("any")
    rest = gf.glm("y ~ x + factor(firm)", data[has_events], family="poisson")
    assert fit.params["x"] == pytest.approx(rest.params["x"])
    assert fit.params["Intercept"] == -np.inf
    np.testing.assert_array_equal(fit.params[2:], np.where(has_events[3::3], np.inf, np.nan))
    assert (fit.fitted[~has_events] == 0).all()
