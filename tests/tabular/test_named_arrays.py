import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hornbeam
from hornbeam import hep

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "pt": np.where(RANDOM.random(60) < 0.2, np.nan, RANDOM.normal(size=60)),
        "n": RANDOM.integers(4, size=60),
        "channel": RANDOM.choice(["ee", "mumu"], 60),
    }
)
Y = (FRAME.pt.fillna(1) + FRAME.n + (FRAME.channel == "ee") > 2).to_numpy(int)
LISTS = {name: column.tolist() for name, column in FRAME.items()}
TABLES = {
    "arrays": {name: np.array(cells) for name, cells in LISTS.items()},
    "lists": LISTS,
    "series": {
        "pt": FRAME.pt.set_axis(FRAME.index[::-1]),
        "n": FRAME.n,
        "channel": pl.Series(LISTS["channel"]),
    },
    "structured": np.array(
        list(zip(*LISTS.values(), strict=True)), [("pt", ">f8"), ("n", ">i4"), ("channel", "S4")]
    ),
    "awkward": ak.nan_to_none(ak.Array(LISTS)),
}


def fit(table, **options):
    return hornbeam.XGBClassifier(n_estimators=3, min_child_weight=0, **options).fit(table, Y)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_they_train_and_score_as_their_frame_does(table):
    model, expected = fit(table), fit(FRAME).predict_proba(FRAME)
    assert list(model.feature_names_in_) == list(FRAME)
    np.testing.assert_array_equal(model.predict_proba(table), expected)
    np.testing.assert_array_equal(
        model.get_booster().predict(hornbeam.DMatrix(table)), expected[:, 1]
    )


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_model_of_one_feature_picks_its_column(table):
    model = fit(FRAME[["pt"]])
    np.testing.assert_array_equal(model.predict_proba(table), model.predict_proba(FRAME))


def test_a_dict_of_values_is_still_one_record():
    model, record = fit(FRAME), {"pt": np.array(0.5)[()], "n": 3, "channel": "ee"}
    as_columns = {name: [cell] for name, cell in record.items()}
    np.testing.assert_array_equal(model.predict_proba(record), model.predict_proba(as_columns))
    assert len(model.predict(record | {"unused": [1, 2]})) == 1


@pytest.mark.filterwarnings("ignore:time_limit cut the fit short")
def test_an_automatic_estimator_takes_them():
    model = hornbeam.AutoClassifier(time_limit=0.01, cv=2).fit(TABLES["awkward"], Y)
    np.testing.assert_array_equal(model.predict_proba(LISTS), model.predict_proba(FRAME))


def test_a_model_finds_its_elements_and_nested_fields_among_other_lists():
    jets = [[float(pt)] * n for pt, n in zip(range(60), FRAME.n, strict=True)]
    events = ak.Array({"Jet": ak.zip({"pt": jets}), "MET": ak.zip({"pt": LISTS["pt"]}), "x": jets})
    flat = pd.DataFrame({"Jet.pt[1]": np.where(FRAME.n > 1, range(60), np.nan), "MET.pt": FRAME.pt})
    model = fit(flat)
    as_objects = {"Jet.pt": np.array(list(map(np.array, jets)), object), "MET.pt": FRAME.pt}
    for table in (events, as_objects):
        np.testing.assert_array_equal(model.predict_proba(table), model.predict_proba(flat))


JETS = [[float(pt), 60.0 - pt, 1.0][:n] for pt, n in zip(range(60), FRAME.n, strict=True)]
EVENTS = {"event": [*range(60)], "start": [[each % 3 / 9] for each in range(60)], "Jet_pt": JETS}
FLAT = pd.DataFrame(
    {
        "event": EVENTS["event"],
        "start[0]": np.ravel(EVENTS["start"]),
        "Jet_pt[1]": np.where(FRAME.n > 1, 60 - np.arange(60), np.nan),
    }
)
WITH_OFFSET = hornbeam.XGBClassifier(n_estimators=3, min_child_weight=0, offset="start[0]")


@pytest.mark.filterwarnings("ignore:time_limit cut the fit short", "ignore:.*like a row id")
@pytest.mark.parametrize(
    "model",
    [
        hornbeam.XGBClassifier(n_estimators=3, min_child_weight=0),
        WITH_OFFSET,
        hep.KFoldClassifier(WITH_OFFSET, folds=2, by="event"),
        hornbeam.AutoClassifier(time_limit=0.01, cv=2, offset="start[0]"),
    ],
    ids=["booster", "offset", "k-fold", "automatic"],
)
def test_any_model_finds_its_elements_in_any_table_of_lists(model):
    expected = model.fit(FLAT, Y).predict_proba(FLAT)
    frames = pd.DataFrame(EVENTS, range(60, 0, -1)), pl.DataFrame(EVENTS), pa.table(EVENTS)
    for table in (ak.Array(EVENTS), EVENTS, *frames, frames[2].to_pandas()):
        np.testing.assert_array_equal(model.predict_proba(table), expected)
    scores = hornbeam.evaluate(model, ak.Array(EVENTS), Y)
    pd.testing.assert_frame_equal(scores, hornbeam.evaluate(model, FLAT, Y))


def test_an_element_that_cannot_be_found_is_named():
    model = fit(FLAT)
    for table in (ak.Array(EVENTS)[["event", "Jet_pt"]], pd.DataFrame(EVENTS | {"start": 1.0})):
        with pytest.raises(ValueError, match=r"lacks 'start\[0\]'"):
            model.predict(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ak.Array({"Jet_pt": [[1.0]] * 60}), r"such as 'Jet_pt\[0\]'"),
        (np.zeros(60, [("p", "f4", 3)]), "'p' holds a list in each row"),
        ({"a": np.zeros(60), "b": np.zeros(59)}, "'b' has 59 values, but 'a' has 60"),
    ],
)
def test_columns_that_make_no_table_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        fit(table)
