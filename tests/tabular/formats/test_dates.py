"""Dates and timestamps as spreadsheets and databases write them."""

import pandas as pd
import pytest

from hornbeam import read_table
from hornbeam._engine import HornbeamError


@pytest.fixture
def read(tmp_path):
    def read(cells, **options):
        pd.DataFrame({"at": cells, "n": 1}).to_csv(tmp_path / "t.csv", index=False)
        return read_table(tmp_path / "t.csv", **options)["at"].tolist()

    return read


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 13:45:00 UTC",
        "2024-01-31T13:45:00.000000UTC",
        "2024-01-31T13:45Z",
        "2024-01-31 14:45:00+01",
        "2024-01-31 19:15:00 +05:30",
        "2024-01-31 08:45:00 -0500",
        "2024-01-31 13:45:00 +0000 UTC",
        "2024-02-01 00:45 GMT+11",
        "2024-01-31 01:45:00 PM UTC",
        "31/01/2024 15:45 UTC+02:00",
        "1/31/2024 1:45 PM",
        "Wed, 31 Jan 2024 13:45:00 GMT",
    ],
)
def test_a_timestamp_is_taken_to_utc(read, cell):
    assert read([cell, None]) == [pd.Timestamp("2024-01-31 13:45"), pd.NaT]


def test_each_cell_has_its_own_offset(read):
    cells = ["2024-07-01 08:00 -04:00", "2024-07-01 12:00", "2024-07-01 12:00 UTC"]
    assert read(cells) == [pd.Timestamp("2024-07-01 12:00")] * 3


@pytest.mark.parametrize(
    "written", ["%b-%Y", "%B %Y", "%b %Y", "%b/%Y", "%Y-%m", "%m/%Y", "%Y-%b", "%b-%y", "%B-%y"]
)
def test_a_month_is_its_first_day(read, written):
    months = pd.date_range("2018-03-01", periods=30, freq="MS")
    assert read(months.strftime(written)) == read(months.strftime(written).str.upper()) == [*months]


def test_a_month_with_what_may_be_its_day_is_not_guessed(read):
    with pytest.raises(HornbeamError, match="years, or days of the month"):
        read(["Mar-18", "Mar-30"])
    assert read(["Mar-18", "Mar-30"], date_format="%b-%y")[1] == pd.Timestamp("2030-03-01")
    assert read(["Mar-30", "Mar-98"])[1] == pd.Timestamp("1998-03-01")


def test_a_format_may_spell_out_the_zone(read):
    found = read(["31.01.24 13h UTC"], date_format="%d.%m.%y %Hh UTC")
    assert found == [pd.Timestamp("2024-01-31 13:00")]


@pytest.mark.parametrize("cell", ["2024-01-31 13:45 IST", "09:00-17:00"])
def test_an_unknown_zone_or_a_span_is_named(read, cell):
    with pytest.raises(HornbeamError, match=f"column 'at' holds '{cell}'.*category="):
        read([cell])


@pytest.mark.parametrize("cells", [["May", "June"], ["1-1001", "2-1002"], ["Plan 2024", "Q1 2024"]])
def test_words_and_codes_are_no_dates(read, cells):
    assert read(cells) == cells


@pytest.mark.parametrize("cells", [["Sept-2018", "Mar-2018"], ["1 Sept 2018", "1 Mar 2018"]])
def test_september_may_have_four_letters(read, cells):
    assert read(cells) == [pd.Timestamp("2018-09-01"), pd.Timestamp("2018-03-01")]


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%m/%d/%Y", "%d %B %Y", "%Y-%m-%d %H:%M UTC"])
def test_a_long_column_reads_as_its_first_rows_do(read, written):
    days = pd.date_range("2018-03-01", periods=300)
    assert read(days.strftime(written)) == [*days]
    assert read(days[:30].strftime(written)) == [*days[:30]]
