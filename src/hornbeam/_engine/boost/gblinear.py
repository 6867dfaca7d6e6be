"""`gblinear`: each round is a sweep of coordinate descent on the second-order objective."""

from dataclasses import replace

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.boost.base import GradientBooster
from hornbeam._engine.boost.constant_model import has_anything_to_learn
from hornbeam._engine.boost.gradients import CustomObjective
from hornbeam._engine.boost.margin_cache import MarginCache
from hornbeam._engine.cpu.linear import CoordinateDescent, find_steps, take_steps
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.reshaping import sparse_columns
from hornbeam._engine.errors import HornbeamError, NotFiniteError
from hornbeam._engine.maths import random
from hornbeam._engine.model.forest import Linear, Model
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.parallel import tasks_for

_MOST_WEIGHTS = 2**31


def initial_weights(features: int, intercepts: F32) -> Linear:
    """A linear model before any round.

    XGBoost starts all outputs from the first base score, so the biases hold the differences.
    """
    if (features + 1) * len(intercepts) > _MOST_WEIGHTS:
        raise HornbeamError(f"A linear model may have at most {_MOST_WEIGHTS:,} weights.")
    weights = np.zeros((features + 1, len(intercepts)), np.float32)
    with np.errstate(over="ignore"):
        weights[-1] = intercepts - intercepts[0]
    if not np.isfinite(weights[-1]).all():
        raise HornbeamError("The values of base_score are too far apart for float32.")
    return Linear(weights, 0)


class GBLinear(GradientBooster):
    """Updates the bias and then the weights, for each output in turn."""

    def __init__(self, device: Device, dataset: Dataset, params: Params, outputs: int) -> None:
        device.cluster.refuse("gblinear")
        if dataset.categorical.any():
            raise HornbeamError(
                "gblinear cannot use the categorical column "
                f"{dataset.label_of(dataset.categorical.argmax())}. Encode it as one column for "
                "each category."
            )
        super().__init__(device, dataset, params, outputs)
        matrix = dataset.require_values("gblinear")
        self._columns = dataset.derived("sparse columns", lambda: sparse_columns(matrix))

    def add_round(self, cache: MarginCache, eta: float, custom: CustomObjective | None) -> Model:
        device, params, model = self.device, self.params, cache.model
        assert model.linear is not None
        self.gradients.compute(model, cache.take(device, self.dataset), custom)
        before, total_weight = model.linear.weights, device.total_weight(self.dataset)
        penalties = params.lambda_ * total_weight, params.alpha * total_weight
        key = random.stream_key(params.seed, model.linear.rounds, random.COORDINATES)
        by_output = before.T.copy()
        pairs = as_ndarray(self.gradients.planes).astype(np.float64)
        for weights, pair in zip(by_output, pairs, strict=True):
            pair[:, pair[1] < 0] = 0
            grad, hess = device.totals(pair)
            step = -eta * grad / hess if hess else 0.0
            weights[-1] += step
            pair[0] += step * pair[1]
            descent = CoordinateDescent(self._columns, pair[0], pair[1], weights, *penalties)
            _sweep(device, descent, params, eta, key)
        if not np.isfinite(by_output).all():
            raise NotFiniteError
        has_converged = params.tolerance and abs(by_output.T - before).max() <= params.tolerance
        linear = Linear(before if has_converged else by_output.T.copy(), model.linear.rounds + 1)
        return replace(model, linear=linear, position_bias=self.gradients.position_bias)

    def why_constant(self, model: Model) -> str | None:
        limits = {"alpha": self.params.alpha, "tolerance": self.params.tolerance}
        settings = " and ".join(f"{name}={value:g}" for name, value in limits.items() if value)
        if not (settings and model.is_constant):
            return None
        if not has_anything_to_learn(self.device, self.dataset, self.gradients.planes):
            return None
        return f"every weight is held at 0 by {settings}. Lower that."


def _step_sizes(device: Device, descent: CoordinateDescent) -> F64:
    steps = np.empty(len(descent.columns.starts) - 1)
    tasks = tasks_for(device.pool, len(descent.columns.values))
    find_steps(device.pool, tasks, tasks, descent, steps)
    return abs(steps)


def _sweep(
    device: Device, descent: CoordinateDescent, params: Params, eta: float, key: int
) -> None:
    """Update the weights one at a time, in the order that `feature_selector` gives."""
    order: I64 = np.arange(len(descent.columns.starts) - 1)
    match params.feature_selector:
        case "shuffle":
            order = np.argsort(random.uniforms([key], order), kind="stable")
        case "random":
            order = (random.uniforms([key], order) * len(order)).astype(np.int64)
        case "thrifty":
            order = np.argsort(-_step_sizes(device, descent), kind="stable")[: params.top_k or None]
        case "greedy":
            for _ in order[: params.top_k or None]:
                take_steps(descent, _step_sizes(device, descent).argmax(keepdims=True), eta)
            return
    take_steps(descent, order, eta)
