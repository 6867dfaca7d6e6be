"""On the driver: sharing out the rows, running the barrier stage, and running it again."""

import pickle
import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame, functions, is_remote

from hornbeam._engine import HornbeamError, warn
from hornbeam.spark._slots import require_slots, workers_after_loss
from hornbeam.spark._task import (
    NO_ROWS,
    OUTPUT_SCHEMA,
    Outcome,
    TrainingPlan,
    run_task,
    running_tracker,
)

# Spark reports a failed stage only as text, in a class that differs between kinds of session.
_LOSS = re.compile(
    r"(ExecutorLostFailure|FetchFailed|Python worker exited unexpectedly|WorkerLostError: ).*"
)
_NEEDS_SHUFFLE = "BarrierJobUnsupportedRDDChainException"


class Placement(NamedTuple):
    """Where a job runs, and how its rows get there."""

    workers: int
    always_shuffles: bool
    is_random: bool
    tracker_host: str | None  # The driver's address, if the tracker runs there.


def _shared_out(frame: DataFrame, placement: Placement) -> DataFrame:
    """The frame with a partition for each worker, and its rows in their order."""
    has_queries = "qid" in frame.columns
    may_stay = not (placement.always_shuffles or has_queries or is_remote())
    if may_stay and frame.rdd.getNumPartitions() == placement.workers:
        return frame
    position = functions.monotonically_increasing_id()
    numbered = frame.withColumn("position", position)
    if placement.is_random:
        numbered = numbered.withColumn("position", functions.xxhash64("position"))
    order = ["qid", "position"] if has_queries else ["position"]
    shared = numbered.repartitionByRange(placement.workers, order[0])
    return shared.sortWithinPartitions(*order).drop("position")


def _run_stage(frame: DataFrame, plan: TrainingPlan, placement: Placement) -> list[Outcome]:
    with ExitStack() as stack:
        if placement.tracker_host and placement.workers > 1:
            tracker = stack.enter_context(
                running_tracker(placement.tracker_host, placement.workers, plan.config)
            )
            plan = replace(plan, driver_trackers={placement.workers: tracker.worker_args()})
        shares = _shared_out(frame, placement)
        rows = shares.mapInArrow(partial(run_task, plan), OUTPUT_SCHEMA, barrier=True).collect()
    by_worker: dict[int, bytearray] = defaultdict(bytearray)
    for worker, part in rows:
        by_worker[worker] += part
    return [pickle.loads(by_worker[worker]) for worker in sorted(by_worker)]


def _run_until_done(frame: DataFrame, plan: TrainingPlan, placement: Placement) -> list[Outcome]:
    """Spark gives up on a job whose last stage is a barrier as soon as a task fails."""
    session, wanted, losses = frame.sparkSession, placement.workers, 0
    attempts = int(session.conf.get("spark.stage.maxConsecutiveAttempts", "4"))
    while True:
        try:
            return _run_stage(frame, plan, placement)
        except Exception as error:
            # A barrier cannot follow a union or a coalesce directly. Spark says so at once.
            if _NEEDS_SHUFFLE in str(error) and not placement.always_shuffles:
                placement = placement._replace(always_shuffles=True, is_random=False)
                continue
            if not (loss := _LOSS.search(str(error))):
                raise
            losses, cause = losses + 1, loss[0].strip().rstrip(".")
            if losses >= attempts:
                raise HornbeamError(
                    f"Training lost a worker in each of {losses} attempts: {cause}. If they "
                    "run out of memory, raise num_workers or spark.executor.memoryOverhead."
                ) from error
        placement = placement._replace(workers=workers_after_loss(session, wanted))
        warn(
            f"Training lost a worker, and goes on from its last checkpoint with "
            f"{placement.workers} of {wanted}: {cause}."
        )


def train_on_spark(frame: DataFrame, plan: TrainingPlan, placement: Placement) -> Outcome:
    """Run the plan, and pass on the workers' warnings and errors. Returns the first's outcome."""
    require_slots(frame.sparkSession, placement.workers)
    outcomes = _run_until_done(frame, plan, placement)
    if not outcomes:
        raise HornbeamError(NO_ROWS)
    for message in dict.fromkeys(message for each in outcomes for message in each.warnings):
        warn(message)
    if errors := [each.error for each in outcomes if each.error]:
        # The workers that only heard of an error quote it, with its rank.
        raise min(errors, key=lambda error: len(str(error)))
    return outcomes[0]
