"""Sums over rows that come out the same in any order, because they are sums of integers.

Each function takes planes: a 2-D array with one quantity in each row.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array
from hornbeam._engine.errors import NotFiniteError
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.intrinsics import atomic_add, atomic_max, bits_of_float64
from hornbeam._engine.runtime.jit import inline
from hornbeam._engine.runtime.team import Team, parallel, span, tasks_for

_SUM_BITS = 62  # One bit below an int64's limit is left for what rounding adds.
_ROW_BITS = 36  # Room for 68 billion rows in a cluster, and so 26 bits a row in the rough sum.
_FAINT = 2.0**-12


class Spread(NamedTuple):
    """The sizes of one plane's values, over all workers."""

    largest: float
    scale: float  # The power of two at which the values' magnitudes sum to 62 bits.
    faint_share: float  # Of the values that are not 0, those 4,096 times below the largest.


@inline
def to_fixed(value: float, scale: float) -> int:
    return int(np.int64(np.rint(value * scale)))


def scale_for(bound: float, bits: int) -> float:
    """The greatest power of two that keeps `bound` below 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(bound)[1], 900))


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
        values, scale, limit = planes[plane, start:stop], scales[plane], largest[plane] * _FAINT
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
    """Raises `NotFiniteError` if any value is not finite.

    The largest value times the row count would bound the sum, but one huge weight would then
    take every other row's bits. So that bound only sets the scale of a first, rough sum.
    """
    tasks = tasks_for(team, planes.shape[1])
    found = np.zeros(len(planes), np.int64)
    _find_largest(team, tasks, tasks, planes, found)
    cluster.max(found)
    largest = found.view(np.float64)
    peaks = largest.tolist()
    if not all(map(math.isfinite, peaks)):
        raise NotFiniteError
    rough = [scale_for(peak, _SUM_BITS - _ROW_BITS) for peak in peaks]
    totals = np.zeros((len(planes), 3), np.int64)
    _survey(team, tasks, tasks, planes, largest, np.array(rough), totals)
    cluster.sum(totals)
    return [
        Spread(peak, scale_for(bound / scale, _SUM_BITS), faint / max(1, nonzero))
        for peak, scale, (bound, nonzero, faint) in zip(peaks, rough, totals.tolist(), strict=True)
    ]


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
