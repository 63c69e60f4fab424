"""Inference after the fit, against identities and computations written out in full."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import glmfast as gf
from glmfast.inference.multiplicity import range_tail
from glmfast.results.rows import typical_row

FAMILIES = {
    "gaussian": ("amount", "gaussian"),
    "binomial": ("event", gf.Binomial("cloglog")),
    "poisson": ("count", "poisson"),
    "gamma": ("amount", "gamma"),
    "inverse_gaussian": ("amount", gf.InverseGaussian("log")),
    "negative_binomial": ("count", "negative_binomial"),
    "tweedie": ("claim", "tweedie"),
    "beta": ("share", "beta"),
    "zero_inflated": ("zeros", gf.ZeroInflated("negative_binomial")),
    "hurdle": ("zeros", gf.Hurdle()),
    "multinomial": ("kind", gf.Multinomial("v")),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


def make_data(n=300, n_sites=12, seed=1):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "g": rng.choice(list("abc"), n),
            "site": rng.permutation(n) % n_sites,
            "day": rng.integers(0, 9, n),
            "copies": rng.integers(1, 4, n),
        },
        index=np.arange(n) * 2 + 7,
    )
    mu = np.exp(1 + 0.15 * data["x"] + 0.3 * (data["g"] == "b")).to_numpy()
    count = rng.negative_binomial(4, 4 / (4 + 2 * mu))
    return data.assign(
        amount=rng.gamma(6, mu / 6),
        event=rng.random(n) < mu / (3 + mu),
        count=count,
        claim=rng.gamma(2.0 * rng.poisson(mu / 2), 1),
        share=rng.beta(mu, 3),
        zeros=count * (rng.random(n) < 0.65),
        kind=rng.choice(list("uvw"), n),
    )


DATA = make_data()


def fit_family(name, terms, data=DATA, **options):
    response, family = FAMILIES[name]
    return gf.glm(f"{response} ~ {terms}", data, family=family, **options)


def assert_same_table(actual, expected, rtol=1e-6):
    numbers = [np.asarray(pd.DataFrame(t).select_dtypes("number")) for t in (actual, expected)]
    assert_allclose(*numbers, rtol=rtol, atol=1e-9)


def delta_method(fit, function):
    """The value and standard error of a function of a result, by moving each coefficient."""
    beta, slopes = fit.record.estimate.beta, []
    for k, error in enumerate(fit.std_errors):
        ends, centre = [], beta[k]
        for side in (1, -1):
            beta[k] = centre + side * 1e-3 * error
            ends.append(np.ravel(function(fit)))
        beta[k] = centre
        slopes.append((ends[0] - ends[1]) / (2e-3 * error))
    slopes = np.array(slopes)
    return np.ravel(function(fit)), np.sqrt(((fit.cov.to_numpy() @ slopes) * slopes).sum(axis=0))


def sandwich(x, scores, weights, *clusters):
    bread = np.linalg.inv(x.T @ (weights[:, None] * x))
    rows = pd.DataFrame(x * scores[:, None])
    if not clusters:
        return bread @ (rows.T @ rows).to_numpy() @ bread
    groupings = [(1, [labels]) for labels in clusters] + [(-1, list(clusters))] * (
        len(clusters) > 1
    )
    meat = 0
    for sign, labels in groupings:
        sums = rows.groupby([np.asarray(each) for each in labels]).sum().to_numpy()
        meat = meat + sign * sums.T @ sums * len(sums) / (len(sums) - 1)
    return bread @ meat @ bread


# Bands and effects


@every_family
@pytest.mark.parametrize("scale", ["response", "link"])
def test_bands_follow_the_delta_method(name, scale):
    fit, new = fit_family(name, "x + g", cluster="site"), DATA[:6]
    band = fit.predict_ci(new, scale=scale)
    values, errors = delta_method(fit, lambda fit: fit.predict(new, scale))
    assert_allclose(np.ravel(band["fit"]), values, rtol=1e-12)
    assert_allclose(np.ravel(band["se"]), errors, rtol=1e-5)
    assert np.all((band["lower"] < band["fit"]) & (band["fit"] < band["upper"]))
    assert band.index.equals(new.index)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("terms", ["g", "g + I(g == 'b')"])
def test_the_mean_of_a_hurdle_allows_for_theta(terms, tmp_path):
    fit = gf.glm(f"zeros ~ {terms}", DATA, family=gf.Hurdle("negative_binomial"))
    # The fitted means are the groups' own, whose variance the fitted distribution gives.
    groups, counts = pd.DataFrame({"g": list("abc")}), np.arange(500)
    chances = fit.predict_proba(groups, counts).to_numpy()
    variances = (chances @ counts**2 - (chances @ counts) ** 2) / DATA.groupby("g").size().values
    fit.save(tmp_path / "fit.json")
    for each in [fit, gf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))]:
        assert_allclose(each.predict_ci(groups)["se"] ** 2, variances, rtol=1e-6)
        assert_allclose(each.marginal_means("g")["se"] ** 2, variances, rtol=1e-6)
    for table in [fit.marginal_effects(), fit.contrasts("g", method="reference")]:
        assert_allclose(table["std_error"] ** 2, variances[0] + variances[1:], rtol=1e-6)
    zero = fit.predict_ci(groups[:1], scale="link", part="zero")
    assert_allclose(zero["se"], fit.std_errors["zero", "Intercept"])


def test_a_band_stays_in_the_range_of_the_mean():
    data = {"x": [1, 2, 3, 4, 5], "y": [1, 4, 2, 9, 5]}
    for family in ["gamma", "exponential", gf.Gaussian("inverse")]:
        band = gf.glm("y ~ x", data, family=family).predict_ci({"x": 5}, level=0.999)
        assert 0 < band["lower"].item() < band["fit"].item() < band["upper"].item() == np.inf


@pytest.mark.parametrize("name", ["beta", "zero_inflated", "hurdle", "multinomial"])
def test_means_of_joint_models_have_the_bands_of_predictions(name):
    at = {"x": [-60.0, 0.0, 60.0]}
    fit = fit_family(name, "x")
    band = fit.predict_ci(at).to_numpy().reshape(3, 4, -1).transpose(2, 0, 1).reshape(-1, 4)
    assert_allclose(fit.marginal_means("x", at=at), band, rtol=1e-9)
    averaged = fit_family(name, "x + g").marginal_means("x", at=at)
    assert (averaged["lower"] >= 0).all()
    assert fit.family.is_count or (averaged["upper"] <= 1).all()


@pytest.mark.parametrize(("family", "x"), [("gamma", 30), (gf.Poisson("identity"), -30)])
def test_a_prediction_outside_the_range_of_the_mean_has_no_band(family, x):
    fit = gf.glm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1, 4, 2, 9, 5]}, family=family)
    band = fit.predict_ci({"x": x}).iloc[0]
    assert band["fit"] < 0
    assert band[["lower", "upper"]].isna().all()


def test_a_band_is_missing_where_the_prediction_is():
    band = fit_family("poisson", "x").predict_ci(pd.DataFrame({"x": [0, np.nan]}))
    assert band.isna().to_numpy().tolist() == [[False] * 4, [True] * 4]


@every_family
def test_marginal_effects_are_differences_of_predictions(name):
    fit = fit_family(name, "x + log(z) * g", freq_weights="copies")

    def effects(fit):
        def mean(**changes):
            return np.average(fit.predict(DATA.assign(**changes)), axis=0, weights=DATA["copies"])

        slopes = [(mean(**{v: DATA[v] + 1e-4}) - mean(**{v: DATA[v] - 1e-4})) / 2e-4 for v in "xz"]
        return np.array([*slopes, mean(g="b") - mean(g="a"), mean(g="c") - mean(g="a")]).T

    table = fit.marginal_effects()
    assert list(table.index.get_level_values(-1)[:4]) == ["x", "z", "g[T.b]", "g[T.c]"]
    assert_allclose(table[["estimate", "std_error"]].T, delta_method(fit, effects), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")  # of levels without an event
@pytest.mark.parametrize("name", ["gaussian", "binomial", "poisson"])
def test_marginal_effects_of_many_levels(name):
    data = make_data(900, 80)
    data.loc[data["site"] == 5, ["event", "count"]] = [False, 0]
    fit = fit_family(name, "x + factor(site)", data)
    table = fit.marginal_effects("site")
    means = np.array([fit.predict(data.assign(site=site)).mean() for site in range(80)])
    assert_allclose(table["estimate"], means[1:] - means[0], atol=1e-12)
    gradients = []
    for site in (0, 9):
        x = np.column_stack([np.ones(900), data["x"], np.eye(80)[[site] * 900, 1:]])
        slopes = fit.family.link.derivative(fit.predict(data.assign(site=site), "link"))
        gradients.append(slopes @ x / 900)
    gradient = gradients[1] - gradients[0]
    assert_allclose(table["std_error"].iloc[8] ** 2, gradient @ fit.cov.fillna(0) @ gradient)
    assert np.isnan(table["std_error"].iloc[4]) == (name != "gaussian")


@pytest.mark.parametrize("link", ["identity", "log", "logit", "cauchit"])
@pytest.mark.parametrize(("n_rows", "n_sites"), [(600, 20), (3000, 150)])
def test_effects_by_shifts_equal_effects_level_by_level(link, n_rows, n_sites, monkeypatch):
    data = make_data(n_rows, n_sites).assign(part=lambda rows: rows["share"] / 2)
    family = gf.QuasiBinomial(link) if link in ("logit", "cauchit") else gf.Gaussian(link)
    fit = gf.glm("part ~ x + factor(site)", data, family=family, cov="HC0", freq_weights="copies")
    by_shifts = fit.marginal_effects()
    monkeypatch.setattr("glmfast.inference.effects._ROWS_IN_A_GRID", np.inf)
    assert_same_table(by_shifts, fit.marginal_effects(), rtol=1e-7)


def test_marginal_effects_of_two_classes_are_those_of_a_logistic_model():
    classes = gf.glm("event ~ x + g", DATA, family="multinomial").marginal_effects()
    logistic = gf.glm("event ~ x + g", DATA, family="binomial").marginal_effects()
    assert_same_table(classes.iloc[3:], logistic)
    assert_allclose(classes.iloc[:3, :2], logistic.iloc[:, :2] * [-1, 1], rtol=1e-6)


def test_marginal_effects_without_excess_zeros_are_those_of_the_counts():
    data = DATA.assign(y=DATA["count"] + 1)
    data.loc[data["x"].abs().nsmallest(1).index, "y"] = 0
    data["y"] = data["y"].clip(upper=2)
    with pytest.warns(gf.GlmfastWarning, match="no excess zeros"):
        fit = gf.glm("y ~ x", data, family=gf.ZeroInflated())
    plain = gf.glm("y ~ x", data, family="poisson")
    assert_same_table(fit.marginal_effects(), plain.marginal_effects())


@pytest.mark.parametrize("term", ["I(day > 4)", "I(day > 4 | x > 1)", "I(x < 0 | day)"])
def test_a_comparison_holds_in_a_single_row(term):
    fit = fit_family("poisson", f"g + {term}")
    assert_allclose(fit.predict(DATA[:1]), fit.fitted[:1])
    grid = {"g": list("abc"), "day": DATA["day"].mean(), "x": DATA["x"].mean()}
    assert_same_table(fit.marginal_means("g"), fit.predict_ci(grid))


def test_marginal_effects_beside_a_level_without_the_reference_class():
    data = DATA.assign(kind=DATA["kind"].mask((DATA["g"] == "c") & (DATA["kind"] == "v"), "u"))
    data = data.sort_values("g", ascending=False)
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        fits = [gf.glm("kind ~ x + g", data, family=gf.Multinomial(first)) for first in "vu"]
    tables = [fit.marginal_effects("x") for fit in fits]
    assert tables[0].notna().all(axis=None)
    assert_same_table(*tables, rtol=1e-5)


def test_a_step_function_has_no_slope():
    table = fit_family("poisson", "x + cut(z, 3) + sqrt(day)").marginal_effects()
    assert table["estimate"].isna().to_dict() == {"x": False, "z": True, "day": True}


@pytest.mark.parametrize("term", ["relevel(g, ref='b')", "C(g, ref='b')"])
def test_comparisons_keep_the_reference_of_the_formula(term):
    fit = fit_family("gaussian", f"{term} + x")
    effects, contrasts = fit.marginal_effects("g"), fit.contrasts("g", method="reference")
    assert [*effects.index, *contrasts.index] == ["g[T.a]", "g[T.c]", "a - b", "c - b"]
    for table in (effects, contrasts):
        assert_same_table(table.iloc[:, :3], fit.tidy().iloc[1:3, :3])


def test_dummies_in_x_stand_at_their_means():
    x = pd.get_dummies(DATA[["x", "g"]], drop_first=True)
    fit = gf.glm(x, DATA["amount"])
    assert_allclose(fit.marginal_means("x")["fit"], DATA["amount"].mean())
    pd.testing.assert_frame_equal(fit.marginal_effects(), fit.tidy()[1:])


@every_family
def test_means_need_no_rows(name):
    fit = fit_family(name, "x + g", cov="HC1")
    loaded = pickle.loads(pickle.dumps(fit))
    assert_same_table(loaded.marginal_means("g"), fit.marginal_means("g"), 0)
    at_mean = fit.predict(pd.DataFrame({"g": list("abc"), "x": DATA["x"].mean()}))
    assert_allclose(fit.marginal_means("g")["fit"], np.ravel(np.transpose(at_mean.to_numpy())))
    with pytest.raises(gf.DataError, match="no training rows"):
        loaded.residuals("response")


def test_means_at_chosen_values_keep_both_kinds_of_offset():
    fit = fit_family("poisson", "x + g + offset(log(z))", offset=DATA["day"] / 10)
    means = fit.marginal_means("x", by="g", at={"x": [0, 2], "z": 1})
    expected = fit.predict_ci(means.index.to_frame().assign(z=1), offset=DATA["day"].mean() / 10)
    assert_same_table(means, expected)
    assert fit.contrasts("x", at={"x": [0, 2]}).index.tolist() == ["0 - 2"]


def test_changed_data_gives_no_means():
    z = DATA["z"].to_numpy().copy()
    fit = gf.glm("y ~ log(z)", {"y": DATA["amount"].to_numpy(), "z": z})
    z *= 2
    with pytest.raises(gf.DataError, match="changed in place"):
        fit.marginal_means("z")


@pytest.mark.parametrize("df", [1, 4, 60, 5000, np.inf])
def test_tail_of_the_studentized_range(df):
    for n_means, q in [(3, 0.4), (7, 4.0), (150, 6.5)]:
        assert_allclose(
            range_tail(q, n_means, df), stats.studentized_range.sf(q, n_means, df), 1e-6
        )
    assert_allclose(range_tail(14 * np.sqrt(2), 2, df), 2 * stats.t.sf(14, df), 1e-6)


# Refits


@every_family
def test_term_tests_equal_separate_fits(name):
    fit = fit_family(name, "x + g * z")
    table = gf.drop1(fit)
    has_bar = name in ("zero_inflated", "hurdle")
    assert list(table.index.get_level_values(-1)) == ["(full)", *["x", "g:z"] * (1 + has_bar)]
    bar, columns = " | x + g * z" * has_bar, ["df", "statistic", "pvalue"]
    smaller = fit_family(name, "g * z" + bar)
    assert_same_table(table[columns][1:2], gf.lrtest(smaller, fit)[columns][1:])
    assert_allclose(table["aic"].iloc[1], smaller.aic)
    if not has_bar:
        steps = [fit_family(name, terms) for terms in ["1", "x", "x + g", "x + g + z"]]
        assert_same_table(gf.anova(fit), gf.lrtest(*steps, fit))


def test_warm_refits_of_many_rows_equal_separate_fits():
    data, terms = make_data(30_000, 300), ["x", "g", "factor(site)"]
    table = gf.drop1(fit_family("binomial", " + ".join(terms), data))
    for term in terms:
        smaller = fit_family("binomial", " + ".join(t for t in terms if t != term), data)
        assert_allclose(table.loc[term, "deviance"], smaller.deviance, rtol=1e-11)


def test_dropping_an_aliased_term_costs_nothing():
    table = gf.drop1(fit_family("poisson", "x + I(2 * x) + g"))
    assert table["df"].tolist()[1:] == [0, 0, 2]
    assert table["pvalue"].isna().tolist() == [True, True, True, False]


def test_anova_without_an_intercept_starts_from_the_offset():
    fit = fit_family("poisson", "0 + x + g + offset(log(z))")
    assert_allclose(gf.anova(fit)["deviance"].iloc[0], fit.null_deviance)


@pytest.mark.parametrize("name", ["tweedie", "beta", "zero_inflated", "hurdle"])
def test_profile_ends_lose_the_critical_likelihood(name):
    bar = "" if name == "tweedie" else " | 1"
    fit = fit_family(name, "g + x" + bar)
    for end in fit.conf_int(0.9, "profile", terms="x").iloc[0]:
        held = fit_family(name, "g" + bar, offset=end * DATA["x"])
        assert_allclose(2 * (fit.loglik - held.loglik), stats.chi2.ppf(0.9, 1), rtol=1e-6)


def test_profile_of_two_classes_is_that_of_a_logistic_model():
    fits = [gf.glm("event ~ x + g", DATA, family=family) for family in ["binomial", "multinomial"]]
    assert_same_table(*(fit.conf_int(method="profile") for fit in fits))


def test_profile_is_one_sided_under_separation():
    fit = gf.glm("y ~ 0 + g", {"g": list("aaab"), "y": [2, 1, 4, 5]}, family="poisson")
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        empty = gf.glm("y ~ 0 + g", {"g": list("aaabb"), "y": [2, 1, 4, 0, 0]}, family="poisson")
    ends = empty.conf_int(method="profile")
    assert_allclose(ends.loc["g[b]"], [-np.inf, np.log(stats.chi2.ppf(0.95, 1) / 4)], rtol=1e-6)
    assert_allclose(ends.loc["g[a]"], fit.conf_int(method="profile").loc["g[a]"], rtol=1e-6)


def test_profile_under_complete_separation():
    x, y = np.array([-2, -1, -0.5, 1, 3]), np.array([0, 0, 0, 1, 1])
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        ends = gf.glm(x, y, family="binomial").conf_int(method="profile")
    assert ends.loc["Intercept"].tolist() == [-np.inf, np.inf]
    lower, upper = ends.loc["x0"]
    best = optimize.minimize_scalar(lambda a: np.logaddexp(0, (1 - 2 * y) * (a + lower * x)).sum())
    assert_allclose([2 * best.fun, upper], [stats.chi2.ppf(0.95, 1), np.inf], rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_bias_reduced_fit_profiles_its_penalised_likelihood(family):
    x, y = np.array([-2, -1, -0.5, 1, 3, 4]), np.array([0, 0, 0, 1, 1, 1])
    fit = gf.glm(x, y, family=family, firth=True)
    columns = np.column_stack([np.ones(6), x])

    def penalised(intercept, slope):
        mu = fit.family.link.inverse(intercept + slope * x)
        information = columns.T @ (fit.family.variance(mu)[:, None] * columns)
        return fit.family.deviance(y, mu) - np.linalg.slogdet(information)[1]

    for end in fit.conf_int(method="profile").loc["x0"]:
        best = optimize.minimize_scalar(penalised, bounds=(-8, 8), args=(end,)).fun
        assert_allclose(best - penalised(*fit.params), stats.chi2.ppf(0.95, 1), rtol=1e-6)


def test_a_submodel_without_any_valid_mean_is_infinitely_worse():
    table = gf.anova(fit_family("gamma", "0 + g"))
    assert (table["deviance"].iloc[0], table["pvalue"].iloc[1]) == (np.inf, 0)


def test_profile_of_a_separated_multinomial():
    counts = {"g": list("aaabb"), "kind": list("uvwuv"), "n": [5, 3, 4, 6, 2]}
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        fit = gf.glm("kind ~ 0 + g", counts, family="multinomial", freq_weights="n")
    lower, upper = fit.conf_int(method="profile").loc[("w", "g[b]")]

    def deviance(v, w):
        return -2 * (2 * v - 8 * np.log(1 + np.exp(v) + np.exp(w)))

    held, free = (optimize.minimize_scalar(deviance, args=(w,)).fun for w in (upper, lower))
    assert_allclose([lower, held - free], [-np.inf, stats.chi2.ppf(0.95, 1)], rtol=1e-6)


def test_profile_stops_at_a_boundary():
    data = {"g": list("aabb"), "y": [3, 4, 0, 0]}
    with pytest.warns(gf.GlmfastWarning, match="boundary"):
        fit = gf.glm("y ~ 0 + g", data, family=gf.Poisson("identity"))
    expected = [0, stats.chi2.ppf(0.95, 1) / 4]
    assert_allclose(fit.conf_int(method="profile").loc["g[b]"], expected, atol=1e-6)
    assert fit.predict_ci()["se"].isna().all()
    assert_allclose(fit.residuals("pearson")[2:], 0)
    with pytest.raises(gf.DataError, match="boundary"):
        _ = fit.leverage


def test_compare():
    fits = [fit_family(name, "x") for name in ["poisson", "negative_binomial"]]
    table = gf.compare(*fits, criterion="bic")
    assert_allclose(table["aicc"] - table["aic"], [12 / 297, 24 / 296])
    assert_allclose(table["delta"], [fits[0].bic - fits[1].bic, 0])
    assert_allclose(
        table["weight"], np.exp(-table["delta"] / 2) / np.exp(-table["delta"] / 2).sum()
    )


# Sandwiches


@pytest.mark.parametrize("by", [[], ["site"], ["day"], ["row"], ["site", "day"], ["row", "g"]])
def test_sandwich_beside_a_large_factor(by):
    data = make_data(3000, 150).assign(row=np.arange(3000) // 2)
    fit = fit_family("poisson", "x + factor(site)", data, cov="HC0", cluster=by or None)
    assert fit.record.estimate.own.any()
    x = np.column_stack([np.ones(3000), data["x"], np.eye(150)[data["site"], 1:]])
    mu = fit.fitted.to_numpy()
    expected = sandwich(x, data["count"].to_numpy() - mu, mu, *(data[name] for name in by))
    assert_allclose(fit.cov, expected, atol=1e-11)
    variances = ((x @ expected) * x).sum(axis=1)
    actual = fit.predict_ci(scale="link")["se"] ** 2
    assert_allclose(actual[variances > 1e-9], variances[variances > 1e-9], rtol=1e-6)
    if by in ([], ["row"]):
        beta = fit.params.to_numpy()[2:]
        statistic = gf.wald_test(fit, "factor(site)")["statistic"]
        square = beta @ np.linalg.solve(expected[2:, 2:], beta)
        assert_allclose(statistic, square / len(beta) if by else square)  # F with clusters
    elif len(by) == 1:
        with pytest.raises(gf.DataError, match="too few clusters"):
            gf.wald_test(fit, "factor(site)")


@pytest.mark.parametrize(
    "form", [np.ascontiguousarray, np.asfortranarray, np.float32, sparse.csr_array]
)
@pytest.mark.parametrize("by", [[], ["site"]])
def test_sandwich_and_typical_values_of_every_kind_of_array(form, by):
    x = (DATA[["x", "z", "day"]].to_numpy() * 8).round() + np.array([0, 500, 0])
    y = DATA["count"].to_numpy()
    labels = [DATA[name].to_numpy() for name in by]
    fit = gf.glm(form(x), y, family="poisson", cov="HC0", cluster=labels[0] if by else None)
    mu = np.asarray(fit.fitted)
    assert_allclose(
        fit.cov, sandwich(np.column_stack([np.ones(300), x]), y - mu, mu, *labels), rtol=1e-6
    )
    typical = [(c.low, c.mean, c.high) for c in typical_row(fit.record).columns]
    assert_allclose(typical, np.transpose([x.min(axis=0), x.mean(axis=0), x.max(axis=0)]))


def test_diagnostics_beside_a_large_factor():
    data = make_data(3000, 150)
    fit = fit_family("poisson", "x + z + factor(site)", data)
    x = np.column_stack([np.ones(3000), data[["x", "z"]], np.eye(150)[data["site"], 1:]])
    cov = fit.cov.to_numpy()
    assert_allclose(fit.leverage, fit.fitted * ((x @ cov) * x).sum(axis=1))
    logs = [np.linalg.slogdet(block)[1] for block in (cov[1:3, 1:3], cov[3:, 3:], cov[1:, 1:])]
    inflation = cov[1, 1] * np.linalg.inv(cov[1:, 1:])[0, 0], np.exp(logs[0] + logs[1] - logs[2])
    assert_allclose(gf.vif(fit)["vif"].iloc[[0, 2]], inflation)


def test_sandwich_keeps_its_digits_when_columns_are_nearly_dependent():
    near = fit_family("poisson", "x + I(x^2)", DATA.assign(x=DATA["x"] + 2e4), cov="HC3")
    centred = fit_family("poisson", "x + I(x^2)", cov="HC3")
    assert_allclose(near.std_errors.iloc[2], centred.std_errors.iloc[2], rtol=1e-6)


def test_missing_cluster_labels_drop_rows():
    labels = DATA["site"].astype(str).where(DATA["day"] > 0)
    fit = fit_family("poisson", "x", cluster=labels)
    assert fit.n_dropped == labels.isna().sum()
    assert_same_table(
        fit.tidy(), fit_family("poisson", "x", DATA[labels.notna()], cluster="site").tidy()
    )
    assert "CR2 sandwich, by site (12 clusters)" in str(fit.summary())


def test_the_sandwich_keeps_to_the_threads_of_the_call(monkeypatch):
    monkeypatch.setattr("glmfast.kernel.threads.thread_count", lambda: pytest.fail("a new pool"))
    assert fit_family("poisson", "x", cov="HC3", n_threads=1).std_errors.notna().all()


def test_sandwich_of_a_bias_reduced_fit():
    fit = gf.glm("event ~ x", DATA, family="binomial", firth=True, cov="HC0")
    x, mu = np.column_stack([np.ones(300), DATA["x"]]), fit.fitted.to_numpy()
    assert_allclose(fit.cov, sandwich(x, DATA["event"].to_numpy() - mu, mu * (1 - mu)))
    assert_allclose(fit.leverage.sum(), 2)


# The same model in other forms


@every_family
def test_frequency_weights_equal_repeated_rows(name):
    repeated = DATA.loc[DATA.index.repeat(DATA["copies"])]
    for options in [{"cov": "HC1"}, {"cluster": ["site", "day"]}]:
        fit = fit_family(name, "x + g", freq_weights="copies", **options)
        long = fit_family(name, "x + g", repeated, **options)
        assert_same_table(fit.marginal_means("g"), long.marginal_means("g"))
    for kind in ["pearson", "deviance"]:
        assert_same_table(fit.residuals(kind).loc[repeated.index], long.residuals(kind))
    assert fit.simulate(2, rng=1).shape == (len(repeated), 2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("name", ["poisson", "hurdle"])
def test_arrays_equal_a_formula(form, name):
    response, family = FAMILIES[name]
    x, y = form(DATA[["x", "z"]].to_numpy()), DATA[response].to_numpy()
    first = "0" if form is pd.DataFrame else "x0"
    fit = gf.glm(x, y, family=family, cluster=DATA["site"].to_numpy())
    same = fit_family(name, "x + z", cluster="site")
    for analyse in [gf.vif, gf.wald_test, gf.GlmResult.predict_ci, gf.GlmResult.marginal_effects]:
        assert_same_table(analyse(fit), analyse(same))
    means = fit.marginal_means(first, at={first: [0, 1]})
    assert_same_table(means, same.marginal_means("x", at={"x": [0, 1]}))
    assert_same_table(gf.drop1(gf.glm(x, y, family=family)), gf.drop1(fit_family(name, "x + z")))


def test_a_link_and_a_variance_of_ones_own():
    link = gf.CustomLink("own log", np.log, np.exp, np.exp)
    fit, same = (
        gf.glm("amount ~ x + g", DATA, family=family)
        for family in (gf.Quasi(link, variance=np.square), gf.Gamma("log"))
    )
    for analyse in [
        gf.anova,
        lambda fit: fit.predict_ci(),
        lambda fit: fit.marginal_means("g"),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.cooks_distance,
        lambda fit: fit.conf_int(method="profile", terms="x"),
    ]:
        assert_same_table(analyse(fit), analyse(same), rtol=1e-5)


def test_separated_rows_leave_the_others_as_they_are():
    data = DATA.assign(count=DATA["count"] * (DATA["g"] != "c"))
    kept = data["g"] != "c"
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        fit = fit_family("poisson", "x + g", data, cov="HC3")
    rest = fit_family("poisson", "x + g", data[kept], cov="HC3")
    assert_same_table(fit.tidy()[:3], rest.tidy())
    assert_same_table(fit.predict_ci()[kept], rest.predict_ci())
    assert_same_table(fit.leverage[kept], rest.leverage)
    assert_same_table(fit.contrasts("g")[:1], rest.contrasts("g"))
    assert_same_table(gf.check_zeros(fit)[["statistic"]], gf.check_zeros(rest)[["statistic"]])
    assert_same_table(gf.check_overdispersion(fit), gf.check_overdispersion(rest))
    assert_allclose(fit.marginal_means("g").loc["c"], [0, np.nan, np.nan, np.nan])
    assert (fit.residuals()[~kept] == 0).all()
    assert not fit.simulate(3, rng=0)[~kept].to_numpy().any()
    assert fit.marginal_effects()["std_error"].isna().tolist() == [False, False, True]
    assert gf.wald_test(fit)["pvalue"].isna().tolist() == [False, True]


# Simulation and checks


@every_family
def test_draws_have_the_fitted_mean_and_variance(name):
    fit = fit_family(name, "x + g")
    draws, mean = fit.simulate(400, rng=3).to_numpy(), fit.fitted
    gaps, pearson = fit.residuals("response"), fit.residuals("pearson")
    if name == "multinomial":
        draws, mean, gaps, pearson = draws == "w", mean["w"], gaps["w"], pearson["w"]
    spread = (gaps / pearson).to_numpy() * np.sqrt(fit.dispersion)
    scores = (draws - mean.to_numpy()[:, None]) / spread[:, None]
    assert_allclose([scores.mean(), scores.var()], [0, 1], atol=0.02)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "multinomial"])
def test_quantile_residuals_of_draws_are_normal(name):
    data = DATA.loc[DATA.index.repeat(20)].reset_index(drop=True)
    data[FAMILIES[name][0]] = fit_family(name, "x + g", data).simulate(rng=4)[0]
    residuals = fit_family(name, "x + g", data).residuals("quantile", rng=5)
    assert stats.kstest(residuals, "norm").statistic < 0.02


def test_quantile_residuals_keep_far_tails():
    y = np.append(np.tile([-1.0, 1.0], 200), 40)
    fit = gf.glm("y ~ 1", {"y": y})
    assert_allclose(fit.residuals("quantile"), (y - y.mean()) / y.std(ddof=1))


@pytest.mark.parametrize("check", [gf.check_overdispersion, gf.check_zeros])
def test_checks_hold_their_level_at_small_means_and_have_power(check):
    rng = np.random.default_rng(6)
    x = rng.normal(size=3000)
    draws = rng.poisson(np.exp(-1.5 + x / 2), (150, 3000))
    pvalues = [check(gf.glm(x, y, family="poisson"))["pvalue"] for y in draws]
    assert_allclose(np.std(stats.norm.ppf(pvalues)), 1, atol=0.15)
    assert_allclose(np.mean(pvalues), 0.5, atol=0.07)
    assert check(gf.glm("zeros ~ x", DATA, family="poisson"))["pvalue"] < 1e-10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_family("poisson", "x", cov="robust"), "cov must be one of"),
        (lambda: fit_family("poisson", "x", cov="HC3", cluster="g"), "use HC0 or HC1"),
        (lambda: fit_family("poisson", "x", cluster=["g", "site", "day"]), "one or two"),
        (lambda: fit_family("poisson", "x", cluster=np.ones(300)), "the same 'cluster'"),
        (lambda: fit_family("gaussian", "x", DATA[:2], cov="HC0"), "saturated"),
        (lambda: fit_family("poisson", "x").residuals("raw"), "kind must be one of"),
        (lambda: fit_family("poisson", "x").marginal_means("g"), "not a predictor"),
        (lambda: fit_family("poisson", "x").contrasts("x"), "only one mean"),
        (lambda: fit_family("poisson", "cut(x, 3)").contrasts("cut(x, 3)"), "at="),
        (lambda: fit_family("poisson", "g").contrasts("g", adjust="none?"), "adjust must be"),
        (lambda: fit_family("gamma", "g").contrasts("g", exponentiate=True), "not logs of ratios"),
        (lambda: fit_family("hurdle", "x").leverage, "no single hat matrix"),
        (lambda: gf.glm("count ~ x", DATA, family="quasipoisson").simulate(), "no distribution"),
        (lambda: gf.wald_test(fit_family("poisson", "x"), "g"), "not a term"),
        (lambda: gf.wald_test(fit_family("poisson", "x"), [1, 2, 3]), "each of the 2"),
        (lambda: gf.wald_test(fit_family("poisson", "x"), [[0, 1], [0, 2]]), "singular"),
        (
            lambda: gf.wald_test(fit_family("poisson", "x"), {"x": [1, 2], "Intercept": []}),
            "matrix",
        ),
        (lambda: gf.wald_test(fit_family("poisson", "x"), "x", np.nan), "value must be"),
        (lambda: fit_family("poisson", "x").simulate(rng=-1), "rng must be"),
        (lambda: fit_family("poisson", "x").residuals("quantile", rng="a"), "rng must be"),
        (lambda: fit_family("poisson", "x").marginal_effects(3), "not a predictor"),
        (lambda: gf.drop1(fit_family("poisson", "x", firth=True)), "bias-reduced"),
        (lambda: gf.vif(fit_family("poisson", "x + I(-x)")), "is infinite"),
        (lambda: gf.check_overdispersion(fit_family("binomial", "x")), "binary"),
        (lambda: gf.check_zeros(fit_family("gamma", "x")), "not gamma"),
        (lambda: gf.compare(fit_family("poisson", "x"), fit_family("hurdle", "x")), "different"),
        (lambda: gf.compare(fit_family("poisson", "x"), gf.glm("count ~ x", DATA)), "densities"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(gf.DataError, match=message):
        call()
