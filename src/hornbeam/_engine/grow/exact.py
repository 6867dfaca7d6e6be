"""The paper's grower: level by level to full depth, then pruning."""

from hornbeam._engine.arrays import Tensor, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.sorted_rows import SortedRows
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.base import Grower, RoundRequest, TreeRequest, leaf_bound
from hornbeam._engine.grow.finish import finish
from hornbeam._engine.grow.frontier import NO_LIMIT, NO_ROOM, Frontier
from hornbeam._engine.grow.precision import wide_precision
from hornbeam._engine.grow.prune import prune
from hornbeam._engine.kernels.growth import GrowthLimits
from hornbeam._engine.kernels.nodes import NodeBatch
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import Params


class ExactGrower(Grower):
    """`tree_method="exact"`, which tries every threshold. Only the CPU runs it."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        super().__init__(device, dataset, params)
        if dataset.categorical.any():
            raise HornbeamError("Categorical features need tree_method='hist' or 'approx'.")
        device.cluster.refuse("tree_method='exact'")
        self._rows = SortedRows(device.pool, dataset)
        leaves = leaf_bound(params, dataset.rows)
        limits = GrowthLimits(params.max_depth or NO_LIMIT, leaves, 0.0, NO_LIMIT)
        self._frontier = Frontier(limits, outputs=1, max_categories=0)

    def grow(self, request: RoundRequest, margins: Tensor) -> list[Tree]:
        trees = [self._grow_tree(each, margins) for each in self._requests(request)]
        self.were_packed = [False] * len(trees)
        return trees

    def _grow_tree(self, request: TreeRequest, margins: Tensor) -> Tree:
        rows, frontier, params, number = self._rows, self._frontier, self._params, request.number
        sample = self._sampler.rows(number, request.gradients)
        gradients = self._sampler.reweighted(request.gradients, sample)
        scales = wide_precision(self._device, gradients).wide
        rules, features = self._rules(scales, number), self._sampler.features(number)

        level = NodeBatch(0, 1)
        frontier.start(rows.start_tree(as_ndarray(gradients), scales, sample), rules)(*level)
        while level.first < level.stop:
            nodes = frontier.nodes
            if level.first:
                rows.partition(nodes, level)
            if nodes.info["is_open"][slice(*level)].any():
                allowed = self._allowed(number, features, nodes, level)
                rows.find_splits(nodes, level, features, allowed, rules)
            while (stop := frontier.advance(rules)(*level)) == NO_ROOM:
                frontier.enlarge()
            level = NodeBatch(level.stop, stop)

        tree = finish(frontier.nodes, level.stop, rules, request.eta, request.output)
        values = tree.nodes["value"].copy()
        if params.gamma and params.updater != ("grow_colmaker",):
            tree, places = prune(tree, params.gamma, params.max_depth, request.eta)
            values = tree.nodes["value"][places]
        rows.add_to_margins(values, as_ndarray(margins), request.output)
        return tree
