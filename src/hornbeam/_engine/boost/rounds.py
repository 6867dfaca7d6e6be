"""One round of boosting on one dataset."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.dataset import Dataset, read_margins
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.grow.exact import ExactGrower
from hornbeam._engine.grow.grower import HistGrower
from hornbeam._engine.model.forest import Round
from hornbeam._engine.objectives.base import Objective
from hornbeam._engine.params import Params


class TreeTrainer:
    """The buffers that rounds on one dataset share."""

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        dataset.require_weight("The training data")
        grower_class = ExactGrower if params.tree_method == "exact" else HistGrower
        self._grower = grower_class(device, dataset, params)
        self._device, self._dataset, self._params = device, dataset, params
        self._version = dataset.version
        self._weights = dataset.weights_or_ones()
        self._gradients = np.empty((outputs, 2, dataset.rows), np.float32)
        self._checked_for: Objective | None = None

    def suits(self, device: Device, dataset: Dataset, params: Params) -> bool:
        """Whether these buffers still serve. A schedule may change `eta` in every round."""
        return (
            device.team is self._device.team
            and (dataset, dataset.version) == (self._dataset, self._version)
            and (params is self._params or replace(params, eta=self._params.eta) == self._params)
        )

    def compute_gradients(self, objective: Objective, margins: F32) -> None:
        labels = self._dataset.require_labels("Training")
        if objective is not self._checked_for:
            objective.check_labels(labels)
            self._checked_for = objective
        objective.gradients(self._device, margins, labels, self._weights, self._gradients)

    def use_gradients(self, grad: Any, hess: Any) -> None:
        """Take a user's gradients, which already include any weights."""
        outputs, _, rows = self._gradients.shape
        for plane, (what, given) in enumerate({"The gradient": grad, "The Hessian": hess}.items()):
            values = read_margins(given, what, rows)
            if values.shape[1] != outputs:
                raise HornbeamError(
                    f"{what} has the shape {np.shape(given)}, but must have {(rows, outputs)}."
                )
            self._gradients[:, plane] = values.T

    def grow(self, params: Params, round_number: int, margins: F32) -> Round:
        """Grow a tree for each output from the latest gradients, and add them to `margins`."""
        outputs, trees = len(self._gradients), []
        for output in range(outputs):
            gradients, number = (
                self._gradients[output : output + 1],
                round_number * outputs + output,
            )
            tree = self._grower.grow(gradients, number, params.eta, margins, output)
            trees.append(tree)
            if params.verbosity >= 2:
                sums = "packed" if self._grower.is_packed else "wide"
                shape = f"{(len(tree.nodes) + 1) // 2} leaves, depth {tree.depth}"
                print(f"tree {number}: {shape}, {sums} sums", file=sys.stderr)
        return tuple(trees)
