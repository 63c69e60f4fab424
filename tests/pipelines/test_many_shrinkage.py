"""Negative binomial columns share their thetas, and their tests keep their level."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.stats import binom, nbinom

import glmfast as gf

pytestmark = pytest.mark.filterwarnings("ignore::glmfast.FailedFitWarning")

THETAS = {
    "equal": lambda rng, means: np.full(len(means), 10.0),
    "small": lambda rng, means: np.full(len(means), 1.0),
    "spread": lambda rng, means: rng.lognormal(2.3, 1, len(means)),
    "wide": lambda rng, means: np.geomspace(1, 200, 999)[rng.integers(0, 999, len(means))],
    "trend": lambda rng, means: rng.lognormal(0, 0.4, len(means)) / (0.03 + 2 / means),
    "outliers": lambda rng, means: np.where(rng.random(len(means)) < 0.05, 1.0, 20.0),
    "half Poisson": lambda rng, means: np.where(rng.random(len(means)) < 0.5, 1e9, 5.0),
    "Poisson": lambda rng, means: np.full(len(means), 1e9),
}


def draw(rng, means, thetas, shape):
    return rng.poisson(means * rng.gamma(thetas, 1 / thetas, shape))


def columns(rng, n_rows, n_columns, kind):
    means = np.exp(rng.uniform(np.log(15), np.log(5000), n_columns))
    thetas = THETAS[kind](rng, means)
    return draw(rng, means, thetas, (n_rows, n_columns)), thetas


def groups(n_rows, n_groups=2):
    return 1.0 * (np.arange(n_rows)[:, None] % n_groups == np.arange(1, n_groups))


def fit(X, Y, **options):
    return gf.glm_many(X, Y, **{"family": "negative_binomial", "reduced": X[:, :0]} | options)


def pvalues_of(fits):
    return np.array([fits.pvalues.iloc[:, 1], fits.lrtest["pvalue"]])


def assert_level(pvalues, least=0.75):
    """Within a quarter of 5% and a half of the tails, beside the simulation's own error."""
    for level, lower, upper in (0.05, least, 1.25), (0.01, least / 2, 1.5), (0.001, 0, 1.5):
        counts, n = (pvalues < level).sum(axis=1), pvalues.shape[1]
        assert binom.ppf(0.001, n, lower * level) <= counts.min(), (level, counts / n)
        assert counts.max() <= binom.ppf(0.999, n, upper * level), (level, counts / n)


@pytest.mark.parametrize("n_rows", [4, 6, 12, 40])
@pytest.mark.parametrize("kind", THETAS)
def test_level(n_rows, kind):
    Y, _ = columns(np.random.default_rng(n_rows), n_rows, 5000, kind)
    assert_level(pvalues_of(fit(groups(n_rows), Y)))


@pytest.mark.parametrize(
    ("n_columns", "kind", "n_calls"),
    [(1, "equal", 250), (2, "wide", 200), (5, "trend", 150), (50, "outliers", 40)],
)
def test_level_with_few_columns(n_columns, kind, n_calls):
    rng = np.random.default_rng(n_columns)
    fits = [fit(groups(6), columns(rng, 6, n_columns, kind)[0]) for _ in range(n_calls)]
    assert_level(np.hstack([pvalues_of(each) for each in fits]))


def test_level_with_low_counts():
    rng = np.random.default_rng(0)
    Y = draw(rng, 3, rng.lognormal(1, 1, 4000), (12, 4000))
    wald, likelihood_ratio = pvalues_of(fit(groups(12), Y))
    assert_level(likelihood_ratio[None])
    assert_level(wald[None], least=0)


def test_level_with_offsets_weights_and_several_df():
    rng = np.random.default_rng(1)
    sizes, weights = rng.lognormal(0, 1, (12, 1)), rng.integers(1, 6, (12, 1))
    totals = draw(rng, 80 * sizes * weights, weights * rng.lognormal(2, 1, 5000), (12, 5000))
    options = {"offset": np.log(sizes[:, 0]), "weights": weights[:, 0]}
    fits = fit(groups(12, 4), totals / weights, **options)
    assert (fits.lrtest["df"] == 3).all()
    assert_level(pvalues_of(fits))


def test_large_weights_buy_no_precision():
    Y, _ = columns(np.random.default_rng(2), 6, 3000, "spread")
    assert_level(pvalues_of(fit(groups(6), Y, weights=np.full(6, 100))))


@pytest.mark.parametrize("n_rows", [6, 12, 40])
@pytest.mark.parametrize("factor", [10, 1000])
def test_one_wild_count_makes_no_discovery(n_rows, factor):
    Y = draw(np.random.default_rng(3), 100, 10.0, (n_rows, 2000))
    Y[0, :200] *= factor
    pvalues = pvalues_of(fit(groups(n_rows), Y))
    assert_level(pvalues, least=0.6)
    assert pvalues[:, :200].min() > 0.001


@pytest.mark.parametrize(("kind", "share"), [("equal", 0.95), ("outliers", 0.9), ("trend", 0.85)])
def test_power_is_near_that_of_known_thetas(kind, share):
    rng, X = np.random.default_rng(4), groups(6)
    means = np.exp(rng.uniform(np.log(15), np.log(5000), 4000))
    thetas = THETAS[kind](rng, means)
    fits = fit(X, draw(rng, means * 2**X, thetas, (6, 4000)))
    variances = (1.5 / means + 2 / thetas) / 3
    known = np.mean(abs(fits.params["x0"]) > 1.96 * np.sqrt(variances))
    assert (pvalues_of(fits) < 0.05).mean(axis=1).min() > share * known


def test_thetas_follow_the_trend_and_spare_the_outliers():
    rng = np.random.default_rng(5)
    Y, thetas = columns(rng, 8, 3000, "trend")
    Y[:, :30], thetas[:30] = draw(rng, 1000, 0.5, (8, 30)), 0.5
    errors = np.log(fit(groups(8), Y).theta / thetas)
    assert errors[30:].std() < 0.4  # which is the spread about the true trend
    assert abs(errors[30:].median()) < 0.1 and abs(errors[:30].median()) < 0.5


@pytest.mark.parametrize(
    ("n_rows", "mean", "theta"), [(400, 50, 5), (2000, 1e7, 1000), (3000, 5, 0.05), (25000, 3, 20)]
)
def test_on_many_rows_theta_is_that_of_cox_and_reid(n_rows, mean, theta):
    rng = np.random.default_rng(6)
    X = rng.normal(size=(n_rows, n_rows // 2000 + 10))
    y, Z = draw(rng, mean * np.exp(X[:, 0] / 2), theta, n_rows), np.c_[np.ones(n_rows), X]

    def objective(log_theta):
        theta = np.exp(log_theta)
        mu = np.asarray(gf.glm(X, y, family=gf.NegativeBinomial(theta=theta)).fitted)
        information = Z.T * (mu / (1 + mu / theta)) @ Z
        return (
            np.linalg.slogdet(information)[1] / 2
            - nbinom.logpmf(y, theta, theta / (mu + theta)).sum()
        )

    bounds = np.log(theta) + np.array([-1, 1])
    best = minimize_scalar(objective, bounds=bounds, options={"xatol": 1e-3}).x
    assert_allclose(fit(X, y[:, None]).theta[0], np.exp(best), 0.015)


def test_one_column_of_large_counts_has_the_t_test_of_its_logs():
    X, y = groups(8), draw(np.random.default_rng(7), 1e8, 1000.0, 8)
    fits, logs = fit(X, y[:, None]), gf.glm(X, np.log(y))
    assert_allclose(fits.df_test[0], 6, 0.01)
    assert_allclose(fits.std_errors.loc[0], logs.std_errors, 0.02)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize("link", ["log", "sqrt", "identity"])
def test_a_full_result_matches_the_tables(link):
    rng, X = np.random.default_rng(8), groups(12)
    Y = columns(rng, 12, 12, "spread")[0].astype(float)
    Y[0, 0], Y[::2, 1], Y[:, 2], Y[3, 3] = np.nan, 0, 0, 1e6
    fits = fit(X, Y, family=gf.NegativeBinomial(link), freq_weights=rng.integers(1, 3, 12))
    for k in fits:
        one = fits[k]
        for table in ["params", "std_errors", "pvalues"]:
            assert_allclose(getattr(one, table), getattr(fits, table).loc[k], 1e-6, err_msg=table)
        assert_allclose([one.theta, one.deviance], [fits.theta[k], fits.deviance[k]], 1e-6, 1e-9)
        assert_allclose(gf.anova(one)["pvalue"].iloc[1], fits.lrtest["pvalue"][k], 1e-6)
    lower, upper = fits[5].conf_int(level=1 - fits.pvalues["x0"][5]).loc["x0"]
    assert min(abs(lower), abs(upper)) < 1e-6 * (upper - lower)
    assert "t value" in str(fits[5].summary())
    assert pickle.loads(pickle.dumps(fits)).lrtest.equals(fits.lrtest)


def test_a_full_result_keeps_its_tests_when_saved(tmp_path):
    fits = fit(groups(6), columns(np.random.default_rng(9), 6, 5, "equal")[0])
    fits[2].save(tmp_path / "gene.json")
    assert_allclose(gf.load(tmp_path / "gene.json").pvalues, fits.pvalues.loc[2], 1e-6)


def test_what_says_nothing_changes_nothing():
    rng, X = np.random.default_rng(10), groups(8)
    Y = columns(rng, 8, 300, "trend")[0]
    plain = fit(X, Y, n_threads=1)
    assert_array_equal(fit(X, Y, n_threads=3).pvalues, plain.pvalues)
    useless = np.tile([0, -1, np.nan, np.inf, 1e200], (8, 1))
    for other in [
        fit(X, Y[:, ::-1]).theta[::-1],
        fit(X, np.c_[Y, useless]).theta[:300],
        fit(np.c_[X, 1 - X], Y).theta,
        fit(np.r_[X, [[1]]], np.r_[Y, np.full((1, 300), np.nan)]).theta,
        fit(np.r_[X, [[1]]], np.r_[Y, Y[:1]], weights=np.r_[Y * 0 + 1, Y[:1] * 0]).theta,
    ]:
        assert_allclose(other, plain.theta, 1e-3)


def test_frequency_weights_are_repeated_rows():
    X, repeats = groups(6), np.array([1, 2, 3, 1, 1, 2])
    Y = columns(np.random.default_rng(11), 6, 40, "spread")[0]
    weighted, repeated = (
        fit(X, Y, freq_weights=repeats),
        fit(*(v.repeat(repeats, 0) for v in (X, Y))),
    )
    assert_allclose(pvalues_of(weighted), pvalues_of(repeated), 1e-3)


def test_a_saturated_model_is_refused():
    with pytest.raises(gf.DataError, match="nothing is left to estimate theta"):
        fit(groups(2), [[3, 5], [8, 1]])
