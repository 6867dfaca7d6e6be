"""The buffers in which one tree at a time grows, and the steps that grow it there."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Mask, Tensor
from hornbeam._engine.backend import Capacity, Device, GrowingTree, LeafFit, Precision, RowSample
from hornbeam._engine.data.layouts import Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.grow.best_first import BestFirst
from hornbeam._engine.grow.finish import leaf_values, refit
from hornbeam._engine.grow.frontier import NO_LIMIT, Frontier
from hornbeam._engine.grow.paged import rows_of
from hornbeam._engine.grow.pool import HistogramPool
from hornbeam._engine.grow.steps import TreeSteps
from hornbeam._engine.kernels.growth import GrowthLimits, full_tree
from hornbeam._engine.kernels.nodes import NodeBatch, Nodes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.binding import BoundKernel, Step, call_each


class Sums(NamedTuple):
    """Gradients, how they become integers, and the rules that read those."""

    gradients: Tensor
    precision: Precision
    rules: SplitRules


class TreeInputs(NamedTuple):
    """All that one tree is grown from."""

    search: Sums  # What chooses the splits.
    leaves: Sums | None  # What fits the leaves, unless the search's sums serve for that too.
    sample: RowSample
    features: U32
    allowed: Callable[[Nodes, NodeBatch], Mask] | None  # Where a node may not use all features.
    eta: float
    margins: Tensor
    output: int  # The first column of `margins` that the tree adds to.


Collect = Callable[[], int]
"""Brings a queued tree to the host, and returns its number of nodes."""


class TreeBuilder:
    """A frontier, its histograms and the rows of its nodes, for sums with this many planes."""

    def __init__(
        self, device: Device, page: Page | Pages, params: Params, max_leaves: int, planes: int
    ) -> None:
        self._device, cuts = device, page.cuts
        kind = BestFirst if params.grow_policy == "lossguide" else Frontier
        leaves = kind.leaves_grown(max_leaves)
        self._histogram_pool = HistogramPool(
            device, planes, len(cuts.edges), leaves, params.max_cached_hist_node
        )
        splits = self._histogram_pool.splits_per_batch
        limits = GrowthLimits(params.max_depth or NO_LIMIT, max_leaves, params.gamma, splits)
        max_categories = int(np.diff(cuts.starts)[cuts.categorical].max(initial=0))
        self.frontier, self._limits = kind(limits, planes, max_categories), limits
        has_room = len(self.frontier.nodes.info) == 2 * max_leaves - 1
        needs_host = kind is BestFirst or params.interaction_constraints or device.cluster.size > 1
        self._may_queue = has_room and not needs_host
        self._rows = rows_of(device, page, Capacity(planes, leaves, 2 * splits))
        self._all_allowed = np.ones((1, len(cuts.categorical)), np.bool_)
        self._allowed = np.empty((2 * splits, len(cuts.categorical)), np.bool_)

    def steps(
        self, inputs: TreeInputs, tree: Nodes, keeps_bounds: bool
    ) -> tuple[TreeSteps, Collect | None]:
        """The steps that grow a tree, leave it in `tree`, and add it to the margins.

        Where they only queue that work on the device, `tree` is filled by the second result.
        """
        frontier, search, fitted = self.frontier, inputs.search, inputs.leaves or inputs.search
        growing, outputs = self._growing_tree(inputs, tree), tree.sums.shape[1]
        complete = [frontier.complete(tree, growing.leaves, outputs if keeps_bounds else 0)]
        refitting: list[Step] = []
        if inputs.leaves:
            refitting.append(BoundKernel(refit, tree, growing.leaf_sums, fitted.rules))
        if self._may_queue:
            fit = LeafFit(fitted.rules, inputs.eta, bool(inputs.leaves))
            if queued := self._rows.queued_steps(growing, self._limits, fit):
                collect = partial(self._collect, queued.fetch, [*complete, *refitting])
                each_level = [*self._sample_level(inputs), *queued.each_level]
                return TreeSteps(queued.start, each_level, [], queued.finish), collect

        rows = self._rows.steps(growing)
        start = [rows.start_tree, *self._all_reduce(growing.root_sums)]
        start.append(frontier.start(growing.root_sums, search.rules))
        each_batch = [self._histogram_pool.assign(frontier.nodes), *rows.build_histograms]
        if self._device.cluster.size > 1:
            each_batch.append(self._sum_histograms)
        if inputs.allowed:
            each_batch.append(self._choose_features(inputs.allowed))
        each_batch += [rows.find_splits, frontier.advance(search.rules)]
        finish: list[Step] = []
        if inputs.leaves:
            finish += [rows.sum_leaves, *self._all_reduce(growing.leaf_sums), *refitting]
        finish.append(BoundKernel(leaf_values, tree, fitted.rules, inputs.eta, growing.leaf_values))
        return TreeSteps(start, each_batch, complete, [*finish, rows.add_to_margins]), None

    def _growing_tree(self, inputs: TreeInputs, tree: Nodes) -> GrowingTree:
        search, fitted = inputs.search, inputs.leaves or inputs.search
        leaves, outputs = (len(tree.info) + 1) // 2, tree.sums.shape[1]
        return GrowingTree(
            search.gradients,
            search.precision,
            search.rules,
            inputs.sample,
            inputs.features,
            self._allowed if inputs.allowed else self._all_allowed,
            self.frontier.nodes,
            self._histogram_pool.histograms,
            np.empty(search.precision.search.shape, np.int64),
            fitted.gradients,
            fitted.precision.wide,
            np.empty(leaves, np.int32),
            np.empty((leaves, outputs, 2), np.int64),
            np.empty((leaves, outputs), np.float32),
            inputs.margins,
            inputs.output,
        )

    def _collect(self, fetch: Callable[[], int], steps: list[Step]) -> int:
        count = fetch()
        self.frontier.adopt(count)
        call_each(steps, 0, count)
        return count

    def _all_reduce(self, sums: I64) -> list[Step]:
        """In a cluster, the step that adds up the workers' sums: the root's, or the leaves'."""

        def step(_: int, count: int) -> None:
            self._device.cluster.sum(sums[: (count + 1) // 2] if sums.ndim == 3 else sums)

        return [step] if self._device.cluster.size > 1 else []

    def _sum_histograms(self, first: int, stop: int) -> None:
        info = self.frontier.nodes.info[first:stop]
        if info["from_rows"].any():
            built = info["histogram"][info["from_rows"]].astype(np.int64)
            self._device.sum_histograms(self._histogram_pool.histograms, built)

    def _sample_level(self, inputs: TreeInputs) -> list[Step]:
        """The step, if one is needed, that draws features for every node that a level may have."""
        allowed = inputs.allowed
        if allowed is None:
            return []
        nodes = full_tree(self._limits.max_depth - 1)

        def step(first: int, stop: int) -> None:
            self._allowed[: stop - first] = allowed(nodes, NodeBatch(first, stop))

        return [step]

    def _choose_features(self, allowed: Callable[[Nodes, NodeBatch], Mask]) -> Step:
        def step(first: int, stop: int) -> None:
            nodes = self.frontier.nodes
            if nodes.info["from_rows"][first:stop].any():
                self._allowed[: stop - first] = allowed(nodes, NodeBatch(first, stop))

        return step
