"""The reducer's passes over planes in host memory."""

from collections.abc import Callable

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array
from hornbeam._engine.kernels.reduce import Reducer
from hornbeam._engine.maths.fixed_point import UNDERFLOW, to_fixed
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.intrinsics import atomic_add, atomic_max, bits_of_float64
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, span, tasks_for


@parallel
def _find_largest(task: int, worker: int, tasks: int, planes: Array, largest: I64) -> None:
    start, stop = span(task, tasks, planes.shape[1])
    for plane in range(len(planes)):
        values, bits = planes[plane, start:stop], 0
        for index in range(len(values)):
            bits = max(bits, bits_of_float64(abs(np.float64(values[index]))))
        atomic_max(largest, plane, bits)


@parallel
def _add_magnitudes(
    task: int, worker: int, tasks: int, planes: Array, largest: F64, scales: F64, totals: I64
) -> None:
    start, stop = span(task, tasks, planes.shape[1])
    for plane in range(len(planes)):
        values, scale, limit = planes[plane, start:stop], scales[plane], largest[plane] * UNDERFLOW
        bound = nonzero = below = 0
        for index in range(len(values)):
            size = abs(np.float64(values[index]))
            bound += int(size * scale)
            nonzero += bool(size > 0)
            below += bool(size < limit)
        atomic_add(totals, 3 * plane, bound + nonzero)
        atomic_add(totals, 3 * plane + 1, nonzero)
        atomic_add(totals, 3 * plane + 2, below - (len(values) - nonzero) * (limit > 0))


@parallel
def _add_up(task: int, worker: int, tasks: int, planes: Array, scales: F64, sums: I64) -> None:
    start, stop = span(task, tasks, planes.shape[1])
    for plane in range(len(planes)):
        values, scale, total = planes[plane, start:stop], scales[plane], 0
        for index in range(len(values)):
            total += to_fixed(values[index], scale)
        atomic_add(sums, plane, total)


@parallel
def _add_by_group(task: int, worker: int, planes: F32, scales: F64, groups: I32, sums: I64) -> None:
    start, stop = span(task, len(sums), len(groups))
    for plane in range(len(planes)):
        for row in range(start, stop):
            sums[task, groups[row], plane] += to_fixed(planes[plane, row], scales[plane])


class CpuReducer(Reducer[Array]):
    """The reducer for planes in host memory."""

    def __init__(self, pool: ThreadPool, cluster: Cluster) -> None:
        self._pool, self.cluster = pool, cluster

    def _pass(self, launch: Callable[..., None], out: I64, planes: Array, *settings: F64) -> I64:
        tasks = tasks_for(self._pool, planes.size)
        launch(self._pool, tasks, tasks, planes, *settings, out)
        return out

    def _largest(self, planes: Array) -> I64:
        return self._pass(_find_largest, np.zeros(len(planes), np.int64), planes)

    def _rough_sums(self, planes: Array, largest: F64, scales: F64) -> I64:
        out = np.zeros((len(planes), 3), np.int64)
        return self._pass(_add_magnitudes, out, planes, largest, scales)

    def _sums(self, planes: Array, scales: F64) -> I64:
        return self._pass(_add_up, np.zeros(len(planes), np.int64), planes, scales)

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        """Each plane's fixed-point sum over the rows of each group: (count, planes)."""
        by_task = np.zeros((tasks_for(self._pool, len(groups)), count, len(planes)), np.int64)
        _add_by_group(self._pool, len(by_task), planes, scales, groups, by_task)
        sums: I64 = by_task.sum(axis=0)
        self.cluster.sum(sums)
        return sums
