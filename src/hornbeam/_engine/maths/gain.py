"""Leaf weights and split gains (Chen and He, section 3), in XGBoost's units: no factor 1/2."""

from typing import NamedTuple

from hornbeam._engine.runtime.jit import inline

# Gradients are float32, which leaves relative noise near 4e-15 in a score, a square of theirs.
_NOISE = 1e-13


class Rules(NamedTuple):
    """The regularisation, and what one unit of the integer sums is worth."""

    lambda_: float
    alpha: float
    max_delta_step: float
    min_child_weight: float
    grad_unit: float
    hess_unit: float


@inline
def _soft_threshold(grad: float, alpha: float) -> float:
    return grad - min(max(grad, -alpha), alpha)


@inline
def leaf_weight(grad_sum: int, hess_sum: int, rules: Rules) -> float:
    """The weight that minimises the second-order objective, before shrinking."""
    grad, hess = grad_sum * rules.grad_unit, hess_sum * rules.hess_unit
    weight = -_soft_threshold(grad, rules.alpha) / (hess + rules.lambda_)
    if rules.max_delta_step > 0:
        weight = min(max(weight, -rules.max_delta_step), rules.max_delta_step)
    return weight if hess_sum > 0 else 0.0


@inline
def leaf_score(grad_sum: int, hess_sum: int, rules: Rules) -> float:
    """Twice the fall in the objective when rows get their best weight: G² / (H + λ) at heart."""
    weight = leaf_weight(grad_sum, hess_sum, rules)
    grad = _soft_threshold(grad_sum * rules.grad_unit, rules.alpha)
    return -(2.0 * grad + (hess_sum * rules.hess_unit + rules.lambda_) * weight) * weight


@inline
def is_heavy_enough(hess_sum: int, rules: Rules) -> bool:
    return (hess_sum > 0) & (hess_sum * rules.hess_unit >= rules.min_child_weight)


@inline
def split_score(grad: int, hess: int, total_grad: int, total_hess: int, rules: Rules) -> float:
    """The summed scores of a child and its sibling, or 0 where either is too light.

    The result is the same, to the bit, for whichever of the two is given.
    """
    other_grad, other_hess = total_grad - grad, total_hess - hess
    if rules.max_delta_step > 0:
        score = leaf_score(grad, hess, rules) + leaf_score(other_grad, other_hess, rules)
    else:
        # Both fractions over one denominator: division is what a search spends its time on.
        one = _soft_threshold(grad * rules.grad_unit, rules.alpha)
        two = _soft_threshold(other_grad * rules.grad_unit, rules.alpha)
        below_one = hess * rules.hess_unit + rules.lambda_
        below_two = other_hess * rules.hess_unit + rules.lambda_
        score = (one * one * below_two + two * two * below_one) / (below_one * below_two)
    allowed = is_heavy_enough(hess, rules) & is_heavy_enough(other_hess, rules)
    return score if allowed & (score > 0) else 0.0


@inline
def split_gain(score: float, total_grad: int, total_hess: int, rules: Rules) -> float:
    """What a split with this score gains over a leaf, or 0 where that is only rounding noise."""
    gain = score - leaf_score(total_grad, total_hess, rules)
    return gain if gain > _NOISE * score else 0.0
