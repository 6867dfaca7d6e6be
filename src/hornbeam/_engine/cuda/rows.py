"""The training rows on a GPU, as a grower sees them."""

import numpy as np

from hornbeam._engine.backend import (
    Capacity,
    GrowingTree,
    LeafFit,
    QueuedSteps,
    RowSteps,
    TrainingRows,
)
from hornbeam._engine.cuda.frontier import GpuFrontier, fits_on_gpu
from hornbeam._engine.cuda.launches import TreeBuffers, TreeLaunches
from hornbeam._engine.cuda_runtime.gpu import Gpu
from hornbeam._engine.data.layouts import Page
from hornbeam._engine.kernels.growth import GrowthLimits
from hornbeam._engine.kernels.nodes import NONE


class _HostFrontierSteps:
    """The steps of one tree whose frontier is on the host, which waits once for each batch."""

    def __init__(self, launches: TreeLaunches, tree: GrowingTree) -> None:
        self._launches, self._buffers, self._tree = launches, launches.buffers, tree
        self._nodes = launches.buffers.tree.nodes
        self._grown, self._has_found_leaves = 0, False

    def start_tree(self, first: int, stop: int) -> None:
        self._launches.start()
        self._tree.root_sums[:] = self._buffers.root_sums.to_host()
        self._has_found_leaves = False

    def _is_searched(self, first: int, stop: int) -> bool:
        return bool(self._tree.nodes.info["from_rows"][first:stop].any())

    def build_histograms(self, first: int, stop: int) -> None:
        self._grown = stop
        if self._is_searched(first, stop):
            for name in ("info", "sums", "bounds"):
                getattr(self._nodes, name)[first:stop] = getattr(self._tree.nodes, name)[first:stop]
            self._buffers.tree.batch.fill(np.array([first, stop], np.int64))
            self._launches.build_histograms(stop - first)

    def find_splits(self, first: int, stop: int) -> None:
        if self._is_searched(first, stop):
            self._launches.find_splits(stop - first)
            names = "info", "left_sums", "right_bins"
            found = [getattr(self._nodes, name)[first:stop].download() for name in names]
            self._buffers.gpu.finish_downloads()
            for name, values in zip(names, found, strict=True):
                getattr(self._tree.nodes, name)[first:stop] = values

    def _find_leaves(self, count: int) -> list[int]:
        """The leaves of a tree of `count` nodes. The first call also finds each row's."""
        leaves: list[int] = self._tree.leaves[: (count + 1) // 2].tolist()
        if not self._has_found_leaves:
            info = self._tree.nodes.info[: self._grown].copy()
            info["left"][leaves] = NONE  # A split that was grown ahead may not have been kept.
            self._nodes.info[: self._grown] = info
            self._launches.find_leaves()
            self._has_found_leaves = True
        return leaves

    def sum_leaves(self, first: int, count: int) -> None:
        leaves = self._find_leaves(count)
        self._launches.sum_leaves()
        self._tree.leaf_sums[: len(leaves)] = self._buffers.leaf_sums[: self._grown].to_host()[
            leaves
        ]

    def add_to_margins(self, first: int, count: int) -> None:
        leaves = self._find_leaves(count)
        values = np.zeros((self._grown, self._tree.leaf_values.shape[1]), np.float32)
        values[leaves] = self._tree.leaf_values[: len(leaves)]
        self._buffers.leaf_values[: self._grown] = values
        self._launches.add_to_margins()


class CudaRows(TrainingRows):
    """`TrainingRows` for one page, on a GPU."""

    def __init__(self, gpu: Gpu, page: Page, first_row: int, capacity: Capacity) -> None:
        self._gpu, self._page, self._first_row, self._capacity = gpu, page, first_row, capacity
        self._buffers: TreeBuffers | None = None

    def _launches(self, tree: GrowingTree) -> TreeLaunches:
        if self._buffers is None:
            self._buffers = TreeBuffers(self._gpu, self._page, tree, self._capacity)
        self._buffers.make_room(tree)
        return TreeLaunches(self._buffers, tree, self._first_row)

    def steps(self, tree: GrowingTree) -> RowSteps:
        own = _HostFrontierSteps(self._launches(tree), tree)
        return RowSteps(
            own.start_tree,
            [own.build_histograms],
            own.find_splits,
            own.sum_leaves,
            own.add_to_margins,
        )

    def queued_steps(
        self, tree: GrowingTree, limits: GrowthLimits, fit: LeafFit
    ) -> QueuedSteps | None:
        if not fits_on_gpu(tree, limits):
            return None
        return GpuFrontier(self._launches(tree), tree, limits, fit).steps()
