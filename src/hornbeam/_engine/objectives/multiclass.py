"""The softmax loss, with one output for each class."""

import math
from typing import ClassVar

import numpy as np

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require_classes
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.links import Log
from hornbeam._engine.objectives.base import ObjectiveFunction, PredictionKind, RoundContext
from hornbeam._engine.params import Params
from hornbeam._engine.params.objectives import ObjectiveParams

_ABSENT_CLASS_SHARE = 1e-6


class SoftProb(ObjectiveFunction):
    """The softmax loss, with each class's probability as its predictions."""

    name = "multi:softprob"
    default_metric = "mlogloss"
    own_params = ObjectiveParams("softmax_multiclass_param", ("num_class",))
    task = "multiclass"
    predicts: ClassVar[PredictionKind] = "probability"
    has_probabilities = True
    margin_scale = "score"

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.classes = params.num_class
        if self.classes < 2:
            raise HornbeamError(f"{self.name} needs num_class, the number of classes: 2 or more.")

    def check_labels(self, dataset: Dataset) -> None:
        require_classes(dataset.label(self.name), self.classes, self.name)

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        labels, weights = context.dataset.label(self.name), context.dataset.weights
        device.softmax_gradients(device.softmax(margins.copy()), labels, weights, out)

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        """The logarithm of each class's share, centred on 0."""
        planes, classes = dataset.weights[None], dataset.label(self.name).astype(np.int32)
        scales = np.array([spread.scale for spread in device.measure(planes)])
        masses = device.sums_by_group(planes, scales, classes, self.classes)[:, 0]
        logs = device.link(Log(), masses / masses.sum() + _ABSENT_CLASS_SHARE).tolist()
        centre = math.fsum(logs) / self.classes
        return [value - centre for value in logs]

    def transform(self, device: Device, margins: Tensor) -> Tensor:
        return device.softmax(margins)


class SoftMax(SoftProb):
    """The softmax loss, with the likeliest class as its prediction."""

    name = "multi:softmax"
    predicts = "class"

    def predict(self, device: Device, margins: Tensor) -> Tensor:
        return device.argmax(margins)
