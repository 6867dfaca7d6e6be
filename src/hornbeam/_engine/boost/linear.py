"""A round of `gblinear`: one sweep of coordinate descent on the second-order objective."""

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.linear import CoordinateDescent, find_steps, take_steps
from hornbeam._engine.data.dataset import Dataset
from hornbeam._engine.data.reshaping import sparse_columns
from hornbeam._engine.errors import HornbeamError, NotFiniteError
from hornbeam._engine.maths import random
from hornbeam._engine.model.forest import Linear
from hornbeam._engine.params import Params
from hornbeam._engine.runtime.parallel import tasks_for


def linear_round(
    device: Device, dataset: Dataset, params: Params, linear: Linear, gradients: F32
) -> Linear:
    device.cluster.refuse("gblinear")
    for feature in np.flatnonzero(dataset.categorical):
        raise HornbeamError(
            f"gblinear cannot use the categorical column {dataset.label_of(feature)}. "
            "Encode it as one column for each category."
        )
    matrix = dataset.require_values("gblinear")
    columns = dataset.derived("sparse columns", lambda: sparse_columns(matrix))
    whole, planes = device.total_weight(dataset), linear.weights.T.copy()
    key = random.stream_key(params.seed, linear.rounds, random.COORDINATES)
    for weights, pair in zip(planes, gradients.astype(np.float64), strict=True):
        pair[:, pair[1] < 0] = 0
        grad, hess = device.totals(pair)
        step = -params.eta * grad / hess if hess else 0.0
        weights[-1] += step
        pair[0] += step * pair[1]
        descent = CoordinateDescent(
            columns, pair[0], pair[1], weights, params.lambda_ * whole, params.alpha * whole
        )
        _sweep(device, descent, params, key)
    if not np.isfinite(planes).all():
        raise NotFiniteError
    is_settled = params.tolerance and abs(planes.T - linear.weights).max() <= params.tolerance
    return Linear(linear.weights if is_settled else planes.T.copy(), linear.rounds + 1)


def _step_sizes(device: Device, descent: CoordinateDescent) -> F64:
    steps = np.empty(len(descent.columns.starts) - 1)
    tasks = tasks_for(device.pool, len(descent.columns.values))
    find_steps(device.pool, tasks, tasks, descent, steps)
    return abs(steps)


def _sweep(device: Device, descent: CoordinateDescent, params: Params, key: int) -> None:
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
                take_steps(descent, _step_sizes(device, descent).argmax(keepdims=True), params.eta)
            return
    take_steps(descent, order, params.eta)
