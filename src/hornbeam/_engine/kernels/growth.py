"""Adding nodes to a growing tree, wherever its frontier is kept."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX, I64
from hornbeam._engine.kernels.nodes import NONE, Nodes, empty_nodes
from hornbeam._engine.maths.gain import (
    SplitRules,
    child_weights,
    count_outputs,
    node_cover,
    real_sums,
)
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import inline, subroutine


class GrowthLimits(NamedTuple):
    """When a tree stops growing, and how many leaves one batch may split."""

    max_depth: int
    max_leaves: int
    min_gain: float
    splits_per_batch: int


@inline
def _add_leaf(
    nodes: Nodes, node: int, leaves: int, limits: GrowthLimits, rules: SplitRules
) -> None:
    """Fill in a new node, whose sums and depth are already there, in a tree of so many leaves."""
    info = nodes.info[node]
    info["left"], info["histogram"], info["gain"], info["is_categorical"] = NONE, NONE, 0.0, False
    outputs, least = count_outputs(rules), rules.min_samples_leaf
    hess = node_cover(nodes.sums[node], rules) / outputs
    has_room = info["depth"] < limits.max_depth and leaves < limits.max_leaves
    has_room &= least == 1 or nodes.sums[node, outputs, 1] >= 2 * least
    info["is_open"] = has_room and hess > 0 and hess >= 2 * rules.penalty.min_child_weight


@inline
def _split_sums(nodes: Nodes, parent: int, left: int) -> None:
    """Give two children their sums, and their parent's bounds."""
    sums, bounds = nodes.sums, nodes.bounds
    above, one, two = unsigned(parent), unsigned(left), unsigned(left + 1)
    for output in range(sums.shape[1]):
        for lane in range(2):
            share = sums[one, output, lane] = nodes.left_sums[above, output, lane]
            sums[two, output, lane] = sums[above, output, lane] - share
            bounds[one, output, lane] = bounds[two, output, lane] = bounds[above, output, lane]


@inline
def add_children(
    nodes: Nodes, parent: int, left: int, leaves: int, limits: GrowthLimits, rules: SplitRules
) -> None:
    """Give a leaf two children. With this split, the tree has at least `leaves` leaves."""
    above = nodes.info[unsigned(parent)]
    above["left"] = left
    _split_sums(nodes, parent, left)
    for side in range(2):
        child = nodes.info[unsigned(left + side)]
        child["parent"], child["depth"] = parent, above["depth"] + 1
        child["path"] = 3 * above["path"] + side + 1
        _add_leaf(nodes, left + side, leaves, limits, rules)


@inline
def narrow_bounds(nodes: Nodes, left: int, rules: SplitRules) -> None:
    """Under a constraint, bound two new children so that their subtrees stay in its order."""
    constraint = rules.monotone[nodes.info[nodes.info[left]["parent"]]["feature"]]
    if not constraint:
        return
    lower, upper = (left, left + 1) if constraint > 0 else (left + 1, left)
    for output in range(count_outputs(rules)):
        one = real_sums(nodes.sums[left], output, rules)
        two = real_sums(nodes.sums[left + 1], output, rules)
        first, second, _ = child_weights(
            one, two, nodes.bounds[left], output, constraint, rules.penalty
        )
        nodes.bounds[lower, output, 1] = nodes.bounds[upper, output, 0] = 0.5 * (first + second)


@subroutine
def split_leaf(
    nodes: Nodes, parent: int, left: int, leaves: int, limits: GrowthLimits, rules: SplitRules
) -> None:
    add_children(nodes, parent, left, leaves, limits, rules)
    narrow_bounds(nodes, left, rules)


@inline
def is_worth_splitting(info: Any, limits: GrowthLimits) -> bool:
    """Whether a searched node's split gains enough. If not, its gain becomes 0."""
    if not (info["is_open"] and info["gain"] > 0 and info["gain"] >= limits.min_gain):
        info["gain"] = 0.0
    return bool(info["gain"] > 0)


@inline
def add_root(nodes: Nodes, sums: I64, limits: GrowthLimits, rules: SplitRules) -> None:
    for output in range(len(sums)):
        nodes.sums[0, output, 0], nodes.sums[0, output, 1] = sums[output, 0], sums[output, 1]
    root = nodes.info[0]
    root["parent"], root["depth"], root["path"] = NONE, 0, 0
    _add_leaf(nodes, 0, 1, limits, rules)


@inline
def place_in_level(path: int) -> int:
    """Where a node of this path would be in its level, if the tree were full."""
    place, weight = 0, 1
    while path:
        path, side = divmod(path - 1, 3)
        place, weight = place + side * weight, 2 * weight
    return place


def full_tree(depth: int) -> Nodes:
    """The nodes of a full tree, level by level. They have only their depths and paths."""
    nodes = empty_nodes(2 ** (depth + 1) - 1, 0, 0)
    paths: I64 = np.zeros(1, np.int64)
    for level in range(depth + 1):
        info = nodes.info[len(paths) - 1 : 2 * len(paths) - 1]
        info["depth"], info["path"] = level, paths
        paths = (3 * paths[:, None] + np.array([1, 2])).ravel()
    return nodes


@inline
def larger_child(nodes: Nodes, left: int) -> int:
    """The child whose histogram is best got by subtraction, going by its Hessians."""
    return left + int(nodes.sums[left + 1, 0, 1] > nodes.sums[left, 0, 1])


@inline
def clipped(value: float) -> float:
    """Clip a statistic to float32, so that it fits a model file."""
    return min(max(value, -FLOAT32_MAX), FLOAT32_MAX)
