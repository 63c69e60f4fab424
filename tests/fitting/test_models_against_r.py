"""The models beyond R's glm give the numbers that tests/reference/models.R recorded."""

from functools import cache

import pytest
from r_reference import assert_matches, assert_same_labels, fit_case, new_rows, recorded

import glmfast as gf

FITS = recorded("models.json", "fits")
LRTESTS = recorded("models.json", "lrtests")


def fits_with(key):
    return pytest.mark.parametrize("name", [name for name, case in FITS.items() if key in case])


@cache
def fit_and_case(name):
    return fit_case(FITS[name]), FITS[name]


def rows_for(case):
    return new_rows(case["model"]["data"])


@fits_with("labels")
def test_labels(name):
    fit, case = fit_and_case(name)
    index = fit.params.index
    assert_same_labels(index.get_level_values(-1), case["labels"])
    assert (list(index.get_level_values(0)) if index.nlevels > 1 else []) == case["parts"]


@fits_with("by_term")
def test_coefficient_table(name):
    fit, case = fit_and_case(name)
    for column, expected in case["by_term"].items():
        assert_matches(getattr(fit, column), expected, column)


@fits_with("scalars")
def test_scalars(name):
    fit, case = fit_and_case(name)
    for scalar, expected in case["scalars"].items():
        assert_matches(getattr(fit, scalar), expected, scalar)


@fits_with("mean")
def test_predicted_mean(name):
    fit, case = fit_and_case(name)
    assert_matches(fit.predict(rows_for(case)), case["mean"], "mean")


@fits_with("by_part")
def test_predicted_parts(name):
    fit, case = fit_and_case(name)
    for part, expected in case["by_part"].items():
        assert_matches(fit.predict(rows_for(case), part=part), expected, part)


@fits_with("values")
def test_probabilities_of_counts(name):
    fit, case = fit_and_case(name)
    table = fit.predict_proba(rows_for(case), values=case["values"])
    assert list(table.columns) == case["values"]
    assert_matches(table, case["probabilities"], "probabilities")


@fits_with("classes")
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_probabilities_of_classes(name, method):
    fit, case = fit_and_case(name)
    table = getattr(fit, method)(rows_for(case))
    assert sorted(table.columns) == sorted(case["classes"])
    assert_matches(table[case["classes"]], case["probabilities"], "probabilities")


@pytest.mark.parametrize("name", LRTESTS)
def test_lrtest(name):
    case = LRTESTS[name]
    table = gf.lrtest(*(fit_case({"model": model}) for model in case["models"]))
    for column, expected in case["test"].items():
        assert_matches(table[column].iloc[1], expected, column)
