"""The user's limits on trees: which way predictions may go, and which features may meet."""

from collections.abc import Iterable

import numpy as np

from hornbeam._engine.arrays import I8, Mask
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.params import Params
from hornbeam._engine.params.ranges import Feature


def _positions(features: Iterable[Feature], dataset: Dataset, parameter: str) -> list[int]:
    known: dict[Feature, int] = {name: at for at, name in enumerate(dataset.names or ())}
    positions = []
    for feature in features:
        position = known.get(feature, feature)
        if isinstance(position, str) or position >= dataset.width:
            raise HornbeamError(f"{parameter} names the feature {feature!r}, which the data lacks.")
        positions.append(position)
    return positions


def read_monotone_constraints(params: Params, dataset: Dataset) -> I8:
    """A list that is shorter than the data is wide leaves the other features free."""
    given, monotone = params.monotone_constraints, np.zeros(dataset.width, np.int8)
    if isinstance(given, dict):
        monotone[_positions(given, dataset, "monotone_constraints")] = list(given.values())
    elif len(given) > dataset.width:
        raise HornbeamError(
            f"monotone_constraints has {len(given):,} entries for {dataset.width:,} features."
        )
    else:
        monotone[: len(given)] = given
    for feature in np.flatnonzero(monotone * dataset.categorical):
        raise HornbeamError(
            f"monotone_constraints cannot hold for column {dataset.label_of(feature)}: its "
            "categories have no order. Give it as numbers."
        )
    return monotone


class Interactions:
    """A node may use the features of each set that holds every feature on its path."""

    def __init__(self, params: Params, dataset: Dataset) -> None:
        self._members = np.zeros((len(params.interaction_constraints), dataset.width), np.bool_)
        for members, features in zip(self._members, params.interaction_constraints, strict=True):
            members[_positions(features, dataset, "interaction_constraints")] = True
        self._open_sets = np.ones((1, len(self._members)), np.bool_)  # By node.

    def narrow(self, allowed: Mask, nodes: Nodes, batch: NodeBatch) -> Mask:
        """Call it for each batch in which any node is open, in order."""
        if not len(self._members) or batch.first == 0:
            return allowed
        if len(self._open_sets) < batch.stop:
            self._open_sets = np.resize(self._open_sets, (len(nodes.info), len(self._members)))
        parents = nodes.info["parent"][slice(*batch)]
        features = nodes.info["feature"][parents]
        open_sets = self._open_sets[parents] & self._members[:, features].T
        self._open_sets[slice(*batch)] = open_sets
        permitted: Mask = open_sets @ self._members
        permitted[np.arange(len(features)), features] = True  # Even one that is in no set.
        return permitted & allowed
