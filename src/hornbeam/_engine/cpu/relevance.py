"""Query groups and relevance labels: what the ranking objectives and metrics share."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, Array
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.ranking import sort_groups
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require
from hornbeam._engine.maths.elementary import LN2
from hornbeam._engine.maths.links import Log

_HIGHEST_GRADE = 31


class QueryGroups(NamedTuple):
    """A dataset's query groups, with the DCG discount of each position in one."""

    starts: I64
    groups: I64  # For each row.
    positions: I64  # For each row, within its group.
    discounts: F64  # For each position.

    @staticmethod
    def of(device: Device, dataset: Dataset) -> "QueryGroups":
        def compute() -> QueryGroups:
            if "group_ptr" not in dataset.fields:
                device.cluster.refuse("Ranking without qid")
            starts = dataset.group_starts
            groups = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            positions = np.arange(dataset.rows) - starts[groups]
            longest = device.cluster.combine(positions.max(initial=0) + 1, max)
            discounts = LN2 / device.link(Log(), np.arange(longest) + 2.0)
            return QueryGroups(starts, groups, positions, discounts)

        return dataset.derived("lists", compute)

    def ranked(self, device: Device, scores: F32) -> I32:
        """The order of each group's rows, from the highest score down."""
        return sort_groups(device.pool, self.starts, np.ascontiguousarray(scores))

    def sums(self, values: Array) -> F64:
        """The sum over each group, taken in the order of its rows."""
        return np.bincount(self.groups, values, len(self.starts) - 1).astype(np.float64)

    def discounted(self, ranked_gains: F64, top: int) -> F64:
        """Each group's DCG over its first `top` positions."""
        return self.sums(ranked_gains * self.discounts[self.positions] * (self.positions < top))


def gains_of(dataset: Dataset, is_exponential: bool, purpose: str) -> F64:
    """Each row's DCG gain. Raises if the labels do not suit that kind of gain."""
    labels = dataset.label(purpose)
    if not is_exponential:
        require(labels >= 0, labels, f"{purpose} needs labels from 0 up")
        return labels.astype(np.float64)
    rule = f"{purpose} needs whole labels from 0 to {_HIGHEST_GRADE}, or else ndcg_exp_gain=False"
    require((labels >= 0) & (labels <= _HIGHEST_GRADE) & (labels == np.floor(labels)), labels, rule)
    return np.ldexp(1.0, labels.astype(np.int32)) - 1


def binary_labels(dataset: Dataset, purpose: str) -> F32:
    labels = dataset.label(purpose)
    require((labels == 0) | (labels == 1), labels, f"{purpose} needs labels of 0 or 1")
    return labels
