"""Replacing each value with the code of its bin."""

import numpy as np

from hornbeam._engine.arrays import F32, U32
from hornbeam._engine.cpu.columns import survey
from hornbeam._engine.cpu.searching import count_reached
from hornbeam._engine.data.layouts import (
    Columns,
    Cuts,
    Dense,
    DensePage,
    Matrix,
    Page,
    Sparse,
    SparseColumns,
    SparsePage,
)
from hornbeam._engine.kernels.binning import code_type, dense_code_type, empty_rows
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.jit import subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for

_BLOCK = 256


@subroutine
def _search(cuts: Cuts, feature: int, values: F32, codes: U32) -> None:
    """Find the bin of each value, for up to one block of one feature's values."""
    edges = cuts.edges[cuts.starts[feature] : cuts.starts[feature + 1] - 1]
    count_reached(edges[1:], values, codes)
    for index in range(len(values)):
        codes[index] = codes[index] if values[index] == values[index] else len(edges)


@parallel
def _bin_rows(
    task: int,
    worker: int,
    tasks: int,
    rows: tuple[int, int],
    values: F32,
    page: DensePage,
    buffers: F32,
    codes: U32,
) -> None:
    start, stop = span(task, tasks, rows[1] - rows[0])
    for first in range(rows[0] + start, rows[0] + stop, _BLOCK):
        last = min(first + _BLOCK, rows[0] + stop)
        block, by_row = values[first:last], page.by_row[first:last]
        column, found = buffers[worker, : len(block)], codes[worker]
        for feature in range(values.shape[1]):
            by_column = page.by_column[feature, first:last]
            for row in range(len(block)):
                column[row] = block[row, feature]
            _search(page.cuts, feature, column, found)
            for row in range(len(block)):
                by_column[row] = by_row[row, feature] = found[row]


@parallel
def _bin_columns(
    task: int,
    worker: int,
    tasks: int,
    columns: SparseColumns,
    page: SparsePage,
    buffers: F32,
    codes: U32,
) -> None:
    start, stop = span(task, tasks, len(columns.starts) - 1)
    found = codes[worker]
    for feature in range(start, stop):
        end = columns.starts[feature + 1]
        for first in range(columns.starts[feature], end, _BLOCK):
            values = buffers[worker, : min(_BLOCK, end - first)]
            for index in range(len(values)):
                values[index] = columns.values[first + index]
            _search(page.cuts, feature, values, found)
            for index in range(len(values)):
                page.codes[first + index] = found[index]


@parallel
def _find_slots(task: int, worker: int, tasks: int, matrix: Sparse, page: SparsePage) -> None:
    start, stop = span(task, tasks, len(matrix.values))
    for index in range(start, stop):
        feature, value = matrix.features[index], matrix.values[index]
        first, end = page.cuts.starts[feature], page.cuts.starts[feature + 1] - 1
        above = lower_bound(page.cuts.edges, first + 1, end, value)
        page.slots[index] = above if above < end and page.cuts.edges[above] == value else above - 1


def _blocks(pool: ThreadPool) -> tuple[F32, U32]:
    """Buffers for each worker: one block of values, and one of their codes."""
    shape = size(pool), _BLOCK
    return np.empty(shape, np.float32), np.empty(shape, np.uint32)


def _dense_page(pool: ThreadPool, matrix: Dense, cuts: Cuts) -> DensePage:
    rows, width = matrix.values.shape
    counts, _ = survey(pool, matrix)
    dtype = dense_code_type(cuts, counts == rows)
    page = DensePage(cuts, empty_rows(rows, width, dtype), np.empty((width, rows), dtype))
    buffers, codes = _blocks(pool)
    for own in interruptible_ranges(rows, 4 * _BLOCK * size(pool)):
        tasks = tasks_for(pool, own.stop - own.start, least=_BLOCK)
        _bin_rows(pool, tasks, tasks, (own.start, own.stop), matrix.values, page, buffers, codes)
    return page


def _sparse_page(
    pool: ThreadPool, matrix: Sparse, columns: SparseColumns, cuts: Cuts
) -> SparsePage:
    entries = len(matrix.values)
    slots = np.empty(entries, np.uint32)
    codes = np.empty(entries, code_type(np.diff(cuts.starts) - 2))
    page = SparsePage(cuts, matrix.starts, slots, columns.starts, columns.rows, codes)
    tasks = tasks_for(pool, entries)
    _bin_columns(pool, tasks, tasks, columns, page, *_blocks(pool))
    _find_slots(pool, tasks, tasks, matrix, page)
    return page


def make_page(pool: ThreadPool, matrix: Matrix, columns: Columns, cuts: Cuts) -> Page:
    """Bin a matrix by these cuts. `columns` is the same matrix by column."""
    if isinstance(matrix, Dense):
        return _dense_page(pool, matrix, cuts)
    assert isinstance(columns, SparseColumns)
    return _sparse_page(pool, matrix, columns, cuts)
