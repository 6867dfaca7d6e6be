"""A booster scores any table that holds its columns, from a frame or through a matrix."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hornbeam as hb
from hornbeam._api.metadata import schema_of

RANDOM = np.random.default_rng(0)
ROWS = 200
TABLE = pd.DataFrame(
    {
        "area": RANDOM.integers(30, 90, ROWS).astype(float),
        "town": RANDOM.choice(["Ely", "York", "Bath"], ROWS),
        "zone": pd.Categorical(RANDOM.choice([10, 20, 30], ROWS)),
        "code": RANDOM.choice(["007", "12", "A1"], ROWS),
        "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(700, size=ROWS), "D"),
        "wait": pd.to_timedelta(RANDOM.integers(99, size=ROWS), "h"),
        "note": None,
    }
)
Y = sum(TABLE[name].rank(pct=True) for name in ("area", "town", "code", "sold", "wait"))
Y = (Y + TABLE["zone"].cat.codes).to_numpy()

SAME_TABLE = {
    "another order": lambda f: f.iloc[:, ::-1],
    "more columns": lambda f: f.assign(y=1.5, name="x", at=f["sold"]),
    "polars": lambda f: pl.from_pandas(f.astype({"zone": int})),
    "arrow": pa.table,
    "objects": lambda f: f.astype(object),
    "ISO dates": lambda f: f.assign(sold=f["sold"].astype(str).astype("category")),
    "written dates": lambda f: f.assign(sold=f["sold"].dt.strftime("%d %b %Y")),
    "zones": lambda f: f.assign(sold=f["sold"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "text for durations": lambda f: f.assign(wait=f["wait"].astype(str)),
    "text for numbers": lambda f: f.assign(area=f["area"].astype(str).astype("category")),
    "integers for categories": lambda f: f.astype({"zone": int}),
    "floats for categories": lambda f: f.astype({"zone": float}),
    "text for integer categories": lambda f: f.astype({"zone": str}),
    "text in the empty column": lambda f: f.assign(note="late"),
    "dates in the empty column": lambda f: f.assign(note=f["sold"]),
}
WAYS = {
    "inplace": lambda model, frame: model.inplace_predict(frame),
    "matrix": lambda model, frame: model.predict(hb.DMatrix(frame)),
}
each_way = pytest.mark.parametrize("score", WAYS.values(), ids=WAYS)


@pytest.fixture(scope="module")
def model():
    return hb.Booster(model_file=hb.train({}, hb.DMatrix(TABLE, Y), 10).save_raw())


def test_the_model_knows_its_columns_and_uses_them(model):
    kinds = ["number", "category", "category", "category", "date", "duration", "empty"]
    assert [column.kind for column in schema_of(model).columns] == kinds
    assert list(model.get_score()) == list(TABLE)[:-1]


@each_way
@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_table_spelled_otherwise_gets_the_same_predictions(model, score, name):
    assert_array_equal(score(model, SAME_TABLE[name](TABLE)), model.inplace_predict(TABLE))


@pytest.mark.parametrize("name", SAME_TABLE)
def test_evaluation_data_may_be_spelled_otherwise(name):
    train, other, log = hb.QuantileDMatrix(TABLE, Y), SAME_TABLE[name](TABLE), {}
    evals = [(train, "own"), (hb.DMatrix(other, Y), "values")]
    evals.append((hb.QuantileDMatrix(other, Y, ref=train), "bins"))
    hb.train({}, train, 3, evals=evals, evals_result=log, verbose_eval=False)
    assert log["own"] == log["values"] == log["bins"]


@each_way
def test_numbers_match_the_text_categories_that_spell_them(model, score):
    rows = TABLE[TABLE["code"] != "A1"]
    assert_array_equal(score(model, rows.astype({"code": int})), model.inplace_predict(rows))


@each_way
def test_dates_match_the_text_categories_that_spell_them(score):
    frame = pd.DataFrame({"day": ["2024-01-01", "2024-06-01"] * 5})
    model = hb.train({}, hb.DMatrix(frame, [0, 1] * 5), 2)
    assert_array_equal(score(model, frame.apply(pd.to_datetime)), model.inplace_predict(frame))


@each_way
def test_one_row_of_nulls_has_no_types_to_differ_in(model, score):
    expected = model.inplace_predict(np.full((1, TABLE.shape[1]), np.nan))
    for dtype in (object, float, "string", "category", "datetime64[ns]"):
        assert score(model, pd.DataFrame([dict.fromkeys(TABLE)], dtype=dtype)) == expected


def test_a_frames_other_columns_are_not_even_read(model):
    frame = TABLE.assign(tags=[["a"]] * ROWS, far=np.inf)
    assert_array_equal(model.inplace_predict(frame), model.inplace_predict(TABLE))


@each_way
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"area": ["1"] * 7 + ["12 500"] * 193}, r"'area' is numeric .*\(row 7: '12 500'\)"),
        ({"area": TABLE["sold"]}, "'area' is numeric in the model, but its type here is dates"),
        ({"town": 1}, "'town' is categorical in the model, but its type here is numbers"),
        ({"sold": 20210101}, "'sold' holds dates in the model, but its type here is numbers"),
        ({"sold": "soon"}, "'sold' holds 'soon'"),
        ({"sold": "03/04/2021"}, "'sold' holds '03/04/2021'"),
        ({"sold": "18:00"}, r"'sold' holds dates in the model.*'18:00'"),
        ({"wait": "5"}, r"'wait' holds durations in the model.*'5'"),
    ],
)
def test_a_column_that_cannot_be_converted_is_named(model, score, change, cause):
    with pytest.raises(ValueError, match=cause):
        score(model, TABLE.assign(**change))


def test_ids_that_a_matrix_has_rounded_are_not_matched():
    frame = pd.DataFrame({"id": [2**30, 2**30 + 1] * 5})
    model = hb.train({}, hb.DMatrix(frame.astype("category"), [0, 1] * 5), 2)
    assert np.ptp(model.inplace_predict(frame)) > 0
    with pytest.warns(UserWarning, match="float32"):
        matrix = hb.DMatrix(frame)
    with pytest.raises(ValueError, match="float32 cannot tell its categories apart"):
        model.predict(matrix)


def in_days(frame):
    day = pd.Timedelta(days=1)
    return frame.assign(sold=(frame["sold"] - pd.Timestamp(0)) / day, wait=frame["wait"] / day)


@each_way
def test_days_stand_for_dates_with_a_warning_and_xgboost_takes_them_too(model, score):
    frame = in_days(TABLE).astype({"town": "category", "code": "category", "note": float})
    with pytest.warns(UserWarning, match="'(sold|wait)' holds .* taken as days"):
        assert_array_equal(score(model, frame), model.inplace_predict(TABLE))
    theirs = xgboost.Booster(model_file=model.save_raw()).inplace_predict(frame)
    assert_allclose(theirs, model.inplace_predict(TABLE), rtol=1e-6)


def test_without_validation_columns_go_by_position(model):
    renamed = SAME_TABLE["ISO dates"](TABLE).add_prefix("x")
    expected = model.inplace_predict(TABLE)
    assert_array_equal(model.inplace_predict(renamed, validate_features=False), expected)
    assert_array_equal(model.predict(hb.DMatrix(renamed), validate_features=False), expected)


def test_a_sparse_matrix_with_names_is_matched_by_them_and_stays_sparse():
    values = sparse.random_array((ROWS, 3), density=0.5, rng=0, format="csr", dtype="f4")
    matrix = hb.DMatrix(values, values.sum(axis=1), feature_names=list("abc"))
    model, other = hb.train({}, matrix, 3), values[:, [2, 0, 0, 1]]
    found = model.predict(hb.DMatrix(other, feature_names=list("cxab")))
    assert_array_equal(found, model.predict(matrix))


def test_continued_training_takes_text_dates_but_no_new_column(model):
    def continued(frame):
        return hb.train({}, hb.DMatrix(frame, -Y), 2, xgb_model=model).save_raw()

    assert continued(SAME_TABLE["ISO dates"](TABLE)) == continued(TABLE)
    with pytest.raises(ValueError, match="does not know 'new'"):
        continued(TABLE.assign(new=1))


@pytest.mark.parametrize(("name", "kind"), [("town", "category"), ("sold", "date")])
def test_continued_training_learns_a_column_that_was_empty(model, name, kind):
    frame = TABLE.assign(note=TABLE[name].to_numpy()[::-1])
    later = hb.train({}, hb.DMatrix(frame, 9 * frame["note"].rank(pct=True)), 2, xgb_model=model)
    later = hb.Booster(model_file=later.save_raw())
    assert schema_of(later).columns[-1].kind == kind
    assert "note" in later.get_score()
    assert later.inplace_predict(frame[3:4]) == later.inplace_predict(frame)[3]


@each_way
def test_a_booster_takes_its_offset_from_the_table(score):
    frame = TABLE.assign(start=np.linspace(0, 1, ROWS))
    estimator = hb.XGBRegressor(n_estimators=3, offset="start").fit(frame, Y)
    assert_array_equal(score(estimator.get_booster(), frame), estimator.predict(frame))
    with pytest.raises(ValueError, match="not as both"):
        estimator.get_booster().inplace_predict(frame, base_margin=Y)


@each_way
def test_a_booster_warns_of_the_missing_value_that_it_was_not_told(score):
    frame = TABLE.assign(area=TABLE["area"].mask(TABLE.index < 9, -999))
    booster = hb.XGBRegressor(n_estimators=1, missing=-999).fit(frame, Y).get_booster()
    with pytest.warns(UserWarning, match="'area' holds -999.* Pass missing=-999"):
        score(booster, frame)


@pytest.mark.parametrize("kinds", [[1], {"date": 3}, {"colour": [0]}, {"date": ["0"]}])
def test_damaged_kinds_are_refused(model, kinds):
    document = json.loads(model.save_raw("json"))
    document["learner"]["attributes"]["hornbeam"] = json.dumps({"format": 1, "kinds": kinds})
    with pytest.raises(ValueError, match="kinds of its columns are damaged"):
        hb.Booster(model_file=json.dumps(document).encode()).inplace_predict(TABLE)


def test_a_category_that_equals_the_missing_value_is_found_among_numbers_too():
    table = pd.DataFrame({"k": pd.Categorical([-1, 0, 1, None] * 30)})
    model = hb.XGBRegressor(missing=-1, n_estimators=20).fit(table, [1, 2, 3, 9] * 30)
    assert (model.predict(table.astype(float)) == model.predict(table)).all()


def test_a_row_that_comes_as_a_series_is_told_what_to_pass():
    table = pd.DataFrame({"x": [1.5, 2.5], "town": ["Ely", "York"]})
    model = hb.XGBRegressor(n_estimators=1).fit(table, [1, 9])
    with pytest.raises(ValueError, match=r"this is a series.*row\.to_dict"):
        model.predict(table.iloc[0])
