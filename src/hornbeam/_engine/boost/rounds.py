"""One round of trees on one dataset."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, DeviceArray, on_host
from hornbeam._engine.backend import Device, require_device_support
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.fields import read_margins
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.base import Grower, TreeRequest, penalty_of
from hornbeam._engine.grow.exact import ExactGrower
from hornbeam._engine.grow.grower import ApproxGrower, HistGrower
from hornbeam._engine.grow.prune import prune
from hornbeam._engine.grow.refresh import refresh
from hornbeam._engine.inference.predictor import leaves_of, walker_of
from hornbeam._engine.maths.compiled_loss import explaining_failures
from hornbeam._engine.maths.losses import UserLoss
from hornbeam._engine.model.forest import Round
from hornbeam._engine.objectives.base import ObjectiveFunction, RoundContext
from hornbeam._engine.params import Params


def _grower_for(device: Device, dataset: Dataset, params: Params) -> Grower:
    if params.tree_method == "exact":
        return ExactGrower(device, dataset, params)
    if params.tree_method == "approx":
        return ApproxGrower(device, dataset, params)
    return HistGrower(device, dataset, params, device.page_of(dataset, params.max_bin))


class Supplied(NamedTuple):
    """A user's gradients and Hessians, which already include any weights."""

    leaves: tuple[Any, Any]
    splits: tuple[Any, Any] | None = None  # Others, perhaps fewer, that are to choose the splits.


def _read_pair(pair: tuple[Any, Any], rows: int, outputs: int | None) -> F32:
    grad, hess = pair
    planes = [read_margins(grad, "The gradient", rows).T, read_margins(hess, "The Hessian", rows).T]
    wanted = outputs or len(planes[0])
    if len(planes[0]) != wanted or len(planes[1]) != wanted:
        raise HornbeamError(
            f"The gradient and the Hessian have the shapes {np.shape(grad)} and {np.shape(hess)}, "
            f"but each must have {(rows, wanted)}."
        )
    return np.ascontiguousarray(np.stack(planes, axis=1))


class Trainer:
    """The buffers that rounds on one dataset share."""

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        dataset.require_weight("The training data", device.cluster)
        require_device_support(params, dataset)
        self._device, self._dataset, self._params = device, dataset, params
        self._version = dataset.version
        self.gradients: F32 = device.empty((outputs, 2, dataset.rows), np.float32)
        self._split_gradients: F32 | None = None
        self._grower: Grower | None = None

    def suits(self, device: Device, dataset: Dataset, params: Params) -> bool:
        """Whether these buffers still serve. A schedule may change `eta` in every round."""
        return (
            device.pool is self._device.pool
            and (dataset, dataset.version) == (self._dataset, self._version)
            and (params is self._params or replace(params, eta=self._params.eta) == self._params)
        )

    @contextmanager
    def _on_host(self, margins: F32) -> Iterator[tuple[F32, F32]]:
        """The margins and a place for the gradients, for code that no GPU runs."""
        if not isinstance(margins, DeviceArray):
            yield margins, self.gradients
            return
        yield on_host(margins), (out := np.empty(self.gradients.shape, np.float32))
        self.gradients[:] = out

    def compute_gradients(
        self, objective: ObjectiveFunction, task: RoundContext, margins: F32
    ) -> None:
        if objective.needs_host:
            with self._on_host(margins) as arrays:
                objective.gradients(self._device, task, *arrays)
        else:
            objective.gradients(self._device, task, margins, self.gradients)
        self._split_gradients = None

    def compute_loss(self, loss: UserLoss, margins: F32) -> None:
        planes, weights = self._dataset.labels("A compiled loss"), self._dataset.weights
        if len(planes) != len(self.gradients):
            raise HornbeamError(
                f"A compiled loss pairs one margin with one label, but the model has "
                f"{len(self.gradients)} output(s) for {len(planes)} column(s) of labels."
            )
        # It may call a maths library, whose last bits on a GPU would be others.
        with explaining_failures(loss), self._on_host(margins) as (own, out):
            for output, labels in enumerate(planes):
                self._device.gradients(loss, own[:, output], labels, weights, out[output])
        self._split_gradients = None

    def use_gradients(self, supplied: Supplied) -> None:
        rows, splits = self._dataset.rows, supplied.splits
        if splits and self._params.multi_strategy != "multi_output_tree":
            raise HornbeamError("split_grad needs multi_strategy='multi_output_tree'.")
        self.gradients = self._device.put(_read_pair(supplied.leaves, rows, len(self.gradients)))
        self._split_gradients = self._device.put(_read_pair(splits, rows, None)) if splits else None

    def grow(self, params: Params, round_number: int, margins: F32) -> Round:
        """Grow a round from the latest gradients, and add it to `margins`."""
        if self._grower is None:
            self._grower = _grower_for(self._device, self._dataset, params)
        outputs, copies = len(self.gradients), params.num_parallel_tree
        width = outputs if params.multi_strategy == "multi_output_tree" else 1
        trees = []
        for index in range(count := outputs // width * copies):
            number, output = round_number * count + index, index // copies
            gradients = self.gradients[output : output + width]
            request = TreeRequest(
                number, output, params.eta / copies, gradients, self._split_gradients
            )
            trees.append(tree := self._grower.grow(request, margins))
            if params.verbosity >= 2:
                sums = "packed" if self._grower.is_packed else "wide"
                shape = f"{(len(tree.nodes) + 1) // 2} leaves, depth {tree.depth}"
                print(f"tree {number}: {shape}, {sums} sums", file=sys.stderr)
        return tuple(trees)

    def rework(self, params: Params, trees: Round) -> Round:
        """Put an existing round through the steps in `updater`."""
        if trees[0].vectors is not None:
            raise HornbeamError(
                "process_type='update' cannot rework trees whose leaves are vectors."
            )
        if params.monotone_constraints and "refresh" in params.updater:
            raise HornbeamError("The refresh updater cannot keep monotone_constraints.")
        device, eta, reworked = (
            self._device,
            params.eta / max(1, len(trees) // len(self.gradients)),
            [],
        )
        for tree in trees:
            for step in params.updater:
                if step == "prune":
                    tree, _ = prune(tree, params.gamma, params.max_depth, eta)
                    continue
                leaves = leaves_of(device, self._dataset, walker_of([tree])).ravel()
                gradients, rate = (
                    self.gradients[tree.output][None],
                    eta if params.refresh_leaf else None,
                )
                tree = refresh(device, tree, leaves, gradients, penalty_of(params), rate)
            reworked.append(tree)
        return tuple(reworked)
