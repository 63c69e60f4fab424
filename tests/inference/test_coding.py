"""Tests and means that must not depend on how the factors are coded."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmfast as gf

rng = np.random.default_rng(0)
DATA = pd.DataFrame({name: rng.choice(list("pqr"), 400) for name in "abc"})
DATA = DATA.assign(x=rng.normal(size=400), site=rng.integers(0, 30, 400))
DATA["y"] = rng.negative_binomial(3, 0.4, 400) * (rng.random(400) < 0.75)
DATA["region"] = np.digitize(DATA["site"], [4, 14])
DATA["country"] = np.where(DATA["region"] == 0, "north", "south")
WITH_GAPS = DATA[~((DATA["a"] == "p") & ((DATA["b"] == "p") | (DATA["c"] == "r")))]

ignore_aliasing = pytest.mark.filterwarnings("ignore::glmfast.AliasingWarning")


@pytest.mark.parametrize("data", [DATA, WITH_GAPS], ids=["complete", "empty cells"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"family": "poisson", "cov": "HC1"},
        {"family": "poisson", "cluster": "site"},
        {"family": gf.Hurdle()},
    ],
    ids=["gaussian", "robust", "clustered", "hurdle"],
)
def test_term_tests_do_not_depend_on_the_coding(data, options):
    def pvalues(a, b, x):
        fit = gf.glm(f"y ~ {a} * {b} + {a} * c + {b} * {x}", data, **options)
        table = gf.wald_test(fit)
        named = gf.wald_test(fit, table.index[1])["pvalue"]
        return np.concatenate([table["pvalue"], named, gf.drop1(fit, [a, x])["pvalue"][1:]])

    expected = pvalues("a", "b", "x")
    assert np.isfinite(expected).all()
    assert_allclose(pvalues("relevel(a, 'r')", "C(b, sum)", "I(x + 5)"), expected, rtol=1e-5)


@pytest.mark.parametrize("data", [DATA, WITH_GAPS], ids=["complete", "empty cells"])
def test_a_linear_model_s_wald_tests_are_its_tests_by_refitting(data):
    fit = gf.glm("y ~ a * b + a * c + x", data)
    table = gf.wald_test(fit)
    columns = ["df", "statistic", "pvalue"]
    assert_allclose(table[columns], gf.drop1(fit, list(table.index))[columns][1:])
    assert "Type II" in str(table)
    assert_allclose(gf.wald_test(fit, "a[T.q]")["pvalue"], fit.pvalues["a[T.q]"])


@pytest.mark.parametrize("cluster", [None, np.arange(400) % 40])
def test_a_term_that_others_span_has_no_test(cluster):
    with pytest.warns(gf.AliasingWarning, match="span country"):
        fit = gf.glm("y ~ country + x + factor(region)", DATA, cluster=cluster)
    assert "span country" in str(fit.summary())
    for table in [gf.wald_test(fit), gf.drop1(fit)[1:]]:
        assert table["df"].tolist() == [0, 1, 1]
        assert table["pvalue"].isna().tolist() == [True, False, False]
    with pytest.raises(gf.DataError, match="needs the rows"):
        gf.wald_test(pickle.loads(pickle.dumps(fit)), "country")


@pytest.mark.parametrize(
    "terms",
    ["x + I(2 * x)", "a * b + a * c", "factor(region) + country", "country / factor(region)"],
)
def test_aliasing_that_shows_in_the_table_gives_no_warning(terms):
    assert gf.glm(f"y ~ {terms}", WITH_GAPS).aliased


@ignore_aliasing
@pytest.mark.parametrize(
    "terms",
    [
        "country + factor(region) + factor(site)",
        "factor(site) + C(region, sum) + country",
        "country / factor(region) + factor(region):factor(site)",
    ],
)
def test_means_are_averaged_within_their_nests(terms, tmp_path):
    gf.glm(f"y ~ {terms}", DATA).save(tmp_path / "fit.json")
    fit = gf.load(tmp_path / "fit.json")
    sites = DATA.groupby(["country", "region", "site"])["y"].mean()
    regions = sites.groupby(["country", "region"]).mean()
    countries = regions.groupby("country").mean()
    for name, expected in [("site", sites), ("region", regions), ("country", countries)]:
        assert_allclose(fit.marginal_means(name)["fit"], expected)
    assert_allclose(fit.contrasts("country")["estimate"], -countries.diff().iloc[1])
    assert_allclose(fit.marginal_means("region", by="country")["fit"].dropna(), regions)
    chosen = fit.marginal_means("country", at={"site": [0, 20]})["fit"]
    assert_allclose(chosen, sites.iloc[[0, 20]])
    assert "Nested: country > region > site" in str(fit.marginal_means("country"))
    with pytest.raises(gf.DataError, match="never occur together"):
        fit.marginal_means("site", at={"country": "north", "region": 2})


@ignore_aliasing
def test_a_model_with_parts_is_averaged_within_its_nests():
    fit = gf.glm("y ~ country + factor(region)", DATA, family=gf.Hurdle())
    regions = DATA.groupby(["country", "region"])["y"].mean()
    assert_allclose(fit.marginal_means("country")["fit"], regions.groupby("country").mean())
    assert_allclose(fit.marginal_means("region", by="country")["fit"].dropna(), regions)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (gf.ZeroInflated(), {}),
        (gf.Hurdle("negative_binomial"), {}),
        (gf.Hurdle(), {"part": "count"}),
        ("poisson", {}),
        (gf.Poisson("sqrt"), {"scale": "response"}),
        ("gaussian", {"scale": "response"}),
    ],
)
def test_a_ratio_is_that_of_the_marginal_means(family, options):
    fit = gf.glm("y ~ a * b + x", DATA, family=family)
    p, q, r = fit.marginal_means("a", **options)["fit"]
    ratios = fit.contrasts("a", exponentiate=True, **options)
    assert_allclose(ratios["estimate"], [p / q, p / r, q / r], rtol=1e-9)
    assert "Ratios of the means" in str(ratios)


def test_a_risk_ratio_from_a_logit_fit_is_that_of_a_log_fit():
    logit, log = (gf.glm("y > 2 ~ a", DATA, family=gf.Binomial(link)) for link in ("logit", "log"))
    ratios = logit.contrasts("a", scale="response", exponentiate=True)
    assert_allclose(ratios, log.contrasts("a", exponentiate=True), rtol=1e-7)
    assert "Odds ratios" in str(logit.contrasts("a", exponentiate=True))


def test_a_difference_is_exponentiated_only_where_it_is_a_log():
    data = DATA.assign(z=np.log(DATA["y"] + 1))
    logs = data.groupby("country")["z"].mean()
    expected = np.exp(logs["north"] - logs["south"])
    fit = gf.glm("log(y + 1) ~ country", data)
    assert_allclose(fit.contrasts("country", exponentiate=True)["estimate"], expected)
    fit = gf.glm("z ~ country", data)
    assert_allclose(fit.contrasts("country", scale="link", exponentiate=True)["estimate"], expected)
    for response in ["z", "log10(y + 1)"]:
        with pytest.raises(gf.DataError, match="not logs of ratios"):
            gf.glm(f"{response} ~ country", data).contrasts("country", exponentiate=True)


def test_long_identifiers_have_the_effects_of_short_ones():
    short, long = (
        gf.glm("y ~ factor(id)", DATA.assign(id=DATA["region"] + shift)) for shift in (0, 10**18)
    )
    assert_allclose(long.marginal_effects(), short.marginal_effects())
    assert_allclose(long.marginal_means("id"), short.marginal_means("id"))


@pytest.mark.parametrize("step", ["as.integer(x)", "findInterval(x, c(-1, 1))"])
def test_a_step_function_has_no_slope(step):
    assert gf.glm(f"y ~ {step}", DATA).marginal_effects()["estimate"].isna().all()


@pytest.mark.parametrize("data", [DATA, WITH_GAPS], ids=["complete", "empty cells"])
@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "site"}, {"family": gf.Hurdle()}],
    ids=["plain", "cluster", "hurdle"],
)
@pytest.mark.parametrize(
    ("terms", "rest"),
    [
        ("0 + a + {}", "{}"),
        ("x:a + x:{}", "x:{}"),
        ("c + c:a + c:{}", "c + c:{}"),
        ("a:c + c:{}", "c:{}"),
    ],
)
def test_a_term_leaves_the_margin_that_another_rests_on(terms, rest, options, data):
    for b in ["b", "relevel(b, 'r')"]:
        fit = gf.glm("y ~ " + terms.format(b), data, **options)
        smaller = gf.glm("y ~ " + rest.format("b"), data, **options)
        name = next(term for term in ["x:a", "c:a", "a:c", "a"] if term in terms)
        refitted = gf.drop1(fit, name)[1:]
        if "family" in options:  # the parts of a hurdle are fitted apart
            falls = refitted["deviance"] - fit.deviance
            assert_allclose(falls.sum(), smaller.deviance - fit.deviance, rtol=1e-7)
            continue
        expected = gf.lrtest(smaller, fit)[["df", "pvalue"]][1:]
        assert_allclose(refitted[["df", "pvalue"]], expected, rtol=1e-7)
        if not options:
            assert_allclose(gf.wald_test(fit, name)[["df", "pvalue"]], expected, rtol=1e-7)
