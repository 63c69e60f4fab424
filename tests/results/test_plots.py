"""The figures show the right numbers, with few marks however many rows, and names as text."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from fresh_process import output_of
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from models import BY_NAME
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import glmfast as gf

DATA = BY_NAME["poisson-log"].data(300).assign(share=lambda d: special.expit(d.x + d.z * d.w))
DATA["zeros"] = DATA.y * (DATA.copies > 1)
POISSON = gf.glm("y ~ poly(x, 2) + z", DATA, family="poisson")


def render(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)


def dots(ax):
    clouds = [c.get_offsets() for c in ax.collections if isinstance(c, PathCollection)]
    return np.concatenate([np.empty((0, 2)), *clouds])


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_the_curve_and_band_are_predictions_at_the_means():
    ax = pyplot.subplots()[1]
    assert POISSON.plot_effect("x", level=0.8, ax=ax) is ax
    x, curve = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (DATA.x.min(), DATA.x.max())
    expected = POISSON.predict_ci({"x": x, "z": DATA.z.mean()}, level=0.8)
    assert_allclose(curve, expected["fit"])
    band = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    assert_allclose(band.agg(["min", "max"]), expected[["lower", "upper"]])
    assert_allclose(dots(ax), DATA[["x", "y"]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")


def test_factors_give_the_means_of_their_cells():
    ax = gf.glm("y ~ a * b", DATA, family="poisson").plot_effect("a", by="b")
    expected = DATA.pivot_table("y", "b", "a")
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert labels(ax.get_xticklabels()) == list(expected.columns)
    assert labels(ax.get_legend().get_texts()) == list(expected.index)
    assert len(dots(ax)) == len(DATA)


@pytest.mark.parametrize("as_argument", [False, True])
def test_an_offset_gives_rates(as_argument):
    formula, offset = ("y ~ a", np.log(DATA.w)) if as_argument else ("y ~ a + offset(log(w))", None)
    ax = gf.glm(formula, DATA, family="poisson", offset=offset).plot_effect("a")
    totals = DATA.groupby("a")[["y", "w"]].sum()
    assert_allclose(ax.lines[0].get_ydata(), totals.y / totals.w)
    assert_allclose(dots(ax)[:, 1], DATA.y / DATA.w)
    assert ax.get_ylabel() == ("y / exp(offset)" if as_argument else "y / w")


def test_trials_give_proportions_and_a_log_gives_a_log_axis():
    data = DATA.assign(dose=np.exp(3 * DATA.x))
    fit = gf.glm("cbind(y, copies) ~ log(dose)", data, family="binomial")
    ax = fit.plot_effect("log(dose)")
    assert_allclose(dots(ax), np.c_[data.dose, data.y / (data.y + data.copies)])
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "Proportion of y")


def test_each_class_has_its_curve_and_its_observed_share():
    ax = gf.glm("a ~ b", DATA, family=gf.Multinomial("q")).plot_effect("b")
    shares = pd.crosstab(DATA.a, DATA.b, normalize="columns")
    assert_allclose([line.get_ydata() for line in ax.lines], shares, rtol=1e-7)
    assert_allclose(dots(ax)[:, 1], shares.to_numpy().ravel(), rtol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays(form):
    ax = gf.glm(form(DATA[["x", "z"]].to_numpy()), DATA.y).plot_effect("x1")
    assert_allclose(dots(ax), DATA[["z", "y"]])


def test_a_model_without_rows_draws_the_curve_alone():
    ax = pickle.loads(pickle.dumps(POISSON)).plot_effect("x")
    assert_allclose(ax.lines[0].get_xydata(), POISSON.plot_effect("x").lines[0].get_xydata())
    assert not len(dots(ax))


def test_coefficients():
    ax = POISSON.plot_coefficients(exponentiate=True, level=0.9)
    table = POISSON.tidy(exponentiate=True, level=0.9).drop("Intercept")
    assert labels(ax.get_yticklabels()) == list(table.index)
    assert_allclose(ax.lines[1].get_xdata(), table["estimate"])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]])
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Rate ratio (90% interval)")


def test_coefficients_without_an_estimate_are_explained():
    data = DATA.assign(y=DATA.y * (DATA.a != "q"))
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        fit = gf.glm("y ~ a + x + I(2 * x)", data, family="poisson")
    ax = fit.plot_coefficients(exponentiate=True)
    assert labels(ax.texts) == ["← separated", "aliased"]
    for drawn in [
        ax,
        fit.plot_effect("a"),
        fit.plot_effect("x", "a"),
        fit.plot_diagnostics()[0, 0],
    ]:
        render(drawn)


@pytest.mark.filterwarnings("ignore::glmfast.GlmfastWarning")
@pytest.mark.parametrize(
    ("formula", "family", "n_rows"),
    [
        ("I(x > 0) ~ x", "binomial", 300),
        ("I(y * (x > 0)) ~ x", gf.QuasiPoisson("identity"), 300),
        ("y ~ poly(x, 2)", "gaussian", 3),
        ("I(0 * y + 3) ~ x", "gaussian", 40),
    ],
    ids=["separated", "boundary", "saturated", "constant"],
)
def test_degenerate_fits_draw(formula, family, n_rows):
    fit = gf.glm(formula, DATA[:n_rows], family=family)
    effect = fit.plot_effect("x")
    x, curve = effect.lines[0].get_data()
    assert_allclose(curve, fit.predict({"x": x}), atol=1e-12)
    for drawn in [effect, fit.plot_coefficients(exponentiate=True), fit.plot_diagnostics()[0, 0]]:
        render(drawn)


def test_equal_leverages_give_way_to_the_rows():
    ax = gf.glm("y ~ factor(g)", DATA.assign(g=DATA.index % 3)).plot_diagnostics()[1, 1]
    assert (ax.get_xlabel(), list(dots(ax)[:, 0])) == ("Row", list(range(300)))


def test_diagnostics():
    axes = pyplot.subplots(1, 4)[1]
    assert POISSON.plot_diagnostics(axes=axes, rng=5) is axes
    residuals = POISSON.residuals("quantile", rng=5)
    assert_allclose(dots(axes[0]), np.c_[POISSON.fitted, residuals])
    normal = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    assert_allclose(dots(axes[1]), np.c_[normal, np.sort(residuals)])
    assert_allclose(dots(axes[3]), np.c_[POISSON.leverage, POISSON.cooks_distance])
    assert labels(axes[3].texts) == list(map(str, POISSON.cooks_distance.nlargest(3).index))


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "gaussian"),
        ("y", "quasipoisson"),
        ("w", "gamma"),
        ("w", gf.Quasi("log", variance=np.square)),
        ("y", gf.Poisson(gf.CustomLink("own log", np.log, np.exp, np.exp))),
        ("I(y > 5)", "binomial"),
        ("share", "beta"),
        ("zeros", "negative_binomial"),
        ("zeros", gf.Tweedie(power=1.5)),
        ("zeros", gf.ZeroInflated()),
        ("zeros", gf.Hurdle()),
    ],
    ids=str,
)
def test_every_kind_of_model_draws(response, family):
    fit = gf.glm(f"{response} ~ x + a", DATA, family=family, freq_weights="copies")
    ax = fit.plot_effect("x", by="a")
    x, curve = ax.lines[1].get_data()
    assert_allclose(curve, fit.predict({"x": x, "a": "q"}))
    assert len(fit.plot_coefficients().lines[1].get_xdata()) >= 3
    assert [len(dots(panel)) for panel in fit.plot_diagnostics().flat] == [len(DATA)] * 4


def test_at_holds_predictors_and_chooses_levels():
    fit = gf.glm("y ~ x + z + a", DATA, family="poisson")
    ax = fit.plot_effect("x", by="a", at={"z": 2, "a": ["r", "q"]})
    assert labels(ax.get_legend().get_texts()) == ["r", "q"]
    x, curve = ax.lines[1].get_data()
    assert_allclose(curve, fit.predict({"x": x, "z": 2, "a": "q"}))
    assert sorted(dots(ax)[:, 1]) == sorted(DATA.y[DATA.a.isin(["r", "q"])])
    assert labels(fit.plot_effect("a", at={"a": ["r", "q"]}).get_xticklabels()) == ["r", "q"]


def test_a_grid_that_is_too_large_can_be_held_as_its_error_says():
    rng = np.random.default_rng(0)
    data = DATA.assign(**{f"f{k}": rng.choice(list("uvwx"), len(DATA)) for k in range(7)})
    fit = gf.glm("share ~ x + f0 + f1 + f2 + f3 + f4 + f5 + f6", data, family="beta")
    with pytest.raises(gf.DataError, match="at="):
        fit.plot_effect("x")
    held = {f"f{k}": "v" for k in range(7)}
    x, curve = fit.plot_effect("x", at=held).lines[0].get_data()
    assert_allclose(curve, fit.predict({"x": x, **held}))


def test_a_band_without_an_upper_end_leaves_through_the_top():
    data = {"x": [1, 2, 3, 4, 5], "y": [1, 4, 2, 9, 5]}
    fit = gf.glm("y ~ x", data, family="gamma")
    assert fit.predict_ci({"x": 5})["upper"].item() == np.inf
    ax = fit.plot_effect("x")
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert 9 < ax.get_ylim()[1] < min(30, y[x == 5].max())


def test_many_rows_make_few_marks_and_keep_their_outliers():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 200_000))
    y[777] = 7
    fit = gf.glm("y ~ x + g", {"x": x, "y": y, "g": pd.Categorical(rng.integers(100, size=len(x)))})
    ax = fit.plot_effect("x")
    assert len(dots(ax)) == 25
    axes = fit.plot_diagnostics()
    assert all(100 < len(dots(panel)) < 15_000 for panel in axes.flat)
    assert [dots(panel)[:, 1].max() for panel in axes[0]] == pytest.approx([7, 7], abs=0.2)
    assert "60 most significant of 100" in fit.plot_coefficients().get_title("right")


def test_means_of_many_rows_are_adjusted_for_the_other_predictors():
    x, noise = np.random.default_rng(0).uniform(size=(2, 5000))
    z = x + noise
    ax = gf.glm("y ~ x + z", {"x": x, "z": z, "y": x - 5 * z}).plot_effect("x")
    assert_allclose(dots(ax)[:, 1], dots(ax)[:, 0] - 5 * z.mean())


def test_names_are_never_mathematics():
    bad = r"$\nosuch{$"
    data = {f"y{bad}": DATA.y, f"a{bad}": bad + DATA.a, f"b{bad}": "_" + DATA.b + bad}
    data = pd.DataFrame(data).set_axis([f"{bad}{k}" for k in DATA.index])
    fit = gf.glm(f"`y{bad}` ~ .", data, family="poisson")
    ax = fit.plot_effect(f"a{bad}", by=f"b{bad}")
    assert labels(ax.get_legend().get_texts()) == [f"_{level}{bad}" for level in "klmn"]
    for drawn in [ax, fit.plot_coefficients(), fit.plot_diagnostics()[0, 0]]:
        render(drawn)  # mathtext would raise


def test_refusals_leave_no_figure_open():
    many = gf.glm("y ~ x + factor(g)", DATA.assign(g=DATA.index % 9))
    for call, message in [
        (lambda: POISSON.plot_effect("nothing"), "not a predictor"),
        (lambda: POISSON.plot_effect("x", by="x"), "each once"),
        (lambda: POISSON.plot_effect("x", level=95), "level"),
        (lambda: POISSON.plot_effect("x", at={"x": [0, 1]}), "set_xlim"),
        (lambda: POISSON.plot_diagnostics(axes=[None]), "four"),
        (lambda: gf.glm("a ~ x", DATA, family="multinomial").plot_diagnostics(), "multinomial"),
        (lambda: pickle.loads(pickle.dumps(POISSON)).plot_diagnostics(), "with_data"),
        (lambda: many.plot_effect("x", by="g"), "at most 8"),
    ]:
        with pytest.raises(gf.DataError, match=message):
            call()
    assert not pyplot.get_fignums()


def test_matplotlib_is_an_extra():
    assert (
        output_of("-c", "import glmfast.plots.curves, sys; print('matplotlib' in sys.modules)")
        == "False\n"
    )
    without = """import sys, glmfast as gf
sys.modules["matplotlib"] = None
try:
    gf.glm([0, 1, 2], [1, 2, 4]).plot_coefficients()
except gf.GlmfastError as error:
    print(error)"""
    assert "glmfast[plot]" in output_of("-c", without)
