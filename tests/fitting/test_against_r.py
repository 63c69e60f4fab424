"""glmfast gives the numbers of R's glm, which tests/reference/glm.R recorded."""

from functools import cache

import pytest
from r_reference import assert_matches, assert_same_labels, fit_case, new_rows, recorded

import glmfast as gf

FITS = recorded("glm.json", "fits")
LRTESTS = recorded("glm.json", "lrtests")

BINOMIAL_LINKS = ["logit", "probit", "cloglog", "cauchit", "log", "identity"]
POISSON_LINKS = ["log", "identity", "sqrt"]
LINKS = {
    "gaussian": ["identity", "log", "inverse"],
    "binomial": BINOMIAL_LINKS,
    "quasibinomial": BINOMIAL_LINKS,
    "poisson": POISSON_LINKS,
    "quasipoisson": POISSON_LINKS,
    "gamma": ["inverse", "log", "identity"],
    "exponential": ["negative_inverse", "log", "identity"],
    "inverse_gaussian": ["inverse_squared", "inverse", "log", "identity"],
}

every_fit = pytest.mark.parametrize("name", FITS)


@cache
def fit_and_case(name):
    return fit_case(FITS[name]), FITS[name]


def test_cases_cover_every_family_and_link():
    covered = {(case["model"]["family"], case["model"]["link"]) for case in FITS.values()}
    assert covered == {(family, link) for family in LINKS for link in LINKS[family]}


@every_fit
def test_labels(name):
    fit, case = fit_and_case(name)
    assert_same_labels(fit.params.index, case["labels"])
    estimates = zip(case["labels"], case["by_term"]["params"], strict=True)
    assert_same_labels(fit.aliased, [label for label, value in estimates if value is None])


@every_fit
def test_coefficient_table(name):
    fit, case = fit_and_case(name)
    for column, expected in case["by_term"].items():
        assert_matches(getattr(fit, column), expected, column)


@every_fit
def test_wald_intervals(name):
    fit, case = fit_and_case(name)
    intervals = fit.conf_int()
    for end in ["lower", "upper"]:
        assert_matches(intervals[end], case[end], end)


@every_fit
def test_scalars(name):
    fit, case = fit_and_case(name)
    for scalar, expected in case["scalars"].items():
        assert_matches(getattr(fit, scalar), expected, scalar)


@every_fit
def test_fitted_values(name):
    fit, case = fit_and_case(name)
    assert_matches(fit.fitted.loc[case["rows"]], case["fitted"], "fitted")


@every_fit
def test_predictions_for_new_rows(name):
    fit, case = fit_and_case(name)
    rows = new_rows(case["model"]["data"])
    for scale, expected in case["predictions"].items():
        assert_matches(fit.predict(rows, scale=scale), expected, scale)


@pytest.mark.parametrize("name", LRTESTS)
def test_lrtest(name):
    case = LRTESTS[name]
    table = gf.lrtest(*(fit_case(case, formula=formula) for formula in case["formulas"]))
    assert len(table) == len(case["formulas"])
    for column, expected in case["tests"].items():
        assert_matches(table[column].iloc[1:], expected, column)
