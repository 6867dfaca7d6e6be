"""A worker's part in training. All workers run the same method at the same time."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.booster import Metric, Objective
from hornbeam._api.dmatrix.quantile import binned
from hornbeam._distributed.shards import Shard, ShardData, as_matrix, conform_shard, read_shard
from hornbeam._engine import (
    F32,
    ROW_FIELDS,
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
        self._gathered_fields: dict[DMatrix, DMatrix | None] = {}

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
            self._matrices.append(as_matrix(dataset))
        dataset = self._matrices[self._spec.train]._dataset
        cluster.first_row = sum(cluster.gather(dataset.rows)[: cluster.rank])
        return BatchLayout.of(dataset), checksums

    def set_model(self, state: ModelState) -> None:
        """Replace the replica with the driver's model."""
        self._booster._learner = Learner.from_model_state(state, self._cluster)
        dataset = self._matrices[self._spec.train]._dataset
        conformed = conform_shard(self._cluster, dataset, state.model)
        self._matrices[self._spec.train] = as_matrix(conformed)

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
        custom = partial(self._custom_scores, metric) if metric else None
        container = CallbackContainer([], custom, output_margin=objective is not None)
        matrices = [(self._matrices[index], name) for index, name in evals]
        return container._scores(self._booster, matrices)

    def _custom_scores(self, metric: Metric, predictions: F32, matrix: DMatrix) -> Any:
        """A user's metric need not be a mean, so rank 0 calls it on the rows of all workers."""
        by_worker = _gather_to_root(self._cluster, predictions)
        if matrix not in self._gathered_fields:
            fields = _gather_to_root(self._cluster, matrix._dataset.fields)
            rows = sum(map(len, by_worker))
            self._gathered_fields[matrix] = _matrix_of_fields(fields, rows) if fields else None
        gathered = self._gathered_fields[matrix]
        return [] if gathered is None else metric(np.concatenate(by_worker), gathered)


def _gather_to_root(cluster: Cluster, value: Any) -> list[Any]:
    """Gather: rank 0 gets each worker's value, in rank order, and the others an empty list."""
    received = cluster.exchange([value] + [None] * (cluster.size - 1))
    return received if cluster.rank == 0 else []


def _matrix_of_fields(by_worker: list[dict[str, Any]], rows: int) -> DMatrix:
    """A matrix with no features, and with the labels, weights and queries of all workers."""
    matrix = DMatrix(np.empty((rows, 0), np.float32))
    for name in by_worker[0].keys() & ROW_FIELDS:
        matrix._dataset.fields[name] = np.concatenate([fields[name] for fields in by_worker])
    if "group_ptr" in by_worker[0]:
        matrix.set_group(np.concatenate([np.diff(fields["group_ptr"]) for fields in by_worker]))
    return matrix
