"""Losses whose best constant is a quantile or an expectile of the labels.

The absolute and pinball losses have no curvature, so each round rounds their corner, at a scale
that it takes from the errors. These are XGBoost's surrogates.
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Tensor, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.elementary import sigmoid
from hornbeam._engine.maths.links import Exp, Log, Sigmoid, SoftPlus
from hornbeam._engine.maths.losses import derivatives, huber_factor
from hornbeam._engine.maths.row_errors import ROOT, Distance
from hornbeam._engine.objectives.base import (
    ObjectiveFunction,
    RoundContext,
    minimise_convex,
    value_range,
)
from hornbeam._engine.objectives.rowwise import best_constant
from hornbeam._engine.params import Params
from hornbeam._engine.params.objectives import ObjectiveParams
from hornbeam._engine.runtime.jit import case

_LEAST_GAP = np.float32(1e-6)  # Between neighbouring expectiles, as in XGBoost.
_QUANTILE_SMOOTHING, _LEAST_QUANTILE_CURVATURE = 0.04, 3e-4  # XGBoost's too.


def _error_scale(device: Device, dataset: Dataset, margins: Tensor, labels: F32) -> float:
    """The square of the mean root of the errors, which outliers hardly move."""
    roots = device.errors(Distance(ROOT), margins[:, None], labels, dataset.weights)
    root = device.total(roots) / device.total_weight(dataset)
    return root * root


def _quantile(device: Device, dataset: Dataset, labels: F32, level: float) -> float:
    """The weighted quantile: the least label with that share of the weight at or below it."""
    (own, weights), whole = (
        device.put_cached((labels, dataset.weights)),
        device.total_weight(dataset),
    )

    def slope(value: float) -> float:
        below = device.total(weights * np.greater_equal(value, own))
        return below - level * whole if below else -1.0

    return minimise_convex(slope, *value_range(device, labels))


class AbsoluteLoss(NamedTuple):
    """The pseudo-Huber loss at the errors' own scale, with a Hessian that bounds it from above."""

    scale: float


@case(derivatives, AbsoluteLoss)
def _absolute(loss: AbsoluteLoss, margin: float, label: float) -> tuple[float, float]:
    factor = huber_factor(margin - label, loss.scale)
    return (margin - label) * factor, factor


class AbsoluteError(ObjectiveFunction):
    """The absolute error, which predicts the median."""

    name = "reg:absoluteerror"
    default_metric = "mae"

    def count_outputs(self, label_columns: int) -> int:
        return label_columns

    def check_labels(self, dataset: Dataset) -> None:
        dataset.labels("Training")

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        dataset = context.dataset
        for output, labels in enumerate(dataset.labels("Training")):
            loss = AbsoluteLoss(_error_scale(device, dataset, margins[:, output], labels))
            device.gradients(loss, margins[:, output], labels, dataset.weights, out[output])

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [_quantile(device, dataset, labels, 0.5) for labels in dataset.labels("Training")]

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float]:
        residuals = dataset.labels("Training") - offsets.T
        return [_quantile(device, dataset, each.copy(), 0.5) for each in residuals]


class _MultiLevelObjective(ObjectiveFunction):
    """An objective with one output for each level, all for the same labels."""

    level_parameter: ClassVar[str]

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.levels: tuple[float, ...] = getattr(params, self.level_parameter)
        if not self.levels:
            raise HornbeamError(
                f"{self.name} needs {self.level_parameter}: a level or a list of them."
            )

    def count_outputs(self, label_columns: int) -> int:
        return len(self.levels)

    def check_labels(self, dataset: Dataset) -> None:
        dataset.label(self.name)


class QuantileLoss(NamedTuple):
    """The pinball loss with its corner rounded, in units of the errors' own scale."""

    level: float
    scale: float


@case(derivatives, QuantileLoss)
def _pinball(loss: QuantileLoss, margin: float, label: float) -> tuple[float, float]:
    if loss.scale == 0:
        return 0.0, 0.0
    x = (margin - label) / (_QUANTILE_SMOOTHING * loss.scale)
    tanh = 2.0 * sigmoid(2.0 * x) - 1.0
    secant = max(tanh / x, _LEAST_QUANTILE_CURVATURE) if abs(x) > 1e-5 else 1.0
    return loss.scale * (0.5 * (tanh + 1.0) - loss.level), 0.5 / _QUANTILE_SMOOTHING * secant


class QuantileError(_MultiLevelObjective):
    """The pinball loss, which predicts quantiles."""

    name = "reg:quantileerror"
    default_metric = "quantile"
    level_parameter = "quantile_alpha"
    own_params = ObjectiveParams("quantile_loss_param", (level_parameter,))

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        dataset, labels = context.dataset, context.dataset.label(self.name)
        for output, level in enumerate(self.levels):
            loss = QuantileLoss(level, _error_scale(device, dataset, margins[:, output], labels))
            device.gradients(loss, margins[:, output], labels, dataset.weights, out[output])

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [_quantile(device, dataset, dataset.label(self.name), each) for each in self.levels]

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float]:
        labels = dataset.label(self.name)
        return [
            _quantile(device, dataset, labels - offset, level)
            for offset, level in zip(offsets.T, self.levels, strict=True)
        ]

    def transform(self, device: Device, margins: Tensor) -> Tensor:
        """The margins in ascending order, so that quantiles never cross."""
        return device.sort_rows(margins)


class ExpectileLoss(NamedTuple):
    level: float


@case(derivatives, ExpectileLoss)
def _expectile(loss: ExpectileLoss, margin: float, label: float) -> tuple[float, float]:
    side = 1.0 - loss.level if margin >= label else loss.level
    return side * (margin - label), side


class ExpectileError(_MultiLevelObjective):
    """The asymmetric squared error, which predicts expectiles.

    After the first, a margin gives the gap up to the next expectile, so that they never cross.
    """

    name = "reg:expectileerror"
    default_metric = "expectile"
    level_parameter = "expectile_alpha"
    own_params = ObjectiveParams("expectile_loss_param", (level_parameter,))

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        labels, weights = context.dataset.label(self.name), context.dataset.weights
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
        return [float(value) for value in on_host(self.transform(device, margin[None].copy()))[0]]

    def transform(self, device: Device, margins: Tensor) -> Tensor:
        margins[:, 1:] = device.link(SoftPlus(), margins[:, 1:].copy()) + _LEAST_GAP
        for output in range(1, margins.shape[1]):
            margins[:, output] += margins[:, output - 1]
        return margins
