"""Tests, intervals, sandwiches, means and residuals, against reference/inference.json."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from r_reference import fit_case, new_rows, recorded

import glmfast as gf
from glmfast.families import Link

CASES = recorded("inference.json", "cases")
# These packages stop short of the maximum.
ROUGH = ("zero_inflated", "hurdle", "multinomial")
JOINT_LINKS = dict.fromkeys(["zero_inflated", "hurdle"], Link.LOG)
JOINT_LINKS |= dict.fromkeys(["beta", "multinomial"], Link.LOGIT)


@cache
def fit_of(name):
    return fit_case(CASES[name])


def having(key):
    return pytest.mark.parametrize("name", [name for name in CASES if key in CASES[name]])


def as_in_emmeans(name):
    """It takes a hurdle's theta as known, without holding it in the coefficients' covariance."""
    fit = pickle.loads(pickle.dumps(fit_of(name)))
    if fit.record.figures.shape:
        fit.record.figures.shape = replace(fit.record.figures.shape, root=())
    return fit


def assert_columns(name, actual, expected, rtol=1e-6):
    rtol = 2e-4 if CASES[name]["model"]["family"] in ROUGH else rtol
    for column, values in expected.items():
        # A p-value has z^2 times the relative error of z, and R's Tukey tail has 8 decimals.
        share, floor = (30 * rtol, 1e-8) if column == "pvalue" else (rtol, 1e-12)
        np.testing.assert_allclose(
            np.asarray(actual[column], float), np.array(values, float), share, floor, err_msg=column
        )


@having("rows")
def test_residuals_and_influence(name):
    fit, expected = fit_of(name), dict(CASES[name]["rows"])
    rows = expected.pop("row")
    actual = {
        kind: (
            getattr(fit, kind)
            if hasattr(gf.GlmResult, kind) and kind != "deviance"
            else fit.residuals(kind)
        ).loc[rows]
        for kind in expected
    }
    assert_columns(name, actual, expected)


@having("sandwiches")
def test_sandwiches(name):
    case = CASES[name]
    first, _ = both = case["clusters"]
    options = {
        "one_way": {"cluster": first, "cov": "HC0"},
        "one_way_HC1": {"cluster": first, "cov": "HC1"},
        "two_way": {"cluster": both},
    }
    estimated = fit_of(name).params.notna()
    actual = {
        kind: fit_case(case, **options.get(kind, {"cov": kind})).std_errors[estimated]
        for kind in case["sandwiches"]
    }
    assert_columns(name, actual, case["sandwiches"])


@having("band")
def test_standard_errors_of_predictions(name):
    band = fit_of(name).predict_ci(new_rows(CASES[name]["model"]["data"])[1:])
    assert_columns(name, band, CASES[name]["band"])


@having("means")
def test_marginal_means(name):
    case = CASES[name]
    expected = dict(case["means"])
    expected["lower"], expected["upper"] = np.sort([expected["lower"], expected["upper"]], axis=0)
    if link := JOINT_LINKS.get(case["model"]["family"]):  # R's are symmetric
        centre = link(expected["fit"])
        margin = (expected["upper"] - expected["fit"]) / link.derivative(centre)
        expected["lower"], expected["upper"] = link.inverse([centre - margin, centre + margin])
    assert_columns(name, as_in_emmeans(name).marginal_means(case["term"], case["by"]), expected)


@having("contrasts")
def test_contrasts(name):
    case, fit = CASES[name], as_in_emmeans(name)
    for key, expected in case["contrasts"].items():
        method, adjust = key.split()
        table = fit.contrasts(case["term"], case["by"], method=method, adjust=adjust)
        # R finds Tukey's quantile to about four decimals.
        slack = 1e-4 * table["std_error"].max() * (adjust == "tukey")
        if slack and abs(table["lower"] - expected["lower"]).max() < slack:
            expected = {column: expected[column] for column in expected if column != "lower"}
        assert_columns(name, table, expected)


@having("profile")
def test_profile_intervals(name):
    assert_columns(name, fit_of(name).conf_int(method="profile"), CASES[name]["profile"])


@having("wald")
def test_linear_hypothesis(name):
    fit, expected = fit_of(name), dict(CASES[name]["wald"])
    matrix = np.zeros((2, len(fit.params)))
    matrix[:, fit.params.notna()] = expected.pop("matrix")
    assert_columns(name, gf.wald_test(fit, matrix, [0.1, -1]), expected)


@having("vif")
def test_variance_inflation(name):
    assert_columns(name, gf.vif(fit_of(name)), {"vif": CASES[name]["vif"]})


@having("anova")
def test_anova(name):
    assert_columns(name, gf.anova(fit_of(name)), CASES[name]["anova"])


@having("drop1")
def test_drop1(name):
    assert_columns(name, gf.drop1(fit_of(name)), CASES[name]["drop1"])
