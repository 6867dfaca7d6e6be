"""The losses that an automatic estimator can minimise. Margins are rows by outputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_softmax, softmax, xlogy

from hornbeam._engine import F64, Array

_MOST_LOG = 50.0  # A line search may try any margin, and its exponential must stay finite.
_LEAST_ROWS = 1e-3  # A class may have no rows, and a count may be 0 throughout.


def average(values: Array, weights: F64) -> F64:
    """The weighted mean over rows, without BLAS, whose last bits depend on its threads."""
    return np.asarray(np.einsum("i...,i->...", values, weights) / weights.sum())


class Loss(ABC):
    """A loss and its link. Outcomes are a column of numbers, or a column of 0 and 1 by class."""

    is_regression: ClassVar[bool] = True

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The training parameters that state this loss."""

    @property
    @abstractmethod
    def metric(self) -> str:
        """The name of what `reported` gives."""

    @property
    def outputs(self) -> int:
        return 1

    def means(self, margins: F64) -> F64:
        """The inverse link."""
        return margins

    @abstractmethod
    def losses(self, outcomes: F64, margins: F64) -> F64:
        """Each row's loss."""

    def residuals(self, outcomes: F64, margins: F64) -> F64:
        """Minus the gradient of `losses`."""
        return outcomes - self.means(margins)

    def information(self, margins: F64) -> F64:
        """How much each row can tell, up to a common factor: more with a longer exposure."""
        return np.ones(len(margins))

    @abstractmethod
    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        """The best constant to add to the offsets."""

    def curvature(self, mean_outcomes: F64) -> float:
        """A typical row's Hessian at the start, which lets a penalty be stated in rows."""
        return 1.0

    def dispersion(self, outcomes: F64, weights: F64, margins: F64) -> float:
        """The factor by which the loss exceeds a negative log likelihood."""
        if not self.is_regression:
            return 1.0
        squares = average(np.square(self.residuals(outcomes, margins)), weights)
        return float(squares[0] / average(self.information(margins), weights))

    def reported(self, mean_loss: float, scale: float) -> float:
        """The usual form of a mean loss, where the target had been divided by `scale`."""
        return mean_loss * scale


@dataclass(frozen=True)
class SquaredError(Loss):
    """Half the squared error, which predicts the mean."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "reg:squarederror"}

    @property
    def metric(self) -> str:
        return "rmse"

    def losses(self, outcomes: F64, margins: F64) -> F64:
        return np.square(outcomes - margins)[:, 0] / 2

    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        return average(outcomes - offsets, weights)

    def reported(self, mean_loss: float, scale: float) -> float:
        return scale * float(np.sqrt(2 * mean_loss))


@dataclass(frozen=True)
class Pinball(Loss):
    """The pinball loss, which predicts a quantile for each level."""

    levels: tuple[float, ...]

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "reg:quantileerror", "quantile_alpha": list(self.levels)}

    @property
    def metric(self) -> str:
        return "quantile"

    @property
    def outputs(self) -> int:
        return len(self.levels)

    def losses(self, outcomes: F64, margins: F64) -> F64:
        return np.asarray(((outcomes - margins) * self.residuals(outcomes, margins)).sum(axis=1))

    def residuals(self, outcomes: F64, margins: F64) -> F64:
        return np.asarray(np.array(self.levels) - (outcomes < margins))

    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        errors = np.broadcast_to(outcomes - offsets, (len(weights), self.outputs))
        return np.array(
            [
                np.quantile(own, level, weights=weights, method="inverted_cdf")
                for own, level in zip(errors.T, self.levels, strict=True)
            ]
        )

    def dispersion(self, outcomes: F64, weights: F64, margins: F64) -> float:
        return float(average(self.losses(outcomes, margins), weights))

    def reported(self, mean_loss: float, scale: float) -> float:
        return mean_loss * scale / self.outputs


@dataclass(frozen=True)
class AbsoluteError(Pinball):
    """Half the absolute error, which predicts the median."""

    levels: tuple[float, ...] = (0.5,)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "reg:absoluteerror"}

    @property
    def metric(self) -> str:
        return "mae"

    def reported(self, mean_loss: float, scale: float) -> float:
        return 2 * mean_loss * scale


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the Tweedie deviance, with a log link. Its power is 1 for Poisson, and 2 for gamma."""

    power: float

    @property
    def parameters(self) -> dict[str, Any]:
        if self.power == 1:
            return {"objective": "count:poisson"}
        if self.power == 2:
            return {"objective": "reg:gamma"}
        return {"objective": "reg:tweedie", "tweedie_variance_power": self.power}

    @property
    def metric(self) -> str:
        return "deviance"

    def means(self, margins: F64) -> F64:
        return np.exp(margins)

    def losses(self, outcomes: F64, margins: F64) -> F64:
        y, margin = outcomes[:, 0], margins[:, 0].clip(-_MOST_LOG, _MOST_LOG)
        if self.power == 1:
            return np.asarray(xlogy(y, y) - y * margin - y + np.exp(margin))
        if self.power == 2:
            return np.asarray(y * np.exp(-margin) + margin - np.log(y) - 1)
        low, high = 1 - self.power, 2 - self.power
        saturated = y**high / (low * high)
        return np.asarray(saturated - y * np.exp(low * margin) / low + np.exp(high * margin) / high)

    def residuals(self, outcomes: F64, margins: F64) -> F64:
        margins = margins.clip(-_MOST_LOG, _MOST_LOG)
        return np.asarray((outcomes - np.exp(margins)) * np.exp((1 - self.power) * margins))

    def information(self, margins: F64) -> F64:
        return self.means((2 - self.power) * margins[:, 0].clip(-_MOST_LOG, _MOST_LOG))

    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        observed = average(outcomes * np.exp((1 - self.power) * offsets), weights)
        expected = average(np.exp((2 - self.power) * offsets), weights)
        return np.asarray(np.log(np.maximum(observed, _LEAST_ROWS / len(weights)) / expected))

    def reported(self, mean_loss: float, scale: float) -> float:
        return float(2 * mean_loss * scale ** (2 - self.power))


@dataclass(frozen=True)
class Logistic(Loss):
    """The log loss of two classes. The margin is the log-odds of the second."""

    is_regression: ClassVar[bool] = False

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "binary:logistic"}

    @property
    def metric(self) -> str:
        return "logloss"

    def means(self, margins: F64) -> F64:
        return np.asarray(expit(margins))

    def losses(self, outcomes: F64, margins: F64) -> F64:
        softplus = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return np.asarray((softplus - outcomes * margins)[:, 0])

    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        least = _LEAST_ROWS / len(weights)
        share = average(outcomes, weights).clip(least, 1 - least)[0]

        def excess(intercept: float) -> float:
            return float(average(expit(offsets + intercept), weights)[0] - share)

        reach = _MOST_LOG + np.abs(offsets).max()
        return np.array([brentq(excess, -reach, reach)])

    def curvature(self, mean_outcomes: F64) -> float:
        return max(float(mean_outcomes[0] * (1 - mean_outcomes[0])), 1e-6)


@dataclass(frozen=True)
class Softmax(Loss):
    """The log loss of three classes or more."""

    classes: int
    is_regression: ClassVar[bool] = False

    @property
    def parameters(self) -> dict[str, Any]:
        return {"objective": "multi:softprob", "num_class": self.classes}

    @property
    def metric(self) -> str:
        return "mlogloss"

    @property
    def outputs(self) -> int:
        return self.classes

    def means(self, margins: F64) -> F64:
        return np.asarray(softmax(margins, axis=1))

    def losses(self, outcomes: F64, margins: F64) -> F64:
        return np.asarray(-np.einsum("ik,ik->i", log_softmax(margins, axis=1), outcomes))

    def intercept(self, outcomes: F64, weights: F64, offsets: F64) -> F64:
        return np.log(np.maximum(average(outcomes, weights), _LEAST_ROWS / len(weights)))

    def curvature(self, mean_outcomes: F64) -> float:
        # The engine doubles softmax's Hessians.
        return 2 * max(float(np.mean(mean_outcomes * (1 - mean_outcomes))), 1e-6)


def loss_of_classes(count: int) -> Loss:
    """The log loss for that many classes."""
    return Logistic() if count == 2 else Softmax(count)
