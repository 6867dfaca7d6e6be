"""The interface of a booster: the strategy by which a round improves the model."""

from abc import ABC, abstractmethod
from dataclasses import replace

from hornbeam._engine.backend import Device
from hornbeam._engine.boost.gradients import CustomObjective, Gradients
from hornbeam._engine.boost.margin_cache import MarginCache
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.model.forest import Model
from hornbeam._engine.params import Params


class GradientBooster(ABC):
    """Adds rounds on one dataset, and keeps its buffers from each round to the next.

    Its buffers belong to the thread pool of its device. So the learner uses it only where `suits`
    has found that pool to be the calling thread's own.
    """

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        self.device, self.dataset, self.params = device, dataset, params
        self.gradients = Gradients(device, dataset, params, outputs)

    def suits(self, device: Device, params: Params) -> bool:
        """Whether it serves on this device and for these parameters. Only `eta` may differ."""
        return device.pool is self.device.pool and (
            params is self.params or replace(params, eta=self.params.eta) == self.params
        )

    @abstractmethod
    def add_round(self, cache: MarginCache, eta: float, custom: CustomObjective | None) -> Model:
        """The cache's model with one more round: the same object if it only gained trees."""

    def why_constant(self, model: Model) -> str | None:
        """Why the round that was just added left the model constant, or None if it did not."""
        return None
