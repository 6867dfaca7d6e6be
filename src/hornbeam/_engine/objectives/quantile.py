"""Losses whose best constant is a quantile or an expectile of the labels.

The absolute and pinball losses have no curvature, so each round rounds their corner, at a scale
that it takes from the errors. These are XGBoost's surrogates.
"""

from collections.abc import Sequence

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.links import Exp, Log, Sigmoid, SoftPlus
from hornbeam._engine.maths.losses import AbsoluteLoss, ExpectileLoss, QuantileLoss
from hornbeam._engine.maths.row_errors import ROOT, Distance
from hornbeam._engine.objectives.base import Objective, Task, lowest_point, range_of
from hornbeam._engine.objectives.elementwise import best_constant
from hornbeam._engine.params import Params

_LEAST_GAP = np.float32(1e-6)  # Between neighbouring expectiles, as in XGBoost.


def _error_scale(device: Device, dataset: Dataset, margins: F32, labels: F32) -> float:
    """The square of the mean root of the errors, which outliers hardly move."""
    roots = device.errors(Distance(ROOT), margins[:, None], labels, dataset.weights)
    root = device.total(roots) / device.total_weight(dataset)
    return root * root


def _quantile(device: Device, dataset: Dataset, labels: F32, level: float) -> float:
    """The least label that has that share of the weight at or below it."""
    (own, weights), whole = device.keep((labels, dataset.weights)), device.total_weight(dataset)

    def slope(value: float) -> float:
        below = device.total(weights * np.greater_equal(value, own))
        return below - level * whole if below else -1.0

    return lowest_point(slope, *range_of(device, labels))


class AbsoluteError(Objective):
    default_metric = "mae"

    def count_outputs(self, label_columns: int) -> int:
        return label_columns

    def check_labels(self, dataset: Dataset) -> None:
        dataset.labels("Training")

    def gradients(self, device: Device, task: Task, margins: F32, out: F32) -> None:
        dataset = task.dataset
        for output, labels in enumerate(dataset.labels("Training")):
            loss = AbsoluteLoss(_error_scale(device, dataset, margins[:, output], labels))
            device.gradients(loss, margins[:, output], labels, dataset.weights, out[output])

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [_quantile(device, dataset, labels, 0.5) for labels in dataset.labels("Training")]


class _Levels(Objective):
    """One output for each level, all for the same labels."""

    parameter: str

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.levels: tuple[float, ...] = getattr(params, self.parameter)
        if not self.levels:
            raise HornbeamError(f"{self.name} needs {self.parameter}: a level or a list of them.")

    def count_outputs(self, label_columns: int) -> int:
        return len(self.levels)

    def check_labels(self, dataset: Dataset) -> None:
        dataset.label(self.name)


class QuantileError(_Levels):
    default_metric, parameter = "quantile", "quantile_alpha"

    def gradients(self, device: Device, task: Task, margins: F32, out: F32) -> None:
        dataset, labels = task.dataset, task.dataset.label(self.name)
        for output, level in enumerate(self.levels):
            loss = QuantileLoss(level, _error_scale(device, dataset, margins[:, output], labels))
            device.gradients(loss, margins[:, output], labels, dataset.weights, out[output])

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [_quantile(device, dataset, dataset.label(self.name), each) for each in self.levels]

    def transform(self, device: Device, margins: F32) -> F32:
        """Sorted, so that quantiles never cross."""
        return device.sort_rows(margins)


class ExpectileError(_Levels):
    """After the first, a margin gives the gap up to the next expectile, so they never cross."""

    default_metric, parameter = "expectile", "expectile_alpha"

    def gradients(self, device: Device, task: Task, margins: F32, out: F32) -> None:
        labels, weights = task.dataset.label(self.name), task.dataset.weights
        predictions = self.transform(device, margins.copy())
        for output in reversed(range(len(self.levels))):
            loss = ExpectileLoss(self.levels[output])
            device.gradients(loss, predictions[:, output], labels, weights, out[output])
            if output + 1 < len(self.levels):  # A gap moves every expectile above it.
                out[output] += out[output + 1]
        slopes = device.link(Sigmoid(), margins[:, 1:].T.copy())
        out[1:, 0] *= slopes
        out[1:, 1] *= slopes * slopes

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        labels, weights = dataset.label(self.name), dataset.weights
        return [best_constant(device, ExpectileLoss(each), labels, weights) for each in self.levels]

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        scores = np.array(base_score, np.float32)
        gaps = np.maximum(np.diff(scores) - _LEAST_GAP, _LEAST_GAP).astype(np.float64)
        scores[1:] = gaps + device.link(Log(), 1 - device.link(Exp(), -gaps))
        return scores

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [float(value) for value in self.transform(device, margin[None].copy())[0]]

    def transform(self, device: Device, margins: F32) -> F32:
        margins[:, 1:] = device.link(SoftPlus(), margins[:, 1:].copy()) + _LEAST_GAP
        for output in range(1, margins.shape[1]):
            margins[:, output] += margins[:, output - 1]
        return margins
