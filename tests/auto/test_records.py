"""The automatic estimators score dicts, and frames of a few rows, as they do long frames."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hornbeam import AutoRegressor
from hornbeam._auto import features, kernel
from hornbeam._auto.target_encoding import GroupFinder, Grouping
from tests.auto.conftest import claims, with_notes


def assert_same(found, expected):
    """A product of matrices rounds by its shape. Near 0, the kernel's root makes that 1e-8."""
    assert_allclose(found, expected, atol=1e-7, strict=True)


def test_records_and_short_frames_take_the_fast_path(model, fresh, outputs, monkeypatch):
    frame = fresh[0][:75]
    expected, records = outputs(model, frame), frame.to_dict("records")
    monkeypatch.setattr(features.FeatureEncoder, "of_columns", pytest.fail)
    assert_array_equal(outputs(model, records), expected)
    assert_same(np.concatenate([outputs(model, each) for each in records]), expected)
    assert_same(outputs(model, frame[:3]), expected[:3])
    assert model.predict(records[1]).shape == (1,)


def test_intervals_and_shap_values_take_records(regressor, fresh):
    frame = fresh[0][:20]
    records = frame.assign(day=frame["day"].dt.strftime("%d %b %Y")).to_dict("records")
    assert_array_equal(regressor.predict_interval(records), regressor.predict_interval(frame))
    assert_array_equal(regressor.shap_values(records)[0], regressor.shap_values(frame)[0])


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"noise": "z"}, "'noise' has categories that training did not see"),
        ({"day": pd.Timestamp("2040-01-01 06:00")}, "'day' has dates beyond those of training"),
    ],
)
def test_a_surprising_value_is_warned_of_once(changes, warning, regressor, fresh):
    model, frame = pickle.loads(pickle.dumps(regressor)), fresh[0][:20].assign(**changes)
    with pytest.warns(UserWarning, match=warning):
        model.predict(frame.to_dict("records")[0])
    assert_array_equal(model.predict(frame.to_dict("records")), model.predict(frame))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"size": np.inf}, "'size' holds inf"), ({"size": "big"}, "'size' is numeric in the model")],
)
def test_a_wrong_value_is_named(changes, message, regressor, fresh):
    with pytest.raises(ValueError, match=message):
        regressor.predict(fresh[0].to_dict("records")[0] | changes)


def test_a_record_may_hold_free_text(table, fresh):
    model = AutoRegressor(n_jobs=1).fit(*with_notes(*table))
    frame = with_notes(*fresh)[0][:20]
    assert_array_equal(model.predict(frame.to_dict("records")), model.predict(frame))


def test_a_record_holds_its_exposure():
    frame, counts, _ = claims(400, 0)
    model = AutoRegressor(objective="count:poisson", exposure="years", n_jobs=1).fit(frame, counts)
    records = frame[:20].to_dict("records")
    assert_array_equal(model.predict(records), model.predict(frame[:20]))
    with pytest.raises(ValueError, match=r"lacks the column\(s\) 'years'"):
        model.predict({"age": 30, "region": "east"})


def test_groups_are_the_same_when_found_together():
    values = np.random.default_rng(0).choice([0, -0.0, 1, 2.5, -3, np.nan], (300, 3)).astype("f4")
    groupings = [Grouping.of(values[:20], each) for each in [(0,), (2,), (0, 1), (2, 0, 1)]]
    expected = np.column_stack([each.groups(values) for each in groupings])
    assert_array_equal(GroupFinder(groupings).groups(values), expected)


def test_a_few_rows_get_the_coordinates_that_many_do():
    random = np.random.default_rng(0)
    knots = [np.sort(random.normal(size=size)).astype("f4") for size in (1, 2, 7)]
    curves = [kernel.Curve(0, each, random.random(len(each), "f4"), 0.5) for each in knots]
    values = np.concatenate([*knots, random.normal(0, 3, 50), [np.nan]], dtype="f4")[:, None]
    found = kernel._CurveTable(curves).coordinates(values)
    assert_allclose(found, kernel.coordinates_of(curves, values), atol=1e-15)
