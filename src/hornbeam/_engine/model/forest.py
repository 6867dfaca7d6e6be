"""A trained model, as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, Array
from hornbeam._engine.data.categories import Levels

LEAF = -1

TREE_NODE = np.dtype(
    [
        ("left", np.int32),  # LEAF in a leaf, and so is `right`.
        ("right", np.int32),
        ("feature", np.int32),
        ("default_left", np.int32),
        ("first_category", np.int32),
        ("category_count", np.int32),  # 0 unless the split is categorical.
        ("value", np.float32),  # A split's threshold, or what a leaf adds to the margin.
        ("gain", np.float32),
        ("cover", np.float32),  # The sum of Hessians.
        ("weight", np.float32),  # The best weight for the node's rows.
    ]
)


class Tree(NamedTuple):
    """A row goes left where its value is below the threshold, or its category is not listed.

    Node 0 is the root.
    """

    nodes: Array
    depth: int
    output: int
    categories: I32 = np.empty(0, np.int32)
    vectors: F32 | None = None  # (nodes, outputs): in place of `weight` and a leaf's `value`.
    scale: float = 1.0  # What dropout has left of the tree.

    def categories_of(self, node: int) -> I32:
        first = self.nodes["first_category"][node]
        return self.categories[first : first + self.nodes["category_count"][node]]


Round = tuple[Tree, ...]


class Linear(NamedTuple):
    weights: F32  # (features + 1, outputs); the last row is the bias.
    rounds: int


@dataclass
class Model:
    """Everything that a model file holds. Arrays are never changed, so models may share them."""

    objective: str = "reg:squarederror"
    settings: dict[str, Any] = field(default_factory=dict)
    """The objective's own parameters."""

    num_class: int = 0
    num_target: int = 1
    base_score: tuple[float, ...] = ()
    base_score_is_given: bool = False
    num_features: int | None = None
    feature_names: list[str] | None = None
    feature_types: list[str] | None = None
    levels: Levels = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    linear: Linear | None = None
    position_bias: F32 | None = None
    """(2, positions): how likely a row is to be clicked, and passed over, for its position."""

    attributes: dict[str, str] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """What hornbeam adds to XGBoost's format."""

    @property
    def outputs(self) -> int:
        return max(self.num_target, self.num_class)

    @property
    def round_count(self) -> int:
        return self.linear.rounds if self.linear else len(self.rounds)

    @property
    def has_vector_leaves(self) -> bool:
        return bool(self.rounds) and self.rounds[-1][0].vectors is not None

    @property
    def parallel_trees(self) -> int:
        """In the latest round, for each output."""
        trees = len(self.rounds[-1]) if self.rounds else 1
        return max(1, trees if self.has_vector_leaves else trees // self.outputs)

    def copy(self) -> "Model":
        return replace(
            self, rounds=list(self.rounds), attributes=dict(self.attributes), notes=dict(self.notes)
        )


def trees_of(rounds: Iterable[Round]) -> list[Tree]:
    return [tree for trees in rounds for tree in trees]


def joined_nodes(trees: list[Tree]) -> Array:
    # NumPy's own concatenation compares the fields of every pair of arrays, which is slow.
    return np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), TREE_NODE)


def by_depth(nodes: Array) -> list[list[int]]:
    """The nodes at each depth, from left to right. XGBoost's pruning leaves others, unreachable."""
    left, right = nodes["left"].tolist(), nodes["right"].tolist()
    levels = [[0]]
    while splits := [node for node in levels[-1] if left[node] != LEAF]:
        levels.append([side[node] for node in splits for side in (left, right)])
    return levels
