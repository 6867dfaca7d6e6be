"""The margins of the datasets in a training run, kept so that a round adds only its own trees."""

import weakref
from typing import NamedTuple

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.inference.predictor import Predictor
from hornbeam._engine.inference.trees import add_trees
from hornbeam._engine.model.forest import trees_of


class _Entry(NamedTuple):
    dataset_version: int
    rounds: int
    margins: Tensor


class MarginCache:
    """One predictor's margins, by dataset. Only the holder of the learner's lock may change it."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.model = predictor, predictor.model
        self._entries: weakref.WeakKeyDictionary[Dataset, _Entry] = weakref.WeakKeyDictionary()

    def __contains__(self, dataset: Dataset) -> bool:
        return dataset in self._entries

    def take(self, device: Device, dataset: Dataset) -> Tensor:
        """The margins after all rounds. They leave the cache, so a failure leaves none stale."""
        entry = self._entries.pop(dataset, None)
        if entry is None or entry.dataset_version != dataset.version:
            return self.predictor.margins(device, dataset, (0, self.model.round_count))
        margins, newer = device.put(entry.margins), self.model.rounds[entry.rounds :]
        return add_trees(device, dataset, trees_of(newer), margins) if newer else margins

    def store(self, dataset: Dataset, margins: Tensor) -> None:
        """Keep margins that include all of the model's rounds."""
        self._entries[dataset] = _Entry(dataset.version, len(self.model.rounds), margins)

    def copy_of(self, device: Device, dataset: Dataset) -> Tensor:
        """A copy of the margins after all rounds, which are cached from now on."""
        margins = self.take(device, dataset)
        self.store(dataset, margins)
        return margins.copy()
