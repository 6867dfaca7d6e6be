"""A model's margins and leaves on some rows: from scratch, or kept from round to round."""

import operator
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I32, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu import linear
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Dense, Sparse
from hornbeam._engine.data.pages import runs_of
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.kernels.flat_forest import PreparedForest
from hornbeam._engine.model.forest import LEAF, Model, Tree, joined_nodes, trees_of
from hornbeam._engine.runtime.parallel import tasks_for

Range = tuple[int, int]


class _Kept(NamedTuple):
    version: int
    rounds: int
    margins: F32


class Predictor:
    """It holds for one model that only gains rounds of trees: any other change needs a new one."""

    def __init__(self, model: Model, intercept: F32) -> None:
        self.model = model
        self.intercept = np.full_like(intercept, intercept[0]) if model.linear else intercept
        self._kept: weakref.WeakKeyDictionary[Dataset, _Kept] = weakref.WeakKeyDictionary()
        self._last_walker: tuple[Range, PreparedForest] | None = None

    def resolve(self, iteration_range: Range) -> Range:
        (start, stop), rounds = map(operator.index, iteration_range), self.model.round_count
        if not 0 <= start <= (stop or rounds) <= rounds:
            raise HornbeamError(
                f"iteration_range {(start, stop)} is not within the model's {rounds} rounds."
            )
        if self.model.linear and (start, stop or rounds) != (0, rounds):
            raise HornbeamError(
                "A gblinear model keeps no rounds apart, so it has no iteration_range."
            )
        return start, stop or rounds

    def walker(self, dataset: Dataset, rounds: Range) -> PreparedForest:
        if not isinstance(dataset.features, Dense | Sparse):
            _warn_if_bins_blur(dataset.features.cuts, trees_of(self.model.rounds[slice(*rounds)]))
        return self.walker_for(rounds)

    def walker_for(self, rounds: Range) -> PreparedForest:
        last = self._last_walker  # Read once: another thread may replace it.
        if last is None or last[0] != rounds:
            trees = trees_of(self.model.rounds[slice(*rounds)])
            last = self._last_walker = rounds, walker_of(trees)
        return last[1]

    def start(self, device: Device, dataset: Dataset) -> F32:
        """A new array, rows by outputs. A base margin takes the place of the intercept."""
        given, outputs = dataset.base_margin, len(self.intercept)
        if given is not None and given.shape[1] != outputs:
            raise HornbeamError(
                f"base_margin has {given.shape[1]} values a row, but the model needs {outputs}, "
                "one for each output."
            )
        margins: F32 = device.empty((dataset.rows, outputs), np.float32)
        margins[:] = self.intercept if given is None else given
        return margins

    def margins(self, device: Device, dataset: Dataset, rounds: Range) -> F32:
        margins = self.start(device, dataset)
        if self.model.linear:
            matrix, tasks = (
                dataset.require_values("gblinear"),
                tasks_for(device.pool, dataset.rows, 512),
            )
            planes = np.ascontiguousarray(self.model.linear.weights.T)
            linear.add_products(device.pool, tasks, tasks, matrix, planes, margins)
            return margins
        return _add(device, dataset, self.walker(dataset, rounds), margins)

    def stages(self, device: Device, dataset: Dataset) -> Iterator[F32]:
        """New arrays, of the margins after each round."""
        if self.model.linear:
            raise HornbeamError("A gblinear model keeps no rounds apart, so it has no stages.")
        self.walker(dataset, (0, len(self.model.rounds)))  # For its warning.
        margins, walkers = (
            self.start(device, dataset),
            map(walker_of, map(list, self.model.rounds[:])),
        )
        return (on_host(_add(device, dataset, walker, margins).copy()) for walker in walkers)

    def margins_of(self, device: Device, dataset: Dataset, trees: list[Tree]) -> F32:
        return _add(device, dataset, walker_of(trees), self.start(device, dataset))

    def leaves(self, device: Device, dataset: Dataset, rounds: Range) -> I32:
        if self.model.linear:
            raise HornbeamError(
                "A gblinear model has no leaves, so pred_leaf has no meaning for it."
            )
        return leaves_of(device, dataset, self.walker(dataset, rounds))

    def is_kept(self, dataset: Dataset) -> bool:
        return dataset in self._kept

    def take(self, device: Device, dataset: Dataset) -> F32:
        """The margins after all rounds. They are no longer kept, so a failure leaves none stale."""
        rounds, kept = self.model.rounds, self._kept.pop(dataset, None)
        if kept is None or kept.version != dataset.version:
            return self.margins(device, dataset, (0, len(rounds)))
        trees, margins = trees_of(rounds[kept.rounds :]), device.put(kept.margins)
        return _add(device, dataset, walker_of(trees), margins) if trees else margins

    def keep(self, dataset: Dataset, margins: F32) -> None:
        """So that the next round adds only its own trees."""
        self._kept[dataset] = _Kept(dataset.version, len(self.model.rounds), margins)


def walker_of(trees: list[Tree]) -> PreparedForest:
    return PreparedForest(trees)


def _add(device: Device, dataset: Dataset, walker: PreparedForest, margins: F32) -> F32:
    if len(walker.flat.roots):
        for rows, source in runs_of(device.features_of(dataset)):
            device.predict_margins(walker, source, margins[rows])
    return margins


def leaves_of(device: Device, dataset: Dataset, walker: PreparedForest) -> I32:
    leaves: I32 = device.empty((dataset.rows, len(walker.flat.roots)), np.int32)
    for rows, source in runs_of(device.features_of(dataset)):
        device.predict_leaves(walker, source, leaves[rows])
    return on_host(leaves)


def _warn_if_bins_blur(cuts: Cuts, trees: list[Tree]) -> None:
    """A threshold inside a bin cannot be followed exactly once the values are gone."""
    nodes = joined_nodes(trees)
    splits = nodes[(nodes["left"] != LEAF) & (nodes["value"] > -FLOAT32_MAX)]
    splits = splits[splits["feature"] < len(cuts.lossless)]
    splits = splits[~cuts.lossless[splits["feature"]]]
    for feature in np.unique(splits["feature"]):
        # The first edge is no boundary: values below it share its bin.
        boundaries = cuts.edges[cuts.starts[feature] + 1 : cuts.starts[feature + 1]]
        thresholds = splits["value"][splits["feature"] == feature]
        if len(boundaries) and not np.isin(thresholds, boundaries).all():
            warn(
                "The model splits inside the bins of this QuantileDMatrix, so its results on it "
                "are approximate. Build it with ref= set to the training matrix, or use a DMatrix."
            )
            return
