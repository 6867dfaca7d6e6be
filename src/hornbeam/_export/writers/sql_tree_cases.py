"""A tree as a CASE expression."""

from collections.abc import Sequence

import numpy as np

from hornbeam._export.forest import Forest
from hornbeam._export.writers.source import spelled
from hornbeam._export.writers.sql_dialects import Dialect


class TreeWriter:
    """Writes the trees of one forest, whose features are these columns.

    A split nests the side with fewer leaves, and the other goes on as the next WHEN. So a tree of
    n leaves nests at most log2(n) deep, which every parser takes, however deep the tree is.
    """

    def __init__(self, forest: Forest, features: Sequence[str], dialect: Dialect) -> None:
        self._forest, self._dialect = forest, dialect
        self._features = [features[feature] for feature in forest.features]
        self._thresholds = _thresholds(forest)
        self._children = list(zip(forest.lefts.tolist(), forest.rights.tolist(), strict=True))
        self._leaves = [dialect.near(each) for each in spelled(forest.leaves)]
        self._sizes = [0] * len(self._children)
        for split in reversed(range(len(self._sizes))):  # Children come after their parent.
            self._sizes[split] = sum(map(self._size, self._children[split]))

    def _size(self, node: int) -> int:
        return 1 if node < 0 else self._sizes[node]

    def trees_for(self, margin: int) -> list[str]:
        """What each tree adds to one margin."""
        forest = self._forest
        if forest.leaves.shape[1] > 1:
            return [self._case(root, margin) for root in forest.roots.tolist()]
        return [self._case(root, 0) for root in forest.roots[forest.outputs == margin].tolist()]

    def _case(self, node: int, lane: int) -> str:
        branches = []
        while node >= 0:
            left, right = self._children[node]
            nests_left = self._size(left) <= self._size(right)
            nested, rest = (left, right) if nests_left else (right, left)
            branches.append(f"WHEN {self._goes(node, nests_left)} THEN {self._case(nested, lane)}")
            node = rest
        leaf = self._leaves[~node * self._forest.leaves.shape[1] + lane]
        return f"CASE {' '.join(branches)} ELSE {leaf} END" if branches else leaf

    def _goes(self, split: int, left: bool) -> str:
        """The condition under which a row goes left, or else right."""
        feature, codes = self._features[split], self._forest.set_of(split)
        if codes:
            test = f"{feature} {'NOT IN' if left else 'IN'} ({','.join(map(str, codes))})"
        else:
            test = (
                f"{feature} {'<' if left else '>='} {self._dialect.near(self._thresholds[split])}"
            )
        return f"{test} OR {feature} IS NULL" if self._forest.default_lefts[split] == left else test


def _thresholds(forest: Forest) -> list[str]:
    """Digits that part float32 values as each threshold does, even if they are read a bit off.

    A whole number or a half is read exactly. Any other is moved halfway to the float32 below it.
    """
    exact = forest.thresholds.astype(np.float64)
    with np.errstate(over="ignore"):
        below = np.nextafter(forest.thresholds, np.float32("-inf")).astype(np.float64)
    halfway = np.nan_to_num((exact + below) / 2, neginf=-1e39, posinf=1e39)
    is_plain = (2 * exact == np.round(2 * exact)) & (abs(exact) < 2**24)
    return [f"{each:.9g}" for each in np.where(is_plain, exact, halfway).tolist()]
