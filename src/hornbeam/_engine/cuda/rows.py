"""The training rows on a GPU, as a grower sees them.

A batch of nodes takes one message to the GPU, four launches and one message back.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hornbeam._engine.arrays import I32, U32, on_host
from hornbeam._engine.backend import Capacity, GrowingTree, RowSteps, TrainingRows
from hornbeam._engine.cuda import histogram, partition, split
from hornbeam._engine.cuda.node_batch import batch_records, record_type
from hornbeam._engine.cuda_runtime.arguments import PackedArguments
from hornbeam._engine.cuda_runtime.arrays import empty, put, put_cached
from hornbeam._engine.cuda_runtime.driver import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, resident_blocks
from hornbeam._engine.data.layouts import Page, SparsePage, shape_of
from hornbeam._engine.kernels.nodes import NONE, NodeBatch, Nodes

_MIN_BLOCK_ROWS = 4 * histogram.HISTOGRAM_THREADS  # To be worth clearing and flushing.


def page_on(gpu: Gpu, page: Page) -> Page:
    if isinstance(page, SparsePage):  # A GPU reads it only by row.
        page = page._replace(rows=page.rows[:0], codes=page.codes[:0])
    return put_cached(gpu, page)


class CudaRows(TrainingRows):
    """`TrainingRows` for one page, on a GPU."""

    def __init__(self, gpu: Gpu, page: Page, first_row: int, capacity: Capacity) -> None:
        self._gpu, self._first_row, self._capacity = gpu, first_row, capacity
        self._cuts, self._rows, page = page.cuts, shape_of(page)[0], page_on(gpu, page)
        tiles, self._tile_count = histogram.make_tiles(page)
        self._page, self._tiles = PackedArguments(page), PackedArguments(tiles)
        self._lists: U32 = empty(gpu, (2, self._rows), np.uint32)
        self._digits = empty(gpu, (capacity.outputs, 0, self._rows), np.int32)
        self._runs = np.empty((2 * capacity.leaves, 2), np.int64)  # Where each node's rows are.
        self._search: PackedArguments | None = None
        self._rules: PackedArguments | None = None
        self._leaves: U32 | None = None

    def _over_rows(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._gpu.launch(kernel, grid_for(self._gpu, self._rows), put(self._gpu, arguments))

    def _in_chunks(self, kernel: Callable[..., None], *arguments: Any) -> None:
        chunks = max(self._rows // partition.CHUNK_ROWS, self._gpu.processors)
        self._gpu.launch(kernel, Grid(min(chunks, resident_blocks(self._gpu))), arguments)

    def steps(self, tree: GrowingTree) -> RowSteps:
        return RowSteps(
            partial(self._start_tree, tree),
            [partial(self._build_histograms, tree)],
            partial(self._find_splits, tree),
            partial(self._sum_leaves, tree),
            partial(self._add_to_margins, tree),
        )

    def _start_tree(self, tree: GrowingTree, first: int, stop: int) -> None:
        gradients, precision, sample = tree.gradients, tree.precision, tree.sample
        gpu, count = self._gpu, 1 if precision.is_packed else histogram.WIDE_DIGITS
        if self._digits.shape[1] != count:
            self._digits = empty(gpu, (len(gradients), count, self._rows), np.int32)
        self._sample, self._leaves, self._rules = put(gpu, sample), None, None
        sums, sampled = put(gpu, np.zeros(2 * len(gradients) + 2, np.int64)), int(sample.is_partial)
        self._over_rows(
            histogram.quantise,
            *(gradients, precision.search, self._sample, self._first_row),
            *(self._digits, self._lists[sampled], sums),
        )
        if sampled:
            self._in_chunks(
                partition.draw_rows, self._sample, self._first_row, self._lists, sums[-2:]
            )
        sums = on_host(sums)
        self._runs[0] = 0, sums[-2] if sampled else self._rows
        tree.root_sums[:] = sums[:-2].reshape(-1, 2)

    def _send(self, nodes: Nodes, batch: NodeBatch) -> None:
        if self._search is None:
            kind = record_type(self._capacity.outputs, nodes.right_bins.shape[1])
            self._records = np.zeros(self._capacity.batch_nodes, kind)
            self._sent = put(self._gpu, self._records)
            self._outgoing, views = batch_records(self._records), batch_records(self._sent)
            self._views, self._nodes = PackedArguments(views), PackedArguments(views.nodes)
        (first, stop), outgoing = batch, self._outgoing
        size, own = stop - first, slice(first, stop)
        parents = np.maximum(nodes.info["parent"][own], 0)  # The root stands in for its own.
        outgoing.nodes.info[:size] = nodes.info[own]
        outgoing.nodes.sums[:size] = nodes.sums[own]
        outgoing.nodes.bounds[:size] = nodes.bounds[own]
        outgoing.splits[:size] = nodes.info[parents]
        outgoing.split_bins[:size] = nodes.right_bins[parents]
        outgoing.runs[:size] = self._runs[parents]
        outgoing.counts[:size] = 0 if first else self._runs[0, 1]
        self._sent[:size] = self._records[:size]

    def _receive(self, nodes: Nodes, batch: NodeBatch) -> None:
        own = slice(*batch)
        records = on_host(self._sent[: batch.stop - batch.first])
        for name in ("info", "left_sums", "right_bins"):
            getattr(nodes, name)[own] = records[name]
        runs = self._runs[own]
        runs[:] = records["runs"]
        runs[::2, 1] = runs[::2, 0] + records["counts"][::2]
        runs[1::2, 0] = runs[1::2, 1] - records["counts"][1::2]

    def _build_histograms(self, tree: GrowingTree, first: int, stop: int) -> None:
        nodes, batch, histograms = tree.nodes, NodeBatch(first, stop), tree.histograms
        self._grown, size = (nodes, batch.stop), batch.stop - batch.first
        if not nodes.info["from_rows"][slice(*batch)].any():
            return  # None of them can split, so none needs a list of its rows.
        self._send(nodes, batch)
        gpu, lists, views, digits = self._gpu, self._lists, self._views, self._digits
        flat = histograms.reshape(len(histograms), -1)
        self._in_chunks(partition.split_rows, self._page, lists, views, size, flat)
        jobs = self._tile_count * digits.shape[0] * digits.shape[1]
        threads = histogram.HISTOGRAM_THREADS
        shares = max(1, min(resident_blocks(gpu, threads) // jobs, self._rows // _MIN_BLOCK_ROWS))
        arguments = self._tiles, self._tile_count, digits, lists, views, size, histograms
        gpu.launch(histogram.accumulate, Grid(jobs * shares, threads), arguments)

    def _find_splits(self, tree: GrowingTree, first: int, stop: int) -> None:
        if not tree.nodes.info["from_rows"][first:stop].any():
            return
        gpu, size, (planes, _, most, _) = self._gpu, stop - first, self._capacity
        rules, is_constant = tree.rules, len(tree.allowed) == 1
        allowed = put_cached(gpu, tree.allowed) if is_constant else put(gpu, tree.allowed[:size])
        if self._search is None:
            search = split.make_search(gpu, self._cuts, rules, planes, most)
            self._search, self._blocks = PackedArguments(search), len(search.scratch)
            self._search_tiles = search.candidates.shape[1]
        if self._rules is None:
            self._rules = PackedArguments(
                put(gpu, rules._replace(monotone=put_cached(gpu, rules.monotone)))
            )
        common = self._rules, self._search, tree.histograms
        gpu.launch(
            split.search_tiles,
            Grid(min(self._blocks, size * self._search_tiles), split.SEARCH_THREADS),
            (self._nodes, size, put_cached(gpu, tree.features), allowed, *common),
        )
        gpu.launch(split.keep_best, Grid(min(self._blocks, size), 1), (self._nodes, size, *common))
        self._receive(tree.nodes, NodeBatch(first, stop))

    def _find(self, leaves: I32) -> U32:
        """Each row's place in `leaves`, written over a row list that the tree no longer needs."""
        if self._leaves is None:
            (nodes, count), self._leaves = self._grown, self._lists[0]
            numbers = np.full(count, NONE, np.int32)
            numbers[leaves] = np.arange(len(leaves))
            tree = nodes.info[:count], nodes.right_bins[:count], numbers
            self._over_rows(partition.find_leaves, self._page, *tree, self._leaves)
        return self._leaves

    def _sum_leaves(self, tree: GrowingTree, first: int, count: int) -> None:
        leaves, gradients, scales = (
            tree.leaves[: (count + 1) // 2],
            tree.leaf_gradients,
            tree.leaf_scales,
        )
        sums = put(self._gpu, np.zeros(len(leaves) * scales.size, np.int64))
        self._over_rows(
            partition.sum_leaves,
            *(self._find(leaves), self._sample, self._first_row),
            *(gradients.reshape(scales.size, self._rows), scales.ravel(), sums),
        )
        tree.leaf_sums[: len(leaves)] = on_host(sums).reshape(len(leaves), -1, 2)

    def _add_to_margins(self, tree: GrowingTree, first: int, count: int) -> None:
        leaves = (count + 1) // 2
        places, values = self._find(tree.leaves[:leaves]), tree.leaf_values[:leaves]
        self._over_rows(partition.add_to_margins, places, values, tree.margins, tree.output)
