"""A quick proof that a numeric feature cannot beat the best split so far, as most cannot.

With a = H_L + λ and b = H_R + λ, two children's scores sum to at most

    G² / (a + b) + (G_L - a G / (a + b))² (a + b) / (a b).

`alpha`, `max_delta_step` and constraints only lower that. Comparing it with a bar takes no
division. Rounding errors all fall on the side of searching, so the bound never changes a tree.
"""

from hornbeam._engine.arrays import I64
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.kernels.numeric_splits import NodeStats
from hornbeam._engine.maths.gain import SplitRules, count_outputs
from hornbeam._engine.runtime.intrinsics import signed, unsigned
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
        for place in range(index, index + 8, 2):
            both = both + load(sums, place, 2)
            store(out, place + 2, both)
    for place in range(len(sums) & -8, len(sums), 2):
        both = both + load(sums, place, 2)
        store(out, place + 2, both)


@subroutine
def _may_reach(
    score: float, running: I64, extra: tuple[int, int], node: NodeStats, rules: SplitRules
) -> bool:
    """Whether any running sum, plus `extra`, may score so much as a left child."""
    grad_unit, hess_unit, total = rules.units[0, 0], rules.units[0, 1], node.sums[0, 1]
    # From here on, gradients and Hessians count in their fixed-point units.
    penalty = rules.penalty.lambda_ / hess_unit
    both = total + 2.0 * penalty
    slope = node.sums[0, 0] / both
    excess = _SLACK * score * hess_unit / grad_unit / grad_unit / both - slope * slope
    lightest = max(1, int(min(_SLACK * rules.penalty.min_child_weight / hess_unit, total / 2)))
    allowed, limit, found = unsigned(total - 2 * lightest), _SLACK * both, not excess > 0
    for index in range(len(running) // 2):
        grad = running[unsigned(2 * index)] + extra[0]
        hess = running[unsigned(2 * index + 1)] + extra[1]
        left = hess + penalty
        residual = grad - slope * left
        is_below = residual * residual <= excess * left * (limit - left)
        found |= (unsigned(hess - lightest) <= allowed) & (not is_below)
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
