"""The summary says what was fitted, shows enough digits, and keeps names as text."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from models import BY_NAME, every_model
from numpy.testing import assert_allclose

import glmfast as gf

POISSON = BY_NAME["poisson-log"]
DATA = POISSON.data()


class Page(HTMLParser):
    def __init__(self, fit):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(fit.summary()._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def after(label, fit):
    """The rest of the line that starts with the label."""
    return re.search(rf"^{re.escape(label)} +(.*)$", str(fit.summary()), re.MULTILINE)[1]


def first_number(text):
    return float(text.split()[0].replace(",", ""))


def assert_shows_coefficients(fit):
    for name, row in fit.tidy().iterrows():
        estimate, error, statistic = map(float, after(name, fit).split()[:3])
        assert_allclose(estimate, row.estimate, rtol=1e-4, atol=1e-3 * row.std_error)
        assert_allclose(error, row.std_error, rtol=1e-3)
        assert_allclose(statistic, row.statistic, rtol=1e-3, atol=1e-3)


@every_model
def test_the_printed_numbers_are_the_fits(model):
    fit = model.fit("y ~ x + a", model.data())
    text = str(fit.summary())
    assert_shows_coefficients(fit)
    assert after("Family:", fit) == f"{model.family.name}, {model.family.link} link"
    assert ("Pr(>|t|)" if model.has_dispersion else "Pr(>|z|)") in text
    for label, value in [
        ("Dispersion:", fit.dispersion),
        ("Null deviance:", fit.null_deviance),
        ("Residual deviance:", fit.deviance),
    ]:
        assert_allclose(first_number(after(label, fit)), value, rtol=1e-6)
    assert after("Residual deviance:", fit).endswith("on 396 df")
    assert ("AIC" in text) != model.family.name.startswith("quasi")
    assert max(map(len, text.splitlines())) <= 88


@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1e4, 1e12])
def test_columns_of_any_size_keep_their_digits(scale):
    assert_shows_coefficients(POISSON.fit("y ~ x + z", DATA.assign(x=scale * DATA.x)))


def test_pvalues_and_stars():
    fit = POISSON.fit("y ~ x + z + a * b", DATA)
    assert after("Intercept", fit).split()[3:] == ["<2e-16", "***"]
    for name, pvalue in fit.pvalues[1:].items():
        shown, *stars = after(name, fit).split()[3:]
        assert_allclose(float(shown), pvalue, rtol=0.05)
        n_stars = sum(pvalue < bound for bound in [0.05, 0.01, 0.001])
        assert "".join(stars) == ("*" * n_stars or "." * (pvalue < 0.1))


def test_the_model_is_described():
    data = DATA.assign(ill=np.where(DATA.y > 4, "yes", "no"), x=DATA.x.mask(DATA.index < 3))
    fit = gf.glm("ill ~ x + a + b", data, family="binomial", offset="o")
    assert after("Formula:", fit) == "ill ~ x + a + b"
    assert after("Event:", fit) == "ill is yes"
    assert after("Offset:", fit) == "o"
    assert after("Reference:", fit) == "a = p, b = k"
    assert after("Observations:", fit) == "397 (3 dropped for missing values)"


def test_a_fit_of_arrays_names_its_response():
    assert after("Response:", POISSON.fit(DATA[["x"]], DATA.y.rename("claims"))) == "claims"


def test_aliased_columns_are_named():
    fit = POISSON.fit("y ~ x + z + I(x + z)", DATA)
    assert after("I(x + z)", fit).split() == ["NaN"] * 4
    assert after("Aliased", fit).endswith("I(x + z).")


def test_separation_is_explained():
    with pytest.warns(gf.GlmfastWarning, match="Separation"):
        fit = POISSON.fit("y ~ a", DATA.assign(y=DATA.y * (DATA.a != "r")))
    assert after("a[T.r]", fit).split()[0] == "-inf"
    assert any("Separation" in text and "a[T.r]" in text for text in Page(fit).texts)


@pytest.mark.parametrize(
    ("formula", "y"), [("y ~ 0", [1, 2, 4]), ("y ~ x", [0, 0, 0]), ("y ~ factor(x)", [1, 2, 4])]
)
def test_degenerate_fits_have_a_summary(formula, y):
    fit = gf.glm(formula, {"x": [1, 2, 3], "y": y})
    assert after("Observations:", fit) == "3"
    assert formula in Page(fit).texts


def test_a_very_long_table_is_cut_short():
    data = POISSON.data(6_000).assign(g=lambda d: pd.Categorical(d.index % 600))
    assert "and 100 more in tidy()" in str(POISSON.fit("y ~ g", data).summary())


def test_html_has_what_the_text_has():
    fit = POISSON.fit("y ~ x + a", DATA)
    words = set(str(fit.summary()).split()) - {"---"}
    shown = set(" ".join(Page(fit).texts).split())
    assert {word.rstrip(":") for word in words} == {word.rstrip(":") for word in shown}


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", '"><img src=x>', "&amp; <!--"])
def test_markup_in_names_stays_text(name):
    levels = DATA.a.map({"p": f"{name}0", "q": f"{name}1", "r": f"{name}2"})
    event = pd.Categorical.from_codes(1 * (DATA.y > 4), ["no", name])
    data = pd.DataFrame({name: levels, f"y{name}": event, f"o{name}": DATA.o, f"b{name}": levels})
    formula = f"`y{name}` ~ `{name}` + `b{name}`"
    page = Page(gf.glm(formula, data, family="binomial", offset=f"o{name}"))
    assert page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "small", "p"}
    assert {formula, f"o{name}"} <= set(page.texts)
    assert any(text.endswith(f"[T.{name}1]") for text in page.texts)
    assert any(text.startswith("Aliased") and f"{name}2" in text for text in page.texts)


def test_control_characters_do_not_reach_the_terminal():
    fit = POISSON.fit("y ~ a", DATA.assign(a=DATA.a + "\x1b[2J\r\n."))
    text = str(fit.summary())
    assert r"a[T.q\x1b[2J\r\n.]" in text
    assert text.replace("\n", "").isprintable()


def test_the_repr_is_one_line():
    fit = POISSON.fit("y ~ x +\n    a", DATA)
    assert "y ~ x + a" in repr(fit)
    assert "400 rows" in repr(fit)
