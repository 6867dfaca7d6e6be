"""A round's gradients and Hessians, from a built-in objective or from the user's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, DeviceArray, Tensor, as_ndarray, on_host
from hornbeam._engine.backend import Device
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.fields import read_margins
from hornbeam._engine.errors import HornbeamError
from hornbeam._engine.maths.compiled_loss import explaining_failures
from hornbeam._engine.maths.losses import UserLoss
from hornbeam._engine.model.forest import Model
from hornbeam._engine.objectives import make_objective
from hornbeam._engine.objectives.base import RoundContext
from hornbeam._engine.params import Params


class UserGradients(NamedTuple):
    """A user's gradients and Hessians, which already include any weights."""

    leaves: tuple[Any, Any]
    splits: tuple[Any, Any] | None = None  # Others, perhaps fewer, that are to choose the splits.


CustomObjective = Callable[[F32], UserGradients] | UserLoss


class Gradients:
    """The buffer for one dataset's gradients, and the ways to fill it."""

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        self._device, self._dataset, self._params = device, dataset, params
        self.objective = make_objective(params)
        self.planes = device.empty((outputs, 2, dataset.rows), np.float32)
        """For each output, a plane of gradients and one of Hessians."""

        self.split_planes: Tensor | None = None
        self.position_bias: F32 | None = None
        """What the model's position bias is to be after the round."""

        self._has_checked_labels = False

    def check_labels(self, model: Model) -> None:
        """Raise unless the labels suit the built-in objective and the model's outputs."""
        objective, fields = self.objective, self._dataset.fields
        objective.check_labels(self._dataset)
        columns = fields["label"].shape[1] if "label" in fields else 1
        if model.num_class > 1 and objective.task != "multiclass":
            raise HornbeamError(
                f"num_class={model.num_class} needs a multi: objective, not {objective.name}."
            )
        if objective.count_outputs(columns) != model.num_target:
            raise HornbeamError(
                f"The model has {model.num_target} target(s), but label has {columns} column(s)."
            )
        self._has_checked_labels = True

    def compute(self, model: Model, margins: Tensor, custom: CustomObjective | None) -> None:
        """Fill the planes with the derivatives at these margins."""
        self.split_planes, self.position_bias = None, model.position_bias
        if custom is None:
            self._from_objective(model, margins)
        elif isinstance(custom, UserLoss):
            self._from_compiled_loss(custom, margins)
        else:
            self._from_user(custom(on_host(margins).copy()))

    def _from_objective(self, model: Model, margins: Tensor) -> None:
        if not self._has_checked_labels:
            self.check_labels(model)
        context = RoundContext(self._dataset, model.round_count, model.position_bias)
        if self.objective.needs_host:
            with self._on_host(margins) as arrays:
                self.objective.gradients(self._device, context, *arrays)
        else:
            self.objective.gradients(self._device, context, margins, self.planes)
        self.position_bias = context.position_bias

    def _from_compiled_loss(self, loss: UserLoss, margins: Tensor) -> None:
        columns, weights = self._dataset.labels("A compiled loss"), self._dataset.weights
        if len(columns) != len(self.planes):
            raise HornbeamError(
                f"A compiled loss pairs one margin with one label, but the model has "
                f"{len(self.planes)} output(s) for {len(columns)} column(s) of labels."
            )
        # It may call a maths library, whose last bits on a GPU would be others.
        with explaining_failures(loss), self._on_host(margins) as (own, out):
            for output, labels in enumerate(columns):
                self._device.gradients(loss, own[:, output], labels, weights, out[output])

    def _from_user(self, given: UserGradients) -> None:
        rows = self._dataset.rows
        if given.splits and self._params.multi_strategy != "multi_output_tree":
            raise HornbeamError("split_grad needs multi_strategy='multi_output_tree'.")
        self.planes[:] = _read_pair(given.leaves, rows, len(self.planes))
        if given.splits:
            self.split_planes = self._device.put(_read_pair(given.splits, rows, None))

    @contextmanager
    def _on_host(self, margins: Tensor) -> Iterator[tuple[F32, F32]]:
        """The margins and a place for the gradients, for code that no GPU runs."""
        if not isinstance(margins, DeviceArray):
            yield as_ndarray(margins), as_ndarray(self.planes)
            return
        out = np.empty(self.planes.shape, np.float32)
        yield on_host(margins), out
        self.planes[:] = out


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
