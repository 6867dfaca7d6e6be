"""The margins of trees that grow side by side, each on its own thread.

Such trees cannot add to the model's margins themselves. Their threads would share cache lines, and
the sum of two trees of one output would depend on which came first.
"""

import numpy as np

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, span, tasks_for

_NOTHING = -0.0  # Adding any value to it gives that value's bits.
_BLOCK_ROWS = 128


@parallel
def _move(task: int, worker: int, tasks: int, values: F32, outputs: I64, margins: F32) -> None:
    start, stop = span(task, tasks, len(margins))
    for first in range(start, stop, _BLOCK_ROWS):
        last = min(first + _BLOCK_ROWS, stop)
        for tree in range(len(values)):
            for lane in range(values.shape[2]):
                source = values[tree, first:last, lane]
                target = margins[first:last, outputs[tree] + lane]
                for row in range(len(source)):
                    target[row] += source[row]
                    source[row] = _NOTHING


class TreeMargins:
    """What each tree of a round adds to each row."""

    def __init__(self, trees: int, rows: int, outputs: int) -> None:
        self._values = np.full((trees, rows, outputs), _NOTHING, np.float32)
        self.of_tree = list(self._values)

    def move_to(self, pool: ThreadPool, margins: F32, outputs: I64) -> None:
        """Add the trees in order, each from its own column on, and empty their values."""
        tasks = tasks_for(pool, self._values.size)
        _move(pool, tasks, tasks, self._values, outputs, margins)
