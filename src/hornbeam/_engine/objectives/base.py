"""What every objective provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.model.forest import Model


class Objective(ABC):
    """A loss, and the link between its margins and its predictions."""

    default_metric: str

    def __init__(self, model: Model) -> None:
        """Take the loss's settings from the model, and raise if they do not suit it."""
        self.name = model.objective

    @abstractmethod
    def check_labels(self, labels: F32) -> None:
        """Raise if a label, known to be finite, is outside the loss's domain."""

    @abstractmethod
    def gradients(self, device: Device, margins: F32, labels: F32, weights: F32, out: F32) -> None:
        """Fill `out`, which is (outputs, 2, rows), with weighted gradients and Hessians."""

    @abstractmethod
    def estimate_base_score(self, device: Device, labels: F32, weights: F32) -> list[float]:
        """The constant that training starts from, as a model file states it."""

    def margin_of(self, base_score: Sequence[float]) -> F32:
        return np.array(base_score, np.float32)

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        """The inverse of `margin_of`."""
        return [float(value) for value in margin]

    # These three may overwrite the margins.

    def transform(self, device: Device, margins: F32) -> F32:
        """Margins through the link: the scale on which metrics work."""
        return margins

    def predict(self, device: Device, margins: F32) -> F32:
        return self.transform(device, margins)

    def probabilities(self, device: Device, margins: F32) -> F32:
        """For a metric that has a meaning for probabilities alone."""
        return self.transform(device, margins)
