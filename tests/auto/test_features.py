import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam
from hornbeam import AutoRegressor
from hornbeam._auto.features import FeatureEncoder, read_frame
from hornbeam._auto.row_ids import find_row_ids
from hornbeam._tabular.schema import Schema
from hornbeam.core import XGBoostError
from tests.export.routes import assert_agrees
from tests.stored import make_table_files

SPELLINGS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "polars dates": lambda frame: pl.from_pandas(frame).with_columns(pl.col("day").dt.date()),
    "arrow": pa.table,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "array": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
    "text for categories": lambda frame: frame.astype({"noise": str, "shop": "category"}),
    "text for dates": lambda frame: frame.assign(day=frame["day"].dt.strftime("%Y-%m-%d")),
    "blank dates": lambda f: f.assign(day=f["day"].dt.strftime("%Y-%m-%d").fillna("")),
    "python dates": lambda frame: frame.assign(day=frame["day"].dt.date),
    "zones": lambda f: f.assign(day=f["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "other levels": lambda f: f.assign(noise=f["noise"].cat.set_categories(list("zcba"))),
}


def features(data, scored=None):
    frame, has_names = read_frame(data)
    encoder = FeatureEncoder.fit(frame, Schema(has_names=has_names))
    return encoder.transform(*read_frame(data if scored is None else scored))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_spelled_otherwise_trains_and_predicts_the_same(name, table, regressor):
    frame, other = table[0], SPELLINGS[name](table[0])
    assert_array_equal(features(other), features(frame))
    assert_array_equal(regressor.predict(other), regressor.predict(frame))


def test_columns_go_by_name_and_the_callers_frame_is_not_changed(regressor, fresh):
    frame = fresh[0].astype(object).iloc[:, ::-1].assign(extra=1)
    before = frame.copy()
    assert_array_equal(regressor.predict(frame), regressor.predict(fresh[0]))
    pd.testing.assert_frame_equal(frame, before)
    assert regressor.feature_names_in_.tolist() == list(fresh[0])


def test_names_with_outer_spaces_are_found(regressor, fresh):
    padded = fresh[0].rename(columns=" {}".format)
    assert_array_equal(regressor.predict(padded), regressor.predict(fresh[0]))


def test_columns_with_numbers_for_labels_go_by_those():
    frame = pd.DataFrame([[1, 2], [0, 0]])
    assert_array_equal(features(frame, frame[[1, 0]]), frame)


def test_a_date_gives_its_place_in_the_week_the_year_and_the_day():
    moments = pd.to_datetime(["2024-03-01 06:00", "1969-12-31 00:00", None])
    expected = [[19_783.25, 4, 60, 21_600], [-1, 2, 364, 0], [np.nan] * 4]
    assert_array_equal(features(pd.DataFrame({"at": moments})), expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_times_durations_and_booleans_with_nulls_are_numbers(library):
    cells = {
        "time": [datetime.time(0), datetime.time(6), None],
        "wait": [datetime.timedelta(0), datetime.timedelta(hours=36), None],
        "flag": [False, True, None],
        "money": [decimal.Decimal(0), decimal.Decimal("2.5"), None],
    }
    assert_array_equal(
        features(library.DataFrame(cells)), [[0] * 4, [0.25, 1.5, 1, 2.5], [np.nan] * 4]
    )


def test_numbers_and_durations_do_not_pass_for_each_other_in_silence():
    waits = pd.DataFrame({"wait": pd.to_timedelta([0, 36], "h")})
    with pytest.warns(UserWarning, match="'wait' holds durations in the model, but numbers here"):
        assert_array_equal(features(waits, pd.DataFrame({"wait": [0, 1.5]})), features(waits))
    with pytest.raises(XGBoostError, match="'wait' holds durations in the model"):
        features(waits, waits.astype(np.int64) * 1000)
    with pytest.raises(XGBoostError, match="'wait' is numeric in the model"):
        features(waits.astype(np.int64), waits)


def test_a_first_format_model_takes_durations_for_numbers_once_saved_again(tmp_path):
    old = hornbeam.load(Path(__file__).parents[1] / "stored/golden/tables-0.1/model-auto.ubj")
    old.save_model(tmp_path / "model.ubj")
    frame = make_table_files.table()[0]
    assert_array_equal(hornbeam.load(tmp_path / "model.ubj").predict(frame), old.predict(frame))


def test_large_close_numbers_stay_apart():
    assert_array_equal(features(np.array([[10**15], [10**15 + 1]])), [[0], [1]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float32_and_its_decimals_score_alike_by_every_route(dtype, tmp_path):
    random = np.random.default_rng(0)
    decimals = pd.DataFrame(
        {
            "density": random.integers(9900, 9990, 300) / 10_000,
            "depth": random.integers(-160, -46, 300) / 10,
            "thirds": random.integers(1, 40, 300) / 3,
        }
    )
    singles, y = decimals.astype(np.float32), np.sin(decimals * 997).sum(axis=1)
    AutoRegressor().fit(decimals.astype(dtype), y).save_model(tmp_path / "model.json")
    model = hornbeam.load(tmp_path / "model.json")
    expected = model.predict(singles)
    assert_array_equal(model.predict(decimals), expected)
    assert_array_equal(model.predict(decimals.to_dict("records")), expected)
    assert_agrees(model, decimals, tmp_path, "py")


def test_epoch_seconds_keep_the_digits_that_float32_lacks():
    seconds = np.arange(100) * 100_003
    assert_array_equal(features(1_700_000_000 + seconds[:, None])[:, 0], seconds)


def test_one_row_of_nulls_and_no_rows_are_predicted(model, fresh, outputs):
    nulls = pd.DataFrame([dict.fromkeys(fresh[0])])
    assert np.isfinite(outputs(model, nulls)).all()
    assert_array_equal(outputs(model, nulls.astype(float)), outputs(model, nulls))
    assert outputs(model, fresh[0][:0]).shape[0] == 0


def test_an_unseen_category_has_no_effect_and_warns_once(table):
    frame = table[0][["shop"]].dropna()
    y = table[1][frame.index]
    model, new = AutoRegressor().fit(frame, y), pd.DataFrame({"shop": ["new", "newer"]})
    with pytest.warns(UserWarning, match="'shop' has categories that training did not see.*'new'"):
        model.predict(new)
    assert_allclose(model.predict(new), y.mean(), atol=0.7)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda f: f.drop(columns="shop"), r"lacks the column\(s\) 'shop'"),
        (lambda f: f.assign(shop=1), "'shop' is categorical in the model"),
        (lambda f: f.assign(size="large"), "'size' is numeric in the model"),
        (lambda f: f.assign(size=f["day"]), "'size' is numeric in the model"),
        (lambda f: f.assign(day=3), "'day' holds dates in the model"),
        (
            lambda f: f.assign(day="03/04/2021"),
            "'day' holds '03/04/2021' in row .*day or the month",
        ),
        (lambda f: f.assign(size=np.inf), "'size' holds inf"),
        (lambda f: f.assign(size=[[1]] * len(f)), "'size' has the type"),
        (lambda f: f.to_numpy()[:, 1:], "4 features, but AutoRegressor is expecting 5"),
    ],
)
def test_a_column_that_changed_is_named(regressor, fresh, change, named):
    with pytest.raises(XGBoostError, match=named):
        regressor.predict(change(fresh[0]))


def test_numbers_or_dates_with_a_stray_word_get_a_warning():
    with pytest.warns(UserWarning, match="most of its values are dates, unlike 'soon'"):
        features(pd.DataFrame({"due": ["2024-01-01", "2024-01-02", "soon"]}))
    with pytest.warns(UserWarning, match="most of its values are numbers, unlike 'n/a'"):
        features(pd.DataFrame({"age": [*map(str, range(20)), "n/a"]}))


@pytest.mark.parametrize("start", [1_700_000_000, 1.7e12, -1e9])
def test_close_numbers_that_a_far_one_makes_float32_merge_get_a_warning(start):
    close = start + np.arange(200) % 60
    features(pd.DataFrame({"time": close}))
    with pytest.warns(UserWarning, match="'time' has values .* float32 makes them equal.*unknown"):
        features(pd.DataFrame({"time": np.r_[0, close]}))


def test_timestamps_in_bursts_over_years_are_not_blamed_on_unknown_values():
    seconds = 1_500_000_000 + np.arange(200) // 5 * 5_000_000 + np.arange(200) % 5
    with pytest.warns(UserWarning, match="makes them equal, as its range leaves steps of up to 16"):
        features(pd.DataFrame({"time": seconds}))


def test_integers_that_even_float64_merges_get_a_warning():
    with pytest.warns(UserWarning, match="'key' has integers so large .* float32 makes them equal"):
        features(pd.DataFrame({"key": 2**60 + np.arange(200) % 60}))


def test_times_within_the_same_seconds_get_a_warning():
    start = pd.Timestamp("2024-01-01")
    features(pd.DataFrame({"at": start + pd.to_timedelta(np.arange(200) * 900, "ms")}))
    with pytest.warns(UserWarning, match="'at' has times so close that its float32 features"):
        features(pd.DataFrame({"at": start + pd.to_timedelta(np.arange(200) * 20, "ms")}))


def row_ids(data):
    frame, has_names = read_frame(data)
    encoder = FeatureEncoder.fit(frame, Schema(has_names=has_names))
    return find_row_ids(encoder, encoder.transform(frame, has_names)).tolist()


SHUFFLED = np.random.default_rng(0).permutation(100)
SCATTERED = np.random.default_rng(0).choice(10**6, 100, replace=False)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(100)),
        ("order", SHUFFLED[:75] + 5000.0),
        ("invoice", SHUFFLED * 10),
        ("customer_id", SCATTERED),
        ("EventId", SCATTERED),
        ("line", np.r_[np.nan, SHUFFLED]),
        ("name", [f"row {each}" for each in SHUFFLED]),
    ],
)
def test_a_column_that_looks_like_a_row_id_gets_a_warning(name, values):
    with pytest.warns(UserWarning, match=f"'{name}' looks like a row id"):
        assert row_ids(pd.DataFrame({name: values})) == [True]


def test_a_row_id_is_found_in_a_table_that_was_repeated():
    frame = pd.DataFrame({"id": SHUFFLED, "size": SCATTERED / 7})
    with pytest.warns(UserWarning, match="'id' looks like a row id"):
        AutoRegressor().fit(pd.concat([frame] * 2), np.tile(SCATTERED, 2))


def test_quantities_and_repeated_ids_are_not_taken_for_row_ids():
    days = pd.date_range("2024-01-01", periods=100)
    columns = {"paid": SCATTERED, "shop_id": SHUFFLED // 2, "size": SHUFFLED / 7, "day": days}
    assert row_ids(pd.DataFrame(columns)) == [False] * 7
