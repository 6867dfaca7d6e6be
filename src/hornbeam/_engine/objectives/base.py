"""The interface of an objective function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.links import Exp, Link, Log
from hornbeam._engine.params import Params
from hornbeam._engine.params.objectives import ObjectiveParams

TaskName = Literal["regression", "binary", "multiclass", "ranking", "survival"]
PredictionKind = Literal["value", "probability", "margin", "class"]
MarginScale = Literal["prediction", "log-odds", "log prediction", "log hazard", "log time", "score"]

_LEAST_MEAN = 1e-30  # It stands in for a mean of 0, which has no logarithm.


@dataclass
class RoundContext:
    """What an objective may read in one boosting round, besides the margins."""

    dataset: Dataset
    round_number: int = 0
    position_bias: F32 | None = None
    """The model's position bias. An objective that learns it stores the next value here."""


class ObjectiveFunction(ABC):
    """A loss, and the link between its margins and its predictions.

    The class attributes describe it to the layers above, which never go by its name.
    """

    name: ClassVar[str]
    task: ClassVar[TaskName] = "regression"
    predicts: ClassVar[PredictionKind] = "value"
    """What `predict` returns."""

    has_probabilities: ClassVar[bool] = False
    """Whether `probabilities` returns the probabilities of classes."""

    margin_scale: ClassVar[MarginScale] = "prediction"
    link: ClassVar[Link | None] = None
    """The function that maps each margin to its prediction, where there is such a one."""

    own_params: ClassVar[ObjectiveParams] = ObjectiveParams()
    """The parameters that belong to the loss, and so are saved with the model."""

    level_parameter: ClassVar[str | None] = None
    """The parameter that lists a quantile or an expectile for each output."""

    needs_label_bounds: ClassVar[bool] = False
    """Whether its labels are `label_lower_bound` and `label_upper_bound`."""

    needs_host: ClassVar[bool] = False
    """Whether `gradients` takes only arrays in host memory."""

    runs_on_cluster: ClassVar[bool] = True
    default_metric: str

    def __init__(self, params: Params) -> None:
        """Raise if the parameters do not suit the loss."""
        self.params = params

    def count_outputs(self, label_columns: int) -> int:
        """The model's number of targets, for labels with this many columns."""
        return 1

    @abstractmethod
    def check_labels(self, dataset: Dataset) -> None:
        """Raise if the labels are absent or outside the loss's domain."""

    @abstractmethod
    def gradients(
        self, device: Device, context: RoundContext, margins: Tensor, out: Tensor
    ) -> None:
        """Fill `out`, which is (outputs, 2, rows), with weighted gradients and Hessians."""

    @abstractmethod
    def estimate_base_score(self, device: Device, dataset: Dataset) -> list[float]:
        """The constant prediction of each output that training starts from."""

    def exact_intercept(self, device: Device, dataset: Dataset, offsets: F32) -> list[float] | None:
        """The best constant to add to each column of `offsets`, or None to use Newton's method."""
        return None

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        """The margins that give `base_score` as their predictions."""
        return np.array(base_score, np.float32)

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        """The inverse of `margin_of`."""
        return [float(value) for value in margin]

    def transform(self, device: Device, margins: Tensor) -> Tensor:
        """The values that metrics score. It may overwrite the margins."""
        return margins if self.link is None else device.link(self.link, margins)

    def predict(self, device: Device, margins: Tensor) -> Tensor:
        """The predictions that users get. It may overwrite the margins."""
        return self.transform(device, margins)

    def probabilities(self, device: Device, margins: Tensor) -> Tensor:
        """The values for a metric of probabilities. It may overwrite the margins."""
        return self.transform(device, margins)


class LogLink(ObjectiveFunction):
    """An objective whose margins are the logarithms of its predictions."""

    link = Exp()
    margin_scale: ClassVar[MarginScale] = "log prediction"

    def margin_of(self, device: Device, base_score: Sequence[float]) -> F32:
        if min(base_score) < 0:
            raise HornbeamError(f"base_score must not be negative for {self.name}.")
        return device.link(Log(), np.maximum(base_score, _LEAST_MEAN).astype(np.float32))

    def base_score_of(self, device: Device, margin: F32) -> list[float]:
        return [min(float(value), FLOAT32_MAX) for value in device.link(Exp(), margin.copy())]


def value_range(device: Device, values: F32) -> tuple[np.float32, np.float32]:
    """The minimum and the maximum of all workers' values."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return device.cluster.combine(low, min), device.cluster.combine(high, max)


def minimise_convex(slope: Callable[[float], float], low: Any, high: Any) -> float:
    """The least float32 in a range at which a convex loss stops falling, by bisection.

    It bisects the floats' ranks, not their values, and so ends within 32 steps.
    """

    def rank_of(value: Any) -> int:
        return int(np.sign(value)) * int(np.float32(abs(value)).view(np.int32))

    def value_of(rank: int) -> float:
        return float(np.int32(abs(rank)).view(np.float32)) * (1 if rank >= 0 else -1)

    start, stop = rank_of(low), rank_of(high)
    while start < stop:
        middle = (start + stop) // 2
        if slope(value_of(middle)) < 0:
            start = middle + 1
        else:
            stop = middle
    return value_of(start)
