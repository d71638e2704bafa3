"""Data in memory: each column's kind, and codes that depend on the values alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sspc_spark.errors import UserError
from sspc_spark.model.schema import Column, Kind
from sspc_spark.reading.arrays import encode_array, read_array

NAN = np.nan


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "id": range(40),
            "spend": pd.Series([1.5, pd.NA, 3, np.inf] * 10, dtype=object),
            "written": ["1,234.5", " ", "7", "NA"] * 10,
            "plan": ["b", " a", None, "none"] * 9 + ["a", "odd", "?", "b"],
            "paid": pd.Series([True, False] * 20).mask(np.arange(40) == 2),
            "doors": ["2", "3", "4", "5more"] * 10,
            "band": pd.Categorical([10, 20] * 20),
            "name": [f"person {i}" for i in range(40)],
            "day": pd.date_range("2024-01-01", periods=40),
            "day_written": ["2024-01-01", "2024-01-02"] * 20,
            "country": "NL",
        }
    )


def test_each_column_gets_its_kind_or_a_reason(frame):
    values, schema, skipped, _, positions = read_array(frame)
    assert schema.columns == (
        *map(Column, ["id", "spend", "written"]),
        Column("plan", Kind.CATEGORY, ("a", "b", "none")),
        Column("paid", Kind.CATEGORY, ("false", "true")),
        Column("doors", Kind.CATEGORY, ("2", "3", "4", "5more")),
        Column("band", Kind.CATEGORY, ("10", "20")),
    )
    assert positions == list(range(7))
    assert_array_equal(values[1:3], [[1, NAN, NAN, 0, 0, 1, 1], [2, 3, 7, NAN, NAN, 2, 0]])
    assert_array_equal(values[-4:, 3], [0, 3, NAN, 1])
    assert skipped == {
        "name": "free text, names or ids (40 different values)",
        "day": "dates or times",
        "day_written": "dates or times",
        "country": "constant (NL)",
    }


def test_codes_depend_on_neither_row_nor_column_order(frame):
    first, second = read_array(frame), read_array(frame.iloc[::-1, ::-1])
    assert first.schema.columns == second.schema.columns[::-1]
    assert_array_equal(first.values, second.values[::-1, ::-1])
    assert_array_equal(encode_array(frame.iloc[::-1, ::-1], first.schema), first.values[::-1])


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_other_frames_read_as_pandas_does(frame, library):
    other = pa.Table.from_pandas(frame.drop(columns="band"))
    other = other if library == "pyarrow" else pytest.importorskip("polars").from_arrow(other)
    got, expected = read_array(other), read_array(frame.drop(columns="band"))
    assert got[1:] == expected[1:]
    assert_array_equal(got.values, expected.values)


def test_coded_categories_are_found_again_in_any_type():
    fitted = read_array(np.array([[0.5, 7], [1.5, 9], [2.5, NAN]] * 3), categories=[1])
    assert fitted.schema.columns[1] == Column("x1", Kind.CATEGORY, ("7", "9"))
    for codes in ([9, 8, None], ["9.0", "8", ""]):
        new = pd.DataFrame({"x1": codes, "x0": [1, 2, 3]})
        assert_array_equal(encode_array(new, fitted.schema), [[1, 1], [2, 2], [3, NAN]])
    assert_array_equal(encode_array([[1, None]], fitted.schema), [[1, NAN]])


def test_without_categories_booleans_are_numbers(frame):
    found = read_array(frame[["plan", "paid", "band"]], use_categories=False)
    assert_array_equal(found.values[:3], [[1, 10], [0, 20], [NAN, 10]])
    assert list(found.skipped) == ["plan"]


def test_masks_and_bins():
    assert_array_equal(read_array(np.ma.masked_equal([[1, 2], [3, 4]], 2)).values[:, 1], [NAN, 4])
    bins = pd.DataFrame({"age": pd.cut([1, 2, 11, 12], [0, 10, 20])})
    assert read_array(bins).schema.columns[0].categories == ("0 to 10", "10 to 20")


def test_refusals_name_the_column(frame):
    with pytest.raises(UserError, match="'x' holds numbers, but has 'n/k'"):
        read_array(pd.DataFrame({"x": [*range(30), "n/k"]}))
    with pytest.raises(UserError, match="'name' cannot be a category"):
        read_array(frame, ["name"])
    with pytest.raises(UserError, match="no column 'plan'"):
        encode_array(frame.drop(columns="plan"), read_array(frame).schema)
    with pytest.raises(UserError, match="X has 3 features"):
        encode_array(np.ones((2, 3)), read_array(np.eye(2)).schema)
