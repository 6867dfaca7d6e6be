"""What is timed: real tables, and then generated ones. Parameters have XGBoost's names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import metrics

from benchmarks import real_tables, tables

_LEAST_ROWS = 200


class Data(NamedTuple):
    values: Any
    labels: np.ndarray
    held_out_values: Any
    held_out_labels: np.ndarray


@dataclass(frozen=True)
class Workload:
    """`step` is the part that is timed. Every step but training runs on the held-out rows."""

    summary: str
    table: Callable[[np.random.Generator, int], tables.Table]
    rows: int
    settings: dict[str, Any] = field(default_factory=dict)
    rounds: int = 100
    step: Literal["train", "predict", "row", "shap"] = "train"
    held_out_rows: int = 50_000
    turns: int = 1
    """Multiplies the repeats, where one run is too short to time well."""

    @property
    def params(self) -> dict[str, Any]:
        return {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1} | self.settings

    def data(self, scale: float) -> Data:
        rows, held_out = (max(_LEAST_ROWS, int(n * scale)) for n in (self.rows, self.held_out_rows))
        values, labels = self.table(np.random.default_rng(0), rows + held_out)
        rows = len(labels) * rows // (rows + held_out)  # A real table may have fewer.
        return Data(values[:rows], labels[:rows], values[rows:], labels[rows:])

    def loss(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        """Log loss, or else RMSE or the Poisson deviance, as the objective asks."""
        match self.params["objective"]:
            case "reg:squarederror":
                return metrics.root_mean_squared_error(labels, predictions)
            case "count:poisson":
                return metrics.mean_poisson_deviance(labels, predictions)
        return metrics.log_loss(labels, predictions, labels=range(self.params.get("num_class", 2)))


_REGRESSION = {"objective": "reg:squarederror"}
_LEAFWISE = {"grow_policy": "lossguide", "max_leaves": 255, "max_depth": 0}
_SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.7}
_MULTICLASS = {"objective": "multi:softprob", "num_class": tables.CLASSES, "eta": 0.3}

_CLASSES = {"objective": "multi:softprob", "num_class": 10}


def _real(summary: str, table: Any, rows: int, *settings: Any, turns: int = 3) -> Workload:
    """A sixth of the rows is held out."""
    held_out = rows // 6
    return Workload(summary, table, rows - held_out, *settings, held_out_rows=held_out, turns=turns)


REAL_WORKLOADS = {
    "cancer": _real("two classes", real_tables.cancer, 569, turns=10),
    "digits": _real("10 classes", real_tables.digits, 1797, _CLASSES, 20, turns=5),
    "hotels": _real("regression", real_tables.hotels, 15_402, _REGRESSION),
    "crashes": _real("two classes", real_tables.crashes, 26_217),
    "diamonds": _real("regression", real_tables.diamonds, 53_940, _REGRESSION),
    "movies": _real("regression", real_tables.movies, 58_788, _REGRESSION),
    "families": _real("two classes", real_tables.families, 254_654, turns=1),
    "flights": _real("two classes", real_tables.flights, 327_346, turns=1),
}
WORKLOADS = REAL_WORKLOADS | {
    "dense": Workload("depth 6", tables.continuous, 1_000_000),
    "deep": Workload("depth 10", tables.continuous, 250_000, {"max_depth": 10}),
    "leafwise": Workload("255 leaves, best first", tables.continuous, 250_000, _LEAFWISE),
    "missing": Workload("a third of the values missing", tables.with_gaps, 250_000),
    "sampled": Workload("70% of rows and columns", tables.continuous, 250_000, _SAMPLED),
    "tiny": Workload("regression", tables.measurements, 2000, _REGRESSION, turns=10),
    "wide": Workload("10 classes", tables.pixels, 10_000, _MULTICLASS, 10, held_out_rows=10_000),
    "categorical": Workload("up to 60 categories", tables.categories, 250_000),
    "levels": Workload("up to 4,000 categories", tables.many_levels, 250_000, _REGRESSION),
    "counts": Workload("Poisson", tables.counts, 500_000, {"objective": "count:poisson"}),
    "sparse": Workload("one-hot CSR", tables.one_hot, 200_000),
    "exact": Workload("no bins", tables.with_gaps, 100_000, {"tree_method": "exact"}, 30),
    "predict": Workload(
        "depth 6", tables.continuous, 50_000, rounds=200, step="predict", held_out_rows=500_000
    ),
    "predict-deep": Workload(
        "depth 12",
        tables.continuous,
        50_000,
        {"max_depth": 12},
        step="predict",
        held_out_rows=200_000,
    ),
    "row": Workload("one row a call", tables.continuous, 50_000, step="row", held_out_rows=5000),
    "shap": Workload("SHAP values", tables.continuous, 50_000, step="shap", held_out_rows=5000),
}
