"""A path as its user meets it: options, folds, predictions, files, plots and estimators."""

import _thread
import gc
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from r_reference import dataset, recorded
from scipy import sparse, special
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit

import glmfast as gf
from glmfast.sklearn import GLMClassifier, GLMRegressor

BIRTHS = "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui"
ALPHAS = [0.1, 0.03, 0.01]


@pytest.fixture
def births():
    return dataset("birthwt")


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 5)) * [1, 2, 3, 1, 1]
    return x, rng.poisson(np.exp(0.5 + 0.4 * x[:, 0] - 0.2 * x[:, 1]))


def test_the_first_alpha_is_the_least_that_keeps_all_at_zero(births):
    path = gf.glm_path(BIRTHS, births, family="binomial")
    assert len(path.alphas) == 100
    assert path.alphas[-1] == pytest.approx(1e-4 * path.alphas[0])
    near = gf.glm_path(
        BIRTHS, births, family="binomial", alphas=path.alphas[0] * np.array([0.9999, 1])
    )
    assert near.n_nonzero.tolist() == [0, 1]


@pytest.mark.parametrize("family", ["gaussian", "poisson", gf.NegativeBinomial(theta=2)])
def test_no_penalty_gives_the_fit_of_glm(arrays, family):
    path, fit = gf.glm_path(*arrays, family=family, alphas=0), gf.glm(*arrays, family=family)
    assert_allclose(path.params_at(), fit.params, atol=1e-6)
    assert path.deviance_explained[0.0] == pytest.approx(fit.deviance_explained)


@pytest.mark.parametrize("convert", [sparse.csr_array, np.asfortranarray, pd.DataFrame])
def test_storage_changes_nothing(arrays, convert):
    x, y = arrays
    paths = [gf.glm_path(given, y, family="poisson", cv=3) for given in (x, convert(x))]
    assert_allclose(paths[0].params, paths[1].params, atol=1e-5)
    assert_allclose(paths[0].cv_deviance, paths[1].cv_deviance, rtol=1e-5)


def test_weights_equal_repeated_rows_and_units_do_not_matter(arrays):
    x, y = arrays
    copies, units = np.arange(120) % 3, np.array([1e-8, 1, 1e8, 1, 1])
    settings = {"family": "poisson", "l1_ratio": 0.5}
    repeated = gf.glm_path(x.repeat(copies, axis=0), y.repeat(copies), **settings)
    weighted = gf.glm_path(x * units + [0, 1e6, 0, 0, 0], y, weights=1e5 * copies, **settings)
    assert_allclose(weighted.alphas, repeated.alphas)
    assert_allclose(weighted.params.iloc[:, 1:] * units, repeated.params.iloc[:, 1:], atol=1e-5)


def test_constant_columns(arrays):
    x, y = arrays
    wider = np.column_stack([np.full(120, 0.1), x])
    plain = gf.glm_path(x, y, alphas=ALPHAS).params.to_numpy()
    assert_allclose(gf.glm_path(wider, y, alphas=ALPHAS).params, np.insert(plain, 1, 0, axis=1))
    own = gf.glm_path(wider, y, alphas=ALPHAS, intercept=False).params
    assert_allclose(own * [0.1, 1, 1, 1, 1, 1], plain, atol=1e-7)


def test_penalty_factors_by_name(births):
    named = {"factor(race)": 0, "smoke": np.inf, "age": 2}
    path = gf.glm_path(BIRTHS, births, family="binomial", penalty_factor=named)
    listed = [2, 1, 0, 0, np.inf, 1, 1, 1]
    same = gf.glm_path(BIRTHS, births, family="binomial", penalty_factor=listed)
    assert path.params.equals(same.params)
    assert not path.params["smoke"].any()
    free = gf.glm("low ~ factor(race)", births, family="binomial").params
    assert_allclose(path.params.iloc[0][free.index], free, atol=1e-8)


def test_a_default_path_ends_at_saturation_and_a_given_one_goes_on():
    x = np.linspace(-1, 1, 20)
    x += np.sign(x)
    path = gf.glm_path(x, x > 0, family="binomial")
    assert path.deviance_explained.iloc[-2] < 0.999 < path.deviance_explained.iloc[-1]
    assert len(gf.glm_path(x, x > 0, family="binomial", alphas=[1e-3, 1e-8]).alphas) == 2
    with pytest.warns(gf.GlmfastWarning, match="ends after 1 of its 2 alphas"):
        assert gf.glm_path(x, x > 0, family="binomial", alphas=[0, 0.1]).alphas.tolist() == [0.1]
    with pytest.raises(gf.ConvergenceError, match="separate"):
        gf.glm_path(x, x > 0, family="binomial", alphas=0)
    with pytest.raises(gf.ConvergenceError, match="without a penalty"):
        gf.glm_path(np.c_[x, x**2], x > 0, family="binomial", penalty_factor=[0, 1])


def test_each_fold_learns_its_own_standardisation(arrays):
    x, y = arrays
    x[-30:] *= 3
    path = gf.glm_path(x, y, alphas=ALPHAS, cv=TimeSeriesSplit(3))
    errors = [
        (gf.glm_path(x[train], y[train], alphas=ALPHAS).predict(x[test]).T - y[test]) ** 2
        for train, test in TimeSeriesSplit(3).split(x)
    ]
    assert_allclose(path.cv_deviance, np.mean(errors, axis=(0, 2)))


def test_fold_labels_follow_their_rows_when_some_are_dropped(births):
    births = births.assign(fold=np.arange(len(births)) % 4, age=births.age.mask(births.lwt == 120))
    settings = {"family": "binomial", "alphas": ALPHAS, "weights": "w_or_zero"}
    kept = births.dropna().query("w_or_zero > 0")
    expected = gf.glm_path(BIRTHS, kept, cv=kept.fold.to_numpy(), **settings).cv_deviance
    for cv in ["fold", births.fold[::-1].astype(str), PredefinedSplit(births.fold)]:
        assert_allclose(gf.glm_path(BIRTHS, births, cv=cv, **settings).cv_deviance, expected)


def test_random_folds_repeat_and_keep_a_rare_class_in_every_fit(arrays):
    x, y = arrays[0], np.arange(120) < 2
    first, again, *others = (
        gf.glm_path(x, y, family="binomial", alphas=ALPHAS, cv=2, rng=seed).cv_deviance
        for seed in [0, *range(8)]
    )
    assert first.equals(again)
    assert not any(first.equals(other) for other in others)


def test_predictions(arrays):
    x, y = arrays
    data = pd.DataFrame(x, 2 * np.arange(120), list("abcde")).assign(y=y)
    path = gf.glm_path("y ~ a + b + offset(c / 9)", data, family="poisson", alphas=ALPHAS)
    eta = np.c_[np.ones(120), x[:, :2]] @ path.params.T.to_numpy() + x[:, [2]] / 9
    assert_allclose(path.predict(data), np.exp(eta))
    assert_allclose(path.predict(data, 0.03, "link"), eta[:, 1])
    assert path.predict(data, 0.03).index.equals(data.index)
    assert np.isnan(path.predict({"a": np.nan, "b": 0, "c": 0}, 0.1))
    with pytest.raises(gf.DataError, match=r"nearest is 0\.03"):
        path.predict(data, 0.04)
    with pytest.raises(gf.DataError, match="not cross-validated"):
        path.params_at()


def test_a_multinomial_has_no_reference():
    iris, formula = dataset("iris"), "Species ~ Sepal.Width + Petal.Length"
    path = gf.glm_path(formula, iris, family="multinomial", alphas=ALPHAS)
    other = gf.glm_path(formula, iris, family=gf.Multinomial("virginica"), alphas=ALPHAS)
    pd.testing.assert_frame_equal(path.params, other.params, atol=1e-6)
    beta = path.params_at(0.01).to_numpy().reshape(3, 3)
    eta = beta[:, 0] + iris[["Sepal.Width", "Petal.Length"]].to_numpy() @ beta[:, 1:].T
    chances = path.predict(iris, 0.01)
    assert list(chances) == ["setosa", "versicolor", "virginica"]
    assert_allclose(chances, special.softmax(eta, axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"alphas": [0.1, -1]}, "alphas"),
        ({"alphas": []}, "alphas"),
        ({"alphas": "many"}, "alphas"),
        ({"penalty_factor": [1, 2]}, "has 2 values"),
        ({"penalty_factor": [0] * 5}, "zero for every column"),
        ({"penalty_factor": {"x9": 1}}, "x9"),
        ({"cv": 1}, "from 2"),
        ({"cv": 2.5}, "number of folds"),
        ({"cv": [1] * 120}, "two folds"),
        ({"cv": [1, 2]}, "cv"),
        ({"cv": [np.nan, 1, 2] * 40}, "no label"),
        ({"cv": GroupKFold(2)}, "fold label"),
        ({"family": "negative_binomial"}, "theta"),
        ({"family": "hurdle"}, "several parts"),
        ({"family": "gamma"}, "must be positive"),
        ({"family": gf.Poisson("identity"), "intercept": False}, "outside the range"),
    ],
)
def test_bad_options(arrays, options, message):
    with pytest.raises(gf.DataError, match=message):
        gf.glm_path(*arrays, **options)


def test_a_constant_response(arrays):
    x = arrays[0]
    assert_allclose(gf.glm_path(x, np.full(120, 2.5), alphas=0.1).params, [[2.5, 0, 0, 0, 0, 0]])
    for family in ("gaussian", "binomial"):
        with pytest.raises(gf.DataError, match="response"):
            gf.glm_path(x, np.zeros(120), family=family)


def test_limits_of_size():
    y = np.arange(10_500.0)
    with pytest.raises(gf.DataError, match="limit is 1,000,000"):
        gf.glm_path(sparse.csr_array((10_500, 1_000_001)), y)
    with pytest.raises(gf.ConvergenceError, match="too many"):
        gf.glm_path(sparse.eye_array(10_500), y, l1_ratio=0, penalty_factor={"x0": 0})


def test_ctrl_c_ends_a_long_path():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(5000, 100)), rng.integers(0, 2, 5000)
    gc.collect()  # Python drops an interrupt that lands in the finaliser of earlier garbage
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        gf.glm_path(x, y, family="binomial", cv=2000)
    timer.join()


@pytest.mark.parametrize("kind", ["formula", "multinomial", "wide"])
def test_saving_and_pickling_lose_nothing(kind, births, tmp_path):
    new = births
    if kind == "wide":
        new = sparse.random_array((40, 12_000), density=0.05, random_state=0, format="csr")
        path = gf.glm_path(new, np.arange(40.0), alphas=[3, 2], cv=2)
    elif kind == "multinomial":
        path = gf.glm_path("race ~ lwt + smoke", births, family=gf.Multinomial(2), cv=3)
    else:
        path = gf.glm_path("low ~ ns(age, 2) + factor(race)", births, family="binomial")
    path.save(tmp_path / "path.json")
    for copy in (gf.load(tmp_path / "path.json"), pickle.loads(pickle.dumps(path))):
        assert repr(copy) == repr(path)
        assert copy.params.equals(path.params)
        assert copy.table().equals(path.table())
        assert_array_equal(copy.predict(new), path.predict(new))


def test_a_file_of_version_1_still_has_glmnets_numbers(births):
    path = gf.load(Path(__file__).parents[1] / "data" / "path-version-1.json")
    case = recorded("paths.json", "paths")["logit"]
    assert_allclose(path.params, case["params"], atol=1e-5)
    assert_allclose(path.cv_std_error, case["cv_std_error"], rtol=1e-4)
    assert path.alpha_1se == case["alpha_1se"]
    x = [1, 30, 120, 0, 1, 1, 0, 0, 0]
    row = {"age": 30, "lwt": 120, "race": 3, "smoke": 1, "ptl": 0, "ht": 0, "ui": 0}
    eta = np.dot(case["params"][-1], x)
    assert path.predict(row, case["alphas"][-1], "link") == pytest.approx(eta, abs=1e-4)


def test_plots_draw_the_paths_numbers(arrays):
    x, y = arrays
    path = gf.glm_path(pd.DataFrame(x, columns=["$\\a$", *"bcde"]), y, family="poisson", cv=3)
    left, right = Figure().subplots(1, 2)
    assert path.plot_path(ax=left) is left
    assert path.plot_cv(ax=right) is right
    left.figure.draw_without_rendering()
    names = [text.get_text() for text in left.get_legend().get_texts()][:5]
    for name, line in zip(names, left.lines[1:], strict=False):
        assert_array_equal(line.get_ydata(), path.params[name])
    assert_array_equal(right.lines[0].get_xydata().T, [path.alphas, path.cv_deviance])
    assert [line.get_xdata()[0] for line in right.lines[1:]] == [path.best_alpha, path.alpha_1se]
    with pytest.raises(gf.DataError, match="cv="):
        gf.glm_path(x, y).plot_cv()


def test_estimators_agree_with_scikit_learns(arrays):
    x, y = arrays
    tight = {"tol": 1e-12, "max_iter": 10_000}
    net = {"alpha": 0.1, "l1_ratio": 0.7}
    for ours, theirs, target in [
        (GLMRegressor(**net), linear_model.ElasticNet(**net, **tight), y),
        (GLMRegressor("poisson", alpha=0.5), linear_model.PoissonRegressor(alpha=0.5, **tight), y),
        (GLMClassifier(alpha=1 / 120), linear_model.LogisticRegression(**tight), y > 1),
        (GLMClassifier(alpha=1 / 120), linear_model.LogisticRegression(**tight), y.clip(0, 2)),
    ]:
        assert_allclose(ours.fit(x, target).coef_, theirs.fit(x, target).coef_, atol=1e-5)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    with pytest.raises(gf.DataError, match="firth"):
        GLMClassifier(alpha=1, firth=True).fit(x, y > 1)


def test_a_link_or_variance_of_the_users_own(arrays):
    log = gf.CustomLink("own", np.log, np.exp, np.exp)
    expected = gf.glm_path(*arrays, family="poisson", alphas=ALPHAS, cv=3)
    for family in (gf.Poisson(log), gf.Quasi("log", variance=lambda mu: mu)):
        path = gf.glm_path(*arrays, family=family, alphas=ALPHAS, cv=3)
        assert_allclose(path.params, expected.params, atol=1e-6)
        assert_allclose(path.cv_deviance, expected.cv_deviance, rtol=1e-5)


def test_a_quasi_deviance_that_lacks_its_constant(arrays):
    x, y = arrays[0], arrays[1] + 3.0
    family = gf.Quasi(
        "log", variance=lambda mu: mu, deviance=lambda y, mu: 2 * (mu - y * np.log(mu))
    )
    path, expected = (gf.glm_path(x, y, family=given) for given in (family, "poisson"))
    assert_allclose(path.params, expected.params, atol=1e-4)
    assert_allclose(np.diff(path.deviance), np.diff(expected.deviance), atol=1e-3)
