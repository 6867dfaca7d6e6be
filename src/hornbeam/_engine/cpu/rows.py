"""The training rows as a grower sees them: everything that it asks of this device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Mask
from hornbeam._engine.cpu import exact, histogram, partition, split
from hornbeam._engine.cpu.numeric_splits import CANDIDATE
from hornbeam._engine.cpu.partition import LOOKAHEAD, RowLists
from hornbeam._engine.cpu.quantised_gradients import Fixed, Packed, Wide
from hornbeam._engine.data.layouts import Page, SortedColumns, shape_of
from hornbeam._engine.data.nodes import Batch, Capacity, Nodes, Precision, Sample
from hornbeam._engine.maths.gain import Rules
from hornbeam._engine.runtime.calls import Caller
from hornbeam._engine.runtime.parallel import ThreadPool, size, tasks_for
from hornbeam._engine.runtime.threads import SINGLE_THREAD

_SEGMENT_ROWS = 32_768  # A feature's codes for so many rows fit the first-level cache.
_LEAST_SEGMENT_ROWS = 2048
_MOST_SOLO_VALUES = 2**15  # Below this, passing histograms between cores costs more than they give.
_MOST_BOUNDS = 2**22  # Nodes times segments, so that very large trees get fewer segments.


class BinnedRows:
    """One page in memory. Sums that it returns cover this worker's rows alone."""

    def __init__(self, pool: ThreadPool, page: Page, first_row: int, capacity: Capacity) -> None:
        outputs, leaves, batch_nodes = capacity
        rows, width = shape_of(page)
        pool = SINGLE_THREAD if rows * width <= _MOST_SOLO_VALUES else pool
        self._team, self._page, self._first_row = pool, page, first_row
        segments = max(
            tasks_for(pool, rows, _LEAST_SEGMENT_ROWS) if size(pool) > 1 else 1,
            min(rows // _SEGMENT_ROWS, _MOST_BOUNDS // leaves),
        )
        if segments > size(pool):
            segments += -segments % size(pool)
        self._lists = RowLists(
            order=np.zeros(rows + LOOKAHEAD, np.uint32),
            bounds=np.empty((1, segments, 2, 2), np.uint32),
            spare=np.empty((size(pool), rows // segments + LOOKAHEAD), np.uint32),
        )
        self._segments = segments
        # Only the one in use is ever touched, so the other takes no memory.
        self._wide = Wide(np.empty((outputs, 2 * rows), np.int64))
        self._packed = Packed(np.empty((outputs, 2 * rows), np.int16))
        self._fixed: Fixed = self._wide
        self._work = histogram.make_workspace(pool, page, outputs, batch_nodes)
        self._capacity = capacity
        self._search: split.Search | None = None
        self._call = Caller()

    def _over_segments(self, launch: Callable[..., None], *arguments: Any) -> None:
        self._call(launch, self._team, self._segments, self._lists, *arguments)

    def start_tree(self, gradients: F32, precision: Precision, sample: Sample) -> I64:
        """Put every row in the root, and return the sums of the sampled ones."""
        self._fixed = self._packed if precision.is_packed else self._wide
        scales, pairs = precision.search, self._fixed.pairs
        sums = np.zeros(scales.shape, np.int64)
        self._over_segments(
            partition.fill_root, sample, self._first_row, gradients, scales, pairs, sums
        )
        return sums

    def sums_of(self, nodes: I32, gradients: F32, scales: F64) -> I64:
        sums = np.zeros((len(nodes), len(scales), 2), np.int64)
        self._over_segments(partition.sum_nodes, nodes, gradients, scales, sums)
        return sums

    def partition_and_accumulate(
        self, nodes: Nodes, batch: Batch, features: U32, histograms: I64
    ) -> None:
        """Give the batch's nodes their rows, and build the histograms marked `from_rows`."""
        if len(self._lists.bounds) < len(nodes.info):
            bounds = np.empty((len(nodes.info), self._segments, 2, 2), np.uint32)
            bounds[: len(self._lists.bounds)] = self._lists.bounds
            self._lists = self._lists._replace(bounds=bounds)
        rows = self._team, self._page, self._lists, nodes, self._fixed
        arguments = *batch, *rows, features, self._work, histograms
        self._call(histogram.partition_and_accumulate, *arguments)

    def find_splits(
        self,
        nodes: Nodes,
        batch: Batch,
        features: U32,
        allowed: Mask,
        rules: Rules,
        histograms: I64,
    ) -> None:
        """Subtract the histograms that were not built, and record each open node's best split."""
        if self._search is None:
            planes, _, most = self._capacity
            self._search = split.make_search(self._team, self._page.cuts, rules, planes, most)
        arguments = *batch, self._team, nodes, features, allowed, rules, self._search, histograms
        self._call(split.find_splits, *arguments)

    def add_to_margins(self, leaves: I32, values: F32, margins: F32, output: int) -> None:
        """`values` has a row for each leaf, and a column for each output from `output` on."""
        self._over_segments(partition.add_to_margins, leaves, values, margins, output)


class SortedRows:
    """Sorted columns, for the exact method."""

    def __init__(self, pool: ThreadPool, columns: SortedColumns, rows: int) -> None:
        self._team, self._columns = pool, columns
        self._states = np.empty((rows, exact.STATE_WIDTH), np.int64)
        self._tasks = tasks_for(pool, rows)

    def start_tree(self, gradients: F32, scales: F64, sample: Sample) -> I64:
        """Put every row in the root, and return its sums."""
        root = np.zeros((1, 2), np.int64)
        tasks = self._tasks
        exact.fill_states(self._team, tasks, tasks, gradients, scales, sample, self._states, root)
        return root

    def find_splits(
        self, nodes: Nodes, level: Batch, features: U32, allowed: Mask, rules: Rules
    ) -> None:
        shape = (size(self._team), level.stop - level.first)
        parts = np.empty(
            (size(self._team), 8, 2), np.int64
        )  # Far enough apart to share no cache line.
        scans = np.zeros((shape[0], shape[1] + exact.SPARE_SCANS), exact.SCAN)
        candidates = np.zeros(shape, CANDIDATE)
        sums, bounds = nodes.sums[slice(*level)], nodes.bounds[slice(*level)]
        work = exact.Level(level.first, sums, bounds, allowed, scans, candidates, parts)
        exact.scan_features(
            self._team, len(features), self._columns, features, self._states, work, rules
        )
        exact.keep_best(nodes, level.first, candidates, rules)

    def partition(self, nodes: Nodes, level: Batch) -> None:
        """Move rows down into a new level."""
        pool, info, states = self._team, nodes.info, self._states
        used = np.unique(info["feature"][info["parent"][slice(*level)]])
        exact.follow_defaults(pool, self._tasks, self._tasks, states, info)
        exact.follow_values(pool, len(used), self._columns, used, states, info, level.first)

    def add_to_margins(self, values: F32, margins: F32, output: int) -> None:
        """`values` has an entry for every node."""
        tasks = self._tasks
        exact.add_to_margins(self._team, tasks, tasks, self._states, values, margins, output)
