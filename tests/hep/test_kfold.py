import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.base import clone

import hornbeam as hb
from hornbeam import hep
from hornbeam.core import XGBoostError
from tests.export.routes import ROUTES, assert_agrees

SINGLE = hb.XGBClassifier(n_estimators=8, max_depth=4)


def events(rows=400, first=2**40):
    """Labels are noisy, so a model knows the events that it has seen. One channel is rare."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "pt": random.exponential(size=rows),
            "event": first + 7 * random.permutation(rows),
            "channel": ["tau", *random.choice(["ee", "mumu"], rows - 1)],
        }
    )
    odds = frame["pt"] + (frame["channel"] == "ee") + random.logistic(size=rows)
    return frame, np.where(odds > 1.5, "s", "b"), random.uniform(0.5, 2, rows)


@pytest.fixture(scope="module")
def model():
    return hep.KFoldClassifier(SINGLE, folds=3, by="event").fit(*events())


def test_each_event_is_scored_by_the_model_of_the_other_folds(model):
    frame, y, weights = events()
    features = frame.drop(columns="event").astype({"channel": "category"})
    for fold in range(3):
        held = (frame["event"] % 3 == fold).to_numpy()
        single = clone(SINGLE).fit(features[~held], y[~held], sample_weight=weights[~held])
        assert_array_equal(model.predict_proba(frame)[held], single.predict_proba(features[held]))
        assert_array_equal(model.predict(frame)[held], single.predict(features[held]))


def test_other_frames_records_and_orders_give_the_same_scores(model):
    frame, y, weights = events()
    expected = model.predict_proba(frame)
    assert_array_equal(model.predict_proba(frame.iloc[::-1, ::-1])[::-1], expected)
    assert_array_equal(model.predict_proba(frame[:2].to_dict("records")), expected[:2])
    assert_array_equal(model.predict_proba(frame.rename(columns=" {}".format)), expected)
    other = clone(model).fit(pl.from_pandas(frame), y, weights)
    assert_array_equal(other.predict_proba(pl.from_pandas(frame)), expected)
    assert model.predict_proba(frame[:0]).shape == (0, 2)


def test_event_numbers_of_64_bits_are_exact(model):
    frame = events()[0]
    moved = frame["event"].astype(np.uint64) + np.uint64(3 * 2**62)
    assert_array_equal(model.predict_proba(frame.assign(event=moved)), model.predict_proba(frame))


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_one_file_holds_it_all(model, tmp_path, name):
    frame = events()[0]
    model.save_model(tmp_path / name)
    for loaded in (hb.load(tmp_path / name), pickle.loads(pickle.dumps(model))):
        assert (loaded.folds, loaded.by, loaded.estimator.max_depth) == (3, "event", 4)
        assert_array_equal(loaded.predict(frame), model.predict(frame))
        assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda file: {"hornbeam_kfold": 2}, "from a newer hornbeam"),
        (lambda file: {"models": file["models"][:1]}, "fewer than two models"),
        (lambda file: {"models": [1, 2]}, "not a file"),
        (lambda file: {"by": "pt"}, "no names of their own"),
        (
            lambda file: {"models": [file["models"][0], file["models"][1].replace('"pt"', '"e"')]},
            "differ",
        ),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, change, named):
    model.save_model(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | change(document)))
    with pytest.raises(XGBoostError, match=named):
        hb.load(path)


def test_shap_values_are_those_of_each_events_model(model):
    frame = events()[0]
    values, bias = hb.interpret.shap_values(model, frame)
    assert_allclose(values.sum(axis=1) + bias, logit(model.predict_proba(frame)[:, 1]), atol=1e-4)
    assert values.shape == (400, 3)
    assert not values[:, -1].any()


def test_each_events_model_is_explained_against_the_whole_background(model):
    frame = events()[0]
    values, bias = hb.interpret.shap_values(model, frame, X_background=frame[:50])
    for fold, member in enumerate(model.estimators_):
        held = (frame["event"] % 3 == fold).to_numpy()
        expected = member.shap_values(frame[held], X_background=frame[:50])
        assert_array_equal(values[held, :-1], expected[0])
        assert_array_equal(bias[held], expected[1])


def test_the_report_takes_it(model, tmp_path):
    frame, y, _ = events()
    hb.report(model, frame, y).save(tmp_path / "r.html")
    assert "3 folds, by event" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("route", [each for each in ROUTES if each != "postgresql"])
@pytest.mark.parametrize("classes", [2, 3])
def test_an_export_picks_the_same_fold(model, tmp_path, route, classes):
    frame = events()[0]
    if classes > 2:
        model = clone(model).fit(frame, np.arange(400) % 3)
    assert_agrees(
        model, frame.assign(event=frame["event"] * np.resize([1, -1], 400)), tmp_path, route
    )


@pytest.mark.parametrize(
    ("options", "change", "named"),
    [
        ({"by": "run"}, {}, "column of event numbers, 'run'"),
        ({"folds": 1}, {}, "folds"),
        ({"folds": 2}, {"event": 2 * np.arange(400)}, "No event has 'event' % 2 == 1"),
        ({}, {"event": np.arange(400) / 2}, "whole and never missing"),
        ({}, {"event": np.nan}, "whole and never missing"),
        ({}, {"event": np.arange(400, dtype=np.float32) + 2**24}, "its type, float32, has exactly"),
        ({}, {"event": "a"}, "not text"),
        ({}, {"event": np.where(events()[1] == "s", 0, np.arange(400))}, "All events of one class"),
        ({"estimator": hb.XGBRegressor()}, {}, "must be an XGBClassifier"),
    ],
)
def test_folds_that_cannot_be_made_are_named(options, change, named):
    frame, y, _ = events()
    with pytest.raises(XGBoostError, match=named):
        hep.KFoldClassifier(**{"by": "event"} | options).fit(frame.assign(**change), y)


def test_a_warning_comes_once_though_its_numbers_differ_between_folds():
    frame, y, weights = events()
    with pytest.warns(UserWarning, match="learned nothing") as caught:
        hep.KFoldClassifier(SINGLE, folds=3, by="event").fit(frame, y, weights * 1e-4)
    assert len(caught) == 1
