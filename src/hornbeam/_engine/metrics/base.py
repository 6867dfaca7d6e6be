"""What every metric provides."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._engine.arrays import F32, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require, require_classes
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.params import Params


class MetricInput(NamedTuple):
    """What a metric judges. Predictions are rows by outputs, and some row has weight."""

    device: Device
    predictions: Tensor
    dataset: Dataset
    params: Params
    name: str
    argument: float | None  # What follows the @ in the name.
    is_strict: bool  # Whether the name ends in -, so that a group with nothing relevant scores 0.
    exposure: F32 | None  # What each row's prediction is proportional to, if anything.

    @property
    def purpose(self) -> str:
        return f"The metric {self.name}"

    def matching_labels(self) -> F32:
        """A plane of labels for each output."""
        planes, outputs = self.dataset.labels(self.purpose), self.predictions.shape[1]
        if len(planes) != outputs:
            raise HornbeamError(
                f"{self.purpose} needs a label for each prediction, but a row has {len(planes)} "
                f"and {outputs}. For several classes, use mlogloss, merror or auc."
            )
        return planes

    def binary_labels(self) -> F32:
        return self.checked_labels(lambda labels: (labels >= 0) & (labels <= 1), "from 0 to 1")

    def checked_labels(self, are_valid: Callable[[F32], Any], rule: str) -> F32:
        labels, rule = self.matching_labels().T, f"{self.purpose} needs labels {rule}"
        self.dataset.derived(rule, lambda: require(are_valid(labels), labels, rule))
        return labels.T

    def class_labels(self) -> F32:
        classes, labels = self.predictions.shape[1], self.dataset.label(self.purpose)
        if classes == 1:
            raise HornbeamError(f"{self.purpose} needs a multi: objective. Use {self.name[1:]}.")
        self.dataset.derived(
            "classes", lambda: require_classes(labels, classes, self.purpose), classes
        )
        return labels

    def only_prediction(self) -> Tensor:
        if self.predictions.shape[1] != 1:
            raise HornbeamError(f"{self.purpose} needs a model with one output.")
        return self.predictions.ravel()


class Argument(NamedTuple):
    """What may follow the @."""

    words: str
    holds: Callable[[float], bool]
    is_required: bool = False


class Metric(NamedTuple):
    score: Callable[[MetricInput], float]
    maximize: bool = False
    argument: Argument | None = None
    has_strict_form: bool = False
    needs_probabilities: bool = False
    needs_exposure: bool = False
    needs_host: bool = False  # Whether it takes only predictions in ordinary memory.
