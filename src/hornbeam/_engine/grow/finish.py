"""From a grown tree to a model's tree."""

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I32, Array
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.gain import SplitRules, node_cover, node_score, node_weight
from hornbeam._engine.model.forest import LEAF, TREE_NODE, Tree
from hornbeam._engine.runtime.jit import inline, kernel


@kernel
def refit(nodes: Nodes, count: int, rules: SplitRules) -> None:
    """Recompute every split's sums and gain from its leaves', which have been replaced."""
    sums, bounds = nodes.sums, nodes.bounds
    for node in range(count - 1, -1, -1):
        left = nodes.info[node]["left"]
        if left == NONE:
            continue
        for output in range(sums.shape[1]):
            for lane in range(2):
                sums[node, output, lane] = sums[left, output, lane] + sums[left + 1, output, lane]
        gain = 0.0
        for each, sign in ((np.int64(left), 1.0), (left + 1, 1.0), (node, -1.0)):
            gain += sign * node_score(sums[each], bounds[each], rules)
        nodes.info[node]["gain"] = gain


@inline
def _clipped(value: float) -> float:
    """Clip a statistic to float32. It must fit a model file, but plays no part in predictions."""
    return min(max(value, -FLOAT32_MAX), FLOAT32_MAX)


@kernel
def _export(
    nodes: Nodes, rules: SplitRules, eta: float, values: F32, out: Array
) -> tuple[int, float]:
    """Write the nodes in the model's format, and return the depth and the largest leaf value."""
    depth, largest = 0, 0.0
    for node in range(len(out)):
        grown, kept = nodes.info[node], out[node]
        depth, is_leaf = max(depth, grown["depth"]), grown["left"] == NONE
        for output in range(values.shape[1]):
            weight = node_weight(nodes.sums[node], nodes.bounds[node], output, rules)
            values[node, output] = _clipped(eta * weight if is_leaf else weight)
            largest = max(largest, abs(eta * weight) if is_leaf else 0.0)
        kept["cover"] = _clipped(node_cover(nodes.sums[node], rules))
        kept["weight"] = values[node, 0] if values.shape[1] == 1 else 0
        if is_leaf:
            kept["left"] = kept["right"] = LEAF
            kept["value"] = kept["weight"]
        else:
            kept["left"], kept["right"] = grown["left"], grown["left"] + 1
            kept["feature"], kept["default_left"] = grown["feature"], grown["default_left"]
            kept["value"], kept["gain"] = grown["threshold"], _clipped(grown["gain"])
    return depth, largest


def _list_categories(nodes: Nodes, cuts: Cuts, out: Array) -> I32:
    holders = np.flatnonzero(nodes.info["is_categorical"][: len(out)] & (out["left"] != LEAF))
    places, bins = np.nonzero(np.unpackbits(nodes.right_bins[holders], axis=1, bitorder="little"))
    counts = out["category_count"][holders] = np.bincount(places, minlength=len(holders))
    out["first_category"][holders] = np.cumsum(counts) - counts
    return np.asarray(cuts.edges[cuts.starts[out["feature"][holders[places]]] + bins], np.int32)


def finish(
    nodes: Nodes, count: int, rules: SplitRules, eta: float, output: int, cuts: Cuts | None = None
) -> tuple[Tree, F32]:
    """The model's tree, and what each leaf adds to its rows' margins, as (nodes, outputs)."""
    out, values = np.zeros(count, TREE_NODE), np.empty((count, nodes.sums.shape[1]), np.float32)
    depth, largest = _export(nodes, rules, eta, values, out)
    if largest > FLOAT32_MAX:
        raise HornbeamError(
            "A leaf's value is too large for float32. Raise lambda or min_child_weight, set "
            "max_delta_step, or lower eta."
        )
    tree = Tree(out, depth, output, vectors=values if values.shape[1] > 1 else None)
    if cuts is not None and nodes.right_bins.size:
        tree = tree._replace(categories=_list_categories(nodes, cuts, out))
    return tree, values
