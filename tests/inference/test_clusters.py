"""Clustered tests, against the textbook formulas written out with n x n matrices."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

import glmfast as gf


def make_data(n=120, n_clusters=8, seed=0):
    rng = np.random.default_rng(seed)
    site = rng.permutation(np.append(np.arange(n_clusters), rng.geometric(0.3, n - n_clusters)))
    site %= n_clusters
    data = pd.DataFrame({"site": site, "x": rng.normal(size=n), "g": rng.choice(list("abc"), n)})
    mu = np.exp(1 + 0.2 * data["x"] + rng.normal(0, 0.3, n_clusters)[site])
    return data.assign(
        y=rng.poisson(mu * rng.gamma(4, 1 / 4, n)),
        w=rng.uniform(0.5, 2, n),
        copies=rng.integers(1, 4, n),
        plot=rng.integers(0, 6, n),
    )


DATA = make_data()


class Written:
    """CR2 of a Poisson fit, from its hat matrix."""

    def __init__(self, fit, data, weights=1.0):
        x = fit.record.rows.predictors[0].matrix.to_sparse().toarray()
        mu = np.asarray(fit.fitted)
        z, residuals = x * np.sqrt(weights * mu)[:, None], (data["y"] - mu) * np.sqrt(weights / mu)
        rest = np.eye(len(z)) - z @ np.linalg.pinv(z)
        self.maps = []  # for each cluster, from the errors to its residuals, and on to beta
        for rows in data.groupby("site").indices.values():
            values, vectors = np.linalg.eigh(rest[np.ix_(rows, rows)])
            kept = vectors[:, values > 1e-9]
            to_beta = np.linalg.pinv(z)[:, rows] @ (kept / values[values > 1e-9] ** 0.5) @ kept.T
            self.maps.append(to_beta @ rest[rows])
        moves = np.array([own @ residuals for own in self.maps])
        self.cov = moves.T @ moves

    def df(self, restrictions):
        restrictions = np.atleast_2d(restrictions)
        maps = np.array([restrictions @ own for own in self.maps])
        maps = np.linalg.inv(linalg.sqrtm(np.einsum("gsn,gtn->st", maps, maps))) @ maps
        forms = np.einsum("gsn,gtm->stnm", maps, maps)
        variances = np.square(forms + forms.swapaxes(2, 3)).sum() / 2
        return len(restrictions) * (len(restrictions) + 1) / variances


@pytest.mark.parametrize("terms", ["x + g", "x * g + factor(plot)"], ids=["narrow", "wide"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_cr2_with_bell_and_mccaffrey_s_degrees_of_freedom(terms, weights):
    fit = gf.glm(f"y ~ {terms}", DATA, family="poisson", cluster="site", weights=weights)
    written = Written(fit, DATA, 1.0 if weights is None else DATA["w"].to_numpy())
    unit = np.eye(len(fit.params))
    df = np.array([written.df(row) for row in unit])
    assert_allclose(fit.cov, written.cov, atol=1e-12)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(fit.statistics), df), rtol=1e-8)
    assert_allclose(fit.conf_int()["upper"], fit.params + stats.t.ppf(0.975, df) * fit.std_errors)
    assert f"{df[1]:.1f}" in str(fit.summary())

    band = fit.predict_ci(DATA[:5], scale="link")
    rows = fit.record.rows.predictors[0].matrix.to_sparse().toarray()[:5]
    multiples = stats.t.ppf(0.975, [written.df(row) for row in rows])
    assert_allclose((band["upper"] - band["fit"]) / band["se"], multiples)

    wishart, beta = written.df(unit[1:4]), fit.params.to_numpy()[1:4]
    f = beta @ np.linalg.solve(written.cov[1:4, 1:4], beta) * (wishart - 2) / (3 * wishart)
    test = gf.wald_test(fit, unit[1:4]).iloc[0]
    assert_allclose([test["statistic"], test["pvalue"]], [f, stats.f.sf(f, 3, wishart - 2)])


def test_every_method_has_the_degrees_of_freedom_of_its_own_combination():
    fit = gf.glm("y ~ g + x", DATA, cluster="site")
    expected = fit.tidy().loc[["g[T.b]", "g[T.c]"]]
    assert_allclose(fit.contrasts("g", method="reference", adjust="none"), expected)
    assert_allclose(fit.marginal_effects(), fit.tidy().iloc[1:], rtol=1e-6)
    assert_allclose(fit.conf_int(method="profile"), fit.conf_int(), rtol=1e-6)
    assert_allclose(gf.drop1(fit).loc["x", "pvalue"], fit.pvalues["x"])
    at = {"g": list("abc"), "x": DATA["x"].mean()}
    assert_allclose(fit.marginal_means("g"), fit.predict_ci(at))


def test_many_rows_and_many_clusters_take_other_ways_to_the_same_answer(monkeypatch):
    def fit():
        return gf.glm("y ~ x + factor(plot)", DATA, family="poisson", cluster="site").tidy()

    by_rows = fit()
    monkeypatch.setattr("glmfast.inference.meat._WORK_OF_A_CALL", 0)
    assert_allclose(fit(), by_rows, rtol=1e-9)


def test_a_large_factor_that_crosses_the_clusters():
    data = make_data(400, 10).assign(plot=np.arange(400) % 80)
    data["y"] += 1
    fit = gf.glm("y ~ x + factor(plot)", data, family="poisson", cluster="site")
    assert fit.record.estimate.own.any()
    written, known = Written(fit, data), fit.std_errors.notna()
    assert known.sum() > 70
    assert_allclose(fit.std_errors[known], np.sqrt(np.diag(written.cov))[known])
    df = written.df(np.eye(81)[1])
    assert_allclose(fit.pvalues["x"], 2 * stats.t.sf(abs(fit.statistics["x"]), df))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_frequencies_partitions_and_files_change_nothing(family, tmp_path):
    options = {"family": family, "cluster": "site"}
    fit = gf.glm("y ~ x + g", DATA.loc[DATA.index.repeat(DATA["copies"])], **options)
    counted = gf.glm("y ~ x + g", DATA, freq_weights="copies", **options)
    spread = gf.glm("y ~ x + g", dd.from_pandas(DATA, 3), freq_weights="copies", **options)
    fit.save(tmp_path / "fit.json")
    for other in [counted, spread, gf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))]:
        assert_allclose(other.tidy(), fit.tidy(), rtol=1e-6)
        assert_allclose(other.predict_ci(DATA), fit.predict_ci(DATA), rtol=1e-6)
        assert_allclose(other.theta_se, fit.theta_se, rtol=1e-6)


def test_what_one_cluster_alone_says_has_no_standard_error():
    data = DATA.assign(treated=(DATA["site"] == 1) & (DATA["g"] == "a"))
    fit = gf.glm("y ~ x + treated + factor(site)", data, cluster="site")
    assert fit.std_errors.notna().to_dict() == {name: name == "x" for name in fit.params.index}
    assert "single cluster" in str(fit.summary())
    assert fit.marginal_means("treated")["se"].isna().all()
    assert gf.drop1(fit)["pvalue"].notna().tolist() == [False, True, False, False]
    with pytest.raises(gf.DataError, match="clusters"):
        gf.wald_test(fit, "treated")


@pytest.mark.parametrize(
    ("options", "kind", "df"),
    [
        ({"cluster": "site", "cov": "HC0"}, "HC0", 7),
        ({"cluster": "site", "cov": "HC1", "family": "poisson"}, "HC1", 7),
        ({"cluster": ["site", "plot"], "family": "poisson"}, "HC0", 5),
        ({"cluster": "site", "family": gf.Hurdle()}, "HC0", 7),
        ({"cluster": np.arange(120) % 50}, "HC0", 49),
    ],
)
def test_other_clustered_tests_count_clusters(options, kind, df):
    fit = gf.glm("y ~ x", DATA, **options)
    assert f"{kind} sandwich" in str(fit.summary())
    assert f"t on {df} degrees" in str(fit.summary())
    assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(fit.statistics), df))
    for table in [gf.wald_test(fit), gf.drop1(fit)[1:], gf.anova(fit)[1:]]:
        assert_allclose(table["pvalue"], stats.f.sf(table["statistic"], 1, df))


def test_hc2_gives_cr2_for_any_number_of_clusters():
    fit = gf.glm("y ~ x + g", DATA, family="poisson", cluster=np.arange(120), cov="HC2")
    assert "CR2" in str(fit.summary())
    assert_allclose(fit.cov, gf.glm("y ~ x + g", DATA, family="poisson", cov="HC2").cov)


@pytest.mark.parametrize("cov", [None, "HC0"])
def test_more_restrictions_than_the_clusters_can_test(cov):
    data = DATA.assign(site=DATA["site"] % 4)
    small, large = (gf.glm(f, data, cluster="site", cov=cov) for f in ["y ~ 1", "y ~ factor(plot)"])
    with pytest.raises(gf.DataError, match="too few clusters"):
        gf.wald_test(large, "factor(plot)")
    with pytest.raises(gf.DataError, match="too few clusters"):
        gf.lrtest(small, large)
    for table in [gf.wald_test(large), gf.anova(large), gf.drop1(large)]:
        assert table["pvalue"].isna().all()
        assert "too few clusters" in " ".join(str(table).split())


def test_likelihood_ratio_tests_agree_however_the_models_are_given(tmp_path):
    options = {"family": "poisson", "cluster": "site"}
    small, large = (gf.glm(f, DATA, **options) for f in ["y ~ x", "y ~ x + g"])
    expected = gf.drop1(large).loc["g", "pvalue"]
    x = np.column_stack([DATA["g"] == "a", 3 * DATA["x"] + (DATA["g"] == "c"), DATA["g"] == "c"])
    options["cluster"] = DATA["site"]
    arrays = [gf.glm(own, DATA["y"], **options) for own in (DATA["x"].to_numpy(), x)]
    without_rows = [pickle.loads(pickle.dumps(fit)) for fit in (small, large)]
    for pair in [(small, large), arrays, without_rows]:
        assert_allclose(gf.lrtest(*pair)["pvalue"].iloc[1], expected)
    assert_allclose(gf.anova(large).loc["g", "pvalue"], expected)
    assert_allclose(gf.anova(large).loc["x", "pvalue"], gf.drop1(small).loc["x", "pvalue"])
    assert_allclose(gf.anova(without_rows[1].with_data(DATA))["pvalue"], gf.anova(large)["pvalue"])
    with pytest.raises(gf.DataError, match="same cov= and cluster="):
        gf.lrtest(small, gf.glm("y ~ x + g", DATA, family="poisson"))


@pytest.mark.parametrize("by", [None, "site"])
def test_the_sandwich_of_theta(by):
    fit = gf.glm("y ~ x", DATA, family="negative_binomial", cov="HC0", cluster=by)
    mu, step = fit.fitted, 1e-4 * fit.theta
    below, at, above = (
        stats.nbinom.logpmf(DATA["y"], theta, theta / (theta + mu))
        for theta in fit.theta + np.array([-step, 0, step])
    )
    scores, curvature = (above - below) / (2 * step), (2 * at - above - below).sum() / step**2
    meat = (scores**2).sum() if by is None else (np.bincount(DATA[by], scores) ** 2).sum() * 8 / 7
    assert_allclose(fit.theta_se, np.sqrt(meat) / curvature, rtol=1e-4)


def test_a_hurdle_s_mean_has_the_error_of_the_sample_mean():
    """With intercepts alone the fitted mean is the sample's, whatever theta is."""
    fit = gf.glm("y ~ 1", DATA, family=gf.Hurdle("negative_binomial"), cov="HC0")
    assert np.isfinite(fit.theta_se)
    assert_allclose(fit.predict_ci(DATA[:1])["se"], DATA["y"].std(ddof=0) / np.sqrt(120), 1e-6)


def test_a_smaller_model_without_any_valid_mean_is_rejected():
    fit = gf.glm("I(y + 1) ~ 0 + x + g", DATA, family="gamma", cluster="site")
    assert gf.anova(fit).loc["g", "pvalue"] == 0


def test_two_clusterings_may_come_as_any_frame():
    both = ["site", "plot"]
    frame = pl.DataFrame({name: DATA[name].to_numpy() for name in both})
    fit, expected = (gf.glm("y ~ x", DATA, cluster=cluster) for cluster in (frame, both))
    assert_allclose(fit.tidy(), expected.tidy())


@pytest.mark.parametrize("cov", ["HC2", "HC3"])
def test_the_only_row_of_a_level_has_the_model_s_variance(cov):
    data = DATA.assign(g=["only", *DATA["g"][1:]])
    robust, plain = (gf.glm("y ~ 0 + g", data, cov=kind) for kind in (cov, None))
    assert_allclose(robust.std_errors["g[only]"], plain.std_errors["g[only]"])


def test_many_contrasts_each_have_their_own_critical_value():
    data = make_data(400, 12).assign(g=np.random.default_rng(0).integers(0, 9, 400))
    fit = gf.glm("y ~ factor(g)", data, cluster="site")
    table, single = fit.contrasts("g"), fit.contrasts("g", adjust="none")
    df = special.stdtridf(0.975, (single["upper"] - single["estimate"]) / single["std_error"])
    expected = stats.studentized_range.ppf(0.95, 9, df[:2]) / np.sqrt(2)
    assert_allclose(((table["upper"] - table["estimate"]) / table["std_error"])[:2], expected, 1e-6)
