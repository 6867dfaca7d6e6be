"""The target of a fit, and the loss by which margins are scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import expit, log_softmax, softmax

from hornbeam._engine import F64, Array

Loss = Literal["squared", "binary", "classes", "gamma"]

# With these base scores, a booster's margin is the sum of its trees alone.
_PARAMETERS: dict[Loss, dict[str, Any]] = {
    "squared": {"objective": "reg:squarederror", "base_score": 0},
    "binary": {"objective": "binary:logistic", "base_score": 0.5},
    "classes": {"objective": "multi:softprob", "base_score": 0},
    "gamma": {"objective": "reg:gamma", "base_score": 1},
}


def means_of(loss: Loss, margins: F64) -> F64:
    """The inverse link: the expected outcome for each margin, as rows by outputs."""
    links: dict[Loss, Any] = {"squared": np.asarray, "binary": expit, "gamma": np.exp}
    return np.asarray(softmax(margins, axis=1) if loss == "classes" else links[loss](margins))


def average(values: Array, weights: F64) -> F64:
    """The weighted mean over rows, without BLAS, whose last bits depend on its threads."""
    return np.asarray(np.einsum("i...,i->...", values, weights) / weights.sum())


@dataclass(frozen=True)
class WeightedTarget:
    """The outcomes and weights of some rows, with their loss."""

    loss: Loss
    outcomes: F64  # Rows by outputs: a number, or whether the row is of each class.
    weights: F64  # Above 0, and about 1 on average.

    @classmethod
    def of_classes(cls, labels: Array, count: int, weights: F64) -> "WeightedTarget":
        outcomes = (labels[:, None] == np.arange(count)).astype(np.float64)
        if count == 2:
            return cls("binary", outcomes[:, 1:], weights)
        return cls("classes", outcomes, weights)

    def __getitem__(self, rows: Array) -> "WeightedTarget":
        return WeightedTarget(self.loss, self.outcomes[rows], self.weights[rows])

    @property
    def outputs(self) -> int:
        return int(self.outcomes.shape[1])

    @cached_property
    def labels(self) -> Array:
        """The outcomes as a booster takes them: a number, or a class's number, for each row."""
        return self.outcomes.argmax(axis=1) if self.loss == "classes" else self.outcomes[:, 0]

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters with which a booster minimises this loss."""
        return _PARAMETERS[self.loss] | ({"num_class": self.outputs} if self.outputs > 1 else {})

    @cached_property
    def mean(self) -> F64:
        return average(self.outcomes, self.weights)

    @cached_property
    def prior(self) -> F64:
        """The best margins that ignore the features."""
        if self.loss == "squared":
            return self.mean
        least = 1e-3 / len(self.weights)  # A class may have no rows.
        rest = np.maximum(1 - self.mean, least) if self.loss == "binary" else 1
        return np.log(np.maximum(self.mean, least) / rest)

    @property
    def curvature(self) -> float:
        """A typical row's Hessian at the start, which lets a penalty be stated in rows."""
        if self.loss in ("squared", "gamma"):
            return 1.0
        variance = float(np.mean(self.mean * (1 - self.mean)))
        return max(variance, 1e-6) * (1 if self.loss == "binary" else 2)

    def residuals(self, margins: F64) -> F64:
        return self.outcomes - means_of(self.loss, margins)

    def score(self, margins: F64) -> float:
        """The mean loss. Its derivative is minus the residual, except for the gamma deviance."""
        first, labels = margins[:, 0], self.labels
        match self.loss:
            case "squared":
                losses = np.square(first - labels) / 2
            case "binary":
                losses = np.logaddexp(0, first) - labels * first
            case "classes":
                losses = -log_softmax(margins, axis=1)[np.arange(len(labels)), labels]
            case "gamma":
                losses = labels * np.exp(-first) + first - np.log(labels) - 1
        return float(average(losses, self.weights))
