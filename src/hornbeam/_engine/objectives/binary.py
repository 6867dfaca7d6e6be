"""The logistic and hinge losses, for labels from 0 to 1."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Array, Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.elementary import sigmoid
from hornbeam._engine.maths.links import Heaviside, Log, Sigmoid
from hornbeam._engine.maths.losses import TINY, Loss, derivatives
from hornbeam._engine.objectives.base import PredictionKind, TaskName, minimise_convex, value_range
from hornbeam._engine.objectives.rowwise import SCALES_POSITIVES, RowWiseObjective, weighted_mean
from hornbeam._engine.runtime.jit import case

_LEAST_PROBABILITY = np.float32(1e-6)


class _BinaryObjective(RowWiseObjective):
    task: ClassVar[TaskName] = "binary"
    label_rule = "from 0 to 1"

    def are_valid(self, labels: F32) -> Array:
        return (labels >= 0) & (labels <= 1)


class HingeLoss(NamedTuple):
    margin: float = 1.0


@case(derivatives, HingeLoss)
def _hinge(loss: HingeLoss, margin: float, label: float) -> tuple[float, float]:
    sign = 2.0 * label - 1.0
    return (-sign, 1.0) if sign * margin < loss.margin else (0.0, 0.0)


class Hinge(_BinaryObjective):
    """The hinge loss, which predicts 0 or 1 and no probability."""

    name = "binary:hinge"
    default_metric = "error"
    link = Heaviside()
    predicts = "class"
    margin_scale = "score"

    def loss(self) -> Loss:
        return HingeLoss()

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """The majority class, as in XGBoost."""
        return float(weighted_mean(device, labels, weights) > 0.5)

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float]:
        """The loss is piecewise linear, so Newton's method would stop short."""
        columns = zip(dataset.labels("Training"), offsets.T, strict=True)
        return [_hinge_intercept(device, *column, dataset.weights) for column in columns]


def _hinge_intercept(device: Device, labels: F32, offsets: F32, weights: F32) -> float:
    signs = 2 * labels - 1

    def slope(intercept: float) -> float:
        is_active = signs * (offsets + intercept) < 1
        return device.total(device.put(-signs * weights * is_active))

    low, high = value_range(device, offsets)
    return minimise_convex(slope, -1 - high, 1 - low)


class LogisticLoss(NamedTuple):
    scale_pos_weight: float


@case(derivatives, LogisticLoss)
def _logistic(loss: LogisticLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    probability = sigmoid(margin)
    return (probability - label) * weight, max(probability * (1.0 - probability), TINY) * weight


class RawLogistic(_BinaryObjective):
    """The logistic loss, with margins as its predictions."""

    name = "binary:logitraw"
    default_metric = "logloss"
    own_params = SCALES_POSITIVES
    predicts: ClassVar[PredictionKind] = "margin"
    has_probabilities = True
    margin_scale = "log-odds"

    def loss(self) -> Loss:
        return LogisticLoss(self.params.scale_pos_weight)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """The mean label or, under `scale_pos_weight`, one Newton step from 0, as in XGBoost."""
        mean = self.mean_with_positives_scaled(device, labels, weights)
        if self.params.scale_pos_weight == 1:
            return mean
        return self.base_score_of(device, np.array([4 * (mean - 0.5)], np.float32))[0]

    def probabilities(self, device: Device, margins: Tensor) -> Tensor:
        return device.link(Sigmoid(), margins)


class Logistic(RawLogistic):
    """The logistic loss, with probabilities as its predictions."""

    name = "binary:logistic"
    link = Sigmoid()
    predicts = "probability"

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        if not 0 <= min(base_score) <= max(base_score) <= 1:
            raise HornbeamError(
                f"base_score must be from 0 to 1 for {self.name}, not {base_score}."
            )
        # In float32, so that a model file means here what it means to XGBoost, even near 1.
        scores = np.array(base_score, np.float32)
        scores = np.clip(scores, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return -device.link(Log(), np.asarray(1 / scores - 1, np.float32))

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [float(value) for value in on_host(self.transform(device, margin.copy()))]


class LogisticRegression(Logistic):
    """The logistic loss, for labels that are proportions."""

    name = "reg:logistic"
    default_metric = "rmse"
    task = "regression"
