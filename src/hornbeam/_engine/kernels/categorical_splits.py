"""The general split search: for categories, for several outputs, and under monotone constraints.

It grows one child bin by bin, and scores that part against the rest. A categorical split sends the
part right: one category, or the first few from either end when they are sorted by weight (Fisher,
1958). Until `complete_split`, its `last_left_bin` is that one category or the count of those few,
negative from the high end.
"""

from typing import Any

from hornbeam._engine.arrays import FLOAT32_MAX, I64, U8
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.bin_sums import add_bin, add_bins, clear, is_rare, splits_by_set
from hornbeam._engine.kernels.category_order import sort_categories, sorted_category
from hornbeam._engine.kernels.numeric_splits import NodeStats, record_threshold, score_all
from hornbeam._engine.maths.gain import SplitRules, bounded_split_score, count_outputs
from hornbeam._engine.runtime.intrinsics import float64_from_bits, signed, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine

_ROUNDING = 1 + 1e-9  # Two formulas for one score differ by far less.


@subroutine
def _set_to_missing(part: I64, node: NodeStats, start: int, stop: int) -> bool:
    """Set `part` to the sums of the rows that lack a feature, and return whether any do."""
    clear(part)
    add_bins(part, node.histogram, start, stop)
    bits = 0
    for output in range(len(part)):
        for lane in range(2):
            part[output, lane] = node.sums[output, lane] - part[output, lane]
        bits |= part[output, 0] | part[output, 1]
    return bits != 0


@subroutine
def improves(part: I64, node: NodeStats, constraint: int, rules: SplitRules, best: Any) -> bool:
    """Whether splitting off `part` beats the best gain. If so, that becomes its gain."""
    gain = bounded_split_score(part, node.sums, node.bounds, constraint, rules) - node.score
    if gain > best["gain"]:
        best["gain"] = gain
        return True
    return False


@subroutine
def try_bounded_thresholds(
    feature: int, node: NodeStats, rules: SplitRules, cuts: Cuts, parts: I64, best: Any
) -> None:
    """Try the thresholds of `numeric_splits.try_thresholds`, in its order, under any rules."""
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    part, constraint = parts[0], signed(rules.monotone[feature])
    has_missing = _set_to_missing(part, node, start, stop)
    clear(part)
    for slot in range(start, stop - (cuts.edges[stop] > FLOAT32_MAX)):
        if add_bin(part, node.histogram, slot, 1) and improves(part, node, constraint, rules, best):
            record_threshold(best, cuts, feature, slot - start, False)
    if not has_missing:
        return
    clear(part)
    mirrored = -constraint  # The part is now the right child.
    for slot in range(stop - 1, start - 1, -1):
        if add_bin(part, node.histogram, slot, 1) and improves(part, node, mirrored, rules, best):
            record_threshold(best, cuts, feature, slot - start - 1, True)


@inline
def try_one_hot(
    feature: int,
    among: tuple[int, int],
    node: NodeStats,
    rules: SplitRules,
    cuts: Cuts,
    parts: I64,
    best: Any,
) -> None:
    """Try each category in a range against the rest: alone, then with the missing values."""
    start = cuts.starts[feature]
    clear(parts[0])
    _set_to_missing(parts[1], node, start, cuts.starts[feature + 1] - 1)
    for turn in range(2 * among[0], 2 * among[1]):
        index, part = turn // 2, parts[turn % 2]
        add_bin(part, node.histogram, start + index, 1)
        if improves(part, node, 0, rules, best):
            best["feature"], best["last_left_bin"] = feature, index
            best["default_left"] = turn % 2 == 0
        add_bin(part, node.histogram, start + index, -1)


@inline
def _score_sets(
    start: int, bins: int, step: int, node: NodeStats, rules: SplitRules, scratch: I64
) -> float:
    """Put in `scratch[3]` the score of each set from one end, and return the highest.

    These are for the first output, without bounds on its weights, which can only lower a score.
    """
    sums, grads, hessians = node.histogram[0, 2 * start :], scratch[1], scratch[2]
    sets, grad, hess = max(0, min(bins, rules.max_cat_threshold) - 1), 0, 0
    for index in range(sets):
        own = sorted_category(scratch, bins, step * (index + 1))
        grad, hess = grad + sums[unsigned(2 * own)], hess + sums[unsigned(2 * own + 1)]
        grads[index], hessians[index] = grad, hess
    return score_all(grads[:sets], hessians, (0, 0), node.sums, rules, scratch[3])


@subroutine
def try_categories(
    feature: int,
    node: NodeStats,
    rules: SplitRules,
    cuts: Cuts,
    scratch: I64,
    parts: I64,
    best: Any,
) -> None:
    """Try a categorical feature's splits: one-hot if it has few categories, else sorted sets."""
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    bins = stop - start
    if bins < rules.max_cat_to_onehot:
        try_one_hot(feature, (0, bins), node, rules, cuts, parts, best)
        return
    sort_categories(node, start, stop, rules, scratch)
    part, is_scored = parts[0], count_outputs(rules) == 1
    is_unbounded = not (rules.has_monotone or rules.cat_smooth or rules.min_samples_leaf > 1)
    for step in range(1, -2, -2):
        highest = _score_sets(start, bins, step, node, rules, scratch) if is_scored else 0.0
        if is_scored and not highest * _ROUNDING - node.score > best["gain"]:
            continue
        clear(part)
        for count in range(step, step * min(bins, rules.max_cat_threshold), step):
            slot = start + sorted_category(scratch, bins, count)
            if is_rare(node.histogram, slot, rules):
                break
            is_filled = add_bin(part, node.histogram, slot, 1)
            if is_scored:
                score = float64_from_bits(scratch[3, unsigned(step * count - 1)]) * _ROUNDING
                if not score - node.score > best["gain"] or (is_unbounded and score < highest):
                    continue
            if is_filled and improves(part, node, 0, rules, best):
                best["feature"], best["last_left_bin"], best["default_left"] = feature, count, True


@subroutine
def complete_split(
    split: Any,
    node: NodeStats,
    rules: SplitRules,
    cuts: Cuts,
    scratch: I64,
    right_bins: U8,
    left: I64,
) -> None:
    """Work out the categories that a chosen split sends right, and the sums that it sends left."""
    start, stop = cuts.starts[split["feature"]], cuts.starts[split["feature"] + 1] - 1
    found, bins = signed(split["last_left_bin"]), stop - start
    split["is_categorical"] = splits_by_set(split["feature"], cuts, rules)
    _set_to_missing(left, node, start, stop)
    if not split["default_left"]:
        clear(left)
    add_bins(left, node.histogram, start, stop if split["is_categorical"] else start + found + 1)
    if not split["is_categorical"]:
        return
    split["threshold"] = 0.0
    for index in range(len(right_bins)):
        right_bins[index] = 0
    is_one_hot = bins < rules.max_cat_to_onehot
    if not is_one_hot:
        sort_categories(node, start, stop, rules, scratch)
    for count in range(1, 2 if is_one_hot else abs(found) + 1):
        signed_count = count if found > 0 else -count
        index = found if is_one_hot else sorted_category(scratch, bins, signed_count)
        right_bins[index >> 3] |= 1 << (index & 7)
        add_bin(left, node.histogram, start + index, -1)
