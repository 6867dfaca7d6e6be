"""The target of a fit, in the units in which it is learned."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam._auto.losses import (
    Loss,
    Pinball,
    Softmax,
    SquaredError,
    Tweedie,
    average,
    loss_of_classes,
)
from hornbeam._engine import F64, Array


class TargetScale(NamedTuple):
    """How a target was standardised. Its own margin is `origin + unit * margin`."""

    origin: float = 0.0
    unit: float = 1.0

    def unscaled(self, margins: F64) -> F64:
        return margins * self.unit + self.origin

    def divisor(self, loss: Loss) -> float:
        """What the target's values were divided by."""
        return math.exp(self.origin) if isinstance(loss, Tweedie) else self.unit


@dataclass(frozen=True)
class WeightedTarget:
    """The outcomes, weights and offsets of some rows. Margins given to it include the offsets."""

    loss: Loss
    outcomes: F64  # A column of numbers, or for each class whether the row is of it.
    weights: F64  # Above 0, and about 1 on average.
    offsets: F64  # One column.

    @classmethod
    def of_classes(cls, labels: Array, count: int, weights: F64, offsets: F64) -> "WeightedTarget":
        outcomes = (labels[:, None] == np.arange(count)).astype(np.float64)
        outcomes = outcomes[:, 1:] if count == 2 else outcomes
        return cls(loss_of_classes(count), outcomes, weights, offsets)

    @classmethod
    def of_numbers(
        cls, loss: Loss, y: F64, weights: F64, offsets: F64
    ) -> tuple["WeightedTarget", TargetScale]:
        """The target with a mean of 1 under a log link, and else with a spread of 1."""
        size = float(np.abs(y).max()) or 1.0  # Sums of the numbers themselves could overflow.
        outcomes = y[:, None] / size
        if isinstance(loss, Tweedie):
            mean = float(average(outcomes, weights)[0])
            return cls(loss, outcomes / mean, weights, offsets), TargetScale(math.log(size * mean))
        errors = outcomes - offsets / size
        middle = float(loss.intercept(outcomes, weights, offsets / size).mean())
        if isinstance(loss, SquaredError):
            spread = math.sqrt(average(np.square(errors - middle), weights)[0]) or 1.0
        else:
            spread = float(average(np.abs(errors - middle), weights)[0]) or 1.0
        target = cls(loss, (outcomes - middle) / spread, weights, offsets / size / spread)
        return target, TargetScale(size * middle, size * spread)

    def __getitem__(self, rows: Array) -> "WeightedTarget":
        return WeightedTarget(
            self.loss, self.outcomes[rows], self.weights[rows], self.offsets[rows]
        )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def outputs(self) -> int:
        return self.loss.outputs

    @cached_property
    def labels(self) -> Array:
        """The outcomes as a booster takes them: a number, or a class's number, for each row."""
        if isinstance(self.loss, Softmax):
            return np.asarray(self.outcomes.argmax(axis=1))
        return self.outcomes[:, 0]

    @cached_property
    def mean(self) -> F64:
        return average(self.outcomes, self.weights)

    @cached_property
    def intercept(self) -> F64:
        """The best margins, less the offsets, that ignore the features."""
        return self.loss.intercept(self.outcomes, self.weights, self.offsets)

    @property
    def curvature(self) -> float:
        """A typical row's Hessian at the start, which lets a penalty be stated in rows."""
        return self.loss.curvature(self.mean)

    def dispersion(self, margins: F64) -> float:
        """The factor by which `score` exceeds a negative log likelihood. It is never 0."""
        return self.loss.dispersion(self.outcomes, self.weights, margins) + 1e-12

    def residuals(self, margins: F64) -> F64:
        """Minus the gradient of each row's loss."""
        return self.loss.residuals(self.outcomes, margins)

    def shift(self, margins: F64) -> F64:
        """What out-of-fold margins lack. A fitted quantile is too near the middle for new rows."""
        if isinstance(self.loss, Pinball):
            return self.loss.intercept(self.outcomes, self.weights, margins)
        return np.zeros(self.outputs)

    def score(self, margins: F64) -> float:
        """The mean loss."""
        return float(average(self.loss.losses(self.outcomes, margins), self.weights))
