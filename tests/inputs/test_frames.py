"""Every way of storing a column gives the clean column; what is ambiguous is named."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from glmfast.data import Factor, as_factor, as_table, read_column, read_vector
from glmfast.errors import DataError, FormulaError, GlmfastWarning
from glmfast.formula import build, parse


def values_of(factor):
    return [None if code < 0 else factor.levels[code] for code in factor.codes]


def model(formula, data):
    return build(parse(formula), as_table(data))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i1", "u2"])
def test_numpy_columns_are_read_in_place(dtype):
    strided = np.arange(12, dtype=dtype).reshape(4, 3)
    strided.flags.writeable = False
    column = as_table(pd.DataFrame(strided, columns=list("abc"), copy=False)).column("b")
    assert column.dtype == dtype
    assert np.shares_memory(column, strided)
    assert_array_equal(column, [1, 4, 7, 10])


@pytest.mark.parametrize(
    "stored",
    [
        *(
            pd.Series([1, None, 3], dtype=dtype)
            for dtype in ("Int8", "UInt64", "Float32", "int64[pyarrow]", "double[pyarrow]", object)
        ),
        pd.Series([1, np.nan, 3], dtype="Sparse[float]"),
        pd.DataFrame({"x": [1, None, 3]}),
        np.array([1, np.nan, 3], dtype=">f8"),
        np.array([1, np.nan, 3], dtype=np.float16),
        np.array([[1], [np.nan], [3]]),
        np.ma.array([1, 2, 3], mask=[False, True, False]),
        [Decimal(1), pd.NA, 3.0],
        (1, None, 3),
    ],
)
def test_other_numbers_become_float64(stored):
    column = read_column(stored, "x")
    assert column.dtype == np.float64
    assert_array_equal(column, [1, np.nan, 3])


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category", None])
@pytest.mark.parametrize("values", [["b", None, "é", "B", "b"], [None, "é", "b", "B"]])
def test_text_is_sorted_by_code_point(dtype, values):
    factor = read_column(pd.Series(values, dtype=dtype), "a")
    assert factor.levels == ("B", "b", "é")
    assert factor.codes.dtype == np.int8
    assert values_of(factor) == values


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "large_string[pyarrow]"])
def test_arrow_text_in_chunks_and_slices(dtype):
    pieces = [["c", "b"], [], [None, "a"], ["b", "d"]]
    series = pd.concat([pd.Series(piece, dtype=dtype) for piece in pieces])
    assert values_of(read_column(series.iloc[1:], "a")) == ["b", None, "a", "b", "d"]
    assert values_of(read_column(series.iloc[:0], "a")) == []
    assert values_of(read_column(series.iloc[2:3], "a")) == [None]


def test_lists_keep_missing_values_and_merge_mixed_ones():
    assert values_of(read_column(["b", np.nan, "a"], "a")) == ["b", None, "a"]
    assert read_column([1, "1", "a", 2.0], "a").levels == ("1", "2", "a")


@pytest.mark.parametrize("dtype", [object, "boolean", "bool[pyarrow]"])
@pytest.mark.parametrize("values", [[True, None, False], [True, True]])
def test_booleans_are_factors(dtype, values):
    factor = read_column(pd.Series(values, dtype=dtype), "flag")
    assert factor.is_boolean
    assert values_of(factor) == values


def test_a_categorical_keeps_its_order_and_its_codes():
    stored = pd.Categorical(["low", "high", None], ["low", "mid", "high"])
    factor = read_column(stored, "a")
    assert factor.levels == ("low", "mid", "high")
    assert np.shares_memory(factor.codes, stored.codes)
    assert read_column(pd.cut([1, 3], [0, 2, 4]), "a").levels == ("(0, 2]", "(2, 4]")


@pytest.mark.parametrize(
    "numbers",
    [
        np.array([127, -128, 0, 127], np.int8),
        np.array([2**64 - 1, 2**64 - 3], np.uint64),
        np.array([-(2**63), 2**63 - 1, 0]),
        np.array([1000, 1002, 1001]),
        np.array([2.0, 0.5, -0.0, 0.0]),
        pd.Series([2**60, 2**60 + 1], dtype="Int64"),
    ],
)
def test_numbers_as_levels(numbers):
    factor = as_factor(read_column(numbers, "k"))
    assert list(factor.levels) == sorted(set(numbers.tolist()))
    assert values_of(factor) == numbers.tolist()


@pytest.mark.parametrize("n_rare", [2, 40])
def test_rare_levels_that_a_sample_misses_are_kept(n_rare):
    codes = np.zeros(50_000, np.int8)
    codes[1 : n_rare + 1] = 2 * np.arange(1, n_rare + 1)
    codes[-1] = -1
    factor = Factor(codes, tuple(range(2 * n_rare + 2))).drop_unused()
    assert factor.levels == tuple(range(0, 2 * n_rare + 1, 2))
    assert_array_equal(factor.codes, codes // 2)


@pytest.mark.parametrize(
    "stored", [np.array([1j]), np.ones((2, 2)), [[1], [2, 3]], pd.Series([[1], [2]]), [10**400]]
)
def test_what_is_no_column_is_refused(stored):
    with pytest.raises(DataError, match="'x'"):
        read_column(stored, "x")


def test_mappings():
    table = as_table({"x": [1.0, 2.0], "a": "p", "k": np.int64(3), "short": [1]})
    assert (table.n_rows, table.index) == (2, None)
    assert values_of(table.column("a")) == ["p", "p"]
    assert_array_equal(table.column("k"), [3, 3])
    with pytest.raises(DataError, match="'short' has 1 values, but the data has 2 rows"):
        table.column("short")
    table = as_table({"x": pd.Series([1, 2], ["r", "s"]), "z": pd.Series([4, 3], ["s", "r"])})
    assert_array_equal(table.column("z"), [3, 4])
    with pytest.raises(DataError, match=r"not numpy\.ndarray"):
        as_table(np.ones(3))


def test_taken_rows_keep_their_labels():
    frame = pd.DataFrame({"x": [1, 2, np.inf, 4]}, index=list("pqrs"))
    table = as_table(frame).take(np.array([False, True, True, True])).take(np.array([2, 1]))
    assert table.index.tolist() == ["s", "r"]
    assert_array_equal(table.column("x"), [4, np.inf])
    with pytest.raises(DataError, match="row 'r'"):
        model("~ x", table)
    with pytest.raises(DataError, match="row 2"):
        model("~ x", as_table({"x": frame.x.to_numpy()}).take(np.array([2])))


def test_a_repeated_name_matters_only_if_it_is_used():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=["y", "x", "z", "z"])
    assert model("y ~ x", frame).specs[0].names == ("Intercept", "x")
    for formula in "y ~ z", "y ~ .":
        with pytest.raises(DataError, match="2 columns named 'z'"):
            model(formula, frame)


class TestVectors:
    frame = pd.DataFrame({"w": [1, 2, 3], "a": list("pqr")}, index=[30, 10, 20])

    def read(self, value, frame=frame):
        return read_vector(value, "weights", as_table(frame), len(frame), frame.index)

    @pytest.mark.parametrize(
        "value", ["w", [1, 2, 3], np.arange(1, 4), frame.w, frame.w.sort_index().astype("Int64")]
    )
    def test_forms(self, value):
        assert self.read(value).dtype == np.float64
        assert_array_equal(self.read(value), [1, 2, 3])

    def test_identical_indexes_are_positional(self):
        frame = self.frame.set_axis([7, 7, 5])
        assert_array_equal(self.read(frame.w, frame), [1, 2, 3])
        with pytest.raises(DataError, match="repeated labels"):
            self.read(frame.w.iloc[::-1], frame)

    def test_without_a_frame(self):
        assert_array_equal(read_vector(self.frame.w > 1, "weights", None, 3, None), [0, 1, 1])
        with pytest.raises(DataError, match="no frame"):
            read_vector("w", "weights", None, 3, None)

    @pytest.mark.parametrize(
        ("value", "message"),
        [
            (pd.Series([1, 2, 3]), r"lacks 3 of the data's 3 rows \(the first is row 30\)"),
            (pd.Series(1, [10, 20, 30, 40]), "has 4 rows, but the data has 3"),
            ([1, 2], "has 2 values, but the data has 3"),
            ("a", r"'a' is text \(row 30 is 'p'\)"),
            ("W", "did you mean 'w'"),
        ],
    )
    def test_refusals(self, value, message):
        with pytest.raises(DataError, match=message):
            self.read(value)


def sheet(cells, **options):
    """A file as a spreadsheet saves it: byte-order mark, CRLF and an empty last row."""
    lines = ["y,depth", *(f'{k},"{cell}"' for k, cell in enumerate(cells)), ",", ""]
    return pd.read_csv(io.BytesIO("\r\n".join(lines).encode("utf-8-sig")), **options)


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}])
class TestSpreadsheets:
    @pytest.mark.parametrize(
        ("cells", "finding"),
        [
            (["1", "1,5", "2,25"], r"3 of its 3 values are numbers \(row 1 is '1,5'\)"),
            (["1.5", "2.5", "n.a."], r"2 of its 3 values are numbers \(row 2 is 'n.a.'\)"),
            (["-", "-", "-", "2", "3"], "2 of its 5 values are numbers"),
            (["<0.01", "<0.01", "0.3"], "1 of its 3 values are numbers"),
            (["1", "#DIV/0!", "2"], "'#DIV/0!'"),
            (["999.00", "1,200.50", "1\xa0300"], "'1,200.50'"),
            (["12%", "7.5%", "$4.00", "(3)"], "4 of its 4 values are numbers"),
            (["\N{MINUS SIGN}1", "\N{MINUS SIGN}2", "3"], "3 of its 3 values are numbers"),
            (["2024-01-31", "2024-02-01 12:00:00"], "2 of its 2 values are dates"),
            (["1/31/2024", "31.01.2024", "31-Jan-24", "Jan 31, 2024"], "4 of its 4 .* dates"),
            ([f"10:{minute}" for minute in range(20, 41)], r"21 of its 21 .* times \(row 0"),
            ([f"1:07:{second} PM" for second in range(20, 41)], "21 of its 21 .* times"),
            ([f"10:{minute}:00Z" for minute in range(20, 41)], "21 of its 21 .* times"),
        ],
    )
    def test_text_that_is_numbers_or_dates(self, options, cells, finding):
        frame = sheet(cells, **options)
        for formula in "y ~ depth", "y ~ log(depth)", "depth ~ y", "y ~ I(depth == 1)":
            with pytest.raises(DataError, match=f"column 'depth' is text, but .*{finding}"):
                model(formula, frame)
        assert len(model("y ~ factor(depth)", frame).specs[0].names) == len(set(cells))

    @pytest.mark.parametrize(
        "cells",
        [
            ["<5", "5-10", ">10"],
            ["A1", "B2", "3"],
            ["TRUE", "FALSE"],
            ["May", "June"],
            ["1:10", "1:20", "1:50"],
            [f"{hour}:30" for hour in range(24)],
            [f"{hour:02}:00:00.000" for hour in range(24)],
        ],
    )
    def test_labels_are_factors(self, options, cells):
        frame = model("y ~ depth", sheet(cells, **options))
        assert (len(frame.specs[0].names), frame.n_dropped) == (len(cells), 1)

    def test_blanks_are_missing(self, options):
        frame = model("y ~ depth", sheet(["1.5", "", "#N/A", "2"], **options))
        assert_array_equal(frame.matrices[0].to_sparse().toarray(), [[1, 1.5], [1, 2]])

    def test_levels_that_differ_by_case_or_spaces(self, options):
        with pytest.warns(GlmfastWarning, match="'Low' and 'low' and 'low '"):
            frame = model("y ~ depth", sheet(["low", "high", "Low", "low "], **options))
        assert len(frame.specs[0].names) == 4


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("y;depth\n1;2\n", "sep="),
        ("Survey,,\ny,depth,z\n1,2,3\n", "skiprows="),
        ("y, Depth\n1,2\n", "did you mean ' Depth'"),
    ],
)
def test_files_read_wrongly(text, hint):
    with pytest.raises(FormulaError, match=f"no column 'depth'.*{hint}"):
        model("~ depth", pd.read_csv(io.StringIO(text)))


def test_a_few_numbered_groups_are_a_factor_but_many_are_ambiguous():
    assert model("~ g", {"g": ["4", "6", "4"]}).specs[0].names == ("Intercept", "g[T.6]")
    with pytest.raises(DataError, match=r"300 of its 300 values are numbers.*factor\(g\)"):
        model("~ g", {"g": [str(k) for k in range(300)]})


DAYS = pd.Series(pd.to_datetime(["2024-02-01", None, "2024-01-31"]))


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype("timestamp[ns][pyarrow]"),
        DAYS - DAYS[0],
        DAYS.to_numpy("M8[D]"),
    ],
)
def test_times_must_be_converted_or_declared_a_factor(times):
    with pytest.raises(DataError, match=r"'day' holds dates or times.*factor\(day\)"):
        model("~ day", {"day": times})
    frame = model("~ factor(day)", {"day": times})
    assert (len(frame.specs[0].names), frame.n_dropped) == (2, 1)


def test_a_date_matches_its_timestamp():
    spec = model("~ factor(day)", {"day": DAYS}).specs[0]
    matrix, _, _ = spec.replay(as_table({"day": datetime.date(2024, 2, 1)}))
    assert spec.names == ("Intercept", "factor(day)[T.2024-02-01]")
    assert_array_equal(matrix.to_sparse().toarray(), [[1, 1]])
