"""The paper's grower: level by level to full depth, then pruning."""

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.finish import finish
from hornbeam._engine.grow.frontier import NO_LIMIT, Frontier, Policy
from hornbeam._engine.grow.precision import choose_precision, rules_for
from hornbeam._engine.grow.prune import prune
from hornbeam._engine.grow.sampling import Sampler
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import Params, most_leaves


class ExactGrower:
    is_packed = False

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        if params.max_leaves or params.grow_policy != "depthwise":
            name = "max_leaves" if params.max_leaves else "grow_policy='lossguide'"
            raise HornbeamError(
                f"{name} needs tree_method='hist': 'exact' grows whole levels, then prunes."
            )
        self._device, self._params = device, params
        self._rows = device.sorted_rows(dataset)
        leaves = most_leaves(params, dataset.rows)
        policy = Policy(False, params.max_depth or NO_LIMIT, leaves, 0.0, NO_LIMIT)
        self._frontier = Frontier(policy, outputs=1)
        self._sampler = Sampler(params, dataset.width)

    def grow(self, gradients: F32, number: int, eta: float, margins: F32, output: int) -> Tree:
        """Grow the model's tree of that `number`, and add it to one output's margins."""
        rows, frontier = self._rows, self._frontier
        scales = choose_precision(self._device, gradients, may_pack=False).wide
        rules, features = rules_for(self._params, scales), self._sampler.features(number)

        level = frontier.start(
            rows.start_tree(gradients, scales, self._sampler.rows(number)), rules
        )
        while level.first < level.stop:
            nodes = frontier.nodes
            if level.first:
                rows.partition(nodes, level)
            if nodes.info["is_open"][slice(*level)].any():
                allowed = self._sampler.allowed(number, features, nodes, level)
                rows.find_splits(nodes, level, features, allowed, rules)
            level = frontier.next_batch(level, rules)

        prune(frontier.nodes.info[: level.stop], self._params.gamma)
        tree, values = finish(frontier.nodes, level.stop, rules, eta, output)
        rows.add_to_margins(values, margins, output)
        return tree
