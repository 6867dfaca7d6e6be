"""Row and feature samples. Each follows from the seed, the tree's number and nothing else."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, F64, U32, Array, Mask, Tensor
from hornbeam._engine.backend import Device, RowSample
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.maths import random
from hornbeam._engine.maths.links import Log
from hornbeam._engine.params import Params

_HESSIAN_SHARE = 0.1  # XGBoost's weight for a row's Hessian beside its gradient.
_MIN_FEATURE_WEIGHT = 1e-300  # A feature of weight 0 is drawn only where no other is left.
_TREES_DRAWN_AHEAD, _MAX_DRAWS_AHEAD = 16, 2**14


def _gradient_based_probabilities(device: Device, gradients: Tensor, wanted: float) -> Tensor:
    """Minimal variance sampling (Ibragimov and Gusev, 2019): in proportion to size, up to 1."""
    squares: Any = gradients.astype(np.float64)  # For `np.sqrt`, whose stubs take no Protocol.
    squares *= squares
    sizes = np.sqrt(sum(grads + _HESSIAN_SHARE * hessians for grads, hessians in squares))
    limit, certain_before = np.inf, -1.0
    while True:  # Each pass shares out again what the rows that are certain cannot use.
        is_certain = (sizes >= limit).astype(np.float64)
        rest, certain = device.total(sizes * (is_certain == 0)), device.total(is_certain)
        if round(certain) == certain_before or not rest or certain >= wanted:
            probabilities: F64 = np.minimum(sizes / limit, 1) if rest else is_certain
            return probabilities.astype(np.float32)
        limit, certain_before = min(limit, rest / (wanted - certain)), round(certain)


class Sampler:
    """Draws each tree's rows and features, and each level's and node's features."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        self._device, self._params = device, params
        self._wanted_rows = params.subsample * device.count_rows(dataset)
        self._share = np.array([params.subsample], np.float32)
        self._every_row = RowSample(0, self._share, is_partial=False)
        self._feature_weights: F32 | None = dataset.fields.get("feature_weights")
        self._every_feature = np.arange(dataset.width, dtype=np.uint32)
        self._features_by_tree: dict[int, U32] = {}
        self._all_allowed = np.ones((1, dataset.width), np.bool_)
        self._split_key = random.stream_key(params.seed, random.SPLITS)
        self.reweights = params.subsample < 1 and params.sampling_method == "gradient_based"
        self.samples_in_trees = params.colsample_bylevel < 1 or params.colsample_bynode < 1

    def split_key(self, tree: int) -> int:
        """The key for `extra_trees`. Kernels mix it further, which is quicker than `_key`."""
        return self._split_key ^ tree

    def _key(self, tree: int, purpose: int) -> int:
        return random.stream_key(self._params.seed, tree, purpose)

    def rows(self, tree: int, gradients: Tensor) -> RowSample:
        if self._params.subsample == 1:
            return self._every_row
        probabilities: Tensor = self._share
        if self._params.sampling_method == "gradient_based":
            probabilities = _gradient_based_probabilities(
                self._device, gradients, self._wanted_rows
            )
        return RowSample(self._key(tree, random.ROWS), probabilities, is_partial=True)

    def reweighted(self, gradients: Tensor, sample: RowSample) -> Tensor:
        """The gradients divided by their rows' probabilities, where those are unequal."""
        if sample.probabilities is self._share:
            return gradients
        is_excluded = sample.probabilities == 0
        weighted: Tensor = gradients * (is_excluded == 0) / (sample.probabilities + is_excluded)
        return weighted

    def _choose(self, key: int | list[int], owners: Array, among: Array, share: float) -> Array:
        """Draw that share of a row of features, and at least one, for each depth or node.

        With several keys and one owner, it draws for each key.
        """
        # XGBoost rounds this product down in float32, where 0.7 of 10 is 7.
        count = max(1, int(np.float32(share) * np.float32(among.shape[1])))
        keys = random.random_bits(np.array(key, np.uint64), owners.astype(np.uint64))
        draws = random.uniforms(keys[:, None], among)
        if self._feature_weights is not None:  # Efraimidis and Spirakis, 2006.
            weights = self._feature_weights[among].astype(np.float64) + _MIN_FEATURE_WEIGHT
            draws = -self._device.link(Log(), draws) / weights
        places = np.argpartition(draws, count - 1, axis=1)[:, :count]
        return np.take_along_axis(np.broadcast_to(among, draws.shape), places, axis=1)

    def features(self, tree: int) -> U32:
        """The tree's features, in ascending order."""
        share = self._params.colsample_bytree
        if share == 1:
            return self._every_feature
        if tree not in self._features_by_tree:  # For many trees, NumPy takes hardly longer.
            count = max(1, min(_TREES_DRAWN_AHEAD, _MAX_DRAWS_AHEAD // len(self._every_feature)))
            trees = range(tree, tree + count)
            keys = [self._key(each, random.TREE_FEATURES) for each in trees]
            chosen = np.sort(self._choose(keys, np.zeros(1), self._every_feature[None], share))
            self._features_by_tree = dict(zip(trees, chosen, strict=True))
        return self._features_by_tree[tree]

    def allowed(self, tree: int, features: U32, nodes: Nodes, batch: NodeBatch) -> Mask:
        """Which of the tree's features each node may use: a row for each, or one for all."""
        by_level, by_node = self._params.colsample_bylevel, self._params.colsample_bynode
        if by_level == by_node == 1:
            return self._all_allowed
        depths = nodes.info["depth"][slice(*batch)]
        if by_node == 1 and (depths == depths[0]).all():
            depths = depths[:1]
        key = self._key(tree, random.LEVEL_FEATURES)
        chosen = self._choose(key, depths, features[None], by_level)
        if by_node < 1:
            key = self._key(tree, random.NODE_FEATURES)
            chosen = self._choose(key, nodes.info["path"][slice(*batch)], chosen, by_node)
        allowed = np.zeros((len(chosen), len(self._every_feature)), np.bool_)
        np.put_along_axis(allowed, chosen, True, axis=1)
        return allowed
