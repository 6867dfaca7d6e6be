"""Finding each node's best split from its histogram.

Ties go to the lowest feature, then to sending missing values right, then to the threshold that a
scan meets first, as in XGBoost.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX, I64, U32, Array, Mask
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.data.nodes import Nodes
from hornbeam._engine.maths.gain import Rules, split_gain, split_score
from hornbeam._engine.runtime.intrinsics import bits_of_float64, float64_from_bits, unsigned
from hornbeam._engine.runtime.jit import inline, kernel, subroutine
from hornbeam._engine.runtime.team import Team, parallel, size, span

_SLOTS_PER_TASK = 2048

CANDIDATE = np.dtype(
    [
        ("score", np.float64),
        ("left_grad", np.int64),
        ("left_hess", np.int64),
        ("feature", np.int32),
        ("last_left_bin", np.int32),
        ("threshold", np.float32),
        ("default_left", np.bool_),
    ],
    align=True,
)


class Search(NamedTuple):
    """What a search needs besides the sums."""

    cuts: Cuts
    scratch: I64  # (workers, 3, bins + 1): running gradients, running Hessians, scores' bits.
    candidates: Array  # (nodes in a batch, tiles of features)


def make_search(team: Team, cuts: Cuts, most_nodes: int) -> Search:
    width, slots = len(cuts.starts) - 1, int(cuts.starts[-1])
    tiles = max(1, min(width, slots // _SLOTS_PER_TASK, 4 * size(team)))
    scratch = np.empty((size(team), 3, int(np.diff(cuts.starts).max()) + 16), np.int64)
    return Search(cuts, scratch, np.empty((most_nodes, tiles), CANDIDATE))


@inline
def _running_sums(sums: I64, grads: I64, hessians: I64) -> int:
    """Entry k is the sum of the first k bins that are not empty. Returns how many those are."""
    grad = hess = count = grads[0] = hessians[0] = 0
    for index in range(len(sums) // 2):
        bin_grad, bin_hess = sums[unsigned(2 * index)], sums[unsigned(2 * index + 1)]
        grad, hess = grad + bin_grad, hess + bin_hess
        count += (bin_grad | bin_hess) != 0
        grads[unsigned(count)], hessians[unsigned(count)] = grad, hess
    return count


@subroutine
def _score_all(
    grads: I64,
    hessians: I64,
    extra: tuple[int, int],
    total: tuple[int, int],
    rules: Rules,
    out: I64,
) -> float:
    """Score each running sum, plus `extra`, as a left child. This loop is why sums are kept."""
    highest = 0
    for index in range(len(grads)):
        grad, hess = grads[index] + extra[0], hessians[index] + extra[1]
        bits = bits_of_float64(split_score(grad, hess, total[0], total[1], rules))
        out[index] = bits
        highest = max(highest, bits)
    return float(float64_from_bits(highest))


@inline
def _nth_filled_bin(sums: I64, nth: int) -> int:
    index = -1
    while nth:
        index += 1
        nth -= (sums[unsigned(2 * index)] | sums[unsigned(2 * index + 1)]) != 0
    return index


@inline
def _try_feature(
    feature: int,
    histogram: I64,
    total: tuple[int, int],
    rules: Rules,
    cuts: Cuts,
    scratch: I64,
    best: Any,
) -> None:
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    sums = histogram[2 * start : 2 * stop]
    grads, hessians, scores = scratch[0], scratch[1], scratch[2]
    filled = _running_sums(sums, grads, hessians)
    missing = (total[0] - grads[filled], total[1] - hessians[filled])
    for direction in range(2 if missing[0] | missing[1] else 1):
        # With missing values sent left, entry 0 parts them from all others. So does the last
        # entry with them sent right, unless no threshold lies past the highest value.
        default_left = direction == 1
        extra = missing if default_left else (0, 0)
        count = filled if default_left else filled + 1
        if not default_left and cuts.edges[stop] > FLOAT32_MAX and filled:
            count -= _nth_filled_bin(sums, filled) == stop - start - 1
        score = _score_all(grads[:count], hessians, extra, total, rules, scores)
        if score > best["score"]:
            entry, step = (count - 1, -1) if default_left else (0, 1)
            while scores[unsigned(entry)] != bits_of_float64(score):
                entry += step
            last_left = _nth_filled_bin(sums, entry + direction) - direction
            best["score"], best["feature"], best["default_left"] = score, feature, default_left
            best["left_grad"], best["left_hess"] = (
                grads[entry] + extra[0],
                hessians[entry] + extra[1],
            )
            best["last_left_bin"] = last_left
            best["threshold"] = (
                cuts.edges[start + last_left + 1] if last_left >= 0 else -FLOAT32_MAX
            )


@inline
def _subtract(histograms: I64, larger: int, smaller: int, start: int, stop: int) -> None:
    for output in range(histograms.shape[1]):
        whole = histograms[larger, output, 2 * start : 2 * stop]
        part = histograms[smaller, output, 2 * start : 2 * stop]
        for index in range(len(whole)):
            whole[index] -= part[index]


@parallel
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
    """One task takes a pair of siblings, so that it subtracts and searches in one visit."""
    tiles = search.candidates.shape[1]
    left, tile = first + 2 * (task // tiles), task % tiles
    start, end = span(tile, tiles, len(features))
    for node in range(left, min(left + 2, stop)):
        info, best = nodes.info[node], search.candidates[node - first, tile]
        best["score"] = 0.0
        if not info["is_open"]:
            continue
        own, total = info["histogram"], (nodes.sums[node, 0, 0], nodes.sums[node, 0, 1])
        usable = allowed[min(node - first, len(allowed) - 1)]
        for feature in features[start:end]:
            if not info["from_rows"]:
                sibling = nodes.info[2 * left + 1 - node]["histogram"]
                starts = search.cuts.starts
                _subtract(histograms, own, sibling, starts[feature], starts[feature + 1])
            if usable[feature]:
                scratch = search.scratch[worker]
                _try_feature(feature, histograms[own, 0], total, rules, search.cuts, scratch, best)


@kernel
def keep_best(nodes: Nodes, first: int, stop: int, candidates: Array, rules: Rules) -> None:
    """Give each node the best of its row of candidates."""
    for node in range(first, stop):
        best = candidates[node - first, 0]
        for other in candidates[node - first]:
            is_level = other["score"] == best["score"] and other["feature"] < best["feature"]
            if other["score"] > best["score"] or is_level:
                best = other
        info, sums = nodes.info[node], nodes.sums[node, 0]
        gain = split_gain(best["score"], sums[0], sums[1], rules) if best["score"] > 0 else 0.0
        info["gain"], info["feature"], info["threshold"] = gain, best["feature"], best["threshold"]
        info["last_left_bin"], info["default_left"] = best["last_left_bin"], best["default_left"]
        nodes.left_sums[node, 0, 0], nodes.left_sums[node, 0, 1] = (
            best["left_grad"],
            best["left_hess"],
        )


def find_splits(
    team: Team,
    nodes: Nodes,
    first: int,
    stop: int,
    features: U32,
    allowed: Mask,
    rules: Rules,
    search: Search,
    histograms: I64,
) -> None:
    """`allowed` has a row of features for each node, or one row for all."""
    tasks = (stop - first + 1) // 2 * search.candidates.shape[1]
    _search_tiles(team, tasks, nodes, first, stop, features, allowed, rules, search, histograms)
    keep_best(nodes, first, stop, search.candidates, rules)
