"""On random problems the log-likelihood is at least what tests/reference/awkward.R recorded."""

import json

import numpy as np
import pytest
from awkward_problems import KINDS, problem
from r_reference import REFERENCE

import glmfast as gf

LOGLIKS = json.loads((REFERENCE / "awkward.json").read_text())
WITH_ZEROS = {"inflated": gf.ZeroInflated, "hurdle": gf.Hurdle}


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_never_below_r(kind):
    zeros, _, count = kind.partition("_")
    family = WITH_ZEROS[zeros](count) if zeros in WITH_ZEROS else kind
    for seed, expected in enumerate(LOGLIKS[kind]):
        formula, data = problem(kind, seed)
        fit = gf.glm(formula, data, family=family)
        assert fit.loglik > expected - 1e-6, seed
        assert fit.null_deviance > fit.deviance - 1e-6, seed
        if fit.separated and kind != "tweedie":  # the predictions are those of the limit
            table = fit.predict_proba(values=np.unique(data.y))
            own = table.to_numpy()[data.index, table.columns.get_indexer(data.y)]
            assert np.log(own).sum() == pytest.approx(fit.loglik, abs=1e-6), seed


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("seed", [239, 425])
def test_a_higher_peak_at_an_infinite_theta_is_followed(seed):
    formula, data = problem("inflated_negative_binomial", seed)
    counts = ["poisson", "negative_binomial"]
    poisson, fit = (gf.glm(formula, data, family=gf.ZeroInflated(count)) for count in counts)
    assert fit.theta == np.inf
    assert fit.loglik >= poisson.loglik


def test_a_peak_next_to_the_smallest_theta_has_a_null_deviance():
    formula, data = problem("hurdle_negative_binomial", 327)
    fit = gf.glm(formula, data, family=gf.Hurdle("negative_binomial"))
    assert fit.null_deviance > fit.deviance
