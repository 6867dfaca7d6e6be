"""A barrier task: it reads its rows, meets the other workers, and fits the estimator with them."""

import json
import pickle
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import BarrierTaskContext

from hornbeam._api.callbacks.base import EvalHistory
from hornbeam._api.dmatrix.building import refuse_categories, with_info
from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._api.dmatrix.quantile import binned_in_group
from hornbeam._api.estimators.inputs import Rows
from hornbeam._api.training_loop import with_default_callbacks
from hornbeam._collective import WorkerLostError, collective_call
from hornbeam._engine import HornbeamError, holding_warnings
from hornbeam.collective import CommunicatorContext, Config
from hornbeam.core import Booster, DMatrix, QuantileDMatrix
from hornbeam.sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor
from hornbeam.spark._batches import FeatureLayout
from hornbeam.spark._checkpoints import CheckpointFile, train_with_checkpoints
from hornbeam.spark._resources import scratch_folder, task_params
from hornbeam.spark._shares import FIELD_PARAMETERS, Share, read_shares
from hornbeam.tracker import RabitTracker

OUTPUT_SCHEMA = "worker int, part binary"
NO_ROWS = "The frame has no rows to train on."
_PART_BYTES = 2**22  # Spark Connect limits the size of a row.


@dataclass(frozen=True)
class TrainingPlan:
    """All that a task is sent besides its rows."""

    fit_id: str  # The same in each attempt at one fit.
    estimator: type[XGBModel]
    params: dict[str, Any]
    train_options: dict[str, Any]  # Those of `train`'s arguments that no estimator has.
    layout: FeatureLayout
    feature_names: list[str] | None
    has_validation: bool
    start: Booster | None
    verbose: bool | int | None
    checkpoint_dir: str | None
    checkpoint_interval: int | None
    config: Config
    # By the number of workers, the arguments of a tracker that waits for them on the driver.
    driver_trackers: dict[int, dict[str, Any]]


class Outcome(NamedTuple):
    """What a task sends back. Only the first has the model and its scores."""

    warnings: list[str]
    error: HornbeamError | None = None
    booster: Booster | None = None
    history: EvalHistory | None = None


class _OnWorker(XGBModel):
    """An estimator that takes a `Share` for its features, and trains with checkpoints."""

    _plan: TrainingPlan
    _checkpoint: CheckpointFile

    def _matrix(self, rows: Rows, kind: type[DMatrix] = DMatrix, **more: Any) -> DMatrix:
        dataset = rows.data.take_features()
        dataset.nthread = self.n_jobs
        if not self.enable_categorical:
            refuse_categories(dataset)
        if dataset.rows:  # Without rows it has no columns, until it takes those of the others.
            info = {name: getattr(rows, name) for name in FIELD_PARAMETERS}
            info["feature_names"] = self._plan.feature_names
            info["feature_types"] = self.feature_types
            info["feature_weights"] = more.get("feature_weights")
            dataset = with_info(dataset, info)
        if kind is QuantileDMatrix:
            dataset = binned_in_group(dataset, more["max_bin"], None)
        return matrix_of(dataset)

    def _train(self, *arguments: Any, **options: Any) -> Booster:
        params, dtrain, rounds = arguments
        options |= self._plan.train_options
        evals = [(dtrain, "training"), *((each, "validation") for each, _ in options["evals"])]
        callbacks = with_default_callbacks(
            options["callbacks"],
            options["verbose_eval"],
            False,
            options["early_stopping_rounds"],
            options["maximize"],
        )
        booster, history = train_with_checkpoints(
            self._checkpoint,
            params,
            dtrain,
            rounds,
            evals,
            callbacks,
            options["obj"],
            options["custom_metric"],
            options["xgb_model"],
        )
        options["evals_result"].update(history)
        return booster


class _Classifier(_OnWorker, XGBClassifier):
    pass


class _Ranker(_OnWorker, XGBRanker):
    pass


class _Regressor(_OnWorker, XGBRegressor):
    pass


_ON_WORKER: dict[type[XGBModel], type[_OnWorker]] = {
    XGBClassifier: _Classifier,
    XGBRanker: _Ranker,
    XGBRegressor: _Regressor,
}


@contextmanager
def running_tracker(host: str, workers: int, config: Config) -> Iterator[RabitTracker]:
    """A tracker that serves one group of workers until the block ends."""
    tracker = RabitTracker(
        n_workers=workers,
        host_ip=config.tracker_host_ip or host,
        port=config.tracker_port or 0,
        sortby="task",
        timeout=config.tracker_timeout or 0,
    )
    try:
        tracker.start()
        yield tracker
    finally:
        tracker.free()


@contextmanager
def _among_workers(plan: TrainingPlan) -> Iterator[None]:
    """Wait for the other tasks, and join them in a group. A lone task opens no port."""
    context, config = BarrierTaskContext.get(), plan.config
    rank, tasks = context.partitionId(), context.getTaskInfos()
    with ExitStack() as stack:
        if len(tasks) > 1:
            arguments = plan.driver_trackers.get(len(tasks))
            if rank == 0 and arguments is None:
                host = tasks[0].address.rpartition(":")[0].strip("[]")
                own_host = replace(config, tracker_host_ip=None)
                tracker = stack.enter_context(running_tracker(host, len(tasks), own_host))
                arguments = tracker.worker_args()
            # Spark's barrier waits however long the slowest task takes to compute its rows.
            arguments = json.loads(context.allGather(json.dumps(arguments))[0])
            arguments = config.update_worker_args(config.get_comm_config(arguments))
            stack.enter_context(CommunicatorContext(**arguments, dmlc_task_id=str(rank)))
        yield


def _rows_of(share: Share, plan: TrainingPlan) -> Rows:
    fields = {name: share.take_field(name) for name in FIELD_PARAMETERS}
    if fields["label"] is None:  # The share has no rows.
        fields["label"] = np.empty(0)
        fields["qid"] = np.empty(0) if plan.estimator is XGBRanker else None
    return Rows(share, **fields)


def _fit(plan: TrainingPlan, rank: int, training: Share, validation: Share) -> _OnWorker:
    estimator = _ON_WORKER[plan.estimator](**plan.params | task_params(plan.params["device"]))
    folder = Path(plan.checkpoint_dir or scratch_folder())
    estimator._plan = plan
    estimator._checkpoint = CheckpointFile(
        folder / f"hornbeam-checkpoint-{plan.fit_id}.ubj",
        plan.checkpoint_interval,
        is_writer=rank == 0 or not plan.checkpoint_dir,
    )
    rows, held_out = _rows_of(training, plan), _rows_of(validation, plan)
    with collective_call("counting rows") as cluster:
        if not cluster.any(len(rows.label)):
            raise HornbeamError(NO_ROWS)
        if plan.has_validation and not cluster.any(len(held_out.label)):
            raise HornbeamError("validation_indicator_col is true in no row.")
    estimator._fit(rows, [held_out] if plan.has_validation else [], plan.verbose, plan.start, None)
    estimator._checkpoint.path.unlink(missing_ok=True)
    return estimator


def _outcome(plan: TrainingPlan, rank: int, batches: Iterator[pa.RecordBatch]) -> Outcome:
    """Train. Bad input is returned, for the driver to raise without Spark's wrapping."""
    with holding_warnings() as warnings:
        shares: tuple[Share, Share] | HornbeamError
        try:
            shares = read_shares(batches, plan.layout, plan.params["missing"])
        except HornbeamError as error:
            shares = error
            deque(batches, maxlen=0)  # Spark expects a task to read all of its input.
        has_joined = False
        try:
            with _among_workers(plan):
                has_joined = True
                if isinstance(shares, HornbeamError):
                    raise shares  # Within the group, so that the others hear of it.
                fitted = _fit(plan, rank, *shares)
        except HornbeamError as error:
            # Only a failed task makes Spark end the others, which may be stuck.
            if isinstance(error, WorkerLostError) or not has_joined:
                raise
            return Outcome(warnings, error)
    if rank:
        return Outcome(warnings)
    return Outcome(warnings, None, fitted.get_booster(), getattr(fitted, "evals_result_", {}))


def run_task(plan: TrainingPlan, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The function for `mapInArrow`. It yields the task's pickled `Outcome`, in parts."""
    rank = BarrierTaskContext.get().partitionId()
    content = pickle.dumps(_outcome(plan, rank, batches))
    for start in range(0, len(content), _PART_BYTES):
        part = content[start : start + _PART_BYTES]
        yield pa.record_batch({"worker": pa.array([rank], pa.int32()), "part": [part]})
