"""A fit of a Dask frame is the fit of the same rows in memory."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_frames import assert_same_fit, make_data, partitioned
from numpy.testing import assert_allclose

import glmfast as gf

DATA = make_data()
FRAME = partitioned(DATA)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def fit_both(formula, data=DATA, **options):
    frame = FRAME if data is DATA else partitioned(data)
    return gf.glm(formula, frame, **options), gf.glm(formula, data, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("normal ~ x * g + gappy", {"weights": "w", "freq_weights": "f"}),
        ("normal ~ 0 + g + x", {}),
        ("count ~ x + factor(site) + flag", {"family": "poisson", "offset": "exposure"}),
        ("count ~ 0 + x + offset(exposure)", {"family": "quasipoisson"}),
        ("count ~ 1", {"family": "poisson", "start": [1.0]}),
        ("event ~ x + C(g, sum)", {"family": gf.Binomial("probit")}),
        ("answer ~ x + relevel(g, 'c')", {"family": "binomial"}),
        ("cbind(hits, misses) ~ scale(x) + gappy + C(g, base=2)", {"family": "binomial"}),
        ("amount ~ x + z", {"family": gf.Gamma("log"), "weights": "w"}),
        ("amount ~ x + offset(-2 * exposure)", {"family": "gamma"}),
        ("amount ~ g", {"family": "inverse_gaussian"}),
        ("zeros ~ x + g", {"family": gf.Tweedie(power=1.4), "weights": "w"}),
        ("spread ~ x + g + offset(exposure)", {"family": "negative_binomial"}),
        ("spread ~ x", {"family": gf.NegativeBinomial(theta=2)}),
        ("zeros ~ x + g | z", {"family": gf.ZeroInflated("negative_binomial")}),
        ("zeros ~ x + offset(exposure)", {"family": gf.Hurdle("poisson")}),
        ("share ~ x + g | gappy", {"family": "beta"}),
        ("kind ~ x + flag", {"family": gf.Multinomial("q"), "freq_weights": "f"}),
    ],
)
def test_the_fit_is_that_in_memory(formula, options):
    assert_same_fit(*fit_both(formula, **options))


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ns(gappy, df=4) + poly(x, 3) + cut(z, 3)", {}),
        ("bs(year, df=6) + scale(log(gappy))", {"freq_weights": "f", "weights": "w"}),
        ("ns(scale(x), df=3, Boundary.knots=c(-1, 1)) + I(z > median(z))", {}),
    ],
)
def test_transforms_are_learnt_from_all_partitions(terms, options):
    fit, expected = fit_both(f"normal ~ {terms}", **options)
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(DATA), expected.predict(DATA), atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("count ~ x + factor(site)", {"family": "poisson", "cov": "HC3", "freq_weights": "f"}),
        ("normal ~ x + I(-x) + g", {"cluster": "gappy", "cov": "HC1", "weights": "w"}),
        ("event ~ x + factor(site)", {"family": "binomial", "cluster": ["year", "g"]}),
        ("share ~ x | z", {"family": "beta", "cluster": "site"}),
    ],
)
def test_robust_covariance(formula, options):
    fit, expected = fit_both(formula, **options)
    assert fit.nobs == expected.nobs
    assert fit.record.figures.robust.n_clusters == expected.record.figures.robust.n_clusters
    assert_allclose(fit.cov, expected.cov, rtol=1e-7, atol=1e-11)


def test_quantiles_are_exact():
    fits = fit_both("normal ~ cut(x, quantile(x, c(0, 0.123, 0.5, 1)), include.lowest=TRUE)")
    breaks, expected = (fit.record.model.spec.learnt[-1][1] for fit in fits)
    assert breaks == expected
    assert_allclose(breaks, np.quantile(DATA.x, [0, 0.123, 0.5, 1]), rtol=1e-15)


def test_a_level_seen_only_in_dropped_rows_is_left_out():
    data = DATA.assign(x=DATA.x.where(DATA.g != "e"))  # which also empties a partition
    assert_same_fit(*fit_both("normal ~ x + g", data))


def test_categories_keep_their_order():
    data = DATA.assign(g=pd.Categorical(DATA.g, list("cfbaed")))
    assert_same_fit(*fit_both("normal ~ g", data))


def test_categories_that_differ_between_partitions():
    frame = FRAME.assign(g=FRAME.g.astype("category"))
    assert_same_fit(gf.glm("normal ~ g", frame), gf.glm("normal ~ g", frame.compute()))


def test_a_dot_and_many_partitions():
    data = DATA[["count", "x", "g", "site"]]
    fit = gf.glm("count ~ . - site", dd.from_pandas(data, npartitions=11), family="poisson")
    assert_same_fit(fit, gf.glm("count ~ . - site", data, family="poisson"))


def test_small_and_large_partitions_order_their_parameters_alike():
    data = make_data(30_000)
    fit = gf.glm("normal ~ x + factor(site) + flag", partitioned(data, [0.1]))
    assert_same_fit(fit, gf.glm("normal ~ x + factor(site) + flag", data))


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("count ~ x + I(2 * x + 1) + g + I(g == 'b') + I(0 * z) + I(0 * z + 0.1) + z", "poisson"),
        ("normal ~ 0 + x + z + I(x - z)", "gaussian"),
        ("spread ~ factor(site %/% 10) + factor(site)", "negative_binomial"),
        ("normal ~ g * kind", "gaussian"),
    ],
)
@pytest.mark.filterwarnings("ignore::glmfast.AliasingWarning")
def test_aliased_columns(formula, family):
    fit, expected = fit_both(formula, family=family)
    assert expected.aliased
    assert_same_fit(fit, expected)
    new = DATA.assign(kind="q")
    assert_allclose(fit.predict(new), expected.predict(new), rtol=1e-7, atol=1e-10)


def test_aliased_columns_in_a_joint_model():
    fit = gf.glm("kind ~ x + I(-x) + z", FRAME, family="multinomial")
    expected = gf.glm("kind ~ x + z", DATA, family="multinomial")
    assert fit.aliased == [("q", "I(-x)"), ("r", "I(-x)")]
    assert_allclose(fit.params.dropna(), expected.params, rtol=1e-8)
    assert_allclose(fit.std_errors.dropna(), expected.std_errors, rtol=1e-7)


def test_ill_conditioned_columns():
    fit, expected = fit_both("count ~ year + I(year^2) + I(year^3) + g", family="poisson")
    assert not fit.aliased
    assert_same_fit(fit, expected, rtol=1e-6)


def test_theta_at_its_edge():
    fit, expected = fit_both("hits ~ x + I(hits + misses)", family="negative_binomial")
    assert fit.theta == np.inf
    assert_same_fit(fit, expected)


def test_separation_is_named():
    data = DATA.assign(count=DATA["count"] * (DATA.g != "d"))
    with pytest.raises(gf.ConvergenceError, match=r"separated.*determine 'g\[T.d\]'\."):
        gf.glm("count ~ x + g", partitioned(data), family="poisson")
    with pytest.raises(gf.ConvergenceError, match="separated"):
        gf.glm("I(x > 0) ~ x", FRAME, family="binomial")


def test_a_joint_model_at_its_edge_is_refused():
    with pytest.raises(gf.ConvergenceError, match="extra zeros is at its edge"):
        gf.glm("I(count + 1) ~ x", FRAME, family=gf.ZeroInflated("poisson"))


def test_a_boundary_is_named():
    data = DATA.assign(count=DATA["count"] * (DATA.g != "d"))
    with pytest.raises(gf.ConvergenceError, match="boundary"):
        gf.glm("count ~ g", partitioned(data), family=gf.Poisson("identity"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("normal ~ x", {"weights": DATA.w}, "name of one of its columns"),
        ("normal ~ x", {"weights": "x"}, "partition .* weights are negative"),
        ("normal ~ gappy", {"missing": "raise"}, "'gappy' is missing"),
        ("normal ~ x", {"family": "poisson"}, "partition .* 'normal' is not"),
        ("normal ~ log(x)", {}, "log needs positive"),
        ("normal ~ yeer", {}, "did you mean 'year'"),
        ("normal ~ x", {"weights": 0}, "weight of zero"),
        ("normal ~ C(site, ref=max(site))", {}, r"max\(site\) cannot choose"),
        ("event ~ x", {"family": "binomial", "firth": True}, "firth=True needs the rows"),
        ("zeros ~ x", {"family": "tweedie"}, "Tweedie power needs the rows"),
        ("g ~ x", {"family": "binomial"}, "needs two levels"),
        ("count ~ x", {"family": "poisson", "max_iter": 1}, "max_iter=1"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(gf.GlmfastError, match=message):
        gf.glm(formula, FRAME, **options)


def test_rows_that_change_between_passes_are_refused():
    rng = np.random.default_rng(0)
    noisy = FRAME.map_partitions(lambda part: part.assign(x=rng.random(len(part))), meta=DATA[:0])
    with pytest.raises(gf.DataError, match="rows have changed"):
        gf.glm("normal ~ x", noisy)


def test_the_scheduler_changes_no_bit():
    fit = gf.glm("count ~ poly(x, 2) + g", FRAME, family="poisson")
    with dask.config.set(scheduler="threads"):
        assert gf.glm("count ~ poly(x, 2) + g", FRAME, family="poisson").tidy().equals(fit.tidy())


def test_lrtest_checks_rows_and_nesting():
    def fit(terms, data=FRAME):
        return gf.glm(f"count ~ {terms}", data, family="poisson")

    small, large = fit("I(x + z) + offset(z)"), fit("x + z + g + I(2 * z)")
    expected = gf.lrtest(fit("I(x + z) + offset(z)", DATA), fit("x + z + g + I(2 * z)", DATA))
    pd.testing.assert_frame_equal(gf.lrtest(small, large), expected)
    pd.testing.assert_frame_equal(gf.lrtest(fit("I(x + z) + offset(z)", DATA), large), expected)
    for terms in ["year", "x + offset(exposure)"]:
        with pytest.raises(gf.DataError, match="not nested"):
            gf.lrtest(fit(terms), large)
    with pytest.raises(gf.DataError, match="different rows"):
        gf.lrtest(fit("x", partitioned(DATA[::-1])), large)


def test_prediction_is_lazy_and_keeps_every_row():
    fit, expected = fit_both("count ~ gappy + g", family="poisson", offset="exposure")
    lazy = fit.predict(FRAME)
    assert isinstance(lazy, dd.Series)
    pd.testing.assert_series_equal(lazy.compute(), expected.predict(DATA))
    pd.testing.assert_frame_equal(fit.predict_ci(FRAME).compute(), expected.predict_ci(DATA))
    chances = expected.predict_proba(FRAME, [0, 1]).compute()
    pd.testing.assert_frame_equal(chances, expected.predict_proba(DATA, [0, 1]))


def test_the_result_is_an_ordinary_one(tmp_path):
    fit, expected = fit_both("answer ~ x + g", family="binomial")
    copy = pickle.loads(pickle.dumps(fit))
    assert_same_fit(copy, expected)
    fit.save(tmp_path / "fit.json")
    assert_same_fit(gf.load(tmp_path / "fit.json"), expected)
    assert str(copy.summary()).splitlines()[:-1] == str(expected.summary()).splitlines()[:-1]
    with pytest.raises(gf.DataError, match="the fit was of a Dask frame"):
        fit.predict()


def test_a_dask_vector_beside_rows_in_memory_is_refused():
    rows = pd.DataFrame({"y": [1, 2, 4], "w": [3, 2, 1]})
    with pytest.raises(gf.DataError, match="compute"):
        gf.glm("y ~ 1", rows[::-1], weights=dd.from_pandas(rows)["w"])
