"""The softmax loss, with one output for each class."""

import math

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.gradients import log
from hornbeam._engine.data.numbers import require_classes
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives.base import Objective

_ABSENT_CLASS_SHARE = 1e-6


class SoftProb(Objective):
    default_metric = "mlogloss"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.classes = model.num_class
        if self.classes < 2:
            raise HornbeamError(f"{self.name} needs num_class, the number of classes: 2 or more.")

    def check_labels(self, labels: F32) -> None:
        require_classes(labels, self.classes, self.name)

    def gradients(self, device: Device, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        device.softmax_gradients(device.softmax(margins.copy()), labels, weights, out)

    def estimate_base_score(self, device: Device, labels: F32, weights: F32) -> list[float]:
        """The logarithm of each class's share, centred on 0."""
        masses = [
            device.totals((weights * (labels == label))[None])[0] for label in range(self.classes)
        ]
        total = math.fsum(masses)
        logs = [log(mass / total + _ABSENT_CLASS_SHARE) for mass in masses]
        centre = math.fsum(logs) / self.classes
        return [value - centre for value in logs]

    def transform(self, device: Device, margins: F32) -> F32:
        return device.softmax(margins)


class SoftMax(SoftProb):
    """Predicts the likeliest class."""

    def predict(self, device: Device, margins: F32) -> F32:
        return np.asarray(margins.argmax(axis=1, keepdims=True), np.float32)
