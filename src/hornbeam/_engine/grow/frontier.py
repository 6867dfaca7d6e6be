"""The growth policy: which leaves split next."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.data.nodes import NODE, NONE, Batch, Nodes
from hornbeam._engine.maths.gain import Rules, child_weights, node_cover, real_sums
from hornbeam._engine.runtime.calls import Caller
from hornbeam._engine.runtime.jit import inline, kernel

NO_LIMIT = 2**31 - 1
_FIRST_CAPACITY = 1024


class Policy(NamedTuple):
    by_gain: bool  # Otherwise by age, which is level by level.
    max_depth: int
    max_leaves: int
    least_gain: float
    splits_per_batch: int


@inline
def _precedes(one: int, other: int, info: Array, by_gain: bool) -> bool:
    if by_gain and info[one]["gain"] != info[other]["gain"]:
        return bool(info[one]["gain"] > info[other]["gain"])
    return one < other


@inline
def _push(heap: I64, node: int, info: Array, by_gain: bool) -> None:
    """`heap` is a binary heap from index 1; index 0 holds its size."""
    place = heap[0] = heap[0] + 1
    while place > 1 and _precedes(node, heap[place // 2], info, by_gain):
        heap[place] = heap[place // 2]
        place //= 2
    heap[place] = node


@inline
def _pop(heap: I64, info: Array, by_gain: bool) -> int:
    top, last = heap[1], heap[heap[0]]
    heap[0] -= 1
    place = 1
    while 2 * place <= heap[0]:
        child = 2 * place
        child += child < heap[0] and _precedes(heap[child + 1], heap[child], info, by_gain)
        if not _precedes(heap[child], last, info, by_gain):
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return int(top)


@inline
def _add_leaf(nodes: Nodes, node: int, parent: int, policy: Policy, rules: Rules) -> None:
    """Fill in a new node, whose sums are already there."""
    info = nodes.info[node]
    info["parent"], info["left"], info["histogram"], info["gain"] = parent, NONE, NONE, 0.0
    info["depth"] = nodes.info[parent]["depth"] + 1 if node else 0
    info["is_categorical"] = False
    hess = node_cover(nodes.sums[node], rules) / nodes.sums.shape[1]
    has_room = info["depth"] < policy.max_depth and (node + 1) // 2 + 1 < policy.max_leaves
    info["is_open"] = has_room and hess > 0 and hess >= 2 * rules.penalty.min_child_weight


@inline
def _divide(nodes: Nodes, parent: int, left: int, rules: Rules) -> None:
    """Give two children their sums, and bounds that keep their subtrees in order."""
    sums, bounds, trend = nodes.sums, nodes.bounds, rules.trends[nodes.info[parent]["feature"]]
    for output in range(sums.shape[1]):
        for lane in range(2):
            share = sums[left, output, lane] = nodes.left_sums[parent, output, lane]
            sums[left + 1, output, lane] = sums[parent, output, lane] - share
            bounds[left, output, lane] = bounds[left + 1, output, lane] = bounds[
                parent, output, lane
            ]
        if trend:
            one, two = (
                real_sums(sums[left], output, rules),
                real_sums(sums[left + 1], output, rules),
            )
            first, second, _ = child_weights(one, two, bounds[parent], output, trend, rules.penalty)
            lower, upper = (left, left + 1) if trend > 0 else (left + 1, left)
            bounds[lower, output, 1] = bounds[upper, output, 0] = 0.5 * (first + second)


@kernel
def _advance(nodes: Nodes, heap: I64, first: int, stop: int, policy: Policy, rules: Rules) -> int:
    """Queue the searched nodes, split those whose turn it is, and return the new node count.

    With no nodes yet, add the root.
    """
    if stop == 0:
        heap[0] = 0
        _add_leaf(nodes, stop, stop + NONE, policy, rules)
        return 1
    for node in range(first, stop):
        info = nodes.info[node]
        if info["is_open"] and info["gain"] > 0 and info["gain"] >= policy.least_gain:
            _push(heap, node, nodes.info, policy.by_gain)
        else:
            info["gain"] = 0.0
    splits = min(heap[0], policy.splits_per_batch, policy.max_leaves - (stop + 1) // 2)
    for left in range(stop, stop + 2 * splits, 2):
        parent = _pop(heap, nodes.info, policy.by_gain)
        nodes.info[parent]["left"] = left
        _divide(nodes, parent, left, rules)
        for child in range(left, left + 2):
            _add_leaf(nodes, child, parent, policy, rules)
    return int(stop + 2 * splits)


class Frontier:
    """The growing tree, with its leaves that wait to split. It is reused from tree to tree."""

    def __init__(self, policy: Policy, outputs: int, most_categories: int) -> None:
        self._policy, self._call = policy, Caller()
        self._most_nodes = 2 * policy.max_leaves - 1
        sums = np.empty((0, outputs, 2), np.int64)
        bits = np.empty((0, -(-most_categories // 8)), np.uint8)
        self.nodes = Nodes(np.empty(0, NODE), sums, sums, np.empty(sums.shape), bits)
        self._heap = np.empty(0, np.int64)
        self._reserve(_FIRST_CAPACITY)
        self.nodes.bounds[0] = -np.inf, np.inf

    def _reserve(self, count: int) -> None:
        count = min(count, self._most_nodes)
        if count > len(self.nodes.info):
            count = max(count, min(2 * len(self.nodes.info), self._most_nodes))
            self.nodes = Nodes._make(
                np.resize(each, (count, *each.shape[1:])) for each in self.nodes
            )
            self._heap = np.resize(self._heap, count + 1)

    def start(self, root_sums: I64, rules: Rules) -> Batch:
        self.nodes.sums[0] = root_sums
        return self.next_batch(Batch(0, 0), rules)

    def next_batch(self, searched: Batch, rules: Rules) -> Batch:
        """The children of the next leaves to split. It is empty once the tree is complete."""
        first, stop = searched
        self._reserve(2 * stop + 1)
        count = self._call(_advance, self.nodes, self._heap, first, stop, self._policy, rules)
        return Batch(stop, count)
