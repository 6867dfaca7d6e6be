"""The driver's part in training. It holds the model, so the loss of a worker costs one round."""

import time
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from hornbeam._api.booster import BEST_ATTRIBUTES, Evals
from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._api.training_loop import run_rounds
from hornbeam._collective import WorkerLostError
from hornbeam._distributed.worker import Command, Reply, Scores, TrainingWorker
from hornbeam._engine import BatchLayout, HornbeamError, Model, warn
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.core import Booster, DMatrix

T = TypeVar("T")

_MOST_ATTEMPTS = 4  # At one round. A round that kills its workers would go on doing so.
_BACKOFF_SECONDS = 0.25  # For the launcher to notice the loss.


class WorkerGroup(Protocol):
    """A launcher's workers, as the driver sees them. Losing one raises `WorkerLostError`."""

    def start(self) -> None:
        """Divide the rows among the available workers, and give each a `TrainingWorker`."""

    def execute(self, command: Command) -> list[Reply]:
        """Run a command on every worker, and return their replies in rank order.

        It raises the first error of any worker at once, since the others may wait for that one.
        """

    def stop(self) -> None:
        """End whatever was started, without raising. The group may then be started again."""


def train_on(
    workers: WorkerGroup, booster: Booster, rounds: int, callbacks: list[TrainingCallback]
) -> tuple[Booster, TrainingCallback.EvalsLog]:
    """Train a booster on the workers' rows. Returns it, and the history of its scores."""
    with _TrainingDriver(workers) as driver:
        empty = driver.empty_matrix()
        booster._learner.trains_elsewhere = True
        booster._learner.offer(empty._dataset)
        if rounds:
            booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.
        container = _RemoteRounds(driver, callbacks)
        trained, _ = run_rounds(booster, container.update, rounds, container, empty, None)
    return trained.reset(), container.history


def evaluate_on(workers: WorkerGroup, booster: Booster) -> Scores:
    """Score a booster on the workers' evaluation matrices."""
    with _TrainingDriver(workers) as driver:
        return driver.call_with_model(booster, TrainingWorker.evaluate)


class _TrainingDriver:
    """Sends commands to a group of workers, which it restarts whenever one is lost."""

    def __init__(self, workers: WorkerGroup) -> None:
        self._workers = workers
        self._layout: BatchLayout | None = None  # None unless the workers are running.
        self._replicated: Model | None = None  # The model that the workers have.
        self._checksums: list[list[int]] | None = None
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def empty_matrix(self) -> DMatrix:
        """The training matrix with no rows, from which a model takes its features and outputs."""
        layout = self._retrying(self._start)
        dataset = layout.empty_dataset()
        if "label" in layout.fields:
            dataset.fields["label"] = np.empty((0, *layout.fields["label"]), np.float32)
        return matrix_of(dataset)

    def boost(self, booster: Booster, epoch: int) -> Scores:
        """Have the workers grow a round, and add it to the booster. Returns the scores after it."""
        learner = booster._learner
        learner.start()
        params = learner.state.given
        update, scores = self.call_with_model(booster, TrainingWorker.boost, epoch, params)
        learner.apply_update(update)
        self._replicated = learner.model
        return scores

    def call_with_model(self, booster: Booster, method: Callable[..., T], *arguments: Any) -> T:
        """Call a method on workers that have this model, which a callback may have replaced."""

        def call() -> T:
            self._start()
            if self._replicated is not booster._learner.model:
                self._call(TrainingWorker.set_model, booster._learner.model_state())
            return self._call(method, *arguments)

        return self._retrying(call)

    def _retrying(self, step: Callable[[], T]) -> T:
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            try:
                return step()
            except WorkerLostError as error:
                cause = str(error).rstrip(".")
            self._stop()
            if attempt < _MOST_ATTEMPTS:
                warn(f"Training goes on from its last finished round: {cause}.")
                time.sleep(attempt * _BACKOFF_SECONDS)
        raise HornbeamError(
            f"Training lost a worker {_MOST_ATTEMPTS} times without finishing a round: {cause}. "
            "If they run out of memory, add workers, or use a quantile matrix."
        )

    def _start(self) -> BatchLayout:
        """Start the workers, unless they are running. Returns the training data's layout."""
        if self._layout is None:
            self._workers.start()
            layout, checksums = self._call(TrainingWorker.load)
            if self._checksums not in (None, checksums):
                raise HornbeamError(
                    "A worker was lost, and the partitions that were computed again hold other "
                    "rows than before, or hold them in another order. Seed any sampling, or write "
                    "the data to storage and read it from there."
                )
            self._layout, self._checksums = layout, checksums
        return self._layout

    def _stop(self) -> None:
        self._layout = self._replicated = None
        self._workers.stop()

    def _call(self, method: Callable[..., T], *arguments: Any) -> T:
        replies = self._workers.execute(Command(method, arguments))
        for reply in replies:
            for message in reply.warnings:
                if message not in self._warned:
                    self._warned.add(message)
                    warn(message)
        result: T = replies[0].result
        return result


class _RemoteRounds(CallbackContainer):
    """Runs the callbacks on the driver, with the scores that the workers send after each round."""

    def __init__(self, driver: _TrainingDriver, callbacks: list[TrainingCallback]) -> None:
        super().__init__(callbacks)
        self._driver, self._latest = driver, Scores()

    def update(self, booster: Booster, epoch: int) -> None:
        self._latest = self._driver.boost(booster, epoch)

    def _scores(self, booster: Booster, evals: Evals) -> Scores:
        return self._latest
