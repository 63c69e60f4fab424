"""Type II tests, CR2, weighted samples and nested means, against reference/robust.json."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_reference import fit_case, recorded
from scipy import stats

import glmfast as gf


def each(section):
    cases = recorded("robust.json", section)
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


@each("type_two")
def test_tests_of_type_two_are_those_of_car(case):
    fit = fit_case(case)
    table = gf.wald_test(fit)
    assert_allclose(table["statistic"], case["wald"], rtol=1e-6)
    assert_allclose(gf.wald_test(fit_case(case, cov="HC0"))["statistic"], case["robust"], rtol=1e-6)
    refitted = gf.drop1(fit, list(table.index))["statistic"].iloc[1:]
    assert_allclose(refitted, case["likelihood"], rtol=1e-6)


@each("few_clusters")
def test_cr2_is_that_of_sandwich(case):
    assert_allclose(fit_case(case, cluster=case["cluster"]).std_errors, case["std_errors"], 1e-6)


@each("weighted_sample")
def test_a_weighted_sample_is_tested_as_in_survey(case):
    fit, effects = fit_case(case), np.array(case["design_effects"])
    assert_allclose(fit.std_errors, case["std_errors"], rtol=1e-6)
    row = gf.drop1(fit, case["term"]).iloc[1]
    assert row["test"] == "Rao-Scott chi-squared"
    assert_allclose(row["statistic"], case["gain"] / effects.mean(), rtol=1e-6)
    df = effects.sum() ** 2 / (effects**2).sum()
    assert_allclose(row["pvalue"], stats.chi2.sf(case["gain"] * df / effects.sum(), df), rtol=1e-5)


@each("nested_means")
def test_means_with_nested_factors_are_those_of_emmeans(case):
    with pytest.warns(gf.AliasingWarning, match="maker"):
        means = fit_case(case).marginal_means(case["term"])
    assert_allclose(means[["fit", "se"]].T, [case["fit"], case["se"]], rtol=1e-6)
