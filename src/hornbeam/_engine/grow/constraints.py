"""Monotone constraints and interaction constraints."""

import math
from collections.abc import Iterable

import numpy as np

from hornbeam._engine.arrays import I8, Mask
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.model.forest import LEAF, Tree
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
    """Each feature's constraint: 1, -1 or 0. A short list leaves the other features free."""
    given, monotone = params.monotone_constraints, np.zeros(dataset.width, np.int8)
    if isinstance(given, dict):
        monotone[_positions(given, dataset, "monotone_constraints")] = list(given.values())
    elif len(given) > dataset.width:
        raise HornbeamError(
            f"monotone_constraints has {len(given):,} entries for {dataset.width:,} features."
        )
    else:
        monotone[: len(given)] = given
    constrained = np.flatnonzero(dataset.categorical & (monotone != 0)).tolist()
    unordered = [feature for feature in constrained if dataset.kinds.get(feature) != "ordered"]
    if unordered:
        raise HornbeamError(
            f"monotone_constraints cannot hold for column {dataset.label_of(unordered[0])}: its "
            "categories have no order. Give it as numbers, or as an ordered Categorical whose "
            "categories are also those of any other batch, ref or continued model."
        )
    return monotone


def with_category_sets(tree: Tree, category_counts: dict[int, int]) -> Tree:
    """The tree with each threshold on ordered categories stored as the set that it sends right.

    A set also lists the categories that training had no rows of, so the constraint holds for them.
    """
    nodes, sets = tree.nodes.copy(), [tree.categories[:0]]
    for node in np.flatnonzero(nodes["left"] != LEAF).tolist():
        count = category_counts.get(int(nodes["feature"][node]))
        if count is None:
            sets.append(tree.categories_of(node))
            continue
        # A model file has no empty sets, so one that sends only missing values right gets a code
        # that no category has.
        first = min(max(0, math.ceil(nodes["value"][node])), count)
        sets.append(np.arange(first, max(count, first + 1), dtype=np.int32))
        nodes["value"][node], nodes["category_count"][node] = 0, len(sets[-1])
    counts = nodes["category_count"]
    nodes["first_category"] = np.where(counts > 0, np.cumsum(counts) - counts, 0)
    return tree._replace(nodes=nodes, categories=np.concatenate(sets))


class InteractionConstraints:
    """The sets of features that may meet. A node may use each set that holds its whole path."""

    def __init__(self, params: Params, dataset: Dataset) -> None:
        self._sets = np.zeros((len(params.interaction_constraints), dataset.width), np.bool_)
        for row, features in zip(self._sets, params.interaction_constraints, strict=True):
            row[_positions(features, dataset, "interaction_constraints")] = True
        self._open_sets = np.ones((1, len(self._sets)), np.bool_)  # By node.

    def restrict(self, allowed: Mask, nodes: Nodes, batch: NodeBatch) -> Mask:
        """Restrict each node's `allowed` features. Call it in order, for each searched batch."""
        if not len(self._sets) or batch.first == 0:
            return allowed
        if len(self._open_sets) < batch.stop:
            self._open_sets = np.resize(self._open_sets, (len(nodes.info), len(self._sets)))
        parents = nodes.info["parent"][slice(*batch)]
        features = nodes.info["feature"][parents]
        open_sets = self._open_sets[parents] & self._sets[:, features].T
        self._open_sets[slice(*batch)] = open_sets
        permitted: Mask = open_sets @ self._sets
        permitted[np.arange(len(features)), features] = True  # Even one that is in no set.
        return permitted & allowed
