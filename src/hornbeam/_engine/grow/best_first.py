"""`grow_policy="lossguide"`: always split the leaf of highest gain.

Which leaf is next depends on the split before, but one split at a time would leave threads idle. So
each batch also splits, speculatively, leaves that are likely to get their turn. A split joins the
tree only when its turn comes, so speculation cannot change the tree.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I32, I64
from hornbeam._engine.grow.frontier import NO_ROOM, Frontier, lacks_room
from hornbeam._engine.kernels.growth import GrowthLimits, is_worth_splitting, split_leaf
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.binding import BoundKernel, Step
from hornbeam._engine.runtime.intrinsics import bits_of_float64, signed
from hornbeam._engine.runtime.jit import inline, kernel, subroutine


class _Queues(NamedTuple):
    """The frontier's two max-heaps, and the nodes that have joined the tree.

    A heap has a gain's bits and a number in each row from 1 on, and its size in row 0.
    """

    due: I64  # A heap of the tree's leaves, by their numbers in it.
    unsplit: I64  # A heap of the leaves that have been grown. Some may have split since.
    kept: I32  # The number under which each of the tree's nodes was grown.
    size: I64  # The number of nodes in the tree.


@inline
def _precedes(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] > other[0] or (one[0] == other[0] and one[1] < other[1])


@inline
def _entry(heap: I64, place: int) -> tuple[int, int]:
    return heap[place, 0], heap[place, 1]


@subroutine
def _push(heap: I64, gain: float, number: int) -> None:
    new = (bits_of_float64(gain), number)
    place = heap[0, 0] = heap[0, 0] + 1
    while place > 1 and _precedes(new, _entry(heap, place // 2)):
        heap[place, 0], heap[place, 1] = _entry(heap, place // 2)
        place //= 2
    heap[place, 0], heap[place, 1] = new


@subroutine
def _pop(heap: I64) -> None:
    last, place = _entry(heap, heap[0, 0]), 1
    size = heap[0, 0] = heap[0, 0] - 1
    while 2 * place <= size:
        child = 2 * place
        child += child < size and _precedes(_entry(heap, child + 1), _entry(heap, child))
        if not _precedes(_entry(heap, child), last):
            break
        heap[place, 0], heap[place, 1] = _entry(heap, child)
        place = child
    heap[place, 0], heap[place, 1] = last


@inline
def _keep(nodes: Nodes, node: int, queues: _Queues) -> None:
    number = queues.size[0]
    queues.kept[number], queues.size[0] = node, number + 1
    if nodes.info[node]["gain"] > 0:
        _push(queues.due, nodes.info[node]["gain"], number)


@kernel
def _split_best(
    first: int,
    stop: int,
    nodes: Nodes,
    queues: _Queues,
    max_nodes: int,
    limits: GrowthLimits,
    rules: SplitRules,
) -> int:
    if lacks_room(nodes, stop, max_nodes):
        return NO_ROOM
    info, (due, unsplit, kept, count) = nodes.info, queues
    if first == 0:
        due[0, 0] = unsplit[0, 0] = count[0] = 0
    for node in range(first, stop):
        if is_worth_splitting(info[node], limits):
            _push(unsplit, info[node]["gain"], node)
    if first == 0:
        _keep(nodes, first, queues)
    while True:
        leaves = (count[0] + 1) // 2
        if not due[0, 0] or leaves == limits.max_leaves:
            return stop
        parent = signed(kept[due[1, 1]])
        if info[parent]["left"] == NONE:
            break
        _pop(due)
        for side in range(2):
            _keep(nodes, info[parent]["left"] + side, queues)

    # Guess less as the tree fills up, since a wrong guess then never gets its turn.
    ahead = (stop - count[0]) // 2
    room = min((limits.max_leaves - leaves - ahead) // 4, limits.max_leaves // 2 - ahead)
    speculative = min(room, unsplit[0, 0] // 2, limits.splits_per_batch - 1)
    left = stop
    while True:
        split_leaf(nodes, parent, left, leaves + 1, limits, rules)
        left += 2
        while unsplit[0, 0] and info[unsplit[1, 1]]["left"] != NONE:
            _pop(unsplit)
        if not unsplit[0, 0] or left - stop > 2 * speculative:
            return left
        parent = unsplit[1, 1]


class BestFirst(Frontier):
    """A frontier that splits the leaves of highest gain first."""

    @staticmethod
    def leaves_grown(max_leaves: int) -> int:
        return max_leaves + max_leaves // 2

    def _resize(self, count: int) -> None:
        super()._resize(count)
        due, unsplit = np.empty((2, count + 1, 2), np.int64)
        self._queues = _Queues(due, unsplit, self._kept, self._size)

    def advance(self, rules: SplitRules) -> Step:
        arrays = self.nodes, self._queues
        return BoundKernel(_split_best, *arrays, self._max_nodes, self._limits, rules)
