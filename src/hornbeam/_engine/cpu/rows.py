"""The binned training rows in host memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Mask, Tensor, as_ndarray
from hornbeam._engine.backend import Capacity, Precision, RowSample, TrainingRows
from hornbeam._engine.cpu import histogram, partition, split
from hornbeam._engine.cpu.partition import LOOKAHEAD, RowLists
from hornbeam._engine.cpu.quantised_gradients import PackedGradients, Quantised, WideGradients
from hornbeam._engine.data.layouts import Page, shape_of
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.kernels.split import SplitSearch
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.parallel import ThreadPool, size, tasks_for
from hornbeam._engine.runtime.threads import SINGLE_THREAD

_SEGMENT_ROWS = 32_768  # A feature's codes for so many rows fit the first-level cache.
_MIN_SEGMENT_ROWS = 2048
_MAX_SOLO_VALUES = 2**15  # Below this, passing histograms between cores costs more than they give.
_MAX_BOUNDS = 2**22  # Nodes times segments, so that very large trees get fewer segments.


class CpuRows(TrainingRows):
    """`TrainingRows` for one page, on a thread pool."""

    def __init__(self, pool: ThreadPool, page: Page, first_row: int, capacity: Capacity) -> None:
        outputs, leaves, batch_nodes = capacity
        rows, width = shape_of(page)
        pool = SINGLE_THREAD if rows * width <= _MAX_SOLO_VALUES else pool
        self._pool, self._page, self._first_row = pool, page, first_row
        segments = max(
            tasks_for(pool, rows, _MIN_SEGMENT_ROWS) if size(pool) > 1 else 1,
            min(rows // _SEGMENT_ROWS, _MAX_BOUNDS // leaves),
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
        self._wide = WideGradients(np.empty((outputs, 2 * rows), np.int64))
        self._packed = PackedGradients(np.empty((outputs, 2 * rows), np.int16))
        self._quantised: Quantised = self._wide
        self._work = histogram.make_workspace(pool, page, outputs, batch_nodes)
        self._capacity = capacity
        self._search: SplitSearch | None = None

    def _over_segments(self, launch: Callable[..., None], *arguments: Any) -> None:
        launch(self._pool, self._segments, self._lists, *arguments)

    def start_tree(self, gradients: Tensor, precision: Precision, sample: RowSample) -> I64:
        self._quantised = self._packed if precision.is_packed else self._wide
        scales, pairs = precision.search, self._quantised.pairs
        sums = np.zeros(scales.shape, np.int64)
        self._over_segments(
            partition.fill_root, sample, self._first_row, gradients, scales, pairs, sums
        )
        return sums

    def leaf_sums(self, leaves: I32, gradients: Tensor, scales: F64) -> I64:
        sums = np.zeros((len(leaves), len(scales), 2), np.int64)
        self._over_segments(partition.sum_nodes, leaves, gradients, scales, sums)
        return sums

    def partition_and_accumulate(
        self, nodes: Nodes, batch: NodeBatch, features: U32, histograms: Tensor
    ) -> None:
        if len(self._lists.bounds) < len(nodes.info):
            bounds = np.empty((len(nodes.info), self._segments, 2, 2), np.uint32)
            bounds[: len(self._lists.bounds)] = self._lists.bounds
            self._lists = self._lists._replace(bounds=bounds)
        pool, lists = self._pool, self._lists
        if batch.first:
            partition.split_rows(pool, self._page, lists, nodes, *batch)
        histogram.accumulate(
            pool,
            lists,
            nodes.info,
            *batch,
            self._quantised,
            features,
            self._work,
            as_ndarray(histograms),
        )

    def find_splits(
        self,
        nodes: Nodes,
        batch: NodeBatch,
        features: U32,
        allowed: Mask,
        rules: SplitRules,
        histograms: Tensor,
    ) -> None:
        if self._search is None:
            planes, _, most = self._capacity
            self._search = split.make_search(self._pool, self._page.cuts, rules, planes, most)
        split.find_splits(
            *batch,
            self._pool,
            nodes,
            features,
            allowed,
            rules,
            self._search,
            as_ndarray(histograms),
        )

    def add_to_margins(self, leaves: I32, values: F32, margins: Tensor, output: int) -> None:
        self._over_segments(partition.add_to_margins, leaves, values, margins, output)
