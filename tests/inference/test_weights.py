"""Prior weights as trials, as exposures, and as the shares of a weighted sample."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glmfast as gf

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=200),
        "g": rng.choice(list("abc"), 200),
        "y": rng.random(200) < 0.4,
        "kind": rng.choice(list("uvw"), 200),
        "w": rng.lognormal(0, 0.6, 200),
        "n": rng.integers(1, 6, 200),
    }
)
DATA["count"] = rng.poisson(3 * DATA["w"])
DATA["rare"] = DATA["y"] & (DATA["g"] != "c")


@pytest.mark.filterwarnings("ignore::glmfast.SeparationWarning")
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "binomial"),
        ("y", gf.Binomial("probit")),
        ("y", "quasibinomial"),
        ("kind", "multinomial"),
        ("rare", "binomial"),
    ],
)
def test_the_scale_of_a_sample_s_weights_changes_nothing(response, family):
    def figures(scale):
        small, fit = (
            gf.glm(f"{response} ~ {terms}", DATA, family=family, weights=DATA["w"] * scale)
            for terms in ["x", "x + g"]
        )
        assert "HC0 sandwich, as the weights" in str(fit.summary())
        tests = [gf.anova(fit), gf.drop1(fit), gf.lrtest(small, fit)]
        assert all(table["pvalue"].iloc[1:].notna().all() for table in tests)
        tables = [fit.tidy(), fit.marginal_means("g"), fit.conf_int(method="profile", terms="g")]
        numbers = [*tables, *(table["pvalue"] for table in tests), tests[1]["aic"], fit.bic]
        return np.concatenate([np.ravel(own) for own in numbers])

    assert_allclose(figures(0.001), figures(1234.5), rtol=1e-5, atol=1e-9)


def test_equal_fractional_weights_give_about_the_unweighted_answers():
    plain, weighted = (gf.glm("y ~ g", DATA, family="binomial", weights=w) for w in (None, 7.7))
    assert_allclose(weighted.std_errors, plain.std_errors)  # each group has its own mean
    assert_allclose([weighted.aic, weighted.bic], [plain.aic, plain.bic])
    assert_allclose(gf.drop1(weighted)["pvalue"], gf.drop1(plain)["pvalue"])


def test_trials_proportions_and_an_explicit_choice_keep_the_model_s_covariance():
    def errors(response, weights, **options):
        return gf.glm(
            f"{response} ~ x", DATA, family="binomial", weights=weights, **options
        ).std_errors

    assert_allclose(errors("y", "n"), errors("y", None, freq_weights="n"))
    assert_allclose(
        errors("y", DATA["w"], cov="model"), 2 * errors("y", 4 * DATA["w"], cov="model")
    )
    with pytest.warns(gf.CountWarning):
        assert_allclose(
            errors("plogis(x + y)", DATA["w"]), 2 * errors("plogis(x + y)", 4 * DATA["w"])
        )


def test_partitions_and_files_know_a_weighted_sample(tmp_path):
    fit = gf.glm("y ~ x", DATA, family="binomial", weights="w")
    fit.save(tmp_path / "fit.json")
    spread = gf.glm("y ~ x", dd.from_pandas(DATA, 3), family="binomial", weights="w")
    for other in [spread, gf.load(tmp_path / "fit.json")]:
        assert_allclose(other.tidy(), fit.tidy(), rtol=1e-7)
        assert_allclose(other.aic, fit.aic)


def test_criteria_of_unlike_weights_are_not_compared():
    fits = [gf.glm("y ~ x", DATA, family="binomial", weights="w", cov=c) for c in (None, "model")]
    with pytest.raises(gf.DataError, match="same cov="):
        gf.compare(*fits)


def test_rates_with_their_exposures_are_the_counts_with_an_offset():
    rates = gf.glm("I(count / w) ~ x", DATA, family="poisson", weights="w")
    counts = gf.glm("count ~ x + offset(log(w))", DATA, family="poisson")
    assert_allclose(rates.tidy(), counts.tidy())
    assert_allclose(gf.drop1(rates)["aic"], gf.drop1(counts)["aic"])
    assert_allclose(rates.residuals("quantile", rng=1), counts.residuals("quantile", rng=1))
    assert_allclose(rates.simulate(3, rng=1).mul(DATA["w"], axis=0), counts.simulate(3, rng=1))
    spread = gf.glm("I(count / w) ~ x", dd.from_pandas(DATA, 3), family="poisson", weights="w")
    assert_allclose([*spread.params, spread.aic], [*counts.params, counts.aic])


@pytest.mark.parametrize(("response", "family"), [("w", "poisson"), ("plogis(w)", "binomial")])
def test_only_the_model_s_own_errors_need_counts(response, family):
    def fit(**options):
        return gf.glm(f"{response} ~ x", DATA, family=family, **options)

    with pytest.warns(gf.CountWarning, match="not a whole number in 200 rows"):
        plain = fit(weights="n")
    for options in [{"cov": "HC1"}, {"cluster": "g"}]:
        assert_allclose(fit(weights="n", **options).params, plain.params)


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_scale_changes_neither_firth_s_fit_nor_the_diagnostics(family, firth):
    def figures(scale):
        fit = gf.glm("y ~ x + g", DATA, family=family, weights=DATA["w"] * scale, firth=firth)
        profile = fit.conf_int(method="profile", terms="x")
        numbers = [fit.tidy(), profile, fit.cooks_distance, fit.residuals("standardized")]
        return np.concatenate([np.ravel(own) for own in numbers])

    assert_allclose(figures(0.001), figures(1234.5), rtol=1e-5)


def test_numbers_of_trials_that_were_rounded_are_still_whole():
    rounded = (DATA["n"] / 4526).astype(np.float32) * 4526
    fit, exact = (gf.glm("y ~ x", DATA, family="binomial", weights=w) for w in (rounded, "n"))
    assert_allclose(fit.std_errors, exact.std_errors, rtol=1e-5)


def test_rates_with_a_given_theta_have_the_likelihood_of_their_counts():
    fit = gf.glm("I(count / w) ~ x", DATA, family=gf.NegativeBinomial(theta=2), weights="w")
    logs = stats.nbinom.logpmf(DATA["count"], 2 * DATA["w"], 2 / (2 + fit.fitted))
    assert_allclose(fit.loglik, logs.sum())
