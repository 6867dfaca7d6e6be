"""Sums over rows that come out the same in any order, because they are sums of integers.

Each function takes planes: a 2-D array with one quantity in each row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array
from hornbeam._engine.maths.fixed_point import (
    UNDERFLOW,
    Magnitudes,
    magnitudes_of,
    rough_scales,
    to_fixed,
)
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
def _survey(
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


@dataclass(frozen=True)
class Reducer:
    """Its private methods pass over this worker's rows, and the others combine all workers'."""

    pool: ThreadPool
    cluster: Cluster

    def _pass(self, launch: Callable[..., None], out: I64, planes: Array, *settings: F64) -> I64:
        tasks = tasks_for(self.pool, planes.shape[1])
        launch(self.pool, tasks, tasks, planes, *settings, out)
        return out

    def _largest(self, planes: Array) -> I64:
        return self._pass(_find_largest, np.zeros(len(planes), np.int64), planes)

    def _survey(self, planes: Array, largest: F64, scales: F64) -> I64:
        return self._pass(_survey, np.zeros((len(planes), 3), np.int64), planes, largest, scales)

    def _sums(self, planes: Array, scales: F64) -> I64:
        return self._pass(_add_up, np.zeros(len(planes), np.int64), planes, scales)

    def measure(self, planes: Array) -> list[Magnitudes]:
        """Raises `NotFiniteError` if any value is not finite."""
        self.cluster.max(found := self._largest(planes))
        rough = rough_scales(largest := found.view(np.float64))
        self.cluster.sum(totals := self._survey(planes, largest, rough))
        return magnitudes_of(largest, rough, totals)

    def totals(self, planes: Array) -> F64:
        """The sum of each plane."""
        scales = np.array([spread.scale for spread in self.measure(planes)])
        self.cluster.sum(sums := self._sums(planes, scales))
        return np.asarray(sums / scales)

    def sums_by_group(self, planes: F32, scales: F64, groups: I32, count: int) -> I64:
        """Each plane's fixed-point sum over the rows of each group: (count, planes)."""
        partial = np.zeros((tasks_for(self.pool, len(groups)), count, len(planes)), np.int64)
        _add_by_group(self.pool, len(partial), planes, scales, groups, partial)
        sums: I64 = partial.sum(axis=0)
        self.cluster.sum(sums)
        return sums
