"""The accelerated failure time model (Barnwal, Cho and Hocking, 2022).

The logarithm of a time is the margin plus `scale` times standard noise, z. A label is a range of
times, and a row's loss is minus the logarithm of that range's likelihood.
"""

import math
from typing import NamedTuple

from hornbeam._engine.maths.elementary import LOG_ROOT_TWO_PI, exp, log, sigmoid
from hornbeam._engine.maths.losses import TINY
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.jit import inline, subroutine

_DISTRIBUTIONS = ("normal", "logistic", "extreme")
_NORMAL, _LOGISTIC, _EXTREME = range(3)

# XGBoost's limits on the derivatives and on a likelihood.
_LARGEST_DERIVATIVE, _LEAST_LIKELIHOOD = 15.0, 1e-12
_LEAST_MASS = 1e-250  # Below this, a range is so far out in a tail that its near end is all of it.


class AftDistribution(NamedTuple):
    """The distribution of the noise, and its scale."""

    family: int
    scale: float


def aft_distribution(params: Params) -> AftDistribution:
    distribution = _DISTRIBUTIONS.index(params.aft_loss_distribution)
    return AftDistribution(distribution, params.aft_loss_distribution_scale)


class _Point(NamedTuple):
    """The distribution at one z. Both tails are kept, since one minus a tail loses a small one."""

    below: float
    above: float
    density: float
    slope: float  # Of the density's logarithm.
    curvature: float  # Minus the second derivative of that.


@inline
def _normal_tail(distance: float, density: float) -> float:
    """The mass beyond a distance from 0: a power series near it, a continued fraction far out."""
    if distance < 3:
        series = 1.0
        for odd in range(81, 1, -2):
            series = 1.0 + series * distance * distance / odd
        return 0.5 - density * distance * series
    fraction = distance
    for term in range(48, 0, -1):
        fraction = distance + term / fraction
    return density / fraction


@subroutine
def _point(distribution: int, z: float) -> _Point:
    if math.isinf(z):
        return _Point(1.0 * (z > 0), 1.0 * (z < 0), 0.0, 0.0, 0.0)
    if distribution == _NORMAL:
        density = exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
        tail = _normal_tail(abs(z), density)
        below, above = (tail, 1.0 - tail) if z < 0 else (1.0 - tail, tail)
        return _Point(below, above, density, -z, 1.0)
    if distribution == _LOGISTIC:
        below, above = sigmoid(z), sigmoid(-z)
        return _Point(below, above, below * above, above - below, 2.0 * below * above)
    hazard = exp(z)
    above = exp(-hazard)
    below = 1.0 - above if hazard > 1e-5 else hazard * (1.0 - 0.5 * hazard)
    return _Point(below, above, exp(z - hazard), 1.0 - hazard, hazard)


@subroutine
def aft_terms(
    noise: AftDistribution, margin: float, lower: float, upper: float
) -> tuple[float, float, float]:
    """One row's loss, and its first and second derivatives by the margin."""
    start = (log(lower) - margin) / noise.scale if lower > 0 else -math.inf
    low = high = _point(noise.family, start)
    if upper > lower:
        end = (log(upper) - margin) / noise.scale if upper < math.inf else math.inf
        high = _point(noise.family, end)
    mass = low.above - high.above if start > 0 else high.below - low.below
    if mass > _LEAST_MASS:
        likelihood, grad = mass, (high.density - low.density) / mass
        hess = grad * grad - (high.density * high.slope - low.density * low.slope) / mass
    else:
        near = low if start > 0 else high
        likelihood = near.density / (noise.scale * lower) if upper == lower else 0.0
        grad, hess = near.slope, near.curvature
    return (
        -log(max(likelihood, _LEAST_LIKELIHOOD)),
        min(max(grad / noise.scale, -_LARGEST_DERIVATIVE), _LARGEST_DERIVATIVE),
        min(max(hess / (noise.scale * noise.scale), TINY), _LARGEST_DERIVATIVE),
    )
