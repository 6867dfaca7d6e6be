"""Which rows are in which node.

Rows are cut into segments, and each segment sorts its own rows by node. So threads partition
without exchanging counts, and what one task touches stays in its cache. A segment has two parts:
the rows sampled for this tree, then the others, which only need to find their leaves.
"""

from typing import Any, NamedTuple

from hornbeam._engine.arrays import F32, F64, I32, I64, U8, U32, Array
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cpu.quantised_gradients import quantise
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage
from hornbeam._engine.kernels.bin_sums import has_bit
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.maths.fixed_point import to_fixed
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import atomic_add, signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, kernel, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, parallel_step, span

SAMPLED, UNSAMPLED = range(2)
LOOKAHEAD = 24  # `order` has this many spare entries, so that loops can prefetch past their end.
_ROWS_PER_TASK = 2048


class RowLists(NamedTuple):
    """The row numbers, ordered so that each node has one run in each part of each segment."""

    order: U32
    bounds: U32  # (nodes, segments, parts, 2): where in `order` a node's rows start and stop.
    spare: U32  # For each worker, room for a segment.


@inline
def run_of(lists: RowLists, node: int, segment: int, part: int) -> slice:
    """The place in `order` of a node's rows, within one part of one segment."""
    bounds = lists.bounds[node, segment, part]
    return slice(signed(bounds[0]), signed(bounds[1]))


@inline
def count_rows(lists: RowLists, node: int, part: int) -> int:
    count = 0
    for segment in range(lists.bounds.shape[1]):
        count += len(lists.order[run_of(lists, node, segment, part)])
    return count


@inline
def _place(rows: U32, spare: U32, index: int, kept: int, row: int, keep: bool) -> int:
    """Write a row to both sides and advance one, since a branch here would be a coin toss."""
    rows[unsigned(kept)] = spare[unsigned(index - kept)] = row
    return kept + keep


@inline
def _append_rest(rows: U32, spare: U32, kept: int) -> None:
    rest = rows[kept:]
    for index in range(len(rest)):
        rest[index] = spare[index]


@inline
def _list_sampled_rows(rows: U32, spare: U32, start: int, sample: RowSample, first_row: int) -> int:
    """List the rows from `start` on, the sampled ones first, and return how many those are."""
    if not sample.is_partial:
        for index in range(len(rows)):
            rows[index] = start + index
        return len(rows)
    kept = 0
    for index in range(len(rows)):
        row = start + index
        kept = _place(rows, spare, index, kept, row, is_sampled(sample, row, first_row))
    _append_rest(rows, spare, kept)
    return kept


@parallel
def fill_root(
    segment: int,
    worker: int,
    lists: RowLists,
    sample: RowSample,
    first_row: int,
    gradients: F32,
    scales: F64,
    pairs: Array,
    sums: I64,
) -> None:
    """Put every row in the root, round its gradients into `pairs`, and add up the sampled ones."""
    start, stop = span(segment, lists.bounds.shape[1], len(lists.order) - LOOKAHEAD)
    kept = _list_sampled_rows(
        lists.order[start:stop], lists.spare[worker], start, sample, first_row
    )
    bounds = lists.bounds[0, segment]
    bounds[SAMPLED, 0], bounds[SAMPLED, 1] = start, start + kept
    bounds[UNSAMPLED, 0], bounds[UNSAMPLED, 1] = start + kept, stop
    for output in range(len(gradients)):
        planes, own = gradients[output], pairs[output]
        grad, hess = quantise(
            planes[0, start:stop], planes[1, start:stop], scales[output], own[2 * start :]
        )
        for place in range(start + kept, stop):
            row = signed(lists.order[unsigned(place)])
            grad, hess = grad - own[unsigned(2 * row)], hess - own[unsigned(2 * row + 1)]
        atomic_add(sums, 2 * output, grad)
        atomic_add(sums, 2 * output + 1, hess)


@generic
def _send_left(page: Page, split: Any, right_bins: U8, rows: U32, spare: U32) -> int:
    """Move the rows that go left to the front and the others to `spare`; count the former."""
    raise NotImplementedError


@subroutine
def _send_outside(codes: Array, low: int, high: int, rows: U32, spare: U32) -> int:
    """Partition rows: they go left unless their code is from `low` up to, but not, `high`.

    Four codes are loaded before any row is stored, since a store's place waits for the codes.
    """
    kept, whole, length = 0, len(rows) & ~3, unsigned(high - low)
    for index in range(0, whole, 4):
        at = unsigned(index)
        four = rows[at], rows[at + unsigned(1)], rows[at + unsigned(2)], rows[at + unsigned(3)]
        found = codes[four[0]], codes[four[1]], codes[four[2]], codes[four[3]]
        for step in range(4):
            goes_left = unsigned(signed(found[step]) - low) >= length
            kept = _place(rows, spare, index + step, kept, four[step], goes_left)
    for index in range(whole, len(rows)):
        row = rows[index]
        kept = _place(rows, spare, index, kept, row, unsigned(signed(codes[row]) - low) >= length)
    return kept


@subroutine
def _send_unlisted(codes: Array, right_bins: U8, also_right: int, rows: U32, spare: U32) -> int:
    kept = 0
    for index in range(len(rows)):
        row = rows[index]
        code = signed(codes[row])
        goes_left = (code != also_right) & (not has_bit(right_bins, code))
        kept = _place(rows, spare, index, kept, row, goes_left)
    return kept


@case(_send_left, DensePage)
def _send_dense_left(page: DensePage, split: Any, right_bins: U8, rows: U32, spare: U32) -> int:
    feature, default_left = split["feature"], split["default_left"]
    codes = page.by_column[feature]
    missing = page.cuts.starts[feature + 1] - page.cuts.starts[feature] - 1
    if split["is_categorical"]:
        return _send_unlisted(codes, right_bins, -1 if default_left else missing, rows, spare)
    return _send_outside(codes, split["last_left_bin"] + 1, missing + 1 - default_left, rows, spare)


@case(_send_left, SparsePage)
def _send_sparse_left(page: SparsePage, split: Any, right_bins: U8, rows: U32, spare: U32) -> int:
    """Merge the rows with the feature's column, galloping along that where it is the longer."""
    feature = split["feature"]
    last_left = split["last_left_bin"]
    default_left = split["default_left"]
    place, end = page.column_starts[feature], page.column_starts[feature + 1]
    kept = 0
    for index in range(len(rows)):
        row, step = rows[index], 1
        while place + step <= end and page.rows[unsigned(place + step - 1)] < row:
            place, step = place + step, 2 * step
        place = lower_bound(page.rows, place, min(place + step - 1, end), row)
        goes_left = default_left
        if place < end and page.rows[unsigned(place)] == row:
            code = signed(page.codes[unsigned(place)])
            goes_left = (
                not has_bit(right_bins, code) if split["is_categorical"] else code <= last_left
            )
            place += 1
        kept = _place(rows, spare, index, kept, row, goes_left)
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
    start, stop = span(task, tasks, lists.bounds.shape[1])
    for segment in range(start, stop):
        for left in range(first, len(info), 2):
            parent = info[left]["parent"]
            for part in range(2):
                rows = lists.order[run_of(lists, parent, segment, part)]
                kept = _send_left(page, info[parent], nodes.right_bins[parent], rows, spare)
                _append_rest(rows, spare, kept)
                bounds = lists.bounds[:, segment, part]
                bounds[left, 0], bounds[left + 1, 1] = bounds[parent, 0], bounds[parent, 1]
                bounds[left, 1] = bounds[left + 1, 0] = bounds[parent, 0] + kept


@kernel
def split_rows(
    pool: ThreadPool, page: Page, lists: RowLists, nodes: Nodes, first: int, stop: int
) -> None:
    rows = 0
    for left in range(first, stop, 2):
        rows += count_rows(lists, nodes.info[left]["parent"], SAMPLED)
    tasks = min(lists.bounds.shape[1], 1 + rows // _ROWS_PER_TASK)
    _split_segments(pool, tasks, tasks, page, lists, nodes, first, stop)


@parallel
def sum_nodes(
    segment: int, worker: int, lists: RowLists, nodes: I32, gradients: F32, scales: F64, sums: I64
) -> None:
    """Add the sampled rows of each of `nodes` to `sums`, which is (len(nodes), outputs, 2)."""
    outputs = len(gradients)
    for output in range(outputs):
        grads, hessians = gradients[output, 0], gradients[output, 1]
        grad_scale, hess_scale = scales[output, 0], scales[output, 1]
        for index in range(len(nodes)):
            rows = lists.order[run_of(lists, nodes[index], segment, SAMPLED)]
            grad = hess = 0
            for place in range(len(rows)):
                grad += to_fixed(grads[rows[place]], grad_scale)
                hess += to_fixed(hessians[rows[place]], hess_scale)
            atomic_add(sums, 2 * (index * outputs + output), grad)
            atomic_add(sums, 2 * (index * outputs + output) + 1, hess)


@parallel
def add_to_margins(
    segment: int, worker: int, lists: RowLists, leaves: I32, values: F32, margins: F32, output: int
) -> None:
    """Add each leaf's row of `values` to its rows' margins, from the column `output` on."""
    for lane in range(values.shape[1]):
        column = margins[:, output + lane]
        for index in range(len(leaves)):
            value = values[index, lane]
            for part in range(2):
                rows = lists.order[run_of(lists, leaves[index], segment, part)]
                for place in range(len(rows)):
                    column[rows[place]] += value
