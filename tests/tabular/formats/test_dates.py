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


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("31JAN2024:13:45:00", "2024-01-31 13:45"),
        ("31JAN24:13:45:00.250", "2024-01-31 13:45:00.25"),
        ("31JAN24", "2024-01-31"),
        ("MAR2018", "2018-03-01"),
        ("2018m3", "2018-03-01"),
        ("2018Q3", "2018-07-01"),
        ("2018-q4", "2018-10-01"),
        ("31-JAN-24 01.45.00.000000000 PM", "2024-01-31 13:45"),
        ("1/31/2024, 1:45:00 PM", "2024-01-31 13:45"),
        ("31. 1. 2024", "2024-01-31"),
        ("2024年1月31日", "2024-01-31"),
        ("9999-12-31 23:59:59.9999999", "9999-12-31 23:59:59.999999"),
    ],
)
def test_the_defaults_of_statistics_programs_and_databases_are_dates(read, cell, moment):
    assert read([cell, None]) == [pd.Timestamp(moment), pd.NaT]


@pytest.mark.parametrize(
    "codes",
    [
        ["12AB34", "56CD78"],
        ["2018Q5", "2019Q7"],
        ["SKU2018", "X2019"],
        ["4711Q2", "5500Q1"],
        ["2018Q1", "2018Q2", "Unknown"],
    ],
)
def test_codes_with_the_shape_of_dates_stay_text(read, codes):
    assert read(codes) == codes


@pytest.mark.parametrize("whole", [1, 300])
def test_only_some_seconds_may_have_a_fraction(read, whole):
    cells = [f"10:{at // 60:02}:{at % 60:02}" for at in range(whole)]
    cells.insert(1, "00:00:07.25")
    assert read(cells) == list(map(pd.Timedelta, cells))


def test_years_in_two_digits_that_fall_far_ahead_get_a_warning(read):
    with pytest.warns(UserWarning, match="'at' .* 55 is read as 2055. If it means 1955"):
        read(["31-Jan-55", "01-Feb-72"])
    assert [each.year for each in read(["31-Jan-24", "01-Feb-72"])] == [2024, 1972]
