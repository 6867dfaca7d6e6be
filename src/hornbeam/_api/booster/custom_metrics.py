"""A user's metric on all workers' rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hornbeam._api.dmatrix import DMatrix
from hornbeam._engine import F32, ROW_FIELDS, Cluster, Dataset

Metric = Callable[[F32, DMatrix], tuple[str, float] | list[tuple[str, float]]]


def custom_scores(
    cluster: Cluster, metric: Metric, predictions: F32, matrix: DMatrix, share: Dataset
) -> list[tuple[str, float]]:
    """A metric's (name, value) pairs. It need not be a mean, so rank 0 calls it on all rows."""
    if cluster.size > 1:
        by_worker = _gather_to_root(cluster, predictions)
        whole = share.derived("all fields", partial(_matrix_of_fields, cluster, share))
        if whole is None:
            return cluster.broadcast([])
        predictions, matrix = np.concatenate(by_worker), whole
    found = metric(predictions, matrix)
    pairs = found if isinstance(found, list) else [found]
    return cluster.broadcast([(name, float(value)) for name, value in pairs])


def _gather_to_root(cluster: Cluster, value: Any) -> list[Any]:
    """Gather: rank 0 gets each worker's value, in rank order, and the others an empty list."""
    received = cluster.exchange([value] + [None] * (cluster.size - 1))
    return received if cluster.rank == 0 else []


def _matrix_of_fields(cluster: Cluster, share: Dataset) -> DMatrix | None:
    """On rank 0, a matrix with no features, and with all workers' labels, weights and queries."""
    rows, by_worker = cluster.count(share.rows), _gather_to_root(cluster, share.fields)
    if not by_worker:
        return None
    matrix = DMatrix(np.empty((rows, 0), np.float32))
    for name in by_worker[0].keys() & ROW_FIELDS:
        matrix._dataset.fields[name] = np.concatenate([fields[name] for fields in by_worker])
    if "group_ptr" in by_worker[0]:
        matrix.set_group(np.concatenate([np.diff(fields["group_ptr"]) for fields in by_worker]))
    return matrix
