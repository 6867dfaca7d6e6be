"""A worker's part in training. All workers run the same method at the same time."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hornbeam._api.booster import Metric, Objective
from hornbeam._api.dmatrix.quantile import binned
from hornbeam._engine import (
    F32,
    BatchLayout,
    Cluster,
    Given,
    Learner,
    ModelState,
    ModelUpdate,
    checksum,
)
from hornbeam.callback import CallbackContainer
from hornbeam.core import Booster, DMatrix
from hornbeam.dask._share import Share, as_matrix, on_first_worker, read_share, without_features

Scores = dict[tuple[str, str], float]


class Task(NamedTuple):
    """Matrices go by their places in a job's list."""

    train: int
    evals: list[tuple[int, str]]
    obj: Objective | None
    metric: Metric | None


class Trainer:
    def __init__(
        self, cluster: Cluster, task: Task, shares: list[Share], parts: list[dict[str, list[Any]]]
    ) -> None:
        self._cluster, self._task, self._shares, self._parts = cluster, task, shares, parts
        self._booster = Booster()
        self._booster._learner.cluster = cluster
        self._matrices: list[DMatrix] = []
        self._wholes: dict[DMatrix, DMatrix | None] = {}

    def load(self) -> tuple[BatchLayout, list[list[int]]]:
        """Returns the training data's columns, and each matrix's checksum."""
        cluster, device, checksums = self._cluster, self._booster._learner.device, []
        for share in self._shares:
            dataset = read_share(cluster, share, self._parts.pop(0))
            checksums.append(checksum(device.pool, dataset, cluster))
            if share.reading.is_binned:
                place = share.reference
                reference = None if place is None else self._matrices[place]._dataset
                dataset = binned(device, dataset, share.reading.max_bin, reference)
            self._matrices.append(as_matrix(dataset))
        dataset = self._matrices[self._task.train]._dataset
        cluster.first_row = sum(cluster.gather(dataset.rows)[: cluster.rank])
        return BatchLayout.of(dataset), checksums

    def take_over(self, handover: ModelState) -> None:
        self._booster._learner = Learner.from_model_state(handover, self._cluster)

    def boost(self, epoch: int, given: Given) -> tuple[ModelUpdate, Scores]:
        learner = self._booster._learner
        learner.set_checked_params(given)
        before = learner.snapshot()
        self._booster.update(self._matrices[self._task.train], epoch, self._task.obj)
        return learner.update_since(before), self.scores()

    def scores(self) -> Scores:
        _, evals, obj, metric = self._task
        custom = metric and partial(self._on_all_rows, metric)
        container = CallbackContainer([], custom, output_margin=obj is not None)
        return container._scores(self._booster, [(self._matrices[at], name) for at, name in evals])

    def _on_all_rows(self, metric: Metric, predictions: F32, matrix: DMatrix) -> Any:
        """A user's metric need not be a mean, so one worker calls it with everyone's rows."""
        pieces = on_first_worker(self._cluster, predictions)
        if matrix not in self._wholes:
            fields = on_first_worker(self._cluster, matrix._dataset.fields)
            rows = sum(map(len, pieces))
            self._wholes[matrix] = without_features(fields, rows) if fields else None
        whole = self._wholes[matrix]
        return [] if whole is None else metric(np.concatenate(pieces), whole)
