"""A trained model, as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import Array

LEAF = -1

TREE_NODE = np.dtype(
    [
        ("left", np.int32),  # LEAF in a leaf, and so is `right`.
        ("right", np.int32),
        ("feature", np.int32),
        ("default_left", np.int32),
        ("value", np.float32),  # A split's threshold, or what a leaf adds to the margin.
        ("gain", np.float32),
        ("cover", np.float32),  # The sum of Hessians.
        ("weight", np.float32),  # The best weight for the node's rows.
    ]
)


class Tree(NamedTuple):
    """A row goes left where its value is below the threshold. Node 0 is the root."""

    nodes: Array
    depth: int
    output: int


Round = tuple[Tree, ...]


@dataclass
class Model:
    """Everything that a model file holds. Trees are never changed, so models may share them."""

    objective: str = "reg:squarederror"
    num_class: int = 0
    scale_pos_weight: float = 1.0
    base_score: tuple[float, ...] | None = None
    base_score_is_given: bool = False
    num_features: int | None = None
    feature_names: list[str] | None = None
    feature_types: list[str] | None = None
    rounds: list[Round] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """What hornbeam adds to XGBoost's format."""

    @property
    def outputs(self) -> int:
        return max(1, self.num_class)

    def copy(self) -> "Model":
        return replace(
            self, rounds=list(self.rounds), attributes=dict(self.attributes), notes=dict(self.notes)
        )


def trees_of(rounds: Iterable[Round]) -> list[Tree]:
    return [tree for trees in rounds for tree in trees]


def joined_nodes(trees: list[Tree]) -> Array:
    # NumPy's own concatenation compares the fields of every pair of arrays, which is slow.
    return np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), TREE_NODE)
