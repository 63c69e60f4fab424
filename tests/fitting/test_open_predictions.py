"""Under separation a prediction has a limit only if every separating direction agrees on it."""

import copy
import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit

import glmfast as gf
from glmfast.fitting import hull

pytestmark = pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")

CODINGS = [
    "f + h + x",
    "0 + h + f + I(1e6 * x + 3e7)",
    "C(f, sum) + C(h, helmert) + I(x / 1e9)",
    "I(-x) + relevel(f, 'c') + C(h, poly)",
]
CELLS = pd.DataFrame(itertools.product("abcd", "uvw", [-3.0, 0.5]), columns=list("fhx"))


def plain_columns(data):
    levels = [data.f == f for f in "abcd"] + [data.h == h for h in "vw"]
    return np.column_stack([*levels, data.x]).astype(float)


def programmed_ends(rising, held, forms):
    """0 for a form that stays, else its limit along the d with rising d >= 0 and held d = 0."""
    held = np.reshape(held, (-1, forms.shape[1]))

    def can_rise(form):
        zeros = np.zeros(len(rising)), np.zeros(len(held))
        return linprog(-form, -rising, zeros[0], held, zeros[1], (-1, 1)).fun < -1e-7

    return np.array([[0, inf, -inf, nan][can_rise(f) + 2 * can_rise(-f)] for f in forms])


def ends_of(eta):
    return np.where(np.isfinite(eta), 0, eta)


def sparse_table(seed, n=26):
    """Rows with every level, and a linear predictor that leaves some levels one outcome."""
    rng = np.random.default_rng(seed)
    f, h = np.resize(np.arange(4), n), rng.permutation(np.resize(np.arange(3), n))
    x = rng.integers(-2, 3, n).astype(float)
    eta = rng.choice([-9, 0, 0, 3], 4)[f] + rng.choice([-3, 0, 0, 9], 3)[h] + seed % 3 * x
    return pd.DataFrame({"f": np.take(list("abcd"), f), "h": np.take(list("uvw"), h), "x": x}), eta


def each_coding(data, family, tmp_path):
    """Also in other orders of the rows, and after a pickle and a file."""
    for k, terms in enumerate(CODINGS):
        fit = gf.glm("y ~ " + terms, data.sample(frac=1, random_state=k), family=family)
        yield fit
    yield pickle.loads(pickle.dumps(fit))
    fit.save(tmp_path / "fit.json")
    yield gf.load(tmp_path / "fit.json")


@pytest.mark.parametrize("seed", range(6))
def test_binomial_cells(seed, tmp_path):
    data, eta = sparse_table(seed)
    data["y"] = np.random.default_rng(seed).random(len(eta)) < expit(eta)
    rising, cells = plain_columns(data) * np.where(data.y, 1, -1)[:, None], plain_columns(CELLS)
    expected = programmed_ends(rising, [], cells)
    means = plain_columns(CELLS.assign(x=data.x.mean())).reshape(4, -1, 7).mean(axis=1)
    pairs = np.array([a - b for a, b in itertools.combinations(means, 2)])
    of_means, of_pairs = programmed_ends(rising, [], means), programmed_ends(rising, [], pairs)
    for fit in each_coding(data, "binomial", tmp_path):
        assert_array_equal(ends_of(fit.predict(CELLS, scale="link")), expected)
        assert_array_equal(fit.predict_proba(CELLS).isna().all(axis=1), np.isnan(expected))
        assert_allclose(fit.predict(data).mean(), data.y.mean())
        assert_array_equal(ends_of(fit.marginal_means("f", scale="link")["fit"]), of_means)
        assert_array_equal(ends_of(fit.contrasts("f")["estimate"]), of_pairs)


@pytest.mark.parametrize("seed", range(4))
def test_multinomial_cells(seed, tmp_path):
    data, eta = sparse_table(seed, 40)
    noise = np.random.default_rng(seed).gumbel(size=(3, len(eta)))
    data["y"] = y = (np.outer([-1, 0, 1], eta) + noise).argmax(axis=0)
    classes, x, cells = np.eye(3), plain_columns(data), plain_columns(CELLS[::2])
    rising = np.vstack([np.kron(classes[y[i]] - classes, x[i]) for i in range(len(y))])
    odds = np.zeros((3, 3, len(cells)))
    for a, b in itertools.combinations(range(3), 2):
        odds[a, b] = programmed_ends(rising, [], np.kron(classes[a] - classes[b], cells))
        odds[b, a] = -odds[a, b]
    leads, is_beaten = (odds >= 0).all(axis=1).T, (odds < 0).any(axis=1).T
    for reference in (0, 2):
        for fit in each_coding(data, gf.Multinomial(reference), tmp_path):
            links = ends_of(fit.predict(CELLS[::2], scale="link"))
            assert_array_equal(links.T, np.delete(odds[:, reference], reference, axis=0))
            chances = fit.predict_proba(CELLS[::2]).to_numpy()
            assert_array_equal(chances > 0, leads)
            assert_array_equal(chances == 0, is_beaten)


@pytest.mark.parametrize("seed", range(4))
def test_hurdle_cells(seed, tmp_path):
    data, eta = sparse_table(seed, 60)
    rng = np.random.default_rng(seed)
    extra = rng.poisson(2.0 * (data.f != "b") * (data.h != "u"))
    data["y"] = y = (rng.random(len(eta)) < expit(eta / 2 + 1)) * (1 + extra)
    x, cells = plain_columns(data), plain_columns(CELLS)
    zero = programmed_ends(x * np.where(y, 1, -1)[:, None], [], cells)
    count = programmed_ends(-x[y == 1], x[y > 1], cells)
    for fit in each_coding(data, gf.Hurdle(), tmp_path):
        assert_array_equal(ends_of(fit.predict(CELLS, scale="link", part="zero")), zero)
        assert_array_equal(ends_of(fit.predict(CELLS, scale="link", part="count")), count)


@pytest.mark.parametrize("family", [gf.ZeroInflated(), gf.Hurdle()], ids=str)
def test_a_cell_that_the_zero_part_leaves_open(family):
    """The level a has only zeros, and w has none."""
    rows = [("a", h, 0) for h in "uv" * 5] + [("b", "w", y) for y in (3, 4, 5, 6)]
    rows += [("b", h, y) for h in "uv" for y in (0, 0, 0, 3, 5, 7)]
    data, cells = pd.DataFrame(rows, columns=list("fhy")), {"f": list("aab"), "h": list("wuw")}
    for terms in ["f + h", "relevel(f, 'b') + h", "0 + h + f", "C(h, sum) + f"]:
        fit = gf.glm(f"y ~ 1 | {terms}", data, family=family)
        assert_allclose(fit.predict(cells), [nan, 0, data.y[data.y > 0].mean()], rtol=0.02)


@pytest.mark.parametrize("terms", ["g", "0 + g", "relevel(g, 'b')", "C(g, sum)"])
def test_either_part_can_empty_a_level(terms):
    data = {"g": np.repeat(list("abc"), 6), "y": [0, 0, 3, 4, 5, 6] + [0] * 9 + [6, 7, 8]}
    fit = gf.glm(f"y ~ {terms}", data, family=gf.ZeroInflated())
    assert_allclose(fit.predict({"g": list("abc")}), [3, 0, 3.5])
    for part in "count", "zero":
        assert_array_equal(np.isnan(fit.predict({"g": list("abc")}, part=part)), [0, 1, 0])
        assert_array_equal(fit.marginal_means("g", part=part)["fit"].isna(), [0, 1, 0])
    assert np.isfinite(fit.residuals()).all()
    assert not np.isinf(fit.params).any()
    assert fit.params.isna().sum() == len(fit.separated) >= 2


@pytest.mark.parametrize("terms", ["x + g", "0 + g + x", "C(g, sum) + I(x + 100)"])
def test_a_part_at_one_limit_in_all_rows_drops_out(terms):
    data = {"g": list("aabbcc") * 2, "x": np.arange(12.0), "y": [0, 1, 1, 0, 1, 0, 1] + [0, 1] * 2}
    data["y"].append(1)
    new = {"g": list("abc"), "x": [-50, 5, 50]}
    logistic = gf.glm(f"y ~ {terms}", data, family="binomial")
    assert_allclose(
        gf.glm(f"y ~ {terms}", data, family=gf.Hurdle()).predict(new), logistic.predict(new)
    )


@pytest.mark.parametrize(("origin", "step"), [(0, 1), (2000, 1), (1.7e12, 1), (0, 1e-12)])
def test_a_point_in_the_gap_is_open(origin, step):
    x = origin + step * np.array([-900, -40, -2, 2, 70, 800])
    fit = gf.glm(x, np.arange(6) > 2, family="binomial")
    new = origin + step * np.array([-1e4, -3, -2, -1, 0, 1, 2, 3, 1e4, 1e200, nan])
    assert_array_equal(fit.predict(new), [0, 0, 0, nan, nan, nan, 1, 1, 1, 1, nan])


@pytest.mark.parametrize(("n", "p"), [(12, 5), (60, 8), (1500, 3), (400, 30)])
def test_complete_separation(n, p, tmp_path):
    rng = np.random.default_rng(n)
    X, new = rng.normal(size=(n, p)), rng.normal(size=(40, p))
    new[:, 0] *= 3 * p / n
    fit = gf.glm(X, X[:, 0] > 0, family="binomial")
    rising = np.c_[np.ones(n), X] * np.sign(X[:, :1])
    expected = programmed_ends(rising, [], np.c_[np.ones(len(new)), new])
    assert 0 < np.isnan(expected).sum() < len(new)
    fit.save(tmp_path / "fit.json")
    for model in fit, gf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        # With more than two predictors, a saved model knows the gap only roughly.
        is_kept = ~np.isnan(expected) | (model is fit or p <= 2)
        predicted = model.predict(new, scale="link")
        assert_array_equal(predicted[is_kept], expected[is_kept])
        assert_array_equal(model.predict(X), X[:, 0] > 0)
        assert_array_equal([model.predict(row[None], scale="link")[0] for row in new], predicted)


def test_a_file_keeps_only_the_rows_at_the_gap(tmp_path):
    x = np.random.default_rng(0).normal(size=5000)
    fit = gf.glm(x, x > 0, family="binomial")
    fit.save(tmp_path / "fit.json")
    separation = json.loads((tmp_path / "fit.json").read_text())["content"]["separation"]
    assert [len(tie["rows"]) for tie in separation["directions"]["ties"]] == [2]
    assert len(pickle.dumps(fit)) < 5000


@pytest.mark.parametrize("empty", [0, 1])
def test_many_levels_of_two_factors(empty):
    """Two in three levels of a never have the event, and one level of b always has it."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 150, 9000), rng.integers(0, 4, 9000)
    is_empty = a % 3 != 1 - empty
    b[is_empty & (b == 3)] = 2
    y = ~is_empty & ((b == 3) | (rng.random(9000) < 0.5))
    fit = gf.glm("y ~ factor(a) + factor(b)", {"a": a, "b": b, "y": y}, family="binomial")
    levels = np.arange(150)
    predicted = fit.predict({"a": levels, "b": np.full(150, 3)})
    assert_array_equal(predicted, np.where(levels % 3 != 1 - empty, nan, 1))


def test_a_file_of_version_1_predicts_along_its_one_direction(tmp_path):
    fit = gf.load(Path(__file__).parents[1] / "data/saved/version-1/separated-gap.json")
    fit.save(tmp_path / "again.json")
    for model in fit, gf.load(tmp_path / "again.json"):
        assert_array_equal(model.predict({"x": [-3, -1, 1, 3]}), [0, 0, 1, 1])


@pytest.mark.parametrize("terms", ["x", "I(3 - x)", "I(10 * x + 7)", "x + I(2 * x)"])
@pytest.mark.parametrize(
    ("family", "y", "middle"),
    [
        (gf.Poisson("identity"), [0, 0, 5, 3, 0], 8 / 5),
        (gf.Binomial("log"), [1, 1, 0, 0, 1], 3 / 5),
    ],
    ids=["poisson", "binomial"],
)
def test_a_level_ridge_leaves_the_slope_open(family, y, middle, terms):
    """What the row at 2 gains from a slope, those at -1 lose."""
    with pytest.warns(gf.BoundaryWarning):
        fit = gf.glm(f"y ~ {terms}", {"x": [-1, -1, 0, 0, 2], "y": y}, family=family)
    assert_allclose(fit.predict({"x": [-1, 0, 1]}), [nan, middle, nan], rtol=1e-6)
    assert fit.std_errors.isna().all()
    uneven = gf.glm(f"y ~ {terms}", {"x": [-1, -1, 0, 0, 3], "y": y}, family=family)
    assert np.isfinite(uneven.predict({"x": [-1, 0, 1]})).all()


@pytest.mark.filterwarnings("ignore::glmfast.SeparationWarning")
@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(("n_rows", "width"), [(2000, 15), (60, 31)])
def test_a_saved_model_holds_no_row_of_a_wide_gap(n_rows, width, is_binary, tmp_path):
    X, new = np.random.default_rng(0).normal(size=(2, n_rows, width))
    if is_binary:
        X = np.sign(X)
    fit = gf.glm(X, X.sum(axis=1) > 0, family="binomial")
    ((_, whole),) = fit.record.estimate.limit.recession.ties
    fit.save(tmp_path / "fit.json")
    rows = np.vstack([X, new])
    exact = fit.predict(rows)
    is_open = np.isnan(exact)
    assert_array_equal(copy.deepcopy(fit).predict(rows), exact)
    for loaded in [gf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))]:
        ((_, kept),) = loaded.record.estimate.limit.recession.ties
        cosines = kept.rows @ whole.rows.T
        assert cosines.min() > 1e-9 and cosines.max() < 0.999  # neither a row, nor through one
        predicted = loaded.predict(rows)
        assert (predicted[~is_open] == exact[~is_open]).all()
        assert np.isnan(predicted).any()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_wide_gap_needs_few_projections(is_sparse, monkeypatch):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 500, 40)) * (rng.random((2, 500, 40)) < (0.2 if is_sparse else 1))
    fit = gf.glm(X, X.sum(axis=1) > 0, family="binomial")
    projections, project = [], hull._project
    monkeypatch.setattr(hull, "_project", lambda *given: projections.append(1) or project(*given))
    predicted = fit.predict(new)
    assert len(projections) < len(new) / 4
    monkeypatch.setattr(hull, "_SCREENED_COLUMNS", inf)
    assert_array_equal(predicted, fit.predict(new))
