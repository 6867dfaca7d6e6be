"""The launches that grow one tree on a GPU, wherever its frontier is. None waits for the GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine.backend import Capacity, GrowingTree
from hornbeam._engine.cuda import histogram, leaves, partition
from hornbeam._engine.cuda.searching import SplitSearcher
from hornbeam._engine.cuda.tree import empty_tree
from hornbeam._engine.cuda_runtime.arguments import PackedArguments
from hornbeam._engine.cuda_runtime.arrays import empty, put_cached
from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, resident_blocks
from hornbeam._engine.data.layouts import Page, SparsePage, shape_of


def page_on(gpu: Gpu, page: Page) -> Page:
    if isinstance(page, SparsePage):  # A GPU reads it only by row.
        page = page._replace(rows=page.rows[:0], codes=page.codes[:0])
    return put_cached(gpu, page)


class TreeBuffers:
    """What trees like `tree` take turns with on a GPU. Leaves go by their numbers as nodes."""

    def __init__(self, gpu: Gpu, page: Page, tree: GrowingTree, capacity: Capacity) -> None:
        self.gpu, self.rows, own = gpu, shape_of(page)[0], page_on(gpu, page)
        tiles, self.tile_count = histogram.make_tiles(own)
        self.page, self.tiles = PackedArguments(own), PackedArguments(tiles)
        self.digits = empty(gpu, (capacity.outputs, 0, self.rows), np.int32)
        most_nodes = min(len(tree.histograms), capacity.leaves)
        self.searcher = SplitSearcher(gpu, page.cuts, tree, most_nodes)
        self._lists = empty(gpu, (2, self.rows), np.uint32)
        self.leaf_of_row = self._lists[0]  # A complete tree no longer needs its lists.
        self._room = 0

    def make_room(self, tree: GrowingTree) -> None:
        """Allocate for as many nodes as the host's arrays hold, which may have been enlarged."""
        if self._room < len(tree.nodes.info):
            gpu, shape = self.gpu, (len(tree.nodes.info), tree.leaf_values.shape[1])
            self.tree: Any = empty_tree(gpu, tree.nodes, self._lists)
            self.packed_tree, self.root_sums = PackedArguments(self.tree), self.tree.nodes.sums[0]
            self.leaf_sums = empty(gpu, (*shape, 2), np.int64)
            self.leaf_values = empty(gpu, shape, np.float32)
            self._room = len(tree.nodes.info)


class TreeLaunches:
    """The kernels of each stage, with one tree's arguments. A batch's `size` may be a bound."""

    def __init__(self, buffers: TreeBuffers, tree: GrowingTree, first_row: int) -> None:
        gpu = self._gpu = buffers.gpu
        self.buffers, self._tree, self._first_row = buffers, tree, first_row
        self.rules = PackedArguments(put_cached(gpu, tree.rules))
        self._sample = PackedArguments(put_cached(gpu, tree.sample))
        self._cells = tree.histograms.reshape(len(tree.histograms), -1)
        self._search: PackedArguments | None = None

    def _over_rows(self, kernel: Callable[..., None], *arguments: Any, shared: int = 0) -> None:
        grid = grid_for(self._gpu, self.buffers.rows)._replace(shared_bytes=shared)
        self._gpu.launch(kernel, grid, arguments)

    def _count_tasks(self, size: int, least_rows: int, resident: int) -> int:
        """Enough to fill the GPU where the rows allow, and enough for `find_task`."""
        return max(min(resident, self.buffers.rows // least_rows + size), 2 * size)

    def start(self) -> None:
        """Quantise the gradients, make the root the batch, and give it its rows and sums."""
        gpu, buffers, tree = self._gpu, self.buffers, self._tree
        count = 1 if tree.precision.is_packed else histogram.WIDE_DIGITS
        if buffers.digits.shape[1] != count:
            buffers.digits = empty(gpu, (len(tree.gradients), count, buffers.rows), np.int32)
        buffers.root_sums.clear()
        sampling = self._sample, self._first_row, buffers.packed_tree
        scales = put_cached(gpu, tree.precision.search)
        self._over_rows(histogram.quantise, *sampling, tree.gradients, scales, buffers.digits)
        if tree.sample.is_partial:
            blocks = self._count_tasks(1, partition.CHUNK_ROWS, resident_blocks(gpu))
            gpu.launch(partition.draw_rows, Grid(blocks), sampling)

    def build_histograms(self, size: int) -> None:
        gpu, buffers, tree = self._gpu, self.buffers, self.buffers.packed_tree
        blocks = self._count_tasks(size, partition.CHUNK_ROWS, resident_blocks(gpu))
        gpu.launch(partition.split_rows, Grid(blocks), (buffers.page, tree, self._cells))
        digits, threads = buffers.digits, histogram.HISTOGRAM_THREADS
        jobs = buffers.tile_count * digits.shape[0] * digits.shape[1]
        tasks = self._count_tasks(size, histogram.LEAST_ROWS, resident_blocks(gpu, threads) // jobs)
        gpu.launch(
            histogram.accumulate,
            Grid(jobs * tasks, threads, histogram.SHARED_BYTES),
            (buffers.tiles, buffers.tile_count, digits, tree, self._tree.histograms),
        )

    def find_splits(self, size: int, full_level: int = 0) -> None:
        """Where features were drawn for a full tree, `full_level` is its nodes at this depth."""
        tree, searcher = self._tree, self.buffers.searcher
        if self._search is None or len(tree.allowed) > 1:
            allowed = tree.allowed[: full_level or size]
            self._search = searcher.arguments(tree, allowed, full_level > 1 and len(allowed) > 1)
        arguments = self.buffers.packed_tree, self._search, self.rules
        searcher.launch(size, len(tree.features), arguments)

    def find_leaves(self) -> None:
        buffers = self.buffers
        self._over_rows(leaves.find_leaves, buffers.page, buffers.packed_tree, buffers.leaf_of_row)

    def sum_leaves(self) -> None:
        buffers, scales = self.buffers, put_cached(self._gpu, self._tree.leaf_scales).ravel()
        planes = self._tree.leaf_gradients.reshape(scales.size, buffers.rows)
        buffers.leaf_sums.clear()
        self._over_rows(
            leaves.sum_leaves,
            *(buffers.leaf_of_row, self._sample, self._first_row),
            *(planes, scales, buffers.leaf_sums.ravel()),
            shared=8 * min(buffers.leaf_sums.size, leaves.MAX_SHARED_SUMS),
        )

    def add_to_margins(self) -> None:
        buffers, tree = self.buffers, self._tree
        arguments = buffers.leaf_of_row, buffers.leaf_values, tree.margins, tree.output
        self._over_rows(leaves.add_to_margins, *arguments)
