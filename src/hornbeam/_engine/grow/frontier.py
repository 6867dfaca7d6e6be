"""The frontier of a growing tree, and `grow_policy="depthwise"`, which splits it level by level."""

import numpy as np

from hornbeam._engine.arrays import I32, I64
from hornbeam._engine.kernels.growth import GrowthLimits, add_root, is_worth_splitting, split_leaf
from hornbeam._engine.kernels.nodes import NONE, Nodes, bitset_bytes, empty_nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.binding import BoundKernel, Step
from hornbeam._engine.runtime.jit import inline, kernel

NO_LIMIT = 2**31 - 1
NO_ROOM = -1
_FIRST_CAPACITY, _GROWTH = 4096, 8


@kernel
def _add_root(
    first: int, stop: int, nodes: Nodes, sums: I64, limits: GrowthLimits, rules: SplitRules
) -> None:
    add_root(nodes, sums, limits, rules)


@inline
def lacks_room(nodes: Nodes, stop: int, max_nodes: int) -> bool:
    """Whether the arrays would overflow if every leaf of a tree of `stop` nodes were split."""
    return len(nodes.info) < min(2 * stop + 1, max_nodes)


@kernel
def _split_oldest(
    first: int, stop: int, nodes: Nodes, size: I64, limits: GrowthLimits, rules: SplitRules
) -> int:
    if lacks_room(nodes, stop, 2 * limits.max_leaves - 1):
        return NO_ROOM
    for node in range(first, stop):
        is_worth_splitting(nodes.info[node], limits)
    count, most = stop, min(stop + 2 * limits.splits_per_batch, 2 * limits.max_leaves - 1)
    for parent in range(nodes.info[stop - 1]["parent"] + 1, stop):
        if count == most:
            break
        if nodes.info[parent]["gain"] > 0:
            split_leaf(nodes, parent, count, (count + 3) // 2, limits, rules)
            count += 2
    size[0] = count
    return int(count)


@kernel
def _copy_tree(
    first: int,
    stop: int,
    nodes: Nodes,
    kept: I32,
    size: I64,
    numbers: I32,
    tree: Nodes,
    leaves: I32,
    outputs: int,
) -> int:
    """Copy the kept nodes in their order, list the leaves, and return how many nodes are kept."""
    for node in range(stop):
        numbers[node] = NONE
    for number in range(size[0]):
        numbers[kept[number]] = number
    leaf_count = 0
    for number in range(size[0]):
        node = kept[number]
        tree.info[number] = nodes.info[node]
        info = tree.info[number]
        info["left"] = NONE if info["left"] == NONE else numbers[info["left"]]
        for output in range(outputs):
            for lane in range(2):
                tree.sums[number, output, lane] = nodes.sums[node, output, lane]
                tree.bounds[number, output, lane] = nodes.bounds[node, output, lane]
        if info["left"] == NONE:
            leaves[leaf_count] = node
            leaf_count += 1
        elif info["is_categorical"]:
            for index in range(tree.right_bins.shape[1]):
                tree.right_bins[number, index] = nodes.right_bins[node, index]
    return int(size[0])


class Frontier:
    """A growing tree's nodes, whose oldest leaves split first. It is reused for every tree."""

    def __init__(self, limits: GrowthLimits, outputs: int, max_categories: int) -> None:
        self._limits = limits
        self._max_nodes = 2 * self.leaves_grown(limits.max_leaves) - 1
        self._size = np.zeros(1, np.int64)
        self.nodes = empty_nodes(0, outputs, bitset_bytes(max_categories))
        self._resize(min(_FIRST_CAPACITY, self._max_nodes))
        self.nodes.bounds[0] = -np.inf, np.inf

    @staticmethod
    def leaves_grown(max_leaves: int) -> int:
        """The most leaves that it grows on the way to a tree of so many."""
        return max_leaves

    def _resize(self, count: int) -> None:
        nodes = empty_nodes(count, self.nodes.sums.shape[1], self.nodes.right_bins.shape[1])
        for name in Nodes._fields:
            getattr(nodes, name)[: len(self.nodes.info)] = getattr(self.nodes, name)
        self.nodes = nodes
        self._kept = np.arange(count, dtype=np.int32)  # The tree's nodes, by their grown numbers.
        self._numbers = np.empty(count, np.int32)

    def enlarge(self) -> None:
        """Make room for more nodes. Steps that were made before still have the old arrays."""
        self._resize(min(_GROWTH * len(self.nodes.info), self._max_nodes))

    def empty_tree(self, outputs: int) -> Nodes:
        """Room for `complete` to copy a tree to, with no bounds on its weights."""
        tree = empty_nodes(len(self.nodes.info), outputs, self.nodes.right_bins.shape[1])
        tree.bounds[:] = -np.inf, np.inf
        return tree

    def start(self, root_sums: I64, rules: SplitRules) -> Step:
        """The step that begins a tree."""
        return BoundKernel(_add_root, self.nodes, root_sums, self._limits, rules)

    def advance(self, rules: SplitRules) -> Step:
        """The step that follows a batch's search, and splits the leaves whose turn it is.

        It returns the new number of nodes, or `NO_ROOM` with nothing changed.
        """
        return BoundKernel(_split_oldest, self.nodes, self._size, self._limits, rules)

    def adopt(self, count: int) -> None:
        """Take the first nodes as the grown tree, where a device has grown it and put it there."""
        self._size[0] = count

    def complete(self, tree: Nodes, leaves: I32, outputs: int) -> Step:
        """The step that copies the grown tree, with so many outputs' sums and bounds."""
        arrays = self._kept, self._size, self._numbers
        return BoundKernel(_copy_tree, self.nodes, *arrays, tree, leaves, outputs)
