"""Operations on a candidate child's sums and on histograms. Both have an axis of planes first."""

from hornbeam._engine.arrays import I64, U8
from hornbeam._engine.data.layouts import Cuts
from hornbeam._engine.maths.gain import SplitRules, count_outputs
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import inline


@inline
def clear(part: I64) -> None:
    for output in range(len(part)):
        part[output, 0] = part[output, 1] = 0


@inline
def add_bin(part: I64, histogram: I64, slot: int, sign: int) -> bool:
    """Add a bin to `part`, or subtract it, and return whether it holds anything."""
    bits = 0
    for output in range(len(part)):
        grad, hess = histogram[output, 2 * slot], histogram[output, 2 * slot + 1]
        part[output, 0] += sign * grad
        part[output, 1] += sign * hess
        bits |= grad | hess
    return bits != 0


@inline
def add_bins(part: I64, histogram: I64, start: int, stop: int) -> None:
    for plane in range(len(part)):
        sums, grad, hess = histogram[plane, 2 * start : 2 * stop], 0, 0
        for index in range(stop - start):
            grad, hess = grad + sums[unsigned(2 * index)], hess + sums[unsigned(2 * index + 1)]
        part[plane, 0] += grad
        part[plane, 1] += hess


@inline
def is_filled(histogram: I64, slot: int) -> bool:
    bits = 0
    for plane in range(len(histogram)):
        bits |= histogram[plane, unsigned(2 * slot)] | histogram[plane, unsigned(2 * slot + 1)]
    return bits != 0


@inline
def is_rare(histogram: I64, slot: int, rules: SplitRules) -> bool:
    """Whether a category weighs less than `cat_smooth`, and so is never split off."""
    if not rules.cat_smooth:
        return False
    hess, outputs = 0.0, count_outputs(rules)
    for output in range(outputs):
        hess += histogram[output, 2 * slot + 1] * rules.units[output, 1]
    return hess < rules.cat_smooth * outputs


@inline
def splits_by_set(feature: int, cuts: Cuts, rules: SplitRules) -> bool:
    """Whether a feature splits by sets of categories. Under a constraint, they keep their order."""
    return bool(cuts.categorical[feature] and not rules.monotone[feature])


@inline
def has_bit(bits: U8, index: int) -> bool:
    return bool((bits[index >> 3] >> (index & 7)) & 1)
