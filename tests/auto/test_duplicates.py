"""Copies of a row count as one weighted row. Rows that are equal by chance stay apart."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto.duplicates import merge_duplicates
from hornbeam._auto.folds import FoldSplit
from hornbeam._auto.losses import SquaredError
from hornbeam._auto.targets import WeightedTarget


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rows_left(X, y):
    weights, offsets = np.ones(len(y)), np.zeros((len(y), 1))
    if y.dtype.kind == "f":
        target = WeightedTarget(SquaredError(), y[:, None], weights, offsets)
    else:
        target = WeightedTarget.of_classes(y, int(y.max()) + 1, weights, offsets)
    return len(merge_duplicates(X.astype(np.float32), target)[0])


def test_a_repeated_table_gives_the_model_of_the_table(table, fresh, regressor):
    frame, amount = table
    model = AutoRegressor(n_jobs=1).fit(pd.concat([frame] * 3), np.tile(amount, 3))
    assert model.validation_loss_ == pytest.approx(regressor.validation_loss_)
    assert_allclose(model.predict_interval(fresh[0]), regressor.predict_interval(fresh[0]), 1e-5)


def test_an_oversampled_class_gives_the_model_of_class_weights(random):
    X, y = random.normal(size=(400, 3)), random.random(400) < 0.1
    copies = np.where(y, 8, 1)
    repeated = AutoClassifier().fit(X.repeat(copies, axis=0), y.repeat(copies))
    weighted = AutoClassifier().fit(X, y, sample_weight=copies)
    assert_allclose(repeated.predict_proba(X), weighted.predict_proba(X), atol=1e-6)
    assert repeated.validation_loss_ > 0.6  # The labels are noise.


def test_copies_that_differ_in_weight_add_their_weights(random):
    X, y = random.normal(size=(50, 2)).astype(np.float32), random.normal(size=(50, 1))
    X[::5, 0] = np.nan
    weights = random.uniform(0.1, 2, (3, 50))
    target = WeightedTarget(SquaredError(), np.tile(y, (3, 1)), weights.ravel(), np.zeros((150, 1)))
    values, merged = merge_duplicates(np.tile(X, (3, 1)), target)
    assert_array_equal(values, X)
    assert_array_equal(merged.outcomes, y)
    assert_allclose(merged.weights, weights.sum(axis=0) / weights.sum(axis=0).mean())


@pytest.mark.parametrize("is_regression", [True, False])
@pytest.mark.parametrize(
    ("draw", "copies"),
    [
        (lambda random: random.normal(size=(300, 1)), 3),
        (lambda random: random.normal(size=(300, 4)), 40),
        (lambda random: random.integers(100, size=(300, 3)), 2),
        (lambda random: random.integers(4, size=(300, 10)), 5),
        (lambda random: random.integers(100, size=(300, 3)), 20),
    ],
    ids=["one measurement", "many copies", "whole numbers", "many categories", "repeated often"],
)
def test_copies_are_found(random, draw, copies, is_regression):
    X, noise = draw(random), random.normal(size=300)
    rows = random.permutation(300 * copies) % 300
    assert rows_left(X[rows], (noise if is_regression else noise > 0)[rows]) == 300


@pytest.mark.parametrize("columns", [1, 3, 4, 5, 6])
def test_a_noisy_number_shows_the_copies_among_few_categories(random, columns):
    X, y = random.integers(3, size=(300, columns)), random.normal(size=300)
    assert rows_left(np.tile(X, (3, 1)), np.tile(y, 3)) == 300


@pytest.mark.parametrize("target", ["noisy class", "exact class", "exact number", "count"])
@pytest.mark.parametrize("shape", ["few", "grid", "one column", "one-hot", "redundant"])
def test_rows_that_are_equal_by_chance_stay_apart(random, shape, target):
    first, second = random.integers(20, size=(2, 3000))
    X = {
        "few": np.column_stack([first % 3, second % 4]),
        "grid": np.column_stack([first, second]),
        "one column": (20 * first + second)[:, None],
        "one-hot": np.hstack([np.eye(20)[first], np.eye(20)[second]]),
        "redundant": np.column_stack([first, first, first // 2, first // 5, second % 5]),
    }[shape]
    effect = random.normal(size=400)[np.unique(X, axis=0, return_inverse=True)[1]]
    y = {
        "noisy class": effect + random.normal(size=3000) > 0,
        "exact class": effect > 0,
        "exact number": effect,
        "count": random.poisson(np.exp(effect / 2)).astype(float),
    }[target]
    is_ambiguous = shape == "redundant" and target.startswith("exact")
    with pytest.warns(UserWarning, match="If they are copies") if is_ambiguous else nullcontext():
        assert rows_left(X, y) > (2950 if target == "count" else 2999)


def test_a_repeated_grid_is_every_possible_row_and_stays_apart(random):
    X, y = np.indices((8, 8)).reshape(2, -1).T, random.random(64) < 0.5
    assert rows_left(np.tile(X, (20, 1)), np.tile(y, 20)) == 1280


def discrete(random, rows):
    """Of 2,480 possible rows, so that some are equal by chance."""
    return np.column_stack([random.integers(size, size=rows) for size in (62, 8, 5)])


def test_an_oversampled_class_is_found_among_rows_that_are_also_equal_by_chance(random):
    X, y = discrete(random, 500), random.random(500) < 0.15
    rows = np.r_[np.arange(500), random.choice(np.flatnonzero(y), 350)]
    assert 490 < rows_left(X[rows], y[rows]) <= 500
    assert AutoClassifier().fit(X[rows], y[rows]).validation_loss_ > 0.6  # The labels are noise.


def test_a_rare_class_with_few_possible_rows_is_not_oversampled(random):
    X, y = discrete(random, 500), random.random(500) < 0.15
    X[y] %= [5, 4, 2]
    assert rows_left(X, y) == 500


@pytest.mark.parametrize("distinct", [15, 150])
def test_rows_that_may_be_copies_or_a_small_population_get_a_warning(random, distinct):
    X, y = discrete(random, distinct), random.normal(size=distinct)
    rows = random.integers(distinct, size=20 * distinct)
    with pytest.warns(UserWarning, match="If they are copies.* sample_weight"):
        assert rows_left(X[rows], y[rows]) == len(rows)


def coverage(model, X, y):
    lower, upper = model.predict_interval(X, coverage=0.9).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.fixture
def subjects(random):
    frame = pd.DataFrame(random.normal(size=(1200, 2)), columns=["a", "b"])
    return frame, (frame.a + np.sin(2 * frame.b) + random.normal(0, 0.5, 1200)).to_numpy()


def test_measurements_of_one_subject_share_a_fold(subjects, random):
    (frame, y), rows = subjects, np.tile(np.arange(200), 3)
    model = AutoRegressor().fit(frame.iloc[rows], y[rows] + random.normal(0, 0.01, 600))
    assert coverage(model, frame[200:], y[200:]) > 0.8


@pytest.mark.parametrize("spelling", [int, "row {}".format], ids=["numbers", "text"])
def test_copies_with_ids_of_their_own_share_a_fold(subjects, spelling):
    (frame, y), rows = subjects, np.tile(np.arange(200), 3)
    with pytest.warns(UserWarning, match="'id' looks like a row id"):
        model = AutoRegressor().fit(
            frame.iloc[rows].assign(id=list(map(spelling, range(600)))), y[rows]
        )
    assert coverage(model, frame[200:].assign(id=spelling(600)), y[200:]) > 0.8


def test_no_fold_or_inner_fold_splits_a_group(random):
    groups = random.integers(1000, 1100, 300)
    folds = FoldSplit.at_random(random.random(300), groups, 5, np.inf, random)
    assert_array_equal(np.sort(folds.validated), np.arange(300))
    for trained, held_out in zip(folds.trained, folds.held_out, strict=True):
        assert set(groups[trained]).isdisjoint(groups[held_out])
        inner = pd.Series(folds.inner_folds(trained, random))
        assert (inner.nunique(), inner.groupby(groups[trained]).nunique().max()) == (10, 1)


def test_a_table_of_categories_is_learned_cell_by_cell(random):
    first, second = random.integers(8, size=(2, 1500))
    frame = pd.DataFrame({"a": pd.Categorical(first), "b": pd.Categorical(second)})
    y = (random.random((8, 8)) < 0.5)[first, second]
    assert AutoClassifier().fit(frame[:1200], y[:1200]).score(frame[1200:], y[1200:]) > 0.97
