"""Each type of column, from each library, becomes the same numbers."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam._tabular.frames import as_frame, read_column
from tests.batches import Batches
from tests.samples import Table

MOMENTS = [dt.datetime(1970, 1, 3, 6), dt.datetime(1969, 12, 31), None]
TOKYO = dt.timezone(dt.timedelta(hours=9))
ZONED = [
    dt.datetime(1970, 1, 3, 15, tzinfo=TOKYO),
    dt.datetime(1969, 12, 31, 9, tzinfo=TOKYO),
    None,
]
CELLS = {
    "datetimes": (MOMENTS, "date", [2.25, -1]),
    "zones": (ZONED, "date", [2.25, -1]),
    "dates": ([dt.date(1970, 1, 3), dt.date(9999, 12, 31), None], "date", [2, 2_932_896]),
    "times": ([dt.time(6), dt.time(0), None], "time", [0.25, 0]),
    "durations": ([dt.timedelta(hours=36), dt.timedelta(-1), None], "duration", [1.5, -1]),
    "decimals": ([decimal.Decimal("2.5"), decimal.Decimal("-1.0"), None], "number", [2.5, -1]),
    "booleans": ([True, False, None], "number", [1, 0]),
    "nothing": ([None] * 3, "empty", [np.nan] * 2),
}
LIBRARIES = {
    "pandas": pd.DataFrame,
    "objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


def read(frame):
    return read_column(as_frame(frame).get_column("x"))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", CELLS)
def test_a_column_has_its_kind_and_its_numbers(name, library):
    cells, kind, numbers = CELLS[name]
    column = read(LIBRARIES[library]({"x": cells}))
    assert column.kind == kind
    assert_array_equal(column.values, [*numbers, np.nan])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_the_unit_of_a_datetime_does_not_matter(unit):
    frame = pd.DataFrame({"x": pd.to_datetime(MOMENTS).as_unit(unit)})
    assert_array_equal(read(frame).values, [2.25, -1, np.nan])


def test_a_period_is_its_first_day():
    assert read(pd.DataFrame({"x": pd.period_range("1970-02", periods=1, freq="M")})).values == 31


@pytest.mark.parametrize("ordered", [False, True])
def test_each_library_says_whether_categories_have_an_order(ordered):
    frame = pd.DataFrame({"x": pd.Categorical(["low", "high"], ["low", "high"], ordered)})
    polars = pl.DataFrame({"x": ["low"]}, {"x": pl.Enum(["low"]) if ordered else pl.Categorical})
    assert [read(each).ordered for each in (frame, pa.table(frame), polars)] == [ordered] * 3


def test_the_missing_value_is_not_taken_for_a_day():
    matrix = hb.DMatrix(pd.DataFrame({"x": [dt.datetime(1970, 1, 1)]}), missing=0)
    assert matrix.num_nonmissing() == 1


def test_dates_that_were_left_as_text_get_a_warning():
    days = pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d")
    with pytest.warns(UserWarning, match="'x' is text.* most of its values are dates. Convert"):
        hb.DMatrix(pd.DataFrame({"x": days}))


def batches(*columns):
    return Batches([Table(pd.DataFrame({"x": each}), label=np.arange(3)) for each in columns])


@pytest.mark.parametrize("matrix", [hb.DMatrix, hb.ExtMemQuantileDMatrix])
def test_batches_agree_on_a_columns_kind(matrix):
    up, down = (pd.Categorical([1, 2, 2], order, ordered=True) for order in ([1, 2], [2, 1]))
    assert matrix(batches([None] * 3, MOMENTS, [None] * 3))._dataset.kinds == {0: "date"}
    assert matrix(batches(up, [None] * 3, up))._dataset.kinds == {0: "ordered"}
    assert matrix(batches(up, down))._dataset.kinds == {}
    with pytest.raises(ValueError, match="'x' holds dates in some batches, and numbers in others"):
        matrix(batches(MOMENTS, [1.0, 2.0, 3.0]))


def test_a_slice_and_a_saved_matrix_keep_their_kinds(tmp_path):
    matrix = hb.DMatrix(pd.DataFrame({"x": MOMENTS, "y": None}))
    matrix.slice([1, 0]).save_binary(tmp_path / "m")
    assert hb.DMatrix(tmp_path / "m")._dataset.kinds == {0: "date", 1: "empty"}
