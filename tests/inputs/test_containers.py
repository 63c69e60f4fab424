"""The same values give the same fit from every container and dtype, in every role.

The expected fit is that of the complete rows alone, as float64 or as a Categorical.
"""

from functools import cache

import containers as ways
import dask
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dask_frames import partitioned
from numpy.testing import assert_allclose

import glmfast as gf

N = 36
RNG = np.random.default_rng(0)
OTHERS = {"y": RNG.poisson(4, N) + 1.0, "x": RNG.normal(size=N)}
GAPS = [0, 8, 9]
LONG = [2**62 + 1, 2**62 + 2, 2**62 + 3, 7]


def figures(fit):
    return list(fit.params.index), [*fit.params, *fit.std_errors, fit.nobs]


def in_formula(formula, **options):
    return lambda v, frame, rest: figures(gf.glm(formula, frame({"v": v, **rest}), **options))


def as_vector(role):
    return lambda v, frame, rest: figures(gf.glm("y ~ x", frame(rest), **{role: v}))


def as_y(family):
    return lambda v, frame, rest: figures(gf.glm(frame({"x": rest["x"]}), v, family=family))


def in_x(v, frame, rest):
    return figures(gf.glm(frame({"v": v, "x": rest["x"]}), rest["y"]))


def alone_as_x(v, frame, rest):
    return [], gf.glm(v, rest["y"]).params.to_numpy()


def as_groups(v, frame, rest):
    fits = gf.glm_many("y ~ 1", frame({"v": v, **rest}), by="v")
    return list(fits.params.index), fits.params.to_numpy()


def as_responses(v, frame, rest):
    return [], gf.glm_many(frame({"x": rest["x"]}), {"v": v, "y": rest["y"]}).params.to_numpy()[0]


LABEL_ROLES = [
    in_formula("y ~ factor(v)"),
    in_formula("y ~ x", cluster="v", cov="HC0"),
    in_formula("v ~ 1", family="multinomial"),
    as_vector("cluster"),
    as_groups,
]
FACTOR_ROLES = [*LABEL_ROLES, in_formula("y ~ v * x"), in_x]
NUMBER_ROLES = [
    in_formula("y ~ v + I(v * v * v * v * v)"),
    in_formula("v ~ x", family="gamma"),
    in_formula("y ~ x + offset(log(v))", weights="v"),
    as_vector("weights"),
    as_vector("offset"),
    as_y("gaussian"),
    in_x,
    alone_as_x,
    as_responses,
]
COUNT_ROLES = [
    *NUMBER_ROLES,
    *LABEL_ROLES,
    as_vector("freq_weights"),
    in_formula("cbind(v, y) ~ x", family="binomial"),
]
EVENT_ROLES = [in_formula("v ~ x", family="binomial"), as_y("binomial"), in_formula("y ~ v")]
FLAG_ROLES = [*EVENT_ROLES, in_x, alone_as_x, as_vector("offset"), as_groups, as_responses]

# name: the distinct values, the term that predicts from them, their roles and their containers
KINDS = {
    "fractions": ([0.25, 1.0, 2.75, 100.5], "v", NUMBER_ROLES, ways.FRACTIONS),
    "integers": ([1, 2, 5, 100], "v", COUNT_ROLES, ways.SMALL_INTEGERS),
    "full integers": ([1, 2, 5, 100], "v", COUNT_ROLES, ways.FULL_SMALL_INTEGERS),
    "identifiers": (sorted(LONG), "factor(v)", LABEL_ROLES, ways.LONG_INTEGERS),
    "full identifiers": (
        sorted(LONG),
        "factor(v)",
        LABEL_ROLES,
        ways.FULL_LONG_INTEGERS | ways.LONG_INTEGERS,
    ),
    "flags": ([False, True], "v", FLAG_ROLES, ways.FLAGS),
    "full flags": ([False, True], "v", FLAG_ROLES, ways.FULL_FLAGS),
    "text": (["B", "a", "é", "日本"], "v", FACTOR_ROLES, ways.TEXT),
    "answers": (["Yes", "no"], "v", EVENT_ROLES, ways.TEXT),
    "declared text": (["m", "z", "a"], "v", FACTOR_ROLES, ways.declared(["m", "z", "a"])),
    "declared numbers": ([9, 2, 5], "v", FACTOR_ROLES, ways.declared([9, 2, 5])),
    "declared identifiers": (LONG, "v", FACTOR_ROLES, ways.declared(LONG)),
}
CASES = [
    pytest.param(kind, way, turn, id=f"{kind}-{way}")
    for kind, (*_, stores) in KINDS.items()
    for turn, way in enumerate(stores)
]


@cache
def column(kind):
    """The values, which rows have one, and those rows in the plainest container."""
    levels = KINDS[kind][0]
    picks = np.random.default_rng(1).permutation(N) % len(levels)
    present = np.ones(N, bool) if kind.startswith("full") else ~np.isin(np.arange(N), GAPS)
    values = [levels[k] if there else None for k, there in zip(picks, present, strict=True)]
    if isinstance(levels[0], bool) or kind.endswith(("fractions", "integers")):
        return values, present, np.array(levels)[picks[present]]
    return values, present, pd.Categorical.from_codes(picks[present], levels)


@cache
def expected(kind, role):
    _, present, plain = column(kind)
    return role(plain, dict, {name: other[present] for name, other in OTHERS.items()})


@cache
def models(kind):
    """Of a formula, of a frame and of an array, and the predictions that all of them owe."""
    _, present, plain = column(kind)
    term, y = KINDS[kind][1], OTHERS["y"][present]
    fits = [gf.glm(f"y ~ {term}", {"v": plain, "y": y})]
    fits += [gf.glm({"v": plain}, y)] * (term == "v")
    fits += [gf.glm(plain, y)] if isinstance(plain, np.ndarray) else []
    means = np.full(N, np.nan)
    means[present] = fits[0].fitted
    return fits, means


@pytest.mark.parametrize(("kind", "way", "turn"), CASES)
def test_every_container_in_every_role(kind, way, turn):
    *_, roles, stores = KINDS[kind]
    vector = stores[way](column(kind)[0])
    frame = ways.frame_for(vector, turn)
    for role in roles:
        (labels, numbers), (right_labels, right) = role(vector, frame, OTHERS), expected(kind, role)
        assert labels == right_labels
        assert_allclose(numbers, right, rtol=1e-8, atol=1e-12)

    fits, means = models(kind)
    for fit in fits:
        assert_allclose(fit.predict(frame({"v": vector})), means, rtol=1e-10)
    for fit in fits[1:]:
        assert_allclose(fit.predict(vector), means, rtol=1e-10)
    if getattr(vector, "ndim", 1) == 1:  # one row, as iterating gives its value
        for cell, mean in zip(vector, means[:4], strict=False):
            for fit in fits:
                assert_allclose(fit.predict({"v": cell}), mean, rtol=1e-10)


@pytest.mark.parametrize(
    ("kind", "way"),
    [
        (kind, way)
        for kind, (*_, stores) in KINDS.items()
        for way in stores
        if way.startswith("pandas")
        and way != "pandas index"
        and "integers" not in kind
        and kind != "full identifiers"
        if not way.endswith(("runs", "string_view", "arrow blanks"))  # Dask cannot hold these
    ],
)
def test_every_column_of_pandas_in_dask(kind, way):
    _, term, _, stores = KINDS[kind]
    data = pd.DataFrame({"v": stores[way](column(kind)[0]), **OTHERS})
    formula, options = f"y ~ {term}", {}
    if kind == "answers":
        formula, options = "v ~ x", {"family": "binomial"}
    elif kind == "identifiers":
        formula, options = "y ~ x + factor(v)", {"cluster": "v", "cov": "HC0"}
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        fit = gf.glm(formula, partitioned(data, (0.03, 0.5)), **options)
    (labels, numbers), (right_labels, right) = (
        figures(fit),
        figures(gf.glm(formula, data, **options)),
    )
    assert labels == right_labels
    assert_allclose(numbers, right, rtol=1e-7, atol=1e-12)


X = np.random.default_rng(0).integers(0, 2, (40, 3)).astype(float)
Y = X @ [1, 2, 3] + np.sin(np.arange(40))


def with_indices(kind, indices, pointers):
    matrix = kind(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(indices), matrix.indptr.astype(pointers)
    return matrix


@pytest.mark.parametrize(
    "stored",
    [
        *(X.astype(dtype) for dtype in ("g", "f2", ">f8", ">i4", "u8", "O")),
        (X * 200).astype("u1").view(bool),
        list(np.ma.array(X)),
        with_indices(scipy.sparse.csr_array, "i8", "i4"),
        with_indices(scipy.sparse.csr_array, "i4", "i8"),
        with_indices(scipy.sparse.csc_array, "i8", "i4"),
        scipy.sparse.dok_array(X.astype("g")),
    ],
    ids=lambda stored: f"{type(stored).__name__} {getattr(stored, 'dtype', '')}",
)
def test_every_matrix(stored):
    options = {"cluster": np.arange(40) % 8}
    fit, plain = gf.glm(stored, Y, **options), gf.glm(X, Y, **options)
    assert_allclose(fit.tidy(), plain.tidy(), rtol=1e-8)
    assert_allclose(fit.leverage, plain.leverage)
    assert_allclose(gf.glm_path(stored, Y).params, gf.glm_path(X, Y).params, atol=1e-6)
    for model in plain, gf.glm(pd.DataFrame(X), Y):
        assert_allclose(model.predict(stored), plain.fitted)


def test_a_mapping_finds_the_columns_of_an_array_by_name():
    fit = gf.glm(X, Y)
    assert fit.predict({"x2": 1, "x0": 0, "x1": 0}) == pytest.approx(fit.predict([0, 0, 1])[0])
