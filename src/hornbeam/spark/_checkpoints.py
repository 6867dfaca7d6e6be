"""Training that saves checkpoints, and goes on from the latest one that any worker can find.

A checkpoint is a model file with its scores in an attribute. Callbacks are not in it: they are
shown the saved rounds again, which rebuilds their state, such as early stopping's count.
"""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hornbeam._api.booster import BEST_ATTRIBUTES, Evals, Metric, Objective
from hornbeam._api.callbacks.base import CallbackModel, EvalHistory
from hornbeam._api.dmatrix.shares import share_of
from hornbeam._api.training_loop import run_rounds
from hornbeam._collective import current_cluster
from hornbeam._engine import Cluster, file_errors, warn
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.core import Booster, DMatrix

_ATTRIBUTE = "checkpoint"
_TRAINING_TIME_FOR_SAVING_TIME = 100
_LEAST_SECONDS_BETWEEN = 2.0

Scores = dict[tuple[str, str], float]


class Checkpoint(NamedTuple):
    """A model after some rounds of a run, and what shows which rows it learned from."""

    booster: Booster
    epochs: int
    history: EvalHistory
    rows: list[int]  # In each evaluation matrix, on all workers.

    def scores_at(self, epoch: int) -> Scores:
        return {
            (data, metric): values[epoch]
            for data, metrics in self.history.items()
            for metric, values in metrics.items()
        }

    def model_at(self, epoch: int) -> Booster:
        return self.booster[: self.booster.num_boosted_rounds() - self.epochs + epoch + 1]

    def save(self, path: Path) -> None:
        booster = self.booster.copy()
        booster.set_attr(**{_ATTRIBUTE: json.dumps([self.epochs, self.history, self.rows])})
        booster.save_model(path)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        booster = Booster(model_file=path)
        return cls(booster, *json.loads(booster.attr(_ATTRIBUTE) or ""))


class CheckpointFile(NamedTuple):
    """Where one worker keeps its checkpoint, and how often it saves one."""

    path: Path
    interval: int | None  # In rounds. None means as often as takes 1% of the time.
    is_writer: bool


class _Saving(TrainingCallback):
    """Saves a checkpoint whenever one is due."""

    def __init__(self, file: CheckpointFile, rows: list[int], saved_epochs: int) -> None:
        self._file, self._rows, self._saved_epochs = file, rows, saved_epochs
        self._due = time.monotonic() + _LEAST_SECONDS_BETWEEN

    def before_training(self, model: CallbackModel) -> CallbackModel:
        with file_errors():
            self._file.path.parent.mkdir(parents=True, exist_ok=True)
        return model

    def after_iteration(self, model: CallbackModel, epoch: int, evals_log: EvalHistory) -> bool:
        began, interval = time.monotonic(), self._file.interval
        is_due = (epoch + 1) % interval == 0 if interval else began >= self._due
        if is_due and epoch >= self._saved_epochs:
            try:
                Checkpoint(model, epoch + 1, evals_log, self._rows).save(self._file.path)
            except OSError as error:
                warn(f"A checkpoint in '{self._file.path.parent}' failed: {error.strerror}.")
            pause = _TRAINING_TIME_FOR_SAVING_TIME * (time.monotonic() - began)
            self._due = began + max(pause, _LEAST_SECONDS_BETWEEN)
        return False


class _Rounds(CallbackContainer):
    """Takes each round and its scores from a checkpoint, and trains once that has no more."""

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        dtrain: DMatrix,
        objective: Objective | None,
        metric: Metric | None,
        saved: Checkpoint | None,
    ) -> None:
        super().__init__(callbacks, metric, output_margin=objective is not None)
        self._dtrain, self._objective, self._saved = dtrain, objective, saved
        self._saved_scores: Scores | None = None

    def update(self, booster: Booster, epoch: int) -> None:
        if self._saved is None or epoch >= self._saved.epochs:
            self._saved_scores = None
            booster.update(self._dtrain, epoch, self._objective)
            return
        learner = booster._learner
        learner.apply_update(self._saved.model_at(epoch)._learner.update_since(learner.snapshot()))
        self._saved_scores = self._saved.scores_at(epoch)

    def _scores(self, booster: Booster, evals: Evals) -> Scores:
        if self._saved_scores is None:
            return super()._scores(booster, evals)
        return self._saved_scores


def _latest(cluster: Cluster, path: Path) -> Checkpoint | None:
    """The checkpoint with the most rounds, on every worker."""
    own = Checkpoint.load(path) if path.exists() else None
    epochs = cluster.gather(own.epochs if own else 0)
    return cluster.broadcast(own, epochs.index(max(epochs)))


def train_with_checkpoints(
    file: CheckpointFile,
    params: dict[str, Any],
    dtrain: DMatrix,
    rounds: int,
    evals: Evals,
    callbacks: list[TrainingCallback],
    objective: Objective | None,
    metric: Metric | None,
    start: Booster | None,
) -> tuple[Booster, EvalHistory]:
    """`train`, within a collective call, and its scores. `evals` must include `dtrain`."""
    cluster = current_cluster()
    rows = [cluster.count(matrix.num_row()) for matrix, _ in evals]
    if saved := _latest(cluster, file.path):
        # Scores are exact sums over the rows, so they are the same unless the rows are not.
        scoring = CallbackContainer([], metric, output_margin=objective is not None)
        scores = scoring._scores(Booster(params, model_file=saved.booster), evals)
        if rows != saved.rows or repr(scores) != repr(saved.scores_at(saved.epochs - 1)):
            saved = None
            warn(
                "Training began again from its first round, since the frame gave other rows when "
                "Spark computed it again. Seed any sampling, or read the rows from storage."
            )
    if file.is_writer:
        callbacks = [*callbacks, _Saving(file, rows, saved.epochs if saved else 0)]
    container = _Rounds(callbacks, dtrain, objective, metric, saved)
    booster = Booster(params, model_file=start)
    booster._learner.offer(share_of(cluster, dtrain._dataset))
    if rounds:
        booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.
    booster, _ = run_rounds(booster, container.update, rounds, container, dtrain, evals, cluster)
    booster._learner.require_agreement(cluster)
    return booster.reset(), container.history
