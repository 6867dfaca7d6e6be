"""The base of objectives whose loss is a sum over rows, with an output for each label column."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from hornbeam._engine.arrays import F32, Array, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.numbers import require
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.losses import Loss
from hornbeam._engine.objectives.base import (
    ObjectiveFunction,
    RoundContext,
    minimise_convex,
    value_range,
)
from hornbeam._engine.params.objectives import ObjectiveParams

SCALES_POSITIVES = ObjectiveParams("reg_loss_param", ("scale_pos_weight",))


def weighted_mean(device: Device, values: Array, weights: Array) -> float:
    """The weighted mean of all workers' values."""
    is_weighted = (weights != 1).any()
    products, weights = device.put_cached((values, weights))
    if is_weighted:
        products = products.astype(np.float64)
        products *= weights
    total, weight = device.total(products), device.total(weights)
    if not weight:
        raise HornbeamError("scale_pos_weight is 0 and every label is 1, so no row has weight.")
    return total / weight


def best_constant(device: Device, loss: Loss, labels: F32, weights: F32) -> float:
    """The margin that minimises a convex loss, where that lies within the labels' range."""
    margins = device.empty((len(labels),), np.float32)
    out = device.empty((2, len(labels)), np.float32)
    scaled = weights / value_range(device, weights)[1]  # So that no product overflows.

    def slope(margin: float) -> float:
        margins.fill(margin)
        device.gradients(loss, margins, labels, scaled, out)
        return device.total(out[0])

    return minimise_convex(slope, *value_range(device, labels))


class RowWiseObjective(ObjectiveFunction):
    """An objective given by one row's derivatives: a case of `maths.losses.derivatives`."""

    label_rule: ClassVar[str] = ""
    """The labels that `are_valid` accepts, in words that follow "needs labels"."""

    @abstractmethod
    def loss(self) -> Loss:
        """The tuple of settings whose class selects the derivatives."""

    def are_valid(self, labels: F32) -> Array:
        """Which labels are within the loss's domain."""
        return np.ones(1, np.bool_)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """One output's base score. The mean is the best for a loss that is a likelihood."""
        return weighted_mean(device, labels, weights)

    def count_outputs(self, label_columns: int) -> int:
        return label_columns

    def check_labels(self, dataset: Dataset) -> None:
        labels = dataset.require("label", "Training")
        require(self.are_valid(labels), labels, f"{self.name} needs labels {self.label_rule}")

    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        dataset = context.dataset
        for output, labels in enumerate(dataset.labels("Training")):
            device.gradients(self.loss(), margins[:, output], labels, dataset.weights, out[output])

    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        return [self.estimate(device, each, dataset.weights) for each in dataset.labels("Training")]

    def mean_with_positives_scaled(self, device: Device, labels: F32, weights: F32) -> float:
        """The mean label, with `scale_pos_weight` on the rows that are labelled 1."""
        scale = self.params.scale_pos_weight
        if scale == 1:
            return weighted_mean(device, labels, weights)
        return weighted_mean(device, labels, np.where(labels == 1, scale, 1.0) * weights)
