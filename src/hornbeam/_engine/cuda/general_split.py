"""The searches of `kernels/categorical_splits.py` and `kernels/extra_trees.py`, on a GPU.

They need scratch space, so a bounded number of blocks take the tasks of `split.py` in turn. Each
thread has a `part` there: the sums of its own candidate child, in every plane.
"""

from typing import Any, NamedTuple

from hornbeam._engine.arrays import I64
from hornbeam._engine.cuda.split import (
    Search,
    count_thresholds,
    is_open,
    locate,
    prepare,
    record_turn,
)
from hornbeam._engine.cuda.tree import GpuTree
from hornbeam._engine.cuda_runtime.collectives import (
    block_argmax,
    block_max,
    block_scan,
    block_sort,
    block_sum,
    broadcast,
)
from hornbeam._engine.cuda_runtime.grids import block_stride
from hornbeam._engine.cuda_runtime.intrinsics import (
    barrier,
    block_count,
    block_index,
    block_size,
    thread_index,
)
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.bin_sums import add_bin, clear, is_rare, splits_by_set
from hornbeam._engine.kernels.category_order import category_key
from hornbeam._engine.kernels.extra_trees import try_one_split
from hornbeam._engine.kernels.numeric_splits import NodeStats
from hornbeam._engine.kernels.split import node_stats
from hornbeam._engine.maths.gain import SplitRules, bounded_split_score, count_outputs
from hornbeam._engine.maths.ordering import entry_row, make_entry
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline


class Scratch(NamedTuple):
    lines: I64  # (blocks, lines, more than any feature's bins)
    parts: I64  # (blocks, threads, planes, 2)


class _BinOrder(NamedTuple):
    """The order in which a feature's bins join a child, one at each turn."""

    start: int  # The feature's first slot.
    first: int
    step: int
    is_sorted: bool  # Whether `first` and `step` go through `entries`, or through the bins.
    entries: I64


@inline
def _slot_at(order: _BinOrder, turn: int) -> int:
    index = order.first + order.step * turn
    return order.start + (entry_row(order.entries[unsigned(index)]) if order.is_sorted else index)


@inline
def _from_end(start: int, bins: int, is_high: bool, is_sorted: bool, entries: I64) -> _BinOrder:
    return _BinOrder(start, bins - 1 if is_high else 0, -1 if is_high else 1, is_sorted, entries)


@inline
def _sort_categories(node: NodeStats, start: int, rules: SplitRules, entries: I64) -> None:
    for index in block_stride(0, len(entries)):
        entries[unsigned(index)] = make_entry(category_key(node, start + index, rules), index)
    block_sort(entries)


@inline
def _sum_of(sums: I64, lane: int, order: _BinOrder, turns: int) -> int:
    """One plane's gradients or Hessians, over the bins of the first turns."""
    total = 0
    for turn in block_stride(0, turns):
        total += sums[unsigned(2 * _slot_at(order, turn) + lane)]
    return block_sum(total)


@inline
def _set_to_missing(part: I64, node: NodeStats, bins: _BinOrder, count: int) -> bool:
    """Set `part` to the sums of the rows that lack a feature, and return whether any do."""
    bits = 0
    for cell in range(part.size):
        plane, lane = unsigned(cell >> 1), cell & 1
        missing = node.sums[plane, lane] - _sum_of(node.histogram[plane], lane, bins, count)
        part[plane, lane], bits = missing, bits | missing
    return bits != 0


@inline
def _best_one_hot(
    start: int, bins: int, node: NodeStats, rules: SplitRules, part: I64
) -> tuple[float, int]:
    """Try each category alone at an even turn, and then with the missing values in `part`."""
    if thread_index() % 2 == 0:
        clear(part)
    best_gain, best_turn = 0.0, 0
    for turn in block_stride(0, 2 * bins):
        add_bin(part, node.histogram, start + turn // 2, 1)
        gain = bounded_split_score(part, node.sums, node.bounds, 0, rules) - node.score
        if gain > best_gain:
            best_gain, best_turn = gain, turn
        add_bin(part, node.histogram, start + turn // 2, -1)
    return block_argmax(best_gain, best_turn)


@inline
def _best_prefix(
    order: _BinOrder, turns: int, constraint: int, node: NodeStats, rules: SplitRules, part: I64
) -> tuple[float, int]:
    """The best gain of a child that grows by a bin at each turn, and the first turn to reach it."""
    best_gain, best_turn, first = 0.0, 0, 0
    while first < turns:
        turn, bits = first + thread_index(), 0
        slot = _slot_at(order, min(turn, turns - 1))
        for cell in range(part.size):
            plane, lane = unsigned(cell >> 1), cell & 1
            value = node.histogram[plane, unsigned(2 * slot + lane)] if turn < turns else 0
            before = 0
            if first:
                before = broadcast(part[plane, lane], thread_index() == block_size() - 1)
            part[plane, lane], bits = before + block_scan(value)[0], bits | value
        if bits:
            gain = bounded_split_score(part, node.sums, node.bounds, constraint, rules) - node.score
            if gain > best_gain:
                best_gain, best_turn = gain, turn
        first += block_size()
    return block_argmax(best_gain, best_turn)


@inline
def _count_sets(order: _BinOrder, node: NodeStats, rules: SplitRules) -> int:
    """How many sets start from one end of the sorted categories. None may hold a rare one."""
    sets = min(len(order.entries), rules.max_cat_threshold) - 1
    for turn in block_stride(0, sets):
        if is_rare(node.histogram, _slot_at(order, turn), rules):
            sets = min(sets, turn)
    return -block_max(-sets)


@inline
def _try_feature(
    feature: int, node: NodeStats, rules: SplitRules, cuts: Cuts, scratch: Scratch, best: Any
) -> None:
    start, bins = cuts.starts[feature], cuts.starts[feature + 1] - 1 - cuts.starts[feature]
    part, is_set = scratch.parts[block_index(), thread_index()], splits_by_set(feature, cuts, rules)
    entries, is_first_thread = scratch.lines[block_index(), 0, :bins], thread_index() == 0
    has_missing = _set_to_missing(part, node, _from_end(start, bins, False, False, entries), bins)
    if is_set and bins < rules.max_cat_to_onehot:
        gain, turn = _best_one_hot(start, bins, node, rules, part)
        if is_first_thread:
            best["gain"], best["feature"] = gain, feature
            best["last_left_bin"], best["default_left"] = turn // 2, turn % 2 == 0
        return
    if is_set:
        _sort_categories(node, start, rules, entries)
    for direction in range(2 if is_set or has_missing else 1):
        is_high = direction == 1
        order = _from_end(start, bins, is_high, is_set, entries)
        turns = count_thresholds(cuts, feature, is_high)
        if is_set:
            turns = _count_sets(order, node, rules)
        constraint = order.step * signed(rules.monotone[feature])
        gain, turn = _best_prefix(order, turns, constraint, node, rules, part)
        if is_first_thread and gain > best["gain"]:
            best["gain"] = gain
            if is_set:
                best["feature"], best["default_left"] = feature, True
                best["last_left_bin"] = order.step * (turn + 1)
            else:
                record_turn(best, cuts, feature, turn, is_high)


@gpu_kernel
def search_generally(tree: GpuTree, search: Search, rules: SplitRules, scratch: Scratch) -> None:
    """Search the categorical features, and all others too under bounds or for several outputs."""
    takes_all = rules.has_monotone or count_outputs(rules) > 1
    tasks = (tree.batch[1] - tree.batch[0]) * len(search.features)
    for task in range(block_index(), tasks, block_count()):
        place, column = locate(search, task)
        feature, best = signed(search.features[column]), search.candidates[place, column]
        is_own = takes_all or splits_by_set(feature, search.cuts, rules)
        if is_own and is_open(tree, place) and prepare(tree, search, place, feature, best):
            node = node_stats(tree.nodes, tree.batch[0] + place, rules, search.histograms)
            _try_feature(feature, node, rules, search.cuts, scratch, best)


@gpu_kernel
def search_at_random(tree: GpuTree, search: Search, rules: SplitRules, scratch: Scratch) -> None:
    """`extra_trees` tries one split for each feature, which is work for one thread."""
    lines, parts = scratch.lines[block_index()], scratch.parts[block_index()]
    tasks = (tree.batch[1] - tree.batch[0]) * len(search.features)
    for task in range(block_index(), tasks, block_count()):
        place, column = locate(search, task)
        feature, best = signed(search.features[column]), search.candidates[place, column]
        is_searched = is_open(tree, place) and prepare(tree, search, place, feature, best)
        if is_searched and thread_index() == 0:
            node = node_stats(tree.nodes, tree.batch[0] + place, rules, search.histograms)
            try_one_split(feature, node, rules, search.cuts, lines, parts, best)


@inline
def _bins_sent_right(
    split: Any, node: NodeStats, rules: SplitRules, cuts: Cuts, line: I64
) -> tuple[_BinOrder, int]:
    """The bins that a chosen split sends right, as the first turns of an order."""
    feature, found = signed(split["feature"]), signed(split["last_left_bin"])
    start, bins = cuts.starts[feature], cuts.starts[feature + 1] - 1 - cuts.starts[feature]
    entries = line[:bins]
    if not splits_by_set(feature, cuts, rules):
        return _from_end(start, bins, True, False, entries), bins - 1 - found
    if bins < rules.max_cat_to_onehot:
        return _BinOrder(start, found, 1, False, entries), 1
    _sort_categories(node, start, rules, entries)
    return _from_end(start, bins, found < 0, True, entries), abs(found)


@inline
def _complete_split(tree: GpuTree, node: int, search: Search, rules: SplitRules, line: I64) -> None:
    split, stats = tree.nodes.info[node], node_stats(tree.nodes, node, rules, search.histograms)
    right, count = _bins_sent_right(split, stats, rules, search.cuts, line)
    bins, left = len(right.entries), tree.nodes.left_sums[node]
    every_bin = _from_end(right.start, bins, False, False, right.entries)
    for cell in range(left.size):
        plane, lane = unsigned(cell >> 1), cell & 1
        whole = stats.sums[plane, lane]
        if not split["default_left"]:
            whole = _sum_of(stats.histogram[plane], lane, every_bin, bins)
        share = whole - _sum_of(stats.histogram[plane], lane, right, count)
        if thread_index() == 0:
            left[plane, lane] = share
    if not splits_by_set(split["feature"], search.cuts, rules):
        return
    bits = tree.nodes.right_bins[node]
    for index in block_stride(0, len(bits)):
        bits[unsigned(index)] = 0
    barrier()
    if thread_index() == 0:
        split["is_categorical"], split["threshold"] = True, 0.0
        for turn in range(count):
            index = _slot_at(right, turn) - right.start
            bits[unsigned(index >> 3)] |= 1 << (index & 7)
    barrier()


@gpu_kernel
def complete_splits(tree: GpuTree, search: Search, rules: SplitRules, scratch: Scratch) -> None:
    """Work out the categories that each chosen split sends right, and its left child's sums."""
    for node in range(tree.batch[0] + block_index(), tree.batch[1], block_count()):
        if tree.nodes.info[node]["gain"] > 0:
            _complete_split(tree, node, search, rules, scratch.lines[block_index(), 0])
