"""The histogram grower. It never asks which device holds the rows, or how many workers do."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.nodes import NONE
from hornbeam._engine.grow.finish import finish, refit
from hornbeam._engine.grow.frontier import NO_LIMIT, Frontier, Policy
from hornbeam._engine.grow.pool import HistogramPool
from hornbeam._engine.grow.precision import LEAST_PACKED_ROWS, choose_precision, rules_for
from hornbeam._engine.grow.sampling import Sampler
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import Params, most_leaves

_ROOT = np.zeros(1, np.int32)
_OUTPUTS = 1  # Of one tree. Sums and histograms have the axis, for leaves that are vectors.


class HistGrower:
    """Grows trees on one dataset, and keeps its buffers from each tree to the next."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        self._device, self._params = device, params
        page, rows = device.page_of(dataset, params.max_bin), device.count_rows(dataset)
        leaves, by_gain = most_leaves(params, rows), params.grow_policy == "lossguide"
        self._may_pack = params.packed_sums and rows >= LEAST_PACKED_ROWS
        self._pool = HistogramPool(
            _OUTPUTS, len(page.cuts.edges), leaves, params.max_cached_hist_node
        )
        splits = 1 if by_gain else self._pool.splits_per_batch
        policy = Policy(by_gain, params.max_depth or NO_LIMIT, leaves, params.gamma, splits)
        self._frontier = Frontier(policy, _OUTPUTS)
        self._rows = device.binned_rows(page, _OUTPUTS, leaves, 2 * splits)
        self._sampler = Sampler(params, dataset.width)
        self.is_packed = False
        """Whether the last tree was searched with packed sums."""

    def grow(self, gradients: F32, number: int, eta: float, margins: F32, output: int) -> Tree:
        """Grow the model's tree of that `number`, and add it to one output's margins."""
        rows, frontier, histograms = self._rows, self._frontier, self._pool.histograms
        precision = choose_precision(self._device, gradients, self._may_pack)
        rules, features = rules_for(self._params, precision.search), self._sampler.features(number)
        rows.start_tree(gradients, precision, self._sampler.rows(number))

        batch = frontier.start(self._sums_of(_ROOT, precision.search)[0], rules)
        while batch.first < batch.stop:
            nodes = frontier.nodes
            built = self._pool.assign(nodes, batch)
            rows.partition_and_accumulate(nodes, batch, features, histograms)
            if len(built):
                self._device.cluster.sum_selected(histograms, built)
                allowed = self._sampler.allowed(number, features, nodes, batch)
                rows.find_splits(nodes, batch, features, allowed, rules, histograms)
            batch = frontier.next_batch(batch, rules)

        nodes, count = frontier.nodes, batch.stop
        leaves = np.flatnonzero(nodes.info["left"][:count] == NONE).astype(np.int32)
        self.is_packed = precision.is_packed
        if precision.is_packed:
            rules = rules_for(self._params, precision.wide)
            nodes.sums[leaves] = self._sums_of(leaves, precision.wide)
            refit(nodes.info[:count], nodes.sums, rules)
        tree, values = finish(nodes, count, rules, eta, output)
        rows.add_to_margins(leaves, values[leaves], margins, output)
        return tree

    def _sums_of(self, nodes: I32, scales: F64) -> I64:
        sums = self._rows.sums_of(nodes, scales)
        self._device.cluster.sum(sums)
        return sums
