import numpy as np
import pandas as pd
import pytest

from hornbeam import AutoClassifier, AutoRegressor
from hornbeam._auto import additive, conformal_fit, kernel_regression, portfolio
from hornbeam._auto.boosting import LearningRateSchedule


@pytest.fixture(scope="module", autouse=True)
def _few_rounds():
    """Large steps, and few of them, keep the tests quick."""
    with pytest.MonkeyPatch.context() as patch:
        for name, effort in portfolio.EFFORTS.items():
            kernels = tuple(
                each._replace(steps=3, most_exact=1000, sampled_centres=50)
                for each in effort.kernels
            )
            quick = effort._replace(slowdowns=(1, 1), most_rounds=10, kernels=kernels)
            patch.setitem(portfolio.EFFORTS, name, quick)
        patch.setattr(portfolio, "_FIRST_RATE", 1)
        patch.setattr(conformal_fit, "_SCHEDULE", LearningRateSchedule(0.3, 0.3, 40, 10))
        patch.setattr(additive, "_ITERATIONS", 8)
        patch.setattr(kernel_regression, "_SAMPLE", 100)
        yield


@pytest.fixture
def set_effort(monkeypatch):
    """Change some fields of the default effort, for one test."""

    def set_effort(**fields):
        changed = portfolio.EFFORTS["default"]._replace(**fields)
        monkeypatch.setitem(portfolio.EFFORTS, "default", changed)

    return set_effort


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


def claims(rows, seed):
    """Policies, their counts of claims, and the expected counts. Those grow with `years`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "years": random.uniform(0.05, 3, rows),
        }
    )
    rate = np.exp(-1 + 1.2 * (frame["age"] < 30) + 0.7 * (frame["region"] == "east"))
    expected = (rate * frame["years"]).to_numpy()
    return frame, random.poisson(expected), expected


def patients(count, seed, visits=10):
    """Visits, their outcomes and their patients. Only `dose` says anything of a new patient."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), visits)
    height, weight, level = random.normal(size=(3, count))[:, groups]
    dose, noise = random.normal(size=(2, len(groups)))
    frame = pd.DataFrame({"height": height, "weight": weight, "dose": dose})
    return frame, dose + level + 0.1 * noise, groups


def series(days, slope=0.05):
    """Daily rows whose target has a trend, a weekend effect and noise of size 1."""
    random = np.random.default_rng(days)
    frame = pd.DataFrame(
        {"day": pd.date_range("2021-01-04", periods=days), "x": random.random(days)}
    )
    y = slope * np.arange(days) + 3 * (np.arange(days) % 7 > 4) + 2 * frame["x"]
    return frame, y.to_numpy() + random.normal(size=days)


def with_notes(frame, amount):
    """Add a column of free text, in which the word "urgent" adds 4 to the amount."""
    random = np.random.default_rng(len(frame))
    words = random.choice([f"word{each}" for each in range(60)], (len(frame), 6)).astype(object)
    is_urgent = random.random(len(frame)) < 0.3
    words[is_urgent, random.integers(6, size=is_urgent.sum())] = "Urgent!"
    return frame.assign(note=list(map(" ".join, words))), amount + 4 * is_urgent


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
