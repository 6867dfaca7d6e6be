"""The split search on a GPU: a block for each node and feature, and a thread for each threshold.

A prefix sum gives each thread its child's sums, which are integers and so are the CPU's. Of equal
splits the block keeps the one that a CPU's scan would meet first. This file has the search of
`kernels/numeric_splits.py`, and `general_split.py` has the others.
"""

from typing import Any, NamedTuple

from hornbeam._engine.arrays import FLOAT32_MAX, I64, U32, Array, Mask
from hornbeam._engine.cuda.tree import GpuTree, run_of, set_run
from hornbeam._engine.cuda_runtime.collectives import block_argmax, block_scan
from hornbeam._engine.cuda_runtime.grids import block_stride
from hornbeam._engine.cuda_runtime.intrinsics import barrier, block_index, block_size, thread_index
from hornbeam._engine.cuda_runtime.ptx import gpu_kernel
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.bin_sums import splits_by_set
from hornbeam._engine.kernels.growth import place_in_level
from hornbeam._engine.kernels.numeric_splits import NodeStats, record_threshold
from hornbeam._engine.kernels.split import keep_best_candidate, node_stats
from hornbeam._engine.maths.gain import Penalty, SplitRules, split_score
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline


class Search(NamedTuple):
    """What a batch's search reads, and the best split of each of its nodes and features."""

    cuts: Cuts
    histograms: I64
    features: U32
    allowed: Mask  # A row of features for each node, or one row for all.
    is_for_full_level: bool  # Whether those nodes are a full tree's, or the batch's.
    candidates: Array  # (nodes in a batch, features)


@inline
def locate(search: Search, task: int) -> tuple[int, int]:
    """A task's places in the batch and among the tree's features."""
    place = signed(unsigned(task) // unsigned(len(search.features)))
    return place, task - place * len(search.features)


@inline
def is_open(tree: GpuTree, place: int) -> bool:
    node = tree.batch[0] + place
    return bool(node < tree.batch[1] and tree.nodes.info[unsigned(node)]["is_open"])


@inline
def prepare(tree: GpuTree, search: Search, place: int, feature: int, best: Any) -> bool:
    """Subtract a feature's bins if they were not built, and say whether the node may use it."""
    node, starts = tree.batch[0] + place, search.cuts.starts[unsigned(feature) :]
    info = tree.nodes.info[unsigned(node)]
    if thread_index() == 0:
        best["gain"] = 0.0
    if not info["from_rows"]:
        sibling = tree.nodes.info[unsigned(node + 1 if node % 2 else node - 1)]
        whole = search.histograms[unsigned(info["histogram"])]
        part = search.histograms[unsigned(sibling["histogram"])]
        for plane in range(len(whole)):
            for index in block_stride(2 * starts[0], 2 * starts[1] - 2):
                whole[plane, unsigned(index)] -= part[plane, unsigned(index)]
    barrier()
    row = place_in_level(info["path"]) if search.is_for_full_level else place
    return bool(search.allowed[unsigned(min(row, len(search.allowed) - 1)), unsigned(feature)])


@inline
def count_thresholds(cuts: Cuts, feature: int, default_left: bool) -> int:
    """One for each bin, unless missing values go right and no float32 lies past the last bin."""
    start, stop = cuts.starts[unsigned(feature)], cuts.starts[unsigned(feature + 1)] - 1
    return int(stop - start - (not default_left and cuts.edges[unsigned(stop)] > FLOAT32_MAX))


@inline
def _score(grad: int, hess: int, has_limits: bool, node: NodeStats, rules: SplitRules) -> float:
    lambda_, alpha, max_delta_step, min_child_weight = rules.penalty
    penalty = Penalty(lambda_, alpha, max_delta_step if has_limits else 0.0, min_child_weight)
    grad_unit, hess_unit = rules.units[0, 0], rules.units[0, 1]
    other = (node.sums[0, 0] - grad) * grad_unit, (node.sums[0, 1] - hess) * hess_unit
    return split_score(grad * grad_unit, hess * hess_unit, other[0], other[1], penalty)


@inline
def record_turn(best: Any, cuts: Cuts, feature: int, turn: int, default_left: bool) -> None:
    """Record the threshold that a scan meets at this turn."""
    bins = cuts.starts[unsigned(feature + 1)] - 1 - cuts.starts[unsigned(feature)]
    record_threshold(best, cuts, feature, bins - turn - 2 if default_left else turn, default_left)


@inline
def _scan_thresholds(
    feature: int,
    default_left: bool,
    has_limits: bool,
    node: NodeStats,
    rules: SplitRules,
    cuts: Cuts,
    best: Any,
) -> bool:
    """Grow the child that gets no missing values, bin by bin from its own end.

    It updates `best`, and returns whether any of the node's values are missing.
    """
    start, stop = cuts.starts[unsigned(feature)], cuts.starts[unsigned(feature + 1)] - 1
    bins, is_counted = stop - start, has_limits and rules.min_samples_leaf > 1
    least, best_score, turn = rules.min_samples_leaf, 0.0, thread_index()
    rest_grad, rest_hess = node.sums[0, 0], node.sums[0, 1]  # Without the bins scanned so far.
    rest_rows = node.sums[1, 1] if is_counted else 0
    while turn - thread_index() < bins:
        grad = hess = rows = 0
        if turn < bins:
            cell = 2 * (stop - 1 - turn if default_left else start + turn)
            grad, hess = node.histogram[0, unsigned(cell)], node.histogram[0, unsigned(cell + 1)]
            rows = node.histogram[1, unsigned(cell + 1)] if is_counted else 0
        is_filled = grad | hess | rows != 0
        is_allowed = is_filled and turn < count_thresholds(cuts, feature, default_left)
        if is_counted:
            rows, total = block_scan(rows)
            is_allowed &= least <= rest_rows - rows <= node.sums[1, 1] - least
            rest_rows -= total
        grad, total = block_scan(grad)
        grad, rest_grad = rest_grad - grad, rest_grad - total
        hess, total = block_scan(hess)
        hess, rest_hess = rest_hess - hess, rest_hess - total
        if not default_left:
            grad, hess = node.sums[0, 0] - grad, node.sums[0, 1] - hess
        own_score = _score(grad, hess, has_limits, node, rules) if is_allowed else 0.0
        score, winner = block_argmax(own_score, thread_index())
        if score > best_score and winner == thread_index():
            gain = score - node.score
            # Two scores may round to one gain. The higher wins within a scan, but not across two.
            is_same_scan = best["gain"] > 0 and best["default_left"] == default_left
            if gain > best["gain"] or is_same_scan:
                best["gain"], best["left_grad"], best["left_hess"] = gain, grad, hess
                record_turn(best, cuts, feature, turn, default_left)
        best_score, turn = max(best_score, score), turn + block_size()
    return bool(rest_grad | rest_hess | rest_rows)


@inline
def _search_feature(tree: GpuTree, search: Search, rules: SplitRules, has_limits: bool) -> None:
    """`has_limits` is a constant, so that without it the code for those limits is left out."""
    place, column = locate(search, block_index())
    feature, cuts = signed(search.features[unsigned(column)]), search.cuts
    if not is_open(tree, place) or splits_by_set(feature, cuts, rules):
        return
    best = search.candidates[unsigned(place), unsigned(column)]
    if not prepare(tree, search, place, feature, best):
        return
    node = node_stats(tree.nodes, tree.batch[0] + place, rules, search.histograms)
    for direction in range(2):
        if not _scan_thresholds(feature, direction == 1, has_limits, node, rules, cuts, best):
            break


@gpu_kernel
def search_thresholds(tree: GpuTree, search: Search, rules: SplitRules) -> None:
    """Search the numeric features, for one output without bounds. Each task has its own block."""
    _search_feature(tree, search, rules, False)


@gpu_kernel
def search_limited_thresholds(tree: GpuTree, search: Search, rules: SplitRules) -> None:
    """The same under `max_delta_step` or `min_samples_leaf`, which take more registers."""
    _search_feature(tree, search, rules, True)


@gpu_kernel
def keep_best(tree: GpuTree, search: Search, rules: SplitRules) -> None:
    """Give each node, with a block of its own, its best candidate and its row of `runs`."""
    place = block_index()
    if not is_open(tree, place):
        return
    candidates, gain, best = search.candidates[place], 0.0, 0
    for column in block_stride(0, len(search.features)):
        if candidates[unsigned(column)]["gain"] > gain:
            gain, best = candidates[unsigned(column)]["gain"], column
    _, best = block_argmax(gain, best)
    if thread_index() == 0:
        node = tree.batch[0] + place
        keep_best_candidate(tree.nodes, node, candidates[best : best + 1], rules)
        start, stop = run_of(tree, node)
        set_run(tree.runs[node + 1], start, stop)
