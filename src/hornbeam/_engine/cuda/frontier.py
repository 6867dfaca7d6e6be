"""A depth-wise frontier in a GPU's memory, so that the host can queue whole trees without waiting.

It adds nodes by the rules of `kernels/growth.py`, with a thread for each leaf. A split's larger
child inherits its histogram, and the smaller one takes the place that has the split's number.
"""

import math
from dataclasses import dataclass

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.backend import GrowingTree, LeafFit, QueuedSteps
from hornbeam._engine.cuda.launches import TreeLaunches
from hornbeam._engine.cuda.leaves import fit_leaves
from hornbeam._engine.cuda.tree import GpuTree
from hornbeam._engine.cuda_runtime.arrays import put_cached
from hornbeam._engine.cuda_runtime.collectives import block_scan
from hornbeam._engine.cuda_runtime.gpu import Gpu, Grid
from hornbeam._engine.cuda_runtime.grids import grid_for, grid_stride
from hornbeam._engine.cuda_runtime.intrinsics import thread_index
from hornbeam._engine.cuda_runtime.ptx import WARP, gpu_kernel
from hornbeam._engine.kernels.growth import (
    GrowthLimits,
    add_children,
    add_root,
    is_worth_splitting,
    larger_child,
    narrow_bounds,
)
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline

_MAX_DEPTH = 16  # Every level is launched, even where the tree has ended above it.
_MAX_LEVEL = 1024  # Of nodes that are searched: the most threads that a block can have.


@gpu_kernel
def _start_frontier(tree: GpuTree, limits: GrowthLimits, rules: SplitRules) -> None:
    if thread_index() == 0:
        nodes, root = tree.nodes, tree.nodes.info[0]
        add_root(nodes, nodes.sums[0], limits, rules)
        root["histogram"], root["from_rows"] = 0, root["is_open"]
        for output in range(nodes.bounds.shape[1]):
            nodes.bounds[0, output, 0], nodes.bounds[0, output, 1] = -math.inf, math.inf


@inline
def _place_histograms(nodes: Nodes, parent: int, left: int) -> None:
    larger = nodes.info[larger_child(nodes, left)]
    smaller = nodes.info[2 * left + 1 - larger_child(nodes, left)]
    larger["histogram"], larger["from_rows"] = nodes.info[parent]["histogram"], False
    smaller["histogram"] = (left + 1) // 2
    smaller["from_rows"] = smaller["is_open"] or larger["is_open"]


@gpu_kernel
def _split_level(tree: GpuTree, limits: GrowthLimits, rules: SplitRules) -> None:
    """Split the batch's nodes, and make their children the batch. One block has all of them."""
    nodes, parent, stop = tree.nodes, tree.batch[0] + thread_index(), tree.batch[1]
    splits = parent < stop and is_worth_splitting(nodes.info[unsigned(parent)], limits)
    rank, total = block_scan(signed(splits))
    left, most = stop + 2 * (rank - 1), 2 * limits.max_leaves - 1
    if thread_index() == 0:
        tree.batch[0], tree.batch[1] = stop, min(stop + 2 * total, most)
    if splits and left < most:
        add_children(nodes, parent, left, (left + 3) // 2, limits, rules)
        _place_histograms(nodes, parent, left)


@gpu_kernel
def _bound_level(tree: GpuTree, rules: SplitRules) -> None:
    for pair in grid_stride((tree.batch[1] - tree.batch[0]) // 2):
        narrow_bounds(tree.nodes, tree.batch[0] + 2 * pair, rules)


def fits_on_gpu(tree: GrowingTree, limits: GrowthLimits) -> bool:
    """Whether a whole level can be one batch, with room for its histograms and samples."""
    if limits.max_depth > _MAX_DEPTH:
        return False
    full_level = 1 << (limits.max_depth - 1)
    if 1 < len(tree.allowed) < full_level:
        return False
    return min(full_level, limits.max_leaves) <= min(len(tree.histograms), _MAX_LEVEL)


@dataclass
class _Delivery:
    """A tree on its way to the host's arrays. It holds no gradients, so that many may wait."""

    gpu: Gpu
    nodes: Nodes
    leaf_sums: I64
    downloads: tuple[I64, Nodes, I64 | None] | None = None

    def fetch(self) -> int:
        assert self.downloads is not None
        self.gpu.finish_downloads()
        (batch, nodes, sums), self.downloads = self.downloads, None
        count = int(batch[1])
        for name in Nodes._fields:
            getattr(self.nodes, name)[:count] = getattr(nodes, name)[:count]
        if sums is not None:
            leaves = np.flatnonzero(nodes.info["left"][:count] == NONE)
            self.leaf_sums[: len(leaves)] = sums[leaves]
        return count


class GpuFrontier:
    """The steps of one tree whose frontier is on the GPU."""

    def __init__(
        self, launches: TreeLaunches, tree: GrowingTree, limits: GrowthLimits, fit: LeafFit
    ) -> None:
        self._launches, self._buffers, self._gpu = launches, launches.buffers, launches.buffers.gpu
        self._limits, self._fit, self._has_bounds = limits, fit, tree.rules.has_monotone
        self._arguments = self._buffers.packed_tree, limits, launches.rules
        self._delivery = _Delivery(self._gpu, tree.nodes, tree.leaf_sums)

    def steps(self) -> QueuedSteps:
        return QueuedSteps([self._start], [self._grow_level], [self._finish], self._delivery.fetch)

    def _start(self, first: int, stop: int) -> None:
        self._launches.start()
        self._gpu.launch(_start_frontier, Grid(1, WARP), self._arguments)

    def _grow_level(self, first: int, stop: int) -> int:
        gpu, launches = self._gpu, self._launches
        size = min(stop - first, self._limits.max_leaves)
        launches.build_histograms(size)
        launches.find_splits(size, full_level=stop - first)
        gpu.launch(_split_level, Grid(1, _MAX_LEVEL), self._arguments)
        if self._has_bounds:
            gpu.launch(
                _bound_level, grid_for(gpu, size), (self._buffers.packed_tree, launches.rules)
            )
        is_last = stop.bit_length() == self._limits.max_depth
        return stop if is_last else 2 * stop + 1

    def _finish(self, first: int, count: int) -> None:
        gpu, launches, buffers, fit = self._gpu, self._launches, self._buffers, self._fit
        launches.find_leaves()
        if fit.has_own_sums:
            launches.sum_leaves()
        tree, values = buffers.tree, buffers.leaf_values
        sums = buffers.leaf_sums if fit.has_own_sums else tree.nodes.sums
        arguments = buffers.packed_tree, sums, put_cached(gpu, fit.rules), float(fit.eta), values
        gpu.launch(fit_leaves, grid_for(gpu, len(values)), arguments)
        launches.add_to_margins()
        self._delivery.downloads = (
            tree.batch.download(),
            Nodes._make(each.download() for each in tree.nodes),
            sums.download() if fit.has_own_sums else None,
        )
