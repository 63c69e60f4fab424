"""A saved or pickled model is the same model, holds no rows, and takes back only its own."""

import dataclasses
import json
import pickle
import struct
import warnings

import numpy as np
import pandas as pd
import pytest
from models import BY_NAME
from numpy.testing import assert_allclose, assert_array_equal
from r_reference import dataset, fit_case, new_rows, recorded
from scipy import sparse

import glmfast as gf
from glmfast.fitting.estimate import Aliasing, Estimate, Limit
from glmfast.fitting.fitted import Shape
from glmfast.fitting.hull import Hull
from glmfast.fitting.recession import Recession
from glmfast.formula import Spec, Variable
from glmfast.formula.bases import Polynomials, Powers, Splines
from glmfast.formula.contrasts import Contrast
from glmfast.inputs.matrix import ArraySpec
from glmfast.inputs.model import Model
from glmfast.results.clusters import ClusterShares
from glmfast.results.covariance import Covariance
from glmfast.results.figures import Figures
from glmfast.results.record import FitRecord
from glmfast.results.sketch import Sketch
from glmfast.results.typical import Typical, TypicalRow

CASES = {
    f"{file}-{name}": case
    for file in ["glm", "models"]
    for name, case in recorded(f"{file}.json", "fits").items()
}
DATA = BY_NAME["poisson-log"].data(300)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reopened(fit, path):
    fit.save(path)
    return gf.load(path)


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=gf.GlmfastWarning):
        return gf.glm(*arguments, **options)


def assert_same_state(loaded, original, where="result"):
    """Every field of every dataclass, so that one that the format forgets cannot go unnoticed."""
    if dataclasses.is_dataclass(original) and not where.endswith("loglik"):
        assert type(loaded) is type(original), where
        for field in dataclasses.fields(original):
            if field.name not in ("rows", "checksum"):
                pair = getattr(loaded, field.name), getattr(original, field.name)
                assert_same_state(*pair, f"{where}.{field.name}")
    elif isinstance(original, tuple):
        assert len(loaded) == len(original), where
        for k, pair in enumerate(zip(loaded, original, strict=True)):
            assert_same_state(*pair, f"{where}[{k}]")
    elif isinstance(original, np.ndarray):
        assert_array_equal(loaded, original, where, strict=True)
    elif isinstance(original, float) or where.endswith("loglik"):
        assert_array_equal(loaded, float(original), where)
    else:
        assert loaded == original, where
        assert isinstance(loaded, bool) == isinstance(original, bool | np.bool_), where


def assert_round_trip(fit, path, rows, **options):
    loaded = reopened(fit, path)
    assert_same_state(loaded, fit)
    assert str(loaded.summary()) == str(fit.summary())
    for scale in ["response", "link"]:
        before, after = (model.predict(rows, scale, **options) for model in (fit, loaded))
        assert_array_equal(after, before, strict=True)
    text = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == text
    return loaded


@pytest.mark.parametrize("name", list(CASES)[::3])
def test_families_weights_and_offsets(name, path):
    model = CASES[name]["model"]
    fit = fit_case(CASES[name])
    loaded = assert_round_trip(fit, path, new_rows(model["data"]))
    weights = {key: model[key] for key in ["weights", "freq_weights"] if key in model}
    for bare in [loaded, pickle.loads(pickle.dumps(fit))]:
        assert bare.with_data(dataset(model["data"]), **weights).fitted.equals(fit.fitted)


@pytest.mark.parametrize(
    "terms",
    [
        "0 + offset(o)",
        "1",
        "0 + a:b + a:x",
        "poly(x, 3) * a + I(poly(z, 2, raw=TRUE))",
        "ns(x, 3) + bs(z, df=5, degree=2) + ns(w, knots=quantile(w, c(.3, .6)))",
        "scale(x) + I((z - mean(z)) / sd(z)) + sin(pi * w) + I(w > quantile(w, 0.5))",
        "cut(x, 4) + cut(z, c(-Inf, 0, Inf)) + factor(copies) + I(z > 0.5 | x < 0)",
        "C(a, sum) * C(b, helmert) + C(copies, poly)",
        "C(a, Treatment('q')) + relevel(b, 'm') + I(np.log(w)**2) + offset(o) + offset(z/10)",
        ". - o",
    ],
)
def test_formulas(terms, path):
    fit = gf.glm(f"y ~ {terms}", DATA, family="poisson")
    loaded = assert_round_trip(fit, path, DATA[:7])  # too few rows to learn the same knots from
    assert loaded.with_data(DATA).fitted.equals(fit.fitted)


def test_unusual_names_and_levels(path):
    data = DATA[["y"]].assign(
        **{
            'a`b "\\ \n\u00e9': DATA.x,
            "text": DATA.a.map({"p": "inf", "q": "<b>$", "r": ""}),
            "numbers": pd.Categorical(DATA.b.map({"k": 0.1, "l": 2, "m": 1e30, "n": np.inf})),
            "flag": DATA.z > 0,
        }
    )
    assert_round_trip(quietly("y ~ .", data, family="poisson"), path, data)
    json.loads(path.read_text("ascii"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "family", ["poisson", gf.ZeroInflated(), "beta", "multinomial", gf.Tweedie(power=1.5)], ids=str
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
def test_array_fits(form, family, path):
    X = form(DATA[["x", "z"]].assign(flag=DATA.w > 1).to_numpy(float))
    y = (
        DATA.w / 3
        if family == "beta"
        else DATA.a
        if family == "multinomial"
        else DATA.y * (DATA.copies > 1)
    )
    fit = gf.glm(X, y, family=family, intercept=form is not np.float32)
    loaded = assert_round_trip(fit, path, X)
    assert loaded.with_data(X, y).fitted.equals(fit.fitted)


def test_aliased_separated_and_boundary_fits(path):
    data = DATA.assign(y=DATA.y.where(DATA.a != "q", 0), twice=2 * DATA.x)
    new = data.assign(twice=data.twice.where(data.z > 0, 5))
    fit = quietly("y ~ a + x + twice", data, family="poisson")
    assert (fit.aliased, fit.separated) == (["twice"], ["a[T.q]"])
    assert assert_round_trip(fit, path, new).predict(new).isna().any()
    fit = quietly("y ~ a", data, family=gf.Poisson("identity"))
    assert assert_round_trip(fit, path, data).on_boundary
    fit = gf.glm("copies ~ x", data, family="negative_binomial")
    assert assert_round_trip(fit, path, data).theta == np.inf


@pytest.mark.parametrize("family", [gf.ZeroInflated(), gf.Hurdle(), gf.Multinomial()], ids=str)
def test_aliased_and_separated_joint_fits(family, path):
    data = DATA.assign(y=DATA.y.clip(0, 3) * (DATA.a != "q") * (DATA.copies > 1), twice=2 * DATA.x)
    fit = quietly("y ~ a + x + twice", data, family=family)
    assert fit.aliased and fit.separated
    assert assert_round_trip(fit, path, data).with_data(data).fitted.equals(fit.fitted)


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": ["b", "copies"]}], ids=str)
def test_robust_covariance(options, path):
    fit = gf.glm("y ~ a + x", DATA, family="poisson", **options)
    loaded = assert_round_trip(fit, path, DATA)
    assert loaded.predict_ci(DATA).equals(fit.predict_ci(DATA))
    assert loaded.marginal_means("a").equals(fit.marginal_means("a"))
    assert loaded.with_data(DATA).fitted.equals(fit.fitted)


def test_rows_without_a_cluster_stay_out(path):
    data = edited("b", None)
    fit = gf.glm("y ~ x", data, cluster=np.str_("b"))
    assert reopened(fit, path).with_data(data).fitted.equals(fit.fitted)


def test_the_format_knows_every_field():
    """A new field needs a place in the format, in a new version of it once this one is released."""
    known = {
        FitRecord: "model estimate figures rows partitions",  # the rows are left out
        Model: "formula family specs response_name event offset is_version_1",
        Estimate: "beta root own deviance pearson n_iterations bound_margin aliasing limit "
        "remainder",
        Aliasing: "columns probe skips_zeros",
        Limit: "values direction probe noise n_rows empties_zero_part recession alone "
        "has_idle_forms",
        Recession: "entries signs ties",
        Hull: "turn rows centre is_pruned",
        Figures: "nobs n_dropped null_deviance loglik shape largest_count fingerprint firth robust "
        "typical sketch df_test mean_weight checksum",  # the checksum is left out
        Shape: "value std_error at_edge root",
        Covariance: "root signs own kind cluster_names n_clusters trace theta shares",
        ClusterShares: "root shares",
        TypicalRow: "columns offset",
        Typical: "name levels mean low high within",
        Sketch: "response weights offsets predictors",
        Spec: "layout offsets learnt",
        Variable: "expression levels contrast width tags",
        Contrast: "scheme reference ends_with_reference rows n_columns",
        Powers: "width",
        Polynomials: "centre shifts norms",
        Splines: "boundary knots degree intercept natural",
        ArraySpec: "n_features intercept",
    }
    for kind, names in known.items():
        assert {field.name for field in dataclasses.fields(kind)} == set(names.split()), kind


def test_loaded_models_serve_in_lrtest(path):
    small, large = (gf.glm(formula, DATA, family="poisson") for formula in ["y ~ x", "y ~ x + a"])
    expected = gf.lrtest(small, large)
    assert gf.lrtest(reopened(small, path), large).equals(expected)
    assert gf.lrtest(reopened(small, path).with_data(DATA), large).equals(expected)


@pytest.mark.parametrize("family", ["poisson", gf.Tweedie(power=1.5), gf.Hurdle()], ids=str)
def test_no_rows_are_kept(family, path):
    data = BY_NAME["poisson-log"].data(5000)
    data.index = [f"patient {k}" for k in data.index]
    fit = gf.glm("y ~ ns(x, 3) + a + z", data, family=family, weights="w", offset="o")
    fit.save(path)
    text, pickled = path.read_text(), pickle.dumps(fit)
    assert len(pickled) < len(text) + 2000 < 12_000
    assert "patient" not in text and b"patient" not in pickled
    for value in data.z.sort_values().iloc[1:-1]:  # its range is kept
        assert repr(value) not in text
        assert struct.pack("<d", value) not in pickled and struct.pack(">d", value) not in pickled


# Giving the rows back


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    fit = gf.glm("y ~ ns(x, 3) + a * z", DATA, family="poisson", weights="w", offset="o")
    return reopened(fit, tmp_path_factory.mktemp("saved") / "model.json")


def edited(column, value):
    data = DATA.copy()
    data.loc[17, column] = value
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (edited("y", DATA.y[17] + 1), "differs in the response;"),
        (edited("w", 1), "differs in the weights;"),
        (edited("o", 0), "differs in the offsets;"),
        (edited("x", DATA.x[17] + 1e-6), "differs in the predictors;"),
        (edited("a", "p" if DATA.a[17] != "p" else "q"), "differs in the predictors;"),
        (DATA.assign(z=DATA.z * 2), "differs in the predictors;"),
        (DATA.assign(z=-DATA.z), "differs in the predictors;"),
        (DATA.assign(x=DATA.z, z=DATA.x), "differs in the predictors;"),
        (DATA[::-1], "response and weights and offsets and predictors"),
        (DATA[1:], "299 usable rows and the fit had 300"),
        (edited("a", "new"), "level that the fit did not see"),
    ],
)
def test_other_data_is_refused(bare, data, message):
    with pytest.raises(gf.DataError, match=message):
        bare.with_data(data, weights="w")


def test_the_same_data_is_known_whatever_its_storage_and_last_bits(bare):
    data = DATA.assign(
        x=np.nextafter(DATA.x, 9),
        w=np.nextafter(DATA.w, 9),
        y=DATA.y.astype("int16"),
        a=pd.Categorical(DATA.a, ["r", "unused", "q", "p"]),
        extra=np.nan,
    )
    assert_allclose(bare.with_data(data, weights="w").fitted, bare.predict(DATA), rtol=1e-13)


def test_rows_that_came_back_are_watched_like_any(path):
    X, y = DATA[["x", "z"]].to_numpy(copy=True), DATA.y.to_numpy()
    fit = reopened(gf.glm(X, y), path).with_data(X, y)
    X[3, 1] += 1
    with pytest.raises(gf.DataError, match="changed in place"):
        fit.predict()


def test_a_fit_whose_rows_were_changed_still_saves(path):
    X, y = DATA[["x", "z"]].to_numpy(copy=True), DATA.y.to_numpy()
    fit = gf.glm(X, y)
    X[3, 1] += 1
    loaded = assert_round_trip(fit, path, X)
    with pytest.raises(gf.DataError, match="cannot be checked"):
        loaded.with_data(X, y)


def test_with_data_says_what_it_lacks(bare, path):
    X = DATA[["x", "z"]].to_numpy()
    arrays = reopened(gf.glm(X, DATA.y, offset=DATA.o), path)
    for call, message in [
        (lambda: bare.fitted, "with_data"),
        (lambda: bare.with_data(DATA), "differs in the weights; pass .* weights="),
        (lambda: bare.with_data(DATA, DATA.y), "the data alone"),
        (lambda: arrays.with_data(X, DATA.y), "offset="),
        (lambda: arrays.with_data(X, offset=DATA.o), "X and y"),
        (lambda: arrays.with_data(X[:, :1], DATA.y, offset=DATA.o), "with 2 columns"),
    ]:
        with pytest.raises(gf.DataError, match=message):
            call()


# Writing


def test_places_that_cannot_be_written(bare, path):
    for place, message in [(path.parent, "regular file"), (path / "x", "folder"), (3, "name of")]:
        with pytest.raises(gf.DataError, match=message):
            bare.save(place)


class OwnPoisson(gf.Poisson):
    pass


@pytest.mark.parametrize(
    "family",
    [
        OwnPoisson(),
        gf.Poisson(gf.CustomLink("own log", np.log, np.exp, np.exp)),
        gf.Quasi("log", variance=abs),
    ],
    ids=["class", "link", "variance"],
)
def test_a_family_with_the_users_code_is_refused(family, path):
    fit = gf.glm("y ~ x", DATA, family=family)
    with pytest.raises(gf.DataError, match="holds no code"):
        fit.save(path)
    assert not path.exists()
    assert pickle.loads(pickle.dumps(fit)).with_data(DATA).fitted.equals(fit.fitted)
