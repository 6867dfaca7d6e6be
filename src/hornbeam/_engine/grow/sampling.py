"""Row and feature samples. Each follows from the seed, the tree's number and nothing else."""

import numpy as np

from hornbeam._engine.arrays import U32, Array, Mask
from hornbeam._engine.data.nodes import Batch, Nodes, Sample
from hornbeam._engine.maths.random import random_bits, stream_key
from hornbeam._engine.params import Params

_ROWS, _TREE, _LEVEL, _NODE = range(4)


def _choose(key: int, owners: Array, among: Array, share: float) -> Array:
    """For each owner (a depth, say), that share of its row of features, and at least one."""
    # XGBoost rounds this product down in float32, where 0.7 of 10 is 7.
    count = max(1, int(np.float32(share) * np.float32(among.shape[1])))
    keys = random_bits(np.uint64(key), owners.astype(np.uint64))
    draws = random_bits(keys[:, None], among.astype(np.uint64))
    places = np.argpartition(draws, count - 1, axis=1)[:, :count]
    return np.take_along_axis(np.broadcast_to(among, draws.shape), places, axis=1)


class Sampler:
    def __init__(self, params: Params, width: int) -> None:
        self._params = params
        self._every_feature = np.arange(width, dtype=np.uint32)
        self._all_allowed = np.ones((1, width), np.bool_)

    def _key(self, tree: int, purpose: int) -> int:
        return stream_key(self._params.seed, tree, purpose)

    def rows(self, tree: int) -> Sample:
        share = self._params.subsample
        return Sample(self._key(tree, _ROWS) if share < 1 else 0, share)

    def features(self, tree: int) -> U32:
        """The tree's features, in ascending order."""
        share = self._params.colsample_bytree
        if share == 1:
            return self._every_feature
        chosen = _choose(self._key(tree, _TREE), np.zeros(1), self._every_feature[None], share)
        return np.sort(chosen, axis=None)

    def allowed(self, tree: int, features: U32, nodes: Nodes, batch: Batch) -> Mask:
        """Which of the tree's features each node may use: a row for each, or one for all."""
        by_level, by_node = self._params.colsample_bylevel, self._params.colsample_bynode
        if by_level == by_node == 1:
            return self._all_allowed
        depths = nodes.info["depth"][slice(*batch)]
        if by_node == 1 and depths[0] == depths[-1]:
            depths = depths[:1]
        chosen = _choose(self._key(tree, _LEVEL), depths, features[None], by_level)
        if by_node < 1:
            chosen = _choose(self._key(tree, _NODE), np.arange(*batch), chosen, by_node)
        allowed = np.zeros((len(chosen), len(self._every_feature)), np.bool_)
        np.put_along_axis(allowed, chosen, True, axis=1)
        return allowed
