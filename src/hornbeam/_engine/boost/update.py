"""`process_type="update"`: each round refreshes or prunes the trees of an existing round."""

import numpy as np

from hornbeam._engine.arrays import FLOAT32_MAX, Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.boost import offsets
from hornbeam._engine.boost.gbtree import TreeBooster
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.base import penalty_of
from hornbeam._engine.grow.prune import prune
from hornbeam._engine.grow.refresh import refresh
from hornbeam._engine.inference.trees import add_trees, leaves_in
from hornbeam._engine.model.forest import Model, Round, Tree
from hornbeam._engine.params import Params


class TreeUpdater(TreeBooster):
    """Puts the rounds of a trained model, one by one, through the steps in `updater`."""

    def __init__(
        self, device: Device, dataset: Dataset, params: Params, outputs: int, rounds: list[Round]
    ) -> None:
        if params.monotone_constraints and "refresh" in params.updater:
            raise HornbeamError("The refresh updater cannot keep monotone_constraints.")
        super().__init__(device, dataset, params, outputs)
        self._rounds = rounds

    def new_trees(self, model: Model, eta: float, margins: Tensor) -> Round:
        if len(model.rounds) >= len(self._rounds):
            raise HornbeamError(
                f"process_type='update' has only {len(model.rounds)} rounds to update. "
                "Pass a trained model as xgb_model, and ask for no more rounds than it has."
            )
        trees = self._rounds[len(model.rounds)]
        if trees[0].vectors is not None:
            raise HornbeamError("process_type='update' cannot take trees whose leaves are vectors.")
        if offsets.folds_into_next_round(model):
            trees = offsets.without_intercept(model, trees)
        eta /= max(1, len(trees) // model.outputs)
        with np.errstate(over="ignore", invalid="ignore"):
            updated = [_within_float32(self._updated(tree, eta)) for tree in trees]
        add_trees(self.device, self.dataset, updated, margins)
        return tuple(updated)

    def _updated(self, tree: Tree, eta: float) -> Tree:
        params, gradients = self.params, self.gradients.planes[tree.output][None]
        for step in params.updater:
            if step == "prune":
                tree, _ = prune(tree, params.gamma, params.max_depth, eta)
            else:
                leaves = leaves_in(self.device, self.dataset, tree)
                rate = eta if params.refresh_leaf else None
                tree = refresh(self.device, tree, leaves, gradients, penalty_of(params), rate)
        return tree


def _within_float32(tree: Tree) -> Tree:
    """The tree with its statistics clipped to what a model file holds. Its leaves must fit."""
    if not np.isfinite(tree.nodes["value"]).all():
        raise HornbeamError(
            "A leaf's value is too large for float32. Raise lambda, set max_delta_step, or lower "
            "eta."
        )
    nodes = tree.nodes.copy()
    for statistic in ("gain", "cover", "weight"):
        nodes[statistic] = np.clip(nodes[statistic], -FLOAT32_MAX, FLOAT32_MAX)
    return tree._replace(nodes=nodes)
