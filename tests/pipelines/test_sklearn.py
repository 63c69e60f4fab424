"""The scikit-learn estimators: its own checks, its tools, and agreement with other fits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from fresh_process import output_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

import glmfast as gf
from glmfast.kernel import threads
from glmfast.sklearn import GLMClassifier, GLMRegressor

separated = pytest.mark.filterwarnings("ignore:Separation")

# scikit-learn skips one check unless SciPy was imported with SCIPY_ARRAY_API set.
CHECK = """
import warnings
from sklearn.utils.estimator_checks import check_estimator
import glmfast as gf
from glmfast.sklearn import GLMClassifier, GLMRegressor
warnings.simplefilter("ignore")
families = ["gaussian", "poisson", gf.Gamma("log"), gf.Tweedie(power=1.5)]
estimators = [*map(GLMRegressor, families), GLMClassifier(), GLMClassifier("cloglog")]
estimators += [GLMRegressor(alpha=0.01, l1_ratio=0.5), GLMRegressor("poisson", alpha=0.01)]
for estimator in [*estimators, GLMClassifier(alpha=0.01, l1_ratio=0.5, standardize=True)]:
    checks = check_estimator(estimator, on_fail=None)
    assert len(checks) > 50
    for check in checks:
        if check["status"] != "passed":
            print(estimator, check["check_name"], repr(check["exception"]))
"""


def test_check_estimator():
    assert output_of("-c", CHECK, SCIPY_ARRAY_API="1") == ""


@pytest.fixture
def claims():
    rng = np.random.default_rng(0)
    n = 400
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "region": pd.Categorical(rng.choice(list("nes"), n), list("sne")),
            "fuel": rng.choice(["gas", "oil"], n),
        },
        index=rng.permutation(n),
    )
    offset, weights = rng.normal(size=n) / 2, rng.uniform(0.5, 2, n)
    y = rng.poisson(np.exp(offset + frame.x / 2 + (frame.region == "n")))
    return frame, y, weights, offset


def test_poisson_rates_equal_scikit_learns(claims):
    frame, y, weights, _ = claims
    X = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    theirs.fit(X, y / weights, weights)
    for given in [X, sparse.csc_matrix(X), frame]:
        ours = GLMRegressor("poisson").fit(given, y / weights, weights)
        assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
        assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-8)
        assert_allclose(ours.predict(given), theirs.predict(X), rtol=1e-8)
    assert list(ours.coef_names_) == ["x", "region[T.n]", "region[T.e]", "fuel[T.oil]"]


@pytest.mark.filterwarnings("ignore:.C. was deprecated")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_classes_equal_scikit_learns(claims, n_classes, intercept):
    frame, y, weights, offset = claims
    X, labels = np.c_[frame.x, offset], np.array(list("zab"))[y.clip(max=n_classes - 1)]
    theirs = LogisticRegression(C=1e15, solver="newton-cg", tol=1e-12, fit_intercept=intercept)
    theirs.fit(X, labels, weights)
    ours = GLMClassifier(fit_intercept=intercept).fit(X, labels, weights)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-6)
    assert_allclose(ours.coef_, theirs.coef_ - (n_classes > 2) * theirs.coef_[0], rtol=1e-6)


def test_a_grid_search_routes_weights_and_offsets(claims):
    frame, y, weights, offset = claims
    families = ["poisson", gf.NegativeBinomial(theta=2)]
    scale = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    with sklearn.config_context(enable_metadata_routing=True):
        scale.transformers[0][1].set_fit_request(sample_weight=False)
        model = GLMRegressor().set_fit_request(sample_weight=True, offset=True)
        model.set_score_request(sample_weight=True, offset=True).set_predict_request(offset=True)
        pipeline = make_pipeline(scale.set_output(transform="pandas"), model)
        search = GridSearchCV(pipeline, {"glmregressor__family": families}, cv=KFold(3))
        search.fit(frame, y, sample_weight=weights, offset=offset)
        predicted = search.best_estimator_.predict(frame, offset=offset)

    def means(family, train, test):
        fit = gf.glm(
            frame.iloc[train], y[train], family=family, weights=weights[train], offset=offset[train]
        )
        return fit.predict(frame.iloc[test], offset=offset[test])

    for k, (train, test) in enumerate(KFold(3).split(y)):
        expected = [
            r2_score(y[test], means(family, train, test), sample_weight=weights[test])
            for family in families
        ]
        assert_allclose(search.cv_results_[f"split{k}_test_score"], expected, rtol=1e-8)
    every = slice(None)
    assert_allclose(predicted, means(search.best_estimator_[-1].family, every, every), rtol=1e-8)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_formula_reads_its_offset_from_x(claims, convert):
    frame, y, _, offset = claims
    frame = frame.assign(y=offset).astype({"region": str})  # a feature may be called y
    terms = "ns(x, 3) + region + offset(y)"
    model = GLMRegressor("poisson", formula=terms).fit(convert(frame), y)
    expected = gf.glm(f"count ~ {terms}", frame.assign(count=y), family="poisson")
    assert_allclose(model.coef_, expected.params.iloc[1:], rtol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(convert(frame)), expected.fitted)


def test_a_formula_in_cross_validation(claims):
    frame, y, *_ = claims
    scores = [
        cross_val_score(GLMClassifier(formula=terms), frame, y > 0, scoring="neg_log_loss")
        for terms in [None, "~ .", "fuel + region + x"]
    ]
    assert_allclose(scores[1:], [scores[0]] * 2, rtol=1e-9)


def test_series_are_matched_by_position(claims):
    frame, y, weights, offset = claims
    model = GLMRegressor("poisson").fit(frame, *map(pd.Series, (y, weights, offset)))
    assert_array_equal(model.coef_, GLMRegressor("poisson").fit(frame, y, weights, offset).coef_)


@separated
@pytest.mark.parametrize(
    "family",
    ["poisson", "binomial", "negative_binomial", gf.Tweedie(power=1.5), gf.Gaussian("log")],
    ids=str,
)
def test_an_empty_level_leaves_the_other_coefficients_alone(claims, family):
    frame, y, *_ = claims
    empty = (frame.region == "e").to_numpy()
    y = np.where(empty, -(family == gf.Gaussian("log")), y > 0 if family == "binomial" else y)
    model = GLMRegressor(family).fit(frame, y)
    assert model.result_.separated == ["region[T.e]"]
    assert np.isfinite(model.coef_).all()
    assert_allclose(model.predict(frame[empty]), 0, atol=1e-5)
    rest = gf.glm(frame[~empty], y[~empty], family=family)
    assert_allclose(model.predict(frame[~empty]), rest.fitted, rtol=1e-5)


@separated
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("shape", [(300, 1), (500, 5), (12, 30)])
def test_separable_classes_are_told_apart_whatever_the_order_and_units(shape, n_classes):
    rng = np.random.default_rng(1)
    X, new = rng.normal(size=(2, *shape))
    y = X[:, 0].argsort().argsort() * n_classes // len(X)
    model = GLMClassifier().fit(X, y)
    assert_array_equal(model.predict(X), y)
    other = GLMClassifier().fit(X[::-1] * 1e4 + 5e4, y[::-1])
    assert_allclose(other.predict_proba(new * 1e4 + 5e4), model.predict_proba(new), atol=1e-5)


@separated
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_a_narrow_gap_is_respected_by_every_link(link):
    X, y = np.r_[-np.geomspace(1e-3, 3, 30), np.geomspace(1e-3, 3, 30)], np.repeat([0, 1], 30)
    chances = GLMClassifier(link).fit(X[:, None], y).predict_proba(X[:, None])
    assert_allclose(chances[:, 1], y, atol=0.01)


@separated
@pytest.mark.parametrize("seed", range(6))
def test_partly_separated_classes_keep_the_limits_probabilities(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 2))
    y = (3 * X @ rng.normal(size=(2, 5)) + rng.gumbel(size=(30, 5))).argmax(axis=1)
    model = GLMClassifier().fit(X, y)
    assert_allclose(model.predict_proba(X), model.result_.fitted, atol=2e-3)


def test_separation_is_still_announced():
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        GLMClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])


def test_refusals(claims):
    frame, y, _, offset = claims
    gap = frame.assign(x=frame.x.where(frame.x < 2))
    with pytest.raises(gf.DataError, match="'x' is missing"):
        GLMRegressor().fit(gap, y)
    with pytest.raises(gf.DataError, match="missing value"):
        GLMRegressor().fit(frame, y).predict(gap)
    with pytest.raises(gf.DataError, match="pass offset="):
        GLMRegressor().fit(frame, y, offset=offset).predict(frame)
    with pytest.raises(gf.DataError, match="several linear predictors"):
        GLMRegressor("hurdle").fit(frame, y)
    with pytest.raises(gf.FormulaError, match="right-hand side"):
        GLMRegressor(formula="y ~ x").fit(frame, y)
    with pytest.raises(gf.GlmfastError, match="no column 'y'"):
        GLMRegressor(formula="x + log1p(y)").fit(frame, y)
    with pytest.raises(gf.DataError, match="LazyFrame"):
        GLMRegressor().fit(pl.from_pandas(frame).lazy(), y)


def test_a_dict_of_columns_and_one_offset_for_all_rows():
    model = GLMRegressor().fit({"f": list("aabb")}, [1, 3, 5, 7], offset=1.0)
    assert_allclose(model.predict({"f": "b"}, offset=0.0), [5])
    with pytest.raises(gf.DataError, match="offset"):
        model.predict({"f": ["a", "b"]}, offset=[[1], [2, 3]])


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("z + x", ["x", "z"]),
        ("ns(x, 2)", ["x", "z"]),
        ("x + x:z", ["x", "z"]),
        ("z", ["x", "z"]),
        (None, ["region", "x", "z"]),
    ],
)
@pytest.mark.parametrize("selector", [SelectFromModel, RFE])
def test_selectors_are_refused_coefficients_of_other_columns(claims, selector, terms, columns):
    frame, y, _, z = claims
    X = frame.assign(z=z)[columns]
    with pytest.raises(gf.DataError, match="not of the columns of X"):
        selector(GLMRegressor(formula=terms)).fit(X, y).get_support()
    model = GLMRegressor(formula=terms).fit(X, y)
    assert_array_equal(model.coef_, model.result_.params.iloc[1:])
    with pytest.raises(gf.DataError, match="not of the columns of X"):
        SelectFromModel(FrozenEstimator(model)).fit(X, y).get_support()


@pytest.mark.parametrize("terms", [None, "."])
def test_selectors_work_where_each_column_has_one_coefficient(claims, terms):
    frame, y, _, z = claims
    X, model = frame.assign(z=z)[["x", "fuel", "z"]], GLMRegressor("poisson", formula=terms)
    for selector in RFE(model, n_features_to_select=2), SelectFromModel(model, threshold=0.3):
        assert list(selector.fit(X, y).get_feature_names_out()) == ["x", "z"]


@pytest.mark.parametrize("value", ["nonsense", -2, [1, 2], np.arange(2), gf.Quasi], ids=str)
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (GLMRegressor, "family"),
        (GLMRegressor, "alpha"),
        (GLMRegressor, "n_threads"),
        (GLMClassifier, "link"),
        (GLMClassifier, "firth"),
    ],
)
def test_only_fit_checks_a_parameter(kind, name, value):
    model = clone(kind().set_params(**{name: value}))
    assert is_classifier(model) == (kind is GLMClassifier)
    assert kind.__name__ in repr(model)
    assert kind.__name__ in estimator_html_repr(model)
    with pytest.raises((ValueError, TypeError)):
        model.fit(np.arange(4.0)[:, None], [0, 1, 1, 0])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_a_new_formula_waits_for_the_next_fit():
    X = np.arange(4.0)[:, None]
    model = GLMRegressor().fit(X, 2 * X[:, 0]).set_params(formula="x")
    assert_allclose(model.predict(X), 2 * X[:, 0], atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_n_threads_holds_in_every_method(claims, n_classes, monkeypatch):
    frame, y, _, z = claims
    model = (GLMClassifier if n_classes else GLMRegressor)(n_threads=3)
    y, counts, pool = y.clip(max=n_classes - 1) if n_classes else y, [], threads.compiled.Pool
    monkeypatch.setattr(threads.compiled, "Pool", lambda n: counts.append(n) or pool(n))
    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    for X in frame, np.c_[frame.x, z]:
        model.fit(X, y).score(X, y)
        for method in methods if n_classes else methods[:1]:
            counts.clear()
            getattr(model, method)(X)
            assert max(counts) == 3 and set(counts) <= {1, 3}
