import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam.core import XGBoostError

GRADES = pd.CategoricalDtype(["poor", "fair", "good", "best"], ordered=True)
GRIDS = {
    "x": np.linspace(-3, 3, 60),
    "day": pd.date_range("2022-01-01", periods=60),
    "grade": pd.Categorical(GRADES.categories, dtype=GRADES),
}
SIGNS = {"x": 1, "day": -1, "grade": 1}


@pytest.fixture(scope="module")
def wavy():
    """The target follows each column only on the whole, and `x` interacts with the others."""
    random = np.random.default_rng(0)
    x, other, noise = random.normal(size=(3, 1000))
    days, grades = random.integers(60, size=1000), random.integers(4, size=1000)
    frame = pd.DataFrame(
        {
            "x": x,
            "day": GRIDS["day"][days],
            "grade": pd.Categorical.from_codes(grades, dtype=GRADES),
            "other": other,
            "town": random.choice(list("abcd"), 1000),
        }
    )
    y = x + np.sin(4 * x) + x * other / 2 - days / 20 + (days % 7 > 4) + other
    return frame, y + np.array([0, 2, 1, 3])[grades] + noise / 4


def steps(predict, frame, name):
    """How predictions change along one column, with the others as in each of some rows."""
    grid = GRIDS[name]
    rows = frame[:30].loc[np.repeat(range(30), len(grid))].assign(**{name: list(grid) * 30})
    return SIGNS[name] * np.diff(predict(rows).reshape(30, len(grid), -1), axis=1)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"objective": "poisson"}, {"objective": "quantile", "quantile_alpha": [0.2, 0.8]}, None],
    ids=["squared", "poisson", "quantiles", "classes"],
)
def test_the_whole_blend_is_monotone(wavy, arguments):
    frame, y = wavy
    if arguments is None:
        model = AutoClassifier(monotone_constraints=SIGNS).fit(frame, y > 0)
    else:
        model = AutoRegressor(monotone_constraints=SIGNS, **arguments).fit(frame, y - y.min())
    model = pickle.loads(pickle.dumps(model))
    predict = model.predict if arguments is not None else lambda X: model.predict_proba(X)[:, 1]
    for name in SIGNS:
        changes = steps(predict, frame, name)
        assert changes.min() > -1e-9
        assert changes.sum(axis=1).mean() > 0.1


def test_without_a_constraint_it_is_not(wavy):
    model = AutoRegressor().fit(*wavy)
    assert all(steps(model.predict, wavy[0], name).min() < -0.1 for name in SIGNS)


def test_a_list_goes_by_position(wavy):
    frame, y = wavy[0][:100], wavy[1][:100]
    models = (AutoRegressor(monotone_constraints=each) for each in (SIGNS, (1, -1, 1, 0, 0)))
    assert_array_equal(*(model.fit(frame, y).predict(frame) for model in models))


@pytest.mark.parametrize(
    ("constraints", "named"),
    [
        ({"town": 1}, "have no order"),
        ({"y": 1}, "not 'y'"),
        ([0] * 6, "not 5"),
        ([2], "1, 0 or -1"),
    ],
)
def test_a_constraint_that_cannot_hold_is_named(wavy, constraints, named):
    with pytest.raises(XGBoostError, match=named):
        AutoRegressor(monotone_constraints=constraints).fit(*wavy)
