"""Noticing that rows which were read again have changed, or changed places."""

import numpy as np

from hornbeam._engine.arrays import I32, I64, Array
from hornbeam._engine.data.dataset import ROW_FIELDS, Dataset
from hornbeam._engine.data.layouts import Sparse
from hornbeam._engine.data.numbers import read_only
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.intrinsics import atomic_add
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, span, tasks_for


@parallel
def _add_words(task: int, worker: int, tasks: int, flat: I32, first: int, total: I64) -> None:
    """Add each word times an odd number that its position sets. The sum wraps around."""
    start, stop = span(task, tasks, len(flat))
    words, own = flat[start:stop], 0
    for index in range(len(words)):
        own += words[index] * (2 * (first + start + index) + 1)
    atomic_add(total, 0, own)


def checksum(pool: ThreadPool, dataset: Dataset, cluster: Cluster = ALONE) -> list[int]:
    """A checksum of all workers' values and fields, which their partitioning does not change."""
    matrix = dataset.require_values("A checksum")
    arrays: list[Array] = [matrix.values]
    arrays += [dataset.fields[name] for name in ROW_FIELDS if name in dataset.fields]
    if isinstance(matrix, Sparse):
        arrays += [matrix.features, np.diff(matrix.starts)]
    words = [read_only(np.ravel(each).view(np.float32)).view(np.int32) for each in arrays]
    sizes = np.array(cluster.gather([len(each) for each in words]))
    totals = np.zeros((len(words), 1), np.int64)
    for flat, first, total in zip(words, sizes[: cluster.rank].sum(axis=0), totals, strict=True):
        tasks = tasks_for(pool, len(flat), least=2**18)
        _add_words(pool, tasks, tasks, flat, first, total)
    cluster.sum(totals)
    return [*sizes.sum(axis=0).tolist(), *totals.ravel().tolist()]
