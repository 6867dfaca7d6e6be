"""Losses with one output, in which each row stands alone."""

from collections.abc import Callable, Sequence

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.gradients import log
from hornbeam._engine.data.numbers import require
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.losses import LogisticLoss, Loss, SquaredLoss
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives.base import Objective

_LEAST_CHANCE = np.float32(1e-6)


class _Elementwise(Objective):
    loss_class: Callable[[float], Loss]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.outputs > 1:
            raise HornbeamError(
                f"num_class={model.num_class} needs a multi: objective, not {self.name}."
            )
        self.loss = self.loss_class(model.scale_pos_weight)

    def gradients(self, device: Device, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        device.gradients(self.loss, margins, labels, weights, out)

    def estimate_base_score(self, device: Device, labels: F32, weights: F32) -> list[float]:
        """As in XGBoost: the mean label or, under `scale_pos_weight`, one Newton step from 0."""
        scale_pos_weight = self.loss.scale_pos_weight
        planes = np.empty((2, len(labels)))
        planes[1] = weights if scale_pos_weight == 1 else self._scaled(labels, weights)
        np.multiply(planes[1], labels, out=planes[0])
        total, weight = device.totals(planes)
        if not weight:
            raise HornbeamError("scale_pos_weight is 0 and every label is 1, so no row has weight.")
        mean = float(total / weight)
        if scale_pos_weight == 1:
            return [mean]
        return self.base_score_of(device, np.array([self.newton_step(mean)], np.float32))

    def _scaled(self, labels: F32, weights: F32) -> F32:
        return np.where(labels == 1, self.loss.scale_pos_weight, 1.0) * weights

    def newton_step(self, mean_label: float) -> float:
        return mean_label


class SquaredError(_Elementwise):
    default_metric = "rmse"
    loss_class = SquaredLoss

    def check_labels(self, labels: F32) -> None:
        """Every finite label will do."""


class RawLogistic(_Elementwise):
    """The logistic loss, with margins as its predictions."""

    default_metric = "logloss"
    loss_class = LogisticLoss

    def check_labels(self, labels: F32) -> None:
        require((labels >= 0) & (labels <= 1), labels, f"{self.name} needs labels from 0 to 1")

    def newton_step(self, mean_label: float) -> float:
        return 4 * (mean_label - 0.5)

    def probabilities(self, device: Device, margins: F32) -> F32:
        return device.sigmoid(margins)


class Logistic(RawLogistic):
    def margin_of(self, base_score: Sequence[float]) -> F32:
        if not 0 <= base_score[0] <= 1:
            raise HornbeamError(
                f"base_score must be from 0 to 1 for {self.name}, not {base_score[0]:g}."
            )
        # In float32, so that a model file means here what it means to XGBoost, even near 1.
        chance = np.clip(np.float32(base_score[0]), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        return np.array([-log(float(1 / chance - 1))], np.float32)

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [float(device.sigmoid(margin.copy())[0])]

    def transform(self, device: Device, margins: F32) -> F32:
        return device.sigmoid(margins)


class LogisticRegression(Logistic):
    default_metric = "rmse"
