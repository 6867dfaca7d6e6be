"""The binned training rows in host memory."""

import numpy as np

from hornbeam._engine.arrays import as_ndarray
from hornbeam._engine.backend import Capacity, GrowingTree, RowSteps, TrainingRows
from hornbeam._engine.cpu import histogram, leaves, partition, split
from hornbeam._engine.cpu.quantised_gradients import PackedGradients, WideGradients
from hornbeam._engine.cpu.row_lists import LOOKAHEAD, RowLists, fill_root
from hornbeam._engine.data.layouts import DensePage, Page, shape_of
from hornbeam._engine.kernels.split import SplitSearch
from hornbeam._engine.runtime.binding import BoundKernel
from hornbeam._engine.runtime.parallel import ThreadPool, narrowed, size, tasks_for

_SEGMENT_ROWS = 32_768  # A feature's codes for so many rows fit the first-level cache.
_MIN_SEGMENT_ROWS = 2048
_PADDING = 32  # Between two workers' counts, so that they share no cache line.
_MAX_BOUNDS = 2**22  # Nodes times segments, so that very large trees get fewer segments.
_VALUES_PER_THREAD = 2**15  # With fewer, passing histograms between cores costs more than it gives.
_SHARING_EFFICIENCY = 0.75  # Of threads that share one tree, on a table that is small.
_MAX_BYTES_PER_THREAD = 2**24  # For a thread that grows trees of its own.


def _threads_for_one_tree(pool: ThreadPool, page: Page) -> int:
    rows, width = shape_of(page)
    values = rows * width if isinstance(page, DensePage) else rows + len(page.slots)
    return max(1, min(size(pool), -(-values // _VALUES_PER_THREAD)))


def trees_at_once(pool: ThreadPool, page: Page, trees: int, leaves: int) -> int:
    """How many threads should each grow trees of their own, or 1 if they should share each tree.

    With their own trees they never wait for each other, but each needs row lists and histograms.
    """
    buffer_bytes = 24 * shape_of(page)[0] + 16 * leaves * len(page.cuts.edges)
    turns = -(-trees // size(pool))
    is_quicker = trees / turns > _SHARING_EFFICIENCY * _threads_for_one_tree(pool, page)
    return -(-trees // turns) if is_quicker and buffer_bytes <= _MAX_BYTES_PER_THREAD else 1


class CpuRows(TrainingRows):
    """`TrainingRows` for one page, on as many of a pool's threads as it can keep busy."""

    def __init__(self, pool: ThreadPool, page: Page, first_row: int, capacity: Capacity) -> None:
        outputs, max_leaves = capacity.outputs, capacity.leaves
        rows, self._whole_pool = shape_of(page)[0], pool  # That keeps the workers alive.
        pool = narrowed(pool, _threads_for_one_tree(pool, page))
        self._pool, self._page, self._first_row, self._capacity = pool, page, first_row, capacity
        segments = max(
            tasks_for(pool, rows, _MIN_SEGMENT_ROWS) if size(pool) > 1 else 1,
            min(rows // _SEGMENT_ROWS, _MAX_BOUNDS // max_leaves),
        )
        if segments > size(pool):
            segments += -segments % size(pool)
        self._lists = RowLists(
            order=np.zeros(rows + LOOKAHEAD, np.uint32),
            bounds=np.empty((segments, 0, 2, 2), np.uint32),
            sizes=np.empty(0, np.int64),
            partial_sizes=np.zeros((size(pool), 0), np.uint32),
            spare=np.empty((size(pool), rows // segments + 2 * LOOKAHEAD), np.uint32),
            marks=np.zeros(0 if isinstance(page, DensePage) else rows, np.uint8),
        )
        # Only the one in use is ever touched, so the other takes no memory.
        self._wide = WideGradients(np.empty((outputs, 2 * rows), np.int64))
        self._packed = PackedGradients(np.empty((outputs, 2 * rows), np.int16))
        self._work = histogram.make_workspace(pool, page, capacity)
        self._search: SplitSearch | None = None
        self._leaf_scratch = leaves.make_scratch(pool, 0)

    def _make_room(self, tree: GrowingTree) -> SplitSearch:
        segments, room = self._lists.bounds.shape[:2]
        if room < len(tree.nodes.info):
            room = len(tree.nodes.info)
            self._lists = self._lists._replace(
                bounds=np.empty((segments, room, 2, 2), np.uint32),
                sizes=np.zeros(room, np.int64),
                partial_sizes=np.zeros((size(self._pool), room + _PADDING), np.uint32),
            )
            self._leaf_scratch = leaves.make_scratch(self._pool, tree.leaf_sums.size)
        if self._search is None:
            planes, most = self._capacity.outputs, self._capacity.batch_nodes
            self._search = split.make_search(self._pool, self._page.cuts, tree.rules, planes, most)
        return self._search

    def steps(self, tree: GrowingTree) -> RowSteps:
        search = self._make_room(tree)
        pool, lists, nodes, features = self._pool, self._lists, tree.nodes, tree.features
        quantised = self._packed if tree.precision.is_packed else self._wide
        gradients, histograms = as_ndarray(tree.gradients), as_ndarray(tree.histograms)
        scales, sample, first_row = tree.precision.search, tree.sample, self._first_row
        root = sample, first_row, gradients, scales, quantised.pairs, tree.root_sums
        sums = nodes.info, quantised, features, self._work, histograms
        splits = nodes, features, tree.allowed, tree.rules, search, histograms
        leaf_sums = as_ndarray(tree.leaf_gradients), tree.leaf_scales, self._leaf_scratch
        values = tree.leaf_values, as_ndarray(tree.margins), tree.output
        return RowSteps(
            BoundKernel(fill_root, pool, lists, *root),
            [
                BoundKernel(partition.split_rows, pool, self._page, lists, nodes),
                BoundKernel(histogram.accumulate, pool, lists, *sums),
            ],
            BoundKernel(split.find_splits, pool, *splits),
            BoundKernel(leaves.sum_leaves, pool, lists, tree.leaves, *leaf_sums, tree.leaf_sums),
            BoundKernel(leaves.add_to_margins, pool, lists, tree.leaves, *values),
        )
