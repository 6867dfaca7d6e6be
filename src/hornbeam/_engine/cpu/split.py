"""Finding each node's best split from its histogram. Ties go to the lowest feature."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array, Mask
from hornbeam._engine.cpu import categorical_splits, extra_trees, min_samples_leaf
from hornbeam._engine.cpu.columns import SORT_COUNTERS
from hornbeam._engine.cpu.numeric_splits import CANDIDATE, Searched, try_thresholds
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.data.nodes import Nodes
from hornbeam._engine.maths.gain import NOISE, Rules, count_outputs, node_score
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import case, generic, inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size, span

_SLOTS_PER_TASK = 2048
_SUBTRACTED_SLOTS = (
    256  # At a time: many features' if they are narrow, yet few enough to stay near.
)


class Search(NamedTuple):
    """What a search needs besides the sums."""

    cuts: Cuts
    scratch: I64  # (workers, 4, more than any feature's bins)
    parts: I64  # (workers, 8, planes, 2): two for each, and room not to share a cache line.
    candidates: Array  # (nodes in a batch, tiles of features)


class GeneralSearch(Search):
    """One that may need `subsets`, which is compiled for no other."""


class LimitedSearch(GeneralSearch):
    """One that needs `counted` or `drawn`, which are compiled for no other."""


def kind_for(cuts: Cuts, rules: Rules) -> type[Search]:
    if rules.extra_trees or rules.min_samples_leaf > 1:
        return LimitedSearch
    is_general = count_outputs(rules) > 1 or rules.has_trends or cuts.categorical.any()
    return GeneralSearch if is_general else Search


def scratch_shape(cuts: Cuts) -> tuple[int, int]:
    """For one worker."""
    return 4, max(SORT_COUNTERS, int(np.diff(cuts.starts).max())) + 16


def make_search(pool: ThreadPool, cuts: Cuts, rules: Rules, planes: int, most_nodes: int) -> Search:
    width, slots, workers = len(cuts.starts) - 1, int(cuts.starts[-1]), size(pool)
    tiles = max(1, min(width, planes * slots // _SLOTS_PER_TASK, 4 * workers))
    return kind_for(cuts, rules)(
        cuts,
        np.empty((workers, *scratch_shape(cuts)), np.int64),
        np.empty((workers, 8, planes, 2), np.int64),
        np.empty((most_nodes, tiles), CANDIDATE),
    )


@generic
def try_feature(
    search: Search, worker: int, feature: int, node: Searched, rules: Rules, best: Any
) -> None:
    raise NotImplementedError


@case(try_feature, Search)
def _try_plain(
    search: Search, worker: int, feature: int, node: Searched, rules: Rules, best: Any
) -> None:
    try_thresholds(feature, node, rules, search.cuts, search.scratch[worker], best)


@case(try_feature, GeneralSearch)
def _try_any(
    search: Search, worker: int, feature: int, node: Searched, rules: Rules, best: Any
) -> None:
    cuts, scratch, parts = search.cuts, search.scratch[worker], search.parts[worker]
    if cuts.categorical[feature]:
        categorical_splits.try_categories(feature, node, rules, cuts, scratch, parts, best)
    elif rules.has_trends or len(node.sums) > 1:
        categorical_splits.try_bounded_thresholds(feature, node, rules, cuts, parts, best)
    else:
        try_thresholds(feature, node, rules, cuts, scratch, best)


@case(try_feature, LimitedSearch)
def _try_limited(
    search: Search, worker: int, feature: int, node: Searched, rules: Rules, best: Any
) -> None:
    cuts, scratch, parts = search.cuts, search.scratch[worker], search.parts[worker]
    if rules.extra_trees:
        extra_trees.try_one_split(feature, node, rules, cuts, scratch, parts, best)
    elif cuts.categorical[feature]:
        categorical_splits.try_categories(feature, node, rules, cuts, scratch, parts, best)
    elif rules.has_trends or count_outputs(rules) > 1:
        categorical_splits.try_bounded_thresholds(feature, node, rules, cuts, parts, best)
    else:
        min_samples_leaf.try_thresholds(feature, node, rules, cuts, scratch, best)


@inline
def _subtract(histograms: I64, larger: int, smaller: int, start: int, stop: int) -> None:
    for output in range(histograms.shape[1]):
        whole = histograms[larger, output, 2 * start : 2 * stop]
        part = histograms[smaller, output, 2 * start : 2 * stop]
        for index in range(len(whole)):
            whole[index] -= part[index]


@inline
def searched_node(nodes: Nodes, node: int, rules: Rules, histograms: I64) -> Searched:
    info, sums, bounds = nodes.info[node], nodes.sums[node], nodes.bounds[node]
    score = node_score(sums, bounds, rules)
    return Searched(histograms[info["histogram"]], sums, bounds, score, info["path"])


@parallel_step
def _search_tiles(
    task: int,
    worker: int,
    nodes: Nodes,
    first: int,
    stop: int,
    features: U32,
    allowed: Mask,
    rules: Rules,
    search: Search,
    histograms: I64,
) -> None:
    """One task takes a pair of siblings, so that it subtracts and searches in one visit.

    `allowed` has a row of features for each node, or one row for all.
    """
    tiles, starts = search.candidates.shape[1], search.cuts.starts
    left, tile = first + 2 * (task // tiles), task % tiles
    start, end = span(tile, tiles, len(features))
    for node in range(left, min(left + 2, stop)):
        info, best = nodes.info[node], search.candidates[node - first, tile]
        best["gain"] = 0.0
        if not info["is_open"]:
            continue
        searched = searched_node(nodes, node, rules, histograms)
        usable = allowed[min(node - first, len(allowed) - 1)]
        ready = starts[-1] if info["from_rows"] else 0  # The slots below have their sums.
        for feature in features[start:end]:
            if ready < starts[feature + 1]:
                own, sibling = info["histogram"], nodes.info[2 * left + 1 - node]["histogram"]
                begin, limit = max(ready, starts[feature]), starts[features[end - 1] + 1]
                ready = max(starts[feature + 1], min(begin + _SUBTRACTED_SLOTS, limit))
                _subtract(histograms, own, sibling, begin, ready)
            if usable[feature]:
                try_feature(search, worker, signed(feature), searched, rules, best)


@inline
def choose(nodes: Nodes, node: int, candidates: Array, rules: Rules) -> None:
    """Give a node the best of its candidates, unless that gains only rounding noise."""
    best = candidates[0]
    for other in candidates:
        is_level = other["gain"] == best["gain"] and other["feature"] < best["feature"]
        if other["gain"] > best["gain"] or is_level:
            best = other
    info, left = nodes.info[node], nodes.left_sums[node]
    floor = NOISE * abs(node_score(nodes.sums[node], nodes.bounds[node], rules))
    info["gain"] = best["gain"] if best["gain"] > floor else 0.0
    info["feature"], info["threshold"] = best["feature"], best["threshold"]
    info["last_left_bin"], info["default_left"] = best["last_left_bin"], best["default_left"]
    left[0, 0], left[0, 1] = best["left_grad"], best["left_hess"]


@generic
def settle(
    search: Search, worker: int, nodes: Nodes, node: int, rules: Rules, histograms: I64
) -> None:
    """Work out whatever the search left open about a node's chosen split."""
    raise NotImplementedError


case(settle, Search)(lambda search, worker, nodes, node, rules, histograms: None)


@case(settle, GeneralSearch, LimitedSearch)
def _settle_any(
    search: Search, worker: int, nodes: Nodes, node: int, rules: Rules, histograms: I64
) -> None:
    if nodes.info[node]["gain"] > 0:
        categorical_splits.settle(
            nodes.info[node],
            searched_node(nodes, node, rules, histograms),
            rules,
            search.cuts,
            search.scratch[worker],
            nodes.right_bins[node],
            nodes.left_sums[node],
        )


@parallel_step
def _keep_best(
    task: int,
    worker: int,
    tasks: int,
    nodes: Nodes,
    batch: tuple[int, int],
    rules: Rules,
    search: Search,
    histograms: I64,
) -> None:
    for node in range(batch[0] + task, batch[1], tasks):
        choose(nodes, node, search.candidates[node - batch[0]], rules)
        settle(search, worker, nodes, node, rules, histograms)


@kernel
def find_splits(
    first: int,
    stop: int,
    pool: ThreadPool,
    nodes: Nodes,
    features: U32,
    allowed: Mask,
    rules: Rules,
    search: Search,
    histograms: I64,
) -> None:
    tasks = (stop - first + 1) // 2 * search.candidates.shape[1]
    _search_tiles(pool, tasks, nodes, first, stop, features, allowed, rules, search, histograms)
    tasks = stop - first if nodes.right_bins.shape[1] else 1  # Only categories take long to settle.
    _keep_best(pool, tasks, tasks, nodes, (first, stop), rules, search, histograms)
