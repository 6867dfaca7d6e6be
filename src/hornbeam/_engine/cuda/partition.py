"""Which rows are in which node.

Sums do not depend on the order of rows, so a block reserves room in each child with one atomic
addition, and nothing is sorted. Only sampled rows are listed.
"""

from typing import NamedTuple

from hornbeam._engine.arrays import I64, U8, U32
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cuda.tree import (
    LEFT_STOP,
    RIGHT_START,
    GpuTree,
    RowsToPartition,
    find_task,
)
from hornbeam._engine.cuda_runtime.collectives import block_scan, broadcast
from hornbeam._engine.cuda_runtime.grids import block_stride
from hornbeam._engine.cuda_runtime.intrinsics import (
    atomic_add,
    block_count,
    block_index,
    thread_index,
)
from hornbeam._engine.cuda_runtime.ptx import THREADS, gpu_kernel
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage
from hornbeam._engine.kernels.bin_sums import has_bit
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline
from hornbeam._engine.runtime.parallel import span

_ROWS_PER_THREAD = 8
CHUNK_ROWS = THREADS * _ROWS_PER_THREAD


@generic
def _code_of(page: Page, feature: int, row: int) -> int:
    raise NotImplementedError


@case(_code_of, DensePage)
def _dense_code(page: DensePage, feature: int, row: int) -> int:
    return int(signed(page.by_column[unsigned(feature), unsigned(row)]))


@case(_code_of, SparsePage)
def _sparse_code(page: SparsePage, feature: int, row: int) -> int:
    first, spare = page.cuts.starts[feature], page.cuts.starts[feature + 1] - 1
    end = page.row_starts[row + 1]
    place = lower_bound(page.slots, page.row_starts[row], end, first)
    return int((min(signed(page.slots[place]), spare) if place < end else spare) - first)


class _SplitTest(NamedTuple):
    """A split's fields, read once for many rows."""

    page: Page
    feature: int
    missing: int
    last_left_bin: int
    default_left: bool
    is_categorical: bool
    right_bins: U8


class _SampleTest(NamedTuple):
    """Row sampling as a partition, in which the sampled rows go left."""

    sample: RowSample
    first_row: int


@inline
def split_test(page: Page, nodes: Nodes, node: int) -> _SplitTest:
    split, right_bins = nodes.info[unsigned(node)], nodes.right_bins[unsigned(node)]
    feature = signed(split["feature"])
    missing = page.cuts.starts[unsigned(feature + 1)] - page.cuts.starts[unsigned(feature)] - 1
    last_left, default_left = signed(split["last_left_bin"]), split["default_left"]
    return _SplitTest(
        page, feature, missing, last_left, default_left, split["is_categorical"], right_bins
    )


@generic
def goes_left(test: _SplitTest | _SampleTest, row: int) -> bool:
    raise NotImplementedError


@case(goes_left, _SplitTest)
def _passes(test: _SplitTest, row: int) -> bool:
    code = _code_of(test.page, test.feature, row)
    if code == test.missing:
        return test.default_left
    return not has_bit(test.right_bins, code) if test.is_categorical else code <= test.last_left_bin


case(goes_left, _SampleTest)(lambda test, row: is_sampled(test.sample, row, test.first_row))


@inline
def _scatter_chunk(test: _SplitTest | _SampleTest, rows: U32, target: U32, run: I64) -> None:
    """Partition a chunk of rows into `target`, at the two inner ends of a parent's run."""
    thread, first = thread_index(), thread_index() * _ROWS_PER_THREAD
    count, marks, lefts = len(rows) - first, 0, 0
    for index in range(_ROWS_PER_THREAD):  # Without a branch, so that the loads may overlap.
        row = signed(rows[unsigned(min(first + index, len(rows) - 1))])
        is_left = signed(goes_left(test, row) & (index < count))
        marks, lefts = marks | is_left << index, lefts + is_left
    through, total = block_scan(lefts)
    left_start = right_start = 0
    if thread == 0:
        left_start = atomic_add(run, LEFT_STOP, total)
        right_start = atomic_add(run, RIGHT_START, total - len(rows)) + total - len(rows)
    left = broadcast(left_start, thread == 0) + (through - lefts)
    right = broadcast(right_start, thread == 0) + first - (through - lefts)
    for index in range(_ROWS_PER_THREAD):
        is_left = (marks >> index) & 1
        if index < count:
            target[unsigned(left if is_left else right)] = rows[unsigned(first + index)]
        left, right = left + is_left, right + 1 - is_left


@inline
def _scatter(test: _SplitTest | _SampleTest, rows: U32, target: U32, run: I64) -> None:
    while len(rows):
        _scatter_chunk(test, rows[:CHUNK_ROWS], target, run)
        rows = rows[CHUNK_ROWS:]


@gpu_kernel
def draw_rows(sample: RowSample, first_row: int, tree: GpuTree) -> None:
    """From every row in the second list, move the sampled ones to the front of the first."""
    start, stop = span(block_index(), block_count(), tree.lists.shape[1])
    _scatter(_SampleTest(sample, first_row), tree.lists[1, start:stop], tree.lists[0], tree.runs[0])


@inline
def _clear_histograms(tree: GpuTree, histograms: I64) -> None:
    """Clear those that are to be built. Each of the batch's nodes has some of the blocks."""
    pieces = block_count() // max(1, tree.batch[1] - tree.batch[0])
    place, piece = divmod(block_index(), pieces)
    node = tree.batch[0] + place
    if node < tree.batch[1] and tree.nodes.info[node]["from_rows"]:
        cells = histograms[tree.nodes.info[node]["histogram"]]
        start, stop = span(piece, pieces, len(cells))
        for index in block_stride(start, stop):
            cells[unsigned(index)] = 0


@gpu_kernel
def split_rows(page: Page, tree: GpuTree, histograms: I64) -> None:
    """Partition each parent's rows between its children, and clear the histograms to be built."""
    _clear_histograms(tree, histograms)
    left, start, stop = find_task(RowsToPartition(tree), block_index(), block_count(), CHUNK_ROWS)
    if left != NONE:
        parent, parity = signed(tree.nodes.info[left]["parent"]), tree.nodes.info[left]["depth"] & 1
        rows, test = tree.lists[1 - parity, start:stop], split_test(page, tree.nodes, parent)
        _scatter(test, rows, tree.lists[parity], tree.runs[parent + 1])
