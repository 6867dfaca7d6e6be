"""Which node's histogram is where, within a bound on memory.

A split node's histogram passes to its larger child, which subtracts the smaller one's. Leaves that
wait to split may hold half of the pool, and a batch needs at most the other half. A leaf that finds
no room gives its histogram up, and both of its children are then built from rows. The sums are
exact either way, so the size of the pool cannot change the tree.
"""

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.backend import Device
from hornbeam._engine.kernels.growth import larger_child
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.runtime.binding import BoundKernel, Step
from hornbeam._engine.runtime.jit import inline, kernel

_BUDGET_BYTES = 2**29
_LEAST = 4


@inline
def _take(free: I64) -> int:
    """Pop a free place. `free` is a stack with its size at 0, so recent places are reused warm."""
    free[0] -= 1
    return int(free[free[0] + 1])


@inline
def _release(free: I64, nodes: Nodes, node: int) -> None:
    info = nodes.info[node]
    if info["histogram"] != NONE:
        free[0] += 1
        free[free[0]], info["histogram"] = info["histogram"], NONE


@kernel
def _assign(first: int, stop: int, nodes: Nodes, free: I64, last_first: I64) -> None:
    """Give places to the nodes from `first` to `stop`, and mark those that are to be built."""
    searched, last_first[0] = min(last_first[0], first), first  # Where the last batch began.
    capacity, info = len(free) - 1, nodes.info
    if first == 0:
        free[0] = capacity
        for place in range(capacity):
            free[capacity - place] = place
    inherited = 0
    for left in range(max(first, 1), stop, 2):
        larger = larger_child(nodes, left)
        parent = info[left]["parent"]
        if info[larger]["is_open"]:
            info[larger]["histogram"], info[parent]["histogram"] = info[parent]["histogram"], NONE
            inherited += info[larger]["histogram"] != NONE
        _release(free, nodes, parent)
    for node in range(searched, first):
        if info[node]["gain"] == 0:
            _release(free, nodes, node)
    for node in range(searched, first):
        if capacity - free[0] - inherited > capacity // 2:
            _release(free, nodes, node)

    for node in range(first, stop):
        sibling = node + 1 - 2 * ((node - first) % 2) if node else node
        is_wanted = info[node]["is_open"] or info[sibling]["histogram"] != NONE
        info[node]["from_rows"] = is_wanted and info[node]["histogram"] == NONE
    for node in range(first, stop):
        if info[node]["from_rows"]:
            info[node]["histogram"] = _take(free)


class HistogramPool:
    """The histograms of a growing tree, and the places in it that are free."""

    def __init__(
        self, device: Device, outputs: int, slots: int, leaves: int, most: int | None
    ) -> None:
        """Allocate for a whole level of a tree of so many leaves, if memory and `most` allow."""
        most = most or _BUDGET_BYTES // (16 * outputs * slots)
        capacity = max(_LEAST, min(most, 2 * leaves))
        self.histograms = device.empty((capacity, outputs, 2 * slots), np.int64)
        self.splits_per_batch = capacity // 4
        self._free, self._last_first = np.empty(capacity + 1, np.int64), np.zeros(1, np.int64)

    def assign(self, nodes: Nodes) -> Step:
        """The step that gives a batch's nodes their places."""
        return BoundKernel(_assign, nodes, self._free, self._last_first)
