"""Each loss's derivatives, and each metric's loss, for one row.

A class holds a loss's settings, and selects its formula when a kernel is compiled.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.maths.elementary import log, sigmoid
from hornbeam._engine.runtime.jit import case, generic, inline

TINY = 1e-16  # The least Hessian of a probability, and the least probability in a log loss.


class SquaredLoss(NamedTuple):
    scale_pos_weight: float


class LogisticLoss(NamedTuple):
    scale_pos_weight: float


Loss = SquaredLoss | LogisticLoss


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


@inline
def softmax_derivatives(chance: float, is_label: bool) -> tuple[float, float]:
    """The gradient for one class, and twice the Hessian's diagonal, which bounds the Hessian."""
    return chance - is_label, max(2.0 * chance * (1.0 - chance), TINY)


class PowerError(NamedTuple):
    squared: bool


class BinaryLogLoss(NamedTuple):
    least: float = TINY


class BinaryError(NamedTuple):
    threshold: float


class ClassLogLoss(NamedTuple):
    least: float = TINY


class ClassError(NamedTuple):
    classes: int


RowMetric = PowerError | BinaryLogLoss | BinaryError | ClassLogLoss | ClassError


@generic
def row_loss(metric: RowMetric, prediction: F32, label: float) -> float:
    """What one row adds to a metric. `prediction` has a value for each output."""
    raise NotImplementedError


@case(row_loss, PowerError)
def _power_error(metric: PowerError, prediction: F32, label: float) -> float:
    error = float(abs(np.float64(prediction[0]) - label))
    return error * error if metric.squared else error


@case(row_loss, BinaryLogLoss)
def _binary_log_loss(metric: BinaryLogLoss, prediction: F32, label: float) -> float:
    chance = float(np.float64(prediction[0]))
    hit, miss = log(max(chance, metric.least)), log(max(1.0 - chance, metric.least))
    return -label * hit - (1.0 - label) * miss


@case(row_loss, BinaryError)
def _binary_error(metric: BinaryError, prediction: F32, label: float) -> float:
    return 1.0 - label if prediction[0] > np.float32(metric.threshold) else label


@case(row_loss, ClassLogLoss)
def _class_log_loss(metric: ClassLogLoss, prediction: F32, label: float) -> float:
    return -log(max(prediction[int(label)], metric.least))


@case(row_loss, ClassError)
def _class_error(metric: ClassError, prediction: F32, label: float) -> float:
    best = 0
    for index in range(1, metric.classes):
        if prediction[index] > prediction[best]:
            best = index
    return float(best != label)
