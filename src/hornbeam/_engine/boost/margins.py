"""A model's margins on some rows: from scratch, or kept from round to round."""

import weakref
from dataclasses import dataclass

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.predict import Plan, make_plan
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Dense, Matrix, Page, Sparse, shape_of
from hornbeam._engine.errors import HornbeamError, warn
from hornbeam._engine.model.forest import LEAF, Round, joined_nodes, trees_of


def starting_margins(intercept: F32, base_margin: F32 | None, rows: int) -> F32:
    """A new array, rows by outputs. A base margin takes the place of the intercept."""
    if base_margin is None:
        return np.full((rows, len(intercept)), intercept, np.float32)
    if base_margin.shape[1] != len(intercept):
        raise HornbeamError(
            f"base_margin has {base_margin.shape[1]} values a row, but the model needs "
            f"{len(intercept)}, one for each output."
        )
    return base_margin.copy()


def warn_if_bins_blur(source: Matrix | Page, rounds: list[Round], start: int, stop: int) -> None:
    """A threshold inside a bin cannot be followed exactly once the values are gone."""
    if isinstance(source, Dense | Sparse):
        return
    cuts, nodes = source.cuts, joined_nodes(trees_of(rounds[start:stop]))
    splits = nodes[(nodes["left"] != LEAF) & (nodes["value"] > -FLOAT32_MAX)]
    splits = splits[splits["feature"] < shape_of(source)[1]]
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


@dataclass
class _Entry:
    version: int
    rounds: int
    margins: F32


class MarginCache:
    """Margins of training and evaluation data, so that a round adds only its own trees.

    It holds for one model that only gains rounds: any other change needs a new cache.
    """

    def __init__(self) -> None:
        self._entries: weakref.WeakKeyDictionary[Dataset, _Entry] = weakref.WeakKeyDictionary()

    def __contains__(self, dataset: Dataset) -> bool:
        return dataset in self._entries

    def take(self, device: Device, dataset: Dataset, intercept: F32, rounds: list[Round]) -> F32:
        """The margins after `rounds`. They leave the cache, so a failure leaves nothing stale."""
        entry = self._entries.pop(dataset, None)
        if entry is None or entry.version != dataset.version:
            margins = starting_margins(intercept, dataset.base_margin, dataset.rows)
            entry = _Entry(dataset.version, 0, margins)
        if trees := trees_of(rounds[entry.rounds :]):
            if entry.rounds == 0:
                warn_if_bins_blur(dataset.features, rounds, 0, len(rounds))
            device.add_trees(dataset.features, make_plan(trees), entry.margins)
        return entry.margins

    def put(self, dataset: Dataset, rounds: int, margins: F32) -> None:
        self._entries[dataset] = _Entry(dataset.version, rounds, margins)


class PlanCache:
    """The plan for the range of rounds that was last asked for, likewise for one model."""

    def __init__(self) -> None:
        self._last: tuple[tuple[int, int], Plan] | None = None

    def plan(self, rounds: list[Round], start: int, stop: int) -> Plan:
        last = self._last  # Read once: another thread may replace it.
        if last is None or last[0] != (start, stop):
            last = self._last = (start, stop), make_plan(trees_of(rounds[start:stop]))
        return last[1]
