"""Refitting a tree's statistics and leaves to new gradients, with its splits kept."""

import numpy as np

from hornbeam._engine.arrays import I32, Tensor, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.grow.precision import wide_precision
from hornbeam._engine.maths.gain import Penalty, leaf_score, leaf_weight
from hornbeam._engine.model.forest import LEAF, Tree, by_depth


def refresh(
    device: Device, tree: Tree, leaves: I32, gradients: Tensor, penalty: Penalty, eta: float | None
) -> Tree:
    """Refit a tree, given each row's leaf. Without `eta`, the leaves keep their values."""
    nodes, (scales,) = tree.nodes.copy(), wide_precision(device, gradients).wide
    sums = device.sums_by_group(as_ndarray(gradients)[0], scales, leaves, len(nodes))
    left, right, is_leaf = nodes["left"], nodes["right"], nodes["left"] == LEAF
    for level in map(np.array, reversed(by_depth(nodes))):
        splits = level[~is_leaf[level]]
        sums[splits] = sums[left[splits]] + sums[right[splits]]
    pairs = (sums / scales).tolist()
    weights = np.array([leaf_weight(grad, hess, penalty) for grad, hess in pairs])
    scores = np.array([leaf_score(grad, hess, penalty) for grad, hess in pairs])
    nodes["weight"], nodes["cover"] = weights, sums[:, 1] / scales[1]
    nodes["gain"] = np.where(is_leaf, 0, scores[left] + scores[right] - scores)
    if eta is not None:
        nodes["value"][is_leaf] = eta * weights[is_leaf]
    return tree._replace(nodes=nodes)
