"""Regression by squared error, squared log error and the pseudo-Huber loss."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.backend import Device
from hornbeam._engine.maths.elementary import log
from hornbeam._engine.maths.links import Exp, Log
from hornbeam._engine.maths.losses import Loss, derivatives, huber_factor
from hornbeam._engine.objectives.rowwise import (
    SCALES_POSITIVES,
    RowWiseObjective,
    best_constant,
    weighted_mean,
)
from hornbeam._engine.params.objectives import ObjectiveParams
from hornbeam._engine.runtime.jit import case

_LEAST_LOG_ARGUMENT = _LEAST_LOG_HESSIAN = 1e-6  # As in XGBoost.


class SquaredLoss(NamedTuple):
    scale_pos_weight: float


@case(derivatives, SquaredLoss)
def _squared(loss: SquaredLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    return (margin - label) * weight, weight


class SquaredError(RowWiseObjective):
    """Half the squared error, which predicts the mean."""

    name = "reg:squarederror"
    default_metric = "rmse"
    own_params = SCALES_POSITIVES

    def loss(self) -> Loss:
        return SquaredLoss(self.params.scale_pos_weight)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        return self.mean_with_positives_scaled(device, labels, weights)


class SquaredLogLoss(NamedTuple):
    least_hessian: float = _LEAST_LOG_HESSIAN


@case(derivatives, SquaredLogLoss)
def _squared_log(loss: SquaredLogLoss, margin: float, label: float) -> tuple[float, float]:
    shifted = max(margin + 1.0, _LEAST_LOG_ARGUMENT)
    error = log(shifted / (label + 1.0))
    return error / shifted, max((1.0 - error) / (shifted * shifted), loss.least_hessian)


class SquaredLogError(RowWiseObjective):
    """Half the squared error of log(1 + y)."""

    name = "reg:squaredlogerror"
    default_metric = "rmsle"
    label_rule = "above -1"

    def are_valid(self, labels: F32) -> Array:
        return labels > -1

    def loss(self) -> Loss:
        return SquaredLogLoss()

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        mean = weighted_mean(device, device.link(Log(), labels.astype(np.float64) + 1), weights)
        return float(device.link(Exp(), np.array([mean]))[0] - 1)


class HuberLoss(NamedTuple):
    slope: float


@case(derivatives, HuberLoss)
def _huber(loss: HuberLoss, margin: float, label: float) -> tuple[float, float]:
    """Errors well beyond the slope get more than their own Hessian, whose Newton steps diverge.

    A parabola of curvature `factor` lies above the loss. With a third of that, no step raises the
    loss while `eta` is below 2/3, and one at the default `eta` nearly reaches the parabola's foot.
    """
    factor = huber_factor(margin - label, loss.slope)
    return (margin - label) * factor, factor * max(factor * factor, 1.0 / 3.0)


class PseudoHuberError(RowWiseObjective):
    """A loss that is quadratic for errors below `huber_slope`, and linear beyond."""

    name = "reg:pseudohubererror"
    default_metric = "mphe"
    own_params = ObjectiveParams("pseudo_huber_param", ("huber_slope",))

    def loss(self) -> Loss:
        return HuberLoss(self.params.huber_slope)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        return best_constant(device, self.loss(), labels, weights)
