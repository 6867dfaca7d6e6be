"""The split search on the CPU's threads."""

import numpy as np

from hornbeam._engine.arrays import I64, U32, Mask
from hornbeam._engine.cpu.gain_bound import may_gain
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.kernels.numeric_splits import CANDIDATE
from hornbeam._engine.kernels.split import (
    SplitSearch,
    complete_split,
    keep_best_candidate,
    node_stats,
    scratch_shape,
    search_class,
    try_feature,
)
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.parallel import ThreadPool, parallel_step, size, span

_SLOTS_PER_TASK, _TASKS_PER_WORKER = 512, 4
_SUBTRACTED_SLOTS = 256  # At a time: several narrow features, yet few enough to stay in cache.


def make_search(
    pool: ThreadPool, cuts: Cuts, rules: SplitRules, planes: int, max_nodes: int
) -> SplitSearch:
    """Allocate the split search's buffers, for batches of up to `max_nodes` nodes."""
    width, slots, workers = len(cuts.starts) - 1, int(cuts.starts[-1]), size(pool)
    most = _TASKS_PER_WORKER * workers if workers > 1 else 1
    tiles = max(1, min(width, planes * slots // _SLOTS_PER_TASK, most))
    return search_class(cuts, rules)(
        cuts,
        np.empty((workers, *scratch_shape(cuts)), np.int64),
        np.empty((workers, 8, planes, 2), np.int64),
        np.empty((max_nodes, tiles), CANDIDATE),
    )


@inline
def _subtract(histograms: I64, larger: int, smaller: int, start: int, stop: int) -> None:
    for output in range(histograms.shape[1]):
        whole = histograms[larger, output, 2 * start : 2 * stop]
        part = histograms[smaller, output, 2 * start : 2 * stop]
        for index in range(len(whole)):
            whole[index] -= part[index]


@parallel_step
def _search_tiles(
    task: int,
    worker: int,
    nodes: Nodes,
    first: int,
    stop: int,
    tiles: int,
    features: U32,
    allowed: Mask,
    rules: SplitRules,
    search: SplitSearch,
    histograms: I64,
) -> None:
    """Search one tile of features for a pair of siblings, subtracting in the same visit.

    `allowed` has a row of features for each node, or one row for all.
    """
    cuts, scratch = search.cuts, search.scratch[worker, 0]
    starts = cuts.starts
    left, tile = first + 2 * (task // tiles), task % tiles
    start, end = span(tile, tiles, len(features))
    for node in range(left, min(left + 2, stop)):
        info, best = nodes.info[node], search.candidates[node - first, tile]
        if not info["is_open"]:
            continue
        bar = 0.0  # Other tiles may be at any point, but what they have found is a true gain.
        for other in search.candidates[node - first, :tiles]:
            bar = max(bar, other["gain"])
        searched = node_stats(nodes, node, rules, histograms)
        usable = allowed[min(node - first, len(allowed) - 1)]
        ready = starts[-1] if info["from_rows"] else 0  # The slots below have their sums.
        for feature in features[start:end]:
            if ready < starts[feature + 1]:
                own, sibling = info["histogram"], nodes.info[2 * left + 1 - node]["histogram"]
                begin, limit = max(ready, starts[feature]), starts[features[end - 1] + 1]
                ready = max(starts[feature + 1], min(begin + _SUBTRACTED_SLOTS, limit))
                _subtract(histograms, own, sibling, begin, ready)
            bar = max(bar, best["gain"])
            if usable[feature] and may_gain(bar, signed(feature), searched, rules, cuts, scratch):
                try_feature(search, worker, signed(feature), searched, rules, best)


@parallel_step
def _keep_best(
    task: int,
    worker: int,
    tasks: int,
    nodes: Nodes,
    first: int,
    stop: int,
    tiles: int,
    rules: SplitRules,
    search: SplitSearch,
    histograms: I64,
) -> None:
    for node in range(first + task, stop, tasks):
        keep_best_candidate(nodes, node, search.candidates[node - first, :tiles], rules)
        complete_split(search, worker, nodes, node, rules, histograms)


@kernel
def find_splits(
    first: int,
    stop: int,
    pool: ThreadPool,
    nodes: Nodes,
    features: U32,
    allowed: Mask,
    rules: SplitRules,
    search: SplitSearch,
    histograms: I64,
) -> None:
    """Subtract the histograms that were not built, and record each open node's best split."""
    pairs, is_any_open = (stop - first + 1) // 2, False
    tiles = min(search.candidates.shape[1], 1 + _TASKS_PER_WORKER * size(pool) // pairs)
    for node in range(first, stop):
        is_any_open |= nodes.info[node]["is_open"]
        for candidate in search.candidates[node - first, :tiles]:
            candidate["gain"] = 0.0
    if not is_any_open:
        return
    _search_tiles(
        pool, pairs * tiles, nodes, first, stop, tiles, features, allowed, rules, search, histograms
    )
    tasks = stop - first if nodes.right_bins.shape[1] else 1  # Only categories take much work.
    _keep_best(pool, tasks, tasks, nodes, first, stop, tiles, rules, search, histograms)
