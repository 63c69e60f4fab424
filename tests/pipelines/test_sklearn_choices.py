"""Where the data leaves a choice, the estimators' does not depend on how it is arranged."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import glmfast as gf
from glmfast.sklearn import GLMClassifier, GLMRegressor

separated = pytest.mark.filterwarnings("ignore::glmfast.SeparationWarning")
UNSEEN = pd.DataFrame({"g": ["z"]})


def one_hot(estimator, levels, y, sparse=True):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    return make_pipeline(encoder, estimator).fit(pd.DataFrame({"g": list(levels)}), y)


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("levels", ["aabbcc", "ccaabb"])
def test_an_unseen_level_gets_the_average_on_the_link_scale(levels, sparse):
    model = one_hot(GLMRegressor("poisson"), levels, [1, 1, 2, 4, 8, 10], sparse)
    assert_allclose(model.predict(UNSEEN), [3])
    assert_allclose(model.predict(pd.DataFrame({"g": list(levels)})), [1, 1, 3, 3, 9, 9])


@pytest.mark.parametrize("levels", ["aaaabbbb", "bbbbaaaa"])
def test_an_unseen_level_s_classes(levels):
    model = one_hot(GLMClassifier(), levels, [0, 0, 1, 2, 0, 1, 1, 2])
    shares = np.sqrt([2, 2, 1])
    assert_allclose(model.predict_proba(UNSEEN)[0], shares / shares.sum())


@separated
@pytest.mark.parametrize("levels", ["aabbcc", "ccaabb", "bbccaa"])
def test_a_level_without_events_does_not_drag_an_unseen_one_down(levels):
    model = one_hot(GLMRegressor("poisson"), levels, [0, 0, 1, 1, 3, 5])
    assert_allclose(model.predict(UNSEEN), [2], rtol=1e-4)
    assert_allclose(np.sort(model[-1].coef_), np.log([1e-7 * 5 / 3 / 2, 1 / 2, 2]), rtol=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(40, 4), (10, 30)])
def test_aliased_coefficients_are_the_shortest(shape, intercept):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    X = np.c_[X, 3 * X[:, 0] + 1, X[:, 1] - X[:, 2], np.full(len(y), 7), np.zeros(len(y))]
    ours, theirs = (k(fit_intercept=intercept).fit(X, y) for k in (GLMRegressor, LinearRegression))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)


@separated
@pytest.mark.parametrize(("n", "n_levels", "seed"), [(60, 6, 8), (200, 10, 8), (20_000, 2, 0)])
def test_the_border_of_separated_classes_does_not_depend_on_the_order(n, n_levels, seed):
    """A level far from the border leaves the likelihood flat, and many rows leave a narrow gap."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=n), np.eye(n_levels)[np.arange(n) % n_levels]]
    y, order = X[:, 0] > 0, rng.permutation(n)
    model, other = GLMClassifier().fit(X, y), GLMClassifier().fit(X[order, ::-1], y[order])
    assert_array_equal(model.predict(X), y)
    assert_allclose(other.coef_[:, ::-1], model.coef_, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial"])
@pytest.mark.parametrize("n", [200, 25_000])
def test_the_lasso_shares_an_effect_among_copies(family, n):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, n))
    y = rng.poisson(np.exp(x / 2 - z / 3)).clip(max=2)
    options = {"family": family, "alphas": [0.05, 0.01]}
    X, new = np.c_[x, z, 5 - 2 * x, x], rng.normal(size=(5, 4))
    path, single = gf.glm_path(X, y, **options), gf.glm_path(X[:, :2], y, **options)
    shares = single.record.beta[..., 1:2] / [3, -6, 3]
    assert_allclose(path.record.beta[..., [1, 3, 4]], shares, atol=1e-5)
    assert_allclose(path.predict(X, 0.01), single.predict(X[:, :2], 0.01), atol=1e-4)
    turned = gf.glm_path(X[:, ::-1], y, **options)
    assert_allclose(turned.predict(new[:, ::-1], 0.01), path.predict(new, 0.01), atol=1e-4)


@pytest.mark.parametrize("standardize", [True, False])
def test_aliased_columns_without_a_penalty_get_the_limit_of_a_ridge(standardize):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(3)[rng.choice(3, 100, p=[0.1, 0.3, 0.6])], rng.normal(size=100)]
    y = rng.poisson(np.exp(X @ [1, 0, -1, 0.5]))
    options = {"family": "poisson", "l1_ratio": 0, "standardize": standardize}
    for exact, near in [
        ({"alphas": [0]}, {"alphas": [1e-5]}),
        ({"penalty_factor": [0, 0, 0, 1]}, {"penalty_factor": [1e-5] * 3 + [1]}),
    ]:
        paths = [gf.glm_path(X, y, **options | {"alphas": [0.1]} | own) for own in (exact, near)]
        assert_allclose(paths[0].params, paths[1].params, atol=1e-3)


def test_any_mapping_is_a_frame():
    X, y = {"x": [1.0, 2, 4, 3, 7, 5], "g": list("aabbab")}, [1, 3, 2, 6, 5, 4]
    expected = gf.glm(X, y).predict(X)
    assert_allclose(GLMRegressor().fit(frozendict(X), y).predict(frozendict(X)), expected)


def test_masked_values_are_refused_as_missing():
    X, y = np.array([[1.0], [2], [-999], [3]]), np.array([1, 3, 2, -999])
    hidden_x, hidden_y = np.ma.masked_equal(X, -999), np.ma.masked_equal(y, -999)
    for arguments in (hidden_x, y), (X, hidden_y):
        with pytest.raises(ValueError, match="NaN"):
            GLMRegressor().fit(*arguments)
    with pytest.raises(ValueError, match="NaN"):
        GLMRegressor().fit(X, y).predict(hidden_x)
