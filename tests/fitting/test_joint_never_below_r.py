"""On random problems the log-likelihood is at least what tests/reference/awkward.R recorded."""

import json

import numpy as np
import pytest
from awkward_problems import KINDS, problem
from r_reference import REFERENCE
from scipy import sparse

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


def repeat(data, n_rows):
    copies = n_rows // len(data) + 1
    return data.iloc[np.tile(data.index, copies)], copies


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("n_rows", [1_000, 5_000, 20_000])
@pytest.mark.parametrize("seed", [24, 152, 161, 184, 409])  # the usual start finds a lower peak
def test_repeated_rows_and_equal_weights_leave_the_estimate(seed, n_rows):
    formula, data = problem("inflated_poisson", seed)
    once, (repeated, copies) = gf.glm(formula, data, family="zero_inflated"), repeat(data, n_rows)
    for rows, weights in [(repeated, None), (data, np.full(len(data), copies))]:
        fit = gf.glm(formula, rows, family="zero_inflated", weights=weights)
        assert fit.loglik / copies == pytest.approx(once.loglik, abs=1e-7)
        assert fit.separated == once.separated
        np.testing.assert_allclose(fit.params, once.params, rtol=1e-5)
        np.testing.assert_allclose(fit.std_errors * copies**0.5, once.std_errors, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("seed", [151, 184, 409])
def test_a_higher_peak_is_found_among_many_distinct_rows(seed):
    formula, data = problem("inflated_poisson", seed)
    once, (repeated, copies) = gf.glm(formula, data, family="zero_inflated"), repeat(data, 20_000)
    distinct = repeated.assign(x=repeated.x + np.linspace(-1e-9, 1e-9, len(repeated)))
    fit = gf.glm(formula, distinct, family="zero_inflated")
    assert fit.loglik / copies == pytest.approx(once.loglik, abs=1e-6)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("kind", ["hurdle_poisson", "hurdle_negative_binomial", "beta"])
def test_repeated_rows_leave_the_other_models(kind):
    family = gf.Hurdle(kind.partition("_")[2]) if kind != "beta" else kind
    for seed in range(3):
        formula, data = problem(kind, seed)
        repeated, copies = repeat(data, 20_000)
        once, fit = (gf.glm(formula, rows, family=family) for rows in (data, repeated))
        assert fit.loglik / copies == pytest.approx(once.loglik, abs=1e-7)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
def test_repeated_sparse_rows_leave_the_estimate():
    formula, data = problem("inflated_poisson", 409)
    once, (repeated, copies) = gf.glm(formula, data, family="zero_inflated"), repeat(data, 20_000)
    x = sparse.csr_array(np.column_stack([repeated.x, repeated.g == "b", repeated.g == "c"]))
    fit = gf.glm(x, repeated.y.to_numpy(), family="zero_inflated")
    assert fit.loglik / copies == pytest.approx(once.loglik, abs=1e-7)
