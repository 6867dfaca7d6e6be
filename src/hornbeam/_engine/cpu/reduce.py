"""Sums over rows that come out the same in any order, because they are sums of integers.

Each function takes planes: a 2-D array with one quantity in each row.
"""

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array
from hornbeam._engine.maths.fixed_point import FAINT, Spread, rough_scales, spreads_of, to_fixed
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.intrinsics import atomic_add, atomic_max, bits_of_float64
from hornbeam._engine.runtime.team import Team, parallel, span, tasks_for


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
        values, scale, limit = planes[plane, start:stop], scales[plane], largest[plane] * FAINT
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


def measure(team: Team, cluster: Cluster, planes: Array) -> list[Spread]:
    """Raises `NotFiniteError` if any value is not finite."""
    tasks = tasks_for(team, planes.shape[1])
    found = np.zeros(len(planes), np.int64)
    _find_largest(team, tasks, tasks, planes, found)
    cluster.max(found)
    largest = found.view(np.float64)
    rough, totals = rough_scales(largest), np.zeros((len(planes), 3), np.int64)
    _survey(team, tasks, tasks, planes, largest, rough, totals)
    cluster.sum(totals)
    return spreads_of(largest, rough, totals)


def totals(team: Team, cluster: Cluster, planes: Array) -> F64:
    """The sum of each plane."""
    scales = np.array([spread.scale for spread in measure(team, cluster, planes)])
    sums = np.zeros(len(planes), np.int64)
    tasks = tasks_for(team, planes.shape[1])
    _add_up(team, tasks, tasks, planes, scales, sums)
    cluster.sum(sums)
    return np.asarray(sums / scales)


@parallel
def _add_by_group(task: int, worker: int, planes: F32, scales: F64, groups: I32, sums: I64) -> None:
    start, stop = span(task, len(sums), len(groups))
    for plane in range(len(planes)):
        for row in range(start, stop):
            sums[task, groups[row], plane] += to_fixed(planes[plane, row], scales[plane])


def sums_by_group(
    team: Team, cluster: Cluster, planes: F32, scales: F64, groups: I32, count: int
) -> I64:
    """Each plane's fixed-point sum over the rows of each of `count` groups: (count, planes)."""
    partial = np.zeros((tasks_for(team, len(groups)), count, len(planes)), np.int64)
    _add_by_group(team, len(partial), planes, scales, groups, partial)
    sums: I64 = partial.sum(axis=0)
    cluster.sum(sums)
    return sums
