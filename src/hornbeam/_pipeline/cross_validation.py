"""Cross-validation of files that have been read into memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam._api.fitted import FittedModel
from hornbeam._engine import HornbeamError, holding_warnings, listed, warn
from hornbeam._evaluation.rows import ModelRows, set_fields
from hornbeam._evaluation.scores import score_table
from hornbeam._pipeline.data import TrainingData
from hornbeam._pipeline.scoring import model_input
from hornbeam._pipeline.splits import Splitter
from hornbeam._tabular.chunk import Chunk
from hornbeam._tabular.labels import class_names


class FoldScores(NamedTuple):
    """What came of one fold."""

    training_rows: int
    held_out_rows: int
    rounds: int | None  # A booster's, after any early stopping.
    scores: pd.DataFrame  # As `hornbeam.evaluate` gives them.


class CrossValidation:
    """Rows in memory, divided into folds.

    Args:
        data: The rows, whose features include any column of times or of event numbers.
        splitter: How to divide them.
        is_auto: Whether the models are automatic ones, which make folds of their own.
    """

    def __init__(self, data: TrainingData, splitter: Splitter, is_auto: bool) -> None:
        self._data, self._chunks, self._is_auto = data, data.whole_parts(), is_auto
        self._rows = self._chunks["train"].grouped()
        self.split = splitter.split(self._rows, data.task)
        is_feature = splitter.time is not None and splitter.roles.takes_as_feature(splitter.time)
        self.time_feature = self.split.column if is_feature else None
        self._left_out = None if is_feature else self.split.column
        if self._left_out is not None and data.columns.width == 1:
            raise HornbeamError(f"'{self._rows.source}' has no columns left to use as features.")
        self._check_classes()

    def describe(self) -> str:
        """A sentence on how the folds were made."""
        aside = "" if self._left_out is None else " That column is no feature."
        return f"Folds: {len(self.split.folds):,}, {self.split.description}.{aside}"

    def training_data(self, fold: int) -> TrainingData:
        """A fold's training rows, as they would be read from a file of their own."""
        rows = _without_unused_categories(self._rows.take(self.split.folds[fold][0]))
        chunks = self._chunks | {"train": rows}
        if not self._is_auto:
            chunks = {name: self._with_queries_only(chunk) for name, chunk in chunks.items()}
        return self._data.with_parts(chunks, self._left_out)

    def score(self, fold: int, model: FittedModel, metrics: Sequence[str] | None) -> FoldScores:
        """The scores of a fold's model on the rows that it holds out."""
        trained, held_out = self.split.folds[fold]
        rows = self._with_queries_only(self._rows.take(held_out))
        with holding_warnings():  # Held-out rows are bound to have new categories and later dates.
            dataset = model_input(model, rows, self._data.parts["train"].summary)
        set_fields(model, dataset, self._data.task.fields(rows))
        rounds = None if model.booster is None else model.rounds
        scores = score_table(ModelRows(model, dataset), metrics)
        return FoldScores(len(trained), len(held_out), rounds, scores)

    def _with_queries_only(self, rows: Chunk) -> Chunk:
        """The rows without groups that serve only to make the folds."""
        return rows if self._data.task.objective.task == "ranking" else replace(rows, queries=None)

    def _check_classes(self) -> None:
        """Warn of a class that some fold never trains on. An automatic model could not score it."""
        task = self._data.task
        if task.classes is None:
            return
        labels, names = task.encode(self._rows).astype(np.intp), class_names(task.classes)
        for number, (trained, _) in enumerate(self.split.folds, 1):
            if unseen := [names[at] for at in np.setdiff1d(labels, labels[trained])]:
                fault = f"fold {number} has no training rows of the class {listed(unseen)}."
                if self._is_auto:
                    raise HornbeamError(f"{fault} --auto needs some of each in every fold.")
                warn(fault)


def _without_unused_categories(rows: Chunk) -> Chunk:
    """Categories that only held-out rows have must be new to the model."""
    if rows.is_sparse:
        return rows
    features = rows.features.copy(deep=False)
    for name in features.select_dtypes("category"):
        features[name] = features[name].cat.remove_unused_categories()
    return replace(rows, features=features)


def summarise(folds: Sequence[FoldScores]) -> pd.DataFrame:
    """Each metric's `mean` and sample `std` over the folds, and the mean for a `constant`."""
    model, constant = (
        pd.concat([each.scores[column] for each in folds], axis=1, join="inner")
        for column in ("model", "constant")
    )
    is_defined = model.notna()
    if partial := model.index[is_defined.any(axis=1) & ~is_defined.all(axis=1)].tolist():
        warn(f"some folds have no value for {listed(partial)}, so the others are averaged.")
    return pd.DataFrame(
        {
            "mean": model.mean(axis=1),
            "std": model.std(axis=1),
            "constant": constant.mean(axis=1),
            "better": folds[0].scores["better"][model.index],
        }
    )
