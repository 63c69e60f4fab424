"""What text means: the event, blanks, levels that print alike, and numbers in disguise."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask_frames import partitioned
from numpy.testing import assert_allclose

import glmfast as gf
from glmfast.sklearn import GLMClassifier


def odds(formula, y):
    return np.exp(gf.glm(formula, {"y": y}, family="binomial").params.iloc[0])


@pytest.mark.parametrize(
    "y",
    [
        ["Y", "Y", "Y", "n"],
        ["TRUE", "TRUE", "TRUE", "false"],
        [" yes", " yes", " yes", "no"],
        ["Yes", "yes\u00a0", "YES", "No"],
        ["Y", "yes", "True", "no", "", None],
        ["1", "1", "1", "0", " "],
        pd.Categorical(["yes", "yes", "yes", "no"], ["yes", "no"]),
        pd.Categorical(["yes", "yes", "yes", "no"], ["yes", "maybe", "no"]),
        pa.array([True, True, True, False]).dictionary_encode(),
        pa.array([1, 1, 1, 0]).dictionary_encode(),
    ],
)
def test_yes_is_the_event(y):
    assert odds("y ~ 1", y) == odds("factor(y) ~ 1", y) == pytest.approx(3)
    assert_allclose(gf.glm(np.empty((len(y), 0)), y, family="binomial").params, np.log(3))


@pytest.mark.parametrize("response", ["relevel(y, 'yes')", "factor(y, levels=c('yes', 'no'))"])
def test_a_formula_may_choose_the_other_event(response):
    assert odds(f"{response} ~ 1", ["yes", "yes", "yes", "no"]) == pytest.approx(1 / 3)


def test_a_third_answer_is_refused():
    with pytest.raises(gf.DataError, match="needs two levels"):
        odds("y ~ 1", ["yes", "no", "maybe"])


def test_partitions_with_their_own_spellings():
    data = pd.DataFrame({"y": ["Yes", "no", "Yes", "", "", "YES", "N", "y"]})
    fit = gf.glm("y ~ 1", partitioned(data, (3 / 8, 5 / 8)), family="binomial")
    assert_allclose(fit.params, np.log(2))
    assert fit.n_dropped == 2


@pytest.mark.parametrize("formula", [None, "x"])
@pytest.mark.parametrize("classes", [["Yes", "no"], ["", "a"]])
def test_a_classifier_keeps_its_classes(classes, formula):
    X, y = pd.DataFrame({"x": [0] * 3 + [1] * 4}), np.take(classes, [0, 0, 1, 0, 1, 1, 1])
    model = GLMClassifier(formula=formula).fit(X, y)
    assert model.classes_.tolist() == classes
    assert_allclose(model.predict_proba(X[-1:]), [[0.25, 0.75]])


def fit_factor(levels, formula="y ~ a", **options):
    cells = list(levels) * 2
    return gf.glm(formula, {"y": np.sqrt(np.arange(len(cells))), "a": cells}, **options)


@pytest.mark.parametrize(
    "twin",
    [
        "côte\u00a0d'or-sud",
        "côte  d'or-sud",
        "côte\nd'or-sud",
        "côte d\u2019or-sud",
        "côte d'or\u2011sud",
        "\ufeffcôte d'or-sud",
        "côte d'or-s\u200bu\u00add",
        "\u0441ôte d'or-sud",
        unicodedata.normalize("NFD", "CÔTE D'OR-SUD"),
    ],
    ids=ascii,
)
def test_levels_that_print_alike(twin):
    levels = ["côte d'or-sud", twin, "nord"]
    for formula, options in [
        ("y ~ a", {}),
        ("y ~ 1", {"cluster": "a"}),
        ("a ~ 1", {"family": "multinomial"}),
    ]:
        with pytest.warns(gf.LevelWarning, match="print alike"):
            fit_factor(levels, formula, **options)


def test_a_warning_shows_the_difference():
    with pytest.warns(gf.LevelWarning, match=r"'cafe\\u0301' and 'caf\\xe9'"):
        fit_factor(["café", "cafe\u0301"])


MANY = range(1, 31)


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["cote", "côte", "côté"],
        ["1 23", "12 3"],
        ["none", "1", "2", ">2"],
        ["<1", "1", "2", "3", "4 or more"],
        ["-2", "-1", "+1", "+2"],
        ["0-0-60", "10-20-10", "20-20-20"],
        ["1.2.3", "1.10.2", "2.0.0"],
        ["50-", "60-", "70-"],
        [f"{k}.SP" for k in range(12)],
        [f"{k}{'ABC'[k % 3]}" for k in MANY],
        ["0.5 mg", "1 mg", "2.5 mg"],
        [f"{k}th" for k in MANY],
        [f"site {k}" for k in MANY],
        [f"{k}{seat}" for k in MANY for seat in "AB"],
        [f"{1990 + k} {season}" for k in MANY for season in ("spring", "fall")],
        [f"{1990 + k}Q1" for k in MANY],
        [f"{5 * k}-{5 * k + 4} years" for k in MANY],
        [f"{k} {chr(97 + k % 26)}ville" for k in MANY],
        [f"E{k}.9" for k in MANY],
        [f"{1990 + k}/{(91 + k) % 100:02}" for k in MANY],
        ["<5", "<10", "<20", ">20"],
    ],
    ids=lambda levels: levels[-1],
)
def test_labels_are_a_factor_without_a_warning(levels):
    assert len(fit_factor(levels).params) == len(levels)


@pytest.mark.parametrize(
    "form",
    [
        *("{:.0f}g", "{:.1f} °C", "{:.2f} µg/m3", "{:.0f} m²", "{:.1f} km/h", "{:.0f} mm Hg"),
        *("{:.0f} years old", "{:.1e} mol", "-{:.1f}\u00a0dB", "{:.1f}K", "{:,.0f},000 kr."),
        *("USD {:.0f}", "R$ {:.2f}", "₹{:.0f}", "~{:.0f}", "{:.0f} ft 3 in", "{:.0f}'11\""),
        *("<{:.1f}", "{:.1f} ± 0.2", "pH {:.2f}", '"{:.1f}"', "{:.0f} days 04:00:00"),
        *("{:.1f} x10^9/L", "{:.1f} g/100g", "{:.0f} mL/min/1.73m2"),
    ],
)
def test_measurements_are_refused(form):
    cells = [form.format(1.7 * k) for k in MANY]
    for levels in cells, [*cells, *["not taken"] * 100]:
        with pytest.raises(gf.DataError, match=r"'a' is text, but .* numbers.*factor\(a\)"):
            fit_factor(levels)
    assert len(fit_factor(cells, "y ~ factor(a)").params) == len(cells)


@pytest.mark.parametrize(
    "levels",
    [
        [f"{k}.5 kg" for k in range(10)],
        [f"{k} {'kg' if k % 2 else 'lb'}" for k in MANY],
        [f"{k} cm" if k % 3 else str(k) for k in range(45)],
        ["1", "2", "3", "n/a"],
    ],
    ids=lambda levels: levels[-1],
)
def test_other_numbers_in_disguise(levels):
    with pytest.raises(gf.DataError, match="'a' is text, but"):
        fit_factor(levels)


def test_one_slip_among_counts_is_no_level():
    counts = {"y": np.arange(31.0), "k": [*"012" * 10, "about 2"]}
    with pytest.raises(gf.DataError, match="row 30 is 'about 2'"):
        gf.glm("y ~ k", counts)
    assert len(gf.glm("y ~ k", counts | {"k": [*"012" * 10, "3+"]}).params) == 4


def test_a_cell_of_spaces_does_not_turn_counts_into_a_factor():
    data = pd.read_csv(io.StringIO("y,children\n1,0\n3,1\n4, \n6,2\n8,2\n"))
    with pytest.raises(gf.DataError, match="hold only spaces"):
        gf.glm("y ~ children", data)


def test_an_iterator_is_no_label():
    with pytest.raises(gf.DataError, match=r"'a' is an iterator.*list\(\)"):
        gf.glm("y ~ 0 + a", {"y": [1, 2, 4], "a": map(str.upper, "pqp")})


def test_a_blank_is_missing_inside_an_expression():
    fit = fit_factor(["p", "q", " "], "y ~ I(a == 'p')")
    assert fit.n_dropped == 2
    assert np.isnan(fit.predict({"a": ""}))
