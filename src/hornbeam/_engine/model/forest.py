"""A trained model, as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, Array
from hornbeam._engine.data.categories import FeatureCategories
from hornbeam._engine.runtime.signatures import record

LEAF = -1
RECORD_KEY = "data"  # Of the note in which the layers above keep classes and columns.

TREE_NODE = record(
    "TreeNode",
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
    ],
)


class Tree(NamedTuple):
    """One decision tree, whose root is node 0.

    A row goes left where its value is below the threshold, or its category is not listed.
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


class OffsetIntercept(NamedTuple):
    """The intercept of a model with an offset, which its leaves or its bias already include."""

    round: int  # The one whose leaves hold it.
    values: tuple[float, ...]  # A margin for each output.


class Linear(NamedTuple):
    """The weights of a `gblinear` model, and how many rounds made them."""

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
    categories: FeatureCategories = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    linear: Linear | None = None
    position_bias: F32 | None = None
    """(2, positions): how likely a row is to be clicked, and passed over, for its position."""

    offset_intercept: OffsetIntercept | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """What hornbeam adds to XGBoost's format."""

    @property
    def booster(self) -> str:
        """The name of its booster in a model file."""
        return "gblinear" if self.linear else "gbtree"

    @property
    def offset_columns(self) -> list[str]:
        """The names of the columns that gave the base margins in training, if any did."""
        record = self.notes.get(RECORD_KEY)
        names = record.get("offset") if isinstance(record, dict) else None
        return names if isinstance(names, list) else []

    @property
    def is_constant(self) -> bool:
        """Whether no feature plays any part in its predictions."""
        if self.linear:
            return not self.linear.weights[:-1].any()
        return not any(tree.depth for trees in self.rounds for tree in trees)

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
        """The number of trees for each output in the latest round."""
        trees = len(self.rounds[-1]) if self.rounds else 1
        return max(1, trees if self.has_vector_leaves else trees // self.outputs)

    def copy(self) -> "Model":
        return replace(
            self, rounds=list(self.rounds), attributes=dict(self.attributes), notes=dict(self.notes)
        )

    def sliced(self, selected: range) -> "Model":
        """A copy with only these rounds. An offset's intercept goes with its round."""
        part, intercept = self.copy(), self.offset_intercept
        part.rounds, part.offset_intercept = [self.rounds[index] for index in selected], None
        if intercept and intercept.round in selected:
            part.offset_intercept = intercept._replace(round=selected.index(intercept.round))
        return part


def trees_of(rounds: Iterable[Round]) -> list[Tree]:
    """The trees of these rounds, in order."""
    return [tree for trees in rounds for tree in trees]


def joined_nodes(trees: list[Tree]) -> Array:
    """The nodes of these trees in one array."""
    # NumPy's own concatenation compares the fields of every pair of arrays, which is slow.
    return np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), TREE_NODE)


def by_depth(nodes: Array) -> list[list[int]]:
    """The nodes at each depth, from left to right. XGBoost's pruning leaves others, unreachable."""
    left, right = nodes["left"].tolist(), nodes["right"].tolist()
    levels = [[0]]
    while splits := [node for node in levels[-1] if left[node] != LEAF]:
        levels.append([side[node] for node in splits for side in (left, right)])
    return levels
