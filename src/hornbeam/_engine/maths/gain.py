"""Leaf weights and split gains (Chen and He, section 3), in XGBoost's units: no factor 1/2."""

import math
from typing import NamedTuple

from hornbeam._engine.arrays import F64, I8, I64
from hornbeam._engine.runtime.jit import inline

# Gradients are float32, which leaves relative noise near 4e-15 in a score, a square of theirs.
NOISE = 1e-13


class Penalty(NamedTuple):
    """The regularisation parameters that leaf weights and gains depend on."""

    lambda_: float
    alpha: float
    max_delta_step: float
    min_child_weight: float


class SplitRules(NamedTuple):
    """Everything but the sums that decides a split."""

    penalty: Penalty
    units: F64  # (outputs, 2): what 1 is worth in the integer sums of gradients and Hessians.
    monotone: I8  # For each feature, whether predictions must rise (1) or fall (-1) with it.
    has_monotone: bool
    max_cat_to_onehot: int
    max_cat_threshold: int
    cat_smooth: float
    min_samples_leaf: int  # Above 1, sums have a last plane more, whose Hessians count the rows.
    extra_trees: bool
    key: int  # Of this tree's random splits.


@inline
def _soft_threshold(grad: float, alpha: float) -> float:
    return grad - min(max(grad, -alpha), alpha)


@inline
def leaf_weight(grad: float, hess: float, penalty: Penalty) -> float:
    """The weight that minimises the second-order objective, before shrinking."""
    if not hess > 0:
        return 0.0
    weight = -_soft_threshold(grad, penalty.alpha) / (hess + penalty.lambda_)
    if penalty.max_delta_step > 0:
        weight = min(max(weight, -penalty.max_delta_step), penalty.max_delta_step)
    return weight


@inline
def score_at(weight: float, grad: float, hess: float, penalty: Penalty) -> float:
    """Twice the fall in the objective when rows get this weight."""
    fall = -(2.0 * grad + (hess + penalty.lambda_) * weight) * weight
    return fall - 2.0 * penalty.alpha * abs(weight)


@inline
def leaf_score(grad: float, hess: float, penalty: Penalty) -> float:
    """The score at the best weight: G² / (H + λ) at heart."""
    return score_at(leaf_weight(grad, hess, penalty), grad, hess, penalty)


@inline
def are_heavy_enough(hess: float, other_hess: float, penalty: Penalty) -> bool:
    lighter = min(hess, other_hess)
    return (lighter > 0) & (lighter >= penalty.min_child_weight)


@inline
def split_score(
    grad: float, hess: float, other_grad: float, other_hess: float, penalty: Penalty
) -> float:
    """The summed scores of two children, in either order, or 0 where one is too light."""
    if penalty.max_delta_step > 0:
        score = leaf_score(grad, hess, penalty) + leaf_score(other_grad, other_hess, penalty)
    else:
        # Both fractions over one denominator: division is what a search spends its time on.
        one, two = _soft_threshold(grad, penalty.alpha), _soft_threshold(other_grad, penalty.alpha)
        below_one, below_two = hess + penalty.lambda_, other_hess + penalty.lambda_
        score = (one * one * below_two + two * two * below_one) / (below_one * below_two)
    return score if are_heavy_enough(hess, other_hess, penalty) & (score > 0) else 0.0


# The rest take a node's integer sums and the bounds on its weights, both (planes, 2).


@inline
def count_outputs(rules: SplitRules) -> int:
    return len(rules.units)


@inline
def real_sums(sums: I64, output: int, rules: SplitRules) -> tuple[float, float]:
    return sums[output, 0] * rules.units[output, 0], sums[output, 1] * rules.units[output, 1]


@inline
def node_weight(sums: I64, bounds: F64, output: int, rules: SplitRules) -> float:
    grad, hess = real_sums(sums, output, rules)
    return _bounded(leaf_weight(grad, hess, rules.penalty), bounds, output)


@inline
def node_score(sums: I64, bounds: F64, rules: SplitRules) -> float:
    score = 0.0
    for output in range(count_outputs(rules)):
        grad, hess = real_sums(sums, output, rules)
        score += score_at(node_weight(sums, bounds, output, rules), grad, hess, rules.penalty)
    return score


@inline
def node_cover(sums: I64, rules: SplitRules) -> float:
    cover = 0.0
    for output in range(count_outputs(rules)):
        cover += real_sums(sums, output, rules)[1]
    return cover


@inline
def _bounded(weight: float, bounds: F64, output: int) -> float:
    return float(min(max(weight, bounds[output, 0]), bounds[output, 1]))


@inline
def child_weights(
    one: tuple[float, float],
    two: tuple[float, float],
    bounds: F64,
    output: int,
    constraint: int,
    penalty: Penalty,
) -> tuple[float, float, bool]:
    """Two children's weights, and whether they break the constraint. If so, they are pooled."""
    first = _bounded(leaf_weight(one[0], one[1], penalty), bounds, output)
    second = _bounded(leaf_weight(two[0], two[1], penalty), bounds, output)
    is_against = constraint * (second - first) < 0
    if is_against:
        shared = leaf_weight(0.5 * (one[0] + two[0]), 0.5 * (one[1] + two[1]), penalty)
        first = second = _bounded(shared, bounds, output)
    return first, second, is_against


@inline
def bounded_split_score(
    part: I64, sums: I64, bounds: F64, constraint: int, rules: SplitRules
) -> float:
    """Like `split_score`, for any outputs and bounds, but -inf where the split is not allowed.

    `constraint` is the direction from `part` to the rest. A lone output may not go against it.
    """
    outputs, least = count_outputs(rules), rules.min_samples_leaf
    if least > 1 and not least <= part[outputs, 1] <= sums[outputs, 1] - least:
        return -math.inf
    score = hess = other_hess = 0.0
    for output in range(outputs):
        one = real_sums(part, output, rules)
        two = (
            (sums[output, 0] - part[output, 0]) * rules.units[output, 0],
            (sums[output, 1] - part[output, 1]) * rules.units[output, 1],
        )
        first, second, is_against = child_weights(
            one, two, bounds, output, constraint, rules.penalty
        )
        if is_against and outputs == 1:
            return -math.inf
        score += score_at(first, one[0], one[1], rules.penalty) + score_at(
            second, two[0], two[1], rules.penalty
        )
        hess, other_hess = hess + one[1], other_hess + two[1]
    is_allowed = are_heavy_enough(hess / outputs, other_hess / outputs, rules.penalty)
    return score if is_allowed else -math.inf
