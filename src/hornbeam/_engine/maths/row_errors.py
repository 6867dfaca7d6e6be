"""What one row adds to each metric that is a mean over rows. Classes select formulas."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.maths.elementary import exp, log, log_factorial
from hornbeam._engine.maths.losses import TINY
from hornbeam._engine.runtime.jit import case, generic, inline

ABSOLUTE, SQUARED, ROOT, RELATIVE = range(4)


class Distance(NamedTuple):
    """A form of the error's size, with a factor for predictions that are too high or too low."""

    form: int
    above: float = 1.0
    below: float = 1.0


class SquaredLogDistance(NamedTuple):
    shift: float = 1.0


class HuberError(NamedTuple):
    slope: float


class PoissonLogLoss(NamedTuple):
    least: float = TINY


class GammaLogLoss(NamedTuple):
    least: float = 1e-6


class GammaDeviance(NamedTuple):
    shift: float = 1e-6


class TweedieLogLoss(NamedTuple):
    power: float


class TweedieDeviance(NamedTuple):
    power: float


class BinaryLogLoss(NamedTuple):
    least: float = TINY


class BinaryError(NamedTuple):
    threshold: float


class ClassLogLoss(NamedTuple):
    least: float = TINY


class ClassError(NamedTuple):
    classes: int


RowMetric = (
    Distance
    | SquaredLogDistance
    | HuberError
    | PoissonLogLoss
    | GammaLogLoss
    | GammaDeviance
    | TweedieLogLoss
    | TweedieDeviance
    | BinaryLogLoss
    | BinaryError
    | ClassLogLoss
    | ClassError
)


@generic
def row_error(metric: RowMetric, prediction: F32, label: float) -> float:
    """`prediction` has one value, or one for each class."""
    raise NotImplementedError


@inline
def _only(prediction: F32) -> float:
    return float(np.float64(prediction[0]))


@inline
def _log_or_nan(x: float) -> float:
    return log(x) if 0 < x < math.inf else math.nan


@case(row_error, Distance)
def _distance(metric: Distance, prediction: F32, label: float) -> float:
    error = _only(prediction) - label
    size = abs(error)
    if metric.form == SQUARED:
        size *= size
    elif metric.form == ROOT:
        size = math.sqrt(size)
    elif metric.form == RELATIVE:
        size /= abs(label)
    return size * (metric.above if error >= 0 else metric.below)


@case(row_error, SquaredLogDistance)
def _squared_log(metric: SquaredLogDistance, prediction: F32, label: float) -> float:
    error = _log_or_nan((_only(prediction) + metric.shift) / (label + metric.shift))
    return error * error


@case(row_error, HuberError)
def _huber(metric: HuberError, prediction: F32, label: float) -> float:
    error = _only(prediction) - label
    return error * error / (1.0 + math.sqrt(1.0 + error * error / (metric.slope * metric.slope)))


@case(row_error, PoissonLogLoss)
def _poisson(metric: PoissonLogLoss, prediction: F32, label: float) -> float:
    mean = max(_only(prediction), metric.least)
    return log_factorial(label) + mean - label * _log_or_nan(mean)


@case(row_error, GammaLogLoss)
def _gamma(metric: GammaLogLoss, prediction: F32, label: float) -> float:
    mean = max(_only(prediction), metric.least)
    return label / mean + _log_or_nan(mean)


@case(row_error, GammaDeviance)
def _gamma_deviance(metric: GammaDeviance, prediction: F32, label: float) -> float:
    ratio = (label + metric.shift) / (_only(prediction) + metric.shift)
    return 2.0 * (ratio - 1.0 - _log_or_nan(ratio))


@case(row_error, TweedieLogLoss)
def _tweedie(metric: TweedieLogLoss, prediction: F32, label: float) -> float:
    """At a power of 1 the first term has no limit, so it is Poisson's."""
    logarithm = _log_or_nan(_only(prediction))
    lower, upper = 1.0 - metric.power, 2.0 - metric.power
    linear = exp(lower * logarithm) / lower if lower else logarithm
    return exp(upper * logarithm) / upper - label * linear + 0.0 * logarithm  # Keeps a NaN.


@case(row_error, TweedieDeviance)
def _tweedie_deviance(metric: TweedieDeviance, prediction: F32, label: float) -> float:
    """Twice the loss, less what predicting the label would lose. A power of 1 gives Poisson's."""
    of_mean = _log_or_nan(_only(prediction))
    lower, upper = 1.0 - metric.power, 2.0 - metric.power
    half = exp(upper * of_mean) / upper
    if label > 0:
        of_label = _log_or_nan(label)
        gap = of_label - of_mean
        if lower:
            gap = (exp(lower * of_label) - exp(lower * of_mean)) / lower
        half += label * gap - exp(upper * of_label) / upper
    return 2.0 * half + 0.0 * of_mean  # Keeps a NaN.


@case(row_error, BinaryLogLoss)
def _binary_log_loss(metric: BinaryLogLoss, prediction: F32, label: float) -> float:
    probability = _only(prediction)
    hit, miss = log(max(probability, metric.least)), log(max(1.0 - probability, metric.least))
    return -label * hit - (1.0 - label) * miss


@case(row_error, BinaryError)
def _binary_error(metric: BinaryError, prediction: F32, label: float) -> float:
    return 1.0 - label if prediction[0] > np.float32(metric.threshold) else label


@case(row_error, ClassLogLoss)
def _class_log_loss(metric: ClassLogLoss, prediction: F32, label: float) -> float:
    return -log(max(_only(prediction[int(label) :]), metric.least))


@case(row_error, ClassError)
def _class_error(metric: ClassError, prediction: F32, label: float) -> float:
    best = 0
    for index in range(1, metric.classes):
        if prediction[index] > prediction[best]:
            best = index
    return 0.0 if best == label else 1.0
