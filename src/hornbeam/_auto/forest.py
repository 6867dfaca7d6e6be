"""A forest of the ensemble, as the few arrays that prediction and SHAP values need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hornbeam._engine import (
    F32,
    F64,
    I64,
    LEAF,
    TREE_NODE,
    Array,
    Mask,
    Model,
    Tree,
    joined_nodes,
    starts_from,
)
from hornbeam.core import Booster, DMatrix


@dataclass(frozen=True)
class Forest:
    """Trees on numeric inputs, whose sum times `weight` adds to the margins.

    Each tree's nodes are in breadth-first order, so the children of its k-th split are its nodes
    2k + 1 and 2k + 2. A row goes left where its input is below the threshold.
    """

    weight: float
    sizes: I64  # The nodes of each tree.
    inputs: I64  # For each node, the input that it splits on, or LEAF.
    thresholds: F32  # For each split.
    default_left: Mask  # For each split, where a missing input goes.
    leaves: F32  # Leaves by outputs.
    covers: F32  # For each leaf, the sum of its rows' Hessians.

    @classmethod
    def of(cls, trees: Sequence[Tree], weight: float) -> "Forest":
        """The forest of these trees, each of which has a value for every output."""
        nodes = joined_nodes(list(trees))
        sizes = np.array([len(tree.nodes) for tree in trees])
        roots, tree_of = starts_from(sizes)[:-1], np.repeat(np.arange(len(trees)), sizes)
        order = np.concatenate(_levels(nodes, roots, tree_of))
        order = order[np.argsort(tree_of[order], kind="stable")]
        if trees[0].vectors is None:
            values = nodes["value"][:, None]
        else:
            values = np.concatenate([np.asarray(tree.vectors) for tree in trees])
        nodes, values = nodes[order], values[order]
        is_leaf = nodes["left"] == LEAF
        return cls(
            weight,
            np.bincount(tree_of[order]),
            np.where(is_leaf, LEAF, nodes["feature"]).astype(np.int64),
            nodes["value"][~is_leaf],
            nodes["default_left"][~is_leaf] != 0,
            values[is_leaf],
            nodes["cover"][is_leaf],
        )

    def reading(self, inputs: I64) -> "Forest":
        """The same forest for other inputs, where its input `i` is now `inputs[i]`."""
        return replace(self, inputs=np.append(inputs, LEAF)[self.inputs])

    @cached_property
    def left_children(self) -> I64:
        """For each node, its left child's place within its tree, or LEAF."""
        is_split = self.inputs != LEAF
        splits_before = np.cumsum(is_split) - is_split
        at_root = np.repeat(splits_before[starts_from(self.sizes)[:-1]], self.sizes)
        return np.where(is_split, 2 * (splits_before - at_root) + 1, LEAF)

    @cached_property
    def trees(self) -> list[Tree]:
        """The trees as the engine has them."""
        is_leaf, starts = self.inputs == LEAF, starts_from(self.sizes)
        nodes = np.zeros(len(is_leaf), TREE_NODE)
        nodes["left"] = self.left_children
        nodes["right"] = np.where(is_leaf, LEAF, self.left_children + 1)
        nodes["feature"] = np.maximum(self.inputs, 0)
        nodes["value"][~is_leaf] = self.thresholds
        nodes["default_left"][~is_leaf] = self.default_left
        nodes["cover"][is_leaf] = self.covers
        vectors = None
        if self.leaves.shape[1] == 1:
            nodes["value"][is_leaf] = self.leaves[:, 0]
        else:
            vectors = np.zeros((len(nodes), self.leaves.shape[1]), np.float32)
            vectors[is_leaf] = self.leaves

        tree_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        depths, covers = np.zeros(len(self.sizes), np.int64), nodes["cover"]
        for depth, level in reversed(list(enumerate(_levels(nodes, starts[:-1], tree_of)))):
            splits = level[~is_leaf[level]]
            left = starts[tree_of[splits]] + self.left_children[splits]
            covers[splits] = covers[left] + covers[left + 1]
            np.maximum.at(depths, tree_of[level], depth)
        spans = map(slice, starts[:-1].tolist(), starts[1:].tolist())
        return [
            Tree(nodes[span], depth, 0, vectors=None if vectors is None else vectors[span])
            for span, depth in zip(spans, depths.tolist(), strict=True)
        ]

    @cached_property
    def _width(self) -> int:
        return max(int(self.inputs.max()), 0) + 1

    @cached_property
    def _booster(self) -> Booster:
        outputs, booster = self.leaves.shape[1], Booster()
        booster._learner.load_model(
            Model(
                num_target=outputs,
                base_score=(0.0,) * outputs,
                num_features=self._width,
                rounds=[(tree,) for tree in self.trees],
            )
        )
        return booster

    def margins(self, inputs: F32) -> F64:
        """Its part of the margins, as rows by outputs."""
        own = np.ascontiguousarray(inputs[:, : self._width])
        margins = self._booster.inplace_predict(own, predict_type="margin", strict_shape=True)
        return margins.astype(np.float64) * self.weight

    def shap_values(self, inputs: F32, exact: bool) -> F64:
        """Its SHAP values, as rows by outputs by some leading inputs and then the bias."""
        contributions = self._booster.predict(
            DMatrix(inputs[:, : self._width]),
            pred_contribs=True,
            approx_contribs=not exact,
            strict_shape=True,
        )
        return contributions.astype(np.float64) * self.weight


def _levels(nodes: Array, roots: I64, tree_of: I64) -> list[I64]:
    """The nodes at each depth of all trees, by tree and then from left to right."""
    levels = [roots]
    while len(splits := levels[-1][nodes["left"][levels[-1]] != LEAF]):
        children = np.column_stack([nodes["left"][splits], nodes["right"][splits]])
        levels.append((roots[tree_of[splits], None] + children).ravel())
    return levels
