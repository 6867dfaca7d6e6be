"""DART (Rashmi and Gilad-Bachrach, 2015): each round is fitted with some earlier trees left out."""

import math
from dataclasses import replace
from itertools import compress

import numpy as np

from hornbeam._engine.arrays import Mask, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.boost import offsets
from hornbeam._engine.boost.base import GradientBooster
from hornbeam._engine.boost.gbtree import TreeBooster
from hornbeam._engine.boost.gradients import CustomObjective
from hornbeam._engine.boost.margin_cache import MarginCache
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.inference.predictor import Predictor
from hornbeam._engine.inference.trees import add_trees
from hornbeam._engine.maths import random
from hornbeam._engine.model.forest import Model, Round, Tree, trees_of
from hornbeam._engine.params import Params


class Dart(GradientBooster):
    """Dropout around a booster of trees, whose buffers it shares."""

    def __init__(self, trees: TreeBooster) -> None:
        self.device, self.dataset, self.params = trees.device, trees.dataset, trees.params
        self.gradients, self._trees = trees.gradients, trees

    def add_round(self, cache: MarginCache, eta: float, custom: CustomObjective | None) -> Model:
        dropped = choose_dropped(self.params, cache.model.rounds)
        if dropped is None:
            return self._trees.add_round(cache, eta, custom)
        margins = margins_without(self.device, cache.predictor, self.dataset, dropped)
        model = offsets.unfolded(cache.model)  # An offset's intercept is never dropped or scaled.
        self.gradients.compute(model, margins, custom)
        new = self._trees.new_trees(model, eta, margins)
        count = int(dropped.sum()) if self.params.normalize_type == "tree" else 1
        rounds = _normalised(model.rounds, dropped, new, count, eta)
        bias = self.gradients.position_bias
        return offsets.folded(replace(model, rounds=rounds, position_bias=bias))

    def why_constant(self, model: Model) -> str | None:
        return self._trees.why_constant(model)


def choose_dropped(params: Params, rounds: list[Round]) -> Mask | None:
    """Which trees the next round leaves out, or None if it leaves out none."""
    if not (params.has_dropout and rounds):
        return None
    scales = np.array([abs(tree.scale) for tree in trees_of(rounds)])
    key = random.stream_key(params.seed, len(rounds), random.DROPOUT)
    draws = random.uniforms([key], np.arange(len(scales) + 2))
    if draws[0] < params.skip_drop:
        return None
    weights = scales if params.sample_type == "weighted" and scales.any() else np.ones_like(scales)
    dropped: Mask = draws[2:] * math.fsum(weights) < params.rate_drop * len(weights) * weights
    if params.one_drop and not dropped.any():
        running = np.cumsum(weights)
        dropped[np.searchsorted(running, draws[1] * running[-1])] = True
    return dropped if dropped.any() else None


def margins_without(
    device: Device, predictor: Predictor, dataset: Dataset, dropped: Mask
) -> Tensor:
    """The margins of all but the dropped trees."""
    model = offsets.unfolded(predictor.model)
    margins = offsets.plus_intercept(device, model, predictor.base_margins(device, dataset))
    kept = list(compress(trees_of(model.rounds), (~dropped).tolist()))
    return add_trees(device, dataset, kept, margins)


def _normalised(
    rounds: list[Round], dropped: Mask, new: Round, count: int, eta: float
) -> list[Round]:
    """All rounds, weighted so that the new one and the dropped trees do not overshoot together."""
    factor, is_dropped = count / (count + eta), iter(dropped.tolist())

    def scaled(tree: Tree, scale: float) -> Tree:
        return tree._replace(scale=float(np.float32(scale)))

    earlier = [
        tuple(scaled(tree, tree.scale * factor) if next(is_dropped) else tree for tree in trees)
        for trees in rounds
    ]
    return [*earlier, tuple(scaled(tree, factor / count) for tree in new)]
