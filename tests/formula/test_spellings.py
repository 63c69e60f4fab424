"""patsy's and NumPy's spellings mean what they do there, and each works throughout glmfast."""

import dask
import numpy as np
import pandas as pd
import pytest
from dask_frames import assert_same_fit, make_data, partitioned
from numpy.testing import assert_allclose

import glmfast as gf
from glmfast.data import as_table
from glmfast.formula import build, parse

DATA = make_data(240).assign(
    dose=lambda d: 5 * 2 ** (d.site % 3),
    size=lambda d: pd.Categorical.from_codes(d.site % 3 + 1, ["unused", "small", "large", "huge"]),
    declared=lambda d: d.dose.astype("category"),
    spelled=lambda d: (d.site / 4).astype(str),
    half=lambda d: np.arange(len(d)) % 2,
)
DATA["my var"] = DATA.z


def columns(terms, data=DATA):
    return build(parse(f"~ {terms}"), as_table(data)).matrices[0].to_sparse().toarray()[:, 1:]


X, Z, DOSE = DATA.x, DATA.z, DATA.dose
IN_NUMPY = {
    "center(x)": X - X.mean(),
    "standardize(x)": (X - X.mean()) / X.std(ddof=0),
    "standardize(x, center=False, ddof=1)": X / X.std(),
    "standardize(x, rescale=False)": X - X.mean(),
    "np.exp(Q('my var'))": np.exp(Z),
    "I((x - x.mean())/x.std())": (X - X.mean()) / X.std(),
    "I(x/np.std(x) + z/np.var(z) + z/z.var())": X / np.std(X) + Z / np.var(Z) + Z / Z.var(),
    "I(x > np.percentile(x, 30))": X.gt(X.quantile(0.3)),
    "I(2 * site % 7 + site // 3)": 2 * DATA.site % 7 + DATA.site // 3,
    "I(x > 0 and not z > 0 or flag)": (X > 0) & (Z <= 0) | DATA.flag,
    "I(~flag & (x > 0))": ~DATA.flag & (X > 0),
    "I(g in ['a', 'b'] && dose not in (5,))": DATA.g.isin(["a", "b"]) & DOSE.ne(5),
    "I(g.isin(['a', 'c']))": DATA.g.isin(["a", "c"]),
    "I((x > 0).astype(int) + z.astype(int))": (X > 0) + np.trunc(Z),
    "I(x.between(0, 1))": X.between(0, 1),
    "np.clip(x, -1, None)": X.clip(lower=-1),
    "np.logical_or(x > 1, np.logical_not(flag))": (X > 1) | ~DATA.flag,
    "np.digitize(x, np.arange(-1, 1, 0.5))": np.digitize(X, [-1, -0.5, 0, 0.5]),
    "np.digitize(x, np.linspace(-1, 1, num=3))": np.digitize(X, [-1, 0, 1]),
    "np.round(np.cbrt(x), decimals=1)": np.cbrt(X).round(1),
    "as.numeric(spelled)": DATA.site / 4,
    "as.numeric(I(as.character(dose)))": DOSE,
    "declared.astype(float)": DATA.declared.astype(float),
    "I(declared.astype('int64') + x.astype(np.int64))": DOSE + X.astype(int),
    "I(half.astype(bool))": DATA.half,
}


@pytest.mark.parametrize("term", IN_NUMPY)
def test_against_numpy(term):
    assert_allclose(columns(term)[:, 0], IN_NUMPY[term], atol=1e-14)


@pytest.mark.parametrize(
    ("typed", "same"),
    [
        ("C(ordered(dose), how.many=1)", "C(dose, poly, 1)"),
        ("C(ordered(dose), ref=10)", "C(dose, ref=10)"),
        ("droplevels(ordered(dose))", "C(dose, poly)"),
        ("as.factor(ordered(dose))", "C(dose, poly)"),
        ("factor(ordered(dose), ordered=FALSE)", "C(dose)"),
        ("C(g, Treatment(1))", "C(g, ref='b')"),
        ("C(g, Treatment(-1))", "C(g, contr.SAS)"),
        ("C(dose, Treatment(reference=2))", "C(dose, ref=20)"),
        ("C(half + 1, Treatment(1))", "half"),
        ("C(g, contr.treatment('c'))", "C(g, ref='c')"),
        ("C(g, Treatment(), ref='c')", "C(g, treatment, 'c')"),
        ("C(g, Sum(omit=0))", "C(g, sum, levels=['b', 'c', 'd', 'e', 'a'])"),
        ("C(g, contrast=Diff)", "C(g, contr.sdif)"),
        ("C(size, Poly((5, 10, 20)))", "C(dose, contr.poly(3, c(1, 2, 4)))"),
        ("C(dose, [[1, 0], [0, 1], [-1, -1]])", "C(dose, sum)"),
        ("C(dose, np.array([[5], [10], [20]]))", "dose"),
        ("bs(x, 5, include_intercept=True)", "bs(x, 5, intercept=TRUE)"),
        ("bs(x, 5, lower_bound=-1)", "bs(x, 5, Boundary.knots=c(-1, max(x)))"),
        ("bs(x, knots=(0, 1,), df=5)", "bs(x, knots=c(0, 1))"),
        ("np.where(x > 0, 'up', 'down')", "I(x > 0)"),
        ("I(ordered(dose))", "C(dose, poly)"),
        ("relevel(flag, 'TRUE')", "I(not flag)"),
        ("x + Q('x') + z - Q('z')", "x"),
    ],
)
def test_same_columns(typed, same):
    assert_allclose(columns(typed), columns(same), atol=1e-14)


def test_names():
    terms = "Q('my var') + C(dose, Diff) + C(size, Sum('small')) + cbind(x, up=z > 0)"
    assert build(parse(f"~ {terms}"), as_table(DATA)).specs[0].names[1:] == (
        *("Q('my var')", "C(dose, Diff)[D.5]", "C(dose, Diff)[D.10]"),
        *("C(size, Sum('small'))[S.large]", "C(size, Sum('small'))[S.huge]"),
        *("cbind(x, up=z > 0)[x]", "cbind(x, up=z > 0)[up]"),
    )


def test_contrasts_follow_the_levels_that_are_left():
    data = DATA.assign(x=DATA.x.where(DATA.g != "e"))
    rest = DATA[DATA.g != "e"]
    assert_allclose(columns("x + C(g, contr.SAS)", data), columns("x + C(g, ref='d')", rest))
    assert_allclose(
        columns("x + C(g, Poly([1, 2, 4, 8, 9]))", data),
        columns("x + C(g, Poly([1, 2, 4, 8]))", rest),
    )


def test_cr_is_a_natural_spline_whose_coefficients_are_its_heights():
    knots = np.quantile(np.unique(DATA.site), [0, 1 / 3, 2 / 3, 1])
    fit = gf.glm("normal ~ 0 + cr(site, df=4)", DATA)
    natural = gf.glm(f"normal ~ ns(site, knots={knots[1:-1].tolist()})", DATA)
    assert_allclose(fit.predict({"site": knots}), fit.params)
    beyond = {"site": np.linspace(-20, 60, 9)}
    centred = gf.glm("normal ~ cr(site, df=3, constraints='center')", DATA)
    for other in natural, centred:
        assert_allclose(fit.predict(beyond), other.predict(beyond))
    assert_allclose(centred.params.iloc[0], DATA.normal.mean())


def test_cc_repeats_smoothly():
    fit = gf.glm("normal ~ 0 + cc(site, knots=[8, 15, 30], lower_bound=0, upper_bound=40)", DATA)
    assert_allclose(fit.predict({"site": [-40, 48, 15, 110]}), fit.params)
    before, at, after = fit.predict({"site": [40 - 1e-3, 0, 1e-3]})
    assert after - at == pytest.approx(at - before, abs=1e-7)


EVERYWHERE = [
    "interaction(kind == 'p', half) + paste(dose, flag)",
    "ordered(dose) + C(g, Poly([1, 2, 4, 8, 9]), 2)",
    "C(g, Sum('b')) + C(dose, contr.SAS) + C(kind, c(2, -1, -1), 1)",
    "C(g, Diff) + C(size, Treatment(-1))",
    "as.numeric(factor(dose)) + as.integer(factor(g)) + as.numeric(spelled)",
    "declared.astype(float) + x.astype(int) + C(ordered(site), how.many=2)",
    "as.numeric(size) + as.numeric(relevel(g, 'c'))",
    "factor(g, labels=c('v', 'w', 'w', 'x', 'v')) + factor(size, levels=rev(levels(size)))",
    "center(x) + standardize(z) + I(year/np.std(year)) + ns(site, 2, Boundary.knots=range(site))",
    "Q('my var') + I(~flag or x > 0) + I(flag == F)",
    "cbind(x, gappy) * flag",
    "poly(x, z, degree=2) + poly(site, gappy, degree=1, raw=TRUE):flag",
    "ifelse(g %in% c('a', 'b'), g, 'other') + ifelse(x > -1, x, NA)",
    "ifelse(f > 1, '2+', f) + addNA(ifelse(g == 'a', NA, kind))",
    "cr(x, df=3, constraints='center') + cc(site, df=3, constraints='center')",
    "cut(x, seq(-8, 8, by=8)) + bs(z, knots=(0,), lower_bound=-9)",
]


@pytest.mark.parametrize("terms", EVERYWHERE)
def test_through_the_whole_product(terms, tmp_path):
    formula = f"count ~ {terms}"
    fit = gf.glm(formula, DATA, family="poisson")
    fit.save(tmp_path / "fit.json")
    loaded = gf.load(tmp_path / "fit.json")
    assert loaded.params.equals(fit.params)
    assert_allclose(loaded.with_data(DATA).residuals(), fit.residuals())

    # A few rows, with other levels and statistics than the whole, and categories as text
    some = DATA.loc[fit.fitted.index[:7]].astype({"size": str})
    assert_allclose(loaded.predict(some), fit.fitted[:7])
    assert_allclose([loaded.predict(row) for row in some.to_dict("records")], fit.fitted[:7])
    assert loaded.predict(DATA).isna().sum() == fit.n_dropped

    with dask.config.set(scheduler="synchronous"):
        assert_same_fit(gf.glm(formula, partitioned(DATA), family="poisson"), fit)

    twice = pd.concat([DATA.assign(copy=0), DATA.assign(copy=1, count=DATA["count"] * 2)])
    fits = gf.glm_many(formula, twice, family="poisson", by="copy")
    assert_allclose(fits.params.loc[0, fit.params.index], fit.params, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("terms", "same"),
    [
        ("interaction(dose, half)", "factor(dose) * factor(half)"),
        ("paste(half, dose)", "factor(dose) * factor(half)"),
        ("ordered(dose) + cbind(x, z)", "factor(dose) + x + z"),
        ("as.character(dose) + poly(x, z, degree=1)", "factor(dose) + x + z"),
        ("C(dose, Diff) + center(Q('my var'))", "factor(dose) + z"),
        ("ifelse(dose > 10, 'high', dose)", "factor(dose)"),
        ("as.numeric(factor(dose))", "C(dose, poly, 1)"),
    ],
)
def test_marginal_means(terms, same):
    fit, expected = (gf.glm(f"count ~ {text}", DATA, family="poisson") for text in (terms, same))
    assert_allclose(fit.marginal_means("dose"), expected.marginal_means("dose"))


@pytest.mark.parametrize("term", ["as.numeric(factor(dose))", "factor(dose, labels=1:3)"])
def test_an_unseen_level_has_no_position(term):
    with pytest.raises(gf.DataError, match=r"did not see.*7"):
        gf.glm(f"normal ~ {term}", DATA).predict({"dose": 7})


def test_a_missing_branch_in_prediction():
    fit = gf.glm("normal ~ ifelse(flag, g, kind)", DATA)
    row = {"flag": True, "g": "a", "kind": "p"}
    assert fit.predict(row | {"kind": None}) == pytest.approx(fit.predict(row))
    assert np.isnan(fit.predict(row | {"g": None}))
