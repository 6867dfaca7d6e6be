"""Trees as the flat arrays that the writers read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam._engine import F32, I64, LEAF, Mask, Tree, by_depth, starts_from


class Forest(NamedTuple):
    """The step that adds trees' leaves to some margins.

    Its operands are the features, which float32 holds exactly, and then the margins. A root or a
    child is the number of a split, or `~leaf`. A row goes left where its value is below the
    threshold, or its category is not in the split's set.
    """

    category_counts: list[int | None]  # For each feature, where its codes are known to stay below.
    roots: I64
    outputs: I64  # For each tree, the first margin that its leaves add to.
    features: I64  # For each split, like the next five.
    thresholds: F32
    lefts: I64
    rights: I64
    default_lefts: Mask
    set_starts: I64  # In `sets`, and then the end. Only a categorical split has any codes.
    sets: I64  # Ascending within each split.
    leaves: F32  # Leaves by 1, or by margins if any tree has vector leaves.

    @property
    def feature_count(self) -> int:
        return len(self.category_counts)

    def set_of(self, split: int) -> list[int]:
        """The codes that a split sends right, or none if it has a threshold."""
        codes: list[int] = self.sets[self.set_starts[split] : self.set_starts[split + 1]].tolist()
        return codes


def flatten(
    trees: Sequence[Tree], outputs: int, category_counts: Sequence[int | None]
) -> tuple[Forest, list[int]]:
    """One or more trees as a step, and which of the model's features it takes as operands."""
    width = outputs if any(tree.vectors is not None for tree in trees) else 1
    roots, split_nodes, leaf_values, sets = [], [], [], []
    split_count = leaf_count = 0
    for tree in trees:
        reachable = np.concatenate(by_depth(tree.nodes))
        is_leaf = tree.nodes["left"][reachable] == LEAF
        splits, leaves = reachable[~is_leaf], reachable[is_leaf]
        numbers = np.zeros(len(tree.nodes), np.int64)
        numbers[splits] = split_count + np.arange(len(splits))
        numbers[leaves] = ~(leaf_count + np.arange(len(leaves)))
        split_count, leaf_count = split_count + len(splits), leaf_count + len(leaves)
        nodes = tree.nodes[splits]
        nodes["left"], nodes["right"] = numbers[nodes["left"]], numbers[nodes["right"]]
        roots.append(numbers[0])
        split_nodes.append(nodes.tobytes())
        leaf_values.append(_leaf_values(tree, width)[leaves] * np.float32(tree.scale))
        sets += [np.sort(tree.categories_of(at)) for at in splits[nodes["category_count"] > 0]]
    nodes = np.frombuffer(b"".join(split_nodes), trees[0].nodes.dtype)
    used, features = np.unique(nodes["feature"], return_inverse=True)
    forest = Forest(
        category_counts=[category_counts[feature] for feature in used],
        roots=np.array(roots),
        outputs=np.array([tree.output if width == 1 else 0 for tree in trees]),
        features=features,
        thresholds=np.where(nodes["category_count"], np.float32(0), nodes["value"]),
        lefts=nodes["left"].astype(np.int64),
        rights=nodes["right"].astype(np.int64),
        default_lefts=nodes["default_left"] != 0,
        set_starts=starts_from(nodes["category_count"]),
        sets=np.concatenate([np.empty(0, np.int64), *sets]),
        leaves=np.concatenate(leaf_values),
    )
    return forest, used.tolist()


def _leaf_values(tree: Tree, width: int) -> F32:
    """What each node would add to `width` margins as a leaf."""
    if tree.vectors is not None:
        return tree.vectors
    values = np.zeros((len(tree.nodes), width), np.float32)
    values[:, tree.output if width > 1 else 0] = tree.nodes["value"]
    return values
