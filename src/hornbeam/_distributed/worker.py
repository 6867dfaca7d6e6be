"""A worker's part in training. All workers run the same method at the same time."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._api.booster import Metric, Objective
from hornbeam._api.dmatrix.matrix import matrix_of
from hornbeam._api.dmatrix.quantile import binned
from hornbeam._distributed.shards import Shard, ShardData, read_shard
from hornbeam._engine import (
    BatchLayout,
    Cluster,
    Given,
    HornbeamError,
    Learner,
    ModelState,
    ModelUpdate,
    checksum,
    holding_warnings,
)
from hornbeam.callback import CallbackContainer
from hornbeam.core import Booster, DMatrix

Scores = dict[tuple[str, str], float]
"""Each score, by the names of its matrix and of its metric."""


class TrainingSpec(NamedTuple):
    """What the workers train on and evaluate. A matrix goes by the index of its shard."""

    train: int
    evals: list[tuple[int, str]]
    objective: Objective | None
    metric: Metric | None


class Command(NamedTuple):
    """A call of a method of `TrainingWorker`."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    """A worker's answer to a command. All have the same result, so only rank 0 sends it."""

    result: Any
    warnings: list[str]


class TrainingWorker:
    """One worker's shards, and its replica of the model."""

    def __init__(
        self, cluster: Cluster, spec: TrainingSpec, shards: list[Shard], data: list[ShardData]
    ) -> None:
        self._cluster, self._spec, self._shards, self._data = cluster, spec, shards, data
        self._booster = Booster()
        self._booster._learner.cluster = cluster
        self._matrices: list[DMatrix] = []

    def execute(self, command: Command) -> Reply:
        """Run a command, and collect its warnings for the driver to issue."""
        rank, size = self._cluster.rank, self._cluster.size
        with holding_warnings() as warnings:
            try:
                result = command.method(self, *command.arguments)
            except HornbeamError as error:
                # A row's number counts from the start of this shard, unless it names a partition.
                if rank and re.search(r"\brow \d", str(error)) and "(In " not in str(error):
                    error.args = (f"{error} (In part {rank + 1} of {size}, of about equal rows.)",)
                raise
        return Reply(result if rank == 0 else None, warnings)

    def load(self) -> tuple[BatchLayout, list[list[int]]]:
        """Read the shards. Returns the training data's layout, and each matrix's checksum."""
        cluster, device, checksums = self._cluster, self._booster._learner.device, []
        for shard in self._shards:
            dataset = read_shard(cluster, shard, self._data.pop(0))
            checksums.append(checksum(device.pool, dataset, cluster))
            if shard.options.is_binned:
                index = shard.reference
                reference = None if index is None else self._matrices[index]._dataset
                dataset = binned(device, dataset, shard.options.max_bin, reference)
            self._matrices.append(matrix_of(dataset))
        return BatchLayout.of(self._matrices[self._spec.train]._dataset), checksums

    def set_model(self, state: ModelState) -> None:
        """Replace the replica with the driver's model."""
        self._booster._learner = Learner.from_model_state(state, self._cluster)

    def boost(self, epoch: int, params: Given) -> tuple[ModelUpdate, Scores]:
        """Add a round. Returns what it did to the model, and the scores after it."""
        learner = self._booster._learner
        learner.set_checked_params(params)
        before = learner.snapshot()
        self._booster.update(self._matrices[self._spec.train], epoch, self._spec.objective)
        return learner.update_since(before), self.evaluate()

    def evaluate(self) -> Scores:
        """Score the model on all workers' rows of the evaluation matrices."""
        _, evals, objective, metric = self._spec
        container = CallbackContainer([], metric, output_margin=objective is not None)
        matrices = [(self._matrices[index], name) for index, name in evals]
        return container._scores(self._booster, matrices)
