"""A quick proof that a numeric feature cannot beat the best split so far, as most cannot.

With a = H_L + λ and b = H_R + λ, two children's scores sum to at most

    G² / (a + b) + (G_L - a G / (a + b))² (a + b) / (a b).

`alpha`, `max_delta_step` and constraints only lower that. Comparing it with a bar takes no
division. Rounding errors all fall on the side of searching, so the bound never changes a tree.
"""

import math
from typing import NamedTuple

from hornbeam._engine.arrays import I64
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.numeric_splits import NodeStats
from hornbeam._engine.maths.gain import SplitRules, count_outputs
from hornbeam._engine.runtime.intrinsics import prefetch_far, signed, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.vectors import fill, load, store

_MIN_BINS = 24  # Fewer are searched as quickly as they are bounded.
_SLACK = 1 - 1e-9


@subroutine
def _running_sums(sums: I64, out: I64) -> None:
    """Write the sums of no bins, of the first one, of the first two, and so on."""
    both = fill(signed(0), 2)
    store(out, 0, both)
    for index in range(0, len(sums) & -8, 8):
        prefetch_far(sums, len(sums) + index)  # The next feature's.
        for place in range(index, index + 8, 2):
            both = both + load(sums, place, 2)
            store(out, place + 2, both)
    for place in range(len(sums) & -8, len(sums), 2):
        both = both + load(sums, place, 2)
        store(out, place + 2, both)


class Bar(NamedTuple):
    """A score for one node's splits to reach, in the units of its fixed-point sums."""

    slope: float  # G / (a + b)
    excess: float  # The score's, over G² / (a + b), per unit of a + b. NaN if there is none.
    limit: float  # a + b


@inline
def penalty_in_units(rules: SplitRules) -> float:
    return float(rules.penalty.lambda_ / rules.units[0, 1])


@inline
def bar_for(score: float, grad: int, hess: int, rules: SplitRules) -> Bar:
    """The bar for a node with these sums."""
    both = hess + 2.0 * penalty_in_units(rules)
    slope, grad_unit = grad / both, rules.units[0, 0]
    excess = _SLACK * score * rules.units[0, 1] / grad_unit / grad_unit / both - slope * slope
    return Bar(slope, excess if excess > 0 else math.nan, _SLACK * both)


@inline
def falls_short(grad: int, penalised_hess: float, bar: Bar) -> bool:
    """True only if the split that gives one child these sums scores less than the bar."""
    residual = grad - bar.slope * penalised_hess
    return residual * residual <= bar.excess * penalised_hess * (bar.limit - penalised_hess)


@subroutine
def _may_reach(
    score: float, running: I64, extra: tuple[int, int], node: NodeStats, rules: SplitRules
) -> bool:
    """Whether any running sum, plus `extra`, may score so much as a left child."""
    total, penalty = node.sums[0, 1], penalty_in_units(rules)
    bar, least = bar_for(score, node.sums[0, 0], total, rules), rules.penalty.min_child_weight
    lightest = max(1, int(min(_SLACK * least / rules.units[0, 1], total / 2)))
    allowed, found = unsigned(total - 2 * lightest), False
    for index in range(len(running) // 2):
        grad = running[unsigned(2 * index)] + extra[0]
        hess = running[unsigned(2 * index + 1)] + extra[1]
        is_short = falls_short(grad, hess + penalty, bar)
        found |= (unsigned(hess - lightest) <= allowed) & (not is_short)
    return found


@inline
def may_gain(
    bar: float, feature: int, node: NodeStats, rules: SplitRules, cuts: Cuts, scratch: I64
) -> bool:
    """False only if no split of this feature gains as much as `bar`."""
    start, stop = cuts.starts[feature], cuts.starts[feature + 1] - 1
    if stop - start < _MIN_BINS or bar == 0:
        return True
    if count_outputs(rules) > 1 or rules.extra_trees or cuts.categorical[feature]:
        return True
    running = scratch[: 2 * (stop - start + 1)]
    _running_sums(node.histogram[0, 2 * start : 2 * stop], running)
    missing = node.sums[0, 0] - running[-2], node.sums[0, 1] - running[-1]
    for direction in range(2 if missing[0] | missing[1] else 1):
        if _may_reach(bar + node.score, running, missing if direction else (0, 0), node, rules):
            return True
    return False
