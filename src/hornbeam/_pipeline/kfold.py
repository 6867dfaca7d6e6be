"""Training a k-fold model on files that have been read into memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from hornbeam._api.dmatrix.building import set_info
from hornbeam._api.fitted import BoosterModel
from hornbeam._api.kfold import FoldWarnings, KFoldModel, fold_numbers, require_filled_folds
from hornbeam._api.signed_weights import set_signed_weights
from hornbeam._engine import HornbeamError, evaluate, listed, parse_in, ranges
from hornbeam._pipeline.data import TrainingData
from hornbeam._pipeline.storage import Storage
from hornbeam._pipeline.training import BoosterTraining
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.labels import class_names
from hornbeam.callback import TrainingCallback

Progress = Callable[[int, str], AbstractContextManager[TrainingCallback]]
"""Shows a bar with some rounds and a label, and yields the callback that moves it."""


class KFoldTraining:
    """Rows in memory, with the fold of each."""

    def __init__(self, data: TrainingData, by: str, folds: int) -> None:
        if data.task.objective.task not in ("binary", "multiclass"):
            raise HornbeamError(
                f"--folds needs classes, but the objective is {data.task.describe()}."
            )
        self._by, self._folds = by, parse_in(ranges.integer(2), "--folds", folds)
        self._data, self._chunks = data, data.whole_parts()
        self._numbers = fold_numbers(self._chunks["train"].features, by, folds)
        require_filled_folds(self._numbers, by, folds)

    def fit(
        self, storage: Storage, parameters: dict[str, Any], rounds: int, progress: Progress
    ) -> KFoldModel:
        """Train a booster without each fold. Any validation rows serve for all of them."""
        members, task, warnings = [], self._data.task, FoldWarnings()
        for fold in range(self._folds):
            chunks = self._chunks | {"train": self._chunks["train"].take(self._numbers != fold)}
            if task.classes is not None:
                unseen = set(range(len(task.classes))) - set(task.encode(chunks["train"]).tolist())
                if unseen & set(task.encode(self._chunks["train"]).tolist()):
                    names = listed([class_names(task.classes)[at] for at in sorted(unseen)])
                    raise HornbeamError(
                        f"all events of the class {names} are in fold {fold}, whose model would "
                        "never see it. Choose another number of folds."
                    )
            training = BoosterTraining.of(
                storage, self._data.with_parts(chunks, self._by), parameters
            )
            with warnings.of_fold(), progress(rounds, f"Fold {fold + 1} of {self._folds}") as bar:
                members.append(BoosterModel(training.fit(rounds, [bar])))
        return KFoldModel(self._by, members)

    def evaluate(self, model: KFoldModel) -> dict[str, float]:
        """The scores out of fold and in validation, under names such as `folds-auc`."""
        names = {"train": "folds", "valid": "valid"}
        return {
            f"{names[part]}-{metric}": score
            for part, chunk in self._chunks.items()
            for metric, score in self._scores(model, chunk)
        }

    def _scores(self, model: KFoldModel, chunk: Chunk) -> list[tuple[str, float]]:
        dataset = model.read(chunk.features, float("nan"), chunk.offsets)
        set_info(dataset, {"label": self._data.task.encode(chunk)})
        if chunk.weights is not None:
            set_signed_weights(dataset, chunk.weights)
        params = model.boosters[0]._learner.params
        return evaluate(model.device, params, model.objective, dataset, model.margins(dataset))
