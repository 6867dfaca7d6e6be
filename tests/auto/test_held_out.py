"""No member learns from the targets that it is measured on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from hornbeam import AutoClassifier, AutoRegressor

pytestmark = pytest.mark.slow


def noise(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 2)), columns=["a", "b"])


def losses(model):
    return model.summary().iloc[:, 0]


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error"])
def test_no_member_foresees_a_step_in_time(objective):
    frame = noise(300).assign(t=np.arange(300))
    y = frame["a"] + 10 * (frame["t"] >= 200)
    cv = [(np.arange(200), np.arange(200, 300))]
    model = AutoRegressor(objective=objective, time="t", cv=cv).fit(frame, y)
    assert "kernel" in losses(model)
    assert losses(model).min() > 9


def test_a_kernel_does_not_find_a_group_s_level_from_the_others():
    groups = np.arange(300) % 5
    model = AutoRegressor().fit(noise(300), groups + noise(300, 1)["a"] / 10, groups=groups)
    assert losses(model)[["kernel", "smooth kernel"]].min() > 0.95 * groups.std()


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(4)], ids=["groups", "a splitter"])
def test_a_fold_starts_from_the_level_of_its_training_rows(cv):
    groups = np.arange(300) // 60
    y = groups + noise(300, 1)["a"] / 10
    model = AutoRegressor(cv=cv).fit(noise(300), y, groups=None if cv else groups)
    # Each held-out level, less the mean of the levels that its fold trains on.
    errors = [1, 1.5, 2, 2.5] if cv else [-2.5, -1.25, 0, 1.25, 2.5]
    assert model.validation_loss_ == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.03)


def test_many_classes_of_noise_are_not_learned():
    model = AutoClassifier().fit(noise(200), np.arange(200) % 20)
    assert "kernel" in losses(model)
    assert losses(model).min() > 0.99 * np.log(20)
