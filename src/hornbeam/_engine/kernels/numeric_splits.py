"""The fast search of a numeric feature's histogram, for one output without bounds.

Ties go to sending missing values right, then to the threshold that a scan from that side meets
first, as in XGBoost.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F64, FLOAT32_MAX, I64
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.maths.gain import SplitRules, split_score
from hornbeam._engine.runtime.intrinsics import bits_of_float64, float64_from_bits, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.signatures import record

CANDIDATE = record(
    "Candidate",
    [
        ("gain", np.float64),
        ("left_grad", np.int64),
        ("left_hess", np.int64),
        ("feature", np.int32),
        ("last_left_bin", np.int32),
        ("threshold", np.float32),
        ("default_left", np.bool_),
    ],
    align=True,
)


class NodeStats(NamedTuple):
    """What the search reads of one node: its histogram, sums, weight bounds and score."""

    histogram: I64
    sums: I64
    bounds: F64
    score: float
    path: int


@inline
def record_threshold(
    best: Any, cuts: Cuts, feature: int, last_left: int, default_left: bool
) -> None:
    best["feature"], best["last_left_bin"], best["default_left"] = feature, last_left, default_left
    above = cuts.edges[cuts.starts[feature] + last_left + 1]
    best["threshold"] = above if last_left >= 0 else -FLOAT32_MAX


@inline
def _running_sums(sums: I64, grads: I64, hessians: I64) -> int:
    """Fill the cumulative sums of the bins that are not empty, and return how many those are."""
    grad = hess = count = grads[0] = hessians[0] = 0
    for index in range(len(sums) // 2):
        bin_grad, bin_hess = sums[unsigned(2 * index)], sums[unsigned(2 * index + 1)]
        grad, hess = grad + bin_grad, hess + bin_hess
        count += (bin_grad | bin_hess) != 0
        grads[unsigned(count)], hessians[unsigned(count)] = grad, hess
    return count


@subroutine
def score_all(
    grads: I64, hessians: I64, extra: tuple[int, int], sums: I64, rules: SplitRules, out: I64
) -> float:
    """Score each cumulative sum, plus `extra`, as a left child, and return the highest score.

    The sums are computed beforehand so that this loop vectorises.
    """
    total_grad, total_hess = sums[0, 0], sums[0, 1]
    grad_unit, hess_unit = rules.units[0, 0], rules.units[0, 1]
    highest = 0
    for index in range(len(grads)):
        grad, hess = grads[index] + extra[0], hessians[index] + extra[1]
        other_grad, other_hess = (total_grad - grad) * grad_unit, (total_hess - hess) * hess_unit
        score = split_score(
            grad * grad_unit, hess * hess_unit, other_grad, other_hess, rules.penalty
        )
        out[index] = bits_of_float64(score)
        highest = max(highest, bits_of_float64(score))
    return float(float64_from_bits(highest))


@inline
def _nth_filled_bin(sums: I64, nth: int) -> int:
    index = -1
    while nth:
        index += 1
        nth -= (sums[unsigned(2 * index)] | sums[unsigned(2 * index + 1)]) != 0
    return index


@inline
def _cannot_improve(start: int, stop: int, node: NodeStats, rules: SplitRules, best: Any) -> bool:
    """Whether a feature of one bin, such as a one-hot column, fails to beat the best split."""
    if stop - start != 1:
        return False
    grad, hess = node.histogram[0, unsigned(2 * start)], node.histogram[0, unsigned(2 * start + 1)]
    grad_unit, hess_unit = rules.units[0, 0], rules.units[0, 1]
    other = (node.sums[0, 0] - grad) * grad_unit, (node.sums[0, 1] - hess) * hess_unit
    score = split_score(grad * grad_unit, hess * hess_unit, other[0], other[1], rules.penalty)
    return not score - node.score > best["gain"]


@inline
def try_thresholds(
    feature: int, node: NodeStats, rules: SplitRules, cuts: Cuts, scratch: I64, best: Any
) -> None:
    """Try every threshold of a numeric feature, with missing values sent either way."""
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    if _cannot_improve(start, stop, node, rules, best):
        return
    sums = node.histogram[0, 2 * start : 2 * stop]
    grads, hessians, scores = scratch[0], scratch[1], scratch[2]
    filled = _running_sums(sums, grads, hessians)
    missing = (node.sums[0, 0] - grads[filled], node.sums[0, 1] - hessians[filled])
    for direction in range(2 if missing[0] | missing[1] else 1):
        # With missing values sent left, entry 0 parts them from all others. So does the last
        # entry with them sent right, unless no threshold lies past the highest value.
        default_left = direction == 1
        extra = missing if default_left else (0, 0)
        count = filled if default_left else filled + 1
        if not default_left and cuts.edges[stop] > FLOAT32_MAX and filled:
            count -= _nth_filled_bin(sums, filled) == stop - start - 1
        score = score_all(grads[:count], hessians, extra, node.sums, rules, scores)
        if score > 0 and score - node.score > best["gain"]:
            entry, step = (count - 1, -1) if default_left else (0, 1)
            while scores[unsigned(entry)] != bits_of_float64(score):
                entry += step
            best["gain"] = score - node.score
            best["left_grad"] = grads[entry] + extra[0]
            best["left_hess"] = hessians[entry] + extra[1]
            last_left = _nth_filled_bin(sums, entry + direction) - direction
            record_threshold(best, cuts, feature, last_left, default_left)
