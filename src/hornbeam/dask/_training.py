"""`train`. The client runs the rounds and the callbacks, and so always holds the last model."""

from collections.abc import Sequence
from typing import Any, TypedDict

from distributed import Client

from hornbeam._api.booster import BEST_ATTRIBUTES, Evals, Metric, ModelSource, Objective
from hornbeam._api.positional import also_by_position
from hornbeam._api.training_loop import (
    checked_evals_pairs,
    run_rounds,
    with_default_callbacks,
    wrong_bins_error,
)
from hornbeam._engine import ParamsLike, warn
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.core import Booster
from hornbeam.dask._job import Job
from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix, require_matrix
from hornbeam.dask._share import outline_of
from hornbeam.dask._trainer import Scores, Task, Trainer
from hornbeam.dask._waiting import client_or_default, run_for

DaskEvals = Sequence[tuple[DaskDMatrix, str]]


class TrainReturnT(TypedDict):
    booster: Booster
    history: TrainingCallback.EvalsLog


class _Rounds(CallbackContainer):
    """Has the workers grow each round, and takes its scores from them."""

    def __init__(self, job: Job, callbacks: list[TrainingCallback], metric: Metric | None) -> None:
        super().__init__(callbacks, metric)
        self._job, self._latest = job, Scores()
        self._handed: tuple[int, object] = (0, None)

    def update(self, booster: Booster, epoch: int) -> None:
        job, learner = self._job, booster._learner

        def boost() -> Any:
            # A callback may have changed the model, and new workers have none.
            if self._handed[0] != job.generation or self._handed[1] is not learner.model:
                job.call(Trainer.take_over, learner.model_state())
            return job.call(Trainer.boost, epoch, learner.state.given)

        learner.start()
        changes, self._latest = job.attempt(boost)
        learner.apply_update(changes)
        self._handed = job.generation, learner.model

    def _scores(self, booster: Booster, evals: Evals) -> Scores:
        return self._latest


def _job_for(
    client: Client, dtrain: DaskDMatrix, evals: DaskEvals, obj: Any = None, metric: Any = None
) -> Job:
    matrices: list[DaskDMatrix] = []

    def place_of(matrix: DaskDMatrix) -> int:
        if matrix not in matrices:
            if isinstance(matrix, DaskQuantileDMatrix) and matrix.ref is not None:
                place_of(matrix.ref)
            matrices.append(matrix)
        return matrices.index(matrix)

    task = Task(place_of(dtrain), [(place_of(each), name) for each, name in evals], obj, metric)
    return Job(client, matrices, task)


def _checked_evals(evals: DaskEvals | None, dtrain: DaskDMatrix) -> DaskEvals:
    pairs = checked_evals_pairs(evals, require_matrix)
    for matrix, name in pairs:
        if isinstance(matrix, DaskQuantileDMatrix) and dtrain not in (matrix, matrix.ref):
            raise wrong_bins_error(name)
    return pairs


@also_by_position
def train(
    client: Client | None,
    params: ParamsLike,
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: DaskEvals | None = None,
    obj: Objective | None = None,
    early_stopping_rounds: int | None = None,
    xgb_model: Booster | ModelSource | None = None,
    verbose_eval: bool | int | None = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
    coll_cfg: Any = None,
    maximize: bool | None = None,
) -> TrainReturnT:
    """Like `hornbeam.train`, on all of a cluster's workers. It outlives the loss of any of them.

    Returns a dict of the `booster` and the `history` of its scores.

    Args:
        obj: Is called on each worker, with that worker's rows.
        callbacks: Are called here, on the client.
        custom_metric: Is called on one worker with all predictions, and a matrix that has all
            labels, weights and queries but no features.
        coll_cfg: Describes XGBoost's own connections, and is not used.
    """
    if coll_cfg is not None:
        warn("coll_cfg is not used: workers talk through Dask's own connections.")
    client, evals = (
        client_or_default(client),
        _checked_evals(evals, require_matrix(dtrain, "dtrain")),
    )
    usual = with_default_callbacks(callbacks, verbose_eval, False, early_stopping_rounds, maximize)
    job = _job_for(client, dtrain, evals, obj, custom_metric)
    rounds, booster = _Rounds(job, usual, custom_metric), Booster(params, model_file=xgb_model)

    def run() -> TrainReturnT:
        with job:
            outline = job.attempt(lambda: outline_of(job.schema))
            booster._learner.trains_elsewhere = True
            booster._learner.offer(outline._dataset)
            if num_boost_round:
                booster.set_attr(**dict.fromkeys(BEST_ATTRIBUTES))  # They spoke of an earlier run.
            trained, _ = run_rounds(booster, rounds.update, num_boost_round, rounds, outline, None)
        return {"booster": trained.reset(), "history": rounds.history}

    return run_for(client, run)


def scores_of(client: Client, booster: Booster, evals: DaskEvals, metric: Any = None) -> Scores:
    """The booster's metrics. The first of `evals` is the `ref` of any that need one."""

    def score() -> Scores:
        job.call(Trainer.take_over, booster._learner.model_state())
        return job.call(Trainer.scores)

    with _job_for(client, evals[0][0], evals, metric=metric) as job:
        return job.attempt(score)
