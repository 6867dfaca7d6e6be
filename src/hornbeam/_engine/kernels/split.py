"""Finding each node's best split from its histogram. Ties go to the lowest feature."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, Array
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels import categorical_splits, extra_trees, min_samples_leaf
from hornbeam._engine.kernels.bin_sums import splits_by_set
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.kernels.numeric_splits import NodeStats, try_thresholds
from hornbeam._engine.kernels.sorting import SORT_COUNTERS
from hornbeam._engine.maths.gain import NOISE, SplitRules, count_outputs, node_score
from hornbeam._engine.runtime.jit import case, generic, inline


class SplitSearch(NamedTuple):
    """The cuts and buffers of a split search. Its class selects the code that is compiled.

    This one tries plain thresholds for one output.
    """

    cuts: Cuts
    scratch: I64  # (workers, 4, more than twice any feature's bins)
    parts: I64  # (workers, 8, planes, 2): two for each, and room not to share a cache line.
    candidates: Array  # (nodes in a batch, tiles of features)


class GeneralSplitSearch(SplitSearch):
    """A search that also handles categories, monotone constraints and several outputs."""


class ExtendedSplitSearch(GeneralSplitSearch):
    """A search that also handles `extra_trees` and `min_samples_leaf`."""


def search_class(cuts: Cuts, rules: SplitRules) -> type[SplitSearch]:
    """The simplest search that serves these features and rules."""
    if rules.extra_trees or rules.min_samples_leaf > 1:
        return ExtendedSplitSearch
    is_general = count_outputs(rules) > 1 or rules.has_monotone or cuts.categorical.any()
    return GeneralSplitSearch if is_general else SplitSearch


def scratch_shape(cuts: Cuts) -> tuple[int, int]:
    """The shape of one worker's scratch space."""
    return 4, max(SORT_COUNTERS, 2 * int(np.diff(cuts.starts).max())) + 16


@generic
def try_feature(
    search: SplitSearch, worker: int, feature: int, node: NodeStats, rules: SplitRules, best: Any
) -> None:
    """Search one feature of one node, and update `best` if it has a better split."""
    raise NotImplementedError


@case(try_feature, SplitSearch)
def _try_plain(
    search: SplitSearch, worker: int, feature: int, node: NodeStats, rules: SplitRules, best: Any
) -> None:
    try_thresholds(feature, node, rules, search.cuts, search.scratch[worker], best)


@case(try_feature, GeneralSplitSearch)
def _try_general(
    search: SplitSearch, worker: int, feature: int, node: NodeStats, rules: SplitRules, best: Any
) -> None:
    cuts, scratch, parts = search.cuts, search.scratch[worker], search.parts[worker]
    if splits_by_set(feature, cuts, rules):
        categorical_splits.try_categories(feature, node, rules, cuts, scratch, parts, best)
    elif rules.has_monotone or len(node.sums) > 1:
        categorical_splits.try_bounded_thresholds(feature, node, rules, cuts, parts, best)
    else:
        try_thresholds(feature, node, rules, cuts, scratch, best)


@case(try_feature, ExtendedSplitSearch)
def _try_extended(
    search: SplitSearch, worker: int, feature: int, node: NodeStats, rules: SplitRules, best: Any
) -> None:
    cuts, scratch, parts = search.cuts, search.scratch[worker], search.parts[worker]
    if rules.extra_trees:
        extra_trees.try_one_split(feature, node, rules, cuts, scratch, parts, best)
    elif splits_by_set(feature, cuts, rules):
        categorical_splits.try_categories(feature, node, rules, cuts, scratch, parts, best)
    elif rules.has_monotone or count_outputs(rules) > 1:
        categorical_splits.try_bounded_thresholds(feature, node, rules, cuts, parts, best)
    else:
        min_samples_leaf.try_thresholds(feature, node, rules, cuts, scratch, best)


@inline
def node_stats(nodes: Nodes, node: int, rules: SplitRules, histograms: I64) -> NodeStats:
    info, sums, bounds = nodes.info[node], nodes.sums[node], nodes.bounds[node]
    score = node_score(sums, bounds, rules)
    return NodeStats(histograms[info["histogram"]], sums, bounds, score, info["path"])


@inline
def keep_best_candidate(nodes: Nodes, node: int, candidates: Array, rules: SplitRules) -> None:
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
def complete_split(
    search: SplitSearch, worker: int, nodes: Nodes, node: int, rules: SplitRules, histograms: I64
) -> None:
    """Fill in what the search left open of a node's chosen split: its categories and sums."""
    raise NotImplementedError


case(complete_split, SplitSearch)(lambda search, worker, nodes, node, rules, histograms: None)


@case(complete_split, GeneralSplitSearch, ExtendedSplitSearch)
def _complete_general(
    search: SplitSearch, worker: int, nodes: Nodes, node: int, rules: SplitRules, histograms: I64
) -> None:
    if nodes.info[node]["gain"] > 0:
        categorical_splits.complete_split(
            nodes.info[node],
            node_stats(nodes, node, rules, histograms),
            rules,
            search.cuts,
            search.scratch[worker],
            nodes.right_bins[node],
            nodes.left_sums[node],
        )
