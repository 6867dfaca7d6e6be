"""The histogram grower. It never asks which device holds the rows, or how many workers do."""

import numpy as np

from hornbeam._engine.arrays import F32, I64, Tensor, on_host
from hornbeam._engine.backend import Capacity, Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.base import Grower, TreeRequest, leaf_bound
from hornbeam._engine.grow.best_first import BestFirst
from hornbeam._engine.grow.constraints import with_category_sets
from hornbeam._engine.grow.counting import RowCounter
from hornbeam._engine.grow.finish import finish, refit
from hornbeam._engine.grow.frontier import NO_LIMIT, Frontier, GrowthLimits
from hornbeam._engine.grow.paged import rows_of
from hornbeam._engine.grow.pool import HistogramPool
from hornbeam._engine.grow.precision import LEAST_PACKED_ROWS, choose_precision
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import DEFAULT_MAX_BIN, Params


class HistGrower(Grower):
    """`tree_method="hist"`, on `bins`. Only a subclass that cuts its own may pass None."""

    def __init__(
        self, device: Device, dataset: Dataset, params: Params, bins: Page | Pages | None
    ) -> None:
        super().__init__(device, dataset, params)
        self._dataset, rows = dataset, device.count_rows(dataset)
        self._leaves = leaf_bound(params, rows)
        self._may_pack = params.packed_sums and rows >= LEAST_PACKED_ROWS
        self._counter = RowCounter(device, dataset, params)
        self._bins = bins
        self._page: Page | Pages | None = None  # The one that the buffers were made for.
        self._outputs = 0

    def _page_for(self, gradients: Tensor) -> Page | Pages:
        assert self._bins is not None
        return self._bins

    def _prepare(self, page: Page | Pages, outputs: int) -> None:
        params, cuts = self._params, page.cuts
        kind = BestFirst if params.grow_policy == "lossguide" else Frontier
        leaves, planes = kind.leaves_grown(self._leaves), outputs + self._counter.planes
        self._histogram_pool = HistogramPool(
            self._device, planes, len(cuts.edges), leaves, params.max_cached_hist_node
        )
        splits = self._histogram_pool.splits_per_batch
        limits = GrowthLimits(params.max_depth or NO_LIMIT, self._leaves, params.gamma, splits)
        max_categories = int(np.diff(cuts.starts)[cuts.categorical].max(initial=0))
        self._frontier = kind(limits, planes, max_categories)
        self._rows = rows_of(self._device, page, Capacity(planes, leaves, 2 * splits))
        self._page, self._outputs = page, outputs

    def grow(self, request: TreeRequest, margins: Tensor) -> Tree:
        given = request.gradients if request.split_gradients is None else request.split_gradients
        page = self._page_for(given)
        if page is not self._page or len(given) != self._outputs:
            self._prepare(page, len(given))
        sample = self._sampler.rows(request.number, given)
        gradients = self._sampler.reweighted(given, sample)
        min_weight = self._params.min_child_weight
        precision = choose_precision(self._device, gradients, self._may_pack, min_weight)
        rules, self.is_packed = self._rules(precision.search, request.number), precision.is_packed
        with_counts = self._counter.with_counts(gradients, precision)
        root_sums = self._all_reduce(self._rows.start_tree(*with_counts, sample))
        nodes, grown = self._frontier.completed_tree(
            self._split_nodes(request.number, root_sums, rules)
        )

        count = len(grown)
        nodes = self._counter.without_counts(nodes, count)
        is_leaf = nodes.info["left"][:count] == NONE
        leaves = grown[is_leaf]
        if given is not request.gradients:
            gradients = self._sampler.reweighted(request.gradients, sample)
            precision = choose_precision(self._device, gradients, may_pack=False)
            nodes = self._with_outputs(nodes, count, len(gradients))
        if self.is_packed or given is not request.gradients:
            rules = self._rules(precision.wide, request.number)
            sums = self._all_reduce(self._rows.leaf_sums(leaves, gradients, precision.wide))
            nodes.sums[:count][is_leaf] = sums
            refit(nodes, count, rules)
        tree, values = finish(nodes, count, rules, request.eta, request.output, page.cuts)
        self._rows.add_to_margins(leaves, values[is_leaf], margins, request.output)
        return with_category_sets(tree, self._ordered_counts) if self._ordered_counts else tree

    def _split_nodes(self, tree: int, root_sums: I64, rules: SplitRules) -> int:
        """Split nodes batch by batch until the tree is complete, and return their number."""
        rows, frontier, histograms = self._rows, self._frontier, self._histogram_pool.histograms
        features = self._sampler.features(tree)
        batch = frontier.start(root_sums, rules)
        while batch.first < batch.stop:
            nodes = frontier.nodes
            built = self._histogram_pool.assign(nodes, batch)
            rows.partition_and_accumulate(nodes, batch, features, histograms)
            if len(built):
                self._device.sum_histograms(histograms, built)
                allowed = self._allowed(tree, features, nodes, batch)
                rows.find_splits(nodes, batch, features, allowed, rules, histograms)
            batch = frontier.next_batch(batch, rules)
        return batch.stop

    def _all_reduce(self, sums: I64) -> I64:
        self._device.cluster.sum(sums)
        return sums

    def _with_outputs(self, nodes: Nodes, count: int, outputs: int) -> Nodes:
        """The same splits, with room for other gradients' sums."""
        if self._has_monotone:
            raise HornbeamError("monotone_constraints cannot hold where split_grad chooses splits.")
        unbounded = np.tile([-np.inf, np.inf], (count, outputs, 1))
        return nodes._replace(sums=np.zeros((count, outputs, 2), np.int64), bounds=unbounded)


class ApproxGrower(HistGrower):
    """`tree_method="approx"`: new bins whenever the Hessians change, weighted by those."""

    def __init__(self, device: Device, dataset: Dataset, params: Params) -> None:
        super().__init__(device, dataset, params, bins=None)
        self._hessians: F32 | None = None

    def _page_for(self, gradients: Tensor) -> Page | Pages:
        hessians, last = abs(on_host(gradients[:, 1])).max(axis=0), self._hessians
        has_changed = self._device.cluster.any(last is None or not np.array_equal(hessians, last))
        if self._page and not has_changed:
            return self._page
        choose_precision(self._device, gradients, may_pack=False)  # It refuses inf and NaN.
        page = self._device.bin(self._dataset, hessians, self._params.max_bin or DEFAULT_MAX_BIN)
        self._page, self._hessians = None, hessians
        return page
