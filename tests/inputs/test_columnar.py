"""polars frames and Arrow tables give what the same pandas frame gives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fresh_process import output_of
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_series_equal

import glmfast as gf
from glmfast.data import as_table, read_column

N = 240


def in_polars_chunks(frame):
    whole = pl.from_pandas(frame)
    return pl.concat([whole[:7], whole[7:7], whole[7:]], rechunk=False)


def in_arrow_chunks(frame):
    whole = pa.Table.from_pandas(frame)
    return pa.concat_tables([whole[:7], whole[7:7], whole[7:]])


KINDS = {
    "polars": (pl.from_pandas, pl.Series, pl.DataFrame),
    "polars chunks": (in_polars_chunks, pl.Series, pl.DataFrame),
    "table": (pa.Table.from_pandas, pa.Array, pa.Table),
    "table chunks": (in_arrow_chunks, pa.Array, pa.Table),
    "batch": (pa.RecordBatch.from_pandas, pa.Array, pa.Table),
}
every_kind = pytest.mark.parametrize("convert", [kind[0] for kind in KINDS.values()], ids=KINDS)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {
        "y": rng.poisson(3, N),
        "x": rng.normal(size=N),
        "single": rng.normal(size=N).astype(np.float32),
        "small": pd.array(rng.integers(-9, 9, N), "Int8"),
        "flag": pd.array(rng.random(N) < 0.5, "boolean"),
        "text": rng.choice(["é", "b", "a rather long label"], N),
        "money": [Decimal(int(k)) / 100 for k in rng.integers(999, size=N)],
        "w": rng.uniform(1, 2, N),
    }
    data = pd.DataFrame(columns)
    for k, name in enumerate(["x", "small", "flag", "text", "money"]):
        data.loc[[k, 100 + k], name] = None
    return data


@every_kind
def test_formula_data(frame, convert):
    expected, fit = (
        gf.glm("y ~ . - w", data, family="poisson", weights="w") for data in (frame, convert(frame))
    )
    assert fit.n_dropped == 10
    assert_series_equal(fit.params, expected.params, check_exact=True)
    assert_series_equal(fit.fitted, expected.fitted, check_index_type=False)


@every_kind
def test_x_and_vectors(frame, convert):
    def fit(convert):
        data = convert(frame)
        features = convert(frame.drop(columns=["y", "w"]))
        return gf.glm(features, data["y"], weights=data["w"], offset=convert(frame[["money"]]))

    assert_series_equal(fit(convert).params, fit(pd.DataFrame).params, check_exact=True)


@every_kind
def test_one_column_as_x_and_two_as_y(frame, convert):
    counts = frame[["y"]].assign(failures=frame.y.to_numpy()[::-1] + 1)
    fit = gf.glm(convert(frame)["text"], convert(counts), family="binomial")
    expected = gf.glm(frame.text, counts, family="binomial")
    assert_array_equal(fit.params, expected.params)
    assert_array_equal(fit.predict(convert(frame)["text"]), expected.predict(frame.text))


@pytest.mark.parametrize(("convert", "vector", "table"), KINDS.values(), ids=KINDS)
def test_predictions_come_back_in_the_same_library(frame, convert, vector, table):
    numbers = frame[["single", "w"]]
    for fit, data in [
        (gf.glm("y ~ x + text + flag", frame, family="poisson"), frame),
        (gf.glm(frame[["x", "text"]], frame.y, family="poisson"), frame),
        (gf.glm(numbers.to_numpy(), frame.y, family="poisson"), numbers),
    ]:
        means, chances = fit.predict(convert(data)), fit.predict_proba(convert(data), [0, 2])
        assert isinstance(means, vector)
        assert isinstance(chances, table)
        assert_allclose(means, fit.predict(data), rtol=1e-14)
        assert_allclose(chances["2"], fit.predict_proba(data, [2])[2], rtol=1e-14)
        assert len(fit.predict(convert(data)[:0])) == 0


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
def test_numbers_are_not_copied(make, dtype):
    values = np.arange(100, dtype=dtype)
    column = as_table(make({"x": values})[10:]).column("x")
    assert np.shares_memory(column, values)
    assert_array_equal(column, values[10:])


def dictionary(indices, entries, kind="int8"):
    return pa.DictionaryArray.from_arrays(pa.array(indices, kind), entries)


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pl.Series(["z", None, "a", "m"], dtype=pl.Enum(["m", "z", "q", "a"])), "mzqa"),
        (pl.Series(["z", None, "a", "m"], dtype=pl.Categorical), "amz"),
        (dictionary([1, None, 2, 0], ["m", "z", "a"], "uint8"), "mza"),
        (dictionary([3, 1, 2, 4], ["z", None, "a", "z", "m"], "uint64"), "zam"),
        (
            pa.chunked_array([dictionary([1, None], ["m", "z"]), dictionary([0, 1], ["a", "m"])]),
            "mza",
        ),
        (pa.array(["z", None, "a", "m"], pa.string_view()), "amz"),
    ],
)
def test_the_order_of_levels(column, levels):
    factor = read_column(column, "a")
    assert factor.levels == tuple(levels)
    assert [(*factor.levels, None)[code] for code in factor.codes] == ["z", None, "a", "m"]


def test_rare_numbers():
    assert read_column(pl.Series([2**100], dtype=pl.Int128), "x") == 2.0**100
    assert read_column(pa.array([2**62 + 1, None]), "x")[0] == 2.0**62
    assert read_column(pa.array([9, 2]).dictionary_encode(), "x").levels == (9, 2)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_refusals_name_the_column(make):
    days = [datetime.date(2020, 1, day) for day in (1, 1, 2, 2)]
    data = make(
        {
            "y": [1.0, 3, 5, 7],
            "day": days,
            "lists": [[1], [2], [3], [4]],
            "commas": ["1,5", "2,5", "3", "4"],
            "nothing": [None] * 4,
        }
    )
    for name, complaint in [
        ("day", "'day' holds dates"),
        ("lists", "'lists' must hold one"),
        ("commas", "'commas' is text, but"),
        ("nothing", "'nothing' is missing"),
        ("dya", "did you mean 'day'"),
    ]:
        with pytest.raises(gf.DataError, match=complaint):
            gf.glm(f"y ~ {name}", data)
    assert gf.glm("y ~ factor(day)", data).params["factor(day)[T.2020-01-02]"] == pytest.approx(4)


def test_repeated_names_are_refused():
    with pytest.raises(gf.DataError, match="2 columns named 'x'"):
        gf.glm("y ~ x", pa.table([[1, 2, 3]] * 3, names=["x", "y", "x"]))


def test_a_lazy_frame_is_refused_by_name(frame):
    lazy = pl.from_pandas(frame).lazy()
    for use in [
        lambda: gf.glm("y ~ x", lazy),
        lambda: gf.glm(lazy, frame.y),
        lambda: gf.glm("y ~ x", frame).predict(lazy),
        lambda: gf.glm(frame[["x"]], frame.y).predict(lazy),
        lambda: gf.glm(frame.x.to_numpy(), frame.y).predict(lazy),
    ]:
        with pytest.raises(gf.DataError, match=r"LazyFrame.*collect"):
            use()


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import polars as pl, glmfast as gf
text = pl.Series(["a", "b", None] * 10_000)
data = pl.DataFrame({"y": [1, 3, 9] * 10_000, "text": text, "flag": text == "b",
                     "enum": text.cast(pl.Enum(["b", "a"])), "cat": text.cast(pl.Categorical)})
for name in data.columns[1:]:
    print(gf.glm(f"y ~ {name}", data).predict(data[:2]).round(9).to_list())
"""


def test_polars_needs_no_pyarrow():
    assert output_of("-c", WITHOUT_PYARROW).splitlines() == ["[1.0, 3.0]"] * 4
