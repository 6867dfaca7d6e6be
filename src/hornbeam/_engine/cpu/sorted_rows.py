"""The training rows as sorted columns, for `tree_method='exact'`, which only the CPU runs."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, U32, Mask
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cpu import exact
from hornbeam._engine.cpu.columns import sort_columns
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.reshaping import columns_of
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.kernels.numeric_splits import CANDIDATE
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.parallel import ThreadPool, size, tasks_for


class SortedRows:
    """Each feature's values in order, and each row's gradients and node."""

    def __init__(self, pool: ThreadPool, dataset: Dataset) -> None:
        matrix, rows = dataset.require_values("tree_method='exact'"), dataset.rows
        self._pool = pool
        self._columns = dataset.derived("sorted", lambda: sort_columns(pool, columns_of(matrix)))
        self._states = np.empty((rows, exact.STATE_WIDTH), np.int64)
        self._tasks = tasks_for(pool, rows)

    def start_tree(self, gradients: F32, scales: F64, sample: RowSample) -> I64:
        """Put every row in the root, and return its sums."""
        root = np.zeros((1, 2), np.int64)
        tasks = self._tasks
        exact.fill_states(self._pool, tasks, tasks, gradients, scales, sample, self._states, root)
        return root

    def find_splits(
        self, nodes: Nodes, level: NodeBatch, features: U32, allowed: Mask, rules: SplitRules
    ) -> None:
        shape = (size(self._pool), level.stop - level.first)
        parts = np.empty((shape[0], 8, 2), np.int64)  # Far enough apart to share no cache line.
        scans = np.zeros((shape[0], shape[1] + exact.SPARE_SCANS), exact.SCAN)
        candidates = np.zeros(shape, CANDIDATE)
        sums, bounds = nodes.sums[slice(*level)], nodes.bounds[slice(*level)]
        work = exact.LevelScan(level.first, sums, bounds, allowed, scans, candidates, parts)
        exact.scan_features(
            self._pool, len(features), self._columns, features, self._states, work, rules
        )
        exact.keep_best(nodes, level.first, candidates, rules)

    def partition(self, nodes: Nodes, level: NodeBatch) -> None:
        """Move rows down into a new level."""
        pool, info, states = self._pool, nodes.info, self._states
        used = np.unique(info["feature"][info["parent"][slice(*level)]])
        exact.follow_defaults(pool, self._tasks, self._tasks, states, info)
        exact.follow_values(pool, len(used), self._columns, used, states, info, level.first)

    def add_to_margins(self, values: F32, margins: F32, output: int) -> None:
        """Add to each row's margin its node's entry in `values`."""
        tasks = self._tasks
        exact.add_to_margins(self._pool, tasks, tasks, self._states, values, margins, output)
