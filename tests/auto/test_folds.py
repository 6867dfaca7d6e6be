"""Rows that come in groups or in time, and folds of the user's own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto.cross_validation import Fold
from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.losses import SquaredError
from hornbeam._auto.target_encoding import TargetEncoder
from hornbeam._auto.targets import WeightedTarget
from hornbeam._auto.words import WordRegression
from hornbeam.core import XGBoostError
from tests.auto.conftest import patients, series

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("cv", [None, GroupKFold(4)], ids=["its own folds", "a splitter"])
def test_with_groups_the_loss_and_intervals_hold_for_new_patients(cv):
    frame, y, groups = patients(150, 0)
    new = patients(2000, 1, visits=1)[:2]
    misled = AutoRegressor().fit(frame, y)
    assert coverage(misled, *new) < 0.8
    model = AutoRegressor(cv=cv).fit(frame, y, groups=[f"p{each}" for each in groups])
    assert rmse(model, *new) < 0.97 * rmse(misled, *new)
    assert model.validation_loss_ == pytest.approx(rmse(model, *new), rel=0.12)
    assert coverage(model, *new) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)], ids=["its own folds", "a splitter"])
def test_with_time_a_trend_is_carried_on_and_the_intervals_hold(cv):
    frame, y = series(1000)
    rows = np.arange(750) if cv else RANDOM(0).permutation(750)
    model = AutoRegressor(time="day", cv=cv).fit(frame.iloc[rows], y[rows])
    assert rmse(model, frame[750:], y[750:]) < 1.25
    assert coverage(model, frame[750:], y[750:]) == pytest.approx(0.9, abs=0.07)
    assert model.summary().loc["trees", "weight"] == 0
    values, bias = model.shap_values(frame[750:])
    assert values.sum(axis=1) + bias == pytest.approx(model.predict(frame[750:]), abs=1e-4)


def test_without_time_later_dates_get_one_warning():
    frame, y = series(400)
    model = AutoRegressor().fit(frame[:300], y[:300])
    model.predict(frame[:303])  # A few days later is as likely as not.
    with pytest.warns(UserWarning, match=r"'day' has dates beyond.* time='day'") as caught:
        assert coverage(model, frame[300:], y[300:]) < 0.6
    model.predict(frame[300:])
    assert len(caught) == 1


def test_a_step_long_ago_is_no_trend():
    frame, y = series(800, slope=0)
    y += 10 * (np.arange(800) > 100)
    model = AutoRegressor(time="day").fit(frame[:600], y[:600])
    assert model.summary().loc["trees on a trend", "weight"] == 0
    assert rmse(model, frame[600:], y[600:]) < 1.4


def test_counts_grow_by_a_factor_along_a_column_of_numbers():
    frame = pd.DataFrame({"week": np.arange(600)})
    means = 20 * np.exp(frame["week"] / 200)
    counts = RANDOM(0).poisson(means)
    model = AutoRegressor(time="week", objective="poisson").fit(frame[:450], counts[:450])
    assert model.predict(frame[450:]) == pytest.approx(means[450:], rel=0.1)


def test_classes_drift_with_time():
    frame = pd.DataFrame({"t": np.arange(3000.0), "x": RANDOM(0).normal(size=3000)})
    y = frame["x"] + frame["t"] / 1000 + RANDOM(1).logistic(size=3000) / 2 > 1.5
    model = AutoClassifier(time="t").fit(frame[:2000], y[:2000])
    assert model.predict_proba(frame[2000:])[:, 1].mean() == pytest.approx(
        y[2000:].mean(), abs=0.05
    )


@pytest.mark.parametrize(
    "times", [RANDOM(0).random(200), RANDOM(0).integers(3, size=200), [0, 1, 2]]
)
def test_forward_folds_hold_out_only_later_rows_and_reach_the_last(times):
    times = np.array(times, np.float32)
    split = FoldSplit.forward(times, 5)
    for trained, held_out in zip(split.trained, split.held_out, strict=True):
        assert times[trained].max() < times[held_out].min()
    assert times[split.validated].max() == times.max()


@pytest.mark.parametrize("kind", ["categories", "words"])
def test_with_time_an_encoding_depends_on_no_later_target(kind):
    times, codes = np.arange(300, dtype=np.float32), RANDOM(0).integers(3, size=300)
    split = FoldSplit.forward(times, 5)
    source = TargetEncoder(codes[:, None].astype(np.float32), (0,), split, prior=5)
    if kind == "words":
        source = WordRegression(0, ["a", "b"], np.array(["a", "b", "a b"], object), codes, split)

    def columns(y):
        zeros = np.zeros((300, 1))
        target = WeightedTarget(SquaredError(), y[:, None], np.ones(300), zeros)
        return source.columns(Fold(0, split.trained[-1], split.held_out[-1], target, zeros))

    y = RANDOM(1).normal(size=300)
    before, after = columns(y), columns(np.where(times >= 150, y + 100, y))
    assert before[:151] == pytest.approx(after[:151], abs=1e-6)
    assert (before[200:, 0] != after[200:, 0]).all()


def test_a_splitter_and_its_list_of_folds_agree_where_rows_have_no_weight(table):
    frame, y = table[0][:300], table[1][:300]
    weights = np.arange(300) % 4 > 0
    y, splitter = np.where(weights, y, 1e9), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    one, other = (
        AutoRegressor(cv=cv).fit(frame, y, weights)
        for cv in (splitter, list(splitter.split(frame)))
    )
    assert one.validation_loss_ == other.validation_loss_ < 2
    assert len(one._model.conformal.scores) == 2 * weights.sum()


def test_a_number_of_folds_is_taken(table):
    frame, y = table[0][:100], table[1][:100]
    assert_array_equal(*(AutoRegressor(cv=cv).fit(frame, y).predict(frame) for cv in (None, 5)))
    losses = {AutoRegressor(cv=cv).fit(frame, y).validation_loss_ for cv in (2, 3)}
    assert len(losses) == 2


@pytest.mark.parametrize(
    ("arguments", "groups", "named"),
    [
        ({"cv": 1}, None, "2 folds or more"),
        ({"cv": "five"}, None, "cv must be a number of folds"),
        ({"cv": [([0, 1], [99])]}, None, "row numbers below 30"),
        ({"cv": [([0, 1], [1, 2])]}, None, "tests on rows that it trains on"),
        ({"cv": [([0, 1], [])]}, None, "Fold 0 of cv"),
        ({"cv": iter([])}, None, "no folds"),
        ({"cv": KFold(2)}, [1, 2], "a label for each of the 30 rows"),
        ({}, ["a"] * 30, "only one group"),
        ({}, ["a", None, "b"] * 10, "missing in row 1"),
        ({"time": "day"}, range(30), "not both"),
        ({"time": "when"}, None, "time must be the name of a column of X, not 'when'"),
        ({"time": "gappy"}, None, "'gappy' is missing in 1 row"),
        ({"time": "name"}, None, "must hold dates or numbers"),
        ({"time": "flag"}, None, "3 distinct values"),
    ],
)
def test_bad_folds_are_named(arguments, groups, named):
    frame, y = series(30)
    frame = frame.assign(gappy=frame["day"].shift(), name=["a", "b", "c"] * 10, flag=[0, 1] * 15)
    with pytest.raises(XGBoostError, match=named):
        AutoRegressor(**arguments).fit(frame, y, groups=groups)
