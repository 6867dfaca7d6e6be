"""The interface through which a model scores rows."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.devices import SERIAL_CPU
from hornbeam._engine.errors import HornbeamError, listed, warn
from hornbeam._engine.inference.validation import InputValidator
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives.base import ObjectiveFunction

IterationRange = tuple[int, int]
"""The first round to use, and the one after the last."""

ALL_ROUNDS = (0, 0)


class Predictor(ABC):
    """A model with all that scoring needs. It holds no device, so any thread may use it.

    It stays valid while its model only gains rounds. Any other change needs a new one. Its methods
    take datasets that `validate` has returned, and ranges that `resolve` has.
    """

    runs_on_gpu: ClassVar[bool]

    def __init__(
        self, model: Model, objective: ObjectiveFunction, validator: InputValidator
    ) -> None:
        self.model, self.objective, self.validator = model, objective, validator
        self.intercept = objective.margin_of(SERIAL_CPU, model.base_score)

    def validate(self, device: Device, dataset: Dataset, by_name: bool = True) -> Dataset:
        """The dataset, checked against the model and with its categories coded as the model's."""
        return self.validator.validate(device, self.model, dataset, by_name)

    def resolve(self, iteration_range: IterationRange) -> IterationRange:
        """A user's range, checked, and with an end of 0 replaced by the number of rounds."""
        (start, stop), rounds = map(operator.index, iteration_range), self.model.round_count
        if not 0 <= start <= (stop or rounds) <= rounds:
            raise HornbeamError(
                f"iteration_range {(start, stop)} is not within the model's {rounds} rounds."
            )
        return start, stop or rounds

    def base_margins(self, device: Device, dataset: Dataset) -> Tensor:
        """A new array of the margins before any round: the dataset's own, or the intercept."""
        given, outputs = dataset.base_margin, len(self.intercept)
        if given is not None and given.shape[1] != outputs:
            raise HornbeamError(
                f"base_margin has {given.shape[1]} values a row, but the model needs {outputs}, "
                "one for each output."
            )
        if given is None and self.model.offset_columns:
            warn(
                f"The model was trained with the offset {listed(self.model.offset_columns)}, but "
                "this data has none, so it is scored as for an offset of 0. Pass that column, or "
                "as base_margin its values, or their logarithms if it is an exposure."
            )
            given = np.zeros(outputs, np.float32)
        margins = device.empty((dataset.rows, outputs), np.float32)
        margins[:] = self.intercept if given is None else given
        return margins

    def check_bins(self, dataset: Dataset, rounds: IterationRange) -> None:  # noqa: B027
        """Warn if the dataset has only bins, and one of the model's thresholds lies inside one."""

    def predict_small_batch(
        self, data: Any, iteration_range: IterationRange, missing: Any, as_margins: bool
    ) -> F32 | None:
        """The predictions for a user's input, or None where no fast path takes it."""
        return None

    @abstractmethod
    def margins(self, device: Device, dataset: Dataset, rounds: IterationRange) -> Tensor:
        """A new array of margins, rows by outputs."""

    @abstractmethod
    def staged_margins(self, get_device: Callable[[], Device], dataset: Dataset) -> Iterator[F32]:
        """New arrays on the host, of the margins after each round.

        Each step gets its device anew, since it may be taken on any thread.
        """

    @abstractmethod
    def leaves(self, device: Device, dataset: Dataset, rounds: IterationRange) -> I32:
        """The number of each row's leaf in each tree."""

    @abstractmethod
    def contributions(
        self, device: Device, dataset: Dataset, rounds: IterationRange, *, exact: bool, pairs: bool
    ) -> F32:
        """SHAP values as (rows, outputs, features + 1), with the expected margin last.

        With `pairs`, they are interaction values, and have that last axis twice. Unless `exact`,
        a feature is credited with its splits along the row's own path (Saabas, 2014).
        """

    @abstractmethod
    def interventional_values(
        self, device: Device, dataset: Dataset, background: Dataset, rounds: IterationRange
    ) -> F32:
        """SHAP values like `contributions`, where absent features come from the background's rows.

        Those count by their weights. A base margin is no feature: each explained row keeps its
        own, in its expected margin, and the background's play no part.
        """


def weight_shares(background: Dataset) -> F64:
    """Each row's share of the weight."""
    background.require_weight("X_background")
    weights = background.weights.astype(np.float64)
    return weights / float(weights.sum())


def interaction_matrices(values: F32, halves: F32) -> F32:
    """SHAP interaction values, made in place from each pair's half, with main effects diagonal."""
    size = values.shape[-1]
    for square, own in zip(halves.reshape(-1, size, size), values.reshape(-1, size), strict=True):
        square += square.T.copy()
        square.flat[:: size + 1] = own - square.sum(axis=1)
    return halves
