"""What `build` and `Spec.replay` promise beyond R's numbers: names, blocks, rows and errors."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from glmfast.data import as_table, read_column
from glmfast.design.blocks import Dense, Factors
from glmfast.errors import DataError, FormulaError
from glmfast.formula import build, formula_of_columns, parse

DATA = pd.DataFrame(
    {
        "y": [0.0, 1, 1, 0, 1, 0],
        "x": [0.5, -1, 2, 0, 3.5, 1],
        "k": np.array([100, 2, 3, 100, 2, 3], np.int8),
        "a": pd.Categorical(list("pqrrqp")),
        "b": list("uuuvvv"),
        "flag": [True, False] * 3,
        "my var": [1.0, 2, 3, 4, 5, 7],
    },
    index=range(10, 16),
)


def model(formula, data=DATA, **options):
    return build(parse(formula), as_table(data), **options)


def dense(formula, data=DATA, **options):
    return model(formula, data, **options).matrices[0].to_sparse().toarray()


@pytest.mark.parametrize(
    ("right_side", "names"),
    [
        ("a:x + x", ["x", "a[T.q]:x", "a[T.r]:x"]),
        ("b:flag", ["b[u]:flag[False]", "b[v]:flag[False]", "b[u]:flag[True]", "b[v]:flag[True]"]),
        ("poly(x,2)", ["poly(x, 2)[1]", "poly(x, 2)[2]"]),
        ("I( x ^2) + I(x**3) + I(x>0)", ["I(x^2)", "I(x**3)", "I(x > 0)[T.True]"]),
        ("`my var` + `x` + x + np.exp(x)", ["`my var`", "x", "np.exp(x)"]),
        ("factor(k/1)", ["factor(k/1)[T.3]", "factor(k/1)[T.100]"]),
        ("C(b, Sum) + C(flag, 'helmert')", ["C(b, Sum)[S.u]", "C(flag, 'helmert')[H.True]"]),
        ("C(a, poly)", ["C(a, poly)[.L]", "C(a, poly)[.Q]"]),
        ("cut(x, [-2, 0, 1e4])", ["cut(x, [-2, 0, 1e4])[T.(0,1e+04]]"]),
    ],
)
def test_names(right_side, names):
    assert model(f"y ~ {right_side}").specs[0].names == ("Intercept", *names)


@pytest.mark.parametrize(
    "term",
    [
        "C(k, ref=3)",
        "C(k, base=2)",
        "C(k, Treatment(3))",
        "C(k, Treatment(reference=3))",
        "factor(k, ref='3')",
        "relevel(factor(k), '3')",
    ],
)
def test_ways_to_choose_a_reference(term):
    assert model(f"y ~ {term} + b").specs[0].references == {term: 3, "b": "u"}
    assert_array_equal(dense(f"y ~ {term}")[:, 1:].T, [DATA.k == 2, DATA.k == 100])


def test_terms_and_references():
    spec = model("y ~ 0 + a + a:b + C(flag, sum)").specs[0]
    assert [dataclasses.astuple(term) for term in spec.terms] == [
        ("a", ("a",), ("a",), 0, 3),
        ("C(flag, sum)", ("C(flag, sum)",), (), 3, 4),
        ("a:b", ("a", "b"), ("a",), 4, 7),
    ]
    assert spec.references == {"b": "u"}
    assert not spec.intercept


def test_blocks_share_the_frames_memory():
    plain, crossed = model("y ~ k + a:b:x").matrices[0].blocks
    assert isinstance(plain, Dense)
    assert isinstance(crossed, Factors)
    assert np.shares_memory(plain.values, DATA.k.to_numpy())
    assert np.shares_memory(crossed.values, DATA.x.to_numpy())
    assert np.shares_memory(crossed.codes[0], DATA.a.array.codes)
    assert crossed.coding.cells.dtype == crossed.coding.columns.dtype == np.intp


def test_arithmetic_is_in_float64():
    k = DATA.k.to_numpy(float)
    assert_array_equal(dense("~ 0 + I(k * k) + log(k) + k:I(k)").T, [k * k, np.log(k), k * k])
    single = {"x": np.array([0.1], np.float32)}  # a little above 0.1
    assert_array_equal(dense("~ I(x > 0.1)", single), [[1, 1]])


def test_booleans_and_integers_do_not_share_a_cached_layout():
    assert model("~ factor(v)", {"v": [0, 1]}).specs[0].names[1] == "factor(v)[T.1]"
    assert model("~ factor(v)", {"v": [False, True]}).specs[0].names[1] == "factor(v)[T.True]"


def test_a_column_named_pi_hides_the_constant():
    assert_array_equal(dense("~ 0 + I(pi * x)", {"x": 2, "pi": 3}), [[6]])
    spec = model("~ 0 + I(pi * x)", {"x": 2}).specs[0]
    assert spec.replay(as_table({"x": 1, "pi": 3}))[0].to_sparse()[0, 0] == np.pi


def test_parts_and_extras_share_one_mask():
    data = DATA.assign(z=[np.nan, 1, 2, 3, 4, 5], unread=np.nan)
    extras = {
        "weights": np.array([1, np.nan, 3, 4, 5, 6]),
        "cluster": read_column(["c", "c", None, "d", "d", "e"], "cluster"),
        "y": np.arange(12.0).reshape(6, 2),
    }
    frame = model("y ~ x + offset(k) + unread - unread | 0 + z", data, extras=extras)
    assert (frame.rows.tolist(), frame.n_dropped) == ([3, 4, 5], 3)
    assert [spec.names for spec in frame.specs] == [("Intercept", "x"), ("z",)]
    assert [spec.has_offset for spec in frame.specs] == [True, False]
    assert [matrix.n_rows for matrix in frame.matrices] == [3, 3]
    assert_array_equal(frame.offsets[0], [100, 2, 3])
    assert_array_equal(frame.extras["weights"], [4, 5, 6])
    assert_array_equal(frame.extras["y"], extras["y"][3:])
    with pytest.raises(DataError, match=r"'z' is missing in 1 of 6 rows \(first in row 10\)"):
        model("y ~ z", data, missing="raise")
    with pytest.raises(DataError, match=r"no row is left.*'unread' is missing in 6 of 6"):
        model("y ~ z + unread", data)
    with pytest.raises(DataError, match="no rows"):
        model("y ~ x", DATA.iloc[:0])


def test_infinite_values_are_never_dropped():
    with pytest.raises(DataError, match=r"'x' is infinite in 1 of 2 rows \(first in row 1\)"):
        model("y ~ x", {"y": [1, np.nan], "x": [1, np.inf]})
    with pytest.raises(DataError, match="'offset' is infinite"):
        model("y ~ x", extras={"offset": np.full(6, -np.inf)})


def test_an_undefined_result_in_a_dropped_row_does_not_matter():
    assert model("y ~ offset(log(x))", {"y": [1, np.nan], "x": [1, 0]}).n_dropped == 1


def test_levels_of_a_response():
    rows = DATA.iloc[[0, 2]].astype({"b": pd.CategoricalDtype(["v", "u"])})
    assert model("flag ~ x", rows).response.levels == (False, True)
    assert model("b ~ x", rows).response.levels == ("v", "u")
    assert model("a ~ x", rows).response.levels == ("p", "r")
    assert model("`my var` ~ x").response_name == "my var"


def test_single_levels():
    rows = DATA.iloc[[0, 2]]
    assert model("y ~ 0 + b + flag", rows).specs[0].names == ("b[u]", "flag[T.True]")
    with pytest.raises(DataError, match="b has only the level 'u'"):
        model("y ~ b", rows)
    with pytest.raises(DataError, match=r"reference level 'q' .* is in none of the rows"):
        model("y ~ C(a, ref='q')", rows)


@pytest.mark.parametrize(
    "term", ["poly(x, 3)", "ns(x, 3)", "bs(x, 6)", "scale(x)", "I(x - median(x))", "cut(x, 2)"]
)
def test_frequencies_equal_repeated_rows(term):
    counts = np.array([3, 1, 2, 5, 1, 4])
    repeated = dense(f"y ~ {term}", DATA.iloc[np.repeat(np.arange(6), counts)])
    weighted = dense(f"y ~ {term}", frequencies=counts)
    assert_allclose(np.repeat(weighted, counts, axis=0), repeated, atol=1e-13)


@pytest.mark.parametrize("term", ["poly(k, 3)", "ns(k, 4)", "bs(k, 5)"])
def test_tabulated_integers_equal_floats(term):
    k = np.random.default_rng(0).integers(-128, 128, 3000, dtype=np.int8)
    assert_allclose(dense(f"~ {term}", {"k": k}), dense(f"~ {term}", {"k": k * 1.0}), atol=1e-14)


def test_polynomials_of_timestamps_are_orthonormal():
    columns = dense("~ 0 + poly(t, 8)", {"t": 1.7e9 + np.arange(100.0) ** 1.5})
    assert_allclose(columns.T @ columns, np.eye(8), atol=1e-12)


def test_cut_with_many_breaks():
    frame = model("~ 0 + cut(x, 0:200)", {"x": [0, 1, 1.5, 200, 201, np.nan]})
    assert frame.rows.tolist() == [1, 2, 3]
    assert frame.specs[0].variables[0].levels == ("(0,1]", "(1,2]", "(199,200]")


def test_a_frame_as_a_matrix():
    frame = pd.DataFrame({0: [1.0, 2], "a + b": [3, 4], ("t", 1): [True, False], "g": ["p", "q"]})
    built = build(formula_of_columns(frame.columns, True), as_table(frame))
    assert built.response is None
    assert built.specs[0].names == ("Intercept", "0", "a + b", "('t', 1)", "g[T.q]")
    for matrix in built.matrices[0], built.specs[0].replay(as_table(frame.iloc[:, ::-1]))[0]:
        assert_array_equal(matrix.to_sparse().toarray(), [[1, 1, 3, 1, 0], [1, 2, 4, 0, 1]])


def test_a_spec_is_plain_data_without_rows():
    formula = "y ~ C(a, sum) * ns(x, 2) + poly(x, 2) + scale(k) + offset(log(k))"
    small, large = (model(formula, pd.concat([DATA] * n)).specs[0] for n in (2, 500))
    assert pickle.loads(pickle.dumps(small)) == small
    assert len(pickle.dumps(large)) == len(pickle.dumps(small)) < 3000
    assert json.loads(json.dumps(dataclasses.asdict(small)))["layout"]["intercept"] is True


class TestReplay:
    spec = model("y ~ x + b + factor(k) + flag").specs[0]
    row = (("x", 2), ("b", "v"), ("k", 100.0), ("flag", True))

    def replay(self, **changes):
        return self.spec.replay(as_table(dict(self.row) | changes))

    @pytest.mark.parametrize(
        "changes", [{}, {"b": pd.Categorical(["v"], ["new", "v"])}, {"k": pd.Categorical([100])}]
    )
    def test_levels_match_by_value(self, changes):
        matrix, offset, missing = self.replay(**changes)
        assert_array_equal(matrix.to_sparse().toarray(), [[1, 2, 1, 0, 1, 1]])
        assert offset is None
        assert missing is None

    @pytest.mark.parametrize("name", ["x", "b", "k", "flag"])
    @pytest.mark.parametrize("nothing", [None, np.nan, pd.NA, pd.Categorical([None], ["w"])])
    def test_missing_values_of_any_type(self, name, nothing):
        matrix, _, missing = self.replay(**{name: nothing})
        assert missing.tolist() == [True]
        assert np.isfinite(matrix.to_sparse().toarray()).all()

    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"b": ["u", "w"]}, r"'b' has a level that the fit did not see .* row 1\): 'w'"),
            ({"k": 4}, "did not see.*: 4; the fit's levels are 2, 3, 100"),
            ({"x": "2"}, "'x' held numbers in the fit, but now holds text"),
            ({"b": 1}, "'b' held text in the fit, but now holds numbers"),
            ({"flag": 1}, "'flag' held booleans in the fit, but now holds numbers"),
            ({"x": np.inf}, "'x' is infinite"),
        ],
    )
    def test_refusals(self, changes, message):
        with pytest.raises(DataError, match=message):
            self.replay(**changes)

    def test_no_rows(self):
        spec = model("y ~ ns(x, 2):poly(k, 2) + a + b + cut(x, 2) + I(a == 'p')").specs[0]
        assert spec.replay(as_table(DATA.iloc[:0]))[0].n_rows == 0


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + x", "needs a ~"),
        ("y ~", "found the end"),
        ("y ~ x ~ k", "character 7"),
        ("y ~ log(x", "expected ',' or"),
        ("y ~ my var", "backticks"),
        ("y ~ `my var", "never closed"),
        ("y ~ 2*x", r"inside I\(\)"),
        ("y ~ x:1", r"inside I\(\)"),
        ("y ~ x^0.5", r"I\(x\^2\)"),
        ("y ~ x + (1 | a)", "random effect"),
        ("y ~ y + x", "response y is also a term"),
        ("y ~ a:offset(x)", r"added with \+"),
        ("y ~ I(offset(x))", "term of its own"),
        ("y ~ flg", "no column 'flg'; did you mean 'flag'"),
        ("y ~ . - flg", "no column 'flg'"),
        ("y ~ lg(x)", "did you mean log"),
        ("y ~ __import__('os')", "cannot call"),
        ("y ~ I(2)", "is a constant"),
        ("y ~ poly(x, k)", "degree must be a constant"),
        ("y ~ ns(x, dof=2)", "dof is unknown"),
        ("y ~ bs(x, 2)", "df must be a whole number from 3"),
        ("y ~ log(poly(x, 2))", "where a number or a numeric column is needed"),
        ("y ~ C(a, q)", "one of treatment, sum"),
        ("y ~ relevel(factor(k), 3)", 'write ref="3" or ref="100"'),
        ("cbind(y) ~ x", "two columns"),
    ],
)
def test_formula_errors(formula, message):
    with pytest.raises(FormulaError, match=message):
        model(formula)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("log(x)", r"log\(x\) .* 2 of 6 rows \(first in row 11\), where x is -1.*positive"),
        ("offset(log(y))", "where y is 0"),
        ("I(sqrt(x) > 1)", "undefined in 1 of 6"),
        ("cut(sqrt(x), 2)", r"sqrt\(x\) is infinite or undefined"),
        ("I(y/x)", "row 13"),
        ("log(b)", r"'b' is text \(row 10 is 'u'\)"),
        ("I(x == 'u')", "x holds numbers"),
        ("relevel(a, 'z')", "'z' is not a level"),
        ("poly(k, 3)", "more than 3 distinct values"),
        ("scale(0 * x + 0.1)", "must vary"),
        ("ns(x, knots=9)", "between -1 and 3.5"),
        ("I(1e200 * x):I(1e200 * k)", "overflows"),
    ],
)
def test_data_errors(term, message):
    with pytest.raises(DataError, match=message):
        model(f"y ~ {term}")


def test_a_column_cannot_pass_for_the_intercept():
    with pytest.raises(DataError, match="two coefficients would be named 'Intercept'"):
        model("y ~ Intercept", DATA.assign(Intercept=1))
