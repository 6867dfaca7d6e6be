"""The histogram grower. It never asks which device holds the rows, or how many workers do."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, Tensor, as_ndarray, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.layouts import Cuts, Page
from hornbeam._engine.data.pages import Pages
from hornbeam._engine.devices import SERIAL_CPU
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.base import Grower, RoundRequest, TreeRequest, leaf_bound
from hornbeam._engine.grow.builder import Collect, Sums, TreeBuilder, TreeInputs
from hornbeam._engine.grow.constraints import with_category_sets
from hornbeam._engine.grow.counting import RowCounter
from hornbeam._engine.grow.finish import finish
from hornbeam._engine.grow.frontier import NO_ROOM
from hornbeam._engine.grow.precision import (
    LEAST_PACKED_ROWS,
    measure,
    precision_for,
    wide_precision,
)
from hornbeam._engine.grow.side_by_side import TreeMargins
from hornbeam._engine.grow.steps import CompiledSteps, TreeSteps, grow_tree
from hornbeam._engine.kernels.nodes import Nodes
from hornbeam._engine.maths.fixed_point import Magnitudes
from hornbeam._engine.maths.gain import SplitRules
from hornbeam._engine.model.forest import Tree
from hornbeam._engine.params import DEFAULT_MAX_BIN, Params

# Ctrl-C waits for a compiled call, so in one a thread grows trees on at most so many values.
_MAX_VALUES_PER_CALL = 2**26


class _Plan(NamedTuple):
    """How one of a round's trees is grown. It serves the next round too, if `key` is the same."""

    key: Hashable
    inputs: TreeInputs
    tree: Nodes
    steps: TreeSteps
    is_compiled: bool
    collect: Collect | None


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
        self._trees_per_call = _MAX_VALUES_PER_CALL // max(1, dataset.rows * dataset.width)
        self._bins = bins
        self._page: Page | Pages | None = None  # The one that the buffers were made for.
        self._shape = 0, 0, 0

    def _page_for(self, gradients: Tensor) -> Page | Pages:
        assert self._bins is not None
        return self._bins

    def _prepare(self, request: TreeRequest, trees: int) -> None:
        """Make the buffers for a round of trees like this one, unless those at hand will do."""
        page = self._page_for(request.split_gradients)
        shape = trees, len(request.split_gradients), len(request.gradients)
        if page is self._page and shape == self._shape:
            return
        self._builders, self._plans = list[TreeBuilder](), dict[int, _Plan]()
        self._compiled = CompiledSteps(trees)
        at_once = 1
        if self._bins is not None and self._trees_per_call and not self._restricts_features:
            at_once = self._device.trees_at_once(page, trees, self._leaves)
        device, planes = (
            SERIAL_CPU if at_once > 1 else self._device,
            shape[1] + self._counter.planes,
        )
        for _ in range(at_once):
            self._builders.append(TreeBuilder(device, page, self._params, self._leaves, planes))
        self._tree_margins = TreeMargins(trees if at_once > 1 else 0, self._dataset.rows, shape[2])
        self._page, self._shape = page, shape

    def grow(self, request: RoundRequest, margins: Tensor) -> list[Tree]:
        requests = self._requests(request)
        self._prepare(requests[0], len(requests))
        self.were_packed, measured = [], None
        if not self._sampler.reweights:
            given = (
                request.gradients if request.split_gradients is None else request.split_gradients
            )
            measured = measure(self._device, given)
        if len(self._builders) > 1:
            return self._grow_side_by_side(requests, measured, margins)
        trees: list[Tree] = []
        queued: list[Callable[[], Tree]] = []  # Fetched last, so that one wait serves the round.
        for index, each in enumerate(requests):
            if index:
                self._prepare(each, len(requests))
            self._plan(index, each, measured, margins, each.output)
            if self._plans[index].collect:
                queued.append(self._queue(index, each))
            else:
                trees += self._grow_planned(range(index, index + 1), requests)
        return trees + [fetch() for fetch in queued]

    def _grow_side_by_side(
        self, requests: list[TreeRequest], measured: list[Magnitudes] | None, margins: Tensor
    ) -> list[Tree]:
        """Give each thread whole trees, and add them to the margins afterwards."""
        trees, step = [], len(self._builders) * self._trees_per_call
        for start in range(0, len(requests), step):
            indices = range(start, min(start + step, len(requests)))
            for index in indices:
                self._plan(index, requests[index], measured, self._tree_margins.of_tree[index], 0)
            trees += self._grow_planned(indices, requests)
        outputs = np.array([request.output for request in requests])
        self._tree_margins.move_to(self._device.pool, as_ndarray(margins), outputs)
        return trees

    def _plan(
        self,
        index: int,
        request: TreeRequest,
        measured: list[Magnitudes] | None,
        margins: Tensor,
        output: int,
    ) -> None:
        """Draw a tree's samples and choose its precision, and make its steps if those are new."""
        number, given, params = request.number, request.split_gradients, self._params
        sample, features = self._sampler.rows(number, given), self._sampler.features(number)
        gradients = self._sampler.reweighted(given, sample)
        if measured is None:
            measured = measure(self._device, gradients)
        elif given is request.gradients:
            measured = measured[2 * request.output : 2 * (request.output + len(given))]
        precision = precision_for(measured, self._may_pack, params.min_child_weight)
        self.were_packed.append(precision.is_packed)

        # A plan holds these objects, so no others can have their ids.
        key = id(gradients), id(precision), id(sample), id(features), id(margins), request.eta
        last = self._plans.get(index)
        has_own_steps = params.extra_trees or self._counter.planes or self._restricts_features
        if last and last.key == key and given is request.gradients and not has_own_steps:
            return
        rules, leaves = self._rules(precision.search, number), None
        search = Sums(*self._counter.with_counts(gradients, precision), rules)
        if given is not request.gradients:
            if self._has_monotone:
                raise HornbeamError(
                    "monotone_constraints cannot hold where split_grad chooses splits."
                )
            gradients = self._sampler.reweighted(request.gradients, sample)
            precision = wide_precision(self._device, gradients)
        if precision.is_packed or given is not request.gradients:
            leaves = Sums(gradients, precision, self._rules(precision.wide, number))
        allowed = partial(self._allowed, number, features) if self._restricts_features else None
        inputs = TreeInputs(search, leaves, sample, features, allowed, request.eta, margins, output)
        self._make_steps(index, key, inputs, request, last.tree if last else None)

    def _make_steps(
        self,
        index: int,
        key: Hashable,
        inputs: TreeInputs,
        request: TreeRequest,
        tree: Nodes | None,
    ) -> None:
        builder = self._builders[index % len(self._builders)]
        if tree is None or len(tree.info) < len(builder.frontier.nodes.info):
            tree = builder.frontier.empty_tree(len(request.gradients))
        steps, collect = builder.steps(inputs, tree, request.split_gradients is request.gradients)
        is_compiled = self._trees_per_call > 0 and steps.are_kernels
        self._plans[index] = _Plan(key, inputs, tree, steps, is_compiled, collect)
        if is_compiled:
            self._compiled.set(index, steps)

    def _grow_planned(self, indices: range, requests: list[TreeRequest]) -> list[Tree]:
        counts = dict.fromkeys(indices, NO_ROOM)
        while waiting := [index for index, count in counts.items() if count == NO_ROOM]:
            counts.update(zip(waiting, self._run(waiting), strict=True))
            if NO_ROOM in counts.values():
                self._enlarge(requests, [index for index in waiting if counts[index] == NO_ROOM])
        return [self._exporter(index, requests[index])(count) for index, count in counts.items()]

    def _queue(self, index: int, request: TreeRequest) -> Callable[[], Tree]:
        """Set the device to grow a tree. The result waits for that tree."""
        steps, collect = self._plans[index].steps, self._plans[index].collect
        assert collect is not None
        grow_tree(steps)
        export = self._exporter(index, request)
        return lambda: export(collect())

    def _run(self, indices: list[int]) -> list[int]:
        plan, tasks = self._plans[indices[0]], len(self._builders)
        if not plan.is_compiled:
            return [grow_tree(self._plans[index].steps) for index in indices]
        return self._compiled.grow(self._device.pool, indices, tasks)

    def _enlarge(self, requests: list[TreeRequest], unfinished: list[int]) -> None:
        """Make room for more nodes, so that the unfinished trees can start again."""
        for builder in self._builders:
            builder.frontier.enlarge()
        for index, plan in self._plans.items():
            self._plans[index] = plan._replace(key=None)  # Its steps have the old buffers.
        for index in unfinished:
            self._make_steps(index, None, self._plans[index].inputs, requests[index], None)

    def _exporter(self, index: int, request: TreeRequest) -> Callable[[int], Tree]:
        """The function that makes the model's tree from so many nodes, once its steps have run."""
        plan = self._plans[index]
        assert self._page is not None
        rules, cuts = (plan.inputs.leaves or plan.inputs.search).rules, self._page.cuts
        if plan.inputs.search.gradients is not request.gradients or plan.inputs.allowed:
            # No other tree can use it, and it holds a copy of the gradients or refers back to here.
            del self._plans[index]
            self._compiled.clear(index)
        return partial(self._export, plan.tree, rules, cuts, request)

    def _export(
        self, nodes: Nodes, rules: SplitRules, cuts: Cuts, request: TreeRequest, count: int
    ) -> Tree:
        tree = finish(nodes, count, rules, request.eta, request.output, cuts)
        return with_category_sets(tree, self._ordered_counts) if self._ordered_counts else tree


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
        measure(self._device, gradients)  # It refuses inf and NaN.
        page = self._device.bin(self._dataset, hessians, self._params.max_bin or DEFAULT_MAX_BIN)
        self._page, self._hessians = None, hessians
        return page
