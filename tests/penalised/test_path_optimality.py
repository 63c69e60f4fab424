"""Every fit of a path meets the optimality conditions, worked out here without the kernel."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special, stats

import glmfast as gf
from glmfast.design.blocks import Dense, ModelMatrix
from glmfast.design.columns import column_moments, left_product, written_out
from glmfast.inputs.arguments import Arguments
from glmfast.inputs.training import read_training
from glmfast.penalised.subset import Subset

# link: (mean, its derivative, an ordinary eta, an ordinary spread)
LINKS = {
    "identity": (lambda e: e, np.ones_like, 0.5, 0.05),
    "log": (np.exp, np.exp, -1.0, 0.15),
    "sqrt": (np.square, lambda e: 2 * e, 3.0, 0.3),
    "inverse": (lambda e: 1 / e, lambda e: -(e**-2.0), 2.0, 0.2),
    "negative_inverse": (lambda e: -1 / e, lambda e: e**-2.0, -2.0, 0.2),
    "inverse_squared": (lambda e: e**-0.5, lambda e: -0.5 * e**-1.5, 2.0, 0.2),
    "logit": (special.expit, stats.logistic.pdf, 0.0, 1.0),
    "probit": (special.ndtr, stats.norm.pdf, 0.0, 0.6),
    "cloglog": (stats.gumbel_l.cdf, stats.gumbel_l.pdf, -0.5, 0.5),
    "cauchit": (stats.cauchy.cdf, stats.cauchy.pdf, 0.0, 0.6),
}
VARIANCES = {
    "gaussian": np.ones_like,
    "binomial": lambda m: m * (1 - m),
    "poisson": lambda m: m,
    "gamma": np.square,
    "inverse_gaussian": lambda m: m**3,
    "negative_binomial": lambda m: m + m**2 / 3,
    "tweedie": lambda m: m**1.5,
}
PLAIN = [gf.Gaussian, gf.Binomial, gf.Poisson, gf.Gamma, gf.Exponential, gf.InverseGaussian]
FAMILIES = [
    *[kind(link) for kind in PLAIN for link in kind.links],
    *[gf.NegativeBinomial(link, theta=3) for link in gf.NegativeBinomial.links],
    gf.Tweedie(power=1.5),
    gf.QuasiPoisson(),
    gf.Multinomial(),
]
COMMON = [gf.Gaussian(), gf.Binomial(), gf.Poisson(), gf.Gamma(), gf.Multinomial()]


def name_of(family):
    return f"{family.name}-{family.link}"


def draw_response(rng, family, x):
    signals = x[:, :4] @ rng.normal(size=(4, 3))
    signals = ((signals - signals.mean(axis=0)) / signals.std(axis=0)).clip(-3, 3)
    if family.name == "multinomial":
        return (signals + rng.gumbel(size=signals.shape)).argmax(axis=1)
    mean, _, centre, spread = LINKS[family.link]
    mu = mean(centre + spread * signals[:, 0])
    if family.rows == "binomial":  # proportions inside the range keep every mean off its edge
        return (rng.binomial(10, mu) + 0.5) / 11 if family.link != "logit" else rng.binomial(1, mu)
    if family.link == "log" and family.is_count:
        return rng.poisson(5 * mu)
    return mu * rng.gamma(30, 1 / 30, len(mu))


def assert_optimal(path, x, y, weights=1.0, offset=0.0, factors=None, standardize=True):
    shares = np.broadcast_to(weights, len(y)) / np.broadcast_to(weights, len(y)).sum()
    centred = x - shares @ x
    spreads = np.sqrt(shares @ centred**2)
    scales = spreads if standardize else np.ones(x.shape[1])
    factors = np.ones(x.shape[1]) if factors is None else factors / factors.mean()
    for alpha, row in path.params.iloc[::3].iterrows():
        beta = row.to_numpy().reshape(-1, x.shape[1] + 1)
        eta = beta[:, :1] + beta[:, 1:] @ x.T + offset
        if path.family.name == "multinomial":
            scores = np.equal.outer(path.family.classes, y) - special.softmax(eta, axis=0)
        else:
            mean, slope = (function(eta) for function in LINKS[path.family.link][:2])
            variance = VARIANCES[path.family.rows](mean)
            scores = np.divide((y - mean) * slope, variance, 0 * eta, where=variance > 0)
        b, strength = beta[:, 1:], alpha * factors * scales
        pull = scores * shares @ centred - (1 - path.l1_ratio) * strength * scales * b
        limit = path.l1_ratio * strength
        excess = np.where(b == 0, (abs(pull) - limit).clip(0), abs(pull - limit * np.sign(b)))
        allowed = 1e-4 * np.sqrt((scores**2 @ shares).max())
        assert (excess <= allowed * spreads).all(), alpha
        assert (abs(scores @ shares) <= allowed).all(), alpha


def correlated(rng, n, p):
    x = rng.normal(size=(n, p)) + rng.uniform(0, 2) * rng.normal(size=(n, 1))
    return x * 10 ** rng.uniform(-1, 1, p) + rng.normal(0, 5, p)


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize("seed", range(3))
def test_every_family_and_link(family, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    x = correlated(rng, 300, 12)
    y = draw_response(rng, family, x)
    settings = {"weights": rng.uniform(0.2, 3, 300), "standardize": seed != 1}
    if family.name != "multinomial":
        settings["offset"] = rng.normal(0, 0.01, 300)
    factors = rng.choice([0.0, 0.5, 1, 3], 12)
    path = gf.glm_path(
        x, y, family=family, l1_ratio=[1, 0.3, 0][seed], penalty_factor=factors, **settings
    )
    assert len(path.alphas) == 100
    assert_optimal(path, x, y, factors=factors, **settings)


@pytest.mark.parametrize("family", COMMON, ids=name_of)
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_more_columns_than_rows(family, l1_ratio, storage):
    rng = np.random.default_rng([7, COMMON.index(family)])
    x = correlated(rng, 80, 600)
    if storage == "sparse":
        x *= rng.random(x.shape) < 0.2
    y = draw_response(rng, family, x)
    weights, factors = rng.uniform(0.5, 2, 80), np.append(0, rng.uniform(0.5, 2, 599))
    given = sparse.csc_array(x) if storage == "sparse" else x
    path = gf.glm_path(
        given, y, family=family, l1_ratio=l1_ratio, weights=weights, penalty_factor=factors
    )
    assert len(path.alphas) == 100 or path.deviance_explained.iloc[-1] > 0.999
    assert_optimal(path, x, y, weights, factors=factors)


@pytest.mark.parametrize("family", COMMON, ids=name_of)
@pytest.mark.parametrize("levels", [(60, 4), (230, 220)])
def test_factors_with_many_levels(family, levels):
    rng = np.random.default_rng([8, COMMON.index(family)])
    data = pd.DataFrame({"x": rng.normal(size=2500)})
    for name, count in zip("ab", levels, strict=True):
        data[name] = pd.Categorical(rng.integers(0, count, 2500))
    x = pd.get_dummies(data, drop_first=True).to_numpy(float)
    y = draw_response(rng, family, x)
    first = gf.glm_path("y ~ x + a + b", data.assign(y=y), family=family, alphas=1e9)
    assert first.n_nonzero.tolist() == [0]
    alphas = np.geomspace(0.1, 0.002, 19)
    assert_optimal(
        gf.glm_path("y ~ x + a + b", data.assign(y=y), family=family, alphas=alphas), x, y
    )


@pytest.mark.parametrize("family", COMMON, ids=name_of)
def test_one_small_alpha_on_wide_data(family):
    rng = np.random.default_rng(9)
    x = correlated(rng, 100, 1500).astype(np.float32)
    y = draw_response(rng, family, x)
    assert_optimal(gf.glm_path(x, y, family=family, alphas=2e-3), x.astype(float), y)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shares", [[1e-7], np.geomspace(0.1, 1e-8, 8)], ids=["alone", "path"])
def test_a_lasso_that_nearly_interpolates(seed, shares):
    rng = np.random.default_rng([19, seed])
    x = rng.normal(size=(40, 160))
    y = 1e4 * x[:, :4] @ rng.normal(size=4) + rng.normal(size=40)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    path = gf.glm_path(z, y, alphas=abs(y @ z / 40).max() * np.array(shares))
    alpha, (intercept, *beta) = path.alphas[-1], path.params.iloc[-1]
    pulls = (y - intercept - z @ beta) @ z / (40 * alpha)
    used = np.flatnonzero(beta)
    assert len(used) < 40
    assert abs(pulls).max() < 1 + 1e-4
    np.testing.assert_allclose(pulls[used], np.sign(beta)[used], 1e-4)


def test_sparse_columns_far_beyond_the_limit_of_glm():
    rng = np.random.default_rng(10)
    x = sparse.random_array((150, 30_000), density=0.02, random_state=rng, format="csr")
    y = x[:, :300].sum(axis=1) + rng.normal(size=150)
    path = gf.glm_path(x, y, alphas=[0.3, 0.2, 0.1, 0.05])
    assert_optimal(path, x.toarray(), y)
    beta = path.params_at(0.05).to_numpy()
    np.testing.assert_allclose(path.predict(x, 0.05), beta[0] + x @ beta[1:])


def test_many_rows_reuse_a_curvature():
    rng = np.random.default_rng(11)
    x = correlated(rng, 6000, 80)
    y = draw_response(rng, gf.Binomial(), x)
    paths = [gf.glm_path(x, y, family="binomial", n_threads=count) for count in (1, 3)]
    assert_optimal(paths[0], x, y)
    pd.testing.assert_frame_equal(paths[0].params, paths[1].params, check_exact=True)


def test_repeated_and_nearly_dependent_columns():
    rng = np.random.default_rng(12)
    year = rng.integers(1990, 2020, 200).astype(float)
    z = rng.normal(size=200)
    x = np.column_stack([year, year**2, z, z, -2 * z])
    y = rng.poisson(np.exp(1 - ((year - 2005) / 15) ** 2 + 0.3 * z))
    path = gf.glm_path(x, y, family="poisson", alphas=np.geomspace(1, 1e-9, 28))
    assert_optimal(path, x, y)
    assert path.deviance.iloc[-1] == pytest.approx(gf.glm(x[:, :3], y, family="poisson").deviance)


@pytest.mark.parametrize("family", [gf.Poisson("identity"), gf.Binomial("log")], ids=name_of)
@pytest.mark.parametrize("seed", range(3))
def test_a_minimum_on_the_edge_of_the_range(family, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(80, 3))
    is_count = family.name == "poisson"
    y = rng.poisson(3 * x[:, 0].clip(0)) if is_count else 1.0 * (x[:, 0] + x[:, 1] > 0.5)
    path = gf.glm_path(x, y, family=family, standardize=False)
    side, design = (1 if is_count else -1), np.column_stack([np.ones(80), x, -x])
    rooms = side * path.predict(x, scale="link")
    assert len(path.alphas) == 100
    assert 0 < rooms.min() <= rooms[:, -1].min() < 1e-6

    def objective(parts, alpha):
        eta = side * (side * design @ parts).clip(1e-12)
        loss = eta - y * np.log(eta) if is_count else -y * eta - (1 - y) * np.log(-np.expm1(eta))
        return loss.mean() + alpha * parts[1:].sum()

    for alpha, row in path.params.iloc[10::20].iterrows():
        best = optimize.minimize(
            objective,
            np.append(side, np.zeros(6)),
            (alpha,),
            "SLSQP",
            bounds=[(None, None)] + [(0, None)] * 6,
            constraints=optimize.LinearConstraint(side * design, 0),
            tol=1e-13,
        )
        b = row.to_numpy()
        assert (
            objective(np.hstack([b[0], b[1:].clip(0), -b[1:].clip(max=0)]), alpha) < best.fun + 1e-7
        )


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (16, 1024), (4243, 37), (21, 2061)])
@pytest.mark.parametrize(
    "store",
    [
        np.array,
        np.asfortranarray,
        np.int8,
        np.float32,
        lambda x: np.repeat(x, 2, axis=1)[::-1, ::2][::-1],
        lambda x: x[::-1].copy()[::-1],
    ],
)
def test_products_and_moments_of_dense_columns(shape, store):
    rng = np.random.default_rng(13)
    x, vectors = (1.0 * rng.integers(-9, 9, size) for size in (shape, (5, shape[0])))
    matrix = ModelMatrix(*shape, False, (Dense(store(x), 0),))
    np.testing.assert_array_equal(left_product(vectors, matrix), vectors @ x)
    assert_moments(matrix, x, rng.dirichlet(np.ones(len(x))))


def assert_moments(matrix, x, shares):
    means, spreads = column_moments(matrix, shares)
    np.testing.assert_allclose(means, shares @ x, 1e-12, 1e-12)
    np.testing.assert_allclose(spreads, np.sqrt(shares @ (x - shares @ x) ** 2), 1e-7, 1e-7)
    np.testing.assert_array_equal(spreads == 0, np.ptp(x, axis=0) == 0)


@pytest.mark.parametrize("terms", ["0 + a:b + a:x", "0 + x + a + C(b, sum):x + b:one", None])
def test_products_and_moments_of_factors_and_sparse_columns(terms):
    rng = np.random.default_rng(16)
    data = {"a": rng.choice(list("pqr"), 60), "b": rng.choice(list("stuv"), 60)}
    data |= {"x": 1e6 + rng.normal(size=60), "one": np.ones(60), "y": np.zeros(60)}
    columns = [data["x"], 0.3 * data["one"], data["y"], data["x"] * (data["a"] == "p")]
    given = (f"y ~ {terms}", data) if terms else (sparse.csr_array(np.array(columns).T), data["y"])
    arguments = Arguments(*given, None, None, None, "drop", bool(terms))
    matrix = read_training(arguments, gf.Gaussian(), scan=True)[1].predictors[0].matrix
    x, vectors = matrix.to_sparse().toarray(), rng.normal(size=(3, 60))
    np.testing.assert_array_equal(written_out(matrix), x.T)
    np.testing.assert_allclose(left_product(vectors, matrix), vectors @ x, 1e-9)
    assert_moments(matrix, x, rng.dirichlet(np.ones(60)))


@pytest.mark.parametrize("family", [gf.Gamma("identity"), gf.Binomial("cauchit")], ids=name_of)
@pytest.mark.parametrize("seed", range(5))
def test_a_deviance_that_is_far_from_convex(family, seed):
    rng = np.random.default_rng([14, seed])
    x = rng.normal(size=(150, 8))
    y = np.exp(x[:, 0] + rng.normal(0, 0.5, 150)) if family.name == "gamma" else 1.0 * (x[:, 0] > 0)
    assert_optimal(gf.glm_path(x, y, family=family), x, y)


@pytest.mark.parametrize("family", COMMON, ids=name_of)
def test_many_sparse_columns_in_use(family):
    rng = np.random.default_rng(15)
    x = sparse.random_array((1000, 400), density=0.005, random_state=rng).toarray()
    x[:, :4] = rng.random((1000, 4))
    y = draw_response(rng, family, x)
    path = gf.glm_path(sparse.csr_array(x), y, family=family, alphas=np.geomspace(0.02, 5e-4, 13))
    assert path.n_nonzero.iloc[-1] > 300
    assert_optimal(path, x, y)


@pytest.mark.parametrize(
    "family", [*COMMON[:3], gf.Binomial("probit"), gf.Gamma("log"), gf.Multinomial()], ids=name_of
)
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
def test_fits_from_gradients_alone(family, l1_ratio, monkeypatch):
    rng = np.random.default_rng(17)
    x = sparse.random_array((2000, 1200), density=0.01, random_state=rng).toarray()
    x[:, :4] = 50 + rng.random((2000, 4))
    y, weights = draw_response(rng, family, x), rng.uniform(0.5, 2, 2000)
    by_newton, fit = [], Subset.fit
    monkeypatch.setattr(
        Subset, "fit", lambda self, *a: by_newton.append(self.parameters.size) or fit(self, *a)
    )
    alpha = 0.01 * np.std(y) / np.sqrt(np.mean(y)) if l1_ratio else 0.1
    options = {"family": family, "l1_ratio": l1_ratio, "weights": weights, "alphas": alpha / 2}
    path = gf.glm_path(sparse.csr_array(x), y, **options)
    assert max(by_newton, default=0) < np.count_nonzero(path.params)
    assert_optimal(path, x, y, weights)


def test_ridge_regression_of_more_columns_than_a_curvature_could_hold():
    y = np.random.default_rng(18).normal(size=10_500)
    options = {"l1_ratio": 0, "alphas": 3 / len(y), "standardize": False, "intercept": False}
    path = gf.glm_path(sparse.eye_array(len(y)), y, **options)
    np.testing.assert_allclose(path.params_at(), y / 4, 1e-6)
