"""From a grown tree to a model's tree."""

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I32, I64, Array
from hornbeam._engine.data.nodes import NONE, Nodes
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.gain import Rules, leaf_score, leaf_weight
from hornbeam._engine.model.forest import LEAF, TREE_NODE, Tree
from hornbeam._engine.runtime.jit import inline, kernel


@kernel
def refit(info: Array, sums: I64, rules: Rules) -> None:
    """Recompute every split's sums and gain from its leaves', which have been replaced."""
    for node in range(len(info) - 1, -1, -1):
        left = info[node]["left"]
        if left == NONE:
            continue
        own, one, two = sums[node, 0], sums[left, 0], sums[left + 1, 0]
        own[0], own[1] = one[0] + two[0], one[1] + two[1]
        score = leaf_score(one[0], one[1], rules) + leaf_score(two[0], two[1], rules)
        info[node]["gain"] = score - leaf_score(own[0], own[1], rules)


@inline
def _clipped(value: float) -> float:
    """For statistics, which must fit a model file but play no part in predictions."""
    return min(max(value, -FLOAT32_MAX), FLOAT32_MAX)


@kernel
def _export(
    info: Array, sums: I64, rules: Rules, eta: float, numbers: I32, values: F32, out: Array
) -> tuple[int, int, float]:
    """Returns the node count, the depth and the largest leaf. Pruned nodes are left out."""
    count, depth, largest = 0, 0, 0.0
    for node in range(len(info)):
        grown = info[node]
        parent = grown["parent"]
        if node and (numbers[parent] == NONE or info[parent]["left"] == NONE):
            numbers[node], values[node] = NONE, values[parent]
            continue
        numbers[node], kept = count, out[count]
        count, depth = count + 1, max(depth, grown["depth"])
        if node:
            above = out[numbers[parent]]
            if node == info[parent]["left"]:
                above["left"], above["right"] = numbers[node], numbers[node] + 1
        weight = leaf_weight(sums[node, 0, 0], sums[node, 0, 1], rules)
        values[node] = eta * weight
        kept["cover"] = _clipped(sums[node, 0, 1] * rules.hess_unit)
        if grown["left"] == NONE:
            kept["left"] = kept["right"] = LEAF
            kept["value"] = kept["weight"] = values[node]
            largest = max(largest, abs(values[node]))
        else:
            kept["feature"], kept["default_left"] = grown["feature"], grown["default_left"]
            kept["value"], kept["weight"] = grown["threshold"], _clipped(weight)
            kept["gain"] = _clipped(grown["gain"])
    return count, depth, largest


def finish(nodes: Nodes, count: int, rules: Rules, eta: float, output: int) -> tuple[Tree, F32]:
    """The tree, and for each grown leaf what it adds to the margins of its rows."""
    numbers, values = np.empty(count, np.int32), np.empty(count, np.float32)
    out = np.zeros(count, TREE_NODE)
    kept, depth, largest = _export(nodes.info[:count], nodes.sums, rules, eta, numbers, values, out)
    if largest > FLOAT32_MAX:
        raise HornbeamError(
            "A leaf's value is too large for float32. Raise lambda or min_child_weight, set "
            "max_delta_step, or lower eta."
        )
    return Tree(out if kept == count else out[:kept].copy(), depth, output), values
