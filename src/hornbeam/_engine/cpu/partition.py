"""Dividing a split node's rows between its children."""

from typing import Any

from hornbeam._engine.arrays import U8, U32
from hornbeam._engine.cpu.row_lists import SAMPLED, RowLists, append_rest, place_row, run_of
from hornbeam._engine.cpu.simd_partition import send_outside, send_unlisted
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage
from hornbeam._engine.kernels.bin_sums import has_bit
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, span

_ROWS_PER_TASK = 2048
_MARKS_PER_ROW = 8  # A step of galloping costs about as much as so many marks.


@generic
def _send_left(page: Page, split: Any, right_bins: U8, rows: U32, spare: U32, marks: U8) -> int:
    """Move the rows that go left to the front and the others to `spare`; count the former."""
    raise NotImplementedError


@case(_send_left, DensePage)
def _send_dense_left(
    page: DensePage, split: Any, right_bins: U8, rows: U32, spare: U32, marks: U8
) -> int:
    feature, default_left = split["feature"], split["default_left"]
    codes = page.by_column[feature]
    missing = page.cuts.starts[feature + 1] - page.cuts.starts[feature] - 1
    if split["is_categorical"]:
        return send_unlisted(codes, right_bins, missing, default_left, rows, spare)
    return send_outside(codes, split["last_left_bin"] + 1, missing + 1 - default_left, rows, spare)


@inline
def _goes_left(code: int, split: Any, right_bins: U8) -> bool:
    if split["is_categorical"]:
        return not has_bit(right_bins, code)
    return bool(code <= split["last_left_bin"])


@case(_send_left, SparsePage)
def _send_sparse_left(
    page: SparsePage, split: Any, right_bins: U8, rows: U32, spare: U32, marks: U8
) -> int:
    """Mark a short column's rows that do not go the default way, or gallop along a long one."""
    feature, default_left = split["feature"], split["default_left"]
    end = page.column_starts[feature + 1]
    place = lower_bound(page.rows, page.column_starts[feature], end, rows[0])
    end = lower_bound(page.rows, place, end, signed(rows[-1]) + 1)
    if end - place <= _MARKS_PER_ROW * len(rows):
        present, codes = page.rows[place:end], page.codes[place:end]
        for index in range(len(present)):
            is_left = _goes_left(signed(codes[index]), split, right_bins)
            marks[unsigned(present[index])] = is_left != default_left
        kept = send_outside(marks, signed(default_left), 1 + default_left, rows, spare)
        for index in range(len(present)):
            marks[unsigned(present[index])] = 0
        return kept
    kept = 0
    for index in range(len(rows)):
        row, step = rows[index], 1
        while place + step <= end and page.rows[unsigned(place + step - 1)] < row:
            place, step = place + step, 2 * step
        place = lower_bound(page.rows, place, min(place + step - 1, end), row)
        goes_left = default_left
        if place < end and page.rows[unsigned(place)] == row:
            goes_left = _goes_left(signed(page.codes[unsigned(place)]), split, right_bins)
            place += 1
        kept = place_row(rows, spare, index, kept, row, goes_left)
    return kept


@parallel_step
def _split_segments(
    task: int,
    worker: int,
    tasks: int,
    page: Page,
    lists: RowLists,
    nodes: Nodes,
    first: int,
    end: int,
) -> None:
    """Partition each parent's rows between its children, for the nodes from `first` to `end`."""
    spare, info = lists.spare[worker], nodes.info[:end]
    start, stop = span(task, tasks, len(lists.bounds))
    for segment in range(start, stop):
        for left in range(first, len(info), 2):
            parent = info[left]["parent"]
            bins = nodes.right_bins[parent]
            for part in range(2):
                rows, kept = lists.order[run_of(lists, parent, segment, part)], 0
                if len(rows):
                    kept = _send_left(page, info[parent], bins, rows, spare, lists.marks)
                    append_rest(rows, spare, kept)
                bounds = lists.bounds[segment, :, part]
                bounds[left, 0], bounds[left + 1, 1] = bounds[parent, 0], bounds[parent, 1]
                bounds[left, 1] = bounds[left + 1, 0] = bounds[parent, 0] + kept
                lists.partial_sizes[worker, left] += kept if part == SAMPLED else 0


@kernel
def split_rows(
    first: int, stop: int, pool: ThreadPool, page: Page, lists: RowLists, nodes: Nodes
) -> None:
    """Give the nodes from `first` to `stop` their rows. The root has its own already."""
    if first == 0:
        return
    rows, sizes = 0, lists.sizes
    for left in range(first, stop, 2):
        rows += sizes[nodes.info[left]["parent"]]
        sizes[left] = 0
    tasks = min(len(lists.bounds), 1 + rows // _ROWS_PER_TASK)
    _split_segments(pool, tasks, tasks, page, lists, nodes, first, stop)
    for worker in range(min(tasks, len(lists.partial_sizes))):
        own = lists.partial_sizes[worker]
        for left in range(first, stop, 2):
            sizes[left], own[left] = sizes[left] + own[left], 0
    for left in range(first, stop, 2):
        sizes[left + 1] = sizes[nodes.info[left]["parent"]] - sizes[left]
