"""Reading one feature's values, dense or sparse, and sorting them."""

import numpy as np

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.data.layouts import Columns, Dense, SortedColumns, SparseColumns, starts_from
from hornbeam._engine.kernels.sketch import Survey
from hornbeam._engine.kernels.sorting import SORT_COUNTERS, sort_entries
from hornbeam._engine.maths.ordering import make_entry
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.intrinsics import prefetch, signed, unsigned
from hornbeam._engine.runtime.jit import case, generic
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for

_SURVEY_LINE, _SURVEY_TASK = 512, 2**16  # In values.


@generic
def column_length(columns: Columns, feature: int) -> int:
    raise NotImplementedError


@generic
def row_at(columns: Columns, feature: int, index: int) -> int:
    raise NotImplementedError


@generic
def value_at(columns: Columns, feature: int, index: int) -> float:
    """The value at an index of a column, which is NaN where a dense column lacks it."""
    raise NotImplementedError


@generic
def prefetch_value(columns: Columns, feature: int, index: int) -> None:
    """Hint that a value will soon be read."""
    raise NotImplementedError


@case(column_length, Dense)
def _dense_length(columns: Dense, feature: int) -> int:
    return len(columns.values)


@case(row_at, Dense)
def _dense_row(columns: Dense, feature: int, index: int) -> int:
    return index


@case(value_at, Dense)
def _dense_value(columns: Dense, feature: int, index: int) -> float:
    return float(columns.values[unsigned(index), unsigned(feature)])


@case(prefetch_value, Dense)
def _prefetch_dense(columns: Dense, feature: int, index: int) -> None:
    prefetch(columns.values, index * columns.values.shape[1] + feature)


case(prefetch_value, SparseColumns)(lambda columns, feature, index: None)


@case(column_length, SparseColumns)
def _sparse_length(columns: SparseColumns, feature: int) -> int:
    return int(columns.starts[feature + 1] - columns.starts[feature])


@case(row_at, SparseColumns)
def _sparse_row(columns: SparseColumns, feature: int, index: int) -> int:
    return int(signed(columns.rows[unsigned(columns.starts[feature] + index)]))


@case(value_at, SparseColumns)
def _sparse_value(columns: SparseColumns, feature: int, index: int) -> float:
    return float(columns.values[unsigned(columns.starts[feature] + index)])


@parallel
def _survey_rows(task: int, worker: int, flat: F32, counts: I64, highest: F32) -> None:
    """It takes several rows as one, so that even a narrow table fills the vectors."""
    count, peak = counts[task], highest[task]
    start, stop = span(task, len(counts), (len(flat) + len(count) - 1) // len(count))
    for line in range(start, stop):
        cells = flat[line * len(count) : (line + 1) * len(count)]
        for index in range(len(cells)):
            value = cells[index]
            count[index] += value == value
            peak[index] = value if value > peak[index] else peak[index]


def merge_surveys(one: Survey, other: Survey) -> Survey:
    return one[0] + other[0], np.maximum(one[1], other[1])


def _survey_dense(pool: ThreadPool, values: F32) -> Survey:
    tasks, width = tasks_for(pool, values.size, _SURVEY_TASK), values.shape[1]
    shape = tasks, -(-_SURVEY_LINE // max(1, width)), width
    counts, highest = np.zeros(shape, np.int64), np.full(shape, -np.inf, np.float32)
    if width:
        lines = counts.reshape(tasks, -1), highest.reshape(tasks, -1)
        _survey_rows(pool, tasks, values.reshape(-1), *lines)
    return counts.sum(axis=(0, 1)), highest.max(axis=(0, 1))


def survey(pool: ThreadPool, columns: Columns) -> Survey:
    """Count each feature's present values, and find the highest."""
    if isinstance(columns, Dense):
        return _survey_dense(pool, columns.values)
    counts = np.diff(columns.starts)
    highest = np.full(len(counts), -np.inf, np.float32)
    highest[counts > 0] = np.maximum.reduceat(columns.values, columns.starts[:-1][counts > 0])
    return counts, highest


@parallel
def _sort_column(
    task: int,
    worker: int,
    first: int,
    columns: Columns,
    out: SortedColumns,
    spare: I64,
    counters: I64,
) -> None:
    feature = first + task
    entries = out.entries[out.starts[feature] : out.starts[feature + 1]]
    count = 0
    for index in range(column_length(columns, feature)):
        value = value_at(columns, feature, index)
        if value == value:
            entries[count] = make_entry(value, row_at(columns, feature, index))
            count += 1
    sort_entries(entries, spare[worker], counters[worker])


def sort_columns(pool: ThreadPool, columns: Columns) -> SortedColumns:
    """Sort each feature's present values, keeping equal ones in the order of their rows."""
    counts, _ = survey(pool, columns)
    starts = starts_from(counts)
    out = SortedColumns(starts, np.empty(starts[-1], np.int64))
    spare = np.empty((size(pool), counts.max()), np.int64)
    counters = np.empty((size(pool), SORT_COUNTERS), np.int64)
    for own in interruptible_ranges(len(counts), size(pool)):
        _sort_column(pool, own.stop - own.start, own.start, columns, out, spare, counters)
    return out
