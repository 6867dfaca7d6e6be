"""The loop that grows a tree, over steps that each take a range of its nodes.

Where every step is a kernel, the loop runs compiled, and a tree is one call. A GPU, a cluster,
pages on disk and samples for each node bring steps in Python. The interpreter then runs the same
loop.
"""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, cast

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.grow.frontier import NO_ROOM
from hornbeam._engine.runtime.binding import BoundKernel, Step, call_each, empty_records
from hornbeam._engine.runtime.jit import inline
from hornbeam._engine.runtime.parallel import ThreadPool, parallel


class TreeSteps(NamedTuple):
    """The stages of growing one tree."""

    start: Sequence[Step] | Any  # In compiled code, each is an array of records.
    each_batch: Sequence[Step] | Any  # The last step returns the new number of nodes.
    complete: Sequence[Step] | Any  # The last step returns the number that the tree keeps.
    finish: Sequence[Step] | Any

    @property
    def are_kernels(self) -> bool:
        return all(isinstance(step, BoundKernel) for step in chain(*self))


@inline
def grow_tree(steps: TreeSteps) -> int:
    """Grow a tree, and return its number of nodes, or `NO_ROOM` if it outgrew its buffers."""
    first, stop = 0, 1
    call_each(steps.start, first, stop)
    while first < stop:
        first, stop = stop, call_each(steps.each_batch, first, stop)
    if stop == NO_ROOM:
        return NO_ROOM
    count = call_each(steps.complete, 0, stop)
    call_each(steps.finish, 0, count)
    return count


@parallel
def _grow_trees(
    task: int, worker: int, tasks: int, trees: I64, records: I64, ends: I64, counts: I64
) -> None:
    """Grow those of the trees whose numbers are `task`, modulo `tasks`."""
    for tree in trees:
        if tree % tasks == task:
            own, (one, two, three, four) = records[tree], ends[tree]
            steps = TreeSteps(own[:one], own[one:two], own[two:three], own[three:four])
            counts[tree] = grow_tree(steps)


class CompiledSteps:
    """The steps of each tree in a round, in the form that compiled code runs."""

    def __init__(self, trees: int) -> None:
        self._steps: list[TreeSteps | None] = [None] * trees
        self._records = empty_records(0, 0)  # It grows as trees are set.
        self._ends, self._counts = np.zeros((trees, 4), np.int64), np.zeros(trees, np.int64)

    def set(self, tree: int, steps: TreeSteps) -> None:
        """Give a tree steps that are all kernels."""
        kernels = cast(list[BoundKernel], list(chain(*steps)))
        trees, most_kernels = self._records.shape[:2]
        if tree >= trees or len(kernels) > most_kernels:
            room = max(trees, min(2 * tree + 1, len(self._steps)))
            records = empty_records(room, max(most_kernels, len(kernels)))
            records[:trees, :most_kernels] = self._records
            self._records = records
        for kernel, record in zip(kernels, self._records[tree], strict=False):
            kernel.write(record)
        self._steps[tree], self._ends[tree] = steps, list(accumulate(map(len, steps)))

    def clear(self, tree: int) -> None:
        """Let go of a tree's arrays."""
        self._steps[tree] = None

    def grow(self, pool: ThreadPool, trees: Sequence[int], tasks: int) -> list[int]:
        """`grow_tree` for each. Trees whose numbers are equal modulo `tasks` take turns."""
        _grow_trees(pool, tasks, tasks, np.array(trees), self._records, self._ends, self._counts)
        return [self._counts.item(tree) for tree in trees]
