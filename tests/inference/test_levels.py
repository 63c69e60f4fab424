"""In simulation, tests of a true hypothesis reject about as often as they say."""

import numpy as np
import pandas as pd
from scipy import stats

import glmfast as gf


def assert_keep_their_level(experiment, n_runs):
    """Each rate of 5% tests must lie where 999 in 1,000 would, given a true one of 3.5% to 6%."""
    rng = np.random.default_rng(0)
    pvalues = pd.DataFrame([experiment(rng) for _ in range(n_runs)])
    assert pvalues.notna().all(axis=None)
    low, high = stats.binom.ppf([0.001, 0.999], n_runs, [0.035, 0.06]) / n_runs
    rates = (pvalues < 0.05).mean()
    assert rates[(rates < low) | (rates > high)].to_dict() == {}


def misses(interval, truth):
    """A p-value of 0 or 1 that says whether the interval leaves out the truth."""
    return float(interval["lower"] <= truth <= interval["upper"])


def test_two_treated_clusters_of_twelve():
    site = np.repeat(np.arange(12), [40, 6, 30, 5, 10, 25, 5, 20, 10, 15, 8, 12])

    def experiment(rng):
        data = {"y": rng.normal(size=len(site)) + rng.normal(0, 0.3, 12)[site], "treated": site < 2}
        fit = gf.glm("y ~ treated", data, cluster=site)
        control = fit.predict_ci({"treated": [False]}).iloc[0]
        return {"t": fit.pvalues.iloc[1], "band": misses(control, 0)}

    assert_keep_their_level(experiment, 800)


def test_terms_with_few_clusters():
    site = np.repeat(np.arange(18), [20, 5, 14, 8, 11] * 3 + [9] * 3)

    def experiment(rng):
        x = rng.normal(size=len(site)) + rng.normal(size=18)[site]
        y = rng.random(len(site)) < rng.beta(4, 5, 18)[site]
        data = {"y": y, "x": x, "arm": site % 3}
        fit = gf.glm("y ~ x + factor(arm)", data, family="binomial", cluster=site)
        wald, refitted = gf.wald_test(fit)["pvalue"], gf.drop1(fit)["pvalue"][1:]
        return {**wald.add_prefix("wald "), **refitted.add_prefix("drop1 ")}

    assert_keep_their_level(experiment, 500)


def test_a_term_inside_an_interaction_and_many_clusters():
    site = np.arange(400) // 5

    def experiment(rng):
        x = rng.normal(size=400)
        y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.3, 80)[site]))
        fit = gf.glm("y ~ x * z", {"y": y, "x": x, "z": site % 2}, family="poisson", cluster=site)
        wald, refitted = gf.wald_test(fit, "z"), gf.drop1(fit, "z")
        return {"wald": wald["pvalue"].iloc[0], "drop1": refitted["pvalue"].iloc[1]}

    assert_keep_their_level(experiment, 500)


def test_a_weighted_sample():
    def experiment(rng):
        data = {"y": rng.random(500) < 0.35, "x": rng.normal(size=500), "g": np.arange(500) % 4}
        weights = rng.lognormal(5, 0.7, 500)
        fit = gf.glm("y ~ x + factor(g)", data, family="binomial", weights=weights)
        profile = fit.conf_int(method="profile", terms="x").iloc[0]
        tests = gf.anova(fit)["pvalue"][1:]
        return {"t": fit.pvalues["x"], "profile": misses(profile, 0), **tests}

    assert_keep_their_level(experiment, 500)


def test_a_hurdle_s_sandwich_and_ratio():
    group, x = np.arange(1000) % 2, np.linspace(-1, 1, 1000)

    def experiment(rng):
        y = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(0.7 + 0.5 * x)))
        data = {"y": y, "x": x, "g": group}
        fit = gf.glm("y ~ x + g", data, family=gf.Hurdle("negative_binomial"), cov="HC0")
        ends = fit.conf_int().loc["count"]
        return {
            "intercept": misses(ends.loc["Intercept"], 0.7),
            "slope": misses(ends.loc["x"], 0.5),
            "ratio": misses(fit.contrasts("g", exponentiate=True).iloc[0], 1),
        }

    assert_keep_their_level(experiment, 400)


def test_means_of_nested_factors():
    data = {"route": np.repeat(list("ab"), [18, 12]), "drug": np.repeat(list("klmno"), 6)}
    effects = np.repeat([0, 1, 5, -1, 5], 6)  # both routes average 2

    def experiment(rng):
        fit = gf.glm("y ~ drug + route", data | {"y": effects + rng.normal(size=30)})
        mean = misses(fit.marginal_means("route").iloc[0], 2)
        return {"mean": mean, "contrast": fit.contrasts("route")["pvalue"].iloc[0]}

    assert_keep_their_level(experiment, 300)
