"""What every grower shares: its request, its split rules, its samples and its constraints."""

from abc import ABC, abstractmethod
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F64, I8, U32, Mask, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.grow.constraints import InteractionConstraints, read_monotone_constraints
from hornbeam._engine.grow.sampling import Sampler
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.maths.gain import Penalty, SplitRules
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import Params

_MAX_RULES = 64


class TreeRequest(NamedTuple):
    """One tree to grow. Gradients are (outputs, 2, rows), for the outputs from `output` on."""

    number: int  # Among the model's trees.
    output: int
    eta: float
    gradients: Tensor
    split_gradients: Tensor | None = None  # Others, perhaps fewer, that are to choose the splits.


def penalty_of(params: Params) -> Penalty:
    return Penalty(params.lambda_, params.alpha, params.max_delta_step, params.min_child_weight)


def _make_rules(params: Params, monotone: I8, scales: bytes, key: int) -> SplitRules:
    return SplitRules(
        penalty_of(params),
        1 / np.frombuffer(scales).reshape(-1, 2),
        monotone,
        bool(monotone.any()),
        params.max_cat_to_onehot,
        params.max_cat_threshold,
        params.cat_smooth,
        params.min_samples_leaf,
        params.extra_trees,
        key,
    )


def leaf_bound(params: Params, rows: int) -> int:
    """A bound on the leaves of one tree."""
    by_depth = 2 ** min(params.max_depth, 32) if params.max_depth else rows
    return int(max(1, min(rows, by_depth, params.max_leaves or rows)))


class Grower(ABC):
    """Grows trees on one dataset, and keeps its buffers from each tree to the next."""

    is_packed = False
    """Whether the last tree was searched with packed sums."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        self._device, self._params = device, params
        self._sampler = Sampler(device, dataset, params)
        self._interactions = InteractionConstraints(params, dataset)
        monotone = read_monotone_constraints(params, dataset)
        self._has_monotone = bool(monotone.any())
        self._ordered_counts = {
            feature: len(categories)
            for feature, categories in dataset.categories.items()
            if monotone[feature]
        }
        # Most trees get the very object of the tree before, which kernels then take unchecked.
        self._rules_for = lru_cache(_MAX_RULES)(partial(_make_rules, params, monotone))

    @abstractmethod
    def grow(self, request: TreeRequest, margins: Tensor) -> Tree:
        """Grow the tree, and add it to `margins`."""

    def _rules(self, scales: F64, tree: int) -> SplitRules:
        key = self._sampler.split_key(tree) if self._params.extra_trees else 0
        return self._rules_for(scales.tobytes(), key)

    def _allowed(self, tree: int, features: U32, nodes: Nodes, batch: NodeBatch) -> Mask:
        sampled = self._sampler.allowed(tree, features, nodes, batch)
        return self._interactions.restrict(sampled, nodes, batch)
