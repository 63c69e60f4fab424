"""`firth=True` gives the numbers of R's brglm2, which tests/reference/firth.R recorded."""

import pytest
from r_reference import assert_matches, assert_same_labels, fit_case, recorded

FITS = recorded("firth.json", "fits")


@pytest.mark.parametrize("name", FITS)
def test_bias_reduced_fit(name):
    case = FITS[name]
    fit = fit_case(case, firth=True)
    assert_same_labels(fit.params.index, case["labels"])
    for quantity in ["params", "std_errors", "deviance"]:
        assert_matches(getattr(fit, quantity), case[quantity], quantity)
