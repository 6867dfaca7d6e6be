"""Trees as TMVA's plain cuts, which have no branch for a missing value.

`TMVA::Reader` refuses NaN, so a number stands for a missing value: the model's own marker, or else
infinity. Where a split would send that number the wrong way, more cuts single it out, and the
subtree that it belongs to is repeated below them.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam._export.forest import Forest

_LARGEST = float(np.finfo(np.float32).max)  # It counts as infinity, which a cut cannot spell.
_DEEPEST = 400
MOST_NODES = 2_000_000  # About 200 MB.


class Cut(NamedTuple):
    """A node whose events go right where the variable is at least the value, in float32."""

    variable: int
    value: float
    left: "Cuts"
    right: "Cuts"


Cuts = Cut | float
"""A tree. A number is a leaf's response."""

_Range = tuple[float, float]  # From the first number, up to but not including the second.


class TooLargeError(Exception):
    """The trees have over `MOST_NODES` nodes, or one is too deep for recursion."""


class TreeConverter:
    """Converts a forest's trees. The arguments are as in `Bdt`, with a factor for the leaves."""

    def __init__(
        self, forest: Forest, variables: list[int], markers: list[list[float]], scale: float
    ) -> None:
        self._variables, self._leaves = variables, (forest.leaves * scale).tolist()
        self._missing = [[_range_of(x) for x in each or [math.inf]] for each in markers]
        fields = forest.features, forest.thresholds, forest.lefts, forest.rights
        self._splits = list(
            zip(*(x.tolist() for x in (*fields, forest.default_lefts)), strict=True)
        )
        self._place, self._room = 0, MOST_NODES

    def convert(self, root: int, place: int) -> Cuts:
        """The tree with that element of its leaves."""
        self._place = place
        return self._subtree(root, {}, 0)

    def _subtree(self, node: int, reachable: dict[int, _Range], depth: int) -> Cuts:
        """`reachable` has the range that the cuts above leave to each feature that they cut."""
        if node < 0:
            self._room -= 2  # A leaf and a cut.
            return float(self._leaves[~node][self._place])
        if self._room < 0 or depth > _DEEPEST:
            raise TooLargeError
        feature = self._splits[node][0]
        tree: Cuts | None = None
        for span, child in reversed(
            self._runs(node, reachable.get(feature, (-math.inf, math.inf)))
        ):
            below = self._subtree(child, reachable | {feature: span}, depth + 1)
            tree = below if tree is None else Cut(self._variables[feature], span[1], below, tree)
        assert tree is not None
        return tree

    def _runs(self, node: int, reachable: _Range) -> list[tuple[_Range, int]]:
        """The reachable numbers as ascending ranges, each with the child that the split picks."""
        feature, threshold, left, right, default_left = self._splits[node]
        missing, (low, high) = self._missing[feature], reachable
        edges = {threshold, *(edge for span in missing for edge in span)}
        runs: list[tuple[_Range, int]] = []
        for start, end in pairwise([low, *sorted(x for x in edges if low < x < high), high]):
            is_missing = any(first <= start < last for first, last in missing)
            child = left if (default_left if is_missing else start < threshold) else right
            if runs and runs[-1][1] == child:
                runs[-1] = (runs[-1][0][0], end), child
            else:
                runs.append(((start, end), child))
        return runs


def _range_of(marker: float) -> _Range:
    """The float32 numbers that are the marker."""
    if marker >= _LARGEST:
        return _LARGEST, math.inf
    after = float(np.nextafter(np.float32(max(marker, -_LARGEST)), np.float32(math.inf)))
    return marker if marker > -_LARGEST else -math.inf, after
