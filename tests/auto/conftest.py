import numpy as np
import pandas as pd
import pytest

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto import additive, intervals, portfolio
from hornbeam._auto.cross_validation import LearningRateSchedule


@pytest.fixture(scope="module", autouse=True)
def _few_rounds():
    """Large steps, and few of them, keep the tests quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(portfolio, "_MOST_ROUNDS", 10)
        patch.setattr(portfolio, "_FIRST_RATE", 1)
        patch.setattr(intervals, "_SCHEDULE", LearningRateSchedule(0.3, 0.3, 10))
        patch.setattr(additive, "_SCHEDULE", LearningRateSchedule(0.8, 0.8, 3))
        yield


def sales(rows, seed):
    """A raw table. The amount follows the size, the shop and the weekend, but not the noise."""
    random = np.random.default_rng(seed)
    shop, days = random.integers(30, size=rows), random.integers(700, size=rows)
    frame = pd.DataFrame(
        {
            "size": random.uniform(0, 2, rows).round(2),
            "shop": [f"shop {each}" for each in shop],
            "day": pd.Timestamp("2021-01-04") + pd.to_timedelta(days, "D"),
            "noise": pd.Categorical(random.choice(["a", "b", "c"], rows)),
            "member": random.random(rows) < 0.5,
        }
    )
    amount = 2 * frame["size"] + 2 * (shop % 3) + 3 * (days % 7 > 4) + random.normal(0, 0.3, rows)
    frame.loc[::17, "size"] = np.nan
    frame.loc[::50, "shop"] = None
    frame.loc[::70, "day"] = pd.NaT
    return frame, amount.to_numpy()


@pytest.fixture(scope="session")
def table():
    return sales(800, 0)


@pytest.fixture(scope="session")
def fresh():
    return sales(400, 1)


@pytest.fixture(scope="module")
def models(table):
    frame, amount = table
    return {
        "regressor": AutoRegressor(n_jobs=1).fit(frame, amount),
        "binary": AutoClassifier(n_jobs=1).fit(frame, amount > 5),
        "classes": AutoClassifier(n_jobs=1).fit(
            frame, pd.cut(amount, [-9, 4, 6, 99], labels=list("lmh"))
        ),
    }


@pytest.fixture(params=["regressor", "binary", "classes"])
def model(request, models):
    return models[request.param]


@pytest.fixture
def regressor(models):
    return models["regressor"]


@pytest.fixture(scope="session")
def outputs():
    return lambda model, X: getattr(model, "predict_proba", model.predict)(X)
