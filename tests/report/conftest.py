import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure


class Seen:
    """A report's sections, with the axes behind each chart."""

    def __init__(self, report, figures):
        self.page = report._page
        self.sections = {each.anchor: each for each in self.page.sections}
        charts = [(own.anchor, chart.title) for own in self.page.sections for chart in own.charts]
        self.axes = {key: figure.axes[0] for key, figure in zip(charts, figures, strict=True)}
        self.scores = {each.name: each.value for each in self.sections["scores"].scores}
        self.lacks = {
            name: each.unavailable for name, each in self.sections.items() if each.unavailable
        }

    def score(self, name):
        return float(self.scores[name].replace(",", ""))

    def notes(self, anchor):
        return " ".join(self.sections[anchor].notes)

    def finding(self, anchor):
        return self.sections[anchor].finding.text

    def records(self):
        return [each.facts for each in self.sections["record"].records]

    def table(self, anchor):
        return {row[0]: list(row[1:]) for row in self.sections[anchor].tables[0].rows}


@pytest.fixture
def figures(monkeypatch):
    """Keeps each figure in place of drawing it, which is most of a report's time."""
    kept = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: kept.append(figure))
    return kept


@pytest.fixture
def see(figures):
    def see(*args, **kwargs):
        from hornbeam import report

        figures.clear()
        return Seen(report(*args, **kwargs), figures)

    return see


@pytest.fixture(scope="module")
def table():
    """Two features, of which `a` matters most, and a number that follows them."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 2)).astype(np.float32), columns=["a", "b"])
    return X, (2 * X["a"] + X["b"] + random.normal(size=300)).to_numpy(np.float32)


@pytest.fixture(scope="session")
def policies():
    """Claim counts, with the logarithm of each policy's years among its columns."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, 5000),
            "density": random.lognormal(5, 2, 5000),
            "zone": random.choice([*"pqr"], 5000),
            "log_years": np.log(random.uniform(0.1, 1, 5000)),
        }
    )
    margins = X["log_years"] - X["age"] / 50 + np.log(X["density"]) / 8 + (X["zone"] == "p") / 2
    return X, pd.Series(random.poisson(np.exp(margins - 0.3)), name="claims")


@pytest.fixture(scope="session")
def tariff(policies):
    from hornbeam import XGBRegressor

    options = {"objective": "count:poisson", "offset": "log_years", "n_estimators": 30}
    limits = {
        "monotone_constraints": {"age": -1},
        "interaction_constraints": [["age"], ["density", "zone"]],
    }
    return XGBRegressor(max_depth=2, **options, **limits).fit(*policies)
