"""`gbtree`: each round adds new trees."""

import sys
from abc import abstractmethod
from dataclasses import replace

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device
from hornbeam._engine.boost import offsets
from hornbeam._engine.boost.base import GradientBooster
from hornbeam._engine.boost.constant_model import why_no_split
from hornbeam._engine.boost.gradients import CustomObjective
from hornbeam._engine.boost.margin_cache import MarginCache
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.grow.base import Grower, RoundRequest
from hornbeam._engine.grow.exact import ExactGrower
from hornbeam._engine.grow.grower import ApproxGrower, HistGrower
from hornbeam._engine.model.forest import Model, Round
from hornbeam._engine.params import Params


class TreeBooster(GradientBooster):
    """A booster whose round is some trees, which leave the earlier ones as they are."""

    @abstractmethod
    def new_trees(self, model: Model, eta: float, margins: Tensor) -> Round:
        """The model's next round, from the latest gradients. It is also added to `margins`."""

    def add_round(self, cache: MarginCache, eta: float, custom: CustomObjective | None) -> Model:
        model, margins = cache.model, cache.take(self.device, self.dataset)
        is_folding = offsets.folds_into_next_round(model)
        if is_folding:
            margins = offsets.plus_intercept(self.device, model, margins)
        if is_folding or not callable(custom):
            self.gradients.compute(model, margins, custom)
        else:  # The user's function may predict, which is quicker from the cache.
            cache.store(self.dataset, margins)
            self.gradients.compute(model, margins, custom)
            margins = cache.take(self.device, self.dataset)
        trees, bias = self.new_trees(model, eta, margins), self.gradients.position_bias
        if is_folding:
            return offsets.folded(replace(model, rounds=[*model.rounds, trees], position_bias=bias))
        model.position_bias = bias  # Ctrl-C can strike after a call, but not after a store.
        model.rounds.append(trees)
        cache.store(self.dataset, margins)
        return model


class GBTree(TreeBooster):
    """Grows a tree for each output, or one for all of them, `num_parallel_tree` times a round."""

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        super().__init__(device, dataset, params, outputs)
        self._grower = self._make_grower(params)

    def _make_grower(self, params: Params) -> Grower:
        """The grower for `tree_method`. For `hist`, this is where the features are binned."""
        device, dataset = self.device, self.dataset
        if params.tree_method == "exact":
            return ExactGrower(device, dataset, params)
        if params.tree_method == "approx":
            return ApproxGrower(device, dataset, params)
        bins = device.page_of(dataset, params.max_bin)
        return HistGrower(device, dataset, params, bins)

    def _request(self, round_number: int, eta: float) -> RoundRequest:
        return RoundRequest(round_number, eta, self.gradients.planes, self.gradients.split_planes)

    def new_trees(self, model: Model, eta: float, margins: Tensor) -> Round:
        trees = self._grower.grow(self._request(len(model.rounds), eta), margins)
        if self.params.verbosity >= 2:
            for index, tree in enumerate(trees):
                sums = "packed" if self._grower.were_packed[index] else "wide"
                shape = f"{(len(tree.nodes) + 1) // 2} leaves, depth {tree.depth}"
                number = len(model.rounds) * len(trees) + index
                print(f"tree {number}: {shape}, {sums} sums", file=sys.stderr)
        return tuple(trees)

    def why_constant(self, model: Model) -> str | None:
        if not model.is_constant:
            return None
        request = self._request(len(model.rounds) - 1, eta=0.0)
        scratch = self.device.zeros((self.dataset.rows, model.outputs), "f4")

        def splits_with(params: Params) -> bool:
            grower = self._make_grower(params)
            return any(tree.depth for tree in grower.grow(request, scratch))

        planes = self.gradients.planes
        return why_no_split(self.device, self.dataset, self.params, planes, splits_with)
