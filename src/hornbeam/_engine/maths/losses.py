"""Each loss's derivatives for one row.

A class holds a loss's settings, and selects its formula when a kernel is compiled.
"""

import math
from typing import NamedTuple

from hornbeam._engine.maths.elementary import exp, log, sigmoid
from hornbeam._engine.runtime.jit import case, generic, inline

TINY = 1e-16  # The least Hessian of a probability, and the least probability in a log loss.

# XGBoost's constants, which decide how its users' settings behave.
_LEAST_LOG_ARGUMENT = _LEAST_LOG_HESSIAN = 1e-6
_QUANTILE_SMOOTHING, _LEAST_QUANTILE_CURVATURE = 0.04, 3e-4


class SquaredLoss(NamedTuple):
    scale_pos_weight: float


class LogisticLoss(NamedTuple):
    scale_pos_weight: float


class GammaLoss(NamedTuple):
    scale_pos_weight: float


class PoissonLoss(NamedTuple):
    max_delta_step: float


class TweedieLoss(NamedTuple):
    power: float


class SquaredLogLoss(NamedTuple):
    least_hessian: float = _LEAST_LOG_HESSIAN


class HuberLoss(NamedTuple):
    slope: float


class AbsoluteLoss(NamedTuple):
    """The pseudo-Huber loss at the errors' own scale, with a Hessian that bounds it from above."""

    scale: float


class QuantileLoss(NamedTuple):
    """The pinball loss with its corner rounded, in units of the errors' own scale."""

    level: float
    scale: float


class ExpectileLoss(NamedTuple):
    level: float


class HingeLoss(NamedTuple):
    margin: float = 1.0


class UserLoss(NamedTuple):
    """The base of the classes that `translation` makes, one for each of the user's functions."""

    unused: float = 0.0  # A tuple needs a field for Numba to know it by its class.


Loss = (
    SquaredLoss
    | LogisticLoss
    | GammaLoss
    | PoissonLoss
    | TweedieLoss
    | SquaredLogLoss
    | HuberLoss
    | AbsoluteLoss
    | QuantileLoss
    | ExpectileLoss
    | HingeLoss
    | UserLoss
)


@generic
def derivatives(loss: Loss, margin: float, label: float) -> tuple[float, float]:
    """The loss's first and second derivatives by the margin, for a row of weight 1."""
    raise NotImplementedError


@case(derivatives, SquaredLoss)
def _squared(loss: SquaredLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    return (margin - label) * weight, weight


@case(derivatives, LogisticLoss)
def _logistic(loss: LogisticLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    chance = sigmoid(margin)
    return (chance - label) * weight, max(chance * (1.0 - chance), TINY) * weight


@case(derivatives, GammaLoss)
def _gamma(loss: GammaLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    ratio = label * exp(-margin)
    return (1.0 - ratio) * weight, ratio * weight


@case(derivatives, PoissonLoss)
def _poisson(loss: PoissonLoss, margin: float, label: float) -> tuple[float, float]:
    """The Hessian is the largest that a step could meet."""
    mean = exp(margin)
    return mean - label, mean * exp(loss.max_delta_step)


@case(derivatives, TweedieLoss)
def _tweedie(loss: TweedieLoss, margin: float, label: float) -> tuple[float, float]:
    falling, rising = label * exp((1.0 - loss.power) * margin), exp((2.0 - loss.power) * margin)
    return rising - falling, (2.0 - loss.power) * rising + (loss.power - 1.0) * falling


@case(derivatives, SquaredLogLoss)
def _squared_log(loss: SquaredLogLoss, margin: float, label: float) -> tuple[float, float]:
    shifted = max(margin + 1.0, _LEAST_LOG_ARGUMENT)
    error = log(shifted / (label + 1.0))
    return error / shifted, max((1.0 - error) / (shifted * shifted), loss.least_hessian)


@inline
def _flattening(error: float, scale: float) -> float:
    """From 1 at no error, toward scale / |error|."""
    norm = math.sqrt(scale * scale + error * error)
    return scale / norm if norm > 0 else 1.0


@case(derivatives, HuberLoss)
def _huber(loss: HuberLoss, margin: float, label: float) -> tuple[float, float]:
    """Errors well beyond the slope get more than their own Hessian, whose Newton steps diverge.

    A parabola of curvature `factor` lies above the loss. With a third of that, no step raises the
    loss while `eta` is below 2/3, and one at the default `eta` nearly reaches the parabola's foot.
    """
    factor = _flattening(margin - label, loss.slope)
    return (margin - label) * factor, factor * max(factor * factor, 1.0 / 3.0)


@case(derivatives, AbsoluteLoss)
def _absolute(loss: AbsoluteLoss, margin: float, label: float) -> tuple[float, float]:
    factor = _flattening(margin - label, loss.scale)
    return (margin - label) * factor, factor


@case(derivatives, QuantileLoss)
def _quantile(loss: QuantileLoss, margin: float, label: float) -> tuple[float, float]:
    if loss.scale == 0:
        return 0.0, 0.0
    x = (margin - label) / (_QUANTILE_SMOOTHING * loss.scale)
    tanh = 2.0 * sigmoid(2.0 * x) - 1.0
    secant = max(tanh / x, _LEAST_QUANTILE_CURVATURE) if abs(x) > 1e-5 else 1.0
    return loss.scale * (0.5 * (tanh + 1.0) - loss.level), 0.5 / _QUANTILE_SMOOTHING * secant


@case(derivatives, ExpectileLoss)
def _expectile(loss: ExpectileLoss, margin: float, label: float) -> tuple[float, float]:
    side = 1.0 - loss.level if margin >= label else loss.level
    return side * (margin - label), side


@case(derivatives, HingeLoss)
def _hinge(loss: HingeLoss, margin: float, label: float) -> tuple[float, float]:
    sign = 2.0 * label - 1.0
    return (-sign, 1.0) if sign * margin < loss.margin else (0.0, 0.0)


@inline
def softmax_derivatives(chance: float, is_label: bool) -> tuple[float, float]:
    """The gradient for one class, and twice the Hessian's diagonal, which bounds the Hessian."""
    return chance - is_label, max(2.0 * chance * (1.0 - chance), TINY)
