"""The training rows on a GPU, as a grower sees them.

A batch of nodes takes one message to the GPU, four launches and one message back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Mask, on_host
from hornbeam._engine.cuda import histogram, partition, split
from hornbeam._engine.cuda.level import level_of, record_type
from hornbeam._engine.cuda_runtime.arguments import Bundle
from hornbeam._engine.cuda_runtime.arrays import empty, kept, put
from hornbeam._engine.cuda_runtime.driver import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, most_blocks
from hornbeam._engine.data.layouts import Page, SparsePage, shape_of
from hornbeam._engine.data.nodes import NONE, Batch, Capacity, Nodes, Precision, Sample
from hornbeam._engine.maths.gain import Rules

_LEAST_TABLE_ROWS = 4 * histogram.TABLE_THREADS  # To be worth clearing and emptying a table.


def page_on(gpu: Gpu, page: Page) -> Page:
    if isinstance(page, SparsePage):  # A GPU reads it only by row.
        page = page._replace(rows=page.rows[:0], codes=page.codes[:0])
    return kept(gpu, page)


class CudaRows:
    """One page. Sums that it returns cover this worker's rows alone."""

    def __init__(self, gpu: Gpu, page: Page, first_row: int, capacity: Capacity) -> None:
        self._gpu, self._first_row, self._capacity = gpu, first_row, capacity
        self._cuts, self._rows, page = page.cuts, shape_of(page)[0], page_on(gpu, page)
        tiles, self._tile_count = histogram.make_tiles(page)
        self._page, self._tiles = Bundle(page), Bundle(tiles)
        self._lists: U32 = empty(gpu, (2, self._rows), np.uint32)
        self._digits = empty(gpu, (capacity.outputs, 0, self._rows), np.int32)
        self._runs = np.empty((2 * capacity.leaves, 2), np.int64)  # Where each node's rows are.
        self._search: Bundle | None = None
        self._rules: Bundle | None = None
        self._leaves: U32 | None = None

    def _over_rows(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self._gpu.launch(kernel, grid_for(self._gpu, self._rows), put(self._gpu, arguments))

    def _in_chunks(self, kernel: Callable[..., None], *arguments: Any) -> None:
        chunks = max(self._rows // partition.CHUNK_ROWS, self._gpu.processors)
        self._gpu.launch(kernel, Grid(min(chunks, most_blocks(self._gpu))), arguments)

    def start_tree(self, gradients: F32, precision: Precision, sample: Sample) -> I64:
        """Put the sampled rows in the root, and return their sums."""
        gpu, count = self._gpu, 1 if precision.is_packed else histogram.WIDE_DIGITS
        if self._digits.shape[1] != count:
            self._digits = empty(gpu, (len(gradients), count, self._rows), np.int32)
        self._sample, self._leaves, self._rules = put(gpu, sample), None, None
        sums, drawn = put(gpu, np.zeros(2 * len(gradients) + 2, np.int64)), int(sample.is_partial)
        self._over_rows(
            histogram.round_gradients,
            *(gradients, precision.search, self._sample, self._first_row),
            *(self._digits, self._lists[drawn], sums),
        )
        if drawn:
            self._in_chunks(
                partition.draw_rows, self._sample, self._first_row, self._lists, sums[-2:]
            )
        sums = on_host(sums)
        self._runs[0] = 0, sums[-2] if drawn else self._rows
        return sums[:-2].reshape(-1, 2)

    def _send(self, nodes: Nodes, batch: Batch) -> None:
        if self._search is None:
            kind = record_type(self._capacity.outputs, nodes.right_bins.shape[1])
            self._records = np.zeros(self._capacity.batch_nodes, kind)
            self._sent = put(self._gpu, self._records)
            self._draft, level = level_of(self._records), level_of(self._sent)
            self._level, self._nodes = Bundle(level), Bundle(level.nodes)
        (first, stop), draft = batch, self._draft
        size, own = stop - first, slice(first, stop)
        parents = np.maximum(nodes.info["parent"][own], 0)  # The root stands in for its own.
        draft.nodes.info[:size] = nodes.info[own]
        draft.nodes.sums[:size], draft.nodes.bounds[:size] = nodes.sums[own], nodes.bounds[own]
        draft.splits[:size], draft.split_bins[:size] = (
            nodes.info[parents],
            nodes.right_bins[parents],
        )
        draft.runs[:size], draft.counts[:size] = (
            self._runs[parents],
            0 if first else self._runs[0, 1],
        )
        self._sent[:size] = self._records[:size]

    def _receive(self, nodes: Nodes, batch: Batch) -> None:
        own = slice(*batch)
        records = on_host(self._sent[: batch.stop - batch.first])
        for name in ("info", "left_sums", "right_bins"):
            getattr(nodes, name)[own] = records[name]
        runs = self._runs[own]
        runs[:] = records["runs"]
        runs[::2, 1] = runs[::2, 0] + records["counts"][::2]
        runs[1::2, 0] = runs[1::2, 1] - records["counts"][1::2]

    def partition_and_accumulate(
        self, nodes: Nodes, batch: Batch, features: U32, histograms: I64
    ) -> None:
        """Give the batch's nodes their rows, and build the histograms marked `from_rows`."""
        self._grown, size = (nodes, batch.stop), batch.stop - batch.first
        if not nodes.info["from_rows"][slice(*batch)].any():
            return  # None of them can split, so none needs a list of its rows.
        self._send(nodes, batch)
        gpu, lists, level, digits = self._gpu, self._lists, self._level, self._digits
        flat = histograms.reshape(len(histograms), -1)
        self._in_chunks(partition.split_rows, self._page, lists, level, size, flat)
        jobs, threads = (
            self._tile_count * digits.shape[0] * digits.shape[1],
            histogram.TABLE_THREADS,
        )
        shares = max(1, min(most_blocks(gpu, threads) // jobs, self._rows // _LEAST_TABLE_ROWS))
        arguments = self._tiles, self._tile_count, digits, lists, level, size, histograms
        gpu.launch(histogram.accumulate, Grid(jobs * shares, threads), arguments)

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
        gpu, size, (planes, _, most) = self._gpu, batch.stop - batch.first, self._capacity
        if self._search is None:
            search = split.make_search(gpu, self._cuts, rules, planes, most)
            self._search, self._blocks = Bundle(search), len(search.scratch)
            self._search_tiles = search.candidates.shape[1]
        if self._rules is None:
            self._rules = Bundle(put(gpu, rules._replace(trends=kept(gpu, rules.trends))))
        common = self._rules, self._search, histograms
        gpu.launch(
            split.search_tiles,
            Grid(min(self._blocks, size * self._search_tiles), split.SEARCH_THREADS),
            (self._nodes, size, kept(gpu, features), kept(gpu, allowed), *common),
        )
        gpu.launch(split.keep_best, Grid(min(self._blocks, size), 1), (self._nodes, size, *common))
        self._receive(nodes, batch)

    def _find(self, leaves: I32) -> U32:
        """For each row, its place in `leaves`. That takes the room of a list."""
        if self._leaves is None:
            (nodes, count), self._leaves = self._grown, self._lists[0]
            numbers = np.full(count, NONE, np.int32)
            numbers[leaves] = np.arange(len(leaves))
            tree = nodes.info[:count], nodes.right_bins[:count], numbers
            self._over_rows(partition.find_leaves, self._page, *tree, self._leaves)
        return self._leaves

    def sums_of(self, leaves: I32, gradients: F32, scales: F64) -> I64:
        """For all the leaves of the complete tree."""
        sums = put(self._gpu, np.zeros(len(leaves) * scales.size, np.int64))
        self._over_rows(
            partition.sum_leaves,
            *(self._find(leaves), self._sample, self._first_row),
            *(gradients.reshape(scales.size, self._rows), scales.ravel(), sums),
        )
        return on_host(sums).reshape(len(leaves), -1, 2)

    def add_to_margins(self, leaves: I32, values: F32, margins: F32, output: int) -> None:
        """`values` has a row for each leaf, and a column for each output from `output` on."""
        self._over_rows(partition.add_to_margins, self._find(leaves), values, margins, output)
