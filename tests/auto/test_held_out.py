"""No member learns from the targets that it is measured on."""

import numpy as np
import pandas as pd
import pytest

from hornbeam import AutoRegressor

pytestmark = pytest.mark.slow


def noise(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 2)), columns=["a", "b"])


def losses(model):
    return model.summary().iloc[:, 0]


def test_no_member_foresees_a_step_in_time():
    frame = noise(300).assign(t=np.arange(300))
    y = frame["a"] + 10 * (frame["t"] >= 200)
    model = AutoRegressor(time="t", cv=[(np.arange(200), np.arange(200, 300))]).fit(frame, y)
    assert "kernel" in losses(model)
    assert losses(model).min() > 9


def test_a_kernel_does_not_find_a_group_s_level_from_the_others():
    groups = np.arange(300) % 5
    model = AutoRegressor().fit(noise(300), groups + noise(300, 1)["a"] / 10, groups=groups)
    assert losses(model)[["kernel", "smooth kernel"]].min() > 0.95 * groups.std()
