"""Prediction with a `gblinear` model."""

from collections.abc import Callable, Iterator

import numpy as np

from hornbeam._engine.arrays import F32, I32, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu import linear
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.reshaping import as_sparse
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.inference.predictor import (
    IterationRange,
    Predictor,
    interaction_matrices,
    weight_shares,
)
from hornbeam._engine.inference.validation import InputValidator
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives.base import ObjectiveFunction
from hornbeam._engine.runtime.parallel import tasks_for


class LinearPredictor(Predictor):
    """The predictor of a linear model, which keeps only the weights of its last round."""

    runs_on_gpu = False

    def __init__(
        self, model: Model, objective: ObjectiveFunction, validator: InputValidator
    ) -> None:
        super().__init__(model, objective, validator)
        assert model.linear is not None
        self._weights = model.linear.weights
        self.intercept[:] = self.intercept[0]  # As in XGBoost. The biases hold the differences.

    def resolve(self, iteration_range: IterationRange) -> IterationRange:
        rounds = super().resolve(iteration_range)
        if rounds != (0, self.model.round_count):
            raise HornbeamError(
                "A gblinear model keeps no rounds apart, so it has no iteration_range."
            )
        return rounds

    def margins(self, device: Device, dataset: Dataset, rounds: IterationRange) -> F32:
        margins = as_ndarray(self.base_margins(device, dataset))
        matrix = dataset.require_values("gblinear")
        tasks, planes = tasks_for(device.pool, dataset.rows, 512), self._weights.T.copy()
        linear.add_products(device.pool, tasks, tasks, matrix, planes, margins)
        return margins

    def staged_margins(self, get_device: Callable[[], Device], dataset: Dataset) -> Iterator[F32]:
        raise HornbeamError("A gblinear model keeps no rounds apart, so it has no stages.")

    def leaves(self, device: Device, dataset: Dataset, rounds: IterationRange) -> I32:
        raise HornbeamError("A gblinear model has no leaves, so pred_leaf has no meaning for it.")

    def contributions(
        self, device: Device, dataset: Dataset, rounds: IterationRange, *, exact: bool, pairs: bool
    ) -> F32:
        size, outputs = self._weights.shape
        out = np.zeros((dataset.rows, outputs, size), np.float32)
        base = as_ndarray(self.base_margins(device, dataset))
        out[:, :, -1] = base.astype(np.float64) + self._weights[-1]
        starts, features, values, _ = as_sparse(dataset.require_values("gblinear"))
        rows = np.repeat(np.arange(dataset.rows), np.diff(starts))
        out[rows, :, features] = values[:, None] * self._weights[features]
        return interaction_matrices(out, np.zeros((*out.shape, size), np.float32)) if pairs else out

    def interventional_values(
        self, device: Device, dataset: Dataset, background: Dataset, rounds: IterationRange
    ) -> F32:
        shares = weight_shares(background)
        starts, features, values, _ = as_sparse(background.require_values("gblinear"))
        weighted = values * np.repeat(shares, np.diff(starts))
        means = np.bincount(features, weighted, len(self._weights) - 1)
        expected = self._weights[:-1].T * means
        out = self.contributions(device, dataset, rounds, exact=True, pairs=False)
        out[:, :, :-1] -= expected
        out[:, :, -1] += expected.sum(axis=1)
        return out
