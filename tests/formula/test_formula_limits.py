"""Huge formulas are refused by name, and large ones within the limits work."""

import numpy as np
import pandas as pd
import pytest

import glmfast as gf
from glmfast.data import as_table
from glmfast.errors import FormulaError
from glmfast.formula import build, formula_of_columns, parse

ROWS = np.arange(30_000)
TABLE = as_table({"id": ROWS, "x": ROWS / 7, "g": ROWS % 3, "h": ROWS % 200, "site": ROWS % 12_000})


def names(count, operator="+"):
    return operator.join(f"x{k}" for k in range(count))


TOO_LARGE = {
    "200,000": "y ~ x" + " " * 200_000,
    "nested": "y ~ " + "(" * 5000,
    "nested more": "y ~ " + "-" * 5000 + "x",
    "nested more than": "y ~ " + "x^" * 5000 + "2",
    "10,000 terms": f"y ~ ({names(26)})^20",
    "more than 10,000 terms": f"y ~ {names(40, '*')}",
    "30 variables": f"y ~ {names(31, ':')}",
    "steps": f"y ~ ({names(12, '*')}):({names(12, '*')})",
    "from 1 to 30": "~ poly(x, 1e9)",
    "from 1 to 500": "~ ns(x, 1e9)",
    "500 columns": "~ bs(x, knots=1:1000)",
    "10,000 values": "~ cut(x, 1:1e12)",
    r"factor\(id\) has 30,000 levels, factor\(g\) has 3": "~ factor(id) * factor(g)",
    "250,000 columns": "~ ns(x, 500):ns(id, 500)",
    r"12,000 columns besides.*factor\(site\) has 12,000": "~ factor(id) + factor(site)",
    "9,000 columns besides.*limit is 8,333": "~ factor(id) + factor(id %% 9000)",
    "the limit is 1,000": "~ C(id, helmert)",
    "the limit is 31": "~ C(h, poly)",
    "1,000 with diff": "~ C(id, Diff)",
    "1,000 with sum": "~ C(id, sum, 1)",
    "30 variables and 500 columns": "~ poly(x, id, h, degree=13)",
    "996,004 columns": "~ C(id %% 999, sum, 1) * C(site %% 999, sum, 1)",
    "1 to 500 columns": f"~ cbind({'x,' * 90_000})",
    "the limits are 30 variables": f"~ poly(cbind({'x,' * 90_000}), degree=1)",
    "more than 30 columns": f"~ interaction({'id,' * 60_000})",
    "200,000,000 characters": f"~ paste(id, g, sep='{'-' * 100_000}')",
    "1,000 lists": f"~ C(g, cbind({'1:9999,' * 20_000}))",
    "entries": "~ factor(g) + C(id %% 999, helmert) * C(id %% 7, helmert)",
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_refusals(message):
    with pytest.raises(FormulaError, match=message):
        build(parse(TOO_LARGE[message]), TABLE)


@pytest.mark.parametrize(
    ("outer", "inner", "depth"),
    [("rev({})", "1:2", 45), ("levels(cut(x, 2, labels={}))", "1:2", 23)],
)
def test_nested_options_are_read_once(outer, inner, depth):
    for _ in range(depth):
        inner = outer.format(inner)
    assert build(parse(f"~ cut(x, 2, labels={inner})"), TABLE).matrices[0].n_columns == 2


def test_one_large_factor_is_allowed():
    frame = build(parse("~ factor(id) + factor(h) + x"), TABLE)
    assert frame.matrices[0].n_columns == len(frame.specs[0].names) == 30_000 + 199 + 1


@pytest.mark.parametrize(
    "terms",
    [
        "C(id, sum)",
        "C(site, Sum) + x",
        "C(site, sum):x + x",
        "factor(g) + C(h, sum) * C(id %% 61, sum)",
        "C(id %% 9001, sum) + factor(id %% 9000)",
    ],
)
def test_a_huge_factor_needs_treatment_coding(terms):
    with pytest.raises(FormulaError, match="unless its largest factor has treatment coding"):
        gf.glm(f"I(g * x) ~ {terms}", TABLE)


def test_a_huge_factor_beside_other_contrasts():
    fit = gf.glm("x ~ factor(site) + C(id %% 7, sum)", TABLE)
    assert len(fit.params) == 12_000 + 6


def test_thousands_of_terms():
    columns = names(2000).split("+")
    table = as_table(pd.DataFrame(np.ones((2, 2000)), columns=columns))
    for formula in parse(f"~ 0 + {names(2000)}"), formula_of_columns(columns, False):
        assert build(formula, table).specs[0].names == tuple(columns)
    assert build(parse(f"~ 0 + I({names(2000)})"), table).matrices[0].to_sparse()[0, 0] == 2000


def test_the_deepest_nesting_allowed():
    formula = parse("~ 0 + " + "scale(" * 48 + "x" + ")" * 48)
    matrix = build(formula, as_table({"x": [1, 2, 3]})).matrices[0]
    assert matrix.to_sparse().toarray().tolist() == [[-1], [0], [1]]


def test_a_huge_power_of_few_terms():
    assert len(build(parse("~ (x + g)^1e15"), TABLE).specs[0].names) == 4
