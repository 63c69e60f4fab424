"""Every way to store a model matrix, at every size with a path of its own, gives the maximum."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from models import BY_NAME, assert_is_maximum, dummies, every_model, indicators, with_intercept
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import helmert

LOGISTIC, POISSON, GAMMA, GAUSSIAN = (
    BY_NAME[name] for name in ["binomial-logit", "poisson-log", "gamma-log", "gaussian-identity"]
)
# Under one block, a ragged tail, factors merged, and a start from a subsample
SMALL, RAGGED, MERGED, SAMPLED = 101, 1_031, 20_011, 26_003


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def with_indices(kind, dtype):
    def store(X):
        matrix = kind(X)
        if matrix.format == "coo":
            matrix.coords = tuple(axis.astype(dtype) for axis in matrix.coords)
        else:
            matrix.indices, matrix.indptr = (
                matrix.indices.astype(dtype),
                matrix.indptr.astype(dtype),
            )
        return matrix

    return store


def untidy_csr(X):
    """Each entry as two halves, zeros too, with the columns in falling order."""
    n, p = X.shape
    columns = np.tile(np.arange(p)[::-1], 2 * n)
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((halves, columns, 2 * p * np.arange(n + 1)), shape=X.shape)


def mixed_frame(X):
    return pd.DataFrame(X).astype(dict(enumerate(["int8", "float32", "Int64", "uint16"])))


STORAGES = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "some columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "float32 Fortran": lambda X: np.asfortranarray(X, np.float32),
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ["f2", "f4", ">f8", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "O"]
    },
    "lists": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    "frame": pd.DataFrame,
    "mixed frame": mixed_frame,
    **{
        f"{kind.__name__} {dtype}": with_indices(kind, dtype)
        for kind in [sparse.csr_array, sparse.csc_array, sparse.coo_array]
        for dtype in ["int32", "int64"]
    },
    "csr_matrix of int8": lambda X: sparse.csr_matrix(X.astype(np.int8)),
    "untidy CSR": untidy_csr,
    "untidy COO": lambda X: untidy_csr(X).tocoo(),
}


@cache
def small_integers(n, p):
    """Values that every dtype holds exactly, half of them zero."""
    rng = np.random.default_rng(p)
    return read_only(1.0 * rng.integers(1, 8, (n, p)) * (rng.random((n, p)) < 0.5))


def check_array(model, X, stored=None, **options):
    y = model.response(X)
    fit = model.fit(X if stored is None else stored, y, cov="model", **options)
    assert_is_maximum(fit, model, with_intercept(X), y, **options)
    return fit


@pytest.mark.parametrize("n", [SMALL, RAGGED, SAMPLED])
@pytest.mark.parametrize("storage", STORAGES)
def test_storage(storage, n):
    X = small_integers(n, 5)
    stored = STORAGES[storage](X)
    fit = check_array(POISSON, X, stored)
    assert_allclose(fit.predict(stored), fit.fitted, rtol=1e-13)


@pytest.mark.parametrize("n", [SMALL, SAMPLED])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_booleans(store, n):
    X = small_integers(n, 3) > 0
    check_array(LOGISTIC, 1.0 * X, store(X))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_negative_integers(dtype):
    X = small_integers(RAGGED, 3) - 100
    check_array(POISSON, X, X.astype(dtype))


@pytest.mark.parametrize("storage", ["strided", "reversed", "unaligned", "f4", "i2", ">f8"])
def test_storage_of_response_weights_and_offset(storage):
    X = small_integers(RAGGED, 3)
    vectors = np.column_stack([POISSON.response(X), 1 + X[::-1, 0], X[::-1, 1] > 0])
    y, weights, offset = STORAGES[storage](vectors).T
    fit = POISSON.fit(X, y, weights=weights, offset=offset)
    assert_is_maximum(fit, POISSON, with_intercept(X), *vectors.T)


def test_a_sparse_matrix_is_left_as_it_was():
    X = small_integers(SMALL, 3)
    stored = untidy_csr(X)
    check_array(POISSON, X, stored)
    assert stored.indices.tolist() == untidy_csr(X).indices.tolist()


@pytest.mark.parametrize("n", [*range(3, 18), *range(127, 130), *range(255, 258), 511, 512, 513])
def test_every_tail_of_rows(n):
    check_array(GAMMA, np.random.default_rng(n).normal(size=(n, 1)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("p", [*range(1, 19), 22, 23, 24, 31, 32, 33, 47, 48, 55, 63, 64, 65])
def test_every_tail_of_columns(p, order):
    check_array(POISSON, np.asarray(small_integers(RAGGED, p), order=order))


@pytest.mark.parametrize("model", [LOGISTIC, GAMMA, GAUSSIAN, BY_NAME["poisson-identity"]], ids=str)
@pytest.mark.parametrize("storage", ["C", "Fortran", "float32 Fortran", "csr_array int32"])
@pytest.mark.parametrize(("n", "p"), [(3_001, 150), (SAMPLED, 60)])
def test_wide(model, storage, n, p):
    X = small_integers(n, p)
    check_array(model, X, STORAGES[storage](X))


@every_model
def test_wide_with_correlated_columns_and_weights(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_001, 70)) + rng.normal(size=(4_001, 1))
    check_array(model, X, weights=rng.uniform(0.5, 2, len(X)))


def crossed(left, right):
    """Every product of two columns, with the left ones varying fastest."""
    return (left[:, None, :] * right[:, :, None]).reshape(len(left), -1)


def coded(factor, contrasts):
    return indicators(factor) @ contrasts


def times(columns, x):
    return columns * x.to_numpy()[:, None]


SUM = np.vstack([np.eye(3), -np.ones(3)])
HELMERT = -helmert(4).T * np.sqrt([2, 6, 12])
POLYNOMIAL = np.array([[-3, -1, 1, 3], [1, -1, -1, 1], [-1, 3, -3, 1]]).T / np.sqrt([20, 4, 20])

# The columns after the intercept; g has enough levels for its block to be eliminated
TERMS = {
    "a": lambda d: [dummies(d.a)],
    "a + x + b + flag": lambda d: [dummies(d.a), d.x, dummies(d.b), d.flag],
    "a * b": lambda d: [dummies(d.a), dummies(d.b), crossed(dummies(d.a), dummies(d.b))],
    "a / b": lambda d: [dummies(d.a), crossed(indicators(d.a), dummies(d.b))],
    "0 + a:b + x": lambda d: [d.x, crossed(indicators(d.a), indicators(d.b))],
    "a * x + b": lambda d: [dummies(d.a), d.x, dummies(d.b), times(dummies(d.a), d.x)],
    "a:x + b:z": lambda d: [times(indicators(d.a), d.x), times(indicators(d.b), d.z)],
    "a:b:x": lambda d: [times(crossed(indicators(d.a), indicators(d.b)), d.x)],
    "C(b, sum) + a": lambda d: [coded(d.b, SUM), dummies(d.a)],
    "C(b, poly) * x": lambda d: [coded(d.b, POLYNOMIAL), d.x, times(coded(d.b, POLYNOMIAL), d.x)],
    "C(b, helmert) * a": lambda d: [
        coded(d.b, HELMERT),
        dummies(d.a),
        crossed(coded(d.b, HELMERT), dummies(d.a)),
    ],
    "g": lambda d: [dummies(d.g)],
    "x + g + a + b": lambda d: [d.x, dummies(d.g), dummies(d.a), dummies(d.b)],
    "0 + g + x": lambda d: [indicators(d.g), d.x],
    "a + g:x": lambda d: [dummies(d.a), times(indicators(d.g), d.x)],
    "g * x": lambda d: [dummies(d.g), d.x, times(dummies(d.g), d.x)],
    "C(g, sum) + x": lambda d: [coded(d.g, np.vstack([np.eye(39), -np.ones(39)])), d.x],
}


def factor_data(model, n):
    data = model.data(n)
    levels = np.random.default_rng(1).permutation(n) % 40
    return data.assign(g=pd.Categorical(levels), flag=levels % 3 == 0)


def check_terms(model, terms, data, **options):
    columns = TERMS[terms](data)
    X = np.column_stack(columns) if terms.startswith("0") else with_intercept(*columns)
    fit = model.fit(f"y ~ {terms}", data, cov="model", **options)
    assert_is_maximum(fit, model, X, data.y, **options)
    assert_allclose(fit.predict(data, offset=options.get("offset")), fit.fitted, rtol=1e-12)


@pytest.mark.parametrize("n", [241, RAGGED, MERGED, SAMPLED])
@pytest.mark.parametrize("terms", TERMS)
def test_factors_equal_dummies(terms, n):
    check_terms(POISSON, terms, factor_data(POISSON, n))


@every_model
def test_large_fit_with_weights_and_an_offset(model):
    data = factor_data(model, SAMPLED)
    check_terms(model, "x + g + a + b", data, weights=data.w, offset=data.o)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON, BY_NAME["gamma-inverse"]], ids=str)
@pytest.mark.parametrize("key", ["y", "x", "g"])
def test_sorted_rows(model, key):
    check_terms(model, "x + g + a + b", factor_data(model, SAMPLED).sort_values(key))


@pytest.mark.parametrize("model", [LOGISTIC, POISSON, BY_NAME["gamma-inverse"]], ids=str)
@pytest.mark.parametrize("terms", ["a + x + b + flag", "x + g + a + b"])
def test_levels_that_a_subsample_misses(model, terms):
    data = factor_data(model, SAMPLED).astype({"g": str})
    data["g"] = "g" + data.g
    # Each rare level gets a low and a high response, so that its estimate is finite.
    order = data.y.argsort(kind="stable").to_numpy()
    for k, (column, level) in enumerate([("a", "A"), ("b", "z"), ("g", "G"), ("g", "h")]):
        data.loc[order[[k, -1 - k]], column] = level
    check_terms(model, terms, data)


def test_wide_frame_of_many_types():
    X = small_integers(SAMPLED, 60)
    types = dict(enumerate(["int8", "float32", "float64", "uint16"] * 15))
    check_array(POISSON, X, pd.DataFrame(X).astype(types))


@pytest.mark.parametrize("rows_per_level", [6, 60], ids=["few pairs", "many pairs"])
@pytest.mark.parametrize("terms", ["g + h + x", "h + x + g"])
def test_two_large_factors(terms, rows_per_level):
    rng = np.random.default_rng(0)
    order = np.arange(301 * rows_per_level)
    g, h = (pd.Series(pd.Categorical(rng.permutation(order) % n)) for n in (301, 90))
    data = pd.DataFrame({"g": g, "h": h, "x": rng.normal(size=len(g))})
    data["y"] = rng.poisson(20 * np.exp(0.1 * data.x))
    columns = {"g": dummies(g), "h": dummies(h), "x": data.x}
    X = with_intercept(*[columns[name] for name in terms.split(" + ")])
    assert_is_maximum(POISSON.fit(f"y ~ {terms}", data), POISSON, X, data.y)


@pytest.mark.parametrize("n_busy", [0, 3, 400], ids=["few pairs", "some busy", "busy at the end"])
@pytest.mark.parametrize("n_others", [62, 127, 203])
def test_two_large_factors_with_uneven_levels(n_others, n_busy):
    rng = np.random.default_rng(1)
    counts = np.where(np.arange(1_100) < 1_100 - n_busy, 3, n_others // 3)
    g = pd.Series(pd.Categorical(np.arange(1_100).repeat(counts)))
    h = pd.Series(pd.Categorical(rng.permutation(len(g)) % n_others))
    data = pd.DataFrame({"g": g, "h": h, "x": rng.normal(size=len(g))})
    data["y"] = rng.poisson(20 * np.exp(0.1 * data.x))
    X = with_intercept(dummies(h), dummies(g), data.x)
    assert_is_maximum(POISSON.fit("y ~ h + g + x", data), POISSON, X, data.y)


@pytest.mark.parametrize("model", [POISSON, LOGISTIC], ids=str)
def test_a_low_max_iter_is_not_spent_on_cheap_steps(model):
    X = np.random.default_rng(0).normal(size=(3_000, 150))
    y = model.response(X)
    assert_is_maximum(model.fit(X, y, max_iter=8), model, with_intercept(X), y)


def test_a_low_max_iter_beside_two_large_factors():
    rng = np.random.default_rng(1)
    g, h = (pd.Series(pd.Categorical(rng.integers(n, size=6_000))) for n in (300, 70))
    data = pd.DataFrame({"g": g, "h": h, "y": rng.gamma(1, np.exp(rng.normal(size=300)[g]))})
    X = with_intercept(dummies(g), dummies(h))
    assert_is_maximum(GAMMA.fit("y ~ g + h", data, max_iter=6), GAMMA, X, data.y)


@pytest.mark.parametrize("model", [POISSON, LOGISTIC], ids=str)
def test_start_from_two_samples_and_crossed_prediction(model):
    check_terms(model, "a * x + b", factor_data(model, 200_003))
    check_terms(model, "a + x + b + flag", factor_data(model, 200_003))
