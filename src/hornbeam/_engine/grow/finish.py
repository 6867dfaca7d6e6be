"""From a grown tree to a model's tree."""

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I32, I64, U8, Array
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.kernels.bin_sums import has_bit
from hornbeam._engine.kernels.growth import clipped
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.gain import SplitRules, node_cover, node_score, node_weight
from hornbeam._engine.model.forest import LEAF, TREE_NODE, Tree
from hornbeam._engine.runtime.intrinsics import count_bits
from hornbeam._engine.runtime.jit import kernel


@kernel
def refit(first: int, count: int, nodes: Nodes, leaf_sums: I64, rules: SplitRules) -> None:
    """Replace the leaves' sums, and recompute every split's sums and gain from those."""
    sums, bounds, leaf = nodes.sums, nodes.bounds, (count + 1) // 2
    for node in range(count - 1, -1, -1):
        left = nodes.info[node]["left"]
        if left == NONE:
            leaf -= 1
            for output in range(sums.shape[1]):
                for lane in range(2):
                    sums[node, output, lane] = leaf_sums[leaf, output, lane]
            continue
        for output in range(sums.shape[1]):
            for lane in range(2):
                sums[node, output, lane] = sums[left, output, lane] + sums[left + 1, output, lane]
        gain = 0.0
        for each, sign in ((np.int64(left), 1.0), (left + 1, 1.0), (node, -1.0)):
            gain += sign * node_score(sums[each], bounds[each], rules)
        nodes.info[node]["gain"] = gain


@kernel
def leaf_values(
    first: int, count: int, nodes: Nodes, rules: SplitRules, eta: float, out: F32
) -> None:
    """Write what each leaf adds to its rows' margins, as (leaves, outputs)."""
    leaf = 0
    for node in range(count):
        if nodes.info[node]["left"] == NONE:
            for output in range(out.shape[1]):
                weight = node_weight(nodes.sums[node], nodes.bounds[node], output, rules)
                out[leaf, output] = clipped(eta * weight)
            leaf += 1


@kernel
def _export(
    nodes: Nodes, rules: SplitRules, eta: float, values: F32, out: Array
) -> tuple[int, float, int]:
    """Write the nodes in the model's format.

    Returns the depth, the largest leaf value, and the number of categories in all splits.
    """
    depth, largest, categories = 0, 0.0, 0
    for node in range(len(out)):
        grown, kept = nodes.info[node], out[node]
        depth, is_leaf = max(depth, grown["depth"]), grown["left"] == NONE
        for output in range(values.shape[1]):
            weight = node_weight(nodes.sums[node], nodes.bounds[node], output, rules)
            values[node, output] = clipped(eta * weight if is_leaf else weight)
            largest = max(largest, abs(eta * weight) if is_leaf else 0.0)
        kept["cover"] = clipped(node_cover(nodes.sums[node], rules))
        kept["weight"] = values[node, 0] if values.shape[1] == 1 else 0
        if is_leaf:
            kept["left"] = kept["right"] = LEAF
            kept["value"] = kept["weight"]
            continue
        kept["left"], kept["right"] = grown["left"], grown["left"] + 1
        kept["feature"], kept["default_left"] = grown["feature"], grown["default_left"]
        kept["value"], kept["gain"] = grown["threshold"], clipped(grown["gain"])
        if grown["is_categorical"]:
            kept["first_category"] = categories
            for bits in nodes.right_bins[node]:
                categories += count_bits(bits)
            kept["category_count"] = categories - kept["first_category"]
    return depth, largest, categories


@kernel
def _list_categories(right_bins: U8, cuts: Cuts, nodes: Array, out: I32) -> None:
    for node in range(len(nodes)):
        place, index = nodes[node]["first_category"], 0
        stop, edges = place + nodes[node]["category_count"], cuts.edges
        while place < stop:
            if right_bins[node, index >> 3]:
                out[place] = edges[cuts.starts[nodes[node]["feature"]] + index]
                place, index = place + has_bit(right_bins[node], index), index + 1
            else:
                index += 8


def finish(
    nodes: Nodes, count: int, rules: SplitRules, eta: float, output: int, cuts: Cuts | None = None
) -> Tree:
    """The model's tree. `cuts` is needed only for categorical splits."""
    out, values = np.zeros(count, TREE_NODE), np.empty((count, nodes.sums.shape[1]), np.float32)
    depth, largest, category_count = _export(nodes, rules, eta, values, out)
    if largest > FLOAT32_MAX:
        raise HornbeamError(
            "A leaf's value is too large for float32. Raise lambda or min_child_weight, set "
            "max_delta_step, or lower eta."
        )
    categories = np.empty(category_count, np.int32)
    if category_count:
        assert cuts is not None
        _list_categories(nodes.right_bins, cuts, out, categories)
    return Tree(out, depth, output, categories, values if values.shape[1] > 1 else None)
