"""A part of a node, grown bin by bin from its histogram. Both have an axis of outputs first."""

from hornbeam._engine.arrays import I64, U8
from hornbeam._engine.maths.gain import Rules, leaf_weight, real_sums
from hornbeam._engine.maths.ordering import make_entry
from hornbeam._engine.runtime.jit import inline


@inline
def clear(part: I64) -> None:
    for output in range(len(part)):
        part[output, 0] = part[output, 1] = 0


@inline
def add_bin(part: I64, histogram: I64, slot: int, sign: int) -> bool:
    """Returns whether the bin holds anything."""
    bits = 0
    for output in range(len(part)):
        grad, hess = histogram[output, 2 * slot], histogram[output, 2 * slot + 1]
        part[output, 0] += sign * grad
        part[output, 1] += sign * hess
        bits |= grad | hess
    return bits != 0


@inline
def category_entry(histogram: I64, sums: I64, start: int, index: int, rules: Rules) -> int:
    """It sorts a bin by its weight, or with several outputs, along the node's own weights."""
    along = 0.0
    for output in range(len(sums)):
        grad = histogram[output, 2 * (start + index)] * rules.units[output, 0]
        hess = histogram[output, 2 * (start + index) + 1] * rules.units[output, 1]
        weight = leaf_weight(grad, hess, rules.penalty)
        if len(sums) > 1:
            grad, hess = real_sums(sums, output, rules)
            weight *= leaf_weight(grad, hess, rules.penalty)
        along += weight
    return make_entry(along, index)


@inline
def has_bit(bits: U8, index: int) -> bool:
    return bool((bits[index >> 3] >> (index & 7)) & 1)
