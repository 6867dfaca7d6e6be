"""Sorting a categorical feature's bins by weight, as far as a set of categories can reach.

It runs for every such feature in every node, on tens or hundreds of entries. So it ranks them by
counting, which vectorises and has no branch to mispredict.
"""

from hornbeam._engine.arrays import I64
from hornbeam._engine.kernels.bin_sums import is_rare
from hornbeam._engine.kernels.numeric_splits import NodeStats
from hornbeam._engine.kernels.sorting import sort_entries
from hornbeam._engine.maths.gain import SplitRules, count_outputs, leaf_weight, real_sums
from hornbeam._engine.maths.ordering import entry_row, make_entry
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import inline, subroutine

_MAX_RANKED = 128  # With more entries, a radix sort is quicker than comparing every pair.
_LANES = 8
_AFTER_ALL = 2**63 - 1


@inline
def category_key(node: NodeStats, slot: int, rules: SplitRules) -> float:
    """A category's leaf weight, or with several outputs, those times the node's.

    Under `cat_smooth` it is the weight's distance from the node's, shrunk.
    """
    key, outputs = 0.0, count_outputs(rules)
    if is_rare(node.histogram, slot, rules):
        return key
    for output in range(outputs):
        grad = node.histogram[output, 2 * slot] * rules.units[output, 0]
        hess = node.histogram[output, 2 * slot + 1] * rules.units[output, 1]
        node_grad, node_hess = real_sums(node.sums, output, rules)
        if rules.cat_smooth and node_hess > 0:
            grad, hess = grad - hess * node_grad / node_hess, hess + rules.cat_smooth
        weight = leaf_weight(grad, hess, rules.penalty)
        if outputs > 1:
            weight *= leaf_weight(node_grad, node_hess, rules.penalty)
        key += weight
    return key


@inline
def _make_entries(node: NodeStats, start: int, rules: SplitRules, out: I64) -> None:
    if count_outputs(rules) > 1 or rules.cat_smooth:
        for index in range(len(out)):
            out[index] = make_entry(category_key(node, start + index, rules), index)
        return
    sums, grad_unit, hess_unit = (
        node.histogram[0, 2 * start :],
        rules.units[0, 0],
        rules.units[0, 1],
    )
    for index in range(len(out)):  # The same, in a form that vectorises.
        grad, hess = sums[unsigned(2 * index)], sums[unsigned(2 * index + 1)]
        weight = leaf_weight(grad * grad_unit, hess * hess_unit, rules.penalty)
        out[index] = make_entry(weight, index)


@subroutine
def _rank(entries: I64, count: int, out: I64) -> None:
    """Write the first `count` entries, which all differ, to `out` in order. It pads `entries`."""
    for place in range(count, count + _LANES):
        entries[unsigned(place)] = _AFTER_ALL
    for first in range(0, count, 4):
        own = entries[first:]
        one, two, three, four = own[0], own[1], own[2], own[3]
        below_one = below_two = below_three = below_four = 0
        for index in range((count + _LANES - 1) & -_LANES):
            other = entries[unsigned(index)]
            below_one, below_two = below_one + (other < one), below_two + (other < two)
            below_three, below_four = below_three + (other < three), below_four + (other < four)
        out[unsigned(below_one)], out[unsigned(below_two)] = one, two
        out[unsigned(below_three)], out[unsigned(below_four)] = three, four


@inline
def _keep_ends(entries: I64, reach: int, scratch: I64) -> int:
    """Move to the front some entries that include the least and the greatest `reach`; count them.

    Of `2 * reach` interleaved groups, half have their least entry at or below the median of those.
    """
    groups = 2 * reach
    least, greatest, ranked = scratch[1], scratch[2], scratch[3]
    for group in range(groups):
        least[group] = greatest[group] = entries[group]
    for first in range(groups, len(entries), groups):
        row = entries[first : first + groups]
        for group in range(len(row)):
            least[group] = min(least[group], row[group])
            greatest[group] = max(greatest[group], row[group])
    _rank(least, groups, ranked)
    low = ranked[reach - 1]
    _rank(greatest, groups, ranked)
    high, count = ranked[reach], 0
    for index in range(len(entries)):
        entry = entries[unsigned(count)] = entries[index]
        count += (entry <= low) | (entry >= high)
    return count


@inline
def _sort_by_sign(count: int, scratch: I64) -> None:
    """Sort the first entries. Those of weight 0, as empty bins are, come in order already."""
    entries, negative, zero, positive = scratch[0], scratch[1], scratch[2], scratch[3]
    negatives = zeros = positives = 0
    for index in range(count):
        entry = entries[index]
        negative[unsigned(negatives)] = zero[unsigned(zeros)] = entry
        positive[unsigned(positives)], key = entry, entry >> 32
        negatives, zeros, positives = (
            negatives + (key < 0),
            zeros + (key == 0),
            positives + (key > 0),
        )
    if max(negatives, positives) > _MAX_RANKED:
        sort_entries(entries[:count], scratch[1], scratch[2])
        return
    _rank(negative, negatives, entries)
    for index in range(zeros):
        entries[unsigned(negatives + index)] = zero[index]
    _rank(positive, positives, entries[negatives + zeros :])


@subroutine
def sort_categories(
    node: NodeStats, start: int, stop: int, rules: SplitRules, scratch: I64
) -> None:
    """Sort a feature's bins by weight. Of many, only the two ends that a set can reach."""
    entries, reach = scratch[0, : stop - start], rules.max_cat_threshold
    _make_entries(node, start, rules, entries)
    count = len(entries)
    if 2 * reach <= _MAX_RANKED and count > 4 * reach:
        count = _keep_ends(entries, reach, scratch)
    _sort_by_sign(count, scratch)
    for place in range(1, reach + 1 if count < len(entries) else 0):
        entries[len(entries) - place] = entries[count - place]


@inline
def sorted_category(scratch: I64, bins: int, count: int) -> int:
    """The bin that joins the part as it reaches `count` bins."""
    return entry_row(scratch[0, count - 1 if count > 0 else bins + count])
