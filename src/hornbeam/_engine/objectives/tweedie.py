"""The Poisson, gamma and Tweedie likelihoods, with a log link."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Array
from hornbeam._engine.backend import Device
from hornbeam._engine.maths.elementary import exp
from hornbeam._engine.maths.losses import Loss, derivatives
from hornbeam._engine.objectives.base import LogLink
from hornbeam._engine.objectives.rowwise import SCALES_POSITIVES, RowWiseObjective, weighted_mean
from hornbeam._engine.params import Params
from hornbeam._engine.params.objectives import ObjectiveParams
from hornbeam._engine.runtime.jit import case

_LEAST_COUNT = float(np.float32(1e-6))


class GammaLoss(NamedTuple):
    scale_pos_weight: float


@case(derivatives, GammaLoss)
def _gamma(loss: GammaLoss, margin: float, label: float) -> tuple[float, float]:
    weight = loss.scale_pos_weight if label == 1 else 1.0
    ratio = label * exp(-margin)
    return (1.0 - ratio) * weight, ratio * weight


class Gamma(LogLink, RowWiseObjective):
    """The gamma likelihood, for positive amounts."""

    name = "reg:gamma"
    default_metric = "gamma-deviance"
    own_params = SCALES_POSITIVES
    label_rule = "above 0"

    def are_valid(self, labels: F32) -> Array:
        return labels > 0

    def loss(self) -> Loss:
        return GammaLoss(self.params.scale_pos_weight)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        return self.mean_with_positives_scaled(device, labels, weights)


class PoissonLoss(NamedTuple):
    max_delta_step: float


@case(derivatives, PoissonLoss)
def _poisson(loss: PoissonLoss, margin: float, label: float) -> tuple[float, float]:
    """The Hessian is the largest that a step could meet."""
    mean = exp(margin)
    return mean - label, mean * exp(loss.max_delta_step)


class Poisson(LogLink, RowWiseObjective):
    """The Poisson likelihood, for counts."""

    name = "count:poisson"
    default_metric = "poisson-nloglik"
    own_params = ObjectiveParams(
        "poisson_regression_param", ("max_delta_step",), defaults={"max_delta_step": 0.7}
    )
    label_rule = "from 0 up"

    def are_valid(self, labels: F32) -> Array:
        return labels >= 0

    def loss(self) -> Loss:
        return PoissonLoss(self.params.max_delta_step)

    def estimate(self, device: Device, labels: F32, weights: F32) -> float:
        """The mean, or a small count where every label is 0, which has no logarithm."""
        return weighted_mean(device, labels, weights) or _LEAST_COUNT


class TweedieLoss(NamedTuple):
    power: float


@case(derivatives, TweedieLoss)
def _tweedie(loss: TweedieLoss, margin: float, label: float) -> tuple[float, float]:
    falling, rising = label * exp((1.0 - loss.power) * margin), exp((2.0 - loss.power) * margin)
    return rising - falling, (2.0 - loss.power) * rising + (loss.power - 1.0) * falling


class Tweedie(Poisson):
    """The compound Poisson-gamma likelihood, for amounts that are often 0."""

    name = "reg:tweedie"
    own_params = ObjectiveParams("tweedie_regression_param", ("tweedie_variance_power",))

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.default_metric = f"tweedie-nloglik@{params.tweedie_variance_power:g}"

    def loss(self) -> Loss:
        return TweedieLoss(self.params.tweedie_variance_power)
