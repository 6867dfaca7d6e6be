"""A dict, a list of dicts or a frame of a few rows scores as those rows do in a long frame."""

import datetime
import pickle
from collections import ChainMap
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam._cli import main
from hornbeam._tabular import inputs

ROWS = 200


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(rng.integers(0, 10**8, ROWS), "s")
    moments = pd.Timestamp("2020-01-01") + seconds
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=ROWS),
            "rooms": rng.integers(1, 9, ROWS),
            "is_new": rng.random(ROWS) < 0.5,
            "town": rng.choice(["Ely", "York", "Hull", ""], ROWS),
            "zip": pd.Categorical(rng.choice([7, 11, 10_001], ROWS)),
            "grade": pd.Categorical(rng.choice(list("cba"), ROWS), list("cba"), ordered=True),
            "sold": moments,
            "listed": moments[::-1].tz_localize("Asia/Kolkata"),
            "built": rng.permutation(moments.date),
            "opens": moments.time,
            "waited": rng.permutation(seconds),
            "notes": None,
        }
    )
    for name in frame.columns.drop(["rooms", "is_new"]):
        frame.loc[1 + np.flatnonzero(rng.random(ROWS - 1) < 0.1), name] = None
    return frame


def fit(kind, table, target=None, **options):
    """A model of noise, which so depends on every column."""
    target = np.random.default_rng(1).normal(size=len(table)) if target is None else target
    return kind(n_estimators=20, n_jobs=1, **options).fit(table, target)


@pytest.fixture(scope="module")
def model(table):
    fitted = fit(hb.XGBRegressor, table)
    assert fitted.feature_importances_[:-1].all()
    return fitted


@pytest.fixture
def record(table):
    return table.to_dict("records")[0]


@pytest.fixture
def no_general_path(monkeypatch):
    return lambda: monkeypatch.setattr(inputs, "_as_table", pytest.fail)


def test_records_score_as_their_frame_does(model, table, no_general_path):
    expected, records = model.predict(table), table.to_dict("records")
    no_general_path()
    assert_array_equal(model.predict(records), expected)
    assert_array_equal(np.concatenate([model.predict(each) for each in records]), expected)
    assert_array_equal(model.get_booster().inplace_predict(tuple(records)), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_few_rows_of_a_frame_score_as_in_the_whole(convert, model, table, no_general_path):
    expected = model.predict(table)
    frame = convert(table.astype({"zip": float}).iloc[:, ::-1].assign(other=1))
    no_general_path()
    for start, stop in [*((row, row + 1) for row in range(30)), (30, 38)]:
        assert_array_equal(model.predict(frame[start:stop]), expected[start:stop])


def test_records_that_need_the_general_path_score_alike(model, table):
    records, leaves = table.to_dict("records"), model.apply(table)
    assert_array_equal(model.apply(records), leaves)
    assert_array_equal(model.apply(records[5]), leaves[5:6])
    assert_array_equal([*model.staged_predict(records)], [*model.staged_predict(table)])
    ours, theirs = (hb.interpret.shap_values(model, each)[0] for each in (records, table))
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("classes", [["no", "yes"], ["a", "b", "c"]])
def test_a_classifier_gives_a_row_for_a_record(classes, table, record):
    model = fit(hb.XGBClassifier, table, np.resize(classes, ROWS))
    assert_array_equal(model.predict_proba(record), model.predict_proba(table)[:1], strict=True)
    assert_array_equal(model.predict(record), model.predict(table)[:1], strict=True)


def test_a_ranker_takes_a_record(table, record):
    model = fit(hb.XGBRanker, table.assign(qid=np.arange(ROWS) // 10), np.arange(ROWS) % 3)
    assert_array_equal(model.predict(record | {"qid": 3}), model.predict(table)[:1])


@pytest.mark.parametrize(
    ("name", "usual", "others"),
    [
        ("size", 0.5, [np.float32(0.5), Decimal("0.5"), "0.5", "5e-1", " .5"]),
        ("is_new", True, [1, np.True_, "true"]),
        ("zip", 11, [11.0, np.int8(11), "11", "11.0"]),
        (
            "sold",
            pd.Timestamp("2021-03-25"),
            [
                *("2021-03-25", "2021-03-25T01:00+01:00", "2021-03-25 00:00:00 UTC", "25/03/2021"),
                *(datetime.date(2021, 3, 25), np.datetime64("2021-03-25")),
                pd.Period("2021-03-25", "D"),
            ],
        ),
        ("opens", datetime.time(13, 30), ["13:30", "1:30 PM", datetime.timedelta(hours=13.5)]),
        ("waited", pd.Timedelta(days=500), ["500 days", np.timedelta64(500, "D")]),
        ("notes", None, [3, "text"]),
        *((name, None, [np.nan, pd.NA, pd.NaT]) for name in ("size", "town", "zip", "sold")),
        *((name, None, [""]) for name in ("size", "zip", "sold", "opens")),
    ],
)
def test_a_value_may_be_spelled_in_other_ways(name, usual, others, model, table):
    expected = model.predict(table.assign(**{name: usual}))
    for cell in (usual, *others):
        records = [each | {name: cell} for each in table.to_dict("records")]
        assert_array_equal(model.predict(records), expected, err_msg=repr(cell))


def test_categories_that_are_neither_text_nor_integers_go_by_their_spelling():
    values = np.linspace(0, 1, ROWS)
    table = pd.DataFrame({"band": pd.cut(values, 4), "is_set": pd.Categorical(values % 0.2 < 0.1)})
    model = fit(hb.XGBRegressor, table)
    assert_array_equal(model.predict(table.to_dict("records")), model.predict(table))


def test_keys_may_be_a_frames_numbers_and_come_in_any_mapping():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)))
    model = fit(hb.XGBRegressor, table)
    record = ChainMap({1: table[1][0]}, {"other": [], 0: table[0][0]})
    assert_array_equal(model.predict(record), model.predict(table)[:1])


@pytest.mark.parametrize(("name", "cell"), [("town", "Bath"), ("zip", 12)])
def test_an_unseen_category_is_missing_and_warned_of_once(name, cell, model, record):
    model = pickle.loads(pickle.dumps(model))
    expected = model.predict(record | {name: None})
    with pytest.warns(UserWarning, match=f"'{name}' has categories that training did not see"):
        assert model.predict(record | {name: cell}) == expected
    assert model.predict(record | {name: cell}) == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": "big"}, "'size' is numeric in the model.*'big'"),
        ({"size": "1_0"}, "'size' is numeric in the model.*'1_0'"),
        ({"size": datetime.date(2020, 1, 1)}, "'size' is numeric in the model.*dates"),
        ({"size": 1j}, "'size' has the type"),
        ({"size": [1.0, 2.0]}, "one value for each column, but 'size' has a list"),
        ({"town": 7}, "'town' is categorical in the model"),
        ({"zip": 7.5}, "'zip' is categorical in the model"),
        ({"sold": "03/04/2021"}, "'sold'.*whether the day or the month is first"),
        ({"sold": "2021-13-45"}, "'sold'.*No known format"),
    ],
)
def test_a_wrong_value_is_named(changes, message, model, record):
    with pytest.raises(ValueError, match=message):
        model.predict(record | changes)


def test_each_record_must_have_each_column(model, record):
    misspelt = {name.replace("town", "Town"): cell for name, cell in record.items()}
    with pytest.raises(ValueError, match=r"The record lacks the column\(s\) 'town'. Give None"):
        model.predict(misspelt)
    with pytest.raises(ValueError, match=r"Record 1 lacks the column\(s\) 'town'"):
        model.predict([record, misspelt])
    with pytest.raises(ValueError, match="Record 1 is a list"):
        model.predict([record, [1.0]])


def test_a_model_without_names_takes_no_other_keys_than_its_own():
    values = np.random.default_rng(0).normal(size=(ROWS, 2))
    model = fit(hb.XGBRegressor, values)
    assert model.predict({"f1": values[0, 1], "f0": values[0, 0]}) == model.predict(values[:1])
    with pytest.raises(ValueError, match=r"'f0', 'f1'\. The model was trained without names"):
        model.predict({"a": 1, "b": 2})


def test_a_short_frame_is_refused_as_a_long_one_is(model, table):
    with pytest.raises(ValueError, match="'rooms' is numeric in the model"):
        model.predict(table.astype({"rooms": "category"})[:1])
    with pytest.raises(ValueError, match="duplicates"):
        model.predict(pd.concat([table, table["size"]], axis=1)[:1])


def test_the_missing_value_applies_to_numbers_and_not_to_codes(table):
    model = fit(hb.XGBRegressor, table, missing=1)
    records = table.to_dict("records")
    assert_array_equal(model.predict(records), model.predict(table))
    with pytest.warns(UserWarning, match="holds 1, which meant a missing value in training"):
        model.get_booster().inplace_predict(records)


def test_a_record_holds_its_offset(table, record):
    model = fit(hb.XGBRegressor, table, offset="rooms")
    expected = model.predict(table)[:1]
    assert_array_equal(model.predict(record), expected)
    rooms = record.pop("rooms")
    assert_array_equal(model.predict(record, base_margin=[rooms]), expected)
    with pytest.raises(ValueError, match=r"lacks the column\(s\) 'rooms'"):
        model.predict(record)


def test_a_booster_that_loads_another_model_takes_its_columns(model, table, record):
    booster, other = model.get_booster().copy(), fit(hb.XGBRegressor, table[["town", "size"]])
    booster.inplace_predict(record)
    booster.load_model(other.get_booster().save_raw())
    assert booster.inplace_predict(record) == other.predict(table)[0]


def test_a_model_from_a_file_takes_records_as_that_file_spelled_them(tmp_path):
    days, rng = pd.date_range("2024-01-01", periods=ROWS), np.random.default_rng(0)
    table = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": rng.normal(size=ROWS)})
    table["price"] = [f"${each:,}" for each in rng.integers(500, 5000, ROWS)]
    table["town"] = rng.choice(["Ely", "York", "unknown"], ROWS)
    table.to_csv(data := tmp_path / "t.csv", index=False)
    words = f"train {data} --target y --missing unknown --model {tmp_path / 'm.json'} --rounds 9"
    with pytest.raises(SystemExit, match="0"):
        main(words.split())
    model = hb.load(tmp_path / "m.json")
    expected = model.predict(hb.read_table(data, missing="unknown"))
    assert_array_equal(model.predict(table.to_dict("records")), expected)
    plain = table.assign(price=table["price"].str.replace(r"\D", "", regex=True).astype(int))
    assert_array_equal([model.predict(each)[0] for each in plain.to_dict("records")], expected)
