"""Running sums over rows in falling order of score, for the metrics of curves."""

import numpy as np

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.kernels.sorting import SORT_COUNTERS, sort_entries
from hornbeam._engine.maths.ordering import entry_row, entry_value, make_entry
from hornbeam._engine.runtime.intrinsics import prefetch, unsigned
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size

_ROWS_PER_TASK, _MARKS_PER_TASK = 2048, 64
_LOOKAHEAD = 16


@inline
def _entry_of(scores: F32, row: int) -> int:
    return make_entry(-scores[row] if scores[row] == scores[row] else np.inf, row)


@parallel_step
def _sort_range(
    task: int, worker: int, scores: F32, bounds: I64, entries: I64, spare: I64, counters: I64
) -> None:
    """Put in their places the entries from one bound up to the next."""
    low, high, start, stop = bounds[task], bounds[task + 1], 0, 0
    for row in range(len(scores)):
        entry = _entry_of(scores, row)
        start, stop = start + (entry < low), stop + (entry < high)
    place = row = 0
    own = entries[start:stop]
    while place < len(own):
        entry = own[unsigned(place)] = _entry_of(scores, row)
        place, row = place + ((low <= entry) & (entry < high)), row + 1
    sort_entries(own, spare[start:stop], counters[task])


@inline
def _choose_bounds(scores: F32, marks: I64, spare: I64, counters: I64, bounds: I64) -> None:
    """Bounds with about as many entries between each two, going by evenly spaced rows."""
    for index in range(len(marks)):
        marks[index] = _entry_of(scores, index * len(scores) // len(marks))
    sort_entries(marks, spare, counters)
    bounds[0], bounds[-1] = -(2**63), 2**63 - 1
    for task in range(1, len(bounds) - 1):
        bounds[task] = marks[task * _MARKS_PER_TASK]


@kernel
def _add_up(
    pool: ThreadPool,
    scores: F32,
    amounts: I64,
    entries: I64,
    bounds: I64,
    counters: I64,
    distinct: F32,
    sums: I64,
) -> int:
    tasks, spare = len(counters), sums[0]
    marks = entries[: tasks * _MARKS_PER_TASK if tasks > 1 else 0]
    _choose_bounds(scores, marks, spare, counters[0], bounds)
    _sort_range(pool, tasks, scores, bounds, entries, spare, counters)
    count = hits = misses = rows = sums[0, 0] = sums[1, 0] = sums[2, 0] = 0
    for index in range(len(entries)):
        prefetch(amounts, 3 * entry_row(entries[min(index + _LOOKAHEAD, len(entries) - 1)]))
        entry = entries[index]
        count += (index == 0) | (entry >> 32 != entries[unsigned(max(0, index - 1))] >> 32)
        own, place = amounts[unsigned(entry_row(entry))], unsigned(count)
        hits, misses, rows = hits + own[0], misses + own[1], rows + own[2]
        sums[0, place], sums[1, place], sums[2, place] = hits, misses, rows
        distinct[unsigned(count - 1)] = -entry_value(entry)
    return count


def running_sums(pool: ThreadPool, scores: F32, amounts: I64) -> tuple[F32, I64]:
    """The distinct scores from the highest down, and the sums above each and in all.

    `amounts` has three for each row, and the sums are a plane for each of those.
    """
    rows, tasks = len(scores), max(1, min(len(scores) // _ROWS_PER_TASK, size(pool)))
    entries, bounds = np.empty(rows, np.int64), np.empty(tasks + 1, np.int64)
    scratch = entries, bounds, np.empty((tasks, SORT_COUNTERS), np.int64)
    distinct, sums = np.empty(rows, np.float32), np.empty((3, rows + 1), np.int64)
    scores, amounts = np.ascontiguousarray(scores), np.ascontiguousarray(amounts)
    count = _add_up(pool, scores, amounts, *scratch, distinct, sums)
    return distinct[:count], sums[:, : count + 1]
