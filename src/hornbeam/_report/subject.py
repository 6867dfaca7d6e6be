"""The model under report, in the terms that the sections need."""

from enum import Enum
from typing import Any

import numpy as np

from hornbeam._api.metadata import Record, class_names
from hornbeam._api.model_info import best_rounds, booster_of, levels_of
from hornbeam._engine import (
    F32,
    F64,
    I64,
    LEAF,
    Dataset,
    HornbeamError,
    explain,
    feature_map,
    joined_nodes,
    trees_of,
)

History = dict[str, dict[str, F64]]  # By metric, and then by the data's name.


class Task(Enum):
    BINARY = "Classifier of two classes"
    LABELS = "Classifier of several labels"
    CLASSES = "Classifier of several classes"
    NUMBERS = "Regression"
    LEVELS = "Quantile or expectile regression"
    RANKING = "Ranking"
    SURVIVAL = "Survival"


_MOST_DAYS = 10_000_000
_TASKS = {"multi": Task.CLASSES, "rank": Task.RANKING, "survival": Task.SURVIVAL}
_MARGINS = {
    "log-odds": ("binary:logistic", "binary:logitraw", "reg:logistic"),
    "log prediction": ("count:poisson", "reg:gamma", "reg:tweedie"),
    "log hazard": ("survival:cox",),
    "log time": ("survival:aft",),
    "score": ("binary:hinge", "multi:", "rank:"),
    "prediction": ("",),
}


class Subject:
    """`booster` ends at the best round, and `whole` has any later ones too. Both are copies."""

    def __init__(self, model: Any, evals_result: Any = None) -> None:
        self.given = model
        self.whole = booster_of(model, "model").copy()
        self.record = Record.of(self.whole)
        self.rounds = best_rounds(self.whole)
        is_cut = self.rounds < self.whole.num_boosted_rounds()
        self.booster = self.whole[: self.rounds] if is_cut else self.whole
        self.learner = self.booster._learner
        self.model = self.learner.start()
        self.features = feature_map(self.model)
        self.objective = self.booster._objective_name
        self.level_kind, self.levels = levels_of(self.booster)
        self.task = self._task()
        self.history = _history(
            getattr(model, "evals_result_", {}) if evals_result is None else evals_result
        )

    def _task(self) -> Task:
        family = self.objective.partition(":")[0]
        if family in _TASKS:
            return _TASKS[family]
        if family == "binary" or self.record.classes is not None:
            return Task.BINARY if self.model.outputs == 1 else Task.LABELS
        return Task.LEVELS if self.levels else Task.NUMBERS

    @property
    def classes(self) -> list[str]:
        known = self.record.classes
        return class_names(np.arange(max(self.model.num_class, 2)) if known is None else known)

    @property
    def outputs(self) -> list[str]:
        """What each column of the predictions is for."""
        if self.task is Task.CLASSES:
            return [f"class {name}" for name in self.classes]
        if self.task is Task.BINARY:
            return [f"class {self.classes[1]}"]
        if len(self.levels) == self.model.outputs:
            return [f"{self.level_kind} {np.float32(level)!s}" for level in self.levels]
        if self.model.outputs == 1:
            return ["the target"]
        word = "label" if self.task is Task.LABELS else "target"
        return [f"{word} {index}" for index in range(self.model.outputs)]

    @property
    def margin(self) -> str:
        """What the trees add up to."""
        return next(name for name, own in _MARGINS.items() if self.objective.startswith(own))

    def read(self, X: Any) -> Any:
        """The user's features, as a `DMatrix` takes them."""
        return X

    def admit(self, given: Dataset) -> Dataset:
        return self.learner.admit(given, by_name=given.names is not None)

    def facts(self) -> dict[str, str]:
        """What it is made of."""
        total, trees = self.whole.num_boosted_rounds(), trees_of(self.model.rounds)
        rounds = f"{self.rounds:,}" + f", the best of {total:,}" * (self.rounds < total)
        if not trees:
            return {"Rounds": rounds, "Trees": "None" + ": it is linear" * bool(self.model.linear)}
        depth = max(each.depth for each in trees)
        return {"Rounds": rounds, "Trees": f"{len(trees):,}, of depth up to {depth}"}

    def usage(self) -> tuple[I64, int]:
        """The features that it uses, and the count of its nodes."""
        if self.model.linear:
            return np.flatnonzero(self.model.linear.weights[:-1].any(axis=1)), 0
        nodes = joined_nodes(trees_of(self.model.rounds))
        return np.unique(nodes["feature"][nodes["left"] != LEAF]).astype(np.int64), len(nodes)

    # `places` are the numbers of the dataset's rows, among all that were given.

    def margins(self, dataset: Dataset, places: I64) -> F32:
        return self.learner.margins(dataset, (0, 0))

    def shap(self, dataset: Dataset, places: I64) -> F32:
        """Rows by outputs by features, and then the bias."""
        device, predictor = self.learner.device, self.learner.predictor
        return explain(device, predictor, dataset, (0, self.rounds), exact=True, pairs=False)

    def spell(self, feature: int, value: float) -> str:
        """One of a feature's values, as the data had it: a category, a date or a number."""
        levels = self.model.levels.get(feature, ())
        if np.isnan(value):
            return "(missing)"
        if 0 <= value < len(levels):
            return str(levels[int(value)])
        if self.is_date(feature) and abs(value) < _MOST_DAYS:
            return str(np.datetime64(round(value * 24 * 60), "m")).removesuffix("T00:00")
        return str(value if isinstance(value, int) else np.float32(value)).removesuffix(".0")

    def is_date(self, feature: int) -> bool:
        """Whether its values are days from 1970."""
        written = self.record.dates.get(self.features.name(feature))
        if written is None:
            return False
        from hornbeam._tabular.formats.dates import has_date

        return has_date(written)


def _history(log: Any) -> History:
    history: History = {}
    try:
        for data, metrics in log.items():
            for metric, scores in metrics.items():
                values = np.array(scores, np.float64).reshape(len(scores))
                history.setdefault(str(metric), {})[str(data)] = values
    except (AttributeError, TypeError, ValueError):
        raise HornbeamError(
            "evals_result must hold each round's scores by data and then by metric, as train "
            "fills it: {'valid': {'rmse': [0.9, 0.8]}}."
        ) from None
    return history
