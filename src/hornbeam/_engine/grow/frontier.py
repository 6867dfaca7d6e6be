"""The frontier of a growing tree, and `grow_policy="depthwise"`, which splits it level by level."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I32, I64
from hornbeam._engine.kernels.nodes import NONE, Nodes, bitset_bytes, empty_nodes
from hornbeam._engine.maths.gain import (
    SplitRules,
    child_weights,
    count_outputs,
    node_cover,
    real_sums,
)
from hornbeam._engine.runtime.binding import BoundKernel, Step
from hornbeam._engine.runtime.jit import inline, kernel, subroutine

NO_LIMIT = 2**31 - 1
NO_ROOM = -1
_FIRST_CAPACITY, _GROWTH = 4096, 8


class GrowthLimits(NamedTuple):
    """When a tree stops growing, and how many leaves one batch may split."""

    max_depth: int
    max_leaves: int
    min_gain: float
    splits_per_batch: int


@inline
def _add_leaf(
    nodes: Nodes, node: int, leaves: int, limits: GrowthLimits, rules: SplitRules
) -> None:
    """Fill in a new node, whose sums and depth are already there, in a tree of so many leaves."""
    info = nodes.info[node]
    info["left"], info["histogram"], info["gain"], info["is_categorical"] = NONE, NONE, 0.0, False
    outputs, least = count_outputs(rules), rules.min_samples_leaf
    hess = node_cover(nodes.sums[node], rules) / outputs
    has_room = info["depth"] < limits.max_depth and leaves < limits.max_leaves
    has_room &= least == 1 or nodes.sums[node, outputs, 1] >= 2 * least
    info["is_open"] = has_room and hess > 0 and hess >= 2 * rules.penalty.min_child_weight


@inline
def _split_sums(nodes: Nodes, parent: int, left: int, rules: SplitRules) -> None:
    """Give two children their sums, and bounds that keep their subtrees in order."""
    sums = nodes.sums
    bounds = nodes.bounds
    constraint = rules.monotone[nodes.info[parent]["feature"]]
    for output in range(sums.shape[1]):
        for lane in range(2):
            share = sums[left, output, lane] = nodes.left_sums[parent, output, lane]
            sums[left + 1, output, lane] = sums[parent, output, lane] - share
            bound = bounds[parent, output, lane]
            bounds[left, output, lane] = bounds[left + 1, output, lane] = bound
        if constraint and output < count_outputs(rules):
            one = real_sums(sums[left], output, rules)
            two = real_sums(sums[left + 1], output, rules)
            first, second, _ = child_weights(
                one, two, bounds[parent], output, constraint, rules.penalty
            )
            lower, upper = (left, left + 1) if constraint > 0 else (left + 1, left)
            bounds[lower, output, 1] = bounds[upper, output, 0] = 0.5 * (first + second)


@subroutine
def split_leaf(
    nodes: Nodes, parent: int, left: int, leaves: int, limits: GrowthLimits, rules: SplitRules
) -> None:
    """Give a leaf two children. With this split, the tree has at least `leaves` leaves."""
    above = nodes.info[parent]
    above["left"] = left
    _split_sums(nodes, parent, left, rules)
    for side in range(2):
        child = nodes.info[left + side]
        child["parent"], child["depth"] = parent, above["depth"] + 1
        child["path"] = 3 * above["path"] + side + 1
        _add_leaf(nodes, left + side, leaves, limits, rules)


@inline
def is_worth_splitting(info: Any, limits: GrowthLimits) -> bool:
    """Whether a searched node's split gains enough. If not, its gain becomes 0."""
    if not (info["is_open"] and info["gain"] > 0 and info["gain"] >= limits.min_gain):
        info["gain"] = 0.0
    return bool(info["gain"] > 0)


@kernel
def _add_root(
    first: int, stop: int, nodes: Nodes, sums: I64, limits: GrowthLimits, rules: SplitRules
) -> None:
    for output in range(len(sums)):
        nodes.sums[0, output, 0], nodes.sums[0, output, 1] = sums[output, 0], sums[output, 1]
    root = nodes.info[0]
    root["parent"], root["depth"], root["path"] = NONE, 0, 0
    _add_leaf(nodes, 0, 1, limits, rules)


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

    def complete(self, tree: Nodes, leaves: I32, outputs: int) -> Step:
        """The step that copies the grown tree, with so many outputs' sums and bounds."""
        arrays = self._kept, self._size, self._numbers
        return BoundKernel(_copy_tree, self.nodes, *arrays, tree, leaves, outputs)
