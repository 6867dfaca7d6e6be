"""The search of `numeric_splits`, where each child needs `min_samples_leaf` rows.

Counts only rise along a feature, so the thresholds that leave enough on both sides are one range.
"""

from typing import Any

from hornbeam._engine.arrays import FLOAT32_MAX, I64
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.numeric_splits import NodeStats, record_threshold, score_all
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.runtime.intrinsics import bits_of_float64, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine


@inline
def _running_sums(sums: I64, rows: I64, grads: I64, hessians: I64, counts: I64) -> None:
    """Fill the cumulative sums, whose entry k covers the first k bins."""
    grad = hess = count = grads[0] = hessians[0] = counts[0] = 0
    for index in range(len(sums) // 2):
        at, entry = unsigned(2 * index), unsigned(index + 1)
        grad, hess = grad + sums[at], hess + sums[at + unsigned(1)]
        count += rows[at + unsigned(1)]
        grads[entry], hessians[entry], counts[entry] = grad, hess, count


@subroutine
def try_thresholds(
    feature: int, node: NodeStats, rules: SplitRules, cuts: Cuts, scratch: I64, best: Any
) -> None:
    """Try a numeric feature's thresholds. The children's sums are left to `complete_split`."""
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    grads, hessians, counts, scores = scratch[0], scratch[1], scratch[2], scratch[3]
    sums, rows = node.histogram[0, 2 * start : 2 * stop], node.histogram[1, 2 * start : 2 * stop]
    _running_sums(sums, rows, grads, hessians, counts)
    bins, total, least = stop - start, node.sums[1, 1], rules.min_samples_leaf
    missing = (node.sums[0, 0] - grads[bins], node.sums[0, 1] - hessians[bins])
    for direction in range(2 if missing[0] | missing[1] | (total - counts[bins]) else 1):
        default_left = direction == 1
        extra, extra_rows = (missing, total - counts[bins]) if default_left else ((0, 0), 0)
        entries = bins + (not default_left and cuts.edges[stop] <= FLOAT32_MAX)
        low = lower_bound(counts, 0, entries, least - extra_rows)
        high = lower_bound(counts, low, entries, total - least - extra_rows + 1)
        score = score_all(grads[low:high], hessians[low:high], extra, node.sums, rules, scores)
        if score > 0 and score - node.score > best["gain"]:
            entry, step = (high - 1, -1) if default_left else (low, 1)
            while scores[unsigned(entry - low)] != bits_of_float64(score):
                entry += step
            best["gain"] = score - node.score
            record_threshold(best, cuts, feature, entry - 1, default_left)
