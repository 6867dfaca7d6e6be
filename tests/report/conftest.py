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
