"""Text as categories, and dates as numbers, through train and predict."""

import datetime
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam

pytestmark = pytest.mark.slow

TRAIN = "train t.csv --target y --model m.json --rounds 5"
PREDICT = "predict m.json t.csv"


def save(frame, name="t.csv", **options):
    frame.to_csv(name, index=False, **options)


def scores(result):
    return result.last_column.astype(np.float32)


def as_python_scores(values, label):
    matrix = hornbeam.DMatrix(values, label)
    return hornbeam.train({}, matrix, 5).predict(matrix)


@pytest.fixture
def towns(frame):
    names = np.array(["Århus", 'a "b", c', "=1+1", "x'); DROP VIEW cells", "Zug", None])
    codes = np.random.default_rng(1).integers(6, size=200)
    save(towns := frame.assign(b=names[codes], y=frame.a + codes**2 % 5))
    return towns


@pytest.fixture
def dated(frame):
    days = np.random.default_rng(1).integers(19_000, 20_000, 200)
    dated = frame.assign(b=pd.to_datetime(days, unit="D"), y=days / 100 + 0.001)
    dated.loc[7, "b"] = pd.NaT
    save(dated)
    return dated


def test_text_is_categories_as_in_the_python_api(run, towns):
    result = run(f"{TRAIN} --valid t.csv")
    assert "Categories: 'b'." in result.err
    assert "warning" not in result.err
    expected = as_python_scores(towns[["a", "b"]].astype({"b": "category"}), towns.y)
    np.testing.assert_array_equal(scores(run(PREDICT)), expected)
    towns.astype({"b": "category"}).to_parquet("t.parquet")
    np.testing.assert_array_equal(scores(run("predict m.json t.parquet")), expected)


def test_categories_are_matched_by_value_and_new_ones_are_missing(run, towns):
    run(TRAIN)
    expected, kept = scores(run(PREDICT)), towns.b.isin(["Zug"]) | towns.b.isna()
    save(towns[kept].assign(b=towns.b.fillna("Atlantis") + " "))
    result = run(PREDICT)
    np.testing.assert_array_equal(scores(result), expected[kept])
    assert "'Atlantis'" in result.err
    save(towns[towns.b.isna()])
    np.testing.assert_array_equal(scores(run(PREDICT)), expected[towns.b.isna()])


def test_the_missing_value_marks_text_too(run, towns):
    run(TRAIN)
    expected = run(PREDICT).out
    save(towns.assign(b=towns.b.fillna("-999")))
    assert "warning" not in run(f"{TRAIN} --missing -999").err
    assert run(PREDICT).out == expected
    assert "-999" not in str(hornbeam.Booster(model_file="m.json").get_categories(True).to_arrow())


@pytest.mark.parametrize("library", [hornbeam, xgboost])
def test_categories_of_a_model_from_python_are_read(run, towns, library):
    values = pd.DataFrame({"a": (towns.a * 2).astype(int), "b": towns.b.replace("Århus", "Aarhus")})
    matrix = library.DMatrix(values.astype("category"), towns.y)
    booster = library.train({}, matrix, 5)
    booster.save_model("m.json")
    save(values.astype({"a": float}))
    np.testing.assert_allclose(scores(run(PREDICT)), booster.predict(matrix), atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "causes"),
    [
        ([1, 2, 3, "n.d."], ["'n.d.' in row 4", "--missing", "--category"]),
        (["$5", "$7", "€12"], ["'€12' in row 3", "same unit"]),
        (["unknown", "$5", "$12", "$7"], ["'unknown' in row 1"]),
        (["-", "1,250", "3,500"], ["'-' in row 1"]),
        (["2024-01-02", "2024-01-03", "today"], ["'today' in row 3", "--category"]),
        (["1/2/24", "31/1/24"], ["'1/2/24' in row 1", "--date-format"]),
    ],
)
def test_numbers_and_dates_become_categories_only_on_request(run, refusal, towns, cells, causes):
    save(towns.assign(b=np.resize(cells, 200)))
    error = refusal(TRAIN)
    assert all(cause in error for cause in ["column 'b'", *causes])
    assert "Categories: 'b'." in run(f"{TRAIN} --category b").err


def test_whole_numbers_are_one_category_however_they_are_spelled(run, refusal, towns):
    codes = towns.assign(b=pd.factorize(towns.b)[0] * 100)
    save(codes)
    run(f"{TRAIN} --category B")
    expected = as_python_scores(codes[["a", "b"]].astype({"b": "category"}), codes.y)
    save(codes.astype({"b": float}))
    np.testing.assert_array_equal(scores(run(PREDICT)), expected)
    save(codes.assign(b=0.5))
    assert "fractions" in refusal(PREDICT)


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        ([1.5, "none", "none", "none"], "50 of its cells are numbers"),
        ([f"{n} kg" for n in range(50)], "remove the units"),
        ([f"person-{n}" for n in range(200)], "--ignore"),
        (["red", "Red", "blue"], "'Red', 'red' look alike"),
    ],
)
def test_doubtful_categories_are_pointed_out(run, towns, cells, doubt):
    save(towns.assign(b=np.resize(cells, 200)))
    assert doubt in run(TRAIN).err


def test_text_that_starts_with_a_price_is_still_text(run, towns):
    save(towns.assign(b=np.resize(["$5", "free", "on request"], 200)))
    assert "Categories: 'b'." in run(TRAIN).err


@pytest.mark.parametrize("column", ["a", "b"])
def test_a_column_with_no_values_is_pointed_out(run, towns, column):
    run(TRAIN)
    save(towns.assign(**{column: None}))
    for command in (PREDICT, TRAIN):
        assert f"no values in column '{column}'" in run(command).err


def test_odd_column_names_stay_text(run, towns):
    run(TRAIN)
    expected, names = run(PREDICT).out, ["pt [GeV] <5", "x\"'); DROP VIEW cells; --"]
    save(towns.set_axis([*names, "y"], axis=1))
    run(TRAIN)
    assert run(PREDICT).out == expected
    assert hornbeam.Booster(model_file="m.json").feature_names == names


def test_text_where_the_model_has_numbers_is_named(run, refusal, frame):
    run(TRAIN)
    save(frame.assign(b="red"))
    assert "column 'b'" in refusal(PREDICT)


def test_a_column_of_lists_is_not_text(refusal, frame):
    frame.assign(b=[[1, 2]] * 200).to_parquet("t.parquet")
    assert "type list" in refusal("train t.parquet --target y --model m.json")


@pytest.mark.parametrize(
    ("written", "flags", "said"),
    [
        ("%Y-%m-%d", "", "ISO 8601"),
        ("%Y-%m-%dT02:00:00+02:00", "", "ISO 8601"),
        ("%d.%m.%Y", "", "%d.%m.%Y"),
        ("%m/%d/%Y %I:%M %p", "", "%m/%d/%Y %I:%M %p"),
        ("%b %d, %Y", "", "%b %d, %Y"),
        ("%Y-%m-%d %H:%M:%S UTC", "", "ISO 8601"),
        ("%d/%m/%y", "--date-format %d/%m/%y", "%d/%m/%y"),
    ],
)
def test_dates_are_days_and_the_output_says_how(run, dated, written, flags, said):
    save(dated, date_format=written)
    assert f"read as {said}, in days from 1970-01-01 UTC: 'b'." in run(f"{TRAIN} {flags}").err
    days = dated.assign(b=(dated.b - pd.Timestamp(1970, 1, 1)).dt.days)[["a", "b"]]
    expected = as_python_scores(days, dated.y)
    np.testing.assert_array_equal(scores(run(PREDICT)), expected)
    model = hornbeam.Booster(model_file="m.json")
    np.testing.assert_array_equal(model.inplace_predict(dated), expected)
    with pytest.warns(UserWarning, match="'b' holds dates in the model.*taken as days"):
        np.testing.assert_array_equal(model.inplace_predict(days), expected)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_dates_score_as_those_of_a_text_file(run, dated, zone):
    run(TRAIN)
    stamps = dated.b.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dated.b.dt.date
    dated.assign(b=stamps).to_parquet("t.parquet")
    assert run("predict m.json t.parquet").out == run(PREDICT).out


def test_day_or_month_first_is_never_guessed_but_is_remembered(run, refusal, dated):
    early = dated[dated.b.dt.day <= 12]
    save(early, date_format="%d/%m/%Y")
    assert "--date-format '%d/%m/%Y' or '%m/%d/%Y'" in refusal(TRAIN)
    run(f"{TRAIN} --date-format %d/%m/%Y")
    expected = run(PREDICT).out
    save(early, date_format="%m/%d/%Y")
    assert run(PREDICT).out != expected
    assert run(f"{PREDICT} --date-format %m/%d/%Y").out == expected
    save(early)
    assert run(PREDICT).out == expected


def test_a_time_of_day_is_a_share_of_the_day(run, frame):
    save(frame.assign(b=[datetime.time(6), datetime.time(18)] * 100, y=[0.5, 9.5] * 100))
    assert "days from midnight" in run(TRAIN).err
    assert "[b<0.75]" in hornbeam.Booster(model_file="m.json").get_dump()[0]


def test_what_is_no_date_where_the_model_has_dates_is_named(run, refusal, dated):
    run(TRAIN)
    save(dated.assign(b=19_500))
    error = refusal(PREDICT)
    assert "holds '19500' in row 1" in error
    assert "day numbers" in error


@pytest.mark.parametrize("given", ["%Q", "%d%d", "dd/mm/yyyy", "mixed"])
def test_a_bad_date_format_is_named(refusal, dated, given):
    assert repr(given) in refusal(f"{TRAIN} --date-format {given}")
    assert not Path("m.json").exists()


def test_a_date_format_without_dates_is_not_silently_ignored(run, frame):
    assert "--date-format has no effect" in run(f"{TRAIN} --date-format %d/%m/%Y").err
    assert "--date-format has no effect" in run(f"{PREDICT} --date-format %d/%m/%Y").err


def test_money_and_percentages_train_and_score_as_plain_numbers_do(run, frame):
    clean = frame.assign(a=(frame.a * 10_000).round())
    save(clean, "clean.csv")
    run("train clean.csv --target y --model clean.json --rounds 5")
    amounts = [f"${each:,.0f}" if each >= 0 else f"(${-each:,.0f})" for each in clean.a]
    save(clean.assign(a=amounts, b=clean.b.map("{}%".format)))
    notes = "Amounts in $: 'a'.\nPercentages, with 5% read as 5: 'b'.\n"
    assert notes in run(TRAIN).err
    # The files differ only in hornbeam's own attribute, which notes the units.
    typed, plain = (json.loads(Path(name).read_bytes()) for name in ("m.json", "clean.json"))
    for document in (typed, plain):
        del document["learner"]["attributes"]["hornbeam"]
    assert typed == plain
    typed = run(PREDICT)
    assert (typed.out, typed.err) == (run("predict m.json clean.csv").out, notes)


def test_codes_stay_text_where_the_model_has_text(run, frame):
    save(frame.assign(b=np.resize(["007", "7", "A1", "B2", "C3"], 200), y=np.arange(200) % 5 / 2))
    run(TRAIN)
    expected = scores(run(PREDICT))[:2]
    save(frame[:2].assign(b=["007", "7"]))
    np.testing.assert_array_equal(scores(run(PREDICT)), expected)
    assert expected[0] != expected[1]


def test_a_column_that_was_empty_in_training_may_hold_anything_later(run, frame):
    save(frame.assign(b=None))
    save(frame.assign(b="late"), "v.csv")
    run(f"{TRAIN} --valid v.csv")
    assert run("predict m.json v.csv").out == run(PREDICT).out


def test_a_warning_names_its_column_and_comes_once(run, frame):
    save(frame.assign(b=1_700_000_000 + np.arange(200)))
    [warning] = [
        each for each in run(f"{TRAIN} --valid t.csv").err.split("\n") if "float32" in each
    ]
    assert "'b'" in warning


@pytest.mark.parametrize("odd", ["NA", "null", " Ely", "St\u00a0Ives", "Zu\u0308rich"])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_python_models_category_is_found_as_it_was_written(run, odd, name):
    table = pd.DataFrame({"a": 1, "place": [odd, "York", None] * 20})
    model = hornbeam.XGBRegressor(n_estimators=5).fit(table, [1, 5, 9] * 20)
    model.save_model("m.json")
    save(table)
    table.to_parquet("t.parquet")
    result = run(f"predict m.json {name}")
    assert result.err == ""
    np.testing.assert_array_equal(scores(result), model.predict(table))
    assert len(set(scores(result))) == 3


def test_the_missing_flag_outranks_a_category_of_its_name(run):
    table = pd.DataFrame({"a": 1, "place": ["NA", "York", None] * 20})
    hornbeam.XGBRegressor(n_estimators=5).fit(table, [1, 5, 9] * 20).save_model("m.json")
    save(table)
    first, _, third, *_ = scores(run(f"{PREDICT} --missing NA"))
    assert first == third


@pytest.mark.parametrize("typed", ["St\u00a0Ives", "St Ives\0\0", "St\u202fIves "])
def test_invisible_characters_make_no_new_category(run, frame, typed):
    towns = frame.assign(b=np.where(frame.b > 0, "St Ives", "Ely"))
    save(towns)
    run(TRAIN)
    expected = Path("m.json").read_bytes()
    Path("t.csv").write_text(Path("t.csv").read_text().replace("St Ives", typed, 9), "utf-8")
    assert "warning" not in run(TRAIN).err
    assert Path("m.json").read_bytes() == expected


@pytest.fixture
def loans(run):
    """Amounts and rates as a spreadsheet saves them, and a model of them."""
    random = np.random.default_rng(0)
    amount, rate = random.integers(500, 90_000, 100), random.integers(2, 25, 100)
    typed = {"amount": [f"${each:,}" for each in amount], "rate": [f"{each}%" for each in rate]}
    save(loans := pd.DataFrame(typed | {"y": amount / 1e4 + rate / 3}))
    run(TRAIN)
    return loans


def test_money_and_percentages_score_from_python_as_from_the_file(run, loans):
    result, model = run(PREDICT), hornbeam.load("m.json")
    assert "warning" not in result.err
    for table in (pd.read_csv("t.csv"), hornbeam.read_table("t.csv")):
        np.testing.assert_array_equal(model.predict(table), scores(result))
    assert model.predict(loans[3:4]) == scores(result)[3]
    with pytest.raises(ValueError, match=r"'rate' is numeric.*row 0: 'high'"):
        model.predict(loans.assign(rate="high"))


@pytest.mark.parametrize(
    ("column", "old", "new", "warning"),
    [
        ("rate", "%", "", "'rate' was in % in training, but is plain numbers here"),
        ("amount", "$", "£", "'amount' was in $ in training, but is in £ here"),
    ],
)
def test_another_unit_than_in_training_gets_a_warning(run, loans, column, old, new, warning):
    save(changed := loans.assign(**{column: loans[column].str.replace(old, new)}))
    assert run(PREDICT).err.count(warning) == 1
    with pytest.warns(UserWarning, match=re.escape(warning)):
        hornbeam.load("m.json").predict(changed)


@pytest.mark.parametrize("cells", [["", "York", None], [True, False, None]])
@pytest.mark.parametrize("flags", ["", "--memory-limit 10kB"])
def test_parquet_gives_a_python_models_empty_text_and_booleans(run, cells, flags):
    table = pd.DataFrame({"a": 1, "place": pd.Categorical(cells * 20)})
    model = hornbeam.XGBRegressor(n_estimators=5).fit(table, [1, 5, 9] * 20)
    model.save_model("m.json")
    table.to_parquet("t.parquet")
    result = run(f"predict m.json t.parquet {flags}")
    assert result.err == ""
    np.testing.assert_array_equal(scores(result), model.predict(table))
    assert len(set(scores(result))) == 3


def test_empty_cells_get_a_warning_where_the_model_knows_empty_text(run):
    save(table := pd.DataFrame({"a": 1, "place": ["", "York"] * 20}))
    hornbeam.XGBRegressor(n_estimators=5).fit(table, [1, 5] * 20).save_model("m.json")
    assert "empty cells in column 'place' of 't.csv' count as missing" in run(PREDICT).err


def test_categories_of_integers_score_as_the_numbers_that_their_file_held(run, frame):
    table = frame.assign(b=pd.Categorical(np.resize([300, 20, None, 1], 200)), y=np.arange(200) % 4)
    save(table)
    run(f"{TRAIN} -p objective=reg:squarederror")
    np.testing.assert_array_equal(hornbeam.load("m.json").predict(table), scores(run(PREDICT)))
