"""Losses in which each row stands alone, with an output for each column of the labels."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths import losses
from hornbeam._engine.maths.links import Exp, Log, Sigmoid, Step
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.objectives.base import LogLink, Objective, Task, lowest_point, range_of

_LEAST_CHANCE = np.float32(1e-6)


def weighted_mean(device: Device, values: Array, weights: Array) -> float:
    is_weighted = (weights != 1).any()
    products, weights = device.keep((values, weights))
    if is_weighted:
        products = products.astype(np.float64)
        products *= weights
    total, weight = device.total(products), device.total(weights)
    if not weight:
        raise HornbeamError("scale_pos_weight is 0 and every label is 1, so no row has weight.")
    return total / weight


def best_constant(device: Device, loss: Loss, labels: F32, weights: F32) -> float:
    """For a convex loss whose best constant lies among the labels."""
    margins, out = (device.empty((*more, len(labels)), np.float32) for more in ((), (2,)))
    shares = weights / range_of(device, weights)[1]  # So that no product overflows.

    def slope(margin: float) -> float:
        margins.fill(margin)
        device.gradients(loss, margins, labels, shares, out)
        return device.total(out[0])

    return lowest_point(slope, *range_of(device, labels))


class Elementwise(Objective):
    label_rule = ""

    def count_outputs(self, label_columns: int) -> int:
        return label_columns

    def are_valid(self, labels: F32) -> Array:
        return np.ones(1, np.bool_)

    def check_labels(self, dataset: Dataset) -> None:
        labels = dataset.require("label", "Training")
        require(self.are_valid(labels), labels, f"{self.name} needs labels {self.label_rule}")

    @abstractmethod
    def loss(self) -> Loss: ...

    def gradients(self, device: Device, task: Task, margins: F32, out: F32) -> None:
        for output, labels in enumerate(task.dataset.labels("Training")):
            device.gradients(
                self.loss(), margins[:, output], labels, task.dataset.weights, out[output]
            )

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [self.estimate(device, each, dataset.weights) for each in dataset.labels("Training")]

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """One output's base score. For a loss that is a likelihood, the mean is the best."""
        return weighted_mean(device, labels, weights)

    def _with_positives_scaled(self, labels: F32, weights: F32) -> Array:
        return np.where(labels == 1, self.params.scale_pos_weight, 1.0) * weights


class SquaredError(Elementwise):
    default_metric = "rmse"

    def loss(self) -> Loss:
        return losses.SquaredLoss(self.params.scale_pos_weight)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        is_scaled = self.params.scale_pos_weight != 1
        scaled = self._with_positives_scaled(labels, weights) if is_scaled else weights
        return weighted_mean(device, labels, scaled)


class SquaredLogError(Elementwise):
    default_metric, label_rule = "rmsle", "above -1"

    def are_valid(self, labels: F32) -> Array:
        return labels > -1

    def loss(self) -> Loss:
        return losses.SquaredLogLoss()

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        mean = weighted_mean(device, device.link(Log(), labels.astype(np.float64) + 1), weights)
        return float(device.link(Exp(), np.array([mean]))[0] - 1)


class PseudoHuberError(Elementwise):
    default_metric = "mphe"

    def loss(self) -> Loss:
        return losses.HuberLoss(self.params.huber_slope)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        return best_constant(device, self.loss(), labels, weights)


class _Binary(Elementwise):
    label_rule = "from 0 to 1"

    def are_valid(self, labels: F32) -> Array:
        return (labels >= 0) & (labels <= 1)


class Hinge(_Binary):
    default_metric, link = "error", Step()

    def loss(self) -> Loss:
        return losses.HingeLoss()

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """The commoner class, as in XGBoost."""
        return float(weighted_mean(device, labels, weights) > 0.5)


class RawLogistic(_Binary):
    """The logistic loss, with margins as its predictions."""

    default_metric = "logloss"

    def loss(self) -> Loss:
        return losses.LogisticLoss(self.params.scale_pos_weight)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """As in XGBoost: the mean label or, under `scale_pos_weight`, one Newton step from 0."""
        if self.params.scale_pos_weight == 1:
            return weighted_mean(device, labels, weights)
        mean = weighted_mean(device, labels, self._with_positives_scaled(labels, weights))
        return self.base_score_of(device, np.array([4 * (mean - 0.5)], np.float32))[0]

    def probabilities(self, device: Device, margins: F32) -> F32:
        return device.link(Sigmoid(), margins)


class Logistic(RawLogistic):
    link = Sigmoid()

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        if not 0 <= min(base_score) <= max(base_score) <= 1:
            raise HornbeamError(
                f"base_score must be from 0 to 1 for {self.name}, not {base_score}."
            )
        # In float32, so that a model file means here what it means to XGBoost, even near 1.
        chances = np.clip(np.array(base_score, np.float32), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        return -device.link(Log(), np.asarray(1 / chances - 1, np.float32))

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [float(value) for value in self.transform(device, margin.copy())]


class LogisticRegression(Logistic):
    default_metric = "rmse"


class Gamma(LogLink, SquaredError):
    default_metric, label_rule = "gamma-deviance", "above 0"

    def are_valid(self, labels: F32) -> Array:
        return labels > 0

    def loss(self) -> Loss:
        return losses.GammaLoss(self.params.scale_pos_weight)


class Poisson(LogLink, Elementwise):
    default_metric, label_rule = "poisson-nloglik", "from 0 up"

    def are_valid(self, labels: F32) -> Array:
        return labels >= 0

    def loss(self) -> Loss:
        return losses.PoissonLoss(self.params.max_delta_step)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """Where every count is 0, a small one, since 0 has no logarithm."""
        return weighted_mean(device, labels, weights) or float(_LEAST_CHANCE)


class Tweedie(Poisson):
    @property
    def default_metric(self) -> str:  # type: ignore[override]
        return f"tweedie-nloglik@{self.params.tweedie_variance_power:g}"

    def loss(self) -> Loss:
        return losses.TweedieLoss(self.params.tweedie_variance_power)
