"""Every token of a formula counts, or is refused with a way out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_reference import dataset
from saved_models import SAVED

import glmfast as gf

DATA = pd.DataFrame(
    {
        "y": [1, 3, 4, 6, 9, 12, 2, 5, 7, 8, 14, 15],
        "x": [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5] * 2,
        "z": np.arange(12.0) ** 2 % 7,
        "k": [5, 5, 10, 10, 20, 20] * 2,
        "a": list("ppqqrr") * 2,
        "my var": np.arange(12.0),
    }
)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(0 < x <= 2)", "join two comparisons with &"),
        ("offset(ifelse(0 < x + 1 < 2, 1, 0))", "join two comparisons"),
        ("I(x == z == k)", "join two comparisons"),
        ("I(k == 5 | 10)", "10 is not compared"),
        ("I(x > -1 and -2)", "-2 is not compared"),
        ("I(5 | k == 10)", "5 is not compared"),
        ("I(k == 1000000000000000001)", r'factor\(id\) == "1000000000000000001"'),
        ("I(x > 0 & k %in% c(5, 9007199254740993))", "too long to compare"),
        ("a + x/k", r"ratio as I\(x/z\)"),
        ("(x + z)/log(k)", "nest one number"),
        ("offset(z) + x + offset(z)", "would count once"),
        ("c(x, z)", r"cbind\(\)"),
        ("ns(x, df=dof)", "no column 'dof'.*f-string"),
        ("z + x > 0", "would be one term"),
        ("x > 0 + z", "would be one term"),
        ("!is.na(x) + z", "would be one term"),
        ("z + !is.na(x) + k", r"whole of !is.na\(x\) \+ k would"),
        ("I(a == '')", r"write is.na\(a\)"),
        ("ifelse(a != ' ', a, 'none')", r"write is.na\(a\)"),
        ("I(a %in% c('p', NA))", r"write is.na\(a\)"),
        ("I(k.isin([5, np.nan]))", r"write is.na\(k\)"),
        ("ns(x, knots=[-1] + [0, 1])", "lengthen it as in Python"),
        ("ns(x, knots=2 * (0.5,))", "lengthen it as in Python"),
        ("x.fillna(0)", r"ifelse\(is.na"),
        ("x^2", r"I\(x\^2\)"),
        ("z + log(k)**3", r"I\(x\^2\)"),
        ("(x - 1)^2", r"I\(x\^2\)"),
        ("a * x^2", r"I\(x\^2\)"),
        (". + x^2", r"I\(x\^2\)"),
        ("x + x:x", "changes nothing"),
        ("a * x * x", "changes nothing"),
        ("x - z", r"removes nothing.*I\(x - z\)"),
        ("x - mean(x)", "removes nothing"),
        ("-x", "removes nothing"),
        ("a + x + -x", "removes nothing"),
        (". - log(x)", "removes nothing"),
        ("a + x - a:x", "removes nothing"),
        ("x - offset(z)", r"\+ offset\(-x\)"),
        ("x + offset(z) - offset(z)", "does not subtract an offset"),
        ("x * offset(z)", r"added with \+"),
        ("offset(log=z)", "takes no name"),
        ("x + x:y", "response y is also in an interaction"),
        ("x + Q('y')", "also a term"),
        ("x + 2", "cannot be a term"),
        ("~x", "expected a name"),
        ("I(x - max(x, 0))", "write pmax"),
        ("I(x - min(x, z))", "write pmin"),
        ("I(x - mean(x, 1))", "one whole column"),
        ("I(x - mean(x, na.rm=FALSE))", "cannot be FALSE"),
        ("ns(x, df=5, knots=0)", "knots give df=2"),
        ("bs(x, 5, Boundary.knots=c(-3, 3), lower_bound=-4)", "only bounds"),
        ("poly(x, 2, TRUE, 1)", "too many arguments"),
        ("poly(x, 2, degree=3)", "raw must be TRUE or FALSE"),
        ("poly(x, degree=2, degree=3)", "degree is repeated"),
        ("ifelse(a = 'p', 1, 0)", "to compare, write =="),
        ("I(a == T)", 'needs quotes: "T"'),
        ("I(x * c(1, 2))", "list of numbers"),
        ("ns(x, knots=c(0, 1) + c(0, 0, 0))", "list of numbers"),
        ("cut(x, seq(3, -3, by=1))", "never lead"),
        ("cut(x, seq(-3, 3, 1, 7))", "only three"),
        ("cut(x, seq(-3, 3, 1e-9))", "10,000 values"),
        ("cut(x, rep(rep(1, 9999), 9999))", "10,000 values"),
        ("cr(x)", "give df or knots"),
        ("C(a, contr.treatment(2))", "2 stands for the number of levels"),
        ("C(a, contr.sum(c('q', 'p', 'r')))", "choose their order"),
        ("C(k, contr.poly(c(1, 2, 9)))", "scores="),
        ("C(a, Helmert('p'))", "only treatment and sum"),
        ("C(a, contr.SAS, ref='p')", "only treatment and sum"),
        ("C(a, Treatment('q'), ref='p')", "two reference levels"),
        ("C(a, Treatment(3))", "from -3 to 2"),
        ("C(a, treatment, 2)", "write ref=2, base=2 or how.many=2"),
        ("C(a, poly, 3)", "from 1 to 2"),
        ("C(a, Poly([1, 2]))", "2 scores, but the factor has 3 levels"),
        ("C(a, Poly([1, 2, 2]))", "distinct"),
        ("C(a, sum, scores=1:3)", "only polynomial"),
        ("C(a, contr.sum(3, contrasts=FALSE))", "contrasts is unknown"),
        ("C(a, c(1, 1, 1))", "independent"),
        ("factor(a, ordered=TRUE, ref='q')", "no reference level"),
        ("factor(a, labels=c('x', 'y'))", "must be 3 names"),
        ("d$x", "alone, as x,"),
        ("log(d$`my var`)", "alone, as `my var`,"),
        ("d['x']", "alone, as x,"),
        ('d[["my var"]]', "alone, as `my var`,"),
        ("d[, 'x']", "alone, as x,"),
        ("df.x", "alone, as x,"),
        ("I(df.x - df.x.mean())", "alone, as x,"),
        (". - df.x", "alone, as x,"),
        ("x[1:5]", "cannot index"),
        ("{x + 1}", r"inside I\(\)"),
        ("x, z", r"join terms with \+"),
        ("I(x %o% z)", "between % signs"),
        ("x + (1 || a)", "random effect"),
        ("s(x)", r"ns\(x, df=4\)"),
        ("lag(x)", "other rows"),
        ("Factor(k)", "did you mean factor"),
    ],
)
def test_refusals(terms, message):
    with pytest.raises(gf.FormulaError, match=message):
        gf.glm(f"y ~ {terms}", DATA)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("C(a, Sum('z'))", "'z' is not a level"),
        ("C(a, contr.treatment('z'))", "'z' is not a level"),
        ("C(k, Treatment(7))", "'7' is not a level"),
        ("as.numeric(a)", r"no number.*as.numeric\(factor\(x\)\)"),
        ("ifelse(x > 0, a, 0)", "'a' is text"),
        ("C(a, cbind(c(1, 0, -1))) + ifelse(a == 'p', NA, x)", "2 levels in the rows used"),
    ],
)
def test_refusals_that_depend_on_the_data(terms, message):
    with pytest.raises(gf.DataError, match=message):
        gf.glm(f"y ~ {terms}", DATA)


@pytest.mark.parametrize(
    ("formula", "n_columns"),
    [
        ("y ~ I((0 < x) == (z < 3))", 2),
        ("y ~ x > 0 & z < 3", 2),
        ("y ~ z + !x > 0", 3),
        ("y ~ z * !a == 'p'", 4),
        ("y ~ ns(x, knots=np.array([0, 1]) + 0.5)", 4),
        ("y ~ x^1 + (x + z)^2", 4),
        ("log(y) ~ . - y - Q('my var') - k", 5),
        ("y ~ a * x - (a + z)", 4),
        ("I(y - z) ~ z", 2),
        ("y ~ x/a + a/z", 9),
        ("y ~ a/(1 + x) - 1", 6),
    ],
)
def test_near_misses_are_accepted(formula, n_columns):
    assert len(gf.glm(formula, DATA).params) == n_columns


def test_the_square_of_a_dot_with_one_column():
    assert list(gf.glm("y ~ .^2", DATA[["y", "x"]]).params.index) == ["Intercept", "x"]


def test_columns_named_like_words_of_the_language():
    data = {"y": DATA.y, "not": DATA.x, "in": DATA.z, "NA": DATA.k, "T": DATA["my var"]}
    fit = gf.glm("y ~ not + in + log(NA) + I(in == T)", data)
    expected = gf.glm("y ~ x + z + log(k) + I(z == `my var`)", DATA)
    assert_allclose(fit.params, expected.params)
    row = {name: float(column[3]) for name, column in data.items()}
    assert fit.predict(row) == pytest.approx(expected.fitted[3])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(a %in% c('p', 'Q'))", "no level 'Q'; did you mean 'q'"),
        ("I(a == 'p' | a == 'q ')", "no level 'q '; did you mean 'q'"),
        ("factor(a, levels=c('p', 'q', 's'))", "no 's', and its rows of 'r' become missing"),
    ],
)
def test_a_misspelt_level_is_pointed_out(terms, message):
    with pytest.warns(gf.LevelWarning, match=message):
        gf.glm(f"y ~ {terms}", DATA)


@pytest.mark.parametrize(
    "term", ["I(a %in% c('p', 'P', 's'))", "C(a, levels=['p', 'q', 'r', 's'])"]
)
def test_a_level_that_is_merely_absent_is_no_alarm(term):
    assert gf.glm(f"y ~ {term}", DATA).nobs == 12


@pytest.mark.parametrize("response", ["s + f", "(s + f)", "s + I(1 - s)", "s + n - s"])
@pytest.mark.parametrize("family", ["binomial", "quasibinomial"])
def test_successes_plus_failures(response, family):
    data = {"s": [1, 0, 1], "f": [0, 1, 0], "n": [1, 1, 1]}
    with pytest.raises(gf.FormulaError, match=r"cbind\(successes, failures\)"):
        gf.glm(f"{response} ~ 1", data, family=family)


def test_the_names_in_cbind_do_not_reorder():
    with pytest.raises(gf.FormulaError, match="put successes first"):
        gf.glm("cbind(failures=k, successes=y) ~ x", DATA, family="binomial")


@pytest.mark.parametrize("response", ["I(s + f)", "(s + f)/n", "(s + f > 0) + 0", "1 - g"])
def test_a_sum_that_is_meant(response):
    data = {"s": [1, 0, 0], "f": [0, 1, 0], "n": [1, 1, 1], "g": [0, 0, 1]}
    assert_allclose(gf.glm(f"{response} ~ 1", data, family="binomial").params, np.log(2))
    assert_allclose(gf.glm("s + f ~ 1", data, family="poisson").params, np.log(2 / 3))


# What each file's formula meant to the release that wrote it
RELEASED = {
    "formula-operators": (
        "bwt ~ I((0 < ftv) < 1) + lwt + age + I(race == 1) + I(bwt):ptl",
        "gaussian",
    ),
    "formula-contrasts": (
        "bwt ~ C(race, sum) + C(pmin(ftv, 2), poly) + C(ui, ref=1) + factor(pmin(ptl, 2))"
        " + C(smoke, ref=1)",
        "gaussian",
    ),
    "formula-arguments": ("bwt ~ ns(lwt, knots=120) + I(age - max(age)) + smoke", "gaussian"),
    "formula-summed-response": ("I(ht + ui) ~ I(age + lwt > 140)", "binomial"),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_saved_model_keeps_its_reading(name, tmp_path):
    births, (formula, family) = dataset("birthwt"), RELEASED[name]
    expected = gf.glm(formula, births, family=family)
    first = gf.load(SAVED / "version-1" / f"{name}.json")
    first.save(tmp_path / "again.json")
    for loaded in first, gf.load(tmp_path / "again.json"):
        assert_allclose(loaded.params, expected.params, rtol=1e-8)
        assert_allclose(loaded.predict(births), expected.fitted, rtol=1e-8)
        assert loaded.predict(births.iloc[7].to_dict()) == pytest.approx(expected.fitted.iloc[7])
        assert_allclose(loaded.with_data(births).residuals(), expected.residuals(), atol=1e-6)
    with pytest.raises(gf.FormulaError):
        gf.glm(first.formula, births, family=family)
