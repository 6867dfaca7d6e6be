"""What every objective provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.links import Exp, Link, Log
from hornbeam._engine.params import Params

_LEAST_MEAN = 1e-30  # It stands in for a mean of 0, which has no logarithm.


@dataclass
class Task:
    """The data of one round."""

    dataset: Dataset
    round_number: int = 0
    position_bias: F32 | None = None
    """The model's. An objective that learns it puts the next value here."""


class Objective(ABC):
    """A loss, and the link between its margins and its predictions."""

    default_metric: str
    link: Link | None = None
    """Set where each prediction is this function of its own margin."""

    needs_host = False
    """Whether `gradients` takes only arrays in ordinary memory."""

    def __init__(self, params: Params) -> None:
        """Raises if the parameters do not suit the loss."""
        self.params, self.name = params, params.objective

    def count_outputs(self, label_columns: int) -> int:
        return 1

    @abstractmethod
    def check_labels(self, dataset: Dataset) -> None:
        """Raise if the labels are absent or outside the loss's domain."""

    @abstractmethod
    def gradients(self, device: Device, task: Task, margins: F32, out: F32) -> None:
        """Fill `out`, which is (outputs, 2, rows), with weighted gradients and Hessians."""

    @abstractmethod
    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        """The constants that training starts from, as a model file states them."""

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        return np.array(base_score, np.float32)

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        """The inverse of `margin_of`."""
        return [float(value) for value in margin]

    # These three may overwrite the margins.

    def transform(self, device: Device, margins: F32) -> F32:
        """Margins through the link: the scale on which metrics work."""
        return margins if self.link is None else device.link(self.link, margins)

    def predict(self, device: Device, margins: F32) -> F32:
        return self.transform(device, margins)

    def probabilities(self, device: Device, margins: F32) -> F32:
        """For a metric that has a meaning for probabilities alone."""
        return self.transform(device, margins)


class LogLink(Objective):
    """Margins are the logarithms of predictions."""

    link = Exp()

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        if min(base_score) < 0:
            raise HornbeamError(f"base_score must not be negative for {self.name}.")
        return device.link(Log(), np.maximum(base_score, _LEAST_MEAN).astype(np.float32))

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [min(float(value), FLOAT32_MAX) for value in device.link(Exp(), margin.copy())]


def range_of(device: Device, values: F32) -> tuple[np.float32, np.float32]:
    """The least and the greatest of all workers' values."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return device.cluster.combine(low, min), device.cluster.combine(high, max)


def lowest_point(slope: Callable[[float], float], low: Any, high: Any) -> float:
    """The least float32 in a range at which a convex loss stops falling, by bisection."""

    def value_of(rank: int) -> float:
        return float(np.int32(abs(rank)).view(np.float32)) * (1 if rank >= 0 else -1)

    start, stop = (
        int(np.sign(each)) * int(np.float32(abs(each)).view(np.int32)) for each in (low, high)
    )
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if slope(value_of(middle)) < 0 else (start, middle)
    return value_of(start)
