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


class RoundRequest(NamedTuple):
    """One round of trees to grow. Gradients are (outputs, 2, rows)."""

    number: int
    eta: float
    gradients: Tensor
    split_gradients: Tensor | None = None  # Others, perhaps fewer, that are to choose the splits.


class TreeRequest(NamedTuple):
    """One tree to grow, with the gradients of the outputs from `output` on."""

    number: int  # Among the model's trees.
    output: int
    eta: float
    gradients: Tensor
    split_gradients: Tensor  # The same object, unless others are to choose the splits.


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

    were_packed: list[bool]
    """Whether each tree of the last round was searched with packed sums."""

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
        self._restricts_features = self._sampler.samples_in_trees or bool(
            params.interaction_constraints
        )
        self._rules_for = lru_cache(_MAX_RULES)(partial(_make_rules, params, monotone))
        self._planes: Tensor | None = None
        self._planes_by_tree: list[Tensor] = []

    @abstractmethod
    def grow(self, request: RoundRequest, margins: Tensor) -> list[Tree]:
        """Grow the round's trees, and add them to `margins`."""

    def _requests(self, request: RoundRequest) -> list[TreeRequest]:
        """A tree for each output, or one for all of them, `num_parallel_tree` times."""
        planes, copies = request.gradients, self._params.num_parallel_tree
        if planes is not self._planes:  # The same views from round to round let steps be reused.
            is_one_tree = self._params.multi_strategy == "multi_output_tree"
            views = [planes] if is_one_tree else [each[None] for each in planes]
            self._planes, self._planes_by_tree = planes, views
        count, eta, requests = len(self._planes_by_tree) * copies, request.eta / copies, []
        for index in range(count):
            own = self._planes_by_tree[index // copies]
            splits = own if request.split_gradients is None else request.split_gradients
            number = request.number * count + index
            requests.append(TreeRequest(number, index // copies, eta, own, splits))
        return requests

    def _rules(self, scales: F64, tree: int) -> SplitRules:
        key = self._sampler.split_key(tree) if self._params.extra_trees else 0
        return self._rules_for(scales.tobytes(), key)

    def _allowed(self, tree: int, features: U32, nodes: Nodes, batch: NodeBatch) -> Mask:
        sampled = self._sampler.allowed(tree, features, nodes, batch)
        return self._interactions.restrict(sampled, nodes, batch)
