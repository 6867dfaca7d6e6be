"""The search under `extra_trees` (Geurts, Ernst and Wehenkel, 2006): one random split a feature.

A draw follows from the tree's key, the node's path and the feature. Only the side that missing
values take is still chosen by gain.
"""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import I64
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.bin_sums import (
    add_bin,
    add_bins,
    clear,
    is_filled,
    is_rare,
    splits_by_set,
)
from hornbeam._engine.kernels.categorical_splits import improves, try_one_hot
from hornbeam._engine.kernels.category_order import sort_categories, sorted_category
from hornbeam._engine.kernels.numeric_splits import NodeStats, record_threshold
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.maths.random import random_bits, uniform
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline, subroutine


@inline
def _filled_range(node: NodeStats, start: int, stop: int) -> tuple[int, int]:
    while start < stop and not is_filled(node.histogram, start):
        start += 1
    while start < stop and not is_filled(node.histogram, stop - 1):
        stop -= 1
    return start, stop


@inline
def _try_threshold(
    feature: int, draw: float, node: NodeStats, rules: SplitRules, cuts: Cuts, parts: I64, best: Any
) -> None:
    """Try one threshold, drawn uniformly between the node's lowest bin and its highest."""
    start, constraint = cuts.starts[feature], signed(rules.monotone[feature])
    low, high = _filled_range(node, start, cuts.starts[feature + 1] - 1)
    cut = min(low + 1 + int(draw * (high - low - 1)), high)
    below, above, has_missing = parts[0], parts[1], False
    clear(below)
    clear(above)
    add_bins(below, node.histogram, low, cut)
    add_bins(above, node.histogram, cut, high)
    if cut < high and improves(below, node, constraint, rules, best):
        record_threshold(best, cuts, feature, cut - start - 1, False)
    for plane in range(len(below)):
        for lane in range(2):
            below[plane, lane] += above[plane, lane]
            has_missing |= below[plane, lane] != node.sums[plane, lane]
    if has_missing and cut < high and improves(above, node, -constraint, rules, best):
        record_threshold(best, cuts, feature, cut - start - 1, True)
    if has_missing and improves(
        below, node, -constraint, rules, best
    ):  # The missing against the rest.
        record_threshold(best, cuts, feature, -1, True)


@inline
def _draw_category(draw: float, node: NodeStats, start: int, bins: int) -> int:
    """Draw one of the categories that the node holds."""
    filled = 0
    for index in range(bins):
        filled += is_filled(node.histogram, start + index)
    ahead = int(draw * filled)
    for index in range(bins):
        ahead -= is_filled(node.histogram, start + index)
        if ahead < 0:
            return index
    return 0


@inline
def _reach(
    step: int, node: NodeStats, start: int, bins: int, rules: SplitRules, scratch: I64
) -> int:
    """How many categories a set could take from one end of their sorted order."""
    reach = 0
    while reach + 1 < min(bins, rules.max_cat_threshold):
        slot = start + sorted_category(scratch, bins, step * (reach + 1))
        if not is_filled(node.histogram, slot) or is_rare(node.histogram, slot, rules):
            break
        reach += 1
    return reach


@subroutine
def try_one_split(
    feature: int,
    node: NodeStats,
    rules: SplitRules,
    cuts: Cuts,
    scratch: I64,
    parts: I64,
    best: Any,
) -> None:
    draw = uniform(random_bits(np.uint64(rules.key), np.uint64(node.path)), feature)
    start, bins = cuts.starts[feature], cuts.starts[feature + 1] - 1 - cuts.starts[feature]
    if not splits_by_set(feature, cuts, rules):
        _try_threshold(feature, draw, node, rules, cuts, parts, best)
    elif bins >= rules.max_cat_to_onehot:
        sort_categories(node, start, start + bins, rules, scratch)
        for step in range(1, -2, -2):
            reach = _reach(step, node, start, bins, rules, scratch)
            size = min(1 + int(draw * reach), reach)
            clear(parts[0])
            for count in range(step, step * (size + 1), step):
                add_bin(parts[0], node.histogram, start + sorted_category(scratch, bins, count), 1)
            if size and improves(parts[0], node, 0, rules, best):
                best["feature"], best["last_left_bin"] = feature, step * size
                best["default_left"] = True
    elif bins:
        index = _draw_category(draw, node, start, bins)
        try_one_hot(feature, (index, index + 1), node, rules, cuts, parts, best)
