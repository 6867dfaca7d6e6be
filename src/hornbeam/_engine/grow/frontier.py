"""The frontier of a growing tree, and `grow_policy="depthwise"`, which splits it level by level."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I32, I64
from hornbeam._engine.kernels.nodes import NODE, NONE, NodeBatch, Nodes
from hornbeam._engine.maths.gain import (
    SplitRules,
    child_weights,
    count_outputs,
    node_cover,
    real_sums,
)
from hornbeam._engine.runtime.jit import inline, kernel, subroutine

NO_LIMIT = 2**31 - 1
_FIRST_CAPACITY = 1024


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
def _add_root(nodes: Nodes, sums: I64, limits: GrowthLimits, rules: SplitRules) -> None:
    for output in range(len(sums)):
        nodes.sums[0, output, 0], nodes.sums[0, output, 1] = sums[output, 0], sums[output, 1]
    root = nodes.info[0]
    root["parent"], root["depth"], root["path"] = NONE, 0, 0
    _add_leaf(nodes, 0, 1, limits, rules)


@kernel
def _split_oldest(
    nodes: Nodes, first: int, stop: int, limits: GrowthLimits, rules: SplitRules
) -> int:
    for node in range(first, stop):
        is_worth_splitting(nodes.info[node], limits)
    count, most = stop, min(stop + 2 * limits.splits_per_batch, 2 * limits.max_leaves - 1)
    for parent in range(nodes.info[stop - 1]["parent"] + 1, stop):
        if count == most:
            break
        if nodes.info[parent]["gain"] > 0:
            split_leaf(nodes, parent, count, (count + 3) // 2, limits, rules)
            count += 2
    return int(count)


class Frontier:
    """A growing tree's nodes, whose oldest leaves split first. It is reused for every tree."""

    def __init__(self, limits: GrowthLimits, outputs: int, max_categories: int) -> None:
        self._limits = limits
        self._max_nodes = 2 * self.leaves_grown(limits.max_leaves) - 1
        sums = np.empty((0, outputs, 2), np.int64)
        bits = np.empty((0, -(-max_categories // 8)), np.uint8)
        self.nodes = Nodes(np.empty(0, NODE), sums, sums, np.empty(sums.shape), bits)
        self._resize(min(_FIRST_CAPACITY, self._max_nodes))
        self.nodes.bounds[0] = -np.inf, np.inf

    @staticmethod
    def leaves_grown(max_leaves: int) -> int:
        """The most leaves that it grows on the way to a tree of so many."""
        return max_leaves

    def _resize(self, count: int) -> None:
        self.nodes = Nodes._make(np.resize(each, (count, *each.shape[1:])) for each in self.nodes)

    def _advance(self, searched: NodeBatch, rules: SplitRules) -> int:
        """Split the leaves whose turn it is, and return the new number of nodes."""
        return _split_oldest(self.nodes, *searched, self._limits, rules)

    def start(self, root_sums: I64, rules: SplitRules) -> NodeBatch:
        _add_root(self.nodes, root_sums, self._limits, rules)
        return NodeBatch(0, 1)

    def next_batch(self, searched: NodeBatch, rules: SplitRules) -> NodeBatch:
        """The children of the next leaves to split. It is empty once the tree is complete."""
        if len(self.nodes.info) <= 2 * searched.stop and len(self.nodes.info) < self._max_nodes:
            self._resize(min(4 * searched.stop, self._max_nodes))
        return NodeBatch(searched.stop, self._advance(searched, rules))

    def completed_tree(self, grown: int) -> tuple[Nodes, I32]:
        """The complete tree, and the number under which each of its nodes was grown."""
        return self.nodes, np.arange(grown, dtype=np.int32)
